"""Random histories of a tiny study lose no work, and end with the tables of a fresh run."""

import shutil
import tempfile
from functools import cache
from pathlib import Path

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.helpers import voxels
from tests.studies import Study, contents

METHODS = st.sets(st.sampled_from(['hipnet', 'synth', 'atlas']), min_size=1).map(sorted)
PERSON = st.integers(0, 5)
STEADY = '09'  # never changes, so that the study is always known as itself


def rows_of(study, label):
    lines = {
        name: (study.out / f'group/{name}.tsv').read_text().splitlines()
        for name in ('volumes', 'quality', 'metrics', 'raters')
    }
    prefix = f'sub-{label}\tn/a\tsub-{label}\t'
    return {
        name: sorted(line.removeprefix(prefix) for line in own if line.startswith(prefix))
        for name, own in lines.items()
    }


@cache
def fresh_rows(seed, methods, edit):
    """Give the rows of one run, in a new folder, on one scan with at most one edit."""
    with tempfile.TemporaryDirectory() as folder:
        study = Study(Path(folder))
        study.put_scan('01', seed)
        study.run(methods=methods)
        if edit:
            study.mask('edited').write_bytes(edit)
        study.group()
        return rows_of(study, '01')


class History(RuleBasedStateMachine):
    """Keeps its own account of what should count, to which the folder is held after each step."""

    def __init__(self):
        super().__init__()
        self.study = Study(Path(tempfile.mkdtemp()))
        self.scans = {}  # the seed of each person's scan, as it is now
        self.results = {}  # the seed and the methods of each person's record
        self.edits = {}  # the seed that each person's latest edit was made on, and its content
        self.all_edits, self.masks, self.labels_used = [], {}, 0

    @initialize()
    def start(self):
        self.study.put_scan(STEADY, 9)
        self.study.run()
        self.add_person(0)
        self.run(['hipnet'])

    def teardown(self):
        shutil.rmtree(self.study.root)

    def pick(self, index):
        return sorted(self.scans)[index % len(self.scans)]

    def is_current(self, label):
        return label in self.results and self.results[label][0] == self.scans[label]

    def add_person(self, seed):
        self.labels_used += 1
        label = f'p{self.labels_used}'
        self.scans[label] = seed
        self.study.put_scan(label, seed)

    @rule(methods=METHODS)
    def run(self, methods):
        self.study.run('--participant-label', *self.scans, methods=methods)
        for label, seed in self.scans.items():
            earlier = self.results[label][1] if self.is_current(label) else set()
            self.results[label] = (seed, earlier | set(methods))
            for method in methods:
                self.masks[label, method] = self.study.mask(method, label).read_bytes()

    @rule(index=PERSON, methods=METHODS, without_cache=st.booleans())
    def run_while_a_scan_is_half_copied(self, index, methods, without_cache):
        if not self.is_current(label := self.pick(index)):
            return
        if without_cache:
            shutil.rmtree(self.study.out / '.work')
        whole = self.study.scan(label).read_bytes()
        self.study.scan(label).write_bytes(whole[: len(whole) // 2])
        self.study.run('--participant-label', label, methods=methods, code=1)
        self.study.scan(label).write_bytes(whole)

    @rule(index=PERSON, in_place=st.booleans(), share=st.sampled_from([0.2, 0.5]))
    def edit(self, index, in_place, share):
        label = self.pick(index)
        if not self.is_current(label) or 'hipnet' not in self.results[label][1]:
            return
        path = self.study.mask('hipnet' if in_place else 'edited', label)
        if path.exists() and path.read_bytes() in self.all_edits:  # its author overwrites it
            self.all_edits.remove(path.read_bytes())
        self.study.edit('hipnet' if in_place else 'edited', label, share)
        self.edits[label] = (self.scans[label], path.read_bytes())
        self.all_edits.append(path.read_bytes())

    @rule(index=PERSON)
    def replace_a_scan(self, index):
        label = self.pick(index)
        self.scans[label] += 1
        self.study.put_scan(label, self.scans[label])

    @rule(index=PERSON)
    def rename_a_person(self, index):
        self.add_person(self.scans[label := self.pick(index)])
        self.remove(label)

    @precondition(lambda self: len(self.scans) < 2)
    @rule()
    def recruit(self):
        self.add_person(20)

    @precondition(lambda self: len(self.scans) > 1)
    @rule(index=PERSON)
    def withdraw(self, index):
        self.remove(self.pick(index))

    def remove(self, label):
        shutil.rmtree(self.study.bids / f'sub-{label}')
        del self.scans[label]

    @invariant()
    def no_edit_or_mask_is_lost(self):
        present = list(contents(self.study.out, '**/*_dseg.nii.gz').values())
        assert all(edit in present for edit in self.all_edits)
        for (label, method), content in self.masks.items():
            path = self.study.mask(method, label)
            assert path.read_bytes() in (content, *self.all_edits)
            assert voxels(path).any()

    @invariant()
    def the_tables_are_those_of_a_fresh_run(self):
        self.study.group()
        current = [label for label in self.scans if self.is_current(label)]
        assert {scan[4:] for scan, _ in self.study.left()} == {STEADY, *current}
        for label in current:
            seed, methods = self.results[label]
            made_on, edit = self.edits.get(label, (None, None))
            expected = fresh_rows(seed, tuple(sorted(methods)), edit if made_on == seed else None)
            assert rows_of(self.study, label) == expected


TestHistory = History.TestCase
TestHistory.settings = settings(
    max_examples=3,
    stateful_step_count=12,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
