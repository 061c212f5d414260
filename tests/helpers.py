import os
import subprocess
import sys

import nibabel as nb
import numpy as np
import pandas as pd

from tests.forking import run_forked

HIPNET_ALONE = ('--segmenters', 'hipnet', '--no-reports')


def run_app(*arguments, code=0, fresh=False, **options):
    """Run the command in a process of its own; a ``fresh`` one also starts Python anew."""
    words = list(map(str, arguments))
    if fresh or set(options) - {'env'}:
        command = [sys.executable, '-m', 'hipseg_bids', *words]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    else:
        done = run_forked(words, dict(options.get('env', os.environ)))
    assert done.returncode == code, done.stderr
    assert 'Traceback' not in done.stderr
    return done


def run_both(bids_dir, output_dir, *flags, code=0):
    done = run_app(bids_dir, output_dir, 'participant', *flags, code=code)
    run_app(bids_dir, output_dir, 'group', *({'--no-reports'} & set(flags)))
    return done


def save(path, volume):
    path.parent.mkdir(parents=True, exist_ok=True)
    nb.save(nb.Nifti1Image(volume.data, volume.affine), path)
    return path


def voxels(path):
    return np.asanyarray(nb.load(path).dataobj)


def table(output_dir, name):
    path = output_dir / 'group' / f'{name}.tsv'
    return pd.read_csv(path, sep='\t', na_values='n/a', keep_default_na=False)


def dice(one, other):
    return 2 * np.count_nonzero(one & other) / (np.count_nonzero(one) + np.count_nonzero(other))


def change_times(folder, pattern='**/*'):
    return {path: path.stat().st_mtime_ns for path in folder.glob(pattern) if path.is_file()}


def blob(seed, shape=(26, 30, 22), level=0.0):
    """A smooth random mask, which may touch the edge of the image."""
    from scipy import ndimage

    field = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 3)
    return field > np.quantile(field, 0.85 + level)
