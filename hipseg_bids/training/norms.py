"""Fit the reference curves of hipnet to IXI, with the networks that are in the package.

hipnet measures the IXI scans. Further people have only DLMUSE's volumes, which are carried over
to hipnet's scale by those who have both.
"""

from __future__ import annotations

import csv
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path

import msgspec
import numpy as np

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.boxes import box_grid, cut_box
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.head_size import TEMPLATE_FILE, HeadTemplate
from hipseg_bids.imaging.interpolation import resample
from hipseg_bids.imaging.locator_grids import COARSE_MM
from hipseg_bids.imaging.scans import Scan, load_scan
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.labels import HEMIS, LABELS, STRUCTURES, Region
from hipseg_bids.measures.norms import Conditions, Norms, fit_curves
from hipseg_bids.segmenters.builtin.hipnet import Hipnet
from hipseg_bids.segmenters.in_boxes import partial_volume, without_islands
from hipseg_bids.training import sources
from hipseg_bids.training.head_template import Head, build_head_template
from hipseg_bids.versions import digest, weights_of

LOGGER = logging.getLogger(__name__)
NICHART_PEOPLE = 'test_data/processed/IXI/Lists/IXI_Demog_n181.csv'
USUAL_SCALE = 0.9  # of a head, against the template
MIDDLE = Grid.centred((120, 150, 130), 1.0)  # holds both boxes


@dataclass(frozen=True)
class Healthy:
    """One person of the reference, with their volumes in mm³."""

    conditions: Conditions
    volumes: dict[Region, float]


def build_norms(
    data_dir: Path, nichart_dir: Path | None, out_dir: Path, scans: int | None = None
) -> None:
    """Write the head template and ``norms.json``; a trial takes only so many ``scans``."""
    hipnet, known = Hipnet(), _ages_and_sexes(data_dir, nichart_dir)
    cases = [case for case in sources.ixi_cases(data_dir, nichart_dir) if case.name in known]
    template, scanned = _measure(hipnet, cases[:scans], known)
    np.savez_compressed(out_dir / TEMPLATE_FILE, **asdict(template))
    people = [*scanned.values(), *_linked(_dlmuse_people(data_dir), scanned)]
    conditions = [each.conditions for each in people]
    ages, heads = [each.age for each in conditions], [each.head_mm3 or 0 for each in conditions]
    norms = Norms(
        name='IXI',
        method=hipnet.name,
        weights=weights_of(hipnet.version),
        head_template=digest([out_dir / TEMPLATE_FILE]),
        people=len(people),
        scanned=len(scanned),
        ages=(math.floor(min(ages)), math.floor(max(ages))),
        head_mm3=(round(min(heads)), round(max(heads))),
        coarse_bias=_coarse_bias(hipnet),
        models=fit_curves(conditions, [each.volumes for each in people]),
    )
    content = msgspec.json.format(msgspec.json.encode(norms), indent=1)
    (out_dir / 'norms.json').write_bytes(content + b'\n')
    LOGGER.info('Norms of %d people, for the installed hipnet %s.', len(people), hipnet.version)


def _rows(path: Path) -> list[dict[str, str]]:
    delimiter = ',' if path.suffix == '.csv' else '\t'
    return list(csv.DictReader(path.read_text().splitlines(), delimiter=delimiter))


def _ages_and_sexes(data_dir: Path, nichart_dir: Path | None) -> dict[str, Conditions]:
    people = {
        row['participant_id']: Conditions(float(row['age']), row['sex'])
        for row in _rows(data_dir / 'ixi/participants.tsv')
    }
    for row in _rows(nichart_dir / NICHART_PEOPLE) if nichart_dir else ():
        people['sub-' + row['MRID'].split('-')[0]] = Conditions(float(row['Age']), row['Sex'])
    return people


def _coarse_bias(hipnet: Hipnet) -> dict[str, float]:
    """Find what averaging to 2 mm does to each log volume, in the template at a usual size.

    The IXI scans need no such correction. Their 2 mm voxels are as sharp as samples of single
    1 mm ones, and sampling hardly moves the volumes.
    """
    std2anat_xfm = np.diag([*[USUAL_SCALE] * 3, 1])
    template = sources.load(template_path())
    brain = resample(Volume(template.data, std2anat_xfm @ template.affine), MIDDLE)

    def log_volumes(image: Volume) -> np.ndarray:
        boxes = (cut_box(image, box_grid(std2anat_xfm, hemi)) for hemi in HEMIS)
        sides = [hipnet.label_box(box).in_t1w(box) for box in boxes]
        maps = ([without_islands(getattr(side, name)) for side in sides] for name in STRUCTURES)
        return np.log([partial_volume(np.array(each)).sum() for each in maps])

    fine, changes = Volume(brain, MIDDLE.affine), []
    for start in product((0, 1), repeat=3):  # each way in which the blocks can lie
        coarse = fine.cropped(tuple(map(slice, start, MIDDLE.shape))).shrunk(2)
        changes.append(log_volumes(coarse))
    means = (np.mean(changes, axis=0) - log_volumes(fine)).astype(float).round(4).tolist()
    return dict(zip(STRUCTURES, means, strict=True))


def _measure(
    hipnet: Hipnet,
    cases: Sequence[sources.Case],
    known: Mapping[str, Conditions],
) -> tuple[HeadTemplate, dict[str, Healthy]]:
    """Give the head template, and each person's head size and volumes."""
    heads, volumes = {}, {}
    for case in cases:
        scan, labels = load_scan(case.image), sources.load(case.labels)
        if not (isinstance(scan, Scan) and scan.location):
            raise DataError(f'{case.name} cannot be used: {scan.problem}')
        found = hipnet.segment(scan).reported_mm3
        volumes[case.name] = {each: found[each] for each in LABELS}
        heads[case.name] = Head(
            sources.load(case.image).shrunk(COARSE_MM),
            Volume(labels.data > 0, labels.affine).shrunk(COARSE_MM),
            scan.location.std2anat_xfm,
        )
    template, people = build_head_template(list(heads.values())), {}
    for name, head in heads.items():
        if size := template.size_of(head.coarse, head.std2anat_xfm).mm3:
            people[name] = Healthy(replace(known[name], head_mm3=size), volumes[name])
    return template, people


def _dlmuse_people(data_dir: Path) -> dict[str, Healthy]:
    return {
        row['participant_id']: Healthy(
            Conditions(float(row['age']), row['sex'], float(row['icv_mm3'])),
            {(hemi, name): float(row[f'{name}_{hemi}_mm3']) for hemi, name in LABELS},
        )
        for row in _rows(data_dir / 'ixi-volumes/volumes.tsv')
    }


def _linked(others: Mapping[str, Healthy], scanned: Mapping[str, Healthy]) -> list[Healthy]:
    """Give those who were not scanned, scaled by the median ratios of those who have both."""

    def sizes(person: Healthy) -> np.ndarray:
        return np.array([person.conditions.head_mm3, *(person.volumes[each] for each in LABELS)])

    both = [name for name in others if name in scanned]
    if not both:
        raise DataError('nobody in ixi-volumes is among the scans, so they cannot be linked')
    ratios = np.median([sizes(scanned[name]) / sizes(others[name]) for name in both], axis=0)
    people = []
    for person in (person for name, person in others.items() if name not in scanned):
        head, *volumes = (ratios * sizes(person)).tolist()
        conditions = replace(person.conditions, head_mm3=head)
        people.append(Healthy(conditions, dict(zip(LABELS, volumes, strict=True))))
    return people
