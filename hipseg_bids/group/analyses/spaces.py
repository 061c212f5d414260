"""The masks of ``--output-spaces``: how often each voxel is hippocampus, in each group."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError, listed
from hipseg_bids.extras.error_maps import background_name
from hipseg_bids.extras.spaces import InSpace, space_fields, space_header
from hipseg_bids.group.charts.space_charts import probability_maps
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.imaging.patches import NOWHERE, Patch, common_window
from hipseg_bids.imaging.reading import read_labels
from hipseg_bids.imaging.writing import gzipped_patch, image_files
from hipseg_bids.labels import HIPPOCAMPUS, LABELS
from hipseg_bids.measures.quality import FAIL
from hipseg_bids.reports.blocks import Alert, Block, Chart, Files

EVERYONE = ''
MAX_DRAWN = 6  # groups in the chart


@dataclass
class Tally:
    """How many scans have a structure on one side, and how many have it in each voxel."""

    scans: int = 0
    counts: Patch = field(default_factory=lambda: Patch(np.zeros((0, 0, 0), np.int32), NOWHERE))

    def add(self, mask: Patch) -> None:
        window = common_window([self.counts, mask])
        self.counts = Patch(self.counts.within(window) + mask.within(window), window)
        self.scans += 1


Tallies = dict[tuple[str, str], dict[str, Tally]]  # by group and structure, then by side


def group_maps(cohort: Cohort) -> Iterator[Block]:
    """Give each group's probability maps, from the headline masks of the analysed scans."""
    by_space: dict[tuple[str, str], dict[str, InSpace]] = defaultdict(dict)
    for name in cohort.analysed:
        for each in cohort.scans[name].spaces:
            by_space[each.space, each.res][name] = each
    if not by_space:
        raise UndefinedError('give --output-spaces SPACE at the participant level')
    for (space, res), scans in by_space.items():
        yield from _maps_in(cohort, space, res, scans)


def _maps_in(cohort: Cohort, space: str, res: str, scans: dict[str, InSpace]) -> Iterator[Block]:
    stem = f'space-{space}' + (f'_res-{res}' if res else '')
    grids = {name: each.shared_grid for name, each in scans.items()}
    commonest = Counter(map(repr, grids.values())).most_common(1)[0][0]
    usable = {name: it for name, it in scans.items() if repr(grids[name]) == commonest}
    lacking = [name for name in cohort.analysed if not (name in usable and usable[name].headline)]
    if lacking:
        yield Alert(
            f'The maps of {stem} lack {listed(lacking)}, which have no mask on that grid. Run the '
            'participant level for them with the same --output-spaces.'
        )
    shared, tallies = next(iter(usable.values())).shared_grid, _tallies(cohort, usable)
    assert shared
    files: dict[str, bytes] = {}
    descs, drawn = _descs(sorted({group for group, _ in tallies})), {}
    for (group, structure), sides in sorted(tallies.items()):
        shares, counts = _shares(sides), {hemi: each.scans for hemi, each in sides.items()}
        sidecar = {'Group': group or None, 'Scans': counts} | space_fields(space, res, shared.grid)
        content = gzipped_patch(shares, shared.shape, space_header(shared.grid))
        name = f'group/{stem}_label-{structure}{descs[group]}_probseg.nii.gz'
        files |= image_files(name, content, sidecar)
        if structure == HIPPOCAMPUS:
            drawn[f'{group or "everyone"} ({max(counts.values())})'] = shares.as_volume(
                shared.grid
            )
    yield Files(files)
    yield f'The maps are in group/{stem}_label-*_probseg.nii.gz.'
    if drawn and (background := cohort.output_dir / background_name(space)).is_file():
        caption = f'The share of people in whom each voxel of {space} is hippocampus.'
        shown = dict(list(drawn.items())[:MAX_DRAWN])
        draw = partial(probability_maps, read_labels(background), shown)
        yield Chart(re.sub(r'\W', '_', stem), draw, caption)


def _tallies(cohort: Cohort, scans: dict[str, InSpace]) -> Tallies:
    """Count the sides that are neither excluded, rejected nor flagged fail."""
    quality, groups = cohort.table('quality'), cohort.groups
    passed = set(quality.loc[quality['flag'] != FAIL, ['scan', 'hemi']].itertuples(False, None))
    named = {} if groups is None or is_numeric_dtype(groups) else groups.dropna().to_dict()
    tallies: Tallies = defaultdict(lambda: defaultdict(Tally))
    for name, each in scans.items():
        labels = each.headline.unpacked() if each.headline else None
        for (hemi, structure), value in LABELS.items():
            if labels and (name, hemi) in passed and (mask := labels.select(value)).count:
                for group in {EVERYONE, str(named.get(name, EVERYONE))}:
                    tallies[group, structure][hemi].add(mask)
    return tallies


def _shares(sides: dict[str, Tally]) -> Patch:
    window = common_window(each.counts for each in sides.values())
    total = np.sum([each.counts.within(window) / each.scans for each in sides.values()], axis=0)
    return Patch(total.clip(0, 1).astype(np.float32), window)


def _descs(groups: list[str]) -> dict[str, str]:
    """Give each group's part of a file name, which holds only letters and digits."""
    plain = {group: re.sub(r'[^A-Za-z0-9]', '', group)[:40] for group in groups if group}
    uses = Counter(map(str.lower, plain.values()))
    descs = {
        group: word if word and uses[word.lower()] == 1 else f'{word}+{number}'
        for number, (group, word) in enumerate(plain.items(), 1)
    }
    return {EVERYONE: ''} | {group: f'_desc-{word}' for group, word in descs.items()}
