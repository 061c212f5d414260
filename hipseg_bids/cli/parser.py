"""The command's flags."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hipseg_bids import __version__
from hipseg_bids.settings import CONTRASTS, DEFAULT_SEGMENTERS, DEFAULT_TEMPLATE, DEFAULT_THRESHOLD


def build_parser(*, listing: bool = False) -> argparse.ArgumentParser:
    """Make the parser; when only ``listing`` the segmenters, it needs no folders or level."""
    needed: dict[str, Any] = {'nargs': '?'} if listing else {}
    parser = argparse.ArgumentParser(
        prog='hipseg-bids',
        description='Segment the hippocampus with several methods, fuse them, and say how far '
        'each result can be trusted. Run the participant level, then the group level.',
    )
    parser.add_argument(
        'bids_dir', **needed, type=Path, help='the BIDS data set, which is only read'
    )
    parser.add_argument(
        'output_dir', **needed, type=Path, help='the folder for derivatives and reports'
    )
    parser.add_argument(
        'analysis_level',
        **needed,
        choices=('participant', 'group'),
        help='participant segments each scan; group makes tables and a report from output_dir',
    )
    parser.add_argument('--version', action='version', version=f'%(prog)s {__version__}')
    parser.add_argument(
        '--list-segmenters',
        action='store_true',
        help='show each method and whether it can run here',
    )
    _add_selection(_section(parser, 'choosing scans'))
    _add_methods(_section(parser, 'methods'))
    _add_evaluation(_section(parser, 'evaluation and reports'))
    _add_uses(_section(parser, 'using the masks'))
    _add_tissue(_section(parser, 'tissue'))
    _add_group(_section(parser, 'group level'))
    _add_resources(_section(parser, 'resources'))
    return parser


def _section(parser: argparse.ArgumentParser, title: str) -> Callable[..., None]:
    """Give a function that adds a flag, which may also be typed with underscores."""
    group = parser.add_argument_group(title)

    def add(*flags: str, **options: Any) -> None:
        action = group.add_argument(*flags, **options)
        if '-' in (name := flags[-1][2:]):
            hidden: dict[str, Any] = options | {'dest': action.dest, 'help': argparse.SUPPRESS}
            group.add_argument('--' + name.replace('-', '_'), **hidden)

    return add


def _list_of(metavar: str) -> dict[str, Any]:
    return {'nargs': '+', 'action': 'extend', 'default': [], 'metavar': metavar}


def _lasting_list(metavar: str) -> dict[str, Any]:
    """Describe a list that later runs remember, and that the flag without names clears."""
    return {'nargs': '*', 'action': 'extend', 'metavar': metavar}


def _add_selection(add: Callable[..., None]) -> None:
    add('--participant-label', **_list_of('ID'), help='only these people, with or without sub-')
    add('--session-label', **_list_of('ID'), help='only these sessions, with or without ses-')
    add(
        '--session-order',
        **_list_of('ID'),
        help='session labels, the earliest first, where nothing else shows their order',
    )
    add(
        '--bids-filter-file',
        type=Path,
        metavar='FILE',
        help='JSON that selects scans by entity, such as {"t1w": {"acquisition": "mprage"}}',
    )
    add(
        '--contrast',
        choices=CONTRASTS,
        default='T1w',
        help='which scans to segment (default: T1w); of the built-in methods synth takes any',
    )


def _add_methods(add: Callable[..., None]) -> None:
    add('--segmenters', **_list_of('NAME'), help=f'default: {" ".join(DEFAULT_SEGMENTERS)}')
    add(
        '--segmenter-config',
        type=Path,
        metavar='FILE',
        help='TOML that says where and how outside tools run, or defines new ones',
    )
    add(
        '--adapted',
        **_list_of('NAME=MODEL_DIR'),
        help='models that hipseg-adapt made, as further methods',
    )
    add(
        '--derivatives',
        **_list_of('NAME=DIR'),
        help="results made elsewhere, in a tool's own layout or as BIDS, as further methods",
    )
    add(
        '--consensus-methods',
        **_lasting_list('NAME'),
        help='the raters for STAPLE, which needs three (default: every segmenter)',
    )
    add(
        '--consensus-threshold',
        type=between(float, 0, 1),
        metavar='P',
        help=f'the probability that puts a voxel in the consensus (default: {DEFAULT_THRESHOLD})',
    )


def _add_evaluation(add: Callable[..., None]) -> None:
    add('--reference', type=Path, metavar='DIR', help='manual labels to score the methods against')
    add(
        '--reference-labels',
        nargs=2,
        type=between(int, 0),
        metavar=('LEFT', 'RIGHT'),
        help="the hippocampus's values in the manual labels (default: from DIR/dseg.tsv)",
    )
    add(
        '--exclude-from-scoring',
        **_lasting_list('NAME'),
        help='keep these methods, or those trained on these data sets, out of the '
        'consensus and the scores against manual labels',
    )
    add(
        '--template',
        metavar='NAME',
        help=f'the space of the error maps: {DEFAULT_TEMPLATE}, or one fetched by TemplateFlow',
    )
    add('--lesion-masks', type=Path, metavar='DIR', help="lesion masks in the scans' own space")
    add('--shape', action='store_true', help='write the area along each axis, and surfaces')
    add('--retest', choices=('session', 'run'), help='which scans are repeats, for reliability')
    add('--no-reports', action='store_true', help='write no figures or pages')


def _add_uses(add: Callable[..., None]) -> None:
    add(
        '--output-spaces',
        **_list_of('SPACE'),
        help=f'also write the masks in these templates, such as {DEFAULT_TEMPLATE}:res-2',
    )
    add(
        '--sample',
        **_list_of('NAME=DIR'),
        help='measure the 3D maps of a BIDS folder within the masks, such as flair=BIDS_DIR',
    )


def _add_tissue(add: Callable[..., None]) -> None:
    add('--tissue', action='store_true', help='also segment grey matter, white matter and CSF')
    add(
        '--tissue-models',
        choices=('default', 'all'),
        help='all runs one and two Gaussians, with and without the T2w',
    )
    add('--tissue-engine', choices=('builtin', 'spm12'), help='default: builtin')
    atlas = {'type': Path, 'metavar': 'FILE'}
    add('--artery-atlas', **atlas, help='arteries in MNI space, in which to score the tissues')
    add('--nuclei-atlas', **atlas, help='probabilities of nuclei in MNI space, likewise')


def _add_group(add: Callable[..., None]) -> None:
    column = {'type': str.lower, 'metavar': 'COL'}
    add(
        '--group-column', **column, help='groups, or a score, in participants.tsv (default: group)'
    )
    add(
        '--covariates',
        nargs='*',
        **column,
        help='columns, icv_mm3 or tiv_ml (default: age, sex and, for the headline, icv_mm3)',
    )
    add('--controls', metavar='COL=VALUE', help='the reference group, such as diagnosis=CN')
    add('--categorical', **_list_of('COL'), help='columns whose numbers are codes')
    add('--continuous', **_list_of('COL'), help='columns whose few whole numbers are amounts')
    add(
        '--model',
        **_list_of('NAME=FORMULA'),
        help='fit your own model, such as "main=hippocampus_total_mm3 ~ group + age + icv_mm3"',
    )
    add(
        '--mixed-model',
        choices=('paper',),
        help='test group by method with one random intercept, as published; it rejects too often',
    )
    add(
        '--compare',
        nargs=2,
        action='append',
        default=[],
        metavar='METHOD',
        help='test two methods against each other on the same people; it may be repeated',
    )
    add('--exclude', type=Path, metavar='FILE', help='a TSV of scan, hemi and reason to drop')
    add('--trace-sample', type=between(int, 0), metavar='N', help='choose scans to trace by hand')
    add('--match-on', **column, help='match them on this (default: lesion or hippocampal volume)')
    add('--seed', type=between(int, -1), default=0, help='for all random draws (default: 0)')


def _add_resources(add: Callable[..., None]) -> None:
    count = {'type': between(int, 0), 'metavar': 'N'}
    add('--nprocs', '--n-cpus', dest='nprocs', **count, help="processors (default: the job's)")
    add('--omp-nthreads', **count, help='threads for one step (default: processors per scan)')
    add('--mem-gb', type=between(float, 0), metavar='N', help="memory (default: the job's)")
    add(
        '-w',
        '--work-dir',
        type=Path,
        metavar='DIR',
        help='the cache that spares a second run its work (default: output_dir/.work)',
    )
    add('--use-plugin', type=Path, metavar='FILE', help='YAML that names a nipype plugin')


def between(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low < (value := kind(text)) < high:
            limit = f' and below {high}' if high < math.inf else ''
            raise argparse.ArgumentTypeError(f'{text} is not above {low}{limit}')
        return value

    return number
