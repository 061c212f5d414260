"""Typical brightness of each tissue class."""

from hipseg_bids.training.sources import Tissue

BRIGHTNESS = {  # in a T1w, a T2w and a FLAIR
    Tissue.AIR: (0.00, 0.00, 0.00),
    Tissue.BONE: (0.10, 0.06, 0.06),
    Tissue.MARROW: (0.70, 0.35, 0.45),
    Tissue.MUSCLE: (0.55, 0.22, 0.35),
    Tissue.SKIN: (0.95, 0.50, 0.70),
    Tissue.EYE: (0.20, 0.95, 0.12),
    Tissue.FLUID: (0.22, 0.95, 0.14),
    Tissue.VENTRICLE: (0.20, 1.00, 0.12),
    Tissue.CHOROID: (0.45, 0.70, 0.70),
    Tissue.CORTEX: (0.62, 0.48, 0.80),
    Tissue.CEREBELLUM: (0.65, 0.46, 0.78),
    Tissue.HIPPOCAMPUS: (0.62, 0.50, 0.84),
    Tissue.AMYGDALA: (0.62, 0.48, 0.82),
    Tissue.STRIATUM: (0.76, 0.40, 0.70),
    Tissue.THALAMUS: (0.84, 0.37, 0.66),
    Tissue.BRAINSTEM: (0.92, 0.33, 0.60),
    Tissue.WHITE: (1.00, 0.32, 0.60),
}
T1_MEANS, T2_MEANS, FLAIR_MEANS = zip(*(BRIGHTNESS[tissue] for tissue in Tissue), strict=True)
