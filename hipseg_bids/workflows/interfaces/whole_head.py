"""Steps that need the whole head, and so read the scan again."""

from __future__ import annotations

from nipype.interfaces.base import File, traits

from hipseg_bids.extras.tissue.request import TissueRequest, TissueResult
from hipseg_bids.measures.rescans import Registration, Repeat, register_repeat
from hipseg_bids.workflows.interfaces.base import Step, StepInputSpec, load


class _SegmentTissuesInputSpec(StepInputSpec):
    scan_file = File(exists=True, mandatory=True)
    request = traits.Instance(TissueRequest, mandatory=True)
    stamp = traits.Str(desc='the state of the files that it names')


class SegmentTissues(Step):
    input_spec = _SegmentTissuesInputSpec

    def compute(self) -> TissueResult:
        from hipseg_bids.extras.tissue.fitting import (
            segment_tissues,  # only --tissue pays for these
        )

        return segment_tissues(load(self.inputs.scan_file), self.inputs.request)

    def failed(self, value: TissueResult) -> bool:
        return value.failed


class _RegisterRepeatInputSpec(StepInputSpec):
    scan_file = File(exists=True, mandatory=True)
    repeat = traits.Instance(Repeat, mandatory=True)
    stamp = traits.Str(desc='the state of the first scan')


class RegisterRepeat(Step):
    """Register to the first scan's own file, so that no job waits for another."""

    input_spec = _RegisterRepeatInputSpec

    def compute(self) -> Registration:
        return register_repeat(load(self.inputs.scan_file), self.inputs.repeat)

    def failed(self, value: Registration) -> bool:
        return value.first2anat_xfm is None
