"""Stand-ins for the published tools and for container engines.

Each checks its arguments as the real one does, and writes hipnet's anatomy in that tool's
grid, labels and file names. None of them is evidence of how the real tool performs.
"""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMANDS = {
    'recon-all': 'recon_all',
    'segment_subregions': 'segment_subregions',
    'segmentHA_T1.sh': 'segment_ha',
    'mri_synthseg': 'synthseg',
    'run_fastsurfer.sh': 'fastsurfer',
    'run_first_all': 'first',
    'hippmapper': 'hippmapper',
    'hippunfold': 'hippunfold',
    'assemblynet': 'assemblynet',
    'flirt': 'first',
}
SCRIPTS = {'hippodeep': 'hippodeep.py', 'e2dhipseg': 'run.py', 'quicknat': 'run.py'}


def write_program(path, function, module='programs'):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f'#!{sys.executable}\nimport sys\nsys.path.insert(0, {str(ROOT)!r})\n'
        f'from tests.tools.{module} import {function} as main\n'
        'if __name__ == "__main__":\n    main()\n'
    )
    path.chmod(0o755)


def install(home):
    """Lay out every stand-in, and give the configuration and environment that find them."""
    for command, function in COMMANDS.items():
        write_program(home / 'bin' / command, function)
    for name, script in SCRIPTS.items():
        write_program(home / name / script, name)
    write_program(home / 'modules/hsf/factory.py', 'hsf')
    files = [
        *(f'modules/{name}.py' for name in ('torch', 'cv2', 'tkinter', 'nn_common_modules')),
        *(f'bin/checkpoints/aparc_vinn_{index}.pkl' for index in range(3)),
        *(f'cache/{name}/file' for name in ('model', 'template', 'atlas')),
        *(f'cache/{index}.onnx' for index in range(5)),
        *(f'e2dhipseg/{name}/file' for name in ('weights', 'templates')),
        *(
            f'quicknat/saved_models/finetuned_alldata_{view}.pth.tar'
            for view in ('coronal', 'axial')
        ),
        *('quicknat/settings.ini', 'license.txt'),
    ]
    for name in files:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch()
    tables = [f'[{name}]\npath = "{name}"' for name in SCRIPTS]
    tables += [f'[{name}]\ncache = "cache"' for name in ('hsf', 'hippunfold')]
    (home / 'tools.toml').write_text(
        '\n'.join([*tables, '[freesurfer]\nlicense = "license.txt"\n'])
    )
    environment = {'PATH': str(home / 'bin'), 'PYTHONPATH': str(home / 'modules')}
    environment |= dict.fromkeys(('FREESURFER_HOME', 'FSLDIR'), str(home))
    return home / 'tools.toml', os.environ | environment
