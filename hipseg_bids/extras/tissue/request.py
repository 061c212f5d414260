"""What is asked of the tissue models for one scan, and what they give."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.priors import PRIORS_FILE
from hipseg_bids.versions import model_version

if TYPE_CHECKING:
    from hipseg_bids.extras.tissue.spm12 import Spm12

BUILTIN = 'builtin'
TABLES = ('tissue', 'tissue_deciles', 'tissue_arteries', 'tissue_nuclei')


@dataclass(frozen=True)
class TissueRequest:
    t2ws: tuple[Path, ...] = ()  # in the order to try them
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


@dataclass
class TissueResult:
    """``maps`` holds each model's GM, WM and CSF as bytes; the default model comes first."""

    engine: str
    version: str
    maps: dict[str, list[Volume]] = field(default_factory=dict)
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    t2w: str | None = None
    all_models: bool = False
    failed: bool = False
