"""Comparing and validating models of failure."""
