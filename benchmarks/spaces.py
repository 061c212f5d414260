"""Standard space on OASIS: overlap with the other people, and the transforms in other programs."""

from __future__ import annotations

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nb
import numpy as np
from nitransforms.manip import TransformChain
from nitransforms.resampling import apply

from benchmarks import common
from hipseg_bids.imaging.reading import read_grid
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.imaging.transform_files import read_warp
from hipseg_bids.imaging.warping import fit_warp, jacobians, load_space
from hipseg_bids.segmenters import get_segmenter

SPACE = 'MNI152NLin2009aSym'
OURS = {'L': 17, 'R': 53}
AROUND = np.s_[48:150, 80:145, 30:90]  # the template's voxels that hold both hippocampi
WITH_ANTS = """import ants, sys
fixed, moving = (ants.image_read(path) for path in sys.argv[1:3])
ants.image_write(ants.apply_transforms(fixed, moving, sys.argv[3], 'nearestNeighbor'), sys.argv[4])
"""


def carried(image: Path, transform: Path, reference: nb.Nifti1Image) -> np.ndarray:
    """Carry labels to the grid of ``reference`` with nitransforms."""
    chain = TransformChain.from_filename(transform, fmt='h5')
    return np.asanyarray(apply(chain, nb.load(image), reference, order=0).dataobj)


def against_the_others(masks: dict[str, np.ndarray], values: dict[str, int]) -> list[float]:
    """Give each side's Dice with the majority of the other people's first scans."""
    scores = []
    for value in values.values():
        sides = {name: mask == value for name, mask in masks.items()}
        for name, own in sides.items():
            person = name.partition('_')[0]
            others = [it for key, it in sides.items() if person not in key and 'ses-1' in key]
            scores.append(common.dice(own, np.mean(others, axis=0) > 0.5))
    return scores


def same_hippocampi(one: np.ndarray, other: np.ndarray) -> float:
    return min(common.dice(one == value, other == value) for value in OURS.values())


def other_contrasts(data_dir: Path) -> dict[str, list[float]]:
    """Carry a T1w's mask by the warps of the aligned T2w and FLAIR, and compare with its own."""
    space, grid = load_space(template_path()), read_grid(template_path())
    scores: dict[str, list[float]] = {'T2w': [], 'FLAIR': []}
    for stem in 'ms/sub-cs07/ses-1/anat/sub-cs07_ses-1', 'stroke/sub-01/anat/sub-01':
        scans = {name: load_scan(data_dir / f'{stem}_{name}.nii.gz') for name in ('T1w', *scores)}
        labels, masks = get_segmenter('hipnet').segment(scans['T1w']).labels, {}
        for name, scan in scans.items():
            (mask,) = fit_warp(scan, space, name)[0].carry([labels], scans['T1w'].grid, grid)
            masks[name] = np.isin(mask.whole(grid.shape), list(OURS.values()))
        for name, found in scores.items():
            found.append(common.dice(masks[name], masks['T1w']))
    return {f'Dice of the {name} warp with the T1w warp': each for name, each in scores.items()}


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument('--ants', type=Path, help='a Python that has antspyx')
    parser.add_argument('--out', type=Path, help='an output folder to keep')
    arguments = parser.parse_args()
    bids = arguments.data_dir / 'oasis'
    with TemporaryDirectory() as name:
        out, result = arguments.out or Path(name, 'out'), Path(name, 'ants.nii')
        flags = [*common.HIPNET_ALONE, '--output-spaces', SPACE, '--nprocs', '1']
        common.run_both_levels(bids, out, *flags)
        ours, manual, checks = {}, {}, dict[str, list[float]]()
        for index, path in enumerate(
            sorted(out.glob(f'sub-*/*/anat/*{SPACE}_seg-hipnet_dseg.nii.gz'))
        ):
            scan = path.name.partition('_space')[0]
            native = path.with_name(f'{scan}_seg-hipnet_dseg.nii.gz')
            forth = path.with_name(f'{scan}_from-T1w_to-{SPACE}_mode-image_xfm.h5')
            back = path.with_name(f'{scan}_from-{SPACE}_to-T1w_mode-image_xfm.h5')
            tracing = next((bids / 'derivatives/manual').glob(f'*/*/anat/{scan}_dseg.nii.gz'))
            whole, reference = common.load(path).data, nb.load(path).slicer[AROUND]
            ours[scan], manual[scan] = whole[AROUND], carried(tracing, forth, reference)
            found = {'least Jacobian': float(jacobians(read_warp(forth).field).min())}
            if index % 7 == 0:
                theirs = carried(native, forth, reference)
                found['Dice with nitransforms'] = same_hippocampi(theirs, ours[scan])
            if index % 7 == 0 and arguments.ants:
                for title, paths in {
                    'ANTs': (path, native, forth),
                    'ANTs, and back': (native, path, back),
                }.items():
                    subprocess.run([arguments.ants, '-c', WITH_ANTS, *paths, result], check=True)
                    pair = (common.load(each).data for each in (result, paths[0]))
                    found[f'Dice with {title}'] = same_hippocampi(*pair)
            for title, value in found.items():
                checks.setdefault(title, []).append(value)
    checks['hipnet against the others'] = against_the_others(ours, OURS)
    checks['manual labels against the others'] = against_the_others(
        manual, common.MANUAL_HIPPOCAMPUS
    )
    checks |= other_contrasts(arguments.data_dir)
    for title, values in checks.items():
        print(f'{title}: mean {np.mean(values):.4f}, least {min(values):.4f}, n = {len(values)}')


if __name__ == '__main__':
    main()
