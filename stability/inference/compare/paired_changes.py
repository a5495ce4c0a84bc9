"""Models' scores in paired trials, and their changes from a baseline, with intervals.

Labels are splits × 2 × rows: in each split, every row gets a label from two fits to disjoint
parts that lack it. ``parts``, of the same shape, says which part each of those was fitted to.
A metric's variance has the audit's two parts, from the test units and from the splits, and a third
from the luck of the training rows.
"""

from functools import lru_cache
from operator import attrgetter, sub
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from stability.inference.audit.metrics import METRICS as AUDITED
from stability.inference.declaring import Metric, Term
from stability.inference.declaring import rows as count_rows
from stability.inference.estimates import overall_moments
from stability.inference.intervals import ALPHA, Moments, interval
from stability.inference.ranking import pseudo_values
from stability.inference.row_sums import RowBlocks, summing_matrix
from stability.metrics import beyond_chance

#: What a comparison shows of the audit's metrics. A model with scores also has ``roc_auc``.
SHOWN = [AUDITED[name] for name in ("disagreement", "kappa", "accuracy", "balanced_accuracy")]
#: Each metric's lowest value; the highest is 1.
LOWEST = {metric.name: metric.lowest for metric in SHOWN} | {"minority": 0}
#: For each class that is ranked against the rest, its position, and scores shaped as the labels.
Scores = dict[int, np.ndarray]


class Linearised(NamedTuple):
    """A metric's value, and its errors to first order."""

    value: float
    #: Splits × rows, with mean zero.
    terms: np.ndarray
    #: Splits × parts: how far the metric would move if every fit leaned as this one does.
    effects: np.ndarray

    def minus(self, other: "Linearised") -> "Linearised":
        """Return the paired change from another model's metric."""
        return Linearised._make(map(sub, self, other))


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


def linearise(
    labels: np.ndarray, rows: Rows, scores: Scores | None = None
) -> dict[str, Linearised]:
    """Score one model, on as many of the splits as it has labels for."""
    (n_splits, _, n_rows), n_parts = labels.shape, int(rows.parts.max()) + 1
    parts = rows.parts[:n_splits]
    fits = (parts + n_parts * np.arange(n_splits)[:, None, None]).ravel()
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
    found = {
        "disagreement": flips,
        "kappa": Linearised(
            float(beyond_chance(flips.value, chance)),
            (ratio * chance_terms - flips.terms) / chance,
            (ratio * chance_effects - flips.effects) / chance,
        ),
        "accuracy": mean_of(right),
        "balanced_accuracy": balanced._replace(value=recall.mean()),
        "minority": mean_of(labels != rows.majority),
    }
    if scores:
        found["roc_auc"] = mean_of(_auc_cells(scores, rows.y, parts))
    return found


def _auc_cells(scores: Scores, y: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Return values whose mean over the labels that one fit gave is that fit's AUC."""
    both_sides, by_class = np.tile(y, 2), []
    for k, own in scores.items():
        splits = zip(own, parts, strict=False)  # a longer run's later splits are not wanted
        cells = np.array([pseudo_values(s.ravel(), both_sides, k, p.ravel()) for s, p in splits])
        if (defined := ~np.isnan(cells)).any():
            by_class.append(np.where(defined, cells, cells[defined].mean()))
    return np.mean(by_class, axis=0).reshape(parts.shape) if by_class else parts * np.nan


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


def _moments(scores: list[Linearised], units: np.ndarray, allowance: float = 1) -> Moments:
    """Return some metrics' variances, with the luck of the training rows counted so many times."""
    summing = summing_matrix(units)[1]
    sizes, totals = summing.sum(axis=1), np.nan_to_num([summing @ s.terms.T for s in scores])

    def block(part: slice) -> SimpleNamespace:
        return SimpleNamespace(sizes=sizes[part], errors=Term.mean_of(totals[:, part]))

    source = RowBlocks(block, [slice(None)], np.arange(len(scores)), totals.shape[-1])
    error = Metric("error", "A metric's error, to first order.", (attrgetter("errors"), count_rows))
    luck = allowance * np.array([training_luck(score.effects) for score in scores])
    found = overall_moments(source, [error], np.arange(len(sizes)), luck)
    return found._replace(value=np.array([score.value for score in scores]))


def tabulate(
    labels: dict[str, np.ndarray],
    baseline: str,
    rows: Rows,
    n_candidates: int = 1,
    scores: dict[str, Scores] | None = None,
) -> pd.DataFrame:
    """Return each model's level and change on each metric. ``se`` is that of the change.

    Fresh test rows do not undo the luck that made a model the best of ``n_candidates`` on the same
    training rows, so that part of a change's interval gets Bonferroni's allowance.
    """
    allowance = (ndtri(ALPHA / 2 / n_candidates) / ndtri(ALPHA / 2)) ** 2

    @lru_cache(maxsize=4)
    def scored(model: str, n_splits: int) -> dict[str, Linearised]:
        return linearise(labels[model][:n_splits], rows, (scores or {}).get(model))

    tables = {}
    for model, predicted in labels.items():
        own, theirs = scored(model, len(predicted)), scored(baseline, len(predicted))
        if "roc_auc" in own:  # against a baseline with no scores, the change is unknown
            theirs = {"roc_auc": own["roc_auc"]._replace(value=np.nan)} | theirs
        lowest = np.array([LOWEST.get(name, 0) for name in own])
        level = _moments(list(own.values()), rows.units)._replace(lowest=lowest)
        low, high = interval(level)
        change = _moments([own[name].minus(theirs[name]) for name in own], rows.units, allowance)
        # One imaginary unit on which they differ gives a width to models that never do.
        imagined = 0 if model == baseline else 1 / change.support.clip(1e-3) ** 2
        se = np.sqrt(change.variance + imagined)
        se[np.isnan(change.value)] = np.nan
        margin = -stdtrit(np.maximum(change.degrees_of_freedom, 1), ALPHA / 2) * se
        limits = np.clip([change.value - margin, change.value + margin], lowest - 1, 1 - lowest)
        columns = {"value": level.value, "low": low, "high": high, "change": change.value}
        columns |= {"change_low": limits[0], "change_high": limits[1], "se": se}
        tables[model] = pd.DataFrame(columns, list(own))
    return pd.concat(tables, names=["model", "metric"])
