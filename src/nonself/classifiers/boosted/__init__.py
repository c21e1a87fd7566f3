"""`ImmuneClassifier` and its parts."""
