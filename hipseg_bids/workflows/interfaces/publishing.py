"""Steps that weigh a scan's results and write them to the output folder."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    DynamicTraitedSpec,
    File,
    SimpleInterface,
    TraitedSpec,
    traits,
)
from nipype.interfaces.io import add_traits

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import MANUAL
from hipseg_bids.measures.assessment import Assessment, assess
from hipseg_bids.outputs.masks import read_result
from hipseg_bids.workflows.interfaces.base import Step, StepInputSpec, load
from hipseg_bids.workflows.publishing import Publication, is_published, publish, publish_subject


class _AssessInputSpec(DynamicTraitedSpec, StepInputSpec):
    scan_file = File(exists=True, mandatory=True)
    segmenters = traits.List(traits.Str, mandatory=True, hash_files=False)
    raters = traits.List(traits.Str, hash_files=False, desc='empty for all the segmenters')
    threshold = traits.Float(mandatory=True)
    lesion_file = File(exists=True)
    tissue_file = File(exists=True)
    registration_file = File(exists=True)
    unscored = traits.List(traits.Str, hash_files=False)
    output_dir = traits.Instance(Path, mandatory=True)
    earlier = traits.Dict(mandatory=True, hash_files=False, desc='results of earlier runs')


class Assess(Step):
    """Fuse, measure and judge. Each of ``methods`` has an input ``result_<method>``."""

    input_spec = _AssessInputSpec

    def __init__(self, methods: list[str], **inputs: Any) -> None:
        super().__init__(**inputs)
        self._fields = [f'result_{method}' for method in methods]
        add_traits(self.inputs, self._fields)

    def compute(self) -> Assessment:
        inputs, scan = self.inputs, load(self.inputs.scan_file)
        results = [load(getattr(inputs, field)) for field in self._fields]
        scan = scan if isinstance(scan, Scan) else None
        kept = (
            inputs.earlier['Methods'] if scan and scan.sha256 == inputs.earlier['SHA256'] else {}
        )
        results += [read_result(inputs.output_dir, *item) for item in kept.items()]
        segmenters = [*inputs.segmenters, *(method for method in kept if method != MANUAL)]
        optional = (inputs.lesion_file, inputs.tissue_file, inputs.registration_file)
        lesion, tissue, registration = (load(path) if path else None for path in optional)
        assessment = assess(
            scan, results, segmenters, inputs.raters, inputs.threshold, inputs.unscored, lesion
        )
        return replace(assessment, tissue=tissue, registration=registration)


class _PublishInputSpec(BaseInterfaceInputSpec):
    scan_file = File(exists=True, mandatory=True)
    assessment_file = File(exists=True, mandatory=True)
    publication = traits.Instance(Publication, mandatory=True)


class _PublishOutputSpec(TraitedSpec):
    written = traits.Bool(desc='false if the output folder was up to date')


class Publish(SimpleInterface):
    """Write a scan's derivatives. The output folder decides whether to, not nipype's cache."""

    input_spec = _PublishInputSpec
    output_spec = _PublishOutputSpec
    _always_run = True

    def _run_interface(self, runtime: Any) -> Any:
        publication, assessment = self.inputs.publication, load(self.inputs.assessment_file)
        self._results['written'] = not is_published(publication, assessment)
        if self._results['written']:
            publish(publication, load(self.inputs.scan_file), assessment)
        return runtime


class _PublishSubjectInputSpec(DynamicTraitedSpec, BaseInterfaceInputSpec):
    output_dir = traits.Instance(Path, mandatory=True)
    participant_id = traits.Str(mandatory=True, hash_files=False)
    page = traits.Bool(mandatory=True)


class PublishSubject(SimpleInterface):
    """Write what rests on all a person's records, once the inputs ``after`` are ready."""

    input_spec = _PublishSubjectInputSpec
    output_spec = TraitedSpec
    _always_run = True

    def __init__(self, after: list[str], **inputs: Any) -> None:
        super().__init__(**inputs)
        add_traits(self.inputs, after)

    def _run_interface(self, runtime: Any) -> Any:
        publish_subject(self.inputs.output_dir, self.inputs.participant_id, page=self.inputs.page)
        return runtime
