"""A page's checksum, which it carries in its last line because no record lists it."""

from __future__ import annotations

from hipseg_bids.files import short_digest

MARK = b'<!-- hipseg_bids checksum '
VERSION_1_TITLE = ' · hipseg_bids</title>'.encode()


def sealed(page: str) -> bytes:
    """Give the content of a page's file."""
    content = page.encode() + b'\n'
    return content + MARK + short_digest(content).encode() + b' -->\n'


def unsealed(content: bytes) -> str:
    """Give back the page that :func:`sealed` was given, or nothing if there is no checksum."""
    return content.rpartition(MARK)[0][:-1].decode(errors='replace')


def is_intact(content: bytes) -> bool | None:
    """Tell whether a page is as the app wrote it, or give None if the app did not write it."""
    if MARK in content:
        return content == sealed(unsealed(content))
    if VERSION_1_TITLE in content:  # those pages carry no checksum
        return content.startswith(b'<!DOCTYPE html>') and content.endswith(b'</html>')
    return None
