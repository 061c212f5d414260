"""The group page of the demo in Chromium, and the way that its tables are shown."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hipseg_bids.reports import charts
from hipseg_bids.reports.blocks import Chart, Table
from hipseg_bids.reports.chart_files import draw_charts
from hipseg_bids.reports.table_views import table_view
from tests.browsing import LAPTOP, TABLET, fits_its_window, opened, press
from tests.helpers import table


@pytest.mark.parametrize('viewport', [LAPTOP, TABLET])
def test_a_point_leads_to_its_person(demo_out, browser, viewport):
    volumes = table(demo_out, 'wide').set_index('participant_id')['hippocampus_total_mm3']
    picture = Image.open(demo_out / 'group/figures/hipseg_headline.png').convert('RGB')
    with opened(browser, demo_out / 'group.html', viewport) as page:
        assert f'{volumes.mean():,.0f} mm³ in total' in page.inner_text('#section1 + p')
        assert page.locator('#skipped').bounding_box()['height'] < 30
        page.evaluate('document.querySelectorAll("details").forEach(each => each.open = true)')
        assert fits_its_window(page)
        figure = page.locator('.chart').first
        figure.scroll_into_view_if_needed()
        # Click where the picture itself shows the highest point of its first panel.
        pixels = np.asarray(picture, int)[:, : picture.width // 3]
        y, x = np.argwhere(pixels[..., 2] - pixels[..., 0] > 100)[0]
        box = figure.locator('img').bounding_box()
        scale = box['width'] / picture.width
        with page.expect_navigation():
            page.mouse.click(box['x'] + scale * x, box['y'] + scale * (y + 3))
        assert page.inner_text('h1') == volumes.idxmax()

        page.go_back()
        points = page.locator('.points').first.locator('a')
        second = points.nth(1).get_attribute('href')
        points.first.focus()
        with page.expect_navigation():
            press(page, 'ArrowRight', 'Enter')
        assert page.url.endswith(second[1:])


def test_a_table_is_shown_in_words_and_rounded():
    rows = [
        ('L', 'volume_mm3', -439.26, -1278.4, 400.2, 0.27901, True, None),
        ('R', 'dice', 0.010412, 0.00712, 0.01371, 1e-9, False, None),
    ]
    names = ['hemi', 'measure', 'estimate', 'ci_low', 'ci_high', 'p', 'same_head', 'years']
    view = table_view(Table('tests', pd.DataFrame(rows, columns=names)))
    headings = ['Side', 'Measure', 'Estimate', '95 % CI', 'p', 'Same head']
    assert [column.heading for column in view.columns] == headings
    assert view.rows == [
        ['left', 'Volume (mm³)', '-439', '-1,278 to 400', '0.279', 'yes'],
        ['right', 'Dice', '0.0104', '0.0071 to 0.0137', '< 0.001', 'no'],
    ]


@pytest.mark.parametrize(('group', 'embeds'), [('contrôle', False), ('APOE ε4', True)])
def test_a_pdf_embeds_a_font_for_other_alphabets(group, embeds):
    rows = pd.DataFrame({'method': 'm', 'scan': ['a', 'b'], 'group': [group, 'x'], 'y': [1, -2]})
    chart = Chart('one', lambda: charts.by_method(rows, 'y', 'mm³'), '')
    assert (b'FontFile2' in draw_charts([chart], 1)['one'].pdf) is embeds
