"""Write a network as ONNX, and read it back.

ONNX Runtime has fast kernels for 2D convolutions only. The graph therefore treats the first axis
of a volume as a batch of slices, and joins each slice's neighbours along the channels.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from hipseg_bids.training.unet import Layer, UNet

OPSET, IR_VERSION = 17, 8


def write_onnx(network: UNet, shape: Sequence[int], path: Path, *, sigmoid: bool) -> None:
    """Write a graph from ``image`` (x, y, z) to ``output`` (channels, x, y, z).

    The network is folded in place. With ``sigmoid``, the graph gives probabilities, not logits.
    """
    graph = _Graph(network.fold().cpu(), shape[0])
    features = graph.layers(network.first, graph.reshape('image', shape[0], 1, *shape[1:]))
    skips = []
    for down in network.down:
        skips.append(features)
        features = graph.layers(down, features)
    features = graph.layers(network.bottom, features)
    for narrow, up in zip(network.narrow, network.up, strict=True):
        doubled = graph.double(graph.convolve(narrow, features))
        features = graph.layers(up, graph.add('Add', doubled, skips.pop()))
    output = graph.classify(network.last, features)
    graph.nodes.append(
        helper.make_node('Sigmoid' if sigmoid else 'Identity', [output], ['output'])
    )
    inputs, outputs = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims)]
        for name, dims in (('image', shape), ('output', [None] * 4))
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, 'unet', inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid('', OPSET)],
        ir_version=IR_VERSION,
    )
    onnx.save(model, path)


def read_onnx(path: Path, network: UNet) -> UNet:
    """Fold ``network``, and give it the weights of a file that :func:`write_onnx` wrote."""
    stored = {each.name: numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}
    for name, weights in network.fold().state_dict().items():
        # The file may lack the last outputs, which only training uses.
        weights[tuple(map(slice, stored[name].shape))] = torch.tensor(stored[name])
    return network


class _Graph:
    """ONNX nodes on tensors of shape (slices, channels, y, z).

    Weights are stored as torch names and shapes them. The nodes that rearrange them have only
    constant inputs, so they run once, when the file is loaded.
    """

    def __init__(self, network: UNet, slices: int) -> None:
        self.slices = slices
        self.names = {module: name for name, module in network.named_modules()}
        self.nodes: list[onnx.NodeProto] = []
        self.constants = [
            numpy_helper.from_array(values.contiguous().numpy(), name)
            for name, values in network.state_dict().items()
        ]

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f'{operator}{len(self.nodes)}'
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def reshape(self, tensor: str, *shape: int) -> str:
        return self.add('Reshape', tensor, np.array(shape))

    def layers(self, block: nn.Module, features: str) -> str:
        for layer in block.modules():
            if isinstance(layer, Layer):
                features = self.add('Relu', self.convolve(layer.conv, features))
        return features

    def convolve(self, conv: Any, features: str) -> str:
        (depth, *kernel), (stride, *strides) = conv.kernel_size, conv.stride
        margin, *margins = conv.padding
        if depth > 1:
            padded = self.add('Pad', features, np.array([margin, 0, 0, 0] * 2))
            neighbours = np.arange(0, self.slices, stride)[:, None] + np.arange(depth)
            self.slices = len(neighbours)
            features = self._join(self.add('Gather', padded, neighbours), depth * conv.in_channels)
        name = self.names[conv]
        weight = self.add('Transpose', f'{name}.weight', perm=[0, 2, 1, 3, 4])
        weight = self.reshape(weight, conv.out_channels, -1, *kernel)
        return self.add(
            'Conv', features, weight, f'{name}.bias', strides=strides, pads=margins * 2
        )

    def double(self, features: str) -> str:
        larger = self.add('Resize', features, '', np.array([1, 1, 2, 2], np.float32), **_NEAREST)
        self.slices *= 2
        return self.add('Gather', larger, np.arange(self.slices) // 2)

    def classify(self, last: nn.ConvTranspose3d, features: str) -> str:
        """Apply the last layer, and put its channels before the slices."""
        name = self.names[last]
        weight = self.add('Transpose', f'{name}.weight', perm=[1, 0, 2, 3, 4])
        weight = self.reshape(weight, -1, last.in_channels, 1, 1)
        logits = self.add('Conv', features, weight, f'{name}.bias')
        return self.add('Transpose', logits, perm=[1, 0, 2, 3])

    def _join(self, stacked: str, channels: int) -> str:
        """Merge the axes of neighbours and channels."""
        plane = self.add('Shape', stacked, start=3)
        shape = self.add('Concat', np.array([self.slices, channels]), plane, axis=0)
        return self.add('Reshape', stacked, shape)

    def _constant(self, values: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(values, f'constant{len(self.constants)}'))
        return self.constants[-1].name


_NEAREST = {
    'mode': 'nearest',
    'coordinate_transformation_mode': 'asymmetric',
    'nearest_mode': 'floor',
}
