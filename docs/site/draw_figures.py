"""Draw the manual's pictures in docs/figures, all from simulated scans.

Usage: python docs/site/draw_figures.py [masks] [tail] [shape] [uses] [pages]

The pictures of pages need Playwright and Chromium.
"""

from __future__ import annotations

import io
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nibabel as nb
import numpy as np
from matplotlib.figure import Figure
from nibabel.affines import from_matvec
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy import ndimage

import hipseg_bids
from hipseg_bids.demo import simulate_visit, with_motion, write_study
from hipseg_bids.extras import subdivided
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.single_scans import scan_of_image
from hipseg_bids.labels import AMYGDALA, BODY_WITHOUT_TAIL, HEAD, HEMIS, HIPPOCAMPUS, LABELS, TAIL
from hipseg_bids.measures.tail import tail_plane
from hipseg_bids.reports.palette import colour
from hipseg_bids.segmenters import get_segmenter
from hipseg_bids.settings import DEFAULT_TEMPLATE

FIGURES = Path(__file__).parents[1] / 'figures'
LEFT = LABELS['L', HIPPOCAMPUS]
# Simulated visits share one array of voxels, so these places hold for all of them.
CUTS = {
    'From the side': np.s_[53, 64:124, 38:82],
    'Head': np.s_[32:76, 100, 34:78],
    'Body': np.s_[32:76, 89, 38:82],
    'Tail': np.s_[32:76, 78, 46:90],
}
LESION_CENTRE, LESION_RADIUS, FLUID = (48, 88, 58), 11, 45
LOWEST_SLICE, THICK_SLICE_MM = 55, 5.0


def save(name: str, png: bytes) -> None:
    """Save a picture with few colours, which makes it several times smaller."""
    image = Image.open(io.BytesIO(png)).convert('RGB')
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(FIGURES / f'{name}.png', optimize=True)


def draw_mask(name: str, image: np.ndarray, labels: np.ndarray, caption: str) -> None:
    figure = Figure((7.6, 2.15), dpi=100, layout='constrained')
    widths = [len(image[cut]) for cut in CUTS.values()]
    panels = figure.subplots(1, len(CUTS), width_ratios=widths)
    for panel, (title, cut) in zip(panels, CUTS.items(), strict=True):
        panel.imshow(image[cut].T, 'gray', origin='lower', vmin=30, vmax=250)
        for value, line, style in (
            (LEFT, colour('hipnet'), '-'),
            (LABELS['L', AMYGDALA], colour('manual'), '--'),
        ):
            if (mask := np.transpose(labels[cut] == value)).any():
                panel.contour(mask, [0.5], colors=line, linestyles=style, linewidths=1.3)
        panel.set_title(title, size=9)
        panel.set_axis_off()
    figure.supxlabel(caption, size=9)
    figure.savefig(stream := io.BytesIO(), format='png')
    save(f'mask-{name}', stream.getvalue())


def scans(good: Volume) -> Iterator[tuple[str, Volume]]:
    yield 'good', good
    yield 'small', simulate_visit((0.6, 1.05), seed=0)
    yield 'motion', with_motion(good)
    yield 'cut', good.cropped(tuple(map(slice, (0, 0, LOWEST_SLICE), good.data.shape)))
    depth = round(THICK_SLICE_MM / good.grid.spacing[2])
    averaged = ndimage.uniform_filter1d(good.data, depth)[..., ::depth]
    yield 'thick', Volume(averaged, good.affine @ from_matvec(np.diag([1, 1, depth])))
    offsets = np.moveaxis(np.indices(good.data.shape), 0, -1) - LESION_CENTRE
    share = (LESION_RADIUS - np.linalg.norm(offsets, axis=-1)).clip(0, 2) / 2
    yield 'lesion', Volume((good.data * (1 - share) + FLUID * share).astype('i2'), good.affine)


def spoilt_masks(labels: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    leaking, short = labels.copy(), labels.copy()
    for step in range(1, 6):
        leaking[np.roll(labels == LEFT, (-step // 2, -step), (0, 2))] = LEFT
    short[:, : CUTS['Body'][1] - 2] = 0
    yield from (('leak', leaking), ('short', short))


def draw_masks() -> None:
    """Draw what the app really makes of each kind of scan, and two masks that we spoil."""
    good = simulate_visit((1.05, 1.05), seed=0)
    for name, scan in scans(good):
        result = hipseg_bids.segment(nb.Nifti1Image(scan.data, scan.affine))
        mask = Volume(np.asanyarray(result.labels.dataobj), scan.affine)
        image, labels = (each.sample(good.grid, order=0) for each in (scan, mask))
        flag = result.quality.set_index('hemi').loc['L', 'flag']
        draw_mask(name, image, labels, f"Simulated scan. The app's flag for this side: {flag}")
        for spoilt, changed in spoilt_masks(labels) if name == 'good' else ():
            draw_mask(spoilt, image, changed, 'Simulated scan, with a mask spoilt on purpose')


def draw_tail(brain: Volume) -> None:
    """Draw the three parts and the plane at which the tail begins, along the long axis."""
    scan, hipnet = scan_of_image(nb.Nifti1Image(brain.data, brain.affine)), get_segmenter('hipnet')
    result = subdivided(hipnet.result(hipnet.segment(scan)), scan)
    plane = tail_plane(scan.boxes, scan.location.std2anat_xfm)
    frame = from_matvec(scan.boxes['L'].affine[:3, :3], plane.point)
    views = {  # each one's shape, and its centre in millimetres from the landmark
        'From above, through the colliculi': ((180, 140, 1), (0, 13, -3)),
        'From the side': ((1, 140, 100), (-24, 13, -3)),
    }
    shades = {HEAD: colour('hipnet'), BODY_WITHOUT_TAIL: colour('synth'), TAIL: colour('staple')}
    figure = Figure((7.6, 3.2), dpi=100, layout='constrained')
    for panel, (title, (shape, centre)) in zip(figure.subplots(1, 2), views.items(), strict=True):
        grid = Grid.centred(shape, 0.5).moved(frame @ from_matvec(np.eye(3), centre))
        panel.imshow(brain.sample(grid).squeeze().T, 'gray', origin='lower')
        for part, shade in shades.items():
            masks = (result.mask((hemi, part)).as_volume(scan.grid) for hemi in HEMIS)
            shares = sum(mask.sample(grid) for mask in masks).squeeze().T
            panel.contour(shares, [0.5], colors=shade, linewidths=1.3)
        line = panel.axvline if shape[0] == 1 else panel.axhline
        line((shape[1] - 1) / 2 - 2 * centre[1], color='white', linestyle=':')
        panel.set_title(title, size=9)
        panel.set_axis_off()
    caption = 'Simulated scan. Head in yellow, body in blue, tail in orange; the plane is dotted'
    figure.supxlabel(caption, size=9)
    figure.savefig(stream := io.BytesIO(), format='png')
    save('tail', stream.getvalue())


def draw_uses(folder: Path) -> None:
    """Draw the groups' maps in a template, a soft mask, and the outline on a map like a PET."""
    study, results = folder / 'study', folder / 'results'
    write_study(study)
    scan = nb.load(next(study.glob('sub-sim03/ses-1/anat/*.nii.gz')))
    grey = ndimage.gaussian_filter(np.exp(-(((scan.get_fdata() - 160) / 35) ** 2)), 1.5)
    pet = Volume(grey, scan.affine).shrunk(2.5)
    nb.save(nb.Nifti1Image(pet.data, pet.affine), study / 'sub-sim03_ses-1_pet.nii.gz')
    flags = ['--segmenters', 'hipnet', '--session-label', 1, '--sample', f'pet={study}']
    flags += ['--participant-label', 'sim03', 'sim04', 'sim06', 'sim08', '--nprocs', 1]
    _run('hipseg_bids', study, results, 'participant', *flags, '--output-spaces', DEFAULT_TEMPLATE)
    _run('hipseg_bids', study, results, 'group')
    copy_chart(results, f'space_{DEFAULT_TEMPLATE}', 'spaces')
    soft = nb.load(next(results.glob('sub-sim03/ses-1/anat/*_probseg.nii.gz')))
    draw_soft_mask(scan.get_fdata(), soft.get_fdata())
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which('chromium'))
        page = browser.new_page(viewport={'width': 780, 'height': 405})
        page.goto(next(results.glob('sub-sim03/figures/*map*pet*.svg')).as_uri())
        save('samples', page.screenshot())


def draw_soft_mask(image: np.ndarray, shares: np.ndarray) -> None:
    figure = Figure((7.6, 2.15), dpi=100, layout='constrained')
    widths = [len(image[cut]) for cut in CUTS.values()]
    panels = figure.subplots(1, len(CUTS), width_ratios=widths)
    for panel, (title, cut) in zip(panels, CUTS.items(), strict=True):
        panel.imshow(image[cut].T, 'gray', origin='lower', vmin=30, vmax=250)
        shown = panel.imshow(
            np.ma.masked_less(shares[cut].T, 0.05), origin='lower', vmin=0, vmax=1
        )
        panel.set_title(title, size=9)
        panel.set_axis_off()
    figure.colorbar(shown, ax=panels, label='Probability', shrink=0.8, pad=0.01)
    figure.supxlabel('Simulated scan', size=9)
    figure.savefig(stream := io.BytesIO(), format='png')
    save('soft-mask', stream.getvalue())


def draw_pages(folder: Path) -> None:
    """Run the tutorial's study in ``folder``, and draw what its reader sees."""
    study, results = folder / 'study', folder / 'results'
    write_study(study)
    for level in 'participant', 'group':
        _run('hipseg_bids', study, results, level)
    photograph_pages(study, results, folder / 'single')
    draw_groups(study, results)


def photograph_pages(study: Path, results: Path, single: Path) -> None:
    scan = next(study.glob('sub-sim06/ses-1/anat/*.nii.gz'))
    _run('hipseg_bids.cli.scan', scan, '--out', single, '--age', 72, '--sex', 'F')
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which('chromium'))
        page = browser.new_page(viewport={'width': 1100, 'height': 600})
        page.goto((results / 'review.html').as_uri(), wait_until='networkidle')
        save('review', page.screenshot())
        page.goto((single / 'report.html').as_uri())
        page.set_viewport_size({'width': 780, 'height': 600})
        save('one-page', page.screenshot(full_page=True))


def draw_groups(study: Path, results: Path) -> None:
    (results / 'review.tsv').write_text(
        'scan\themi\tverdict\nsub-sim10_ses-1_acq-simulated\t\treject\n'
    )
    _run('hipseg_bids', study, results, 'group', '--controls', 'group=control')
    copy_chart(results, 'headline', 'groups')


def draw_shape(folder: Path) -> None:
    """Draw the profiles of the tutorial's two groups."""
    study, results = folder / 'study', folder / 'results'
    write_study(study)
    flags = '--segmenters', 'hipnet', '--no-reports', '--session-label', 1
    shutil.rmtree(study / 'sub-sim10')  # the scan that the tutorial rejects
    _run('hipseg_bids', study, results, 'participant', '--shape', *flags)
    _run('hipseg_bids', study, results, 'group', '--controls', 'group=control')
    copy_chart(results, 'shape', 'shape')


def copy_chart(results: Path, chart: str, name: str) -> None:
    image = Image.open(results / f'group/figures/hipseg_{chart}.png')
    image.thumbnail((900, 900))
    image.save(stream := io.BytesIO(), 'png')
    save(name, stream.getvalue())


def _run(module: str, *words: object) -> None:
    subprocess.run([sys.executable, '-m', module, *map(str, words)], check=True)


if __name__ == '__main__':
    wanted = sys.argv[1:] or ['masks', 'tail', 'shape', 'uses', 'pages']
    if 'masks' in wanted:
        draw_masks()
    if 'tail' in wanted:
        draw_tail(simulate_visit((1.05, 1.05), seed=0))
    if 'shape' in wanted:
        with tempfile.TemporaryDirectory() as temporary:
            draw_shape(Path(temporary))
    if 'uses' in wanted:
        with tempfile.TemporaryDirectory() as temporary:
            draw_uses(Path(temporary))
    if 'pages' in wanted:
        with tempfile.TemporaryDirectory() as temporary:
            draw_pages(Path(temporary))
