"""Robust statistics and clustering against R, and against the study that they come from."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks import tissue_study
from hipseg_bids.group.stats import clustering, robust
from hipseg_bids.group.stats.tissue_models import FACTORS
from tests.cohorts import write_cohort
from tests.helpers import run_app, table
from tests.oracle import ask_r

RANDOM = np.random.default_rng(0)
POINTS = np.vstack(
    [RANDOM.normal(centre, 1, (60, 3)) @ RANDOM.normal(size=(3, 3)) for centre in (0, 4, -4)]
)


def test_each_covariance_structure_equals_mclusts():
    start = np.repeat(range(3), 60)
    code = f"""library(mclust); x <- as.matrix(d); z <- unmap(rep(1:3, each = 60))
    sapply(c{clustering.STRUCTURES}, function(m) bic(m, me(x, m, z)$loglik, 180, 3, 3))"""
    expected = ask_r(code, pd.DataFrame(POINTS))['x']
    for name in clustering.STRUCTURES:
        found = clustering.fit_clusters(POINTS, np.eye(3)[start].T, name).bic(POINTS)
        assert found == pytest.approx(expected[name], abs=0.5), name


def test_the_chosen_model_is_mclusts():
    code = f'library(mclust); m <- Mclust(d, 1:8, c{clustering.STRUCTURES}, verbose = FALSE);'
    expected = ask_r(code + 'data.frame(m$modelName, m$G, m$bic)', pd.DataFrame(POINTS)).iloc[0]
    key, (bic, _) = max(clustering.search(POINTS, 0).items(), key=lambda item: item[1][0])
    assert [*key, bic] == [*expected[:2], pytest.approx(expected.iloc[2], abs=0.5)]


def test_hotellings_f_equals_a_split_plot_anova():
    random, groups = np.random.default_rng(1), np.repeat([0, 1, 2], [9, 14, 7])
    values = random.normal([0, 0.4, 1, 1], 1, (30, 4)) + random.normal(groups / 2)[:, None]
    long = pd.DataFrame(
        [
            (f'p{p}', f's{groups[p]}', f'i{m // 2}', f'g{m % 2}', y)
            for (p, m), y in np.ndenumerate(values)
        ],
        columns=['p', 'scanner', 'inputs', 'gaussians', 'y'],
    )
    code = """f <- y ~ scanner * inputs * gaussians + Error(p / (inputs * gaussians))
    t <- do.call(rbind, unname(lapply(summary(aov(f, d)), `[[`, 1)))
    rownames(t) <- make.unique(trimws(rownames(t))); t"""
    expected, rows = (
        ask_r(code, long),
        robust.repeated_measures(values, groups, FACTORS, 'scanner', 0),
    )
    assert len(rows) == 7
    for row in rows:
        assert row['f'] == pytest.approx(expected.loc[row['term'], 'F value'])
        assert row['p'] == pytest.approx(expected.loc[row['term'], 'Pr(>F)'], abs=0.05)


def test_trimmed_means_and_their_intervals():
    samples = np.random.default_rng(2).standard_t(3, (200, 40))
    assert robust.trimmed_mean(samples) == pytest.approx(stats.trim_mean(samples, 0.2, axis=1))
    rows = pd.DataFrame([robust.describe(each, 0, tests=1) for each in samples])
    assert 0.9 < ((rows['hdi_low'] < 0) & (rows['hdi_high'] > 0)).mean() < 0.99
    assert 0.01 < (rows['p'] < 0.05).mean() < 0.1
    expected = stats.mstats.trimmed_mean_ci(samples[0], alpha=1e-4)
    assert robust.trimmed_interval(samples[0], 0.9999) == pytest.approx(expected)
    assert 'p' not in robust.describe(np.ones(20), 0, tests=1)


def test_the_papers_tables(data_dir):
    found = tissue_study.beside_the_paper(tissue_study.analyse(data_dir))
    found['gap'] = (found['ours'] - found['printed']).abs()
    # The paper used an earlier run of these segmentations; docs/tissue.md explains.
    allowed = found['table'].map({'2': 1, '3': 0.1, '4': 0.2, '5': 1.2})
    allowed = allowed.fillna(np.maximum(found['digit'], 0.1 + 0.04 * found['printed']))
    assert len(found) == 114
    assert set(found.loc[found['gap'] > allowed, 'what']) == set(tissue_study.MISPRINTS)


def test_the_group_level_finds_planted_effects(tmp_path):
    write_cohort(tmp_path, 48, tissue=True)
    run_app(tmp_path / 'bids', tmp_path / 'out', 'group', '--covariates', 'tiv_ml')
    out = tmp_path / 'out'
    effects = (
        table(out, 'tissue_effects').set_index(['dataset', 'measure', 'effect']).loc['discovery']
    )
    assert effects.loc[('csf_ml', 'inputs'), 'trimmed_mean'] == pytest.approx(-30, abs=4)
    assert effects.loc[('csf_ml', 'inputs'), 'p_bonferroni'] < 0.01
    assert effects.loc[('csf_ml', 'inputs'), 'replicates'] == 1
    assert effects.loc[('gm_artery_ratio', 'gaussians'), 'p_bonferroni'] > 0.05
    assert 'scanner:inputs' in set(table(out, 'tissue_tests')['term'])
    assert table(out, 'tissue_shifts')['trimmed_mean'].mean() == pytest.approx(-0.03, abs=0.005)
    applied = table(out, 'tissue_clusters').query('fitted_on != dataset')
    assert list(applied.groupby('gaussians')['n'].sum()) == [24, 24]
    assert table(out, 'tissue_nuclei_curves')['wide_low'].notna().all()
    assert 'tiv_ml' in set(table(out, 'mixed_model')['term'])
    assert len(list(out.glob('group/figures/hipseg_tissue_*.pdf'))) == 6
