"""Write fitted networks as ONNX, with only the outputs that the app reads."""

from __future__ import annotations

from pathlib import Path

import torch

from hipseg_bids.imaging.boxes import VIEW_SHAPE
from hipseg_bids.imaging.locator_grids import INPUT_GRID, TURNED
from hipseg_bids.training import bank
from hipseg_bids.training.fit import load_network

SHIPPED = {
    'locator': (INPUT_GRID.shape, TURNED + 1),
    'hipnet': (VIEW_SHAPE, bank.DECATHLON + 1),  # the benchmark reads the last
    'synth': (VIEW_SHAPE, bank.AMYGDALA + 1),
}


def export(name: str, work_dir: Path, out_dir: Path) -> None:
    shape, outputs = SHIPPED[name]
    network = load_network(name, work_dir).cpu()
    network.last.weight.data = network.last.weight.data[:outputs]
    network.last.bias.data = network.last.bias.data[:outputs]
    torch.onnx.export(
        network,
        (torch.zeros(1, 1, *shape, device='cpu'),),
        str(out_dir / f'{name}.onnx'),
        input_names=['image'],
        output_names=['logits'],
        opset_version=17,
        dynamo=False,
    )
