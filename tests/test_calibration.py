"""Setting a network's biases, on balls whose sizes are known."""

import pytest
from torch import nn

from hipseg_bids.training import bank, calibration
from hipseg_bids.training.fields import centred_points
from hipseg_bids.training.pack import BANK_SHAPE

RADII = centred_points(BANK_SHAPE).norm(dim=-1).reshape(BANK_SHAPE)


def balls(radius):
    masks = (radius > RADII).half()[None, None]
    crops = bank.new_crops(masks, masks, bank.HIPPOCAMPUS)
    bank.teach(crops, bank.AMYGDALA, masks, exact=True)
    return bank.Bank(crops)


@pytest.fixture
def network(monkeypatch):
    """Give a network whose every output is a ball with a radius of 8 mm plus twice its bias."""
    network = nn.Module()
    network.last = nn.Conv3d(1, bank.OUTPUTS, 1)
    bias = network.last.bias.data.zero_()
    monkeypatch.setattr(
        calibration, 'predict', lambda *_: ((8 - RADII) / 2 + bias.view(1, -1, 1, 1, 1)).sigmoid()
    )
    return network


@pytest.mark.parametrize(
    ('shipped', 'hippocampus', 'amygdala'), [(False, 9, 8), (True, (9 + 6.5) / 2, 9)]
)
def test_each_output_gets_the_size_of_its_source(network, shipped, hippocampus, amygdala):
    calibration.calibrate(network, {'ixi': balls(9), 'decathlon': balls(6.5)}, shipped=shipped)
    radii = (8 + 2 * network.last.bias).tolist()
    assert radii == pytest.approx([hippocampus, amygdala, 8, 6.5, 8], abs=0.15)


def test_what_lies_outside_the_scan_is_not_counted(network):
    crops, half = balls(8).crops, BANK_SHAPE[0] // 2
    crops[:, bank.COVERED, half:] = crops[:, bank.TARGETS, half:] = 0
    answer = calibration.answers(network, crops)[bank.HIPPOCAMPUS]
    assert (answer.excess(0), answer.dice(0)) == (0, 1)
