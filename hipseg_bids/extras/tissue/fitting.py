"""Every tissue model that was asked for, on one scan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hipseg_bids.errors import DataError
from hipseg_bids.extras.tissue import summaries
from hipseg_bids.extras.tissue.atlases import read_arteries, read_nuclei
from hipseg_bids.extras.tissue.channels import aligned_t2w, as_channels, coverage, read_working
from hipseg_bids.extras.tissue.cleaning import follow_neighbours
from hipseg_bids.extras.tissue.request import TissueRequest
from hipseg_bids.extras.tissue.rows import ModelRow, TissueRow, TissueTables
from hipseg_bids.extras.tissue.unified import UnifiedModel
from hipseg_bids.imaging.grids import Volume, rigid_part
from hipseg_bids.imaging.locating import Location
from hipseg_bids.imaging.locator_grids import BRAIN_CENTRE_MNI
from hipseg_bids.imaging.patches import bounding_window
from hipseg_bids.imaging.priors import CSF, GM, PRIOR_GRID, WM, load_priors, template_shifts
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import OK, TISSUES

Maps = dict[str, list[Volume]]
INPUTS = {1: 'T1w', 2: 'T1wT2w'}
MIN_COVERAGE, MAX_SLICE_MM = 0.97, 1.6
# Of the locating network's cranium; beyond these a fit has gone astray.
BRAIN_SHARES, TOTAL_SHARES, WHITE_SHARES = (0.45, 1.1), (0.8, 1.25), (0.12, 0.55)
MIN_FLUID_SHARE = 0.1  # of the three tissues; adults have about a fifth
LITTLE_FLUID = (
    'There is very little CSF, as in a small child, so CSF and the total may be too low.'
)
# The field of view, in craniums. SPM12 went astray on heads under 3.8, and not on those over 5.
MIN_VIEW = 4.5


@dataclass(frozen=True)
class _Region:
    """The voxels that every model is summarised in, and their places in the template."""

    mask: np.ndarray
    positions: np.ndarray | None


def segment_tissues(scan: Scan, request: TissueRequest) -> tuple[TissueTables, Maps]:
    """Fit the models to a scan whose head was found.

    Returns
    -------
    TissueTables, dict
        The rows, and each model's maps of GM, WM and CSF from 0 to 255, by a name such as
        ``T1wG2``. The default model comes first.
    """
    location, tables = scan.location, TissueTables(request.engine, request.version)
    assert location
    if coverage(scan.grid, location) < MIN_COVERAGE:
        raise DataError('the scan covers only part of the brain')
    if location.noisy_air:
        raise DataError('the air is as bright as tissue, as in an MP2RAGE; denoise the image')
    images, t2w, notes = _channels(scan.path, location, request.inputs)
    whole = images[0]
    notes = [*_scan_notes(whole, location), *notes]
    window = whole.grid.window_around(PRIOR_GRID.moved(location.std2anat_xfm).corners())
    cropped = [image.cropped(window) for image in images]
    models = [(count, each) for count in range(len(images), 0, -1) for each in (2, 1)]
    # The built-in default model chooses the voxels that every model and engine is summarised in.
    maps, region = _builtin(cropped, location, 2, request)
    found = {}
    for count, gaussians in models if request.all_models else models[:1]:
        model = ModelRow(inputs=INPUTS[count], gaussians=gaussians)
        name, default = f'{INPUTS[count]}G{gaussians}', (count, gaussians) == models[0]
        if request.spm:
            log = request.log_stem.with_name(f'{request.log_stem.name}_{name}.log')
            maps = request.spm.classify(_upright(images[:count], location), gaussians, log)
            maps = np.array([each[window] for each in maps])
        elif not default:
            maps, _ = _builtin(cropped[:count], location, gaussians, request)
        maps = summaries.as_bytes(maps)
        grey, white, fluid = _volumes_ml(maps, whole.grid.voxel_mm3, location)
        if default and not location.stripped and fluid < MIN_FLUID_SHARE * (grey + white + fluid):
            notes.append(LITTLE_FLUID)
        row = TissueRow(
            inputs=model.inputs,
            gaussians=gaussians,
            default=int(default),
            gm_ml=grey,
            wm_ml=white,
            csf_ml=fluid,
            tiv_ml=grey + white + fluid if location.icv_mm3 else None,
            engine=request.engine,
            t2w=t2w,
            status=OK,
            note=' '.join(notes),
        )
        tables.models.append(row)
        _summarise(tables, model, maps[:, region.mask], region, request)
        tight = bounding_window(maps.max(axis=0))
        found[name] = [Volume(each, cropped[0].affine).cropped(tight) for each in maps]
    return tables, found


def _channels(
    t1w: Path, location: Location, t2ws: Sequence[Path]
) -> tuple[list[Volume], str | None, list[str]]:
    """Give the T1w with the first T2w that is usable, its name, and why others were not."""
    whole, notes = read_working(t1w), list[str]()
    for path in t2ws:
        try:
            return [whole, aligned_t2w(path, whole, location)], path.name, notes
        except DataError as error:
            notes.append(f'{path.name} was not used: {error}.')
    return [whole], None, notes


def _scan_notes(t1w: Volume, location: Location) -> Iterator[str]:
    if location.stripped:
        yield 'The scan is skull-stripped, so CSF is only what stripping left.'
    elif t1w.data.size * t1w.grid.voxel_mm3 < MIN_VIEW * location.cranium_mm3:
        yield (
            'The image is cropped tightly round the head. SPM12 often goes astray on such a scan, '
            "and its volumes then differ from the built-in model's by 10 % or more."
        )
    if (coarsest := t1w.grid.spacing.max()) > MAX_SLICE_MM:
        yield f'Voxels of {coarsest:.1f} mm mix the tissues, which biases their volumes.'


def _builtin(
    images: list[Volume], location: Location, gaussians: int, request: TissueRequest
) -> tuple[np.ndarray, _Region]:
    """Fit our own model, and give its probabilities of GM, WM and CSF with its region."""
    channels = as_channels(images, stripped=location.stripped)
    anat2std = np.linalg.inv(location.std2anat_xfm)
    model = UnifiedModel(channels, load_priors(), anat2std, gaussians)
    if not np.all(np.diff(model.mixture.class_means()[[CSF, GM, WM], 0]) > 0):
        raise DataError('CSF, grey and white matter do not brighten in turn, as in a T1w they do')
    maps, mask = model.classify()
    follow_neighbours(maps, channels.grid.spacing)
    positions = None
    if request.arteries or request.nuclei:
        positions = model.placing.positions(list(map(np.arange, mask.shape)))[:, mask]
        positions += [each.nearest(positions) for each in template_shifts()]
    return maps, _Region(mask, positions)


def _upright(images: list[Volume], location: Location) -> list[Volume]:
    """Move the header's origin and axes to the template's, from which SPM starts."""
    pose = rigid_part(location.std2anat_xfm, BRAIN_CENTRE_MNI)
    return [Volume(image.data, np.linalg.solve(pose, image.affine)) for image in images]


def _volumes_ml(maps: np.ndarray, voxel_mm3: float, location: Location) -> list[float]:
    """Sum each tissue's map, or raise :class:`DataError` if the fit has gone astray."""
    mm3 = maps.sum(axis=(1, 2, 3), dtype=np.int64) * voxel_mm3 / summaries.LEVELS
    grey, white, fluid = mm3 / location.cranium_mm3
    checks = [(grey + white, BRAIN_SHARES), (white, WHITE_SHARES)]
    checks += [(grey + white + fluid, TOTAL_SHARES)] * (not location.stripped)
    if not all(low < share < high for share, (low, high) in checks):
        found = ', '.join(f'{a} {b / 1000:.0f}' for a, b in zip(TISSUES, mm3, strict=True))
        raise DataError(f'the tissue volumes do not fit the head ({found} ml)')
    return (mm3 / 1000).tolist()


def _summarise(
    tables: TissueTables,
    model: ModelRow,
    maps: np.ndarray,
    region: _Region,
    request: TissueRequest,
) -> None:
    tables.deciles += summaries.decile_rows(model, maps)
    if request.arteries and region.positions is not None:
        arteries = read_arteries(request.arteries)
        tables.arteries += summaries.artery_rows(model, maps, region.positions, arteries)
    if request.nuclei and region.positions is not None:
        nuclei = read_nuclei(request.nuclei)
        tables.nuclei += summaries.nucleus_rows(model, maps, region.positions, nuclei)
