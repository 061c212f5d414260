"""Whether the norms hold for other scanners, and whether processing a scan moves its z scores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import nibabel as nb
import numpy as np
import pandas as pd
from nibabel.affines import from_matvec

from benchmarks import common, invariance, simulations
from hipseg_bids.extras.centiles import scan_centiles
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.interpolation import resample
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.imaging.single_scans import scan_of_image
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.inputs.demographics import Demographics
from hipseg_bids.labels import HIPPOCAMPUS, LABELS
from hipseg_bids.measures.centiles import Sizes
from hipseg_bids.segmenters import get_segmenter
from hipseg_bids.training.prepare import align_to_template
from hipseg_bids.training.sources import Tissue

MNI_GRID = Grid((182, 218, 182), from_matvec(np.eye(3), (-90, -126, -72)))
SHOWN = ['hippocampus total', 'hippocampus asymmetry', 'amygdala total', 'head %']
LOSS = 0.3
MASKINGS = [name for name in invariance.PROCESSING if name.startswith(('stri', 'z-s', 'zeros'))]


@dataclass(frozen=True)
class Scored:
    scan: Scan
    labels: np.ndarray
    z: pd.Series  # by measure, with the log of the head's size in per cent


def scored(image: Volume, person: Demographics) -> Scored:
    hipnet, scan = get_segmenter('hipnet'), scan_of_image(nb.Nifti1Image(image.data, image.affine))
    found, head = hipnet.segment(scan), scan.location.head_size
    sizes = Sizes(
        method=hipnet.name,
        version=hipnet.version,
        volumes=found.reported_mm3,
        head=head,
        voxel_mm=float(np.sqrt(np.mean(scan.grid.spacing**2))),
    )
    centiles = scan_centiles('', sizes, person).centiles
    z = {f'{each.structure} {each.measure}': each.z for each in centiles}
    z |= {'head %': 100 * np.log(head.mm3 or np.nan), 'scaled': head.scaled}
    return Scored(scan, found.labels.whole(scan.grid.shape), pd.Series(z, dtype=float))


def healthy(bids_dir: Path) -> Iterator[tuple[Volume, Demographics]]:
    """Give the first scan of each person, or of each control if there are groups."""
    people = pd.read_csv(bids_dir / 'participants.tsv', sep='\t', index_col=0)
    people = people.rename(columns={'gender': 'sex'})
    people = people[people['group'] == 'control'] if 'group' in people else people
    for name, row in people.iterrows():
        image = common.load(min(bids_dir.glob(f'{name}/**/*_T1w.nii.gz'))).canonical()
        yield image, Demographics(float(row['age']), row['sex'].upper())


def altered(image: Volume, own: Scored, hemi: str) -> Iterator[tuple[str, Volume]]:
    yield 'averaged to 2 mm', image.shrunk(2)
    yield (
        'every second voxel',
        Volume(image.data[::2, ::2, ::2], image.affine @ np.diag([2, 2, 2, 1])),
    )
    mask = own.labels == LABELS[hemi, HIPPOCAMPUS]
    inside = (resample(own.scan.location.cranium, image.grid, zero_outside=True) > 0.5) & (
        image.data > 0
    )
    levels = np.multiply([0.5, 1.2], np.median(image.data[mask]))
    tissues = (
        np.array([Tissue.FLUID, Tissue.CORTEX, Tissue.WHITE], 'u1')[
            np.digitize(image.data, levels)
        ]
        * inside
    )
    # This registration is SimpleITK's, and shares nothing with the measure of head size.
    mni2anat = align_to_template(Volume(tissues, image.affine), mni_template())
    yield (
        'scaled to MNI space',
        Volume(resample(image, MNI_GRID.moved(mni2anat), zero_outside=True), MNI_GRID.affine),
    )
    lost = simulations.peeled(mask, image.affine, LOSS, from_above=True)
    yield (
        f'a loss of {LOSS:.0%} on one side',
        simulations.flooded(image, lost, tissues == Tissue.FLUID),
    )


@cache
def mni_template() -> Volume:
    return common.load(template_path()).shrunk(4)


def on_other_scanners(folders: list[Path]) -> None:
    plain, moved = [], []
    for folder in folders:
        for index, (image, person) in enumerate(healthy(folder)):
            own = scored(image, person)
            plain.append({'data': folder.name, **own.z})
            for change, other in altered(image, own, 'LR'[index % 2]):
                moved.append({'change': change, **(scored(other, person).z - own.z)})
                if change.startswith('a loss'):
                    moved[-1]['asymmetry'] = abs(moved[-1][SHOWN[1]] + own.z[SHOWN[1]])
    table, moves = pd.DataFrame(plain).drop(columns=['head %']), pd.DataFrame(moved)
    table = pd.concat([table, table.assign(data='all')])
    print(table.groupby('data').agg(['count', 'mean', 'std']).T.round(2).to_string(), end='\n\n')
    show(moves)
    print('|z| of the asymmetry after the loss:', moves['asymmetry'].describe().round(1).to_dict())


def after_masking(name: str, heads: Iterator[invariance.Head]) -> None:
    person, rows = Demographics(50.0), []
    for head in heads:
        whole = scored(head.scan, person).z
        for change in MASKINGS:
            masked = scored(invariance.PROCESSING[change](head), person).z
            rows.append({'change': change, **(masked - whole)})
    print(f'Against the whole head, {name}')
    show(pd.DataFrame(rows))


def show(moves: pd.DataFrame) -> None:
    groups = moves.groupby('change', sort=False)
    figures = [
        'mean',
        ('worst', lambda move: move.abs().max()),
        ('over', lambda move: (move.abs() > 0.3).sum()),
    ]
    print(groups[SHOWN].agg(figures).round(2).to_string())
    print(groups.agg({SHOWN[0]: 'count', 'scaled': 'sum'}), end='\n\n', flush=True)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument('--more', type=Path, nargs='*', default=[], help='other BIDS data sets')
    arguments = parser.parse_args()
    data_dir = arguments.data_dir
    on_other_scanners([data_dir / 'oasis', data_dir / 'aomic', *arguments.more])
    after_masking('aomic', invariance.aomic_heads(data_dir))
    after_masking('IXI validation scans', invariance.ixi_heads(data_dir))


if __name__ == '__main__':
    main()
