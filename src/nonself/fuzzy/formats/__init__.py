"""Fuzzy systems in FIS and FCL files."""
