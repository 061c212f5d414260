"""The examples of docs/adding-a-segmenter.md, run as written."""

import os
import re
import sys
from pathlib import Path

import numpy as np

from tests.helpers import run_app, table, voxels

PAGE = (Path(__file__).parents[1] / 'docs/adding-a-segmenter.md').read_text()
EXAMPLES = dict(re.findall(r'```(\w+)\n(.*?)```', PAGE, re.DOTALL))
MYTOOL = f"""#!{sys.executable}
import sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from tests.tools.anatomy import anatomy, write
grid, labels = anatomy(sys.argv[2])
write(sys.argv[4], labels, grid, {{17: 1, 53: 3, 18: 4}})
"""


def test_both_ways_of_adding_a_segmenter(one_scan, tmp_path):
    files = {
        'tools.toml': EXAMPLES['toml'],
        'mytool': MYTOOL,
        'mypackage.py': EXAMPLES['python'],
        'mypackage-1.dist-info/METADATA': 'Name: mypackage\nVersion: 1\n',
        'mypackage-1.dist-info/entry_points.txt': EXAMPLES['ini'],
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / 'mytool').chmod(0o755)
    environment = os.environ | {'PATH': str(tmp_path), 'PYTHONPATH': str(tmp_path)}
    flags = [
        '--segmenters',
        'hipnet',
        'mytool',
        'both',
        '--segmenter-config',
        tmp_path / 'tools.toml',
    ]
    run_app(one_scan, tmp_path / 'out', 'participant', *flags, env=environment)
    run_app(one_scan, tmp_path / 'out', 'group')

    assert set(table(tmp_path / 'out', 'raters')['method']) == {'hipnet', 'mytool', 'both'}
    hipnet, mytool, both = (
        voxels(tmp_path / f'out/sub-01/anat/sub-01_seg-{name}_dseg.nii.gz') for name in flags[1:4]
    )
    assert np.array_equal(mytool, hipnet * np.isin(hipnet, (17, 53)))
    assert 0.7 < np.count_nonzero(both) / np.count_nonzero(hipnet) < 1
    assert (
        'hipnet and both share a descent from hipnet' in (tmp_path / 'out/group.html').read_text()
    )
