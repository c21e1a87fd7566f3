"""`ClassifierSystem` and its parts."""
