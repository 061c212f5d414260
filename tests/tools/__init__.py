"""Stand-ins for the published tools and for container engines.

Each checks its arguments as the real one does, and writes hipnet's anatomy in that tool's
grid, labels and file names. Its docstring names the upstream version and files that it follows,
and ``PLAYED_VERSION`` chooses another where releases differ. None of them is evidence of how the
real tool performs.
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
    **dict.fromkeys(('flirt', 'fslmaths', 'c3d'), 'first'),  # which are only looked for
}
ENGINES = ('docker', 'podman', 'apptainer', 'singularity')
SCRIPTS = {'hippodeep': 'hippodeep.py', 'e2dhipseg': 'run.py', 'quicknat': 'run.py'}
T1W_MODEL = 'trained_model.3d_fullres.Task101_hcp1200_T1w.nnUNetTrainerV2.model_best'
TEMPLATES = ('template/CITI168/file', 'template/upenn/file')
# What each generation of HippUnfold leaves in its cache after one run on a T1w.
HIPPUNFOLD_CACHES = {
    '1.3': [f'{T1W_MODEL}.tar'],
    '1.5': [f'model/{T1W_MODEL}.tar', *TEMPLATES, 'atlas/multihist7/file'],
    '2.0': [
        f'model/{T1W_MODEL}/file',
        *TEMPLATES,
        'atlases/tpl-multihist7/file',
    ],
}


def without_engines(search_path, new_folder):
    """Replace each folder that holds a container engine by links to its other programs."""
    folders = list(map(Path, search_path.split(os.pathsep)))
    for index, folder in enumerate(folders):
        if any(os.access(folder / name, os.X_OK) for name in ENGINES):
            folders[index] = new_folder('bin')
            for program in folder.iterdir():
                if program.name not in ENGINES:
                    (folders[index] / program.name).symlink_to(program)
    return os.pathsep.join(map(str, folders))


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def write_program(path, function, module='programs'):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f'#!{sys.executable}\nimport os, sys\nsys.path.insert(0, {str(ROOT)!r})\n'
        f'def main():\n    os.environ["KEPT_ANATOMY"] = {os.environ["KEPT_ANATOMY"]!r}\n'
        # Importing is slow, and the app often only looks whether a tool is there.
        '    from hipseg_bids.importing import hidden\n'
        f'    with hidden("pydicom"): from tests.tools.{module} import {function}\n'
        f'    {function}()\n'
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
    (home / 'modules/hsf/fetch_models.py').write_text(
        'def get_hash(name): return open(name).read()'
    )
    files = [
        *(f'modules/{name}.py' for name in ('torch', 'sparse', 'nn_common_modules')),
        *(f'bin/checkpoints/aparc_vinn_{index}.pkl' for index in range(3)),
        *(f'cache/{name}' for name in HIPPUNFOLD_CACHES['1.3']),
        *(f'cache/arunet_bag_{index}.onnx' for index in range(5)),
        *(f'e2dhipseg/weights/weights-{view}.pt' for view in ('axial', 'coronal', 'sagital')),
        'e2dhipseg/templates/MNI152lin_T1_1mm.nii.gz',
        *(
            f'quicknat/saved_models/finetuned_alldata_{view}.pth.tar'
            for view in ('coronal', 'axial')
        ),
        *('quicknat/settings.ini', 'license.txt'),
    ]
    touch(home, files)
    tables = [f'[{name}]\npath = "{name}"' for name in SCRIPTS]
    tables += [f'[{name}]\ncache = "cache"' for name in ('hsf', 'hippunfold')]
    (home / 'tools.toml').write_text(
        '\n'.join([*tables, '[freesurfer]\nlicense = "license.txt"\n'])
    )
    environment = {'PATH': str(home / 'bin'), 'PYTHONPATH': str(home / 'modules')}
    environment |= dict.fromkeys(('FREESURFER_HOME', 'FSLDIR'), str(home))
    return home / 'tools.toml', os.environ | environment
