"""Intervals for bounded metrics, and for their differences, from estimated variances.

A normal interval fails where an audit needs it most: in a small group with few flips. So each
metric is treated as a proportion with an effective sample size, as Korn and Graubard (1998) do for
surveys, and two intervals are combined into one for a difference as in Zou and Donner (2008).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

ALPHA = 0.05
#: The weight of an imaginary row at the far end of the range. It gives a width to an interval
#: whose rows all agree, and fades as real variation appears.
PRIOR_WEIGHT = 0.1


class Moments(NamedTuple):
    """Arrays of one shape: estimates, and what is known of their errors."""

    value: np.ndarray
    variance: np.ndarray
    degrees_of_freedom: np.ndarray
    #: The number of independent units behind each estimate.
    support: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray


def effective_count(sizes: np.ndarray) -> float:
    """Count units of these sizes. Unequal ones are worth fewer than their number."""
    return sizes.sum() ** 2 / (sizes**2).sum()


def interval(moments: Moments, alpha: float = ALPHA) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper limits. With one unit, they are the metric's whole range."""
    width = moments.highest - moments.lowest
    rate = np.clip((moments.value - moments.lowest) / width, 0, 1)
    n, tail = moments.support, alpha / 2
    dispersion = (n**2 * moments.variance / width**2 + PRIOR_WEIGHT) / (
        n * rate * (1 - rate) + PRIOR_WEIGHT
    )
    size = n / dispersion * (ndtri(tail) / stdtrit(moments.degrees_of_freedom, tail)) ** 2
    with_it, without = size * rate, size * (1 - rate)
    low = np.where(with_it > 0, betaincinv(with_it, without + 1, tail), 0)
    high = np.where(without > 0, betaincinv(with_it + 1, without, 1 - tail), 1)
    return (
        np.minimum(moments.lowest + width * low, moments.value),
        np.maximum(moments.lowest + width * high, moments.value),
    )


def difference_interval(
    first: Moments, second: Moments, covariance: np.ndarray, alpha: float = ALPHA
) -> tuple[np.ndarray, np.ndarray]:
    """Return limits for first − second, keeping the skew of each."""
    scale = np.sqrt(first.variance * second.variance)
    correlation = np.clip(covariance / np.where(scale > 0, scale, np.inf), -1, 1)
    first_low, first_high = (abs(limit - first.value) for limit in interval(first, alpha))
    second_low, second_high = (abs(limit - second.value) for limit in interval(second, alpha))

    def margin(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.sqrt((a - b) ** 2 + 2 * (1 - correlation) * a * b)

    difference, width = first.value - second.value, first.highest - first.lowest
    return (
        np.maximum(difference - margin(first_low, second_high), -width),
        np.minimum(difference + margin(first_high, second_low), width),
    )
