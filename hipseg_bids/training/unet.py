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
        With 2, the finest level and the output have half the input's resolution.
    """

    widths: tuple[int, ...]
    stride: int = 1


class UNet(nn.Module):
    """Strided convolutions down, nearest upsampling and added skips."""

    def __init__(self, design: Design, outputs: int) -> None:
        super().__init__()
        widths = design.widths
        top, steps = widths[0], list(pairwise(widths))
        self.first = nn.Sequential(Layer(1, top, design.stride))
        self.down = nn.ModuleList(
            nn.Sequential(Layer(fine, coarse, stride=2), Layer(coarse, coarse))
            for fine, coarse in steps
        )
        self.bottom = Layer(widths[-1], widths[-1])
        self.narrow = nn.ModuleList(nn.Conv3d(coarse, fine, 1) for fine, coarse in steps[::-1])
        self.up = nn.ModuleList(nn.Sequential(Layer(fine, fine)) for fine, _ in steps[::-1])
        self.last = nn.ConvTranspose3d(top, outputs, 1)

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

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv3d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.norm: nn.Module = nn.BatchNorm3d(outputs, momentum=0.03)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.conv(features)).relu_()
