"""The figure of the areas along the hippocampus."""

import pandas as pd

from hipseg_bids.group.charts.shape_charts import profiles


def one_side_lacks_a_group():
    places = [{'position': position} for position in (0, 0.5, 1)]
    cases = [('L', 'AD', -3), ('L', 'MCI', -1), ('R', 'MCI', -2)]
    rows = pd.DataFrame(
        {'hemi': hemi, 'group': name, 't': t} | place
        for hemi, name, t in cases
        for place in places
    )
    tests = rows.assign(group_a=rows['group'], group_b='CN', p_overall=0.01, place_in_doubt=False)
    return profiles(rows.assign(mean=80, sd=9, n=12), tests, 0.05)


def test_the_legend_holds_for_both_sides_when_one_lacks_a_comparison():
    figure = one_side_lacks_a_group()
    named = {
        text.get_text(): line.get_color()
        for legend in figure.legends
        for text, line in zip(legend.get_texts(), legend.get_lines(), strict=True)
    }
    curves = [line for axes in figure.axes[2:] for line in axes.get_legend_handles_labels()[0]]
    assert [line.get_color() for line in curves] == [named[line.get_label()] for line in curves]
    assert len(curves) == 3
    assert named['AD minus CN'] != named['MCI minus CN']
