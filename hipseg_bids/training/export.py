"""Write a network as ONNX, and read it back.

ONNX Runtime has fast kernels for 2D convolutions only. The graph therefore treats the first axis
of a volume as a batch of slices, and convolves across them by Winograd's method. Where that gains
nothing, it joins each slice's neighbours along the channels.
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
from hipseg_bids.training.winograd import tile_size, tiling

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
    state = network.fold().state_dict()
    network.load_state_dict({name: torch.tensor(stored[name]) for name in state})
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
        self.filters: dict[str, tuple[str, str]] = {}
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
        if conv.kernel_size[0] == 1:
            return self._convolve_planes(conv, features)
        if conv.stride[0] == 1 and conv.in_channels > 1:
            return self._convolve_tiles(conv, features, range(self.slices))
        centres = np.arange(0, self.slices, conv.stride[0])
        self.slices = len(centres)
        return self._convolve_planes(conv, self._neighbours(conv, features, centres))

    def double(self, features: str) -> str:
        larger = self.add('Resize', features, '', np.array([1, 1, 2, 2], np.float32), **_NEAREST)
        self.slices *= 2
        return self.add('Gather', larger, np.arange(self.slices) // 2)

    def finish(self, block: Any, last: nn.ConvTranspose3d, features: str) -> str:
        """Apply the finest block and the last layer, and put the channels before the slices.

        This is done a few slices at a time, which then stay in the processor's cache.
        """
        (layer,), name = block, self.names[last]
        weight = self.add('Transpose', f'{name}.weight', perm=[1, 0, 2, 3, 4])
        weight, slabs = self.reshape(weight, -1, last.in_channels, 1, 1), []
        size = tile_size(self.slices)
        for start in range(0, self.slices, size):
            slab = self._convolve_tiles(layer.conv, features, range(start, start + size))
            slabs.append(self.add('Conv', self.add('Relu', slab), weight, f'{name}.bias'))
        return self.add('Transpose', self.add('Concat', *slabs, axis=0), perm=[1, 0, 2, 3])

    def _neighbours(self, conv: Any, features: str, centres: np.ndarray) -> str:
        """Join each of the slices ``centres`` with its two neighbours, along the channels."""
        padded = self.add('Pad', features, np.array([1, 0, 0, 0] * 2))
        stacked = self.add('Gather', padded, centres[:, None] + np.arange(3))
        return self._as_planes(stacked, len(centres), 3 * conv.in_channels, like=features)

    def _as_planes(self, tensor: str, slices: int, channels: int, like: str) -> str:
        plane = self.add('Shape', like, start=2)
        return self.add(
            'Reshape', tensor, self.add('Concat', np.array([slices, channels]), plane, axis=0)
        )

    def _mix(self, matrix: np.ndarray, tensor: str) -> str:
        """Give the weighted sums of the tensor's equal parts, one for each row of ``matrix``."""
        return self.add(
            'MatMul', matrix.astype(np.float32), self.reshape(tensor, matrix.shape[1], -1)
        )

    def _convolve_tiles(self, conv: Any, features: str, slab: range) -> str:
        """Give the slices ``slab`` of a convolution, in half of the usual multiplications."""
        tiles = tiling(len(slab))
        groups = len(tiles.taps)
        first, stop = max(slab.start - 1, 0), min(slab.stop + 1, self.slices)
        near = features
        if stop - first < self.slices:
            near = self.add('Slice', features, np.array([first]), np.array([stop]))
        mixed = self._mix(tiles.inputs[:, first - slab.start + 1 : stop - slab.start + 1], near)
        mixed = self._as_planes(mixed, -1, groups * conv.in_channels, like=features)
        weight, bias = self._tile_filters(conv, tiles.taps)
        products = self.add('Conv', mixed, weight, bias, group=groups, pads=[1] * 4)
        return self._as_planes(
            self._mix(tiles.outputs, products), -1, conv.out_channels, like=features
        )

    def _tile_filters(self, conv: Any, taps: np.ndarray) -> tuple[str, str]:
        """Give the weight and bias of a tile's products, which a convolution's slabs share."""
        name = self.names[conv]
        if name not in self.filters:
            weight = self._mix(taps, self.add('Transpose', f'{name}.weight', perm=[2, 0, 1, 3, 4]))
            self.filters[name] = (
                self.reshape(weight, -1, conv.in_channels, 3, 3),
                self.reshape(self._mix(np.eye(len(taps), 1), f'{name}.bias'), -1),
            )
        return self.filters[name]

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
