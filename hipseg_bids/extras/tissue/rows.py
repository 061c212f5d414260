"""The rows of the tissue tables, and a scan's share of them."""

from __future__ import annotations

from typing import Annotated

from msgspec import field

from hipseg_bids.measures.rows import Count, Figure, Row, Status, means
from hipseg_bids.outputs.record import Part

TissueName = Annotated[str, means('GM, WM or CSF.')]


class ModelRow(Row, kw_only=True):
    """A row about one tissue model."""

    inputs: Annotated[str | None, means('T1w, or T1wT2w for both contrasts.')] = None
    gaussians: Annotated[Count, means('The number of Gaussians for each of GM, WM and CSF.')] = (
        None
    )


class TissueRow(ModelRow, kw_only=True):
    """A row of ``tissue.tsv``."""

    default: Annotated[int, means('1 for the model whose maps have no desc in their names.')]
    gm_ml: Annotated[Figure, means('The sum of the probabilities of grey matter.')] = None
    wm_ml: Annotated[Figure, means('The same for white matter.')] = None
    csf_ml: Annotated[
        Figure, means('The same for CSF; in a stripped scan, only what stripping left.')
    ] = None
    tiv_ml: Annotated[
        Figure,
        means(
            'Total intracranial volume as the sum of these three, which is not the icv_mm3 of '
            'volumes.tsv. Undefined if the scan is stripped or does not cover the cranium.'
        ),
    ] = None
    engine: Annotated[str, means('builtin or spm12.')]
    t2w: Annotated[str | None, means('The T2w of the models that use one.')] = None
    status: Status
    note: Annotated[
        str, means('Why a T2w was not used, and what else bears on these volumes.')
    ] = ''


class DecileRow(ModelRow, kw_only=True):
    """A row of ``tissue_deciles.tsv``."""

    tissue: TissueName
    decile: Annotated[int, means('From 1 to 9.')]
    probability: Annotated[
        Figure, means("Its Harrell-Davis estimate, where the brain's prior is over 1 %.")
    ]


class ArteryRow(ModelRow, kw_only=True):
    """A row of ``tissue_arteries.tsv``."""

    tissue: TissueName
    low_voxels: Annotated[
        int, means("Voxels of the arteries where the tissue's probability is under 10 %.")
    ]
    high_voxels: Annotated[int, means('Those where it is over 90 %.')]
    ratio: Annotated[Figure, means('low_voxels / high_voxels; more is better.')]


class NucleusRow(ModelRow, kw_only=True):
    """A row of ``tissue_nuclei.tsv``."""

    nucleus: Annotated[str, means("The atlas's name or number for it.")]
    step: Annotated[float, means("The voxels' probability of being in it, from this to 0.1 more.")]
    voxels: Annotated[int, means('How many there are.')]
    ratio: Annotated[Figure, means('GM / (WM + CSF), each summed over those voxels.')]


class TissueTables(Part):
    """What the record holds of a scan's tissue models, of which the default comes first."""

    engine: str
    version: str
    models: list[TissueRow] = field(default_factory=list)
    deciles: list[DecileRow] = field(default_factory=list)
    arteries: list[ArteryRow] = field(default_factory=list)
    nuclei: list[NucleusRow] = field(default_factory=list)
