"""What review.tsv does to the group level."""

import pytest

from hipseg_bids.errors import DataError
from hipseg_bids.inputs.verdicts import read_verdicts
from tests.cohorts import changed_record, write_cohort
from tests.helpers import run_app, table

HEADER = 'scan\themi\tverdict\tnote\n'


def read(tmp_path, text):
    (tmp_path / 'review.tsv').write_text(text)
    found = read_verdicts(tmp_path / 'review.tsv', {'sub-01', 'sub-02'})
    return [(each.scan, each.hemi, each.verdict, each.note, each.contrast) for each in found]


def test_a_typed_table_is_understood(tmp_path):
    text = "Scan;Side;Verdict;Note;Rater\n01;left;Rejected;?;A\nsub-02_T2w;;ACCEPT;'=1;A\n"
    assert read(tmp_path, text + 'sub-01;R;;;A\n') == [
        ('sub-01', 'L', 'reject', '?', None),
        ('sub-02', 'L', 'accept', '=1', 'T2w'),
        ('sub-02', 'R', 'accept', '=1', 'T2w'),
    ]


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        (HEADER + 'sub-03\tL\treject\t\n', "line 2 .* no scan is called 'sub-03'"),
        (HEADER + 'sub-01\tL\tmaybe\t\n', "verdict is 'maybe'"),
        (HEADER + 'sub-01\tlinks\treject\t\n', "hemi is 'links'"),
        ('scan\themisfere\tverdict\nsub-01\tL\treject\n', 'needs a column hemi'),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, text)


def test_verdicts_decide_who_is_analysed(tmp_path):
    write_cohort(tmp_path, 12)
    out, arguments = tmp_path / 'out', (tmp_path / 'bids', tmp_path / 'out', 'group')
    with changed_record(out, 'sub-003/ses-2/anat/sub-003_ses-2_measures.json') as record:
        for row in record.tables.quality:
            row.flag, row.reason = 'fail', 'it is odd'
    rows = '001_ses-2\tL\treject\t=motion\n002_ses-2\t\treject\t\n003_ses-2\tR\taccept\t\n'
    (out / 'review.tsv').write_text(HEADER + rows)
    (out / 'review (1).tsv').write_text(HEADER)
    assert 'not from review (1).tsv' in run_app(*arguments, '--no-reports').stderr
    wide = table(out, 'wide').set_index('participant_id')
    known = wide[['hippocampus_L_mm3', 'hippocampus_R_mm3', 'hippocampus_total_mm3']].notna()
    assert known.loc[['sub-001', 'sub-003']].to_numpy().tolist() == [[False, True, False]] * 2
    assert wide.loc['sub-003', ['flag_L', 'flag_R']].tolist() == ['fail', 'pass']
    counts = table(out, 'headline_means').groupby('measure')['n'].sum().to_dict()
    assert counts == {'L': 9, 'R': 11, 'total': 9}
    assert table(out, 'exclusions')['reason'][0] == 'rejected in review: =motion'
    verdicts = table(out, 'verdicts')
    assert (verdicts['note'][0], verdicts['automatic_flag'][3]) == ("'=motion", 'fail')

    (out / 'review.tsv').write_text(HEADER + rows + '003_ses-2\t\treject\t\n')
    assert 'accepts a side that line 5' in run_app(*arguments, code=65).stderr


def test_a_verdict_ends_with_its_mask(study):
    (study.out / 'review.tsv').write_text(HEADER + 'sub-01\t\treject\t\n')
    study.group()
    assert len(study.table('exclusions')) == 2
    volume = study.edit('edited')
    for _ in range(2):
        assert 'changed since it was reviewed: sub-01 L.' in study.group()
        assert study.table('exclusions')['hemi'].tolist() == ['R']
    assert study.left()['sub-01', 'edited'] == volume
    (study.out / 'review.tsv').write_text(HEADER + 'sub-01\tL\treject\tstill wrong\n')
    study.group()
    assert study.table('exclusions')['hemi'].tolist() == ['L']
