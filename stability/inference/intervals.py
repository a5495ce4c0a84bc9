"""Intervals for bounded metrics, and for their differences, from estimated variances.

A normal interval fails where an audit needs it most: in a small group with few flips. So each
metric is treated as a proportion with an effective sample size, as Korn and Graubard (1998) do for
surveys, and two intervals are combined into one for a difference as in Zou and Donner (2008).
"""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, betaincinv, ndtri, stdtrit

ALPHA = 0.05
#: The standard errors in a normal interval's margin: about 1.96.
Z = -ndtri(ALPHA / 2)
#: The weight of an imaginary row at the far end of the range. It gives a width to an interval
#: whose rows all agree, and fades as real variation appears.
PRIOR_WEIGHT = 0.1

Count = TypeVar("Count", float, np.ndarray)


class Moments(NamedTuple):
    """Arrays of one shape: estimates, and what is known of their errors."""

    value: np.ndarray
    variance: np.ndarray
    degrees_of_freedom: np.ndarray
    #: The number of independent units behind each estimate.
    support: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray

    def select(self, which: int | slice | np.ndarray) -> "Moments":
        """Index every array alike."""
        return Moments._make(field[which] for field in self)


class Limits(NamedTuple):
    """The ends of some intervals."""

    low: np.ndarray
    high: np.ndarray


def effective_count(n_rows: Count, squared_sizes: Count) -> Count:
    """Count units from the sum of their sizes' squares. Unequal ones are worth fewer."""
    return n_rows**2 / squared_sizes


def unit_freedom(n_units: np.ndarray) -> np.ndarray:
    """Return the degrees of freedom of a variance between units, kept above zero."""
    return np.maximum(n_units - 1, 1e-3)


def scaled_deviations(draws: np.ndarray) -> np.ndarray:
    """Centre the draws along axis 1, so scaled that their squares sum to their mean's variance."""
    n = draws.shape[1]
    return (draws - draws.mean(axis=1, keepdims=True)) / np.sqrt(n * (n - 1))


def satterthwaite(
    from_units: np.ndarray, from_resamples: np.ndarray, n_units: np.ndarray, n_resamples: int
) -> np.ndarray:
    """Return the degrees of freedom of a sum of two variances, U from n units and S from R draws.

    Satterthwaite's rule gives (U + S)² / (U² / (n − 1) + S² / (R − 1)). It is computed from S's
    share of the sum, so that no variance at all gives n − 1.
    """
    variance = from_units + from_resamples
    share = from_resamples / np.where(variance > 0, variance, 1)
    return 1 / ((1 - share) ** 2 / unit_freedom(n_units) + share**2 / max(n_resamples - 1, 1))


def interval(moments: Moments, alpha: float = ALPHA) -> Limits:
    """Return the lower and upper limits. With one unit, they are the metric's whole range."""
    width = moments.highest - moments.lowest
    rate = np.clip((moments.value - moments.lowest) / width, 0, 1)
    n = moments.support
    tail = alpha / 2

    # The effective size is that of a sample of coin flips whose rate would vary as much. It
    # shrinks further when the variance is itself uncertain, by the ratio of z to t.
    observed_spread = n**2 * moments.variance / width**2 + PRIOR_WEIGHT
    coin_spread = n * rate * (1 - rate) + PRIOR_WEIGHT
    z_over_t = ndtri(tail) / stdtrit(moments.degrees_of_freedom, tail)
    size = n / (observed_spread / coin_spread) * z_over_t**2

    # Clopper and Pearson's interval for that sample.
    successes = size * rate
    failures = size * (1 - rate)
    low = np.where(successes > 0, betaincinv(successes, failures + 1, tail), 0)
    high = np.where(failures > 0, betaincinv(successes + 1, failures, 1 - tail), 1)
    return Limits(
        low=np.minimum(moments.lowest + width * low, moments.value),
        high=np.maximum(moments.lowest + width * high, moments.value),
    )


def with_limits(moments: Moments) -> dict[str, np.ndarray]:
    """Return the columns ``value``, ``low`` and ``high``."""
    low, high = interval(moments)
    return {"value": moments.value, "low": low, "high": high}


def difference_interval(
    first: Moments, second: Moments, covariance: np.ndarray, alpha: float = ALPHA
) -> Limits:
    """Return limits for first − second, keeping the skew of each."""
    scale = np.sqrt(first.variance * second.variance)
    correlation = np.clip(covariance / np.where(scale > 0, scale, np.inf), -1, 1)

    def combined(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Add two margins as correlated standard errors add in a difference."""
        return np.sqrt((a - b) ** 2 + 2 * (1 - correlation) * a * b)

    # The difference is lowest when the first is low and the second is high.
    first_low, first_high = interval(first, alpha)
    second_low, second_high = interval(second, alpha)
    below = combined(first.value - first_low, second_high - second.value)
    above = combined(first_high - first.value, second.value - second_low)
    difference = first.value - second.value
    width = first.highest - first.lowest
    return Limits(
        low=np.maximum(difference - below, -width), high=np.minimum(difference + above, width)
    )


def median_interval(values: ArrayLike) -> tuple[float, float, float]:
    """Return the median of independent values, and two of them that bound it.

    The interval covers at least 95% of the time whatever their distribution, given six or more.
    """
    ordered = np.sort(np.asarray(values, dtype=float))
    n = len(ordered)
    # The median is under the k-th value, from 0, if at most k values fall under the median.
    chance_of_missing = bdtr(np.arange(n), n, 0.5)
    outside = max(int(np.sum(chance_of_missing <= ALPHA / 2)) - 1, 0)
    return float(np.median(ordered)), float(ordered[outside]), float(ordered[-1 - outside])


def angle(values: np.ndarray, lowest: float | np.ndarray) -> np.ndarray:
    """Put a metric that runs from ``lowest`` to 1 on the arcsine scale.

    There, the margin of a rate does not depend on its size, and falls as the root of the rows.
    """
    return np.arcsin(np.sqrt(np.clip((values - lowest) / (1 - lowest), 0, 1)))


def bonferroni_stretch(n_comparisons: int) -> float:
    """Return how many times wider some 95% intervals must be, for all to hold together."""
    return -ndtri(ALPHA / 2 / max(n_comparisons, 1)) / Z


def widened(value: np.ndarray, limit: np.ndarray, n_comparisons: int, lowest: float) -> np.ndarray:
    """Move one end of some 95% intervals out, so that all hold together, by Bonferroni's rule.

    It stretches the margin as an `angle`, and so needs only what a saved result keeps.
    """
    centre = angle(value, lowest)
    moved = centre + bonferroni_stretch(n_comparisons) * (angle(limit, lowest) - centre)
    return lowest + (1 - lowest) * np.sin(np.clip(moved, 0, np.pi / 2)) ** 2
