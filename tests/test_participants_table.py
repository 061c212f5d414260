import pytest

from hipseg_bids.errors import DataError
from hipseg_bids.inputs.exclusions import read_exclusions
from hipseg_bids.inputs.participants import read_participants

VISITS = {'a': ('sub-01', None), 'b': ('sub-02', None), 'c': ('sub-x3', None)}
CLEAN = (
    'participant_id\tage\tsex\tgroup\nsub-01\t89\tF\tAD\nsub-02\t60.5\tM\tAD\nsub-x3\tn/a\tF\tCN\n'
)


def read(folder, text, visits=VISITS):
    (folder / 'participants.tsv').write_bytes(text.encode())
    people = read_participants(folder, visits.values())
    return {name: people.values(name, visits).to_dict() for name in people.columns}


@pytest.mark.parametrize(
    'text',
    [
        '\ufeff' + CLEAN.replace('\n', '\r\n'),
        '\n' + CLEAN.replace('\n', '\n\t\t\t\n\n'),
        CLEAN.replace('sub-0', '').replace('sub-x', 'X'),
        CLEAN.replace('n/a', 'NA').replace('89', '89+'),
        CLEAN.replace('age\tsex', 'Age\t SEX ').replace('\tM', '\tmale').replace('a\tF', 'a\tf'),
        CLEAN.replace('M\tAD', 'M\tad ') + 'sub-01\t89\tF\tAD\nsub-99\tunknown\n',
        CLEAN.replace('\t', ','),
    ],
)
def test_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == {
        'age': {'a': 89, 'b': 60.5},
        'sex': {'a': 'F', 'b': 'M', 'c': 'F'},
        'group': {'a': 'AD', 'b': 'AD', 'c': 'CN'},
    }


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        (CLEAN.replace('60.5', '60,5'), "line 3 .* age is '60,5'"),
        (CLEAN.replace('60.5', 'sixty'), "line 3 .* age is 'sixty'"),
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


def test_a_sessions_value_comes_before_the_persons(tmp_path):
    (tmp_path / 'sub-01').mkdir()
    (tmp_path / 'sub-01/sub-01_sessions.tsv').write_text('session_id\tage\nses-1\tn/a\n2\t91\n')
    visits = {'a': ('sub-01', 'ses-1'), 'b': ('sub-01', 'ses-2')}
    assert read(tmp_path, CLEAN, visits)['age'] == {'a': 89, 'b': 91}


def test_exclusions(tmp_path):
    path, scans = tmp_path / 'exclude.tsv', {'sub-01_ses-1', 'sub-02'}
    path.write_text('Scan\themi\treason\n01_ses-1_T1w.nii.gz\tleft\tcyst\nsub-02\tn/a\n')
    exclusions = read_exclusions(path, scans)
    assert [exclusions.sides_kept(scan) for scan in sorted(scans)] == [('R',), ()]
    for text, cause in ('sub-01\n', 'no scan is called'), ('sub-02\tup\n', 'hemi is'):
        path.write_text(f'scan\themi\n{text}')
        with pytest.raises(DataError, match=f'line 2 .*{cause}'):
            read_exclusions(path, scans)
