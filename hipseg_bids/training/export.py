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
SLAB_SLICES = 4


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
        features = graph.add('Add', graph.double(graph.convolve(narrow, features)), skips.pop())
        if skips:
            features = graph.layers(up, features)
    output = graph.finish(network.up[-1], network.last, features)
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
        if conv.kernel_size[0] > 1:
            centres = np.arange(0, self.slices, conv.stride[0])
            self.slices = len(centres)
            features = self._neighbours(conv, self._padded(features), centres)
        return self._convolve_planes(conv, features)

    def double(self, features: str) -> str:
        larger = self.add('Resize', features, '', np.array([1, 1, 2, 2], np.float32), **_NEAREST)
        self.slices *= 2
        return self.add('Gather', larger, np.arange(self.slices) // 2)

    def finish(self, block: Any, last: nn.ConvTranspose3d, features: str) -> str:
        """Apply the finest block and the last layer, and put the channels before the slices.

        This is done a few slices at a time, which then stay in the processor's cache.
        """
        (layer,), name, padded = block, self.names[last], self._padded(features)
        weight = self.add('Transpose', f'{name}.weight', perm=[1, 0, 2, 3, 4])
        weight, slabs = self.reshape(weight, -1, last.in_channels, 1, 1), []
        for centres in np.array_split(np.arange(self.slices), self.slices // SLAB_SLICES):
            joined = self._neighbours(layer.conv, padded, centres)
            slab = self.add('Relu', self._convolve_planes(layer.conv, joined))
            slabs.append(self.add('Conv', slab, weight, f'{name}.bias'))
        return self.add('Transpose', self.add('Concat', *slabs, axis=0), perm=[1, 0, 2, 3])

    def _padded(self, features: str) -> str:
        return self.add('Pad', features, np.array([1, 0, 0, 0] * 2))

    def _neighbours(self, conv: Any, padded: str, centres: np.ndarray) -> str:
        """Join each of the slices ``centres`` with its two neighbours, along the channels."""
        stacked = self.add('Gather', padded, centres[:, None] + np.arange(3))
        plane = self.add('Shape', stacked, start=3)
        shape = self.add('Concat', np.array([len(centres), 3 * conv.in_channels]), plane, axis=0)
        return self.add('Reshape', stacked, shape)

    def _convolve_planes(self, conv: Any, features: str) -> str:
        name = self.names[conv]
        weight = self.add('Transpose', f'{name}.weight', perm=[0, 2, 1, 3, 4])
        weight = self.reshape(weight, conv.out_channels, -1, *conv.kernel_size[1:])
        strides, pads = conv.stride[1:], conv.padding[1:] * 2
        return self.add('Conv', features, weight, f'{name}.bias', strides=strides, pads=pads)

    def _constant(self, values: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(values, f'constant{len(self.constants)}'))
        return self.constants[-1].name


_NEAREST = {
    'mode': 'nearest',
    'coordinate_transformation_mode': 'asymmetric',
    'nearest_mode': 'floor',
}
