"""The master scale: a grade for each probability of failing within a year."""

import numpy as np

# Grade 1 lies below the first bound, and grade 10 from the last one up.
BOUNDS = np.array([0.0005, 0.001, 0.0025, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16])
GRADES = range(1, len(BOUNDS) + 2)


def grade(probability: np.ndarray) -> np.ndarray:
    """Whole numbers, and None where the probability is NaN."""
    places = np.where(np.isnan(probability), len(GRADES), BOUNDS.searchsorted(probability, "right"))
    return np.array([*GRADES, None], dtype=object)[places]


def describe_grade(number: int) -> str:
    low, high = (f"{100 * bound:g}%" for bound in np.r_[0, BOUNDS, 1][number - 1 : number + 1])
    if number == GRADES[0]:
        return f"under {high}"
    return f"{low} or more" if number == GRADES[-1] else f"{low} to {high}"
