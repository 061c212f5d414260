"""Users' formulas: the same results as R's, and never any code run."""

import numpy as np
import pandas as pd
import pytest

from hipseg_bids.errors import UndefinedError, UsageError
from hipseg_bids.group.stats.formula_models import fit_formula
from hipseg_bids.group.stats.formulas import column_in, compute, parse_formula
from tests.oracle import ask_r

LINEAR = [
    'y ~ arm * age + icv',
    'log(y) ~ arm + I(age^2) + scale(age) + factor(site)',
    'y / icv ~ 0 + arm + arm:age',
    'y ~ (arm + age + years)^2 - arm:years',
]
MIXED = [
    'y ~ arm * years + icv + (1 | person)',
    'y ~ arm * years + (1 + years | person)',
    'y ~ years + (years || person)',
    'y ~ (1 | person) + years + (1 | site)',
    'y ~ years + (1 | arm/person)',
    'noise ~ years + (1 | site)',
]


@pytest.fixture(scope='module')
def visits():
    random, size = np.random.default_rng(0), 30
    people = pd.DataFrame({'person': np.arange(size), 'arm': np.resize(list('abc'), size)})
    people['age'], people['icv'] = random.normal([70, 1.5e6], [8, 1e5], (size, 2)).T
    people['level'], people['rate'] = random.normal([7000, -80], [600, 70], (size, 2)).T
    table = people.merge(pd.DataFrame({'years': [0.0, 1, 2, 4]}), how='cross')
    table = table.sample(frac=0.85, random_state=0)
    table['site'], noise = random.integers(6, size=len(table)), random.normal(0, 60, len(table))
    table['y'] = (
        table.eval('level + rate * years + 30 * site') + 500 * (table['arm'] == 'b') + noise
    )
    return table.assign(
        noise=noise - pd.Series(noise, table.index).groupby(table['site']).transform('mean')
    )


def fit(text, table):
    formula, variables = parse_formula(text), {}
    for placeholder, variable in formula.variables.items():
        name, is_factor = column_in(variable) or (None, False)
        values = table[name] if name else compute(variable, table.__getitem__)
        variables[placeholder] = values.astype('category') if is_factor else values
    outcome = compute(formula.outcome, table.__getitem__)
    return fit_formula(formula, outcome, pd.DataFrame(variables))


@pytest.fixture(scope='module')
def rs_answers(visits):
    calls = [f'cbind(coef(summary(f <- lm({each}, d)))[, c(1, 3, 4)], f$df)' for each in LINEAR]
    calls += [f'coef(summary(lmer({each}, d)))[, c(1, 4, 5, 3)]' for each in MIXED]
    numbered = ', '.join(f'unname(cbind({index}, {call}))' for index, call in enumerate(calls))
    answers = ask_r(f'library(lmerTest); rbind({numbered})', visits)
    return dict(
        zip(LINEAR + MIXED, (own.iloc[:, 1:] for _, own in answers.groupby('V1')), strict=True)
    )


@pytest.mark.parametrize('text', LINEAR + MIXED)
def test_the_results_equal_lm_and_lmer(text, visits, rs_answers):
    found = fit(text, visits)
    figures = found.coefficients[['estimate', 't', 'df']]
    expected = rs_answers[text]
    tolerance = 1e-7 if text in LINEAR else 2e-3
    assert np.allclose(figures, expected.iloc[:, [0, 1, 3]], rtol=tolerance, atol=0)
    assert np.allclose(found.coefficients['p'], expected.iloc[:, 2], atol=tolerance / 10)


def test_a_variance_of_zero_is_called_singular(visits):
    assert [fit(text, visits).is_singular for text in (MIXED[1], MIXED[-1])] == [False, True]


def test_terms_are_named_as_they_were_typed(visits):
    table = visits.rename(columns={'age': 'v1', 'icv': 'head-size'})
    terms = fit('y ~ arm:v1 + log(`head-size`)', table).coefficients['term']
    assert list(terms) == ['Intercept', 'log(head-size)', 'arm[a]:v1', 'arm[b]:v1', 'arm[c]:v1']


@pytest.mark.parametrize(
    'text',
    [
        'y ~ open("ran", "w")',
        'y ~ I(open("ran", "w"))',
        'open("ran", "w") ~ age',
        'y ~ {open("ran", "w")}',
        'y ~ I((age).to_csv("ran"))',
        'y ~ I([age for age in age])',
        'y ~ age + (1 | print(age))',
        'y ~ age ~ icv',
        'y ~ age +',
        'y ~ (age',
        'y ~ log(age',
        'y ~ age * (1 | person)',
        'y ~ age | person',
        'y ~ age + (1 | 1)',
        'y ~ 2 * age',
        'y ~ age icv',
        '1 ~ age',
        'y',
    ],
)
def test_anything_else_is_refused_and_not_run(text, visits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError):
        fit(text, visits)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('y ~ age + I(2 * age)', r'I\(2 \* age\) cannot be estimated'),
        ('y ~ y', 'no residual'),
        ('age ~ years + (1 | person)', 'no residual'),
        ('y ~ age + (1 | person:years)', 'too few'),
    ],
)
def test_a_model_without_an_answer_says_why(text, cause, visits):
    with pytest.raises(UndefinedError, match=cause):
        fit(text, visits)
