"""Each method's images on the scan's grid, and its entry in the scan's record."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from hipseg_bids.imaging.patches import Patch, common_window
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.imaging.writing import gzipped_patch, image_files
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import CONSENSUS, SIDE_NAMES, Region
from hipseg_bids.measures.consensus import MARGIN_MM, Consensus
from hipseg_bids.measures.results import Result, Segmentation
from hipseg_bids.outputs.names import derivative_name
from hipseg_bids.outputs.record import Geometry, MethodEntry, PackedLabels

Value = TypeVar('Value')


def geometry_of(scan: Scan) -> Geometry:
    """Keep as much of a scan's geometry as reading and restoring its masks needs."""
    centres = {hemi: box.grid.corners().mean(axis=0).round(1) for hemi, box in scan.boxes.items()}
    return Geometry(
        shape=scan.grid.shape,
        affine=scan.grid.affine.tolist(),
        nifti_header=scan.header.binaryblock,
        centres={hemi: tuple(centre.tolist()) for hemi, centre in centres.items()},
    )


def entry_of(result: Result) -> MethodEntry:
    """Describe a result so fully that :func:`result_of` can restore it."""
    entry = MethodEntry(
        title=result.method,
        finished=result.cause is None,
        version=result.version,
        status=result.status,
        structures=result.structures,
        part_values=_by_name(result.parts),
    )
    if entry.finished and (found := result.segmentation):
        entry.reported_mm3, entry.part_mm3 = _by_name(found.reported_mm3), _by_name(found.part_mm3)
        entry.reported_icv_mm3, entry.doubt = found.icv_mm3, found.doubt
        entry.labels = PackedLabels.of(found.labels)
        entry.parts = None if found.parts is None else PackedLabels.of(found.parts)
    return entry


def result_of(entry: MethodEntry) -> Result:
    """Restore a method's result from its entry."""
    segmentation = None
    if entry.labels:
        segmentation = Segmentation(
            labels=entry.labels.unpacked(),
            parts=entry.parts.unpacked() if entry.parts else None,
            reported_mm3=by_region(entry.reported_mm3),
            doubt=entry.doubt,
            part_mm3=by_region(entry.part_mm3),
            icv_mm3=entry.reported_icv_mm3,
        )
    parts = by_region(entry.part_values)
    return Result(entry.title, entry.version, segmentation, entry.status, entry.structures, parts)


def mask_content(labels: PackedLabels, geometry: Geometry) -> bytes:
    """Give the content of the ``.nii.gz`` file of some labels."""
    return gzipped_patch(labels.unpacked(), geometry.shape, geometry.header)


def method_files(
    source: Source, geometry: Geometry, entry: MethodEntry, consensus: Consensus | None
) -> dict[str, bytes]:
    """Give the content of a method's images and sidecars by name, with its labels first."""
    if entry.labels is None:
        return {}
    sidecar = {'Sources': [source.uri], 'Method': entry.title, 'MethodVersion': entry.version}
    images = {derivative_name(source, 'dseg.nii.gz', seg=entry.title): entry.labels.unpacked()}
    if entry.parts:
        name = derivative_name(source, 'dseg.nii.gz', 'parts', seg=entry.title)
        images[name] = entry.parts.unpacked()
    if consensus and entry.title == CONSENSUS:
        sidecar |= _describe_consensus(consensus)
        images.update(_probability_maps(source, consensus))
    files: dict[str, bytes] = {}
    for name, patch in images.items():
        files |= image_files(name, gzipped_patch(patch, geometry.shape, geometry.header), sidecar)
    return files


def _describe_consensus(consensus: Consensus) -> dict[str, Any]:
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


def _probability_maps(source: Source, consensus: Consensus) -> Iterator[tuple[str, Patch]]:
    for structure in consensus.result.structures:
        sides = [
            each.probability for key, each in consensus.fusions.items() if key[1] == structure
        ]
        if sides:
            window = common_window(sides)
            both = sides[0].within(window).clip(min=sides[-1].within(window))
            name = derivative_name(source, 'probseg.nii.gz', seg=CONSENSUS, label=structure)
            yield name, Patch(both, window)


def _by_name(values: Mapping[Region, Value]) -> dict[str, Value]:
    return {' '.join(region): value for region, value in values.items()}


def by_region(values: Mapping[str, Value]) -> dict[Region, Value]:
    """Turn a record's keys, such as ``L head``, back into sides and structures."""
    return {(name[0], name[2:]): value for name, value in values.items()}
