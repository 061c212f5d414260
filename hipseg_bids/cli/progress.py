"""What the participant level tells the user, as it goes and at the end."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Collection, Iterator

from hipseg_bids.extras import all_extras, extras_named
from hipseg_bids.labels import CONSENSUS, MANUAL
from hipseg_bids.measures.quality import FLAGS, PASS
from hipseg_bids.outputs.record import WHOLE_SCAN, Record
from hipseg_bids.workflows.plan import Plan

LOGGER = logging.getLogger(__name__)


class Progress:
    """Counts the scans that are done, and those that had a failure in this run."""

    def __init__(self, total: int, plan: Plan) -> None:
        self.total, self.settings = total, plan.settings
        self._planned = extras_named(plan.extras)
        extras = [*self._planned, *(each for each in all_extras().values() if each.follows_masks)]
        self._asked = {WHOLE_SCAN, *plan.methods, *(extra.title for extra in extras)}
        self._asked |= {MANUAL} if plan.settings.reference else set()
        self.done = self.skipped = self.failed = self.without_consensus = 0
        self.flags: Counter[str] = Counter()
        self.started = time.monotonic()

    def report(self, record: Record, *, skipped: bool = False) -> None:
        """Report on a scan that is done, or that was ``skipped`` because it needed no work."""
        self.done += 1
        self.skipped += skipped
        verdicts = ', '.join(f'{side.hemi} {side.flag}' for side in record.quality)
        verdicts += ', on the edited mask' if record.current_edit else ''
        worked = max(self.done - self.skipped, 1)
        remaining = (time.monotonic() - self.started) / worked * (self.total - self.done)
        ending = f'; about {duration(remaining)} left' if self.done < self.total else ''
        ending = '; up to date' if skipped else ending
        LOGGER.info(
            '[%d/%d] %s: %s%s', self.done, self.total, record.source.stem, verdicts, ending
        )
        for extra in self._planned:
            if (content := extra.content_of(record)) and (answer := extra.answer(content)):
                LOGGER.info('    %s', answer)
        causes = record.failures(without=CONSENSUS)
        for cause, methods in causes.items():
            LOGGER.error('    no result from %s: %s', ', '.join(methods), cause)
        for warning in _warnings(record, causes):
            LOGGER.warning('    %s', warning)
        self.flags.update(side.flag for side in record.quality)
        self.failed += bool(causes or self._asked & record.failed_attempts.keys())
        self.without_consensus += not record.raters

    def summary(self) -> str:
        """Sum up the run, and say where its results are."""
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


def _warnings(record: Record, said: Collection[str]) -> Iterator[str]:
    yield from record.notices()
    for side in record.quality:
        if side.flag != PASS and side.reason not in said:
            yield f'{side.hemi}: {side.reason}'
    for extra in extras_named(record.extras):
        if text := extra.warning(extra.content_of(record)):
            yield text


def duration(seconds: float) -> str:
    """Say a length of time in round words.

    >>> duration(4.2), duration(200), duration(9000)
    ('4 s', '3 min', '2.5 h')
    """
    if seconds < 100:
        return f'{max(seconds, 1):.0f} s'
    return f'{seconds / 60:.0f} min' if seconds < 6000 else f'{seconds / 3600:.1f} h'
