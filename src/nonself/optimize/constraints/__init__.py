"""Search under constraints, for any of the methods."""
