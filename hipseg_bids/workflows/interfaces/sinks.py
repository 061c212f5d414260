"""The steps that write to the output folder, which always run."""

from __future__ import annotations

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

from hipseg_bids.errors import DataError
from hipseg_bids.measures.results import Result
from hipseg_bids.settings import Settings
from hipseg_bids.workflows.interfaces.base import load
from hipseg_bids.workflows.publishing import publish, publish_failure, publish_subject
from hipseg_bids.workflows.recording import Attempts, ScanJob


class _PublishInputSpec(DynamicTraitedSpec, BaseInterfaceInputSpec):
    scan_file = File(exists=True, mandatory=True)
    fallback_file = File(exists=True, desc="a network's result, for the flags only")
    job = traits.Instance(ScanJob, mandatory=True, nohash=True)


class _PublishOutputSpec(TraitedSpec):
    done = traits.Bool()


class Publish(SimpleInterface):
    """Fuse, measure and judge a scan's results, with those of earlier runs, and write them.

    Each of ``methods`` has an input ``result_<method>``, and each of ``extras`` ``extra_<name>``.
    """

    input_spec = _PublishInputSpec
    output_spec = _PublishOutputSpec
    _always_run = True

    def __init__(self, methods: list[str], extras: list[str], **inputs: Any) -> None:
        super().__init__(**inputs)
        self._results_in = [f'result_{name}' for name in methods]
        self._extras_in = {name: f'extra_{name}' for name in extras}
        add_traits(self.inputs, [*self._results_in, *self._extras_in.values()])

    def _run_interface(self, runtime: Any) -> Any:
        inputs, runtime.environ = self.inputs, {}
        attempts = Attempts(
            results=[load(getattr(inputs, field)) for field in self._results_in],
            fallback=load(inputs.fallback_file) if inputs.fallback_file else None,
            products={
                name: load(getattr(inputs, field)) for name, field in self._extras_in.items()
            },
        )
        try:
            publish(inputs.job, load(inputs.scan_file), attempts)
        except DataError as error:
            failures = [
                Result.of(each.method, each.version, str(error), each.structures, each.parts)
                for each in attempts.results
            ]
            publish_failure(inputs.job, failures, str(error))
        self._results['done'] = True
        return runtime


class _PublishSubjectInputSpec(DynamicTraitedSpec, BaseInterfaceInputSpec):
    settings = traits.Instance(Settings, mandatory=True, nohash=True)
    participant_id = traits.Str(mandatory=True, hash_files=False)


class PublishSubject(SimpleInterface):
    """Write what rests on all a person's records, once the inputs ``after`` are ready."""

    input_spec = _PublishSubjectInputSpec
    output_spec = TraitedSpec
    _always_run = True

    def __init__(self, after: list[str], **inputs: Any) -> None:
        super().__init__(**inputs)
        add_traits(self.inputs, after)

    def _run_interface(self, runtime: Any) -> Any:
        runtime.environ = {}
        publish_subject(self.inputs.settings, self.inputs.participant_id)
        return runtime
