"""Calibration, chance, folds and sampling."""
