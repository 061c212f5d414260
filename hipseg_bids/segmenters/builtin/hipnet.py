"""The headline segmenter: a small 3D network for T1w scans."""

from __future__ import annotations

from types import MappingProxyType

from hipseg_bids.imaging.boxes import Box
from hipseg_bids.segmenters.in_boxes import BoxSegmenter, Opinion, view_with_network


class Hipnet(BoxSegmenter):
    name = 'hipnet'
    data_file = 'hipnet.onnx'
    description = (
        'hipnet labelled hippocampus, its head and body, and amygdala at 1 mm with a 3D U-Net '
        'trained on IXI scans with automatic DLMUSE labels, on the Medical Segmentation '
        'Decathlon and on synthetic images, with simulated atrophy and lesions. The odds of '
        'hippocampus were then lowered in voxels that were much darker than grey matter.'
    )
    citations = (
        'Antonelli M et al. (2022). The Medical Segmentation Decathlon. Nat Commun 13:4128.',
    )
    trained_on: tuple[str, ...] = ('IXI', 'Decathlon', 'SynthSeg-maps')
    descends_from: tuple[str, ...] = ('dlmuse',)
    parts = MappingProxyType(
        {('L', 'head'): 101, ('L', 'body'): 102, ('R', 'head'): 201, ('R', 'body'): 202}
    )

    def label_box(self, box: Box, threads: int = 1) -> Opinion:
        (hippocampus, amygdala, anterior, *_), affine = view_with_network(
            self.weights, box, threads
        )
        return Opinion(affine, hippocampus, amygdala, anterior)


SEGMENTER = Hipnet()
