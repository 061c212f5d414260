"""The one interface through which every extra's step runs."""

from __future__ import annotations

from typing import Any

from nipype.interfaces.base import File, traits

from hipseg_bids.extras import get_extra
from hipseg_bids.extras.base import Product, Request
from hipseg_bids.inputs.sources import Source
from hipseg_bids.workflows.interfaces.base import Step, StepInputSpec, load
from hipseg_bids.workflows.outcomes import outcome_of


class _ComputeExtraInputSpec(StepInputSpec):
    scan_file = File(exists=True, mandatory=True)
    extra = traits.Str(mandatory=True, hash_files=False, desc='its name')
    source = traits.Instance(Source, mandatory=True)
    request = traits.Instance(Request, mandatory=True)
    stamp = traits.Str(desc='the state of the files that the request names')


class ComputeExtra(Step):
    """Give an extra's product whatever happens, so that its failure costs only its own rows."""

    input_spec = _ComputeExtraInputSpec

    def compute(self) -> Product[Any]:
        inputs, extra = self.inputs, get_extra(self.inputs.extra)
        outcome = outcome_of(
            lambda scan: extra.compute(scan, inputs.source, inputs.request), load(inputs.scan_file)
        )
        if isinstance(outcome, str):
            return Product(extra.failure(inputs.request, outcome), cause=outcome)
        return outcome

    def failed(self, value: Product[Any]) -> bool:
        return value.cause is not None
