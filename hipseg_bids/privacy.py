"""Keeping local paths and the user's name out of text that may be shared."""

from __future__ import annotations

import getpass
import re
from contextlib import suppress
from pathlib import PurePath

FOLDERS = re.compile(
    r"""
    (?: file:// | (?<![\w./+~)\]*<>-]) (?!//) | (?<=\ -\w) )  # not within a word, or a web address
    /
    (?: [^\s/'"]                                 # a folder's name may hold blanks,
        (?: [^\s/'"] | (?<![:,;])\ (?![-/(]) )*  # but one beside punctuation ends the path
        /+
    )+
    """,
    re.VERBOSE,
)
USER = 'USER'


def without_paths(text: str) -> str:
    """Shorten each absolute path to its last part, and replace the user's login name.

    Examples
    --------
    >>> without_paths('cannot open /home/ann/my study/w.pt --out=/tmp/x/a.nii (GM/WM/CSF)')
    'cannot open w.pt --out=a.nii (GM/WM/CSF)'
    """
    text = FOLDERS.sub('', text)
    with suppress(KeyError, OSError):  # a container may run as a user who has no name
        if (user := getpass.getuser()) != 'root':
            text = re.sub(rf'(?<![\w-]){re.escape(user)}(?![\w-])', USER, text)
    return text


def shareable(value: object) -> object:
    """Copy nested settings with each path reduced to its last part."""
    if isinstance(value, dict):
        return {key: shareable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(shareable, value))
    return without_paths(value.name) if isinstance(value, PurePath) else value
