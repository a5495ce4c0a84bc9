"""An update's metrics. Each is declared here once, and can then be printed and given a limit.

The row terms come first. Each takes a block of rows.
"""

from typing import Any

import numpy as np

from stability.inference.terms import Metric, RowTerm, mean_ratio, rows
from stability.inference.update.pair import OldAndNew

#: What a metric may need of an `OldAndNew`, in words.
NEEDS = {
    "y": "true labels",
    "positive": "a positive class",
    "threshold": "a threshold",
    "top": "a top share",
    "scores": "both models' scores",
}

# Decisions alone.


def _flips(block: OldAndNew) -> np.ndarray:
    return block.old != block.new


def _old_selected(block: OldAndNew) -> np.ndarray:
    return block.old == block.positive


def _new_selected(block: OldAndNew) -> np.ndarray:
    return block.new == block.positive


def _newly_selected(block: OldAndNew) -> np.ndarray:
    return np.subtract(_new_selected(block), _old_selected(block), dtype=float)


def _left_the_list(block: OldAndNew) -> np.ndarray:
    return _old_selected(block) & _flips(block)


# Decisions against outcomes.


def _old_right(block: OldAndNew) -> np.ndarray:
    return block.old == block.y


def _new_right(block: OldAndNew) -> np.ndarray:
    return block.new == block.y


def negative_flips(block: OldAndNew) -> np.ndarray:
    """Mark the rows that only the old model gets right."""
    return _old_right(block) & _flips(block)


def positive_flips(block: OldAndNew) -> np.ndarray:
    """Mark the rows that only the new model gets right."""
    return _new_right(block) & _flips(block)


def gains(block: OldAndNew) -> np.ndarray:
    """Return 1 for a positive flip, −1 for a negative one, and otherwise 0."""
    return np.subtract(_new_right(block), _old_right(block), dtype=float)


def _is_class(block: OldAndNew) -> np.ndarray:
    return np.arange(len(block.classes))[:, None] == block.y


def _class_sizes(block: OldAndNew) -> np.ndarray:
    return _is_class(block) & block.counted[:, None]


def _gain_by_class(block: OldAndNew) -> np.ndarray:
    return _is_class(block) * gains(block)


def _positives(block: OldAndNew) -> np.ndarray:
    return block.y == block.positive


def _gain_on_positives(block: OldAndNew) -> np.ndarray:
    return _positives(block) * gains(block)


def _old_hits(block: OldAndNew) -> np.ndarray:
    return _positives(block) & _old_right(block)


def _new_hits(block: OldAndNew) -> np.ndarray:
    return _positives(block) & _new_right(block)


def _precision_change(
    new_hits: np.ndarray, new_selected: np.ndarray, old_hits: np.ndarray, old_selected: np.ndarray
) -> np.ndarray:
    return mean_ratio(new_hits, new_selected) - mean_ratio(old_hits, old_selected)


def _costs(decisions: np.ndarray, block: OldAndNew) -> np.ndarray:
    """Price a false "yes" at t and a false "no" at 1 − t, as a threshold of t does."""
    says_yes = decisions == block.rule.selects
    is_yes = block.y == block.rule.selects
    return (says_yes != is_yes) * np.where(says_yes, block.threshold, 1 - block.threshold)


def _old_cost(block: OldAndNew) -> np.ndarray:
    return _costs(block.old, block)


def _added_cost(block: OldAndNew) -> np.ndarray:
    return _costs(block.new, block) - _old_cost(block)


# Probabilities. A block has no scores unless both models give those.


def _movement(block: OldAndNew) -> np.ndarray:
    moves = abs(block.scores[1] - block.scores[0])
    if block.positive is None:
        return moves.sum(axis=1) / 2  # halved, so that two classes would give either one's
    return moves[:, block.positive]


def _added_brier(block: OldAndNew) -> np.ndarray:
    old, new = np.square(block.scores - _is_class(block).T).sum(axis=2) / 2
    return new - old


def _level(name: str, meaning: str, term: RowTerm, **more: Any) -> Metric:
    return Metric(name, meaning, (term, rows), **more)


def _change(name: str, meaning: str, *terms: RowTerm, **more: Any) -> Metric:
    return Metric(name, meaning, terms, lowest=-1, is_change=True, **more)


_DECLARED = [
    _level(
        "flip_rate",
        "The new model decides differently.",
        _flips,
        heading="Flips",
        worse="higher",
        harm="flips",
    ),
    _level(
        "negative_flip_rate",
        "The old was right, and the new is wrong.",
        negative_flips,
        needs=("y",),
        heading="Negative flips",
        worse="higher",
        harm="negative flips",
    ),
    _level(
        "positive_flip_rate",
        "The old was wrong, and the new is right.",
        positive_flips,
        needs=("y",),
        heading="Positive flips",
        worse="higher",
        harm="positive flips",
    ),
    _level("old_accuracy", "The old is right.", _old_right, needs=("y",)),
    _level("new_accuracy", "The new is right.", _new_right, needs=("y",)),
    _change(
        "selection_rate_change",
        "How many more rows are selected.",
        _newly_selected,
        rows,
        needs=("positive",),
        heading="Change in selection",
        worse="either",
        harm="shift in selection",
    ),
    _change(
        "accuracy_change",
        "Positive flips less negative flips.",
        gains,
        rows,
        needs=("y",),
        heading="Change in accuracy",
        worse="lower",
        harm="lost accuracy",
    ),
    _change(
        "balanced_accuracy_change",
        "Accuracy with every class counted equally.",
        _gain_by_class,
        _class_sizes,
        formula=mean_ratio,
        needs=("y",),
        over_classes=_class_sizes,
        heading="Change in balanced accuracy",
        worse="lower",
        harm="lost balanced accuracy",
    ),
    _change(
        "tpr_change",
        "The share of positive rows that are selected.",
        _gain_on_positives,
        _positives,
        formula=mean_ratio,
        needs=("y", "positive"),
        heading="Change in recall",
        worse="lower",
        harm="lost recall",
    ),
    _change(
        "ppv_change",
        "The share of selected rows that are positive.",
        _new_hits,
        _new_selected,
        _old_hits,
        _old_selected,
        formula=_precision_change,
        needs=("y", "positive"),
        heading="Change in precision",
        worse="lower",
        harm="lost precision",
    ),
    _level(
        "old_cost",
        "Mistakes per 100 rows, at the threshold’s prices.",
        _old_cost,
        needs=("y", "threshold"),
    ),
    _change(
        "cost_change",
        "Priced mistakes. Lower is better.",
        _added_cost,
        rows,
        needs=("y", "threshold"),
        heading="Change in cost",
        worse="higher",
        harm="added cost",
    ),
    Metric(
        "turnover",
        "The share of the old list that left.",
        (_left_the_list, _old_selected),
        formula=mean_ratio,
        needs=("top",),
        worse="higher",
        harm="turnover",
    ),
    _level(
        "score_movement",
        "How far a row’s probability moves, on average.",
        _movement,
        needs=("scores",),
        heading="Movement of scores",
        worse="higher",
        harm="movement of scores",
    ),
    _change(
        "brier_change",
        "A probability’s squared error. Lower is better.",
        _added_brier,
        rows,
        needs=("y", "scores"),
        heading="Change in Brier score",
        worse="higher",
        harm="added Brier score",
    ),
    _change(
        "roc_auc_change",
        "How often a positive row scores above a negative one.",
        needs=("y", "scores"),
        heading="Change in AUC",
        worse="lower",
        harm="lost AUC",
    ),
]
#: In the order of an update's tables. The AUC has no terms, since it is computed from ranks.
METRICS = {metric.name: metric for metric in _DECLARED}
