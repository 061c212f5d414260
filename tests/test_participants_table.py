"""participants.tsv, its sidecar and the table of exclusions, as people really keep them."""

import json

import pytest

from hipseg_bids.errors import DataError
from hipseg_bids.group.traits import Traits
from hipseg_bids.inputs.exclusions import read_exclusions
from hipseg_bids.inputs.participants import read_participants
from hipseg_bids.settings import Settings

VISITS = {'a': ('sub-01', None), 'b': ('sub-02', None), 'c': ('sub-x3', None)}
CLEAN = (
    'participant_id\tage\tsex\tgroup\n'
    'sub-01\t89\tF\tmild AD\nsub-02\t60.5\tM\tmild AD\nsub-x3\tn/a\tF\tCN\n'
)


def traits_of(folder, text, visits=VISITS, sidecar=None, **settings):
    (folder / 'participants.tsv').write_bytes(text.encode())
    (folder / 'participants.json').write_text(json.dumps(sidecar or {}))
    people = read_participants(folder, visits.values())
    return Traits(people, visits, Settings(folder, folder, folder, **settings))


def read(folder, text, visits=VISITS):
    traits = traits_of(folder, text, visits)
    return {name: traits.values(name).to_dict() for name in traits.names}


def one_column(folder, heading, cells, entry=None, **settings):
    """Give the traits of a table with one column, whose cells are separated by bars."""
    cells = cells.split('|')
    rows = ''.join(f'sub-{index}\t{cell}\n' for index, cell in enumerate(cells, 1))
    visits = {str(index): (f'sub-{index}', None) for index in range(1, len(cells) + 1)}
    text = f'participant_id\t{heading}\n{rows}'
    return traits_of(folder, text, visits, {heading: entry}, **settings)


@pytest.mark.parametrize(
    'text',
    [
        '\ufeff' + CLEAN.replace('\n', '\r\n'),
        '\n' + CLEAN.replace('\n', '\n\t\t\t\n\n'),
        'Our study, March\n\n' + CLEAN.replace('participant_id', 'Participant ID'),
        CLEAN.replace('sub-0', '').replace('sub-x', 'X'),
        CLEAN.replace('n/a', 'NA').replace('89', '89+'),
        CLEAN.replace('n/a', '\N{EN DASH}'),
        CLEAN.replace('age\tsex', 'Age\t SEX ').replace('\tM', '\tmale').replace('a\tF', 'a\tf'),
        CLEAN.replace('M\tmild', 'M\tMild ') + 'sub-01\t89\tF\tmild AD\nsub-99\tunknown\n',
        CLEAN.replace('M\tmild ', 'M\tmild\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}'),
        CLEAN.replace('M\tmild ', 'M\tmild'),
        CLEAN.replace('M\tmild AD', 'M\t\uff4dild AD.').replace('60.5', '6.05E+01'),
        CLEAN.replace('\t', ','),
        CLEAN.replace('\t', ';').replace('60.5', '60,5'),
    ],
)
def test_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == {
        'age': {'a': 89, 'b': 60.5},
        'sex': {'a': 'F', 'b': 'M', 'c': 'F'},
        'group': {'a': 'mild AD', 'b': 'mild AD', 'c': 'CN'},
    }


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        (CLEAN.replace('60.5', 'sixty'), "line 3 .* age is 'sixty'"),
        (CLEAN.replace('60.5', '726'), 'line 3 .* no age in years.* Units'),
        (CLEAN.replace('M\tmild AD', 'M\tmild ad'), 'line 3 .* spell them alike'),
        (CLEAN.replace('M\tmild AD', 'M\tmild_AD'), 'line 3 .* spell them alike'),
        (CLEAN + '01\t20\tF\tAD\n', 'line 5 .* gives sub-01 again'),
        (CLEAN + '\t20\tF\tAD\n', 'line 5 .* has no participant_id'),
        (CLEAN.replace('M\t', 'M\t\t'), 'line 3 .* more cells'),
        (CLEAN.replace('participant_id', 'id'), 'must name the columns participant_id'),
        (CLEAN.replace('group', 'Age'), "two columns called 'age'"),
    ],
)
def test_what_is_ambiguous_names_its_row(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ('heading', 'cells', 'entry'),
    [
        ('age', '065Y|006M', None),
        ('age', '65 years|0y 6m', {'Units': 'year'}),
        ('Age', '780|6', {'Units': 'months'}),
        ('age', '23741.25|182.625', {'Units': 'days'}),
        ('Age (months)', '780|6', None),
        ('interview_age', '780|6', None),
        ('age_at_scan', '65|.5', None),
        ('AgeAtScan', '65|0,5', None),
        ('age_at_first_scan_years', '65|0.5|-', None),
        ('age', '65|0.5|111', {'Levels': {'111': 'not recorded'}}),
    ],
)
def test_ages_are_found_and_given_in_years(tmp_path, heading, cells, entry):
    traits = one_column(tmp_path, heading, cells, entry)
    assert (traits.values('age').tolist(), traits.warnings) == (pytest.approx([65, 0.5]), [])


@pytest.mark.parametrize('code', ['-999', '-1', '999', '0'])
def test_an_impossible_age_is_named_and_never_given(tmp_path, code):
    traits = one_column(tmp_path, 'age', f'65|{code}|30')
    assert traits.values('age').tolist() == [65, 30]
    assert 'line 3 of' in traits.warnings[0]


@pytest.mark.parametrize('heading', ['age_at_onset', 'age_group', 'stage', 'average', 'sex_drive'])
def test_other_columns_are_not_taken_for_age_or_sex(tmp_path, heading):
    assert one_column(tmp_path, heading, '20|30').sources == {}


@pytest.mark.parametrize(
    ('heading', 'cells', 'entry', 'name', 'expected'),
    [
        ('Gender', 'f|Male|unknown|D', None, 'sex', ['F', 'M']),
        (
            'sex',
            '1|2|2.0',
            {'Levels': {'1': 'male', '2': {'Description': 'Female'}}},
            'sex',
            'MFF',
        ),
        ('sex', '1|2', None, 'sex', '12'),
        ('sex', 'H|m', None, 'sex', 'HM'),
        ('age', '20-25|36+', None, 'age', ['20-25', '36+']),
        ('amyloid', '+|-|n/a', None, 'amyloid', '+-'),
        ('arm', 'a|-|b', None, 'arm', 'ab'),
        ('memory', '3.5|-|4', None, 'memory', [3.5, 4]),
        ('memory', '21|30|-999|25|28', None, 'memory', [21, 30, 25, 28]),
        ('memory', '21|80|99|25|28', None, 'memory', [21, 80, 99, 25, 28]),
        ('gene', 'CC|Cc|cc|C/c|TT', None, 'gene', ['CC', 'Cc', 'cc', 'C/c', 'TT']),
        ('gene', 'A|a', {'Levels': {'A': 'major', 'a': 'minor'}}, 'gene', 'Aa'),
        ('arm', 'ad|ad|AD', {'Levels': {'AD': 'dementia'}}, 'arm', ['AD'] * 3),
        ('region', 'NA|EU', {'Levels': {'NA': 'North America'}}, 'region', ['NA', 'EU']),
        ('site', '1|2|3', None, 'site', '123'),
        ('arm', '1|2|3', {'Levels': dict.fromkeys('123', 'an arm')}, 'arm', '123'),
        ('pain', '0|2|9', {'Levels': {'0': 'none', '9': 'worst'}}, 'pain', [0, 2, 9]),
    ],
)
def test_levels_and_amounts(tmp_path, heading, cells, entry, name, expected):
    assert one_column(tmp_path, heading, cells, entry).predictor(name).tolist() == list(expected)


def test_a_few_whole_numbers_must_be_declared(tmp_path):
    cells = '1|2|3|1|2|3'
    with pytest.raises(DataError, match=r'codes or amounts. Give --categorical arm'):
        one_column(tmp_path, 'arm', cells).predictor('arm')
    declared = [
        one_column(tmp_path, 'arm', cells, categorical=('Arm',)),
        one_column(tmp_path, 'arm', cells, continuous=('arm',)),
        one_column(tmp_path, 'arm', cells, {'Units': 'mg'}),
    ]
    assert [each.predictor('arm').iloc[0] for each in declared] == ['1', 1, 1]


def test_a_comma_that_may_mark_thousands_is_refused(tmp_path):
    with pytest.raises(DataError, match='thousands or decimals'):
        one_column(tmp_path, 'cells', '1,234|980').values('cells')


def test_a_sessions_value_comes_before_the_persons(tmp_path):
    (tmp_path / 'sub-01').mkdir()
    path = tmp_path / 'sub-01/sub-01_sessions.tsv'
    path.write_text('session_id\tage_at_visit\nses-1\tn/a\n2\t1092\n')
    (tmp_path / 'sessions.json').write_text('{"age_at_visit": {"Units": "months"}}')
    visits = {'a': ('sub-01', 'ses-1'), 'b': ('sub-01', 'ses-2')}
    assert read(tmp_path, CLEAN, visits)['age'] == {'a': 89, 'b': 91}


@pytest.mark.parametrize('side', ['hemi', 'Side'])
def test_exclusions(tmp_path, side):
    path, scans = tmp_path / 'exclude.tsv', {'sub-01_ses-1', 'sub-02'}
    path.write_text(f'Scan\t{side}\treason\n01_ses-1_T1w.nii.gz\tleft\tcyst\nsub-02\tn/a\n')
    exclusions = read_exclusions(path, scans)
    assert [exclusions.sides_kept(scan, 'T1w') for scan in sorted(scans)] == [('R',), ()]


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('scan\nsub-01', 'no scan is called'),
        ('scan\themi\nsub-02\tup', 'hemi is'),
        ('scan\themi\tside\nsub-02\tL\tR', 'hemi is'),
        ('scan\tmethod\nsub-02\tatlas', "column 'method', which is not understood"),
        ('scan\t\treason\nsub-02\tL\tcyst', 'a column without a name'),
    ],
)
def test_an_exclusion_that_is_not_understood_is_refused(tmp_path, text, cause):
    (tmp_path / 'exclude.tsv').write_text(text)
    with pytest.raises(DataError, match=f'line 2 .*{cause}'):
        read_exclusions(tmp_path / 'exclude.tsv', {'sub-01_ses-1', 'sub-02'})
