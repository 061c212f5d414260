"""Typical brightness of each tissue class."""

from hipseg_bids.training.sources import Tissue

BRIGHTNESS = {  # in a T1w, and in a T2w
    Tissue.AIR: (0.00, 0.00),
    Tissue.BONE: (0.10, 0.06),
    Tissue.MARROW: (0.70, 0.35),
    Tissue.MUSCLE: (0.55, 0.22),
    Tissue.SKIN: (0.95, 0.50),
    Tissue.EYE: (0.20, 0.95),
    Tissue.FLUID: (0.22, 0.95),
    Tissue.VENTRICLE: (0.20, 1.00),
    Tissue.CHOROID: (0.45, 0.70),
    Tissue.CORTEX: (0.62, 0.50),
    Tissue.CEREBELLUM: (0.65, 0.48),
    Tissue.HIPPOCAMPUS: (0.62, 0.52),
    Tissue.AMYGDALA: (0.62, 0.50),
    Tissue.STRIATUM: (0.76, 0.41),
    Tissue.THALAMUS: (0.84, 0.38),
    Tissue.BRAINSTEM: (0.92, 0.33),
    Tissue.WHITE: (1.00, 0.32),
}
T1_MEANS, T2_MEANS = zip(*(BRIGHTNESS[tissue] for tissue in Tissue), strict=True)
