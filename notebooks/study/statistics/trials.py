"""The original study's paired trials: their three fits, and their scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from stability import metrics
from stability.asking.seeding import spawn_seeds
from stability.fitting.splits import Fit

TEST_SHARE = 0.3
VALIDATION_SHARE = 0.2
TINY = np.finfo(float).tiny


def crossed_fits(
    halves: tuple[np.ndarray, np.ndarray], test: np.ndarray, trial: int, seed: int, validate: bool
) -> list[Fit]:
    """Plan one trial's three fits: A (half 1, seed a), B (half 2, seed b), C (half 1, seed b).

    So A and B differ in sample and seed, A and C in seed alone, and C and B in sample alone.
    """
    first, second = (
        train_test_split(half, test_size=VALIDATION_SHARE, random_state=trial)
        if validate
        else (half, None)
        for half in halves
    )
    a, b = spawn_seeds(2, seed, trial)
    return [
        Fit(train, test, fit_seed, validation)
        for (train, validation), fit_seed in [(first, a), (second, b), (first, b)]
    ]


def paired_trials(n_rows: int, n_trials: int, *, seed: int = 0, validate: bool = True) -> list[Fit]:
    """Plan fits A, B and C for each trial in turn, on a test set and two disjoint halves.

    The splits depend on the trial's number alone, as the original study's do. ``seed`` moves the
    models' seeds.
    """
    plan = []
    for trial in range(n_trials):
        rest, test = train_test_split(np.arange(n_rows), test_size=TEST_SHARE, random_state=trial)
        first, second = train_test_split(rest, test_size=0.5, random_state=2 * trial)
        plan += crossed_fits((first, second), test, trial, seed, validate)
    return plan


def soft_agreement(p: np.ndarray, q: np.ndarray) -> float:
    """Return exp(−mean symmetric KL) for two arrays of rows × classes.

    The divergence is the mean of its two directions. This score rewards flat probabilities,
    whatever the labels, and is here only to show that flaw.
    """
    log_ratio = np.log(np.maximum(p, TINY)) - np.log(np.maximum(q, TINY))
    return float(np.exp(-((p - q) * log_ratio).sum(axis=-1).mean() / 2))


def with_temperature(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Return the probabilities that result from dividing the logits by a temperature."""
    odds = (probabilities / probabilities.max(axis=-1, keepdims=True)) ** (1 / temperature)
    return odds / odds.sum(axis=-1, keepdims=True)


def by_trial(per_fit: np.ndarray) -> np.ndarray:
    """Reshape an array with one entry per fit to trials × (A, B, C) × the rest."""
    return per_fit.reshape(-1, 3, *per_fit.shape[1:])


def score_trials(labels: np.ndarray, probabilities: np.ndarray, y_test: np.ndarray) -> pd.DataFrame:
    """Score each trial. ``y_test`` is trials × rows; the other two have one entry per fit.

    ``sample_disagreement`` keeps the original study's name for the pair (A, B), which differs in
    both sample and seed. The pair that differs in sample alone is ``sample_only_disagreement``.
    """
    rows = []
    for (a, b, c), p, y in zip(by_trial(labels), by_trial(probabilities), y_test, strict=True):
        pair = np.stack([a, b])
        disagreement = metrics.disagreement(pair)
        rows.append(
            {
                "accuracy": metrics.accuracy(pair, y),
                "balanced_accuracy": metrics.balanced_accuracy(pair, y),
                "agreement": 1 - disagreement,
                "sample_disagreement": disagreement,
                "seed_disagreement": metrics.disagreement([a, c]),
                "sample_only_disagreement": metrics.disagreement([c, b]),
                "kappa": metrics.kappa(pair),
                "confidence": p[:2].max(axis=-1).mean(),
                "positive_rate": (pair == p.shape[-1] - 1).mean(),
                "soft_agreement": soft_agreement(p[0], p[1]),
            }
        )
    return pd.DataFrame(rows).rename_axis("trial")


def score_pairs(labels: np.ndarray, y: np.ndarray, plan: Sequence[Fit]) -> pd.DataFrame:
    """Score the accuracy and agreement of a plan that has only fits A and B in each trial."""
    rows = [
        {
            "accuracy": metrics.accuracy(pair, y[fit.test]),
            "agreement": 1 - metrics.disagreement(pair),
        }
        for pair, fit in zip(labels.reshape(-1, 2, labels.shape[-1]), plan[::2], strict=True)
    ]
    return pd.DataFrame(rows).rename_axis("trial")
