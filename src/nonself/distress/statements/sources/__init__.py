"""From a path or a frame to one reading of its items."""
