"""The 3D U-Net behind every model, built only from operations that are fast on a CPU."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import interpolate
from torch.nn.utils import fuse_conv_bn_eval


@dataclass(frozen=True)
class Design:
    """The shape of a U-Net.

    Attributes
    ----------
    widths
        The channels of each level. Multiples of 16 fill a processor's vector registers.
    stride
        With 2, the finest level has half the input's resolution.
    zoom
        With 2, each cell of the finest level gives eight voxels of the output.
    split
        Whether the finest level's convolutions, which take most of the time, are split into one
        within slices and one across them. It needs a stride of 2.
    """

    widths: tuple[int, ...]
    stride: int = 1
    zoom: int = 1
    split: bool = False


class UNet(nn.Module):
    """Strided convolutions down, nearest upsampling and added skips."""

    def __init__(self, design: Design, outputs: int) -> None:
        super().__init__()
        widths, split = design.widths, design.split
        top, steps = widths[0], list(pairwise(widths))
        stem = Layer(1, top, (4, 4, 4) if split else (3, 3, 3), design.stride)
        self.first = nn.Sequential(stem, *(_split_layers(top) if split else ()))
        self.down = nn.ModuleList(
            nn.Sequential(Layer(fine, coarse, stride=2), Layer(coarse, coarse))
            for fine, coarse in steps
        )
        self.bottom = Layer(widths[-1], widths[-1])
        self.narrow = nn.ModuleList(nn.Conv3d(coarse, fine, 1) for fine, coarse in steps[::-1])
        self.up = nn.ModuleList(nn.Sequential(Layer(fine, fine)) for fine in widths[-2:0:-1])
        self.up.append(nn.Sequential(*(_split_layers(top) if split else [Layer(top, top)])))
        self.last = nn.ConvTranspose3d(top, outputs, design.zoom, design.zoom)

    def forward(self, image: Tensor) -> Tensor:
        features, skips = self.first(image), []
        for down in self.down:
            skips.append(features)
            features = down(features)
        features = self.bottom(features)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = up(interpolate(narrow(features), scale_factor=2.0) + skips.pop())
        return self.last(features)

    def fold(self) -> UNet:
        """Merge each batch normalisation into its convolution, in place."""
        for layer in self.eval().modules():
            if isinstance(layer, Layer) and isinstance(layer.norm, nn.BatchNorm3d):
                layer.conv, layer.norm = fuse_conv_bn_eval(layer.conv, layer.norm), nn.Identity()
        return self


class Layer(nn.Module):
    """A convolution, batch normalisation and ReLU."""

    def __init__(
        self, inputs: int, outputs: int, kernel: tuple[int, int, int] = (3, 3, 3), stride: int = 1
    ) -> None:
        super().__init__()
        x, y, z = ((size - 1) // 2 for size in kernel)
        self.conv = nn.Conv3d(inputs, outputs, kernel, stride, (x, y, z), bias=False)
        self.norm: nn.Module = nn.BatchNorm3d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.conv(features)).relu_()


def _split_layers(width: int) -> list[Layer]:
    return [Layer(width, width, (1, 3, 3)), Layer(width, width, (3, 1, 1))]
