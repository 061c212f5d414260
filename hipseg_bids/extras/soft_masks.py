"""The headline method's probabilities of the hippocampus, for weighting."""

from __future__ import annotations

from functools import reduce

import numpy as np

from hipseg_bids.extras.base import Extra, Masks, Product, Request
from hipseg_bids.imaging.patches import Patch, common_window
from hipseg_bids.imaging.writing import gzipped_patch, image_files
from hipseg_bids.labels import HIPPOCAMPUS
from hipseg_bids.outputs.names import derivative_name
from hipseg_bids.outputs.record import Part

STEPS = 128  # a power of two, so that one half and one are stored exactly


class SoftMask(Part):
    """The files of one method's probabilities."""

    method: str
    digest: str  # of the mask that goes with them
    files: list[str]


class SoftMasks(Extra[Request, SoftMask]):
    name = 'soft_masks'
    title = 'the probabilities'
    content_type = SoftMask
    follows_masks = True

    def revise(self, content: SoftMask | None, masks: Masks) -> Product[SoftMask] | None:
        """Write the probabilities of a method that has just run, or keep those that it had.

        As their name says, they stay that method's own if a person corrects its mask.
        """
        method, scan = masks.record.best_method, masks.scan
        digest, found = masks.record.mask_digests()[method], masks.results[method].segmentation
        if found and found.probabilities:
            name = derivative_name(masks.source, 'probseg.nii.gz', seg=method, label=HIPPOCAMPUS)
            steps = in_steps(list(found.probabilities.values()))
            sidecar = {
                'Sources': [masks.source.uri],
                'Method': method,
                'MethodVersion': masks.results[method].version,
            }
            image = gzipped_patch(steps, scan.grid.shape, scan.header, 1 / STEPS)
            files = image_files(name, image, sidecar)
            return Product(SoftMask(method, digest, list(files)), files)
        if content and (content.method, content.digest) == (method, digest):
            return Product(content, kept_files=content.files)
        return None


def in_steps(sides: list[Patch]) -> Patch:
    """Join probabilities in one image of bytes, where those above one half stay above it."""
    window = common_window(sides)
    steps = []
    for side in sides:
        scaled = np.rint(side.data * np.float32(STEPS)).astype(np.uint8)
        scaled += (scaled == STEPS // 2) & (side.data > 0.5)
        steps.append(Patch(scaled, side.window).within(window))
    return Patch(reduce(np.maximum, steps), window)


EXTRA = SoftMasks()
