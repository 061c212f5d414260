"""What the locating network sees and gives; training and inference both follow this."""

from hipseg_bids.imaging.grids import Grid

COARSE_MM = 4.0  # scans are block-averaged to this before they are sampled
INPUT_GRID = Grid.centred((48, 48, 48), 5.0)
OUTPUT_GRID = Grid.centred((24, 24, 24), 10.0)
BRAIN_CENTRE_MNI = (0.0, -20.0, 10.0)
COORDINATE_UNIT_MM = 50.0
INTENSITY_LIMIT = 3.0

# Output channels: template x, y and z about the brain's centre, then two logits.
COORDINATES, CRANIUM, TURNED = slice(0, 3), 3, 4
