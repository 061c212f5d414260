import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from benchmarks.levels import rejection_rates
from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.stats.agreement import concordance, concordance_class, icc_consistency
from hipseg_bids.group.stats.comparisons import correlation, hedges_g, holm, mean_test, worse_ranks
from hipseg_bids.group.stats.group_effects import determined_by
from hipseg_bids.group.stats.group_model import GroupModel, mean_of_sides
from hipseg_bids.group.stats.paper_model import PaperModel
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
    sides = pd.DataFrame({'method': list('wwxxyyzz'), 'hemi': list('LR' * 4)})
    table = own.merge(sides, how='cross')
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
def test_the_papers_model_equals_lmertest(table):
    expected = ask_r(f'{lmer(COVARIATES)}; anova(fit)', table)
    found = PaperModel(table, COVARIATES).anova().set_index('term')
    assert list(found.index) == list(expected.index)
    for ours, theirs in (
        ('f', 'F value'),
        ('df_num', 'NumDF'),
        ('df_den', 'DenDF'),
        ('p', 'Pr(>F)'),
    ):
        assert found[ours].to_numpy() == pytest.approx(expected[theirs], rel=0.005), ours


def test_the_papers_contrasts_equal_lmertest():
    table = volumes(20, 0.25)
    relevel = (
        'd$method <- relevel(factor(d$method), "y"); d$group <- relevel(factor(d$group), "c")'
    )
    expected = ask_r(f'{relevel}; {lmer(["age"])}; coef(summary(fit))', table).loc['groupb']
    rows = PaperModel(table, ['age']).contrasts().set_index(['method', 'group_a', 'group_b'])
    found = rows.loc['y', 'b', 'c'][['estimate', 'df', 'p']].to_numpy(float)
    assert found == pytest.approx(expected[['Estimate', 'df', 'Pr(>|t|)']], rel=0.005)


def test_regressions_and_holm_equal_r():
    table = volumes(30, 0, continuous=True)[:-40]
    table = table[table.duplicated(['participant_id', 'method'], keep=False)]
    code = 'p <- aggregate(volume_mm3 ~ participant_id + group + sex + method, d, mean);'
    code += 'slope <- function(x) coef(summary(lm(volume_mm3 ~ group + sex, x)))[2, ];'
    code += 'f <- t(sapply(split(p, p$method), slope));'
    expected = ask_r(code + 'cbind(f, p.adjust(f[, 4], "holm"))', table).iloc[:, [0, 2, 3, 4]]
    found = GroupModel(table, ['sex']).regressions().set_index('method').sort_index()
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
        PaperModel(change(volumes(24, 0)), COVARIATES)


@pytest.mark.parametrize('continuous', [False, True])
def test_the_default_model_equals_rs_multivariate_lm(continuous):
    table = volumes(27, 0, continuous=continuous)
    code = """
        m <- tapply(d$volume_mm3, d[c("participant_id", "method")], mean)
        p <- d[match(rownames(m), d$participant_id), ]
        p$male <- as.numeric(p$sex == "M"); p$male <- p$male - mean(p$male)
        p$age <- p$age - mean(p$age)
        g <- if (is.numeric(p$group)) p$group - mean(p$group) else C(factor(p$group), sum)
        x <- model.matrix(~ age + male + g, p); y <- m[, -1] - m[, 1]
        between <- drop1(lm(rowMeans(m) ~ age + male + g, p), test = "F")[-1, ]
        pillai <- function(less) unlist(anova(lm(y ~ 0 + x), lm(y ~ 0 + less))[2, 5:8])
        unname(rbind(
            cbind(between$F, between$Df, nrow(x) - ncol(x), between$Pr),
            pillai(x[, -1]), pillai(x[, 1:3])))
    """
    found = GroupModel(table, ['age', 'sex']).anova().set_index('term')
    assert list(found.index) == ['age', 'sex', 'group', 'method', 'group:method']
    expected = ask_r(code, table).to_numpy().ravel()
    assert np.allclose(found.to_numpy().ravel()[:-1], expected[:-1], rtol=1e-6, atol=0)
    assert found['p'].iloc[-1] == pytest.approx(expected[-1], abs=0.02)  # it is by permutation


def test_the_default_contrasts_equal_lm_on_each_persons_mean():
    table = volumes(20, 0)
    code = 'p <- aggregate(volume_mm3 ~ participant_id + group + age, d[d$method == "y", ], mean);'
    code += 'fit <- lm(volume_mm3 ~ relevel(factor(group), "b") + age, p);'
    expected = ask_r(code + 'cbind(coef(summary(fit))[, c(1, 4)], confint(fit))[2:3, ]', table)
    rows = GroupModel(table, ['age']).contrasts('b').query('method == "y"')
    assert list(rows['group_a'] + rows['group_b']) == ['ab', 'cb']
    assert np.allclose(rows[['estimate', 'p', 'ci_low', 'ci_high']], expected)


def test_the_default_tests_hold_their_level_where_the_papers_does_not():
    """Each method has an error of its own that both sides share, and two methods are alike."""
    table, random = volumes(25, 0).sort_index(), np.random.default_rng(0)
    errors = random.standard_t(5, (25, 3))[:, [0, 0, 1, 2]] * [60, 60, 150, 400]
    table['volume_mm3'] = table['size'] + np.repeat(errors, 2) + random.normal(0, 60, len(table))
    assert rejection_rates(GroupModel, table, 400).between(0.02, 0.08).all()  # 5 % ± 3 SE
    assert rejection_rates(PaperModel, table, 20)['group:method'] > 0.15


def test_a_rare_method_and_a_copy_do_not_break_the_model():
    table = volumes(24, 0, continuous=True)
    rare = table.query('participant_id == "sub-0" and method == "w"').assign(method='rare')
    copy = table.query('method == "w"').assign(method='copy')
    model = GroupModel(pd.concat([table, rare, copy]), ['age'])
    assert (sorted(model.methods), len(model.complete)) == (['copy', *'wxyz'], 24)
    expected = GroupModel(table, ['age']).anova()
    assert model.anova()['p'].iloc[-1] == pytest.approx(expected['p'].iloc[-1], abs=1e-3)
    assert model.regressions().set_index('method')['p'].isna().to_dict() == {
        name: name == 'rare' for name in ['rare', 'copy', *'wxyz']
    }


def test_too_few_people_for_the_methods_still_give_the_test_of_the_group():
    table = volumes(5, 0, continuous=True)
    tests = GroupModel(table, []).anova().set_index('term')['p']
    assert tests.isna().to_dict() == {'group': False, 'method': True, 'group:method': True}


def test_a_lone_side_is_corrected_for_the_difference_between_sides():
    rows = [('a', 'L', 100), ('a', 'R', 120), ('b', 'L', 200)]
    table = pd.DataFrame(rows, columns=['participant_id', 'hemi', 'volume_mm3'])
    assert mean_of_sides(table.assign(method='m'))['m'].tolist() == [110, 210]


def test_which_covariates_the_group_determines():
    random = np.random.default_rng(0)
    ages, arms = pd.Series(random.normal(60, 10, 40)), pd.Series(['a', 'b'] * 20)
    skewed = np.exp(ages / 5)
    assert 'explains' in determined_by(pd.cut(ages, 4).astype(str), ages)
    assert 'explains' in determined_by(arms, arms.map({'a': 'F', 'b': 'M'}))
    assert 'explains' in determined_by(ages + random.normal(0, 2, 40), ages)
    assert 'overlap' in determined_by((skewed > skewed.median()).astype(str), skewed)
    assert determined_by(arms, ages + 15 * (arms == 'a')) is None


def test_a_package_that_r_lacks_skips_the_test():
    for code in 'library(absent)', 'absent::f(d)':
        with pytest.raises(pytest.skip.Exception, match=r'package absent|R is not installed'):
            ask_r(code, RATINGS)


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


@pytest.mark.parametrize('n', [5, 7, 9])
def test_a_small_samples_rank_correlation_equals_scipys_permutation_test(n):
    x, y = np.random.default_rng(n).integers(0, 6, (2, n))  # with ties
    method = stats.PermutationMethod(random_state=0)
    expected = stats.pearsonr(stats.rankdata(x), stats.rankdata(y), method=method)
    found = correlation(pd.Series(x), pd.Series(y), ranked=True)
    assert (found['rho'], found['p']) == pytest.approx(expected)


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
