"""Models of failure."""
