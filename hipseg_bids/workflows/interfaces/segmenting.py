"""Steps that read a scan and give one method's result on it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from nipype.interfaces.base import File, traits

from hipseg_bids.imaging.scans import Scan, Unreadable, load_scan
from hipseg_bids.inputs.reference_files import Reference
from hipseg_bids.inputs.reference_masks import load_reference
from hipseg_bids.labels import AMYGDALA, HEMIS, HIPPOCAMPUS, LABELS, MANUAL, OK, UNTRACED
from hipseg_bids.measures.results import Result, Segmentation
from hipseg_bids.segmenters.base import Segmenter
from hipseg_bids.workflows.interfaces.base import Step, StepInputSpec, load
from hipseg_bids.workflows.outcomes import outcome_of


class _LocateInputSpec(StepInputSpec):
    path = traits.Instance(Path, mandatory=True, desc='the scan, which need not be readable')
    stamp = traits.Str(desc='the state of that file')
    drawn = traits.Bool(True, usedefault=True, nohash=True, desc='whether figures will follow')


class Locate(Step):
    """Read a scan, find the head, and cut the box round each hippocampus."""

    input_spec = _LocateInputSpec

    def compute(self) -> Scan | Unreadable:
        return load_scan(self.inputs.path, self.inputs.num_threads, drawn=self.inputs.drawn)

    def failed(self, value: Scan | Unreadable) -> bool:
        return isinstance(value, Unreadable)


class _MethodInputSpec(StepInputSpec):
    scan_file = File(exists=True, mandatory=True)


class _MethodStep(Step):
    """Gives a result whatever happens, so that one method's failure costs only its own rows."""

    def label(self, scan: Scan) -> Segmentation:
        raise NotImplementedError

    def wrap(self, outcome: Segmentation | str) -> Result:
        raise NotImplementedError

    def compute(self) -> Result:
        return self.wrap(outcome_of(self.label, load(self.inputs.scan_file)))

    def failed(self, value: Result) -> bool:
        return value.segmentation is None


class _SegmentInputSpec(_MethodInputSpec):
    segmenter = traits.Instance(Segmenter, mandatory=True, nohash=True)
    fingerprint = traits.Str(mandatory=True, hash_files=False)
    run_file = File(exists=True, desc="an outside tool's run, which is read instead")
    subject = traits.Str(hash_files=False, desc="the scan's name in that run")


class Segment(_MethodStep):
    """Get one segmenter's result."""

    input_spec = _SegmentInputSpec

    def label(self, scan: Scan) -> Segmentation:
        inputs = self.inputs
        if not inputs.run_file:
            return inputs.segmenter.segment(scan, inputs.num_threads)
        return load(inputs.run_file).segmentation(inputs.segmenter, inputs.subject, scan)

    def wrap(self, outcome: Segmentation | str) -> Result:
        return self.inputs.segmenter.result(outcome)


class _LoadReferenceInputSpec(_MethodInputSpec):
    reference = traits.Instance(Reference, mandatory=True)
    stamp = traits.Str(desc='the state of its files')


class LoadReference(_MethodStep):
    """Bring manual labels to the scan's grid and our label values."""

    input_spec = _LoadReferenceInputSpec

    def label(self, scan: Scan) -> Segmentation:
        from hipseg_bids.segmenters.conversion import expected_masks

        return Segmentation(load_reference(self.inputs.reference, scan, expected_masks(scan)))

    def wrap(self, outcome: Segmentation | str) -> Result:
        if isinstance(outcome, str):
            return Result.of(MANUAL, 'n/a', outcome, (HIPPOCAMPUS,))
        traced = all(LABELS[hemi, AMYGDALA] in outcome.labels.data for hemi in HEMIS)
        result = Result.of(MANUAL, 'n/a', outcome, (HIPPOCAMPUS, AMYGDALA)[: 1 + traced])
        status = {hemi: OK if text == OK else UNTRACED for hemi, text in result.status.items()}
        return replace(result, status=status)
