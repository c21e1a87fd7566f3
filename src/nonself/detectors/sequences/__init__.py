"""Negative selection on strings and token lists."""
