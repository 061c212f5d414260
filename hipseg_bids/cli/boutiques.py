"""The Boutiques descriptor: python -m hipseg_bids.cli.boutiques > boutiques.json."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

from hipseg_bids import __version__
from hipseg_bids.cli.parser import build_parser

NOT_INPUTS = ('help', 'version', 'list_segmenters')
# Boutiques mounts only the current folder and inputs of the type File, which must exist.
WRITTEN = ('output_dir', 'work_dir')
FOLDERS_TO_MOUNT = {
    'id': 'mounted_folders',
    'name': 'mounted folders',
    'description': 'the folders in any NAME=DIR, so that the container can see them',
    'type': 'File',
    'list': True,
    'optional': True,
}


def descriptor() -> dict[str, Any]:
    parser = build_parser()
    inputs = [
        _input(action)
        for action in parser._actions
        if action.dest not in NOT_INPUTS and action.help != argparse.SUPPRESS
    ]
    results = {'id': 'results', 'name': 'Results', 'path-template': '[OUTPUT_DIR]'}
    return {
        'name': 'hipseg_bids',
        'description': parser.description,
        'tool-version': __version__,
        'schema-version': '0.5',
        'command-line': ' '.join([parser.prog, *(each['value-key'] for each in inputs)]),
        'container-image': {'type': 'docker', 'image': 'hipseg_bids'},
        'inputs': [*inputs, FOLDERS_TO_MOUNT],
        'output-files': [results],
        'tags': {'domain': ['neuroinformatics', 'mri']},
    }


def _input(action: argparse.Action) -> dict[str, Any]:
    entry = {
        'id': action.dest,
        'name': action.dest.replace('_', ' '),
        'description': str(action.help) % {'default': action.default},
        'type': _kind(action),
        'value-key': f'[{action.dest.upper()}]',
        'optional': bool(action.option_strings),
    }
    if action.dest in WRITTEN:
        entry['description'] = f'{entry["description"]}; it must exist'
    if entry['type'] == 'Number':
        entry['integer'] = not _takes_fractions(action)
    if action.option_strings:
        entry['command-line-flag'] = max(action.option_strings, key=len)
    if action.nargs:
        entry['list'] = True
    if isinstance(action.nargs, int) and action.nargs:
        entry['min-list-entries'] = entry['max-list-entries'] = action.nargs
    elif action.nargs == '+':
        entry['min-list-entries'] = 1
    if action.choices:
        entry['value-choices'] = list(action.choices)
    return entry


def _kind(action: argparse.Action) -> str:
    if action.nargs == 0:
        return 'Flag'
    if action.type is Path:
        return 'File'
    return 'Number' if getattr(action.type, '__name__', '') == 'number' else 'String'


def _takes_fractions(action: Any) -> bool:
    try:
        action.type('0.5')
    except argparse.ArgumentTypeError:  # a number, though out of range
        return True
    except ValueError:
        return False
    return True


if __name__ == '__main__':
    print(json.dumps(descriptor(), indent=2))
