"""Every stage of training for a few steps, the export, and adapting to a site's tracings."""

import itertools
import json

import numpy as np
import pytest
import torch
from scipy.linalg import polar
from torch.nn.functional import binary_cross_entropy_with_logits

from hipseg_bids.cli import adapt
from hipseg_bids.data import DATA_DIR
from hipseg_bids.imaging.networks import run_network
from hipseg_bids.training import __main__ as training
from hipseg_bids.training import bank, disease, loop, sources, tissue_priors
from hipseg_bids.training.export import read_onnx, write_onnx
from hipseg_bids.training.fields import centred_points, smooth_noise
from hipseg_bids.training.fit import TAUGHT_BANKS, blend
from hipseg_bids.training.muon import orthogonalise
from hipseg_bids.training.pack import BANK_SHAPE
from hipseg_bids.training.recipes import Recipe
from hipseg_bids.training.unet import Design, UNet
from hipseg_bids.training.winograd import tiling
from hipseg_bids.versions import digest
from tests.helpers import run_both, table

DESIGNS = [Design((4, 8, 8)), Design((4, 8), stride=2)]


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.mark.parametrize('design', DESIGNS)
def test_the_exported_graph_computes_what_torch_does(design, tmp_path):
    torch.manual_seed(0)
    network, image = UNet(design, 3), torch.randn(1, 1, 16, 24, 8)
    network(3 * image + 1)  # so that the normalisation has something to fold
    expected = network.eval()(image)[0].detach().numpy()
    write_onnx(network, image.shape[2:], tmp_path / 'net.onnx', sigmoid=False)
    found = run_network(tmp_path / 'net.onnx', image[0, 0].numpy())
    np.testing.assert_allclose(found, expected, atol=1e-5)
    read_back = read_onnx(tmp_path / 'net.onnx', UNet(design, 3))
    np.testing.assert_allclose(read_back(image)[0].detach(), expected, atol=1e-5)


@pytest.mark.parametrize('shape', [(8, 27), (16, 16), (12, 1)])
def test_orthogonalising_gives_the_polar_factor(shape):
    torch.manual_seed(0)
    matrix = torch.randn(shape) + 4 * torch.eye(*shape)
    np.testing.assert_allclose(orthogonalise(matrix), polar(matrix.numpy())[0], atol=0.02)


def test_a_filter_without_a_gradient_stays_where_it_is():
    assert not orthogonalise(torch.zeros(4, 27)).any()


def blob_task(stop_after=None):
    """Give a tiny network, and its loss in finding what is bright in one smooth image."""
    torch.manual_seed(0)
    network, image = UNet(Design((4, 8)), 1), smooth_noise(1, (8, 8, 8), 4)
    calls = itertools.count(1)

    def next_loss():
        if next(calls) == stop_after:
            raise InterruptedError
        return binary_cross_entropy_with_logits(network(image), (image > 0).float())

    return network, next_loss


def test_training_learns_and_ends_the_same_after_a_stop(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, 'CHECKPOINT_STEPS', 20)
    recipe, checkpoint = (
        Recipe(Design((4, 8)), {}, steps=60, seed=0, rate=0.05),
        tmp_path / 'saved',
    )
    whole, next_loss = blob_task()
    before = next_loss().item()
    whole, next_loss = blob_task()
    loop.optimise(whole, next_loss, recipe)
    assert next_loss() < before / 4
    with pytest.raises(InterruptedError):
        loop.optimise(*blob_task(stop_after=30), recipe, checkpoint)
    resumed, next_loss = blob_task(stop_after=41)
    loop.optimise(resumed, next_loss, recipe, checkpoint)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())


def test_blending_moves_one_network_part_of_the_way_to_the_other():
    one, other = (UNet(DESIGNS[0], 1).requires_grad_(False) for _ in range(2))
    for ours, theirs in zip(one.parameters(), other.parameters(), strict=True):
        ours.fill_(1), theirs.fill_(5)
    blend(one, other, 0.25)
    assert all((each == 2).all() for each in one.parameters())
    assert all((each == 5).all() for each in other.parameters())


def link(data_dir, folder, pattern, count):
    for path in sorted(data_dir.glob(pattern))[:count]:
        copy = folder / path.relative_to(data_dir)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.symlink_to(path)


def test_every_stage_runs_and_leaves_the_package_alone(data_dir, tmp_path, monkeypatch):
    for pattern, count in (
        ('ixi/sub-*/anat/*.nii.gz', 2),
        ('ixi*/[pv]*.tsv', 2),
        ('ixi/derivatives/dlmuse/sub-*/anat/*.nii.gz', 2),
        ('decathlon-hippocampus/imagesTr/*.nii.gz', 3),
        ('decathlon-hippocampus/labelsTr/*.nii.gz', 3),
        ('head-label-maps/*.nii.gz', 1),
        ('stroke-masks/*.nii.gz', 1),
    ):
        link(data_dir, tmp_path / 'data', pattern, count)
    monkeypatch.setattr(sources, 'DECATHLON_VALIDATION', 1)
    monkeypatch.setattr(sources, 'DECATHLON_TEST', 1)
    monkeypatch.setattr(tissue_priors, 'ROUNDS', 0)
    shipped = [path for path in DATA_DIR.iterdir() if path.suffix in ('.onnx', '.npz')]
    before, out = digest(shipped), tmp_path / 'new'
    training.main([str(tmp_path / 'data'), str(tmp_path / 'work'), f'--out={out}', '--steps=2'])
    assert digest(shipped) == before
    made = {path.name for path in out.iterdir()}
    assert made >= {path.name for path in shipped} | {'dice_models.json', 'norms.json'}
    probabilities = run_network(out / 'hipnet.onnx', np.ones((40, 64, 32)))
    assert ((probabilities >= 0) & (probabilities <= 1)).all()

    work = tmp_path / 'work'
    assert (work / TAUGHT_BANKS).exists()
    (work / 'teacher_ixi.pt').unlink()
    training.main([str(tmp_path / 'data'), str(work), '--steps=2', '--stages', 'teacher_ixi'])
    assert not (work / TAUGHT_BANKS).exists()


def test_an_adapted_model_runs_and_is_not_scored_on_its_people(data_dir, tmp_path, capsys):
    for folder in 'oasis', 'oasis/derivatives/manual':
        link(data_dir, tmp_path, f'{folder}/sub-*/ses-1/anat/*.nii.gz', 4)
    link(data_dir, tmp_path, 'oasis/derivatives/manual/dseg.tsv', 1)
    bids, model = tmp_path / 'oasis', tmp_path / 'model'
    reference = ['--reference', str(bids / 'derivatives/manual')]
    command = [str(bids), str(model), *reference, '--steps', '2', '--nprocs', '1']
    assert adapt.main(command) == 0
    facts, said = json.loads((model / 'model.json').read_text()), capsys.readouterr().err
    assert facts['DiceAfter'] == pytest.approx(facts['DiceBefore'], abs=0.02)
    assert facts['DiceBefore'] > 0.84
    assert f'{facts["DiceAfter"]:.3f} after' in said
    assert f'{facts["DiceAfter"]:.3f}' in (model / 'README.md').read_text()
    assert adapt.main(command) != 0
    assert 'not an empty folder' in capsys.readouterr().err

    flags = ['--no-reports', '--segmenters', 'hipnet', '--adapted', f'site={model}', *reference]
    run_both(bids, tmp_path / 'out', *flags)
    volumes = table(tmp_path / 'out', 'volumes').query('method == "site"')
    scores = table(tmp_path / 'out', 'metrics').query('method == "site" and reference == "manual"')
    assert volumes['participant_id'].nunique() == 4
    scores = scores.dropna(subset='dice')
    assert f'keeping out {", ".join(sorted(set(scores["participant_id"])))}.' in said


def test_adapting_names_the_missing_extra(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(adapt, 'find_spec', lambda name: None)
    assert adapt.main([str(tmp_path), str(tmp_path / 'model'), '--reference', str(tmp_path)])
    assert 'hipseg_bids[train]' in capsys.readouterr().err


@pytest.mark.parametrize('size', [1, 3, 7, 10, 12, 40])
def test_winograds_tiles_filter_as_the_plain_sum_does(size):
    random = np.random.default_rng(size)
    row, taps, tiles = random.normal(size=size + 2), random.normal(size=3), tiling(size)
    products = (tiles.inputs @ row).reshape(-1, len(tiles.taps)) * (tiles.taps @ taps)
    products[:, 0] += 5
    np.testing.assert_allclose(tiles.outputs @ products.ravel(), np.correlate(row, taps) + 5)


def test_resizing_moves_image_and_target_alike_and_only_near_the_surface():
    torch.manual_seed(0)
    radii = centred_points(BANK_SHAPE).norm(dim=-1).reshape(1, 1, *BANK_SHAPE)
    balls = (8.5 - radii).clamp(0, 1).expand(6, -1, -1, -1, -1)
    crops = bank.new_crops(balls, balls.half(), bank.HIPPOCAMPUS).float()
    crops[:, bank.BRAIN] = radii
    resized = disease.resize(crops)
    torch.testing.assert_close(resized[:, bank.IMAGE], resized[:, bank.TARGETS][:, :1])
    ratios = resized[:, bank.IMAGE].sum(dim=(1, 2, 3, 4)) / balls[0].sum()
    assert 0.7 < ratios.min() < 0.97 < 1.03 < ratios.max() < 1.3
    assert ((resized[:, bank.BRAIN] - radii) * (radii > 15)).abs().max() < 0.02
