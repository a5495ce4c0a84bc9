"""A value with its standard error or its interval, and the ways in which the study gets one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

N_BOOTSTRAP_DRAWS = 1000
N_HALF_SAMPLES = 200


class Estimate(NamedTuple):
    """A value and its standard error. NaN marks either as undefined."""

    value: float
    se: float

    def scaled(self, factor: float) -> "Estimate":
        """Change the units."""
        return Estimate(self.value * factor, self.se * abs(factor))


def spread(draws: np.ndarray) -> float:
    """Return the standard deviation of the draws that are defined."""
    defined = draws[np.isfinite(draws)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else np.nan


def mean(values: ArrayLike) -> Estimate:
    """Average independent values, leaving out those that are undefined."""
    array = np.asarray(values, dtype=float)
    defined = array[np.isfinite(array)]
    if len(defined) == 0:
        return Estimate(np.nan, np.nan)
    return Estimate(float(defined.mean()), spread(defined) / len(defined) ** 0.5)


def mean_interval(values: ArrayLike) -> tuple[float, float, float]:
    """Return the mean of independent values, and Student's 95% interval for it."""
    value, se = mean(values)
    margin = stdtrit(np.isfinite(values).sum() - 1, 0.975) * se
    return value, value - margin, value + margin


def bootstrap_weights(n_trials: int) -> np.ndarray:
    """Return weights on trials that sum to one: first the equal ones, then each bootstrap draw."""
    equal = np.full(n_trials, 1 / n_trials)
    draws = np.random.default_rng(0).multinomial(n_trials, equal, size=N_BOOTSTRAP_DRAWS) / n_trials
    return np.vstack([equal, draws])


def half_sample_weights(n_trials: int) -> np.ndarray:
    """Return 0/1 weights on trials: first all ones, then random halves.

    A statistic of pooled pairs cannot be bootstrapped, since a trial drawn twice agrees with
    itself. Its spread over random halves (the delete-half jackknife) estimates the same error.
    """
    half = np.tile(np.arange(n_trials) < n_trials // 2, (N_HALF_SAMPLES, 1))
    return np.vstack([np.ones(n_trials), np.random.default_rng(0).permuted(half, axis=1)])


def from_draws(values: np.ndarray) -> Estimate:
    """Summarise a statistic computed under each row of either kind of weights."""
    return Estimate(float(values[0]), spread(values[1:]) if np.isfinite(values[0]) else np.nan)


def bootstrap(statistic: Callable[[np.ndarray], float], per_trial: ArrayLike) -> Estimate:
    """Apply a statistic to the column means of trials × quantities, and bootstrap the trials."""
    values = np.asarray(per_trial, dtype=float)
    means = bootstrap_weights(len(values)) @ values
    return from_draws(np.array([statistic(draw) for draw in means]))
