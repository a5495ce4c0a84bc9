"""One model's metrics in paired trials, each with its errors to first order.

Labels are splits × 2 × rows: in each split, every row gets a label from two fits to disjoint parts
that lack it. The middle axis is a label's *side*. A *cell* is a number for each label.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stability.inference.auc.pairs import pseudo_values
from stability.metrics import beyond_chance, chance_disagreement

#: For each class that is ranked against the rest, its position, and scores shaped as the labels.
ClassScores = dict[int, np.ndarray]


class Linearised(NamedTuple):
    """A metric's value, and its errors to first order."""

    value: float
    #: Splits × rows, with mean zero.
    terms: np.ndarray
    #: Splits × parts: how far the metric would move if every fit leaned as this one does.
    effects: np.ndarray

    def minus(self, other: "Linearised") -> "Linearised":
        """Return the paired change from another model's metric."""
        return Linearised(
            value=self.value - other.value,
            terms=self.terms - other.terms,
            effects=self.effects - other.effects,
        )


class TrialRows(NamedTuple):
    """What is known of the test rows. Labels are positions among the classes."""

    y: np.ndarray
    units: np.ndarray
    #: Shaped as the labels: the part that was fitted to give each.
    parts: np.ndarray
    majority: int
    #: The classes that a mean over classes leaves out.
    uncounted: Sequence[int] = ()

    def only(self, rows: np.ndarray | slice) -> "TrialRows":
        """Keep some of them."""
        return self._replace(y=self.y[rows], units=self.units[rows], parts=self.parts[..., rows])

    @property
    def minority(self) -> float:
        """The share of true labels outside the commonest class."""
        return float(np.mean(self.y != self.majority))


def linearise(
    labels: np.ndarray, rows: TrialRows, scores: ClassScores | None = None
) -> dict[str, Linearised]:
    """Score one model, on as many of the splits as it has labels for."""
    parts = rows.parts[: len(labels)]
    right = labels == rows.y
    disagreement = _disagreement(labels, parts)
    metrics = {
        "disagreement": disagreement,
        "kappa": _kappa(disagreement, _by_chance(labels, parts)),
        "accuracy": _mean(right, parts),
        "balanced_accuracy": _balanced_accuracy(right, rows, parts),
        "minority": _mean(labels != rows.majority, parts),
    }
    if scores:
        metrics["roc_auc"] = _roc_auc(scores, rows.y, parts)
    return metrics


def fit_numbers(parts: np.ndarray, n_parts: int) -> np.ndarray:
    """Number the fit behind each label, counting through the splits in order."""
    return parts + n_parts * np.arange(len(parts))[:, None, None]


def _effects(cells: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Average, for each fit, how far its cells lie from their rows' means."""
    n_parts = int(parts.max()) + 1
    n_fits = len(parts) * n_parts
    fits = fit_numbers(parts, n_parts).ravel()
    centred = cells - cells.mean(axis=(0, 1))
    totals = np.bincount(fits, weights=centred.ravel(), minlength=n_fits)
    n_labelled = np.bincount(fits, minlength=n_fits)
    return (totals / n_labelled.clip(min=1)).reshape(-1, n_parts)


def _mean(cells: np.ndarray, parts: np.ndarray) -> Linearised:
    value = cells.mean()
    return Linearised(value, terms=cells.mean(axis=1) - value, effects=_effects(cells, parts))


def _disagreement(labels: np.ndarray, parts: np.ndarray) -> Linearised:
    n_splits, _, n_rows = labels.shape
    differ = labels[:, 0] != labels[:, 1]
    value = differ.mean()
    votes = np.stack([(labels == k).sum(axis=(0, 1)) for k in range(int(labels.max()) + 1)])
    # The share of a row's other labels that match this one.
    allies = (votes[labels, np.arange(n_rows)] - 1) / (2 * n_splits - 1)
    # A fit counts twice in whatever is measured on pairs, since it may be either of the two.
    return Linearised(value, terms=differ - value, effects=-2 * _effects(allies, parts))


def _by_chance(labels: np.ndarray, parts: np.ndarray) -> Linearised:
    """Linearise the disagreement that the two sides' counts of each class would give by chance."""
    n_classes = int(labels.max()) + 1
    # Splits × 2 × classes.
    counts = np.stack([(labels == k).sum(axis=2) for k in range(n_classes)], axis=2)
    one_of_each = np.eye(n_classes)  # the counts of a lone label, for each class

    # Each label's chance of differing from a random one of the other side's.
    other_side = counts[:, ::-1, None]
    unlike = np.take_along_axis(chance_disagreement(one_of_each, other_side), labels, axis=2)
    value = unlike.mean()
    # A row counts on both sides. That counts its split's mean twice, so one is taken off.
    terms = unlike.sum(axis=1) - unlike.mean(axis=(1, 2))[:, None] - value

    unlike_any = chance_disagreement(one_of_each, counts.sum(axis=(0, 1)))[labels]
    return Linearised(value, terms=terms, effects=2 * _effects(unlike_any, parts))


def _kappa(disagreement: Linearised, by_chance: Linearised) -> Linearised:
    """Pass both errors through `beyond_chance`, by the rule for a quotient's slope."""
    chance = by_chance.value or np.nan  # a model that predicts one class has no κ
    ratio = disagreement.value / chance
    return Linearised(
        value=float(beyond_chance(disagreement.value, chance)),
        terms=(ratio * by_chance.terms - disagreement.terms) / chance,
        effects=(ratio * by_chance.effects - disagreement.effects) / chance,
    )


def _balanced_accuracy(right: np.ndarray, rows: TrialRows, parts: np.ndarray) -> Linearised:
    classes, row_class, sizes = np.unique(rows.y, return_inverse=True, return_counts=True)
    recall = np.bincount(row_class, weights=right.mean(axis=(0, 1))) / sizes
    # A row moves its own class's recall, and the more so the smaller that class is.
    is_counted = ~np.isin(classes, rows.uncounted)
    share = is_counted / (is_counted.sum() or np.nan)
    weight = share * len(row_class) / sizes
    errors = (right - recall[row_class]) * weight[row_class]
    return _mean(errors, parts)._replace(value=float(share @ recall))


def _roc_auc(scores: ClassScores, y: np.ndarray, parts: np.ndarray) -> Linearised:
    """Average cells whose mean, over the labels that one fit gave, is that fit's AUC."""
    y_of_both_sides = np.tile(y, 2)
    by_class = []
    for k, class_scores in scores.items():
        cells = np.array(
            [
                pseudo_values(class_scores[split].ravel(), y_of_both_sides, k, its_parts.ravel())
                for split, its_parts in enumerate(parts)
            ]
        )
        # A fit whose rows are all of one class has no AUC, and gets the mean of the others.
        defined = ~np.isnan(cells)
        if defined.any():
            by_class.append(np.where(defined, cells, cells[defined].mean()))
    if not by_class:
        return _mean(np.full(parts.shape, np.nan), parts)
    return _mean(np.mean(by_class, axis=0).reshape(parts.shape), parts)
