"""The words in which the group page shows the names of tables, columns and measures."""

from __future__ import annotations

UNITS = {'mm3': 'mm³', 'mm': 'mm', 'ml': 'ml', 'percent': '%'}
# A name, less its unit, that does not read well once its underscores are spaces.
WORDS = {
    'participant_id': 'Person',
    'session_id': 'Session',
    'hemi': 'Side',
    'L': 'Left',
    'R': 'Right',
    'n': 'People',
    'n_people': 'People',
    'n_scans': 'Scans',
    'n_success': 'With a mask',
    'n_visits': 'Visits',
    'n_per_arm': 'People in each arm',
    'group_a': 'Group',
    'group_b': 'Minus group',
    'n_a': 'People',
    'n_b': 'People in the other',
    'other': 'Other method',
    'sd': 'SD',
    'sd_z': 'SD of z',
    'ci': '95 % CI',
    'hdi': '95 % HDI',
    'limit': 'Limits of agreement',
    'p': 'p',
    'p_adjusted': 'p (Holm)',
    'p_bonferroni': 'p (Bonferroni)',
    'p_wilcoxon': 'p (Wilcoxon)',
    't': 't',
    'f': 'F',
    'df': 'df',
    'df_num': 'df (effect)',
    'df_den': 'df (error)',
    'r': "Pearson's r",
    'rho': "Spearman's rho",
    'hedges_g': "Hedges' g",
    'adjusted_g': 'Adjusted g',
    'ccc': "Lin's concordance",
    'icc_3_1': 'ICC(3,1)',
    'icc_a1': 'ICC(A,1)',
    'icc_c1': 'ICC(C,1)',
    'reported_icc_a1': 'Reported ICC(A,1)',
    'long_n': 'Longitudinal: people',
    'long_icc_a1': 'Longitudinal ICC(A,1)',
    'long_dice': 'Longitudinal Dice',
    'long_abs_difference': 'Longitudinal absolute difference',
    'abs_difference': 'Absolute difference',
    'reported_abs_difference': 'Reported absolute difference',
    'sdc': 'Smallest detectable change',
    'reported': 'Reported volume',
    'icv': 'Head size',
    'hd95': 'HD95',
    'assd': 'ASSD',
    'average_hd': 'Average Hausdorff',
    'loo_dice': 'Leave-one-out Dice',
    'volume_difference': 'Relative volume difference',
    'change': 'Change of the volumes',
    'direct_yearly_change': 'Direct change each year',
    'flag_L': 'Left flag',
    'flag_R': 'Right flag',
    'L_adjusted': 'Left, for head size',
    'R_adjusted': 'Right, for head size',
    'total_adjusted': 'Total, for head size',
    'choice': 'Why',
    'bic': 'BIC',
    'tiv': 'All three tissues',
    'gm': 'Grey matter',
    'wm': 'White matter',
    'csf': 'CSF',
    'change_gm': 'Change in grey matter',
    'change_wm': 'Change in white matter',
    'change_csf': 'Change in CSF',
    'gm_artery_ratio': 'Artery ratio of grey matter',
    'wm_artery_ratio': 'Artery ratio of white matter',
    'csf_artery_ratio': 'Artery ratio of CSF',
}
TITLES = {
    'demographics': 'Age, sex and head size',
    'inclusion': 'How many were left out, and why',
    'left_out': 'Who was left out',
    'headline_tests': 'Tests',
    'headline_means': 'Mean volumes',
    'centiles': 'The study against the norms',
    'models': 'Coefficients',
    'change': 'Change at each visit',
    'rates': "Each person's yearly rate",
    'change_model': 'Rates by group',
    'trial_size': 'Size of a trial',
    'shape_means': 'Mean areas',
    'shape_tests': 'Tests at each position',
    'shape_lengths': 'Length',
    'wide': "Each scan's volumes",
    'success': 'Scans with a mask',
    'volume_summary': 'Mean volumes',
    'mixed_model': 'Tests of group and method',
    'contrasts': 'Differences between groups',
    'evaluation': 'Accuracy',
    'volume_agreement': 'Agreement of volumes',
    'score_summary_manual': 'Mean scores',
    'score_summary_staple': 'Mean scores',
    'errors': 'Mean errors',
    'best_methods': 'The best and the worst method',
    'lesion_sides': "The lesion's side against the other",
    'sample_sides': 'Left against right',
    'trace_sample': 'Scans to trace',
}


def heading(name: str) -> str:
    """Put the name of a column or a measure into words, with its unit.

    >>> heading('false_positive_mm3'), heading('hd95_mm'), heading('percent')
    ('False positive (mm³)', 'HD95 (mm)', 'Percent')
    """
    stem, _, ending = name.rpartition('_')
    if stem and ending in UNITS:
        return f'{heading(stem)} ({UNITS[ending]})'
    return WORDS.get(name) or name[:1].upper() + name[1:].replace('_', ' ')


def title(table: str) -> str:
    """Put the name of a table into words."""
    return TITLES.get(table) or heading(table)
