"""Models' scores in paired trials, and their changes from a baseline, with intervals.

Labels are splits × 2 × rows: in each split, every row gets a label from two fits to disjoint
parts that lack it. ``parts``, of the same shape, says which part each of those was fitted to.
A metric's variance has the audit's two parts, from the test units and from the splits, and a third
from the luck of the training rows.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from stability.auditing.intervals import ALPHA, Moments, effective_count, interval
from stability.auditing.tally import summing_matrix

#: Each metric's lowest value; the highest is 1.
METRICS = {"disagreement": 0, "kappa": -1, "accuracy": 0, "balanced_accuracy": 0, "minority": 0}


class Linearised(NamedTuple):
    """A metric's value, and its errors to first order."""

    value: float
    #: Splits × rows, with mean zero.
    terms: np.ndarray
    #: Splits × parts: how far the metric would move if every fit leaned as this one does.
    effects: np.ndarray


class Rows(NamedTuple):
    """What is known of the test rows. Labels are positions among the classes."""

    y: np.ndarray
    units: np.ndarray
    parts: np.ndarray
    majority: int

    def only(self, rows: np.ndarray | slice) -> "Rows":
        """Keep some of them."""
        return Rows(self.y[rows], self.units[rows], self.parts[..., rows], self.majority)

    @property
    def minority(self) -> float:
        """The share of true labels outside the commonest class."""
        return float(np.mean(self.y != self.majority))


def linearise(labels: np.ndarray, rows: Rows) -> dict[str, Linearised]:
    """Score one model."""
    (n_splits, _, n_rows), n_parts = labels.shape, int(rows.parts.max()) + 1
    fits = (rows.parts + n_parts * np.arange(n_splits)[:, None, None]).ravel()
    n_labelled = np.bincount(fits, minlength=n_splits * n_parts)

    def effects(cells: np.ndarray) -> np.ndarray:
        centred = (cells - cells.mean(axis=(0, 1))).ravel()
        totals = np.bincount(fits, centred, len(n_labelled))
        return (totals / n_labelled.clip(1)).reshape(n_splits, n_parts)

    def mean_of(cells: np.ndarray) -> Linearised:
        return Linearised(cells.mean(), cells.mean(axis=1) - cells.mean(), effects(cells))

    right = labels == rows.y
    _, classes, counts = np.unique(rows.y, return_inverse=True, return_counts=True)
    recall = np.bincount(classes, right.mean(axis=(0, 1))) / counts
    balanced = mean_of((right - recall[classes]) * (counts.mean() / counts)[classes])

    # A fit, like a row, counts twice in whatever is measured on pairs.
    votes = np.stack([(labels == k).sum(axis=(0, 1)) for k in range(int(labels.max()) + 1)])
    allies = (votes[labels, np.arange(n_rows)] - 1) / (2 * n_splits - 1)
    differ = labels[:, 0] != labels[:, 1]
    flips = Linearised(differ.mean(), differ - differ.mean(), -2 * effects(allies))

    # The chance that a label differs from a random one of the other side's.
    unlike = np.empty(labels.shape)
    for split, side in np.ndindex(n_splits, 2):
        others = np.bincount(labels[split, 1 - side], minlength=len(votes))
        unlike[split, side] = 1 - others[labels[split, side]] / n_rows
    chance = unlike.mean() or np.nan
    chance_terms = unlike.sum(axis=1) - unlike.mean(axis=(1, 2))[:, None] - chance
    chance_effects = -2 * effects((votes.sum(axis=1) / labels.size)[labels])
    ratio = flips.value / chance
    return {
        "disagreement": flips,
        "kappa": Linearised(
            1 - ratio,
            (ratio * chance_terms - flips.terms) / chance,
            (ratio * chance_effects - flips.effects) / chance,
        ),
        "accuracy": mean_of(right),
        "balanced_accuracy": balanced._replace(value=recall.mean()),
        "minority": mean_of(labels != rows.majority),
    }


def training_luck(effects: np.ndarray) -> float:
    """Estimate how much a metric would vary between training sets, from one set's parts.

    The whole set strays from its population as its P parts stray from it, with 1/P of the variance.
    Only the part of an effect that is linear in the rows carries over, and that cancels within a
    split. So what remains between splits measures the rest, taken to be quadratic.
    """
    n_parts = effects.shape[1]
    within = effects.var(axis=1, ddof=1).mean()
    between = n_parts * effects.mean(axis=1).var(ddof=1)
    return max(within - between * (n_parts - 2) / (n_parts - 1), 0) / n_parts


def tabulate(
    labels: dict[str, np.ndarray], baseline: str, rows: Rows, n_candidates: int = 1
) -> pd.DataFrame:
    """Return each model's level and change on each metric. ``se`` is that of the change.

    Fresh test rows do not undo the luck that made a model the best of ``n_candidates`` on the same
    training rows, so that part of a change's interval gets Bonferroni's allowance.
    """
    summing = summing_matrix(rows.units)[1]
    n_units = effective_count(summing.sum(axis=1))
    spare = max(n_units - 1, 1e-3)
    allowance = (ndtri(ALPHA / 2 / n_candidates) / ndtri(ALPHA / 2)) ** 2

    def error(terms: np.ndarray, luck: float) -> tuple[float, float]:
        """Return the variance and its degrees of freedom."""
        totals, n_splits = summing @ terms.T / len(rows.y), len(terms)
        by_unit = totals.mean(axis=1)
        from_units = by_unit @ by_unit * n_units / spare
        # The splits' spread includes the noise of single units, which is already counted.
        noise = totals.var(axis=1, ddof=1).sum()
        common = max(totals.sum(axis=0).var(ddof=1) - noise, 0) / n_splits + luck
        weight = common / (from_units + common) if common else 0
        return from_units + common, 1 / ((1 - weight) ** 2 / spare + weight**2 / (n_splits - 1))

    found, scores = [], linearise(labels[baseline], rows)
    for model, predicted in labels.items():
        for metric, (value, terms, effects) in linearise(predicted, rows).items():
            lowest, theirs, support = METRICS[metric], scores[metric], n_units * (n_units > 1)
            moments = np.array([value, *error(terms, training_luck(effects)), support, lowest, 1])
            low, high = interval(Moments(*moments)) if np.isfinite(value) else (np.nan, np.nan)

            change, luck = value - theirs.value, training_luck(effects - theirs.effects)
            variance, freedom = error(terms - theirs.terms, allowance * luck)
            # One imaginary unit on which they differ gives a width to models that never do.
            se = np.sqrt(variance + (model != baseline) / n_units**2)
            margin = -stdtrit(max(freedom, 1), ALPHA / 2) * se
            limits = np.clip([change - margin, change + margin], lowest - 1, 1 - lowest)
            found.append((model, metric, value, float(low), float(high), change, *limits, se))
    columns = ["value", "low", "high", "change", "change_low", "change_high", "se"]
    return pd.DataFrame(found, columns=["model", "metric", *columns]).set_index(["model", "metric"])
