"""A network that has seen only synthetic contrasts, and so takes any contrast."""

from __future__ import annotations

from hipseg_bids.imaging.boxes import Box
from hipseg_bids.segmenters.in_boxes import BoxSegmenter, Opinion, view_with_network


class Synth(BoxSegmenter):
    name = 'synth'
    data_file = 'synth.onnx'
    contrasts = ('T1w', 'T2w', 'FLAIR')
    trained_on = ('IXI', 'Decathlon', 'SynthSeg-maps')
    descends_from = ('dlmuse', 'hipnet')
    description = (
        'synth labelled hippocampus and amygdala at 1 mm with a 3D U-Net trained only on '
        'label maps and T1w scans painted in varied contrasts, after Billot et al. (2023).'
    )
    citations = (
        'Billot B et al. (2023). SynthSeg: segmentation of brain MRI scans of any contrast and '
        'resolution without retraining. Med Image Anal 86:102789.',
    )

    def label_box(self, box: Box, threads: int = 1) -> Opinion:
        (hippocampus, amygdala, *_), affine = view_with_network(self.weights, box, threads)
        return Opinion(affine, hippocampus, amygdala)


SEGMENTER = Synth()
