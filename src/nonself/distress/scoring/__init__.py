"""Ratios and the published scores."""
