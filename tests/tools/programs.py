"""One function for each stand-in."""

import argparse
import ast
import configparser
import os
import sys
from pathlib import Path

import nibabel as nb
import numpy as np
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.patches import bounding_window, padded
from tests.tools import HIPPUNFOLD_CACHES
from tests.tools.anatomy import (
    SIDES,
    anatomy,
    conformed,
    divided,
    fine_grid,
    played_version,
    size,
    write,
)

NAMES = {
    17: 'Left-Hippocampus',
    53: 'Right-Hippocampus',
    18: 'Left-Amygdala',
    54: 'Right-Amygdala',
}
TO_BASE = from_matvec(euler2mat(0.1, -0.05, 0.15), (4, -9, 7))
LTA_VOLUME = (
    'volume info\nvalid = 1\nfilename = norm.mgz\nvolume = 256 256 256\nvoxelsize = 1 1 1\n'
    'xras = -1 0 0\nyras = 0 0 -1\nzras = 0 1 0\ncras = 0 0 0\n'
)


def parse(*positionals, values='', switches='', lists=''):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in positionals:
        parser.add_argument(name)
    for names, action in (values, 'store'), (switches, 'store_true'), (lists, 'append'):
        for name in names.split():
            parser.add_argument(name, action=action)
    return parser.parse_args()


def write_stats(path, labels):
    rows = [
        f' {i} {value} 1 {size(labels, value) - 50:.1f} {name} 0'
        for i, (value, name) in enumerate(NAMES.items())
    ]
    head = '# Measure EstimatedTotalIntraCranialVol, eTIV, Estimated, 1.5e6, mm^3'
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text('\n'.join([head, *rows]))


def load_aseg(subject):
    image = nb.load(subject / 'mri/aseg.mgz')
    return Volume(np.asanyarray(image.dataobj).astype('u1'), image.affine)


def write_lta(path, xfm):
    matrix = '\n'.join(' '.join(map(str, row)) for row in xfm)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f'type = 1 # LINEAR_RAS_TO_RAS\nnxforms = 1\nmean = 0 0 0\nsigma = 1\n1 4 4\n{matrix}\n'
        f'src {LTA_VOLUME}dst {LTA_VOLUME}subject unknown\nfscale 0.1\n'
    )


def recon_all():
    """FreeSurfer 7.4.1's file names, with the arguments of version 8's scripts/recon-all."""
    assert Path(os.environ['FS_LICENSE']).exists()
    if '-long' in sys.argv:
        return recon_all_long()
    given = parse(values='-subjid -sd -i -openmp -base', switches='-all -cw256', lists='-tp')
    subject = Path(given.sd, given.subjid or given.base)
    subject.mkdir()  # it refuses -i for a subject that exists
    if given.base:
        assert all(Path(given.sd, name, 'mri/aseg.mgz').exists() for name in given.tp)
        return (subject / 'base-tps').write_text('\n'.join(given.tp))
    grid, labels = anatomy(given.i)
    assert given.cw256 or (grid.spacing * grid.shape).max() <= 256.01
    write(subject / 'mri/aseg.mgz', labels, conformed(grid))
    write_stats(subject / 'stats/aseg.stats', labels)
    (subject / 'scripts').mkdir()
    return (subject / 'scripts/build-stamp.txt').write_text('freesurfer-stand-in-7.4.1\n')


def recon_all_long():
    """The longitudinal stream of the same, which keeps the transform in the base's folder."""
    timepoint, base = sys.argv[2:4]
    del sys.argv[1:4]
    root = Path(parse(values='-sd -openmp', switches='-all').sd)
    assert timepoint in (root / base / 'base-tps').read_text().split()
    subject, aseg = root / f'{timepoint}.long.{base}', load_aseg(root / timepoint)
    (subject / 'mri').mkdir(parents=True)
    nb.save(nb.MGHImage(aseg.data, TO_BASE @ aseg.affine), subject / 'mri/aseg.mgz')
    write_lta(root / base / f'mri/transforms/{timepoint}_to_{base}.lta', TO_BASE)


def write_subfields(subject, tag):
    aseg = load_aseg(subject)
    aseg = aseg.cropped(padded(bounding_window(aseg.data), 4, aseg.data.shape))
    for prefix, value in ('lh', 17), ('rh', 53):
        side = Volume(aseg.data * np.isin(aseg.data, (value, value + 1)), aseg.affine)
        side = side.cropped(side.grid.window_around(fine_grid(side, 1).corners()))
        parts = divided(side, value, [226, 203, 211, 212, *range(233, 247)]).data
        parts += divided(
            side, value + 1, [7001, 7003, 7005, 7006, 7007, 7008, 7009, 7010, 7015]
        ).data
        parts[0, :3, :3] = 215
        for ending in '', '.HBT', '.FSvoxelSpace':
            path = subject / f'mri/{prefix}.hippoAmygLabels{tag}{ending}.mgz'
            fine = fine_grid(side, 3 if ending else 1 / 3)
            write(path, Volume(parts, side.affine), fine, dtype='f4')
        whole = f'CA1-head 500.25\nWhole_hippocampus {size(side, value):.6f}\n'
        (subject / f'mri/{prefix}.hippoSfVolumes{tag}.txt').write_text(whole)
        (subject / f'mri/{prefix}.amygNucVolumes{tag}.txt').write_text(
            'Corticoamygdaloid-transitio 170.5\n'
        )


def segment_subregions():
    """freesurfer/samseg d088804: cli/segment_subregions.py and subregions/hippocampus.py."""
    given = parse('structure', values='--cross --long-base --sd --threads')
    assert given.structure == 'hippo-amygdala'
    assert bool(given.cross) != bool(given.long_base)
    if given.cross:
        return write_subfields(Path(given.sd, given.cross), '')
    for name in Path(given.sd, given.long_base, 'base-tps').read_text().split():
        write_subfields(Path(given.sd, f'{name}.long.{given.long_base}'), '.long')


def segment_ha():
    """FreeSurfer 7: HippoSF/segmentHA_T1.sh."""
    given = parse('subject', 'folder')
    write_subfields(Path(given.folder, given.subject), '-T1.v22')


def synthseg():
    """BBillot/SynthSeg 66342c1: SynthSeg_predict.py and SynthSeg/predict_synthseg.py."""
    given = parse(values='--i --o --vol --qc --threads', switches='--cpu --robust')
    grid, labels = anatomy(given.i)
    write(given.o, labels, conformed(grid), dtype='i4')
    header = ','.join(name.lower().replace('-', ' ') for name in NAMES.values())
    row = ','.join(str(size(labels, value)) for value in NAMES)
    stem = Path(given.i).name.removesuffix('.nii.gz')
    Path(given.vol).write_text(f'subject,total intracranial,{header}\n{stem},1.5e6,{row}\n')


def fastsurfer():
    """Deep-MI/FastSurfer 2.2.0 and 2.3.1: run_fastsurfer.sh. Its README gives 2.5's new module."""
    version = played_version('2.3')
    modules = ['--no_cereb', '--no_hypothal', '--no_cc'][
        : 1 + (version >= (2, 3)) + (version >= (2, 5))
    ]
    if sys.argv[1:] == ['--help']:
        return print(*(f'  {flag}    Skip this module' for flag in modules), sep='\n')
    values = '--t1 --sid --sd --device --viewagg_device --threads --py'
    given = parse(values=values, switches=' '.join(['--seg_only', '--allow_root', *modules]))
    assert set(modules) <= set(sys.argv), 'another module would download its weights'
    assert given.py == os.environ.get('EXPECTED_PYTHON'), 'Cannot find the python interpreter'
    assert all(Path(path).is_absolute() for path in (given.t1, given.sd))
    assert given.allow_root or os.getuid()
    grid, labels = anatomy(given.t1)
    subject = Path(given.sd, given.sid)
    write(subject / 'mri/aparc.DKTatlas+aseg.deep.mgz', labels, conformed(grid), dtype='i2')
    write_stats(subject / 'stats/aseg+DKT.stats', labels)


def first():
    """FSL 6.0.0: src/first/run_first_all, with the settings that fsl_sub 2.11 reads."""
    given = parse(values='-i -o -s -m', switches='-b')
    assert (given.s, os.environ['FSLOUTPUTTYPE']) == ('L_Hipp,R_Hipp', 'NIFTI_GZ')
    assert 'shell' in Path(os.environ['FSLSUB_CONF']).read_text()
    assert os.environ['FSLSUB_PARALLEL'] == '1', 'its steps would take every processor'
    grid, labels = anatomy(given.i)
    Path(given.i).with_name('T1_to_std_sub.mat').touch()
    write(f'{given.o}_all_{given.m}_firstseg.nii.gz', labels, grid, {17: 17, 53: 53}, 'f4')


def e2dhipseg():
    """MICLab-Unicamp/e2dhipseg 4952aa7: run.py, get_models.py and transforms.py."""
    path = Path(sys.argv[1])
    assert sys.argv[2:] == ['-reg']
    assert Path('weights/weights-sagital.pt').exists()
    assert Path('templates/MNI152lin_T1_1mm.nii.gz').exists()
    grid, labels = anatomy(path)
    mask = path.parent / f'e2dhipseg_masks/{path.name}_voxelcount-7000_e2dhipmask.nii.gz'
    write(mask, labels, grid, {17: 0.9, 53: 0.8, 18: 0.3}, 'f4')


def hippmapper():
    """AICONSlab/HippMapp3r 777d3de: hippmapper/segment/hippmapper.py."""
    given = parse('task', values='-t1 -o -n -th', switches='-f -b -ign_ort')
    assert given.task == 'seg_hipp'
    grid, labels = anatomy(given.t1)
    write(given.o, labels, grid, {17: 1, 53: 1}, 'f8')  # as for a head far off centre
    if not given.ign_ort:  # c3d -orient replaces the rotation, and keeps the voxels and origin
        upright = from_matvec(np.diag(grid.spacing), grid.affine[:3, 3])
        nb.save(nb.Nifti1Image(nb.load(given.o).get_fdata(), upright), given.o)
    sys.exit('the picture for quality control could not be drawn')


def hippodeep():
    """bthyreau/hippodeep_pytorch 310305f: hippodeep.py."""
    path = parse('path').path
    assert '_mask' not in path
    grid, labels = anatomy(path)
    stem = path.replace('.nii.gz', '')
    for hemi, value in SIDES.items():
        write(f'{stem}_mask_{hemi}.nii.gz', labels, grid, {value: 128, value + 1: 127})
    figures = f'1.5e6, {size(labels, 17)}, {size(labels, 53)}'
    Path(f'{stem}_hippoLR_volumes.csv').write_text(f'eTIV,hippoL,hippoR\n{figures}\n')


def hippunfold():
    """khanlab/hippunfold 1.3.0, 1.3.3, 1.5.3 and 2.0.0: snakebids.yml and workflow/rules."""
    version, cache = played_version('1.3.3'), os.environ.get('HIPPUNFOLD_CACHE_DIR')
    if '--list-rules' in sys.argv:
        downloads = 'download_surf_template_atlas' if version >= (2,) else 'download_model'
        return print('all', 'run_inference (On a GPU or CPU)', downloads, sep='\n')
    if version >= (2,):
        assert sys.argv[-3:] == ['--allowed-rules', 'all', 'run_inference'], 'there is no network'
        del sys.argv[-3:]
    given = parse(
        'bids', 'out', 'level', values='--modality --cores --atlas', switches='--use_gpu'
    )
    assert (given.level, given.modality) == ('participant', 'T1w')
    if version == (1, 3, 0):
        assert cache is None, 'the models in the image are hidden'
    else:
        needed = HIPPUNFOLD_CACHES[f'{version[0]}.{version[1]}']
        assert all(Path(cache, name).exists() for name in needed), 'there is no network'
    atlas = given.atlas or ('histologyReference2023' if version < (1, 4) else 'multihist7')
    folder, label = ('hippunfold', '') if version < (2,) else ('', '_label-hipp')
    assert Path(given.bids, 'dataset_description.json').exists()
    (path,) = Path(given.bids).glob('sub-*/anat/*_T1w.nii.gz')
    labels, subject = anatomy(path)[1], path.parents[1].name
    for hemi, value in SIDES.items():
        parts = divided(labels, value, range(1, 8))
        name = (
            f'{subject}_hemi-{hemi}_space-cropT1w{label}_desc-subfields_atlas-{atlas}_dseg.nii.gz'
        )
        write(Path(given.out, folder, subject, 'anat', name), parts, fine_grid(parts, 0.2))


def hsf():
    """clementpoiret/HSF 1.2.3: hsf/factory.py, fetch_models.py and conf/."""
    import onnxruntime

    given = dict(word.split('=', 1) for word in sys.argv[1:])
    assert given['roiloc.contrast'] in ('t1', 't2')
    folder = Path(ast.literal_eval(given['segmentation.models_path']))
    models = {f'arunet_bag_{index}.onnx': {'xxh3_64': ''} for index in range(5)}
    getattr(sys.modules['hsf.factory'], 'fetch_models', fetch_models)(folder, models)
    options = getattr(onnxruntime.InferenceSession, 'keywords', {})
    assert options['sess_options'].intra_op_num_threads, 'it would take every processor'
    onnxruntime.InferenceSession = onnxruntime.InferenceSession.func  # for hipnet, below
    (path,) = Path(given['files.path']).glob(given['files.pattern'])
    grid, labels = anatomy(path)
    for side, value in ('left', 17), ('right', 53):
        name = path.name.replace('.nii', f'_{side}_hippocampus_seg.nii')
        write(path.with_name(name), divided(labels, value, range(1, 6)), grid, dtype='f4')


def fetch_models(folder, models):
    for name, model in models.items():
        if (folder / name).read_text() != model['xxh3_64']:
            (folder / name).unlink()
            sys.exit('Set the environment variable HYDRA_FULL_ERROR=1 for a complete stack trace.')


def quicknat():
    """ai-med/quickNAT_pytorch 4e4e97e: run.py and evaluate2view in utils/evaluator.py."""
    given, ini = parse(values='--mode --setting_path'), configparser.ConfigParser()
    ini.read(given.setting_path)
    settings = {key: ast.literal_eval(value) for key, value in ini['EVAL_BULK'].items()}
    assert given.mode == 'eval_bulk'
    assert all(Path(path).exists() for path in ('settings.ini', settings['axial_model_path']))
    (name,) = Path(settings['volumes_txt_file']).read_text().split()
    grid, labels = anatomy(Path(settings['data_dir'], name))
    assert (grid.shape, nb.aff2axcodes(grid.affine)) == ((256,) * 3, ('L', 'I', 'A'))
    folder = Path(settings['save_predictions_dir'])
    write(folder / f'{name}.nii.gz', labels, grid, {17: 14, 18: 15, 53: 29, 54: 30}, 'f4')
    row = f'{name},{size(labels, 17)},{size(labels, 53)}'
    (folder / 'volume_estimates.csv').write_text(
        f'vol_ID,Left Hippocampus,Right Hippocampus\n{row}\n'
    )


def assemblynet():
    """volBrain/AssemblyNet 1.0.0 (6bc4383): README.md and example/; its source is not public."""
    given = parse('image', 'out', switches='-no-pdf-report')
    grid, labels = anatomy(given.image)
    name = Path(given.image).name
    write(
        Path(given.out, f'native_structures_{name}'),
        labels,
        grid,
        {17: 48, 53: 47, 18: 32, 54: 31},
    )
    header = 'Subject;Hippocampus left volume cm3;Hippocampus right volume cm3'
    row = f'a;{size(labels, 17) / 1000};{size(labels, 53) / 1000}'
    Path(given.out, f'report_{name.partition(".")[0]}.csv').write_text(f'{header}\n{row}\n')
