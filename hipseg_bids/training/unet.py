"""The 3D U-Net behind every model, built only from operations that are fast on a CPU."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import interpolate


class UNet(nn.Module):
    """Strided convolutions down, nearest upsampling and added skips.

    ``widths`` gives the channels of each level. With a ``stride`` of 2, the output has half the
    input's resolution.
    """

    def __init__(self, widths: Sequence[int], outputs: int, stride: int = 1) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.first = _convolve(1, widths[0], stride)
        self.down = nn.ModuleList(
            nn.Sequential(_convolve(fine, coarse, 2), _convolve(coarse, coarse))
            for fine, coarse in steps
        )
        self.bottom = _convolve(widths[-1], widths[-1])
        self.narrow = nn.ModuleList(nn.Conv3d(coarse, fine, 1) for fine, coarse in steps[::-1])
        self.up = nn.ModuleList(_convolve(fine, fine) for fine, _ in steps[::-1])
        self.last = nn.Conv3d(widths[0], outputs, 1)

    def forward(self, image: Tensor) -> Tensor:
        features, skips = self.first(image), []
        for down in self.down:
            skips.append(features)
            features = down(features)
        features = self.bottom(features)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = up(interpolate(narrow(features), scale_factor=2.0) + skips.pop())
        return self.last(features)


def _convolve(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, 3, stride, padding=1, bias=False),
        nn.BatchNorm3d(outputs),
        nn.ReLU(inplace=True),
    )
