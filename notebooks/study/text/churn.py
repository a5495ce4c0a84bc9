"""Churn among fits to disjoint samples. Labels are samples × seeds × test rows.

Pairs of fits share fits, so they are not independent. Samples are, and each standard error comes
from leaving out one sample at a time. It holds the test rows fixed; `change_by_text` does not.
"""

from collections.abc import Callable

import numpy as np

from stability.inference.diagnose import forecast_with_seeds
from study.statistics.standard_errors import Estimate, mean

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


def samples_part(labels: np.ndarray) -> float:
    """Return the sample's part of the churn, by step 4 of chapter 5."""
    return between_retrains(labels) - between_seeds(labels)


def forced_by_class_shares(labels: np.ndarray) -> float:
    """Return the least churn between retrains, given how often each fit predicts each class."""
    shares = np.stack([np.mean(labels == label, axis=2) for label in np.unique(labels)])
    gaps = np.abs(shares[:, :, None, :, None] - shares[:, None, :, None, :]).sum(axis=0) / 2
    return float(gaps[~np.eye(len(labels), dtype=bool)].mean())


def forecast_change(labels: np.ndarray, n_seeds: float) -> float:
    """Forecast, by chapter 5, how averaging so many seeds changes the churn between retrains."""
    both = between_retrains(labels)
    return float(forecast_with_seeds(both, between_seeds(labels), n_seeds) - both)


def beyond_calming(labels: np.ndarray, plain: np.ndarray) -> float:
    """Return an arm's churn between retrains, less chapter 5's forecast if it only calms seeds."""
    fixed_ratio = np.cos(np.pi * between_retrains(plain)) / np.cos(np.pi * between_seeds(plain))
    correlation = fixed_ratio * np.cos(np.pi * between_seeds(labels))
    forecast = np.arccos(np.clip(correlation, -1, 1)) / np.pi
    return float(between_retrains(labels) - forecast)


def jackknife(statistic: Statistic, labels: np.ndarray, less: np.ndarray | None = None) -> Estimate:
    """Estimate a statistic in points, or its paired change from that of other fits."""

    def of(samples: np.ndarray) -> float:
        return statistic(labels[samples]) - (0 if less is None else statistic(less[samples]))

    samples = np.arange(len(labels))
    left_out = np.array([of(np.delete(samples, k)) for k in samples])
    se = np.sqrt((len(samples) - 1) * left_out.var())
    return Estimate(of(samples), float(se)).scaled(100)


def change_by_text(labels: np.ndarray, less: np.ndarray) -> Estimate:
    """Estimate a paired change in churn between retrains, with the error due to the test rows."""
    paired = less[: len(labels)]
    changes = [
        between_retrains(labels[..., [text]]) - between_retrains(paired[..., [text]])
        for text in range(labels.shape[-1])
    ]
    return mean(np.array(changes)).scaled(100)


def _by_pair_of_samples(labels: np.ndarray) -> np.ndarray:
    differ = labels[:, None, :, None] != labels[None, :, None, :]
    return differ.mean(axis=(2, 3, 4))
