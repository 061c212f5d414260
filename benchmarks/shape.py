"""The areas along the axis: their integral, repeatability and cost, and the test of groups."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nb
import numpy as np
import pandas as pd
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat
from scipy import integrate, ndimage

from benchmarks import common
from hipseg_bids.group.stats.profiles import permutation_test, term_of
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.measures.surfaces import Surface
from tests.atrophy import shrink

FLAGS = [*common.HIPNET_ALONE, '--nprocs', '1']
LEFT_HEAD, LEFT_BODY = 101, 102
DRAWS, LEVEL = 1000, 0.05
PEOPLE, LOSS_PERCENT, RESECTED_SHARE = 40, 20, 0.6
Change = Callable[[Volume, np.ndarray], Volume]


def profiles(root: Path, output_dir: Path) -> pd.DataFrame:
    """Run the app, report the integrals, and give the areas by scan and side."""
    common.run_both_levels(root, output_dir, *FLAGS, '--shape')
    rows = common.table(output_dir, 'shape').dropna(subset='area_mm2')
    areas = rows.pivot(index=['scan', 'hemi'], columns='position', values='area_mm2')
    lengths = rows.groupby(['scan', 'hemi'])['length_mm'].first()
    table = common.table(output_dir, 'volumes')
    volumes = table.query('structure == "hippocampus"').set_index(['scan', 'hemi'])['volume_mm3']
    errors = lengths * integrate.trapezoid(areas, areas.columns) / volumes - 1
    enclosed = {}
    for path in output_dir.glob('sub-*/**/*.surf.gii'):
        scan, _, rest = path.name.partition('_hemi-')
        enclosed[scan, rest[0]] = Surface(*nb.load(path).agg_data()).volume_mm3
    surfaces = pd.Series(enclosed).rename_axis(volumes.index.names) / volumes - 1
    print(
        f'{root.name}: {len(areas)} of {len(volumes)} sides, {lengths.mean():.1f} mm long (SD '
        f'{lengths.std():.1f}). Worst error of the integral {100 * errors.abs().max():.4f} %, and '
        f'of the surface {100 * surfaces.abs().max():.2f} %. Sides without a tail: '
        f'{table.loc[table["structure"] == "tail", "volume_mm3"].isna().sum()}',
        flush=True,
    )
    return areas


def end_of_head(output_dir: Path, areas: pd.DataFrame) -> None:
    """Report the position before which the mean profile holds the head's share of the volume."""
    volumes = common.table(output_dir, 'volumes').groupby('structure')['volume_mm3'].mean()
    sums = integrate.cumulative_trapezoid(areas.mean(), initial=0)
    end = np.interp(volumes['head'] / volumes['hippocampus'], sums / sums[-1], areas.columns)
    print(f'The head ends at position {end:.2f}')


def compare(areas: pd.DataFrame, one: str, other: str) -> None:
    """Report the difference between the scans whose names end in ``one`` and in ``other``."""
    renamed = (
        areas[areas.index.get_level_values('scan').str.endswith(ending)].rename(
            index=lambda name, ending=ending: name.removesuffix(ending), level='scan'
        )
        for ending in (one, other)
    )
    apart = common.percent_apart(*renamed).dropna()
    print(
        f'{other} against {one}, {len(apart)} sides: mean {apart.mean(axis=None):.2f} %, worst '
        f'side {apart.mean(axis=1).max():.2f} %, worst position {apart.mean().max():.2f} %'
    )


def invariance(data_dir: Path, folder: Path) -> None:
    for each in common.oasis(data_dir, 4):
        scan = each.image
        turn = from_matvec(euler2mat(0.25, 0.2, -0.3), scan.grid.corners().mean(axis=0))
        grid = Grid.centred((200, 220, 200), 1.0).moved(turn)
        swapped = nb.Nifti1Image(scan.data, scan.affine).as_reoriented([[2, -1], [0, 1], [1, -1]])
        copies = {
            'plain': scan,
            'reordered': Volume(np.asanyarray(swapped.dataobj), swapped.affine),
            'turned': Volume(scan.sample(grid), grid.moved(np.linalg.inv(turn)).affine),
            'coarse': scan.shrunk(2.0),
        }
        for name, copy in copies.items():
            common.save_scan(folder / 'copies', each.name + name, copy)
    areas = profiles(folder / 'copies', folder / 'copies-out')
    for name in 'reordered', 'turned', 'coarse':
        compare(areas, 'plain', name)


def null_rate(root: Path, areas: pd.DataFrame) -> None:
    """Shuffle two groups of unequal size, and adjust for age and sex."""
    people = pd.read_csv(root / 'participants.tsv', sep='\t', index_col='participant_id')
    sides = [areas.xs(hemi, level='hemi') for hemi in 'LR']
    scans = sides[0].index.intersection(sides[1].index)
    people = people.rename(columns={'gender': 'sex'}).loc[[scan.split('_')[0] for scan in scans]]
    random, found = np.random.default_rng(0), []
    for draw in range(DRAWS):
        people['group'] = np.where(random.permutation(len(people)) < len(people) / 3, 'a', 'b')
        term = term_of(people, ['age', 'sex'], ('a', 'b'))
        tests = [permutation_test(*term, side.loc[scans].to_numpy(), draw // 50) for side in sides]
        found.append([each.corrected().min() for each in tests])
        found[-1].append(min(each.corrected(tests).min() for each in tests))
    rates = 100 * np.mean(np.less(found, LEVEL), axis=0)
    print(f'Null rate (%) of {len(people)} people, left, right and overall: {rates.round(1)}')


def smaller_head(scan: Volume, parts: np.ndarray) -> Volume:
    return shrink(scan, parts == LEFT_HEAD, LOSS_PERCENT, 'fluid')[0]


def cavity(parts: Volume) -> np.ndarray:
    """Mark the front of the left head, and three voxels round it."""
    head, body = (Volume(parts.data == value, parts.affine) for value in (LEFT_HEAD, LEFT_BODY))
    voxels = np.argwhere(head.data)
    depths = voxels @ ((head.centre_of_mass() - body.centre_of_mass()) @ parts.affine[:3, :3])
    gone = np.zeros(head.data.shape, bool)
    gone[tuple(voxels[depths > np.quantile(depths, 1 - RESECTED_SHARE)].T)] = True
    return ndimage.binary_dilation(gone, iterations=3, mask=gone | (parts.data == 0))


def resected_front(scan: Volume, parts: np.ndarray) -> Volume:
    fluid, gone = (
        0.3 * np.median(scan.data[parts == LEFT_HEAD]),
        cavity(Volume(parts, scan.affine)),
    )
    return Volume(np.where(gone, fluid, scan.data).astype(np.float32), scan.affine)


def correct_resections(measured: Path, study: Path) -> None:
    """Save the intact masks less the cavities as corrections, and run the group level again."""
    output_dir = study.with_name(f'{study.name}-out')
    for person in (path for path in study.glob('sub-*') if not path.is_symlink()):
        stem = f'{person.name}/anat/{person.name}_seg'
        labels = common.load(measured / f'{stem}-hipnet_dseg.nii.gz')
        gone = cavity(common.load(measured / f'{stem}-hipnet_desc-parts_dseg.nii.gz'))
        edit = nb.Nifti1Image(labels.data * ~gone, labels.affine)
        nb.save(edit, output_dir / f'{stem}-edited_dseg.nii.gz')
    common.cost_of([*common.APP, study, output_dir, 'group', '--no-reports'])
    print('With corrected masks:')
    report_tests(output_dir)


def simulate(root: Path, measured: Path, study: Path, change: Change) -> None:
    """Change the left side in every second person's image, and run both levels on them all."""
    people = pd.read_csv(root / 'participants.tsv', sep='\t').head(PEOPLE)
    people['group'] = np.resize(['changed', 'intact'], len(people))
    for name, group in zip(people['participant_id'], people['group'], strict=True):
        path = next(root.glob(f'{name}/anat/*_T1w.nii*'))
        if group == 'changed':
            parts = common.load(next(measured.glob(f'{name}/anat/*parts_dseg.nii.gz'))).data
            common.save_scan(study, name.removeprefix('sub-'), change(common.load(path), parts))
        else:
            (study / name).symlink_to(path.parents[1].resolve())
    people.to_csv(study / 'participants.tsv', sep='\t', index=False, na_rep='n/a')
    profiles(study, output_dir := study.with_name(f'{study.name}-out'))
    report_tests(output_dir)


def report_tests(output_dir: Path) -> None:
    tests = common.table(output_dir, 'shape_tests')
    for hemi, rows in tests.groupby('hemi'):
        clear = rows[rows['p_overall'] < LEVEL]
        print(
            f'  {hemi}: the largest t is at {rows.loc[rows["t"].abs().idxmax(), "position"]}; '
            f'clear at {list(clear["position"])}; of those, in doubt at '
            f'{list(clear.loc[clear["place_in_doubt"], "position"])}'
        )
    print(common.table(output_dir, 'shape_lengths').to_string(), flush=True)


def cost(root: Path, folder: Path) -> None:
    for name, flags in {'plain': [], 'shape': ['--shape']}.items():
        command = [*common.APP, root, folder / name, 'participant', *FLAGS, *flags]
        print(f'{name}: {common.cost_of(command)}', flush=True)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument('--more', type=Path, required=True, help="OpenNeuro's ds002748")
    parser.add_argument('--keep', type=Path, help='a new folder for the outputs')
    arguments = parser.parse_args()
    data_dir, more = arguments.data_dir, arguments.more
    with TemporaryDirectory() as name:
        folder = arguments.keep or Path(name)
        cost(data_dir / 'oasis', folder)
        compare(profiles(data_dir / 'oasis', folder / 'shape'), 'ses-1', 'ses-2')
        areas = profiles(more, folder / 'more')
        end_of_head(folder / 'more', areas)
        for change in smaller_head, resected_front:
            simulate(more, folder / 'more', folder / change.__name__, change)
        correct_resections(folder / 'more', folder / resected_front.__name__)
        null_rate(more, areas)
        null_rate(data_dir / 'ixi', profiles(data_dir / 'ixi', folder / 'ixi'))
        invariance(data_dir, folder)


if __name__ == '__main__':
    main()
