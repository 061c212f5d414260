"""One result of each kind from the demo's study, beside what was simulated.

Usage: python -m hipseg_bids.demo_results OUT_DIR
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import hipseg_bids
from hipseg_bids.demo import STUDY

CONTROL, PATIENT = (
    next(person for person in STUDY if person.group == group) for group in ('control', 'patient')
)


def describe_results(output_dir: Path) -> Iterator[str]:
    """Give the lines to print, after a group run with ``--compare hipnet synth``."""
    tables = hipseg_bids.load(output_dir)
    yield 'These data are SIMULATED from a brain template. They are not scans of people.'

    flagged = tables['quality'].query('flag != "pass"')
    yield (
        f'\nOutline: {len(flagged)} of {len(tables["quality"])} sides are flagged, in '
        f'{", ".join(flagged["participant_id"].unique()) or "nobody"}. '
        f'Motion was simulated in {", ".join(f"sub-{p.label}" for p in STUDY if p.moved)}.'
        f'\n  {output_dir / "review.html"}'
    )

    totals = tables['centiles'].query('structure == "hippocampus" and measure == "total"')
    centiles = totals.groupby('participant_id')['centile'].first()
    control, patient = f'sub-{CONTROL.label}', f'sub-{PATIENT.label}'
    yield (
        f'\nCentile: the hippocampus of the control {control} is on centile '
        f'{centiles[control]:.1f}, and that of the patient {patient} on {centiles[patient]:.1f}.'
        f'\n  {output_dir / control}.html'
    )

    changes = tables['change'].query('headline and structure == "hippocampus"')
    change = changes.groupby('participant_id')['direct_change_percent'].mean()[patient]
    yield (
        f'\nChange: {patient} lost {-change:.1f} % between two visits, where a loss of '
        f'{100 * (PATIENT.later_loss or 0):.0f} % was simulated.\n  {output_dir / patient}.html'
    )

    groups = tables['headline_tests'].set_index('measure').loc['total']
    yield (
        f'\nGroups: the total volume of {groups["group_a"]} minus {groups["group_b"]} is '
        f'{_estimate(groups)}.'
    )
    methods = tables['paired_tests'].set_index('measure').loc['volume_mm3']
    yield (
        f'\nMethods: the volume of one side by {methods["method"]} minus {methods["other"]} is '
        f'{_estimate(methods)}.\n  {output_dir / "group.html"}'
    )


def _estimate(row: pd.Series) -> str:
    return f'{row["estimate"]:.0f} mm³ (95 % CI {row["ci_low"]:.0f} to {row["ci_high"]:.0f})'


def main() -> None:
    parser = argparse.ArgumentParser(description="Sum up the results of the demo's study.")
    parser.add_argument('output_dir', type=Path, help='the output folder, after both levels')
    print(*describe_results(parser.parse_args().output_dir), sep='\n')


if __name__ == '__main__':
    main()
