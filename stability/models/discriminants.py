"""Linear discriminants along a path of ridge penalties, with leave-one-out scores in closed form.

With class means m_k and within-class covariance S, the score of class k at x is
−½ (x − m_k)ᵀ (S + λI)⁻¹ (x − m_k), less the part that all classes share. Scores leave the
classes' shares out, so that they can be averaged and rescaled before those are added.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

#: Keeps a penalty above zero when the features do not vary within classes.
MIN_SCATTER = 1e-6


class Discriminant(NamedTuple):
    """Scores ``features @ coef + intercept``, as rows × classes, and how far to trust them."""

    coef: np.ndarray
    intercept: np.ndarray
    #: Each training row's scores from a fit to the other rows, at the same penalty.
    held_out: np.ndarray
    degrees_of_freedom: float


def class_means(features: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return classes × features. ``y`` holds class indices, and every class occurs."""
    counts = np.bincount(y)
    return (y == np.arange(len(counts))[:, None]) @ features / counts[:, None]


def path(features: np.ndarray, y: np.ndarray, strengths: Sequence[float]) -> Iterator[Discriminant]:
    """Fit one discriminant for each strength, with λ = strength × trace(S) / rows."""
    n, own = len(y), (np.arange(len(y)), y)
    centre, means = features.mean(axis=0), class_means(features, y)
    residuals = features - means[y]
    if features.shape[1] > n:  # the rows span fewer directions, and only those matter
        span = np.linalg.qr((features - centre).T)[0]
        within = residuals @ span
        variances, turn = np.linalg.eigh(within.T @ within / n)
        axes = span @ turn
    else:
        variances, axes = np.linalg.eigh(residuals.T @ residuals / n)
    variances = variances.clip(0)
    # On the covariance's own axes, each inverse is a division.
    means, residuals = (means - centre) @ axes, residuals @ axes
    squares = residuals**2
    # Leaving a row out stretches its residual by this much. A class of one keeps its mean.
    sizes = np.bincount(y).clip(2)[y, None]
    stretch = sizes / (sizes - 1)

    for strength in strengths:
        inverse = 1 / (variances + strength * max(variances.sum(), MIN_SCATTER) / n)
        weights = (means * inverse).T
        between, along = means @ weights, residuals @ weights
        lengths, leverage = np.diag(between), (squares @ inverse)[:, None]
        # The row's residual, dotted with its offset from each mean; then its squared distances.
        overlap = leverage + along[own][:, None] - along
        distances = 2 * overlap - leverage + (lengths[:, None] + lengths - 2 * between)[y]
        # Sherman and Morrison's formula takes the row out of the covariance.
        kept = 1 - stretch * leverage / n
        distances += stretch / n * overlap**2 / kept
        distances[own] = (stretch**2 * leverage / kept)[:, 0]

        coef = axes @ weights
        held_out = (distances.mean(axis=1, keepdims=True) - distances) / 2
        yield Discriminant(coef, -centre @ coef - lengths / 2, held_out, variances @ inverse)
