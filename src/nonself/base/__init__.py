"""What every estimator, detector and classifier shares."""
