"""``--tissue``: grey matter, white matter and CSF. The other modules here are its model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from hipseg_bids.extras.base import Extra, Product
from hipseg_bids.extras.tissue.request import TissueRequest
from hipseg_bids.extras.tissue.rows import (
    ArteryRow,
    DecileRow,
    NucleusRow,
    TissueRow,
    TissueTables,
)
from hipseg_bids.files import sidecar_of
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.companions import t2ws_beside
from hipseg_bids.inputs.discovery import Selection
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import OK
from hipseg_bids.measures.rows import Row
from hipseg_bids.outputs.names import log_name
from hipseg_bids.outputs.tables import RowTable
from hipseg_bids.reports.page_section import PageSection
from hipseg_bids.segmenters.launch.config import ToolConfig, read_config
from hipseg_bids.settings import Settings

MEM_GB = 1.0
UNIFIED = 'Ashburner J, Friston KJ (2005). Unified segmentation. NeuroImage 26:839-851.'


class Tissue(Extra[TissueRequest, TissueTables]):
    name = 'tissue'
    title = 'the tissue model'
    content_type = TissueTables
    tables = (
        RowTable('tissue', TissueRow),
        RowTable('tissue_deciles', DecileRow),
        RowTable('tissue_arteries', ArteryRow),
        RowTable('tissue_nuclei', NucleusRow),
    )
    figure_desc = 'tissue'

    def plan(self, selection: Selection) -> dict[Source, TissueRequest] | None:
        if not (settings := selection.settings).tissue:
            return None
        request = _checked_request(settings)
        return {
            source: replace(
                request,
                inputs=t2ws_beside(source),
                log_stem=settings.output_dir / log_name(source, request.engine),
            )
            for source in selection.sources
        }

    def compute(self, scan: Scan, source: Source, request: TissueRequest) -> Product[TissueTables]:
        from hipseg_bids.extras.tissue.fitting import segment_tissues
        from hipseg_bids.extras.tissue.maps import tissue_files
        from hipseg_bids.reports.head_figures import draw_tissues

        tables, maps = segment_tissues(scan, request)
        files = tissue_files(source, scan, tables, maps, all_models=request.all_models)
        return Product(tables, files, draw_tissues(scan, next(iter(maps.values()))))

    def failure(self, request: TissueRequest, cause: str) -> TissueTables:
        row = TissueRow(engine=request.engine, default=1, status=cause)
        return TissueTables(request.engine, request.version, [row])

    def rows(self, content: TissueTables) -> Sequence[Sequence[Row]]:
        return content.models, content.deciles, content.arteries, content.nuclei

    def warning(self, content: TissueTables) -> str | None:
        return f'tissue: {note}' if (note := content.models[0].note) else None

    def section(self, content: TissueTables, figure: str | None) -> PageSection | None:
        if content.models[0].status != OK:
            return None
        volumes = (f'{name} (ml)' for name in ('Grey', 'White', 'CSF', 'Their sum'))
        return PageSection(
            'Tissues',
            figure=figure,
            caption='The first model: grey matter is orange, white matter white and CSF blue.',
            headings=('Inputs', 'Gaussians', *volumes),
            rows=[
                (row.inputs, row.gaussians, row.gm_ml, row.wm_ml, row.csf_ml, row.tiv_ml)
                for row in content.models
            ],
            note=f'Engine: {content.engine}. {content.models[0].note}',
        )

    def methods_text(self, content: TissueTables) -> tuple[str, tuple[str, ...]]:
        engine = 'SPM12' if content.engine == 'spm12' else "hipseg_bids's own implementation"
        return (
            'Grey matter, white matter and CSF were found by unified segmentation (Ashburner and '
            f'Friston 2005) in {engine}, with two Gaussians each, from the T1w and, where one '
            'was usable, the rigidly registered T2w.'
        ), (UNIFIED,)

    def variants(self, content: TissueTables) -> dict[str, str]:
        return {'tissue engines': f'{content.engine} {content.version}'}


def _checked_request(settings: Settings) -> TissueRequest:
    """Read the atlases and find the engine, so that a fault in either stops the job at once."""
    from hipseg_bids.extras.tissue import atlases, spm12

    arteries, nuclei, spm = settings.artery_atlas, settings.nuclei_atlas, None
    if arteries:
        atlases.read_arteries(arteries)
    if nuclei:
        atlases.read_nuclei(nuclei)
    if settings.tissue_engine == spm12.NAME:
        spm = spm12.Spm12(read_config(settings.segmenter_config).get(spm12.NAME, ToolConfig()))
    given = [path for path in (arteries, nuclei) if path]
    return TissueRequest(
        also_reads=(*given, *map(sidecar_of, given)),
        mem_gb=MEM_GB + (spm.mem_gb if spm else 0),
        all_models=settings.tissue_models == 'all',
        arteries=arteries,
        nuclei=nuclei,
        spm=spm,
    )


EXTRA = Tissue()
