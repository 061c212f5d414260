"""A new per-scan output is one module and one line."""

import logging
import sys

from hipseg_bids import extras
from hipseg_bids.cli.main import main
from tests.studies import contents

LOGGER = logging.getLogger('hipseg_bids')
MODULE = """
from typing import Annotated

from hipseg_bids.extras.base import Extra, Product
from hipseg_bids.measures.rows import Row, means
from hipseg_bids.outputs.names import derivative_name
from hipseg_bids.outputs.record import Part
from hipseg_bids.outputs.tables import RowTable
from hipseg_bids.reports.page_section import PageSection


class CountRow(Row):
    voxels: Annotated[int, means('Voxels in the headline mask of the left hippocampus.')]


class Count(Part):
    row: CountRow


class Counting(Extra):
    name, title, content_type, figure_desc = 'counting', 'the count', Count, 'count'
    tables, follows_masks = (RowTable('counts', CountRow),), True

    def revise(self, content, masks):
        row = CountRow(masks.headline.mask(('L', 'hippocampus')).count)
        files = {derivative_name(masks.source, 'count.txt'): b'%d' % row.voxels}
        return Product(Count(row), files, '<svg id="counted"></svg>')

    def rows(self, content):
        return ([content.row],)

    def section(self, content, figure):
        return PageSection('The count', figure=figure)


EXTRA = Counting()
"""


def test_its_file_table_and_figure_appear(study, tmp_path, monkeypatch, request):
    (tmp_path / 'counting.py').write_text(MODULE)
    monkeypatch.setattr(extras, '__path__', [*extras.__path__, str(tmp_path)])
    monkeypatch.setattr(extras, 'NAMES', (*extras.NAMES, 'counting'))
    for name in 'handlers', 'propagate':  # which main sets
        monkeypatch.setattr(LOGGER, name, getattr(LOGGER, name))
    extras.all_extras.cache_clear()
    request.addfinalizer(extras.all_extras.cache_clear)
    request.addfinalizer(lambda: sys.modules.pop('hipseg_bids.extras.counting'))
    volume, folders = study.edit('edited'), [str(study.bids), str(study.out)]
    (tmp_path / 'linear.yml').write_text('plugin: Linear')
    flags = ['--segmenters', 'hipnet', '--use-plugin', str(tmp_path / 'linear.yml')]
    assert main([*folders, 'participant', '--participant-label', '01', *flags]) == 0
    assert main([*folders, 'group', '--no-reports']) == 0
    files = contents(study.out)
    assert 8 * int(files['sub-01/anat/sub-01_count.txt']) == volume
    assert list(8 * study.table('counts')['voxels']) == [volume]
    assert b'<svg id="counted">' in files['sub-01.html']
    assert b'headline mask' in files['group/counts.json']
