"""Churn among fits to disjoint samples. Labels are samples × seeds × test rows.

Pairs of fits share fits, so they are not independent. Samples are, and each standard error comes
from leaving out one sample at a time. It holds the test rows fixed.
"""

from collections.abc import Callable

import numpy as np

from stability.inference.diagnose.forecasts import forecast_with_seeds
from stability.study.statistics.standard_errors import Estimate

Statistic = Callable[[np.ndarray], float]


def between_retrains(labels: np.ndarray) -> float:
    """Average the disagreement over all pairs of fits to different samples."""
    disagreement = _by_pair_of_samples(labels)
    return float(disagreement[~np.eye(len(labels), dtype=bool)].mean())


def between_seeds(labels: np.ndarray) -> float:
    """Average it over the pairs of fits to one sample."""
    n_seeds = labels.shape[1]
    if n_seeds == 1:
        return np.nan
    with_self_pairs = _by_pair_of_samples(labels).diagonal().mean()
    return float(with_self_pairs * n_seeds / (n_seeds - 1))


def forecast_change(labels: np.ndarray, n_seeds: float) -> float:
    """Forecast, by chapter 5, how averaging so many seeds changes the churn between retrains."""
    both = between_retrains(labels)
    return float(forecast_with_seeds(both, between_seeds(labels), n_seeds) - both)


def jackknife(statistic: Statistic, labels: np.ndarray, less: np.ndarray | None = None) -> Estimate:
    """Estimate a statistic in points, or its paired change from that of other fits."""

    def of(samples: np.ndarray) -> float:
        return statistic(labels[samples]) - (0 if less is None else statistic(less[samples]))

    samples = np.arange(len(labels))
    left_out = np.array([of(np.delete(samples, k)) for k in samples])
    se = np.sqrt((len(samples) - 1) * left_out.var())
    return Estimate(of(samples), float(se)).scaled(100)


def _by_pair_of_samples(labels: np.ndarray) -> np.ndarray:
    differ = labels[:, None, :, None] != labels[None, :, None, :]
    return differ.mean(axis=(2, 3, 4))
