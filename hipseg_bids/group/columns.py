"""What each column of the analyses' tables means."""

MEANINGS = {
    'group': 'The level of the group column; all, for everyone.',
    'group_column': 'The column of participants.tsv that the term group stands for.',
    'measure': 'What is summarised: a column of volumes.tsv or metrics.tsv.',
    'n': 'People who counted.',
    'mean': 'The mean over people.',
    'sd': 'The standard deviation over people.',
    'estimate': 'The mean, difference or slope that is tested, in the units of the measure.',
    'ci_low': 'The lower end of the 95 % confidence interval.',
    'ci_high': 'The upper end of the 95 % confidence interval.',
    't': "Student's t.",
    'df': "Degrees of freedom; Satterthwaite's for a mixed model.",
    'p': 'The two-sided p value, not adjusted.',
    'p_adjusted': "Holm's adjustment: over a method's contrasts, or over all methods' slopes.",
    'term': 'The term of the model.',
    'f': "The type III F statistic; for terms with method, by default, from Pillai's trace.",
    'df_num': 'Its numerator degrees of freedom.',
    'df_den': "Its denominator degrees of freedom; Satterthwaite's with --mixed-model paper.",
    'group_a': 'The group from whose volume the other is subtracted.',
    'group_b': 'The group whose volume is subtracted.',
    'n_a': 'People in group_a.',
    'n_b': 'People in group_b.',
    'hedges_g': "Hedges' g of each person's mean of both sides, not adjusted for covariates.",
    'adjusted_g': "The estimate over the residuals' SD, with Hedges' correction.",
    'adjusted_mean': "The group's mean at everyone's mean of each covariate.",
    'covariates': 'The columns that the comparison is adjusted for.',
    'model': 'The name that was given to --model.',
    'outcome': 'The left side of its formula.',
    'formula': 'The formula, as it was typed.',
    'n_people': 'The people whose scans those are.',
    'variable': 'What is described; people counts the group.',
    'level': 'The level of a factor that is counted.',
    'min': 'The least value.',
    'max': 'The greatest value.',
    'left_out': 'People who were left out at this step, and at no earlier one.',
    'remaining': 'People who are left after it.',
    'details': 'The scans or rows concerned, or the cause in full.',
    'lesion_mm3': "The volume of the scan's lesion mask.",
    'tiv_ml': 'The sum of grey matter, white matter and CSF, in the default tissue model.',
    'analysed': 'true for the one scan of each person that the analyses use.',
    'visit_scan': 'true for the one scan of each visit that change and mixed models use.',
    'choice': 'Why the scan is analysed or not.',
    'years_from_baseline': "The time since the person's first session, from dates or ages.",
    'headline': "true for the rows that are the study's own result.",
    'partial_r': 'The correlation with the group column, given the covariates.',
    'r': "Pearson's correlation with the manual volumes.",
    'rho': "Spearman's correlation with lesion volume.",
    'icc_3_1': 'ICC(3,1) with the manual volumes: two-way mixed, consistency, single measure.',
    'other': 'The second method of a pair.',
    'ccc': "Lin's concordance correlation coefficient of the two methods' volumes.",
    'class': 'poor to 0.20, fair to 0.40, moderate to 0.60, good to 0.80, then excellent.',
    'best': 'The method with the best mean.',
    'second': 'The method with the second best mean.',
    'worst': 'The method with the worst mean.',
    'rank': '1 is the most like the reference; ties and failures take the worse rank.',
    'cases': 'Sides of scans on which the method had this rank.',
    'share': 'That as a share of all sides.',
    'x': 'The first coordinate of the scaling map, whose origin is the consensus.',
    'y': 'Its second coordinate.',
    'stress': 'The root of the sum of squared residuals over the sum of squared distances.',
    'distance': 'The mean dissimilarity: the distance in mm, or one minus the similarity.',
    'mapped': 'The distance in the map.',
    'residual': 'distance minus mapped.',
    'delaunay_edge': '1 if the two are neighbours in the map.',
    'relation': 'ipsilesional or contralesional.',
    'ipsilesional': "The mean on the lesion's side.",
    'contralesional': 'The mean on the other side.',
    'matched_on': 'The variable on which the sample is matched to the cohort.',
    'value': 'Its value.',
    'ks_d': 'The Kolmogorov-Smirnov distance between the sample and the cohort.',
    'ks_p': 'Its p value, a description only, since the cohort holds the sample.',
    'seed': 'The seed of the draw.',
    'icc_a1': 'ICC(A,1) of volume_mm3 between repeats: two-way, absolute agreement, one scan.',
    'icc_c1': 'ICC(C,1), for consistency, which forgives a shift between occasions.',
    **{
        f'icc_{kind}_{end}': f'The {end} end of its 95 % confidence interval.'
        for kind in ('a1', 'c1')
        for end in ('low', 'high')
    },
    'icc_class': 'Of icc_a1: poor under 0.5, moderate under 0.75, good under 0.9, or excellent.',
    'mean_mm3': 'The mean volume.',
    'bias_percent': 'The mean of later minus earlier, as a share of mean_mm3.',
    'limit_low_percent': 'The lower limit of agreement: that less 1.96 SD of the differences.',
    'limit_high_percent': 'The upper limit of agreement.',
    'abs_difference_percent': "The mean absolute difference, as a share of each pair's mean.",
    'sdc_mm3': 'The smallest detectable change: 1.96 x root 2 x the SD within people.',
    'sdc_percent': 'That as a share of mean_mm3.',
    'reason': 'ok, or why there is no ICC.',
    'dice_n': 'People with a Dice between repeats.',
    'dice_class': 'good from 0.7, otherwise poor.',
    'covariate': 'age, sex, or the mean absolute difference in the composite of image quality.',
    'baseline_scan': "The analysed scan, which is of the person's first session.",
    'baseline_mm3': 'The same volume in that scan.',
    'years': 'The time since then, from acq_time or else age.',
    'change_mm3': 'volume_mm3 minus baseline_mm3.',
    'change_percent': 'That as a share of baseline_mm3.',
    'direct_change_percent': (
        "The change in the headline mask's volume, from the deformation between both scans, "
        'corrected for scale_percent. A loss is negative.'
    ),
    'same_head': 'false if the two scans do not show one head; the pair then has no change.',
    'likeness': "The correlation of the aligned brains' detail; same_head needs 0.8.",
    'scale_percent': (
        "The change in volume that the skull shows, which is put down to the scanner's "
        'calibration. Undefined, and not corrected for, if either scan is stripped.'
    ),
    'caution': 'Why the direct change is missing or in doubt.',
    **dict.fromkeys(
        ('direct_mm3', 'direct_L_mm3', 'direct_R_mm3', 'direct_total_mm3'),
        "The first visit's headline hippocampus, carried on by the direct change.",
    ),
    'n_visits': 'The visits that the line was fitted to, with the first.',
    'inputs': 'T1w, or T1wT2w for both contrasts.',
    'gaussians': 'The number of Gaussians for each of GM, WM and CSF.',
    'dataset': 'discovery, validation or other, from participants.tsv; all if it does not say.',
    'trimmed_mean': 'The mean over people, without the lowest and the highest 20 %.',
    'hdi_low': 'The lower end of its 95 % highest-density interval, by bootstrap.',
    'hdi_high': 'The upper end.',
    'wide_low': "The lower end of Tukey and McLaughlin's 99.99 % confidence interval.",
    'wide_high': 'The upper end.',
    'replicates': "1 if the discovery and validation sets' intervals overlap.",
    'effect': 'The difference between models; inputs and gaussians are averaged over the other.',
    'p_bonferroni': 'p times the number of effects or deciles.',
    **dict.fromkeys(('gm', 'wm', 'csf'), 'Whether adding the T2w sends this volume up or down.'),
    'percent': 'Those people as a share of the set.',
    'tissue': 'GM, WM or CSF.',
    'decile': 'From 1 to 9.',
    'nucleus': "The atlas's name or number for it.",
    'step': "The voxels' probability of being in the nucleus, from this to 0.1 more.",
    'fitted_on': 'The set from which the clusters were found.',
    'covariance': "The clusters' covariance structure, by mclust's name for it.",
    'clusters': 'The number of clusters.',
    'bic': "The Bayesian information criterion with mclust's sign, so that more is better.",
    'chosen': '1 for the model with the best.',
    'cluster': 'The likeliest cluster; 1 is the largest.',
    'posterior': 'The probability of belonging to it.',
    **{f'change_{name}_ml': 'What adding the T2w adds to it.' for name in ('gm', 'wm', 'csf')},
    **dict.fromkeys(
        ('age', 'sex', 'scanner'), 'Its mean in the cluster, or the count of each level.'
    ),
}
PREFIXES = {
    'reported_': 'As {}, but for reported_mm3.',
    'long_': 'As {}, but for the longitudinal stream.',
    'yearly_': '{} divided by years.',
}
TISSUE_MEASURE = {'measure': 'A column of tissue.tsv, or a ratio of tissue_arteries.tsv.'}
HEADLINE_MEASURE = {'measure': 'The headline hippocampus: L, R or total.'}
FIRST_GROUP = {'group': "The group column at the person's first visit; all, if there is none."}
LEFT_OUT = {'step': 'Why people were left out of the headline result.'}
OWN_MEANINGS = {
    'headline_tests': {
        **HEADLINE_MEASURE,
        'hedges_g': "Hedges' g, not adjusted for covariates.",
        'p_adjusted': "Holm's adjustment over this measure's comparisons.",
    },
    'mixed_model': {'p': 'The p value; for group:method in up to 200 people, by permutation.'},
    'headline_means': HEADLINE_MEASURE,
    'models': {
        'term': 'The coefficient; group[T.b] is the level b minus the reference level.',
        'estimate': "The coefficient, in the outcome's units.",
        'n': 'Scans that were fitted: one for each person, or for each visit.',
    },
    'demographics': {'percent': 'Those people as a share of the group.'},
    'inclusion': LEFT_OUT,
    'left_out': LEFT_OUT,
    'change': {
        'method': 'The segmenter; edited compares headline masks of which either was corrected.',
        'volume_mm3': "The later scan's volume, of the kind that measure names.",
        'measure': 'The column of volumes.tsv that is used: reported_mm3 if the method has it.',
    },
    'trajectories': HEADLINE_MEASURE | FIRST_GROUP | {'years': MEANINGS['years_from_baseline']},
    'rates': {
        **HEADLINE_MEASURE,
        **FIRST_GROUP,
        'years': 'The time from the first visit to the last.',
        'yearly_direct_change_percent': 'The slope of direct_change_percent on years.',
    },
    'change_model': {
        'estimate': 'The slope, or difference of slopes, in per cent a year, compounded.',
        'f': 'The F statistic of all the differences in slope together.',
        'df_den': "Its denominator degrees of freedom; Satterthwaite's.",
        'n': 'The visits that counted.',
        'formula': "The model in lme4's terms, over the total rows of trajectories.tsv.",
    },
    'trial_size': {
        **HEADLINE_MEASURE,
        'years': "The median time from people's first visit to their last.",
        'mean': 'The mean of yearly_direct_change_percent in rates.tsv.',
        'slowed': 'The loss of which the treatment would prevent a quarter.',
        'n_per_arm': 'People in each of two arms, for 80 % power at a two-sided 5 % level.',
    },
    'wide': {
        f'hippocampus_{side}_mm3': (
            f"The {name} headline volume: the headline method's reported_mm3, or a corrected "
            "mask's. Undefined if a side failed, was excluded or rejected, or is in another "
            'space.'
        )
        for side, name in {'L': 'left', 'R': 'right', 'total': 'total'}.items()
    },
    'reliability': {'dice': "The mean over people of each one's mean Dice between repeats."},
    'rescan_correlations': {'r': "Pearson's correlation of the covariate with rescan Dice."},
    'tissue_summary': TISSUE_MEASURE,
    'tissue_effects': TISSUE_MEASURE,
    'tissue_tests': {
        **TISSUE_MEASURE,
        'term': 'The factor or interaction that is tested.',
        'f': "Hotelling's T squared as an F.",
        'df_den': 'Its denominator degrees of freedom.',
        'p': 'The share of resamples under the null whose F is as large.',
    },
    'tissue_clusters': {'group': 'Its mean in the cluster, or the count of each level.'},
}
# The wide table's columns are a method, a structure and one of these.
ENDINGS = {
    'L_mm3': 'The left volume_mm3; undefined if that side failed or is flagged fail.',
    'R_mm3': 'The right volume_mm3, likewise.',
    'asymmetry': '2 (L - R) / (L + R).',
    'L_adjusted_mm3': (
        'The left volume, less its regression on icv_mm3 among the analysed scans, or among '
        'those of --controls.'
    ),
    'R_adjusted_mm3': 'The right volume, likewise.',
    'total_adjusted_mm3': 'The total volume, likewise.',
    'flag_L': "The left side's quality flag.",
    'flag_R': "The right side's quality flag.",
}
