"""Tiny studies of simulated 2 mm scans, and the things that people do to them."""

import json
import sys
from functools import cache

import nibabel as nb
import numpy as np

from hipseg_bids.demo import simulate_brain
from hipseg_bids.imaging.grids import Volume
from tests.helpers import run_app, save, table, voxels

COPIES_ITS_WEIGHTS = """import shutil, sys
print('reading', sys.argv[-1])
shutil.copyfile(sys.argv[-1].removeprefix('--weights='), sys.argv[1])
shutil.copyfile(sys.argv[2], 'whole_head.nii.gz')
"""


@cache
def small_brain(seed):
    brain = simulate_brain(seed).shrunk(2.0)
    return Volume(brain.data.astype('i2'), brain.affine)


def contents(folder, pattern='**/*'):
    """Give the bytes of each file that is meant to be shared."""
    paths = (path for path in folder.glob(pattern) if path.is_file())
    names = {str(path.relative_to(folder)): path for path in paths}
    return {name: path.read_bytes() for name, path in names.items() if name[0] != '.'}


def trimmed(labels, value=17, share=1 / 3):
    """Erase the front of a label, as a rater might."""
    labels, places = labels.copy(), np.argwhere(labels == value)
    labels[tuple(places[places[:, 1] > np.quantile(places[:, 1], 1 - share)].T)] = 0
    return labels


class Study:
    """``root/bids`` and ``root/out``. People are called 01, 02 and so on."""

    def __init__(self, root, people=0, name='tiny'):
        self.root, self.bids, self.out = root, root / 'bids', root / 'out'
        if people:
            self.bids.mkdir(parents=True)
            (self.bids / 'dataset_description.json').write_text(json.dumps({'Name': name}))
        for index in range(people):
            self.put_scan(f'{index + 1:02}', index)

    def scan(self, label='01'):
        return self.bids / f'sub-{label}/anat/sub-{label}_T1w.nii'

    def mask(self, method='hipnet', label='01'):
        return self.out / f'sub-{label}/anat/sub-{label}_seg-{method}_dseg.nii.gz'

    def put_scan(self, label, seed):
        save(self.scan(label), small_brain(seed))

    def run(self, *flags, methods=('hipnet',), pages=False, code=0, **options):
        flags = ('--segmenters', *methods, '--nprocs', 1, *flags, *['--no-reports'] * (not pages))
        return run_app(self.bids, self.out, 'participant', *flags, code=code, **options).stderr

    def group(self, *flags, pages=False, code=0):
        flags += ('--no-reports',) * (not pages)
        return run_app(self.bids, self.out, 'group', *flags, code=code).stderr

    def table(self, name):
        return table(self.out, name)

    def left(self, column='volume_mm3'):
        """Give the left hippocampus's figure, by scan and method, from the last group run."""
        rows = self.table('volumes').query('hemi == "L" and structure == "hippocampus"')
        return rows.set_index(['scan', 'method'])[column].to_dict()

    def save_like_mask(self, path, labels, label='01'):
        path.parent.mkdir(parents=True, exist_ok=True)
        nb.save(nb.Nifti1Image(labels, nb.load(self.mask(label=label)).affine), path)
        return path

    def edit(self, target='hipnet', label='01', share=1 / 3):
        """Save a correction of hipnet's mask under a method's name; give its left volume."""
        labels = trimmed(voxels(self.mask(label=label)), share=share)
        self.save_like_mask(self.mask(target, label), labels, label)
        return 8.0 * np.count_nonzero(labels == 17)

    def tracings(self, *labels, folder=None):
        folder = folder or self.root / 'tracings'
        for label in labels:
            traced = trimmed(voxels(self.mask(label=label)), share=0.1)
            self.save_like_mask(folder / f'sub-{label}_dseg.nii.gz', traced, label)
        return '--reference', folder, '--reference-labels', 17, 53

    def lesions(self, *labels):
        for label in labels:
            lesion = np.zeros_like(voxels(self.mask(label=label)))
            lesion[20:28, 44:52, 44:52] = 1
            path = self.root / f'lesions/sub-{label}_label-lesion_roi.nii.gz'
            self.save_like_mask(path, lesion, label)
        return '--lesion-masks', self.root / 'lesions'

    def tool(self):
        """Define ``mytool``, whose mask is a copy of ``root/my weights/w.nii.gz``."""
        script, config = self.root / 'tool.py', self.root / 'tools.toml'
        script.write_text(COPIES_ITS_WEIGHTS)
        self.weights = self.save_like_mask(self.root / 'my weights/w.nii.gz', voxels(self.mask()))
        command = [sys.executable, str(script), '{output_dir}/mask.nii.gz', '{input}']
        config.write_text(
            f'[mytool]\ncommand = {json.dumps(command)}\nflags = ["--weights={self.weights}"]\n'
            'output = "mask.nii.gz"\nlabels = {left_hippocampus = 17, right_hippocampus = 53}\n'
        )
        return '--segmenter-config', config
