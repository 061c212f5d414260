"""Error maps in the output folder: one for each scan and method, and the cohort's means."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import nibabel as nb
import numpy as np

from hipseg_bids.dataset.records import Record
from hipseg_bids.dataset.sources import Source, contrast_desc
from hipseg_bids.dataset.writing import write_image
from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.reading import read_labels
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.labels import HEMIS, MANUAL
from hipseg_bids.measures.error_maps import LAYERS, error_maps, load_space
from hipseg_bids.measures.error_summary import ErrorSummary
from hipseg_bids.measures.results import Result

Summaries = dict[tuple[str, str], ErrorSummary]  # by space and contrast


def write_error_maps(
    output_dir: Path, source: Source, scan: Scan, results: Sequence[Result], template: str
) -> dict[str, str]:
    """Write each method's map, if the scan has manual labels, and give their names."""
    by_name = {result.method: result for result in results}
    if (manual := by_name.pop(MANUAL, None)) is None:
        return {}
    space = load_space(template_path(template))
    background = _background_name(template)
    if not (output_dir / background).exists():
        _write(output_dir / background, space.image.data, space.image.affine, {'Space': template})
    maps = error_maps(
        scan, list(by_name.values()), manual, space, inverted=source.contrast != 'T1w'
    )
    sidecar = {
        'Sources': [source.uri],
        'LabelMap': LAYERS,
        'SpatialReference': f'bids::{background}',
    }
    names = {}
    for method, layers in maps.items():
        name = source.derivative('probseg.nii.gz', 'errors', space=template, seg=method)
        _write(output_dir / name, layers, space.image.affine, sidecar)
        names[method] = str(name)
    return names


def summarise_error_maps(output_dir: Path, records: Iterable[Record]) -> Summaries:
    summaries: Summaries = {}
    for record in (record for record in records if record['ErrorMaps']):
        space = record['Settings']['template']
        key = (space, record['Scan']['contrast'])
        if key not in summaries:
            template = read_labels(output_dir / _background_name(space))
            summaries[key] = ErrorSummary(Volume(template.data, template.affine))
        for method, name in record['ErrorMaps'].items():
            if not (output_dir / name).exists():
                raise DataError(f'{name} is missing; run the participant level again for it')
            layers = nb.Nifti1Image.from_filename(output_dir / name).get_fdata(dtype=np.float32)
            keys = record['Scan'] | {'method': method, 'space': space}
            summaries[key].add(keys, layers, record['Sides'])
    return summaries


def write_mean_error_maps(output_dir: Path, summaries: Summaries) -> None:
    written = set()
    for (space, contrast), summary in summaries.items():
        affine, desc = summary.template.affine, contrast_desc(contrast, 'errors')
        centres = {hemi: affine[1, 3] + index for hemi, index in summary.centres().items()}
        for method, mean in summary.means().items():
            path = output_dir / f'group/space-{space}_seg-{method}_desc-{desc}_probseg.nii.gz'
            counts = {hemi: summary.count(method, hemi) for hemi in HEMIS}
            _write(path, mean, affine, {'LabelMap': LAYERS, 'Scans': counts, 'CentreY': centres})
            written |= {path, path.with_suffix('').with_suffix('.json')}
    for outdated in set(output_dir.glob('group/space-*_seg-*errors_probseg.*')) - written:
        outdated.unlink()


def _background_name(space: str) -> str:
    return f'spaces/space-{space}_T1w.nii.gz'


def _write(path: Path, data: np.ndarray, affine: np.ndarray, sidecar: dict[str, Any]) -> None:
    image = nb.Nifti1Image(data.astype(np.float32), affine)
    image.header.set_xyzt_units('mm', 'sec')
    write_image(path, image, sidecar)
