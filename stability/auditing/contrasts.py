"""Models' scores in paired trials, and their changes from a baseline, with intervals.

Labels are splits × 2 × rows: in each split, every row gets a label from two models that were
fitted to disjoint samples without it. Each metric is linearised into one term per split and row,
and its variance has the audit's two parts, from the units and from the splits.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from stability.auditing.intervals import ALPHA, Moments, effective_count, interval
from stability.auditing.tally import summing_matrix

#: Each metric's lowest value; the highest is 1.
METRICS = {"disagreement": 0, "kappa": -1, "accuracy": 0, "balanced_accuracy": 0, "minority": 0}


class Linearised(NamedTuple):
    """A metric's value, and terms of mean zero, as splits × rows, whose mean is its error."""

    value: float
    terms: np.ndarray


def linearise(labels: np.ndarray, y: np.ndarray, majority: int) -> dict[str, Linearised]:
    """Score one model. Labels and ``y`` are positions among the classes."""

    def mean_of(cells: np.ndarray) -> Linearised:
        return Linearised(cells.mean(), cells - cells.mean())

    flips, right = mean_of(labels[:, 0] != labels[:, 1]), (labels == y).mean(axis=1)
    _, classes, counts = np.unique(y, return_inverse=True, return_counts=True)
    recall = np.bincount(classes, right.mean(axis=0)) / counts
    balanced = (right - recall[classes]) * (counts.mean() / counts)[classes]

    # The chance that a row's label differs from a random one of the other model's.
    unlike = np.empty_like(right)
    for split, (a, b) in enumerate(labels):
        in_a, in_b = (np.bincount(v, minlength=int(labels[split].max()) + 1) for v in (a, b))
        unlike[split] = 1 - (in_b[a] + in_a[b]) / (2 * len(y))
    chance = unlike.mean() or np.nan
    # A row counts twice in a product of two shares.
    chance_terms = 2 * unlike - unlike.mean(axis=1, keepdims=True) - chance
    kappa_terms = (flips.value / chance * chance_terms - flips.terms) / chance
    return {
        "disagreement": flips,
        "kappa": Linearised(1 - flips.value / chance, kappa_terms),
        "accuracy": mean_of(right),
        "balanced_accuracy": Linearised(recall.mean(), balanced),
        "minority": mean_of((labels != majority).mean(axis=1)),
    }


def tabulate(
    labels: dict[str, np.ndarray], baseline: str, y: np.ndarray, units: np.ndarray, majority: int
) -> pd.DataFrame:
    """Return each model's level and change on each metric. ``se`` is that of the change."""
    summing = summing_matrix(units)[1]
    n_units = effective_count(summing.sum(axis=1))
    spare = max(n_units - 1, 1e-3)

    def error(terms: np.ndarray) -> tuple[float, float]:
        """Return the variance of the terms' mean, and its degrees of freedom."""
        totals, n_splits = summing @ terms.T / len(y), len(terms)
        by_unit = totals.mean(axis=1)
        from_units = by_unit @ by_unit * n_units / spare
        # The splits' spread includes the noise of single units, which is already counted.
        noise = totals.var(axis=1, ddof=1).sum()
        common = max(totals.sum(axis=0).var(ddof=1) - noise, 0) / n_splits
        weight = common / (from_units + common) if common else 0
        return from_units + common, 1 / ((1 - weight) ** 2 / spare + weight**2 / (n_splits - 1))

    rows, theirs = [], linearise(labels[baseline], y, majority)
    for model, predicted in labels.items():
        for metric, (value, terms) in linearise(predicted, y, majority).items():
            lowest = METRICS[metric]
            moments = np.array([value, *error(terms), n_units * (n_units > 1), lowest, 1])
            low, high = interval(Moments(*moments)) if np.isfinite(value) else (np.nan, np.nan)
            change = value - theirs[metric].value
            variance, freedom = error(terms - theirs[metric].terms)
            # One imaginary unit on which they differ gives a width to models that never do.
            se = np.sqrt(variance + (model != baseline) / n_units**2)
            margin = -stdtrit(max(freedom, 1), ALPHA / 2) * se
            limits = np.clip([change - margin, change + margin], lowest - 1, 1 - lowest)
            rows.append((model, metric, value, float(low), float(high), change, *limits, se))
    columns = ["value", "low", "high", "change", "change_low", "change_high", "se"]
    return pd.DataFrame(rows, columns=["model", "metric", *columns]).set_index(["model", "metric"])
