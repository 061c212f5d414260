"""Reading images, grids, resampling, locating and registration."""
