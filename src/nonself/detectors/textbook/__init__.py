"""The published detectors, as their papers give them."""
