"""Whether scores have been matched with the right class."""

import numpy as np

#: Scores are reversed if they are worse than chance by so many standard errors.
CLEARLY = 3


def is_reversed(scores: np.ndarray, is_positive: np.ndarray) -> bool:
    """Say whether the positive rows clearly score lower than the others."""
    if np.ptp(scores) == 0 or is_positive.all() or not is_positive.any():
        return False
    correlation = np.corrcoef(scores, is_positive)[0, 1]
    return bool(correlation * np.sqrt(len(scores) - 1) < -CLEARLY)
