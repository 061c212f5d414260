"""Each method's images on the scan's grid, and its entry in the scan's record."""

from __future__ import annotations

from pathlib import Path, PurePosixPath
from typing import Any

from hipseg_bids.imaging.patches import Patch, common_window
from hipseg_bids.imaging.reading import read_labels
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.imaging.writing import image_like, write_image
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import CONSENSUS, SIDE_NAMES, Region
from hipseg_bids.measures.consensus import MARGIN_MM, Consensus
from hipseg_bids.measures.results import Result, Segmentation
from hipseg_bids.outputs.description import write_parts_lookup
from hipseg_bids.outputs.records import Record, last_results

Entry = dict[str, Any]


def write_result(
    output_dir: Path, source: Source, scan: Scan, result: Result, consensus: Consensus | None
) -> dict[str, str]:
    """Write a method's images, and give their names by role."""
    segmentation = result.segmentation
    if segmentation is None:
        return {}
    sidecar = {'Sources': [source.uri], 'Method': result.method, 'MethodVersion': result.version}
    images = {'labels': (source.derivative('dseg.nii.gz', seg=result.method), segmentation.labels)}
    if segmentation.parts is not None:
        name = source.derivative('dseg.nii.gz', 'parts', seg=result.method)
        images['parts'] = (name, segmentation.parts)
        write_parts_lookup(output_dir, result.method, source.contrast, result.parts)
    if consensus and result.method == CONSENSUS:
        sidecar |= describe_consensus(consensus)
        images |= _probability_maps(source, consensus)
    for name, patch in images.values():
        image = image_like(patch.whole(scan.grid.shape), scan.header)
        write_image(output_dir / name, image, sidecar)
    return {role: str(name) for role, (name, _) in images.items()}


def describe_consensus(consensus: Consensus) -> dict[str, Any]:
    estimates = [
        {
            'Structure': f'{SIDE_NAMES[hemi]} {structure}',
            'Raters': list(fusion.raters),
            'LeftOut': consensus.left_out[hemi, structure],
            'Sensitivity': fusion.estimate.sensitivity.round(6).tolist(),
            'Specificity': fusion.estimate.specificity.round(6).tolist(),
            'RegionStart': [part.start for part in fusion.region],
            'RegionStop': [part.stop for part in fusion.region],
            'Iterations': fusion.estimate.iterations,
            'Converged': fusion.estimate.converged,
        }
        for (hemi, structure), fusion in consensus.fusions.items()
    ]
    return {
        'Threshold': consensus.threshold,
        'Region': (
            f"The raters' bounding box plus {MARGIN_MM:g} mm, as voxel indices from RegionStart "
            'up to but not including RegionStop.'
        ),
        'Estimates': estimates,
    }


def _probability_maps(
    source: Source, consensus: Consensus
) -> dict[str, tuple[PurePosixPath, Patch]]:
    maps = {}
    for structure in consensus.result.structures:
        sides = [
            each.probability for key, each in consensus.fusions.items() if key[1] == structure
        ]
        if sides:
            window = common_window(sides)
            both = sides[0].within(window).clip(min=sides[-1].within(window))
            name = source.derivative('probseg.nii.gz', seg=CONSENSUS, label=structure)
            maps[structure] = (name, Patch(both, window))
    return maps


def entry_of(result: Result, files: dict[str, str]) -> Entry:
    """Describe a result so fully that :func:`read_result` can restore it."""
    segmentation = result.segmentation
    return {
        'Version': result.version,
        'Status': result.status,
        'Files': files,
        'Structures': list(result.structures),
        'Parts': _by_name(result.parts),
        'Reported': _by_name(segmentation.reported_mm3) if segmentation else {},
        'PartVolumes': _by_name(segmentation.part_mm3) if segmentation else {},
        'ReportedICV': segmentation.icv_mm3 if segmentation else None,
        'Doubt': segmentation.doubt if segmentation else {},
    }


def read_result(output_dir: Path, method: str, entry: Entry) -> Result:
    images = {
        role: Patch.around(read_labels(output_dir / name).data)
        for role, name in entry['Files'].items()
    }
    segmentation = Segmentation(
        images['labels'],
        images.get('parts'),
        by_region(entry['Reported']),
        entry['Doubt'],
        by_region(entry['PartVolumes']),
        entry['ReportedICV'],
    )
    structures, parts = tuple(entry['Structures']), by_region(entry['Parts'])
    return Result(method, entry['Version'], segmentation, entry['Status'], structures, parts)


def earlier_results(output_dir: Path, record: Record | None, redone: set[str]) -> Record:
    """Give the scan's checksum then, and the methods of earlier runs whose files remain."""
    last = last_results(record) if record else {'Methods': {}}
    kept = {
        method: entry
        for method, entry in last['Methods'].items()
        if method not in {CONSENSUS, *redone}
        and entry['Files']
        and all((output_dir / name).exists() for name in entry['Files'].values())
    }
    return {'SHA256': last['SHA256'] if kept else None, 'Methods': kept}


def _by_name(values: dict[Region, Any]) -> dict[str, Any]:
    return {' '.join(region): value for region, value in values.items()}


def by_region(values: dict[str, Any]) -> dict[Region, Any]:
    return {(name[0], name[2:]): value for name, value in values.items()}
