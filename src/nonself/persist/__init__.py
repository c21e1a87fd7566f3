"""Model files, their migrations, and atomic writes."""
