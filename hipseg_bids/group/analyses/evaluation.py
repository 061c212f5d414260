"""A formal evaluation against manual labels, as item 9 of the METRICS checklist asks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import pandas as pd

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.charts import method_charts
from hipseg_bids.group.cohort import NEEDS, Cohort
from hipseg_bids.group.stats.agreement import icc_consistency, limits_of_agreement
from hipseg_bids.group.stats.comparisons import correlation, mean_test
from hipseg_bids.inputs.reference_files import Origin
from hipseg_bids.labels import HEMIS, MANUAL, SIDE_NAMES
from hipseg_bids.reports import charts
from hipseg_bids.reports.blocks import Block, Chart, Overlay, Row, Table
from hipseg_bids.settings import DEFAULT_SEGMENTERS

MEASURES = {
    'dice': 'Dice',
    'jaccard': 'Jaccard index',
    'hd95_mm': 'HD95 (mm)',
    'assd_mm': 'ASSD (mm)',
}
EXPERT = "an expert's annotation"
BY_HAND = {'manual', 'manual segmentation', 'manual tracing'}
CORRECTED = ('correct', 'edit', 'semi', 'initiali')


def item_9(origin: Origin | None) -> str:
    """Say whether the reference is one that the checklist accepts."""
    if origin is None:
        verdict = 'is not met: there are no manual labels, and a consensus is not ' + EXPERT
    elif not (makers := {name.lower() for name in origin.generated_by}):
        verdict = (
            'cannot be confirmed: the reference does not say how it was made. Give its '
            'dataset_description.json "Authors", and "GeneratedBy": [{"Name": "Manual"}] if it '
            'was traced by hand'
        )
    elif not any('manual' in name for name in makers):
        verdict = 'is not met: the reference was made by software, so it is not ' + EXPERT
    elif makers - BY_HAND or any(word in origin.description.lower() for word in CORRECTED):
        verdict = (
            'is not met: the reference is an automatic mask corrected by hand, which the item '
            'counts as semi-automated and not as ' + EXPERT
        )
    else:
        verdict = 'is met, if domain experts drew the reference and you show the examples below'
    return f'METRICS item 9 {verdict}.'


def formal_evaluation(cohort: Cohort) -> Iterator[Block]:
    origin = cohort.gathered.origin if MANUAL in cohort.references else None
    yield item_9(origin)
    if origin is None:
        raise UndefinedError(NEEDS[MANUAL])
    scores = cohort.scores(MANUAL).dropna(subset='dice')
    table = _intervals(scores)
    names = list(scores['method'].unique())
    tools = ', '.join(
        f'{name} ({" or ".join(cohort.gathered.seen[f"versions of {name}"])})' for name in names
    )
    makers = ', '.join(origin.authors) or 'authors whom its metadata do not name'
    how = ', '.join(origin.generated_by) or 'not stated'
    yield (
        f'The hippocampus was segmented without human intervention by {tools}. The masks were '
        f'compared with the reference "{origin.name}", made by {makers} (method: {how}), on '
        f'{scores["scan"].nunique()} scans of {scores["participant_id"].nunique()} people. Sides '
        'and repeated scans were averaged within each person, and a side without a mask was not '
        'scored.'
    )
    if rejected := len(cohort.exclusions.rejected):
        yield (
            f'Sides that were rejected in review are not scored ({rejected}), which flatters the '
            'method that was reviewed. To score every side, move review.tsv away.'
        )
    if built_in := [name for name in names if name in DEFAULT_SEGMENTERS]:
        yield (
            f'The built-in methods ({", ".join(built_in)}) learnt from the labels of DLMUSE, '
            "which imitates Neuromorphometrics' tracing protocol. Against a reference of that "
            'protocol, part of any lead that they or their consensus have over other methods is '
            'agreement of protocol and not accuracy; against another protocol they are at a '
            'disadvantage.'
        )
    agreement = _volume_agreement(cohort, names)
    leading = cohort.headline if cohort.headline in names else names[0]
    yield _sentence(leading, table, agreement)
    yield Table('evaluation', table, 'Means over people, with 95 % intervals.')
    caption = "With the reference's volumes on first scans; the interval is that of ICC(3,1)."
    yield Table('volume_agreement', agreement, caption)
    volumes = cohort.hippocampi.pivot(
        index=['scan', 'hemi'], columns='method', values='volume_mm3'
    )
    if MANUAL in volumes and (shown := [name for name in names if name in volumes]):
        draw = partial(method_charts.against_manual, volumes[[MANUAL, *shown]])
        yield Chart('volume_agreement', draw, 'The grey line is that of equal volumes.')
        yield _bland_altman(volumes, shown, agreement)
    yield from _examples(cohort, scores[scores['method'] == leading], leading)


def _intervals(scores: pd.DataFrame) -> pd.DataFrame:
    measures = [*MEASURES, 'volume_difference']
    people = scores.groupby(['method', 'participant_id'], sort=False)[measures].mean()
    rows = (
        {'method': method, 'measure': measure, **mean_test(own[measure])}
        for method, own in people.groupby('method', sort=False)
        for measure in measures
    )
    columns = ['method', 'measure', 'n', 'estimate', 'sd', 'ci_low', 'ci_high']
    return pd.DataFrame(rows).reindex(columns=columns).rename(columns={'estimate': 'mean'})


def _volume_agreement(cohort: Cohort, methods: list[str]) -> pd.DataFrame:
    rows: list[Row] = []
    for hemi in HEMIS:
        side = cohort.hippocampi[cohort.hippocampi['hemi'] == hemi]
        volumes = side.pivot(index='scan', columns='method', values='volume_mm3')
        for method in methods:
            both = volumes.reindex(columns=[method, MANUAL]).dropna()
            pearson = correlation(both[method], both[MANUAL])
            linear: Row = {key: pearson[key] for key in ('r', 'p') if key in pearson}
            limits = limits_of_agreement(both[method] - both[MANUAL])
            linear |= dict(zip(charts.LIMITS, limits, strict=True))
            rows.append(
                dict(method=method, hemi=hemi, **icc_consistency(both.to_numpy()), **linear)
            )
    return pd.DataFrame(rows).reindex(
        columns=['method', 'hemi', 'n', 'r', 'p', 'icc_3_1', 'ci_low', 'ci_high', *charts.LIMITS]
    )


def _bland_altman(volumes: pd.DataFrame, methods: list[str], limits: pd.DataFrame) -> Chart:
    pairs = volumes.reset_index().melt(['scan', 'hemi', MANUAL], methods, 'method', 'own')
    own, manual = pairs['own'], pairs[MANUAL]
    pairs = pairs.assign(mean=(own + manual) / 2, difference=own - manual)
    labels = 'mean of the method and the manual labels (mm³)', 'method minus manual (mm³)'
    caption = (
        'Bland-Altman plots. The solid lines are the bias, and the dashed ones the limits of '
        'agreement, between which 95 % of the differences are expected.'
    )
    return Chart(
        'bland_altman_manual', partial(charts.bland_altman, pairs, limits, labels), caption
    )


def _sentence(method: str, intervals: pd.DataFrame, agreement: pd.DataFrame) -> str:
    def figure(row: pd.Series, column: str) -> str:
        known = pd.notna(row['ci_low'])
        return f'{row[column]:.3f}' + (
            f' (95 % CI {row["ci_low"]:.3f} to {row["ci_high"]:.3f})' if known else ''
        )

    own = intervals[intervals['method'] == method].set_index('measure')
    parts = [
        f'mean {label} was {figure(own.loc[name], "mean")}' for name, label in MEASURES.items()
    ]
    for _, row in agreement[agreement['method'] == method].dropna(subset='icc_3_1').iterrows():
        parts.append(f'ICC(3,1) of {SIDE_NAMES[row["hemi"]]} volumes was {figure(row, "icc_3_1")}')
    return f'For {method}, {"; ".join(parts)}.'


def _examples(cohort: Cohort, scores: pd.DataFrame, method: str) -> Iterator[Block]:
    ordered = scores.groupby('scan')['dice'].mean().sort_values(ascending=False, kind='stable')
    for case, place in ('best', 0), ('median', len(ordered) // 2), ('worst', -1):
        scan = ordered.index[place]
        name = cohort.scans[scan].outlines
        if not (name and (cohort.output_dir / name).exists()):
            yield f'The {case} case is {scan}; it has no figure because of --no-reports.'
            continue
        caption = f'The {case} case of {method}, {scan}, with a mean Dice of {ordered[scan]:.3f}.'
        yield Overlay(f'case_{case}', cohort.output_dir / name, (method, MANUAL), caption)
