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
    n_rows = len(y)
    centre = features.mean(axis=0)
    means = class_means(features, y)
    residuals = features - means[y]
    variances, axes = _within_class_axes(features, residuals)
    # On the covariance's own axes, each inverse is a division.
    means = (means - centre) @ axes
    residuals = residuals @ axes
    squares = residuals**2
    # Leaving a row out stretches its residual by this much. A class of one keeps its mean.
    sizes = np.bincount(y).clip(min=2)[y, None]
    stretch = sizes / (sizes - 1)
    own_class = (np.arange(n_rows), y)  # indexes rows × classes

    for strength in strengths:
        penalty = strength * max(variances.sum(), MIN_SCATTER) / n_rows
        inverse = 1 / (variances + penalty)
        weights = (means * inverse).T
        # Every product, length and distance below is taken through that inverse.
        between = means @ weights  # classes × classes: one mean times another
        along = residuals @ weights  # rows × classes: a residual times a mean
        leverage = (squares @ inverse)[:, None]  # a residual times itself
        lengths = np.diag(between)
        between_means = lengths[:, None] + lengths - 2 * between

        # The row's residual, dotted with its offset from each mean; then its squared distances.
        overlap = leverage + along[own_class][:, None] - along
        distances = 2 * overlap - leverage + between_means[y]
        # Sherman and Morrison's formula takes the row out of the covariance.
        kept = 1 - stretch * leverage / n_rows
        distances += stretch / n_rows * overlap**2 / kept
        distances[own_class] = (stretch**2 * leverage / kept)[:, 0]

        coef = axes @ weights
        yield Discriminant(
            coef=coef,
            intercept=-centre @ coef - lengths / 2,
            held_out=(distances.mean(axis=1, keepdims=True) - distances) / 2,
            degrees_of_freedom=variances @ inverse,
        )


class _Axes(NamedTuple):
    """A covariance's eigenvalues, and its eigenvectors as columns."""

    variances: np.ndarray
    axes: np.ndarray


def _within_class_axes(features: np.ndarray, residuals: np.ndarray) -> _Axes:
    n_rows, n_features = features.shape
    if n_features > n_rows:  # the rows span fewer directions, and only those matter
        span = np.linalg.qr((features - features.mean(axis=0)).T).Q
        within = residuals @ span
        variances, turn = np.linalg.eigh(within.T @ within / n_rows)
        axes = span @ turn
    else:
        variances, axes = np.linalg.eigh(residuals.T @ residuals / n_rows)
    return _Axes(variances.clip(min=0), axes)
