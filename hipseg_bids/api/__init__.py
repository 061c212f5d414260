"""The functions that programs call as ``hipseg_bids.segment`` and ``hipseg_bids.load``."""
