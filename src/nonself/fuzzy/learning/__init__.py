"""Fuzzy rules learned from data."""
