"""The test of a simulation against a formula, which chapter 1 shows and later pages import."""

import numpy as np
from numpy.typing import ArrayLike


def within_error(values: ArrayLike, target: float = 0) -> bool:
    """Say whether the mean of independent values is within four standard errors of a target."""
    values = np.asarray(values, dtype=float)
    se = values.std() / np.sqrt(len(values))
    return bool(abs(values.mean() - target) < 4 * se)
