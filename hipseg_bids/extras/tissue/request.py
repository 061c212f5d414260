"""What is asked of the tissue models for one scan."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hipseg_bids.extras.base import Request
from hipseg_bids.imaging.priors import PRIORS_FILE
from hipseg_bids.versions import model_version

if TYPE_CHECKING:
    from hipseg_bids.extras.tissue.spm12 import Spm12

BUILTIN = 'builtin'


@dataclass(frozen=True, kw_only=True)
class TissueRequest(Request):
    """Its inputs are the T2w scans, in the order to try them."""

    all_models: bool = False
    arteries: Path | None = None
    nuclei: Path | None = None
    spm: Spm12 | None = None
    log_stem: Path = Path()

    @property
    def engine(self) -> str:
        return 'spm12' if self.spm else BUILTIN

    @property
    def version(self) -> str:
        return self.spm.version if self.spm else model_version('locator.onnx', PRIORS_FILE)
