"""Makes every model and prior in :mod:`hipseg_bids.data`; needs the ``train`` extra."""
