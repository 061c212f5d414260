import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.stats.agreement import concordance, concordance_class, icc_consistency
from hipseg_bids.group.stats.comparisons import correlation, hedges_g, holm, mean_test, worse_ranks
from hipseg_bids.group.stats.group_model import GroupModel, regressions
from hipseg_bids.group.stats.sampling import matched_sample
from hipseg_bids.group.stats.scaling import classical_scaling
from tests.oracle import ask_r, lmer

COVARIATES = ['age', 'sex', 'icv']


def volumes(people, missing, *, continuous=False, spread=250):
    random = np.random.default_rng(people)
    own = pd.DataFrame(
        {
            'participant_id': [f'sub-{index}' for index in range(people)],
            'group': random.normal(25, 4, people)
            if continuous
            else np.resize(list('aabc'), people),
            'age': random.uniform(50, 90, people),
            'sex': random.choice(['F', 'M'], people),
            'icv': random.normal(1.5e6, 1e5, people),
            'size': random.normal(3800, spread, people),
        }
    )
    table = own.merge(pd.DataFrame({'method': list('wwxxyyzz')}), how='cross')
    effect = 12 * table['group'] if continuous else 300 * (table['group'] == 'b')
    effect = effect * (1 + (table['method'] == 'y') / 3) + 100 * (table['method'] == 'z')
    table['volume_mm3'] = (
        table['size'] + effect - 9 * table['age'] + random.normal(0, 150, len(table))
    )
    return table.sample(frac=1 - missing, random_state=0)


@pytest.mark.parametrize(
    'table',
    [
        volumes(24, 0),
        volumes(16, 0.35),
        volumes(40, 0.5, spread=70),
        volumes(30, 0.3, continuous=True),
    ],
    ids=['balanced', 'small and unbalanced', 'people alike', 'continuous'],
)
def test_the_mixed_model_equals_lmertest(table):
    expected = ask_r(f'{lmer(COVARIATES)}; anova(fit)', table)
    found = GroupModel(table, COVARIATES).anova().set_index('term')
    assert list(found.index) == list(expected.index)
    for ours, theirs in (
        ('f', 'F value'),
        ('df_num', 'NumDF'),
        ('df_den', 'DenDF'),
        ('p', 'Pr(>F)'),
    ):
        assert found[ours].to_numpy() == pytest.approx(expected[theirs], rel=0.005), ours


def test_contrasts_equal_lmertest():
    table = volumes(20, 0.25)
    relevel = (
        'd$method <- relevel(factor(d$method), "y"); d$group <- relevel(factor(d$group), "c")'
    )
    expected = ask_r(f'{relevel}; {lmer(["age"])}; coef(summary(fit))', table).loc['groupb']
    rows = GroupModel(table, ['age']).contrasts().set_index(['method', 'group_a', 'group_b'])
    found = rows.loc['y', 'b', 'c'][['estimate', 'df', 'p']].to_numpy(float)
    assert found == pytest.approx(expected[['Estimate', 'df', 'Pr(>|t|)']], rel=0.005)


def test_regressions_and_holm_equal_r():
    table = volumes(30, 0.2, continuous=True)
    code = 'p <- aggregate(volume_mm3 ~ participant_id + group + sex + method, d, mean);'
    code += 'slope <- function(x) coef(summary(lm(volume_mm3 ~ group + sex, x)))[2, ];'
    code += 'f <- t(sapply(split(p, p$method), slope));'
    expected = ask_r(code + 'cbind(f, p.adjust(f[, 4], "holm"))', table).iloc[:, [0, 2, 3, 4]]
    found = regressions(table, ['sex']).set_index('method').sort_index()
    assert np.allclose(found[['estimate', 't', 'p', 'p_adjusted']], expected)


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        (lambda it: it.assign(sex=it['group']), 'singular'),
        (lambda it: it[it['participant_id'] < 'sub-14'], 'too few|singular'),
        (lambda it: it.assign(volume_mm3=it['size']), 'no residual'),
        (lambda it: it.assign(volume_mm3=3000.0), 'no residual'),
        (
            lambda it: it.assign(volume_mm3=it.groupby(['participant_id', 'method']).cumcount()),
            'no more alike',
        ),
        (lambda it: it.assign(group='a'), 'one group'),
        (lambda it: it.drop_duplicates('participant_id').assign(method='w'), 'several volumes'),
    ],
)
def test_a_model_without_an_answer_says_why(change, cause):
    with pytest.raises(UndefinedError, match=cause):
        GroupModel(change(volumes(24, 0)), COVARIATES)


RATINGS = pd.DataFrame(np.random.default_rng(1).normal([0, 1], 1, (15, 2)), columns=['a', 'b'])
RATINGS['b'] += RATINGS['a']


def test_icc_and_paired_tests_equal_r():
    expected = ask_r('psych::ICC(d, lmer = FALSE)$results', RATINGS).loc['Single_fixed_raters']
    found = icc_consistency(RATINGS.to_numpy())
    assert [found[key] for key in ('icc_3_1', 'ci_low', 'ci_high')] == pytest.approx(
        expected[['ICC', 'lower bound', 'upper bound']].to_numpy(float)
    )
    code = 't <- t.test(d$a, d$b, paired = TRUE); r <- cor.test(d$a, d$b);'
    code += 's <- cor.test(d$a, d$b, method = "spearman", exact = FALSE);'
    expected = ask_r(
        code + 'unname(c(t$conf.int, t$p.value, r$conf.int, s$estimate, s$p.value))', RATINGS
    )
    test = mean_test(RATINGS['a'] - RATINGS['b'])
    linear, ranked = (
        correlation(RATINGS['a'], RATINGS['b'], ranked=flag) for flag in (False, True)
    )
    found = [test['ci_low'], test['ci_high'], test['p'], linear['ci_low'], linear['ci_high']]
    assert [*found, ranked['rho'], ranked['p']] == pytest.approx(expected['x'].to_numpy())


def test_too_few_or_constant_values_get_no_p():
    for values in pd.Series([1.0, 2.0]), pd.Series([0.3] * 9):
        assert 'p' not in mean_test(values)
        assert 'p' not in correlation(values, values)
    assert correlation(pd.Series(range(4)), pd.Series(range(4)), ranked=True)[
        'p'
    ] == pytest.approx(2 / 24)


def test_worked_examples():
    x = np.array([1.0, 2, 3, 4, 5])  # variance 2, so a shift of 2 gives 4 / (4 + 4)
    assert (concordance(x, x), concordance(x, x + 2)) == (1, 0.5)
    classes = [concordance_class(value) for value in (-0.3, 0.21, 0.6, 0.61, 0.81, np.nan)]
    assert classes == ['poor', 'fair', 'moderate', 'good', 'excellent', None]
    assert hedges_g(pd.Series(x + 1), pd.Series(x)) == pytest.approx((1 - 3 / 31) / 2.5**0.5)
    assert holm(pd.Series([0.04, 0.01, 0.03])).tolist() == pytest.approx([0.06, 0.03, 0.06])
    assert worse_ranks(pd.DataFrame([[0.1, 0.1, np.nan, 0.3]])).iloc[0].tolist() == [2, 2, 4, 3]


def test_scaling_equals_cmdscale():
    names = list('abcdefg')
    distances = pd.DataFrame(
        squareform(pdist(np.random.default_rng(0).normal(size=(7, 4)))), names, names
    )
    found = classical_scaling(distances, 'c')
    assert pdist(found.points) == pytest.approx(pdist(ask_r('cmdscale(as.dist(d))', distances)))
    assert found.points.loc['c'].tolist() == [0, 0]
    assert 0 < found.stress < 0.5


@pytest.mark.parametrize(
    ('points', 'edges'), [([(0, 0), (4, 0), (2, 1), (2, -1)], 5), ([(0, 0), (1, 0), (3, 0)], 2)]
)
def test_a_flat_layout_is_mapped_exactly(points, edges):
    found = classical_scaling(pd.DataFrame(squareform(pdist(points))), 0)
    assert found.stress < 1e-6
    assert found.pairs['delaunay_edge'].sum() == edges


@given(st.integers(0, 1000), st.integers(5, 60))
def test_a_sample_is_seeded_and_like_its_cohort(seed, size):
    values = pd.Series(np.random.default_rng(0).lognormal(size=60))
    chosen = matched_sample(values, size, seed)
    assert chosen.index.nunique() == size
    assert chosen.equals(matched_sample(values[::-1], size, seed))
    assert stats.ks_2samp(chosen, values, method='asymp').statistic <= 1 / size + 1 / 30
