"""The group tables: their columns, in order, and what each means."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hipseg_bids.files import write_json
from hipseg_bids.group.columns import ENDINGS, MEANINGS, OWN_MEANINGS, PREFIXES
from hipseg_bids.outputs.tsv import Rows, tsv_writer

UNITS = {'mm3': 'mm^3', 'mm': 'mm', 'ml': 'mL', 'percent': '%'}
SCAN = {
    'participant_id': 'The person, with sub-.',
    'session_id': 'The session, with ses-.',
    'scan': "The input's name without suffix and extension.",
}
CONTRAST = {'contrast': 'The contrast that was segmented: T1w or T2w.'}
METHOD = {'method': 'The segmenter; staple is the consensus and manual the given labels.'}
HEMI = {'hemi': 'L or R.'}
STRUCTURE = {'structure': 'hippocampus, amygdala, or a subdivision such as head or body.'}
KEYS = SCAN | METHOD | HEMI | STRUCTURE
STATUS = {'status': 'ok, or the cause of there being no result.'}
MODEL = {name: MEANINGS[name] for name in ('inputs', 'gaussians')}
SCORES = {
    'dice': 'Twice the overlap over the sum of both volumes.',
    'jaccard': 'The overlap over the union.',
    'hd95_mm': 'The 95th percentile of the surface distances in both directions, pooled.',
    'assd_mm': 'The mean of the surface distances in both directions, pooled.',
    'volume_difference': '2 (A - R) / (A + R), for the volumes of method A and reference R.',
}

TABLES: dict[str, dict[str, str]] = {
    'volumes': {
        **KEYS,
        'volume_mm3': (
            "Voxels in the mask times the volume of a voxel; for an outside tool's "
            'subdivisions, on its own grid.'
        ),
        'reported_mm3': "The method's own figure, which counts partial voxels.",
        'icv_mm3': (
            'Intracranial volume from the locating network, trained on DLMUSE labels. '
            'Undefined if the scan is stripped or does not cover the cranium.'
        ),
        **STATUS,
        **CONTRAST,
        'reported_icv_mm3': (
            "The method's own intracranial volume, which each defines differently. Undefined "
            'where icv_mm3 is.'
        ),
        'version': "The method's version; after + comes a digest of its files.",
    },
    'metrics': {
        **KEYS,
        'reference': 'What the method is compared with: manual, staple or another method.',
        **SCORES,
        'precision': "The share of the method's mask that is in the reference.",
        'recall': "The share of the reference that is in the method's mask.",
        'hd_mm': 'The largest surface distance.',
        'hd95_directed_mm': 'The larger of the two directed 95th percentiles.',
        'average_hd_mm': (
            "The mean distance from all of one mask's voxels to the other mask, averaged over "
            'both directions.'
        ),
        'volumetric_similarity': '1 - |A - R| / (A + R).',
        'method_voxels': "Voxels in the method's mask.",
        'reference_voxels': 'Voxels in the reference.',
        'true_positive_voxels': 'Voxels in both.',
        'false_positive_voxels': "Voxels in the method's mask only.",
        'false_negative_voxels': 'Voxels in the reference only.',
        'success': '1 if the method gave a mask that is not empty, otherwise 0.',
        'in_reference': '1 if the method voted in this consensus, which flatters its scores.',
        **{
            f'loo_{name}': f'{name} against the consensus of the other raters; needs four.'
            for name in SCORES
        },
        **STATUS,
        **CONTRAST,
    },
    'quality': {
        **SCAN,
        **HEMI,
        'flag': 'pass; check, look at it before using it; or fail, do not use it.',
        'reason': 'Why the side has this flag.',
        'predicted_dice': 'The Dice that the headline mask is expected to have with a tracing.',
        'method': 'The method of the headline mask, which is what the flag judges.',
        'agreement_dice': "The headline mask's median Dice with the other methods.",
        'uncertainty': "One minus the Dice that the network's own probabilities imply.",
        'locating_residual_mm': 'How far the located template coordinates are from one affine.',
        'asymmetry': '2 (L - R) / (L + R), for the volumes of the headline mask.',
        **CONTRAST,
    },
    'raters': {
        **KEYS,
        'sensitivity': "STAPLE's estimate of the share of the structure that the rater marks.",
        'specificity': "STAPLE's estimate of the share of the region's rest that it leaves.",
        'status': 'ok, or why the rater was left out of the consensus.',
        **CONTRAST,
    },
    'lesions': {
        **SCAN,
        'lesion_mm3': "The volume of the lesion mask on the scan's grid.",
        'side': 'L or R; bilateral if over a tenth lies on each side; none if the mask is empty.',
        'left_share': "The share of the lesion on the left of the head's midline.",
        'overlap_l_mm3': "The lesion's volume within any method's left hippocampus.",
        'overlap_r_mm3': "The lesion's volume within any method's right hippocampus.",
        'involves_hippocampus': '1 if it overlaps one, or covers where one should be.',
        **STATUS,
        **CONTRAST,
    },
    'image_quality': {
        **SCAN,
        'ncr': 'Noise to contrast: the SD of noise in white matter over its difference from grey.',
        'cjv': 'Coefficient of joint variation: the SDs of white and grey, summed, over that.',
        'icr': 'Inhomogeneity to contrast: the SD of a smooth field in the brain, over that.',
        'res_mm': 'The root mean square of the three voxel edges.',
        'composite': "Our own summary, not CAT12's: about 1 for a good 1 mm T1w; more is worse.",
        **CONTRAST,
    },
    'rescans': {
        'participant_id': SCAN['participant_id'],
        'scan_a': 'The earlier scan of a pair of repeats.',
        'scan_b': 'The later one.',
        **METHOD,
        **HEMI,
        **STRUCTURE,
        'dice': "The overlap of the two scans' masks, on the grid of the person's first scan.",
        **STATUS,
        **CONTRAST,
    },
    'tissue': {
        **SCAN,
        **MODEL,
        'default': '1 for the model whose maps have no desc in their names.',
        'gm_ml': 'The sum of the probabilities of grey matter.',
        'wm_ml': 'The same for white matter.',
        'csf_ml': 'The same for CSF; in a stripped scan, only what stripping left.',
        'tiv_ml': (
            'Total intracranial volume as the sum of these three, which is not the icv_mm3 of '
            'volumes.tsv. Undefined if the scan is stripped or does not cover the cranium.'
        ),
        'engine': 'builtin or spm12.',
        't2w': 'The T2w of the models that use one.',
        **STATUS,
        'note': 'Why a T2w was not used, and what else bears on these volumes.',
    },
    'tissue_deciles': {
        **SCAN,
        **MODEL,
        'tissue': 'GM, WM or CSF.',
        'decile': 'From 1 to 9.',
        'probability': "Its Harrell-Davis estimate, where the brain's prior is over 1 %.",
    },
    'tissue_arteries': {
        **SCAN,
        **MODEL,
        'tissue': 'GM, WM or CSF.',
        'low_voxels': "Voxels of the arteries where the tissue's probability is under 10 %.",
        'high_voxels': 'Those where it is over 90 %.',
        'ratio': 'low_voxels / high_voxels; more is better.',
    },
    'tissue_nuclei': {
        **SCAN,
        **MODEL,
        'nucleus': "The atlas's name or number for it.",
        'step': "The voxels' probability of being in it, from this to 0.1 more.",
        'voxels': 'How many there are.',
        'ratio': 'GM / (WM + CSF), each summed over those voxels.',
    },
    'exclusions': {'scan': SCAN['scan'], **HEMI, 'reason': 'Why the user excluded it.'},
    'success': {
        'n_scans': 'Scans on which the method was run.',
        'n_success': 'Scans on which it gave a hippocampus on this side.',
        'success_rate': 'n_success / n_scans.',
    },
    'errors': {
        **SCAN,
        **METHOD,
        **HEMI,
        'space': 'The template to which the errors were carried.',
        'part': "anterior or posterior to the centre of gravity of the cohort's mean reference.",
        'false_positive_mm3': "Volume in the template of the method's mask beyond the reference.",
        'false_negative_mm3': 'Volume in the template of the reference that the method missed.',
        **CONTRAST,
    },
}


ANALYSIS_TABLES = {
    *('success', 'volume_summary', 'score_summary_manual', 'score_summary_staple', 'wide'),
    *('mixed_model', 'contrasts', 'regressions', 'evaluation', 'volume_agreement', 'errors'),
    *('best_methods', 'ranks', 'concordance', 'scaling', 'scaling_residuals'),
    *('lesion_sides', 'lesion_correlations', 'trace_sample'),
    *('reliability', 'reliability_streams', 'rescan_correlations', 'change', 'tissue_summary'),
    *('tissue_tests', 'tissue_effects', 'tissue_joint_changes', 'tissue_shifts'),
    *('tissue_nuclei_curves', 'tissue_clusters', 'tissue_cluster_models'),
    'tissue_cluster_members',
}


@contextmanager
def table_writer(
    output_dir: Path, name: str, columns: Sequence[str] = ()
) -> Iterator[Callable[[Rows], None]]:
    """Write ``group/<name>.tsv`` in pieces, then the sidecar that defines its columns."""
    path, columns = output_dir / 'group' / f'{name}.tsv', columns or list(TABLES[name])
    with tsv_writer(path, columns) as write:
        yield write
    write_json(path.with_suffix('.json'), {column: _define(name, column) for column in columns})


def write_table(output_dir: Path, name: str, rows: Rows, columns: Sequence[str] = ()) -> None:
    with table_writer(output_dir, name, columns) as write:
        write(rows)


def remove_tables(output_dir: Path, names: Iterable[str]) -> None:
    for name in names:
        for ending in 'tsv', 'json':
            (output_dir / 'group' / f'{name}.{ending}').unlink(missing_ok=True)


def _define(table: str, column: str) -> dict[str, str]:
    meanings = TABLES['metrics'] | TABLES['volumes'] | MEANINGS | TABLES.get(table, {})
    meanings |= OWN_MEANINGS.get(table, {})
    for prefix, text in PREFIXES.items():
        if column not in meanings and (plain := column.removeprefix(prefix)) in meanings:
            meanings[column] = text.format(plain)
    by_ending = (text for ending, text in ENDINGS.items() if column.endswith(ending))
    units = UNITS.get(column.rpartition('_')[2])
    return {'Description': meanings.get(column) or next(by_ending)} | (
        {'Units': units} if units else {}
    )
