"""What the participant level tells the user, as it goes and at the end."""

from __future__ import annotations

import logging
import time
from collections import Counter

from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import CONSENSUS, OK
from hipseg_bids.measures.quality import FLAGS, PASS
from hipseg_bids.outputs.records import failures, read_record, record_path
from hipseg_bids.settings import Settings

LOGGER = logging.getLogger(__name__)


class Progress:
    def __init__(self, total: int, settings: Settings) -> None:
        self.total, self.settings = total, settings
        self.done = self.failed = self.without_consensus = 0
        self.flags: Counter[str] = Counter()
        self.started = time.monotonic()

    def scan_done(self, source: Source) -> None:
        record = read_record(record_path(self.settings.output_dir, source))
        self.done += 1
        sides = record['Tables']['quality']
        self.flags.update(side['flag'] for side in sides)
        verdicts = ', '.join(f'{side["hemi"]} {side["flag"]}' for side in sides)
        remaining = (time.monotonic() - self.started) / self.done * (self.total - self.done)
        ending = f'; about {duration(remaining)} left' if self.done < self.total else ''
        LOGGER.info('[%d/%d] %s: %s%s', self.done, self.total, source.stem, verdicts, ending)

        causes = failures(record, [method for method in record['Methods'] if method != CONSENSUS])
        for cause, methods in causes.items():
            LOGGER.error('    no result from %s: %s', ', '.join(methods), cause)
        for side in sides:
            if side['flag'] != PASS and side['reason'] not in causes:
                LOGGER.warning('    %s: %s', side['hemi'], side['reason'])
        for row in record['Tables'].get('tissue', [])[:1]:
            if row.get('note'):
                LOGGER.warning('    tissue: %s', row['note'])
        if (entry := record['Retest']) and entry['Status'] not in (OK, *causes):
            LOGGER.warning('    not registered: %s', entry['Status'])
        self.failed += bool(causes)
        self.without_consensus += not record['Raters']

    def summary(self) -> str:
        elapsed, output_dir = duration(time.monotonic() - self.started), self.settings.output_dir
        lines = [
            f'Finished {self.done} {"scan" if self.done == 1 else "scans"} in {elapsed}. Sides: '
            + ', '.join(f'{self.flags[flag]} {flag}' for flag in FLAGS)
            + '.'
        ]
        if self.failed:
            lines.append(f'{self.failed} of them had a failure, whose cause is above.')
        if self.without_consensus:
            lines.append('No consensus was made, because STAPLE needs three raters.')
        lines.append(f'Masks: {output_dir}')
        if self.settings.reports:
            lines.append(f'Pages: {output_dir / "sub-*.html"}')
        lines.append('For tables and the group report, run again with group as the level.')
        return '\n'.join(lines)


def duration(seconds: float) -> str:
    """Say a length of time in round words.

    >>> duration(4.2), duration(200), duration(9000)
    ('4 s', '3 min', '2.5 h')
    """
    if seconds < 100:
        return f'{max(seconds, 1):.0f} s'
    return f'{seconds / 60:.0f} min' if seconds < 6000 else f'{seconds / 3600:.1f} h'
