"""Joining one run's attempts on a scan to its earlier results, in a new record."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from hipseg_bids import __version__
from hipseg_bids.errors import HipsegError
from hipseg_bids.extras import all_extras, extras_named, subdivided
from hipseg_bids.extras.base import Extra, Masks, Materials, Product
from hipseg_bids.imaging.scans import Scan, Unreadable
from hipseg_bids.inputs.marks import marks_of
from hipseg_bids.inputs.provenance import RAW, InputFile, InputFolders
from hipseg_bids.inputs.reference_files import Origin
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import CONSENSUS, MANUAL
from hipseg_bids.measures.assessment import Assessment, assess
from hipseg_bids.measures.consensus import MIN_RATERS
from hipseg_bids.measures.evidence import choose_headline
from hipseg_bids.measures.lineage import MethodDescription, correlated_raters, unscored_methods
from hipseg_bids.measures.results import Result
from hipseg_bids.outputs.edits import edit_result, measure_edit
from hipseg_bids.outputs.keeping import Keeper, lasting_scoring
from hipseg_bids.outputs.masks import entry_of, geometry_of, method_files, result_of
from hipseg_bids.outputs.names import figure_name
from hipseg_bids.outputs.record import (
    FORMAT_VERSION,
    ExtraEntry,
    MethodEntry,
    Record,
    ScanKeys,
    Scoring,
    rounded,
)
from hipseg_bids.privacy import without_paths
from hipseg_bids.settings import Settings
from hipseg_bids.workflows.boilerplate import describe


@dataclass(frozen=True)
class ScanJob:
    """What a run asks of one scan, and what was known of its inputs before they were read."""

    settings: Settings
    source: Source
    stamp: str
    scoring: Scoring  # unless the scan's record has its own
    opening: str  # of the methods text
    descriptions: dict[str, MethodDescription]  # of this run's segmenters
    origin: Origin | None  # of the manual labels
    inputs: dict[str, list[InputFile]]  # by the title of the result
    withdrawn: frozenset[str]  # results whose folder was given, and holds nothing for this scan


@dataclass(frozen=True)
class Attempts:
    """What this run's steps gave, failures included."""

    results: list[Result]
    fallback: Result | None = None
    products: dict[str, Product[Any]] = field(default_factory=dict)


class Recorder:
    """Builds a scan's new ``record``, and the content of the ``files`` that it lists.

    :class:`~hipseg_bids.outputs.keeping.Keeper` makes every choice between old and new.
    """

    def __init__(
        self, job: ScanJob, scan: Scan | Unreadable, attempts: Attempts, earlier: Record | None
    ) -> None:
        self.job, self.earlier = job, earlier
        self.scan = scan if isinstance(scan, Scan) else None
        self.files: dict[str, bytes] = {}
        self.shared_files: dict[str, bytes] = {}
        settings = job.settings
        self._keeper = Keeper(settings.output_dir, InputFolders(settings), earlier, scan.sha256)
        # Figures that exist are kept true, even by a run that would draw no new ones.
        self._draws = settings.reports or bool(earlier and earlier.figures)
        self._scoring = lasting_scoring(earlier.scoring if earlier else job.scoring, settings)

        entries, results = self._choose_methods(attempts.results)
        described = {
            name: entry.description for name, entry in entries.items() if entry.description
        }
        unscored = unscored_methods(
            described, [*self._scoring.exclude_from_scoring, *marks_of(job.source, scan.sha256)]
        )
        assessment = assess(
            self.scan,
            [subdivided(result, self.scan) for result in results],
            headline=self._best_method({name: entries[name] for name in described}),
            raters=self._scoring.consensus_methods,
            threshold=self._scoring.consensus_threshold,
            unscored=unscored,
            fallback=attempts.fallback,
        )
        self.record = record = self._new_record(scan.sha256, entries, assessment)
        record.correlated = correlated_raters({name: described[name] for name in record.raters})
        self._add_masks(assessment)
        measure_edit(settings.output_dir, record, secured=True)
        masks = self._masks(assessment, unscored)
        names = [*all_extras(), *attempts.products, *(earlier.extras if earlier else ())]
        for extra in extras_named(names):
            self._add_extra(extra, attempts.products.get(extra.name), masks)
        if masks and self._draws:
            self._add_figures(masks)
        record.methods_text, record.citations = describe(record, job.opening, unscored)
        record.set_aside = self._keeper.set_aside(record.entries)
        record.failed_attempts = self._keeper.failed_attempts

    def _choose_methods(
        self, attempts: list[Result]
    ) -> tuple[dict[str, MethodEntry], list[Result]]:
        job, keeper = self.job, self._keeper
        kept = {
            name: entry
            for name, entry in (self.earlier.methods.items() if self.earlier else ())
            if name != CONSENSUS and keeper.keeps(entry, withdrawn=name in job.withdrawn)
        }
        tried, entries, results = {result.method: result for result in attempts}, {}, []
        for name in tried | kept:
            attempt, cause = None, None
            if result := tried.get(name):
                attempt, cause = entry_of(result), result.cause
                attempt.inputs, attempt.description = (
                    job.inputs.get(name, []),
                    job.descriptions.get(name),
                )
                attempt.origin = job.origin if name == MANUAL else None
            chosen = keeper.choose(kept.get(name), attempt, cause)
            assert chosen
            entries[name] = chosen
            results.append(tried[name] if chosen is attempt else result_of(chosen))
        return entries, results

    def _best_method(self, segmenters: dict[str, MethodEntry]) -> str:
        """Choose the headline, which a failed attempt does not take from an earlier result."""
        best = choose_headline(list(segmenters))
        if not segmenters[best].finished and self.earlier:
            earlier = segmenters.get(self.earlier.best_method)
            return earlier.title if earlier and earlier.finished else best
        return best

    def _new_record(
        self, sha256: str | None, entries: dict[str, MethodEntry], assessment: Assessment
    ) -> Record:
        source, scan = self.job.source, self.scan
        notes = _notes(scan) if scan else []
        if assessment.consensus:
            entries[CONSENSUS] = entry_of(assessment.consensus.result)
            entries[CONSENSUS].inputs = [
                file for name in assessment.raters for file in entries[name].inputs
            ]
        else:
            notes.append(f'There is no consensus, because STAPLE needs {MIN_RATERS} raters.')
        return Record(
            format_version=FORMAT_VERSION,
            scan=ScanKeys.of(source),
            input=InputFile(
                RAW, str(source.path.relative_to(source.root)), sha256, self.job.stamp
            ),
            app_version=__version__,
            geometry=geometry_of(scan) if scan else None,
            scoring=self._scoring,
            best_method=assessment.headline,
            raters=list(assessment.raters),
            notes=notes,
            methods_text='',
            methods={result.method: entries[result.method] for result in assessment.results},
            edit=self.earlier.edit if self.earlier else None,
            tables=rounded(assessment.tables),
        )

    def _add_masks(self, assessment: Assessment) -> None:
        record = self.record
        for entry in record.methods.values() if record.geometry else ():
            assert record.geometry
            if self._keeper.has_its_files(entry):
                continue
            files = method_files(self.job.source, record.geometry, entry, assessment.consensus)
            entry.files = list(files)
            self.files |= files
        earlier, now = (
            self.earlier and self.earlier.methods.get(CONSENSUS),
            record.methods.get(CONSENSUS),
        )
        if earlier and not (now and now.finished):
            self._keeper.retire(earlier)

    def _masks(self, assessment: Assessment, unscored: list[str]) -> Masks | None:
        if self.scan is None or self.scan.problem:
            return None
        results = {result.method: result for result in assessment.results}
        headline = edit_result(self.record) or results[assessment.headline]
        return Masks(
            source=self.job.source,
            scan=self.scan,
            results=results,
            headline=headline,
            scoring=self._scoring,
            unscored=unscored,
            record=self.record,
            draws=self._draws,
            materials=Materials(self.job.settings.output_dir),
        )

    def _add_extra(
        self, extra: Extra[Any, Any], product: Product[Any] | None, masks: Masks | None
    ) -> None:
        job, keeper, record = self.job, self._keeper, self.record
        earlier = self.earlier.extras.get(extra.name) if self.earlier else None
        if earlier and not keeper.keeps(earlier, withdrawn=extra.title in job.withdrawn):
            earlier = None
        attempt = self._entry(extra, product, job.inputs.get(extra.title, [])) if product else None
        if chosen := keeper.choose(earlier, attempt, product.cause if product else None):
            record.extras[extra.name] = chosen
            if product and chosen is attempt:
                self._take_files(extra, product, chosen)
        if extra.follows_masks and masks and (chosen is None or chosen.finished):
            materials = self._materials(chosen, product if chosen is attempt else None)
            self._revise(extra, chosen, replace(masks, materials=materials))

    def _materials(self, entry: ExtraEntry | None, computed: Product[Any] | None) -> Materials:
        inputs = self._keeper.folders.paths(entry.inputs if entry else ())
        # What an earlier run wrote says nothing of a result that this run has replaced.
        written = self.earlier.checksums if self.earlier and entry and not computed else {}
        return Materials(self.job.settings.output_dir, inputs, written, computed)

    def _revise(self, extra: Extra[Any, Any], current: ExtraEntry | None, masks: Masks) -> None:
        record = self.record
        try:
            product = extra.revise(extra.content_of(record), masks)
        except HipsegError as error:
            self._keeper.failed_attempts[extra.title] = without_paths(str(error))
            return
        if product:
            origin = (
                record.methods[extra.follows_inputs_of] if extra.follows_inputs_of else current
            )
            entry = record.extras[extra.name] = self._entry(
                extra, product, origin.inputs if origin else []
            )
            self._take_files(extra, product, entry)
        elif current:
            self._keeper.retire(record.extras.pop(extra.name))

    def _entry(
        self, extra: Extra[Any, Any], product: Product[Any], inputs: list[InputFile]
    ) -> ExtraEntry:
        return ExtraEntry(
            title=extra.title,
            finished=product.cause is None,
            inputs=inputs,
            content=extra.encoded(product.content),
            cause=product.cause if extra.fails_the_run else None,
        )

    def _take_files(
        self, extra: Extra[Any, Any], product: Product[Any], entry: ExtraEntry
    ) -> None:
        files = dict(product.files)
        figure = figure_name(self.job.source, extra.figure_desc)
        if product.figure and self._draws:
            files[figure] = product.figure.encode()
        entry.files = [*product.kept_files, *files]
        entry.figure = figure if figure in entry.files else None
        self.files |= files
        self.shared_files |= product.shared_files

    def _add_figures(self, masks: Masks) -> None:
        from hipseg_bids.reports.overlays import draw_scan  # a run without pages never needs this
        from hipseg_bids.reports.slices import draw_slices

        results = masks.with_edit
        for kind, svg in draw_scan(
            masks.scan, list(results.values()), masks.headline.method
        ).items():
            name = self.record.figures[kind] = figure_name(self.job.source, kind)
            self.files[name] = svg.encode()
        if masks.scan.boxes:
            name = self.record.figures['slices'] = figure_name(self.job.source, 'slices', 'jpg')
            self.files[name], self.record.slice_affines = draw_slices(masks.scan)


def _notes(scan: Scan) -> list[str]:
    notes = list(scan.notes)
    if scan.location and (problem := scan.location.icv_problem):
        tools = ', and outside tools that expect a whole head may do worse'
        ending = tools if scan.location.stripped else ''
        notes.append(f'The scan {problem}, so it has no intracranial volume{ending}.')
    return notes
