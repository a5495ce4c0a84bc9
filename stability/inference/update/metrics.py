"""An update's metrics. Each is declared here once, and can then be printed and given a limit.

The row terms come first. Each takes a block of rows, and returns None if it does not apply.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, NamedTuple

import numpy as np

from stability.asking.rules import Threshold, TopShare
from stability.inference.declaring import Metric, RowTerm, Term, mean_ratio, rows
from stability.inference.update.pair import OldAndNew


def _of_outcomes(values: Callable[[OldAndNew], Any]) -> RowTerm:
    """Make a term of a function that needs the outcomes."""

    @wraps(values)
    def term(block: OldAndNew) -> Term | None:
        found = None if block.y is None else values(block)
        return None if found is None else Term(found)

    return term


# Decisions alone.


def _flips(block: OldAndNew) -> Term:
    return Term(block.old != block.new)


def _old_selected(block: OldAndNew) -> Term | None:
    return None if block.positive is None else Term(block.old == block.positive)


def _new_selected(block: OldAndNew) -> Term | None:
    return None if block.positive is None else Term(block.new == block.positive)


def _newly_selected(block: OldAndNew) -> Term | None:
    if block.positive is None:
        return None
    return Term(np.subtract(block.new == block.positive, block.old == block.positive, dtype=float))


def _left_the_list(block: OldAndNew) -> Term | None:
    if not isinstance(block.rule, TopShare):
        return None
    return Term((block.old == block.positive) & (block.new != block.positive))


# Decisions against outcomes.


@_of_outcomes
def _old_right(block: OldAndNew) -> np.ndarray:
    return block.old == block.y


@_of_outcomes
def _new_right(block: OldAndNew) -> np.ndarray:
    return block.new == block.y


@_of_outcomes
def _negative_flips(block: OldAndNew) -> np.ndarray:
    return (block.old == block.y) & (block.new != block.y)


@_of_outcomes
def _positive_flips(block: OldAndNew) -> np.ndarray:
    return (block.old != block.y) & (block.new == block.y)


def _gains(block: OldAndNew) -> np.ndarray:
    return np.subtract(block.new == block.y, block.old == block.y, dtype=float)


def _is_class(block: OldAndNew) -> np.ndarray:
    return np.arange(len(block.classes))[:, None] == block.y


_gain = _of_outcomes(_gains)


@_of_outcomes
def _class_sizes(block: OldAndNew) -> np.ndarray:
    return _is_class(block) & block.counted[:, None]


@_of_outcomes
def _gain_by_class(block: OldAndNew) -> np.ndarray:
    return _is_class(block) * _gains(block)


@_of_outcomes
def _positives(block: OldAndNew) -> np.ndarray | None:
    return None if block.positive is None else block.y == block.positive


@_of_outcomes
def _gain_on_positives(block: OldAndNew) -> np.ndarray:
    return (block.y == block.positive) * _gains(block)


@_of_outcomes
def _old_hits(block: OldAndNew) -> np.ndarray:
    return (block.y == block.positive) & (block.old == block.y)


@_of_outcomes
def _new_hits(block: OldAndNew) -> np.ndarray:
    return (block.y == block.positive) & (block.new == block.y)


def _precision_change(new_hits: Any, new_selected: Any, old_hits: Any, old_selected: Any) -> Any:
    return mean_ratio(new_hits, new_selected) - mean_ratio(old_hits, old_selected)


def _costs(decisions: np.ndarray, y: np.ndarray, rule: Threshold) -> np.ndarray:
    """Price a false "yes" at t and a false "no" at 1 − t, as a threshold of t does."""
    says_yes = decisions == rule.selects
    is_yes = y == rule.selects
    return rule.threshold * (says_yes & ~is_yes) + (1 - rule.threshold) * (~says_yes & is_yes)


@_of_outcomes
def _old_cost(block: OldAndNew) -> np.ndarray | None:
    return _costs(block.old, block.y, block.rule) if isinstance(block.rule, Threshold) else None


@_of_outcomes
def _added_cost(block: OldAndNew) -> np.ndarray | None:
    if not isinstance(block.rule, Threshold):
        return None
    return _costs(block.new, block.y, block.rule) - _costs(block.old, block.y, block.rule)


# Probabilities. A block has no scores unless both models give those.


def _movement(block: OldAndNew) -> Term | None:
    if block.scores is None:
        return None
    moves = abs(block.scores[1] - block.scores[0])
    if block.positive is None:
        return Term(moves.sum(axis=1) / 2)  # halved, so that two classes would give either one's
    return Term(moves[:, block.positive])


@_of_outcomes
def _added_brier(block: OldAndNew) -> np.ndarray | None:
    if block.scores is None:
        return None
    old, new = np.square(block.scores - _is_class(block).T).sum(axis=2) / 2
    return new - old


class UpdateMetric(NamedTuple):
    """A metric, and how to show it and limit it."""

    #: With no terms, it is the AUC, which is computed from ranks.
    metric: Metric
    title: str
    #: Which way is worse. None for a level that only gives a change its scale.
    worse: Literal["higher", "lower", "either"] | None
    #: What a limit on it limits, as a noun.
    harm: str = ""
    #: What it cannot be computed without.
    needs: str = "true labels"

    @property
    def uses_outcomes(self) -> bool:
        """Whether it rests on the rows that have an outcome."""
        return self.needs.startswith("true labels")


def _level(name: str, meaning: str, term: RowTerm) -> Metric:
    return Metric(name, meaning, (term, rows))


def _change(name: str, meaning: str, *terms: RowTerm, **more: Any) -> Metric:
    return Metric(name, meaning, terms, lowest=-1, is_change=True, **more)


_DECLARED = [
    UpdateMetric(
        _level("flip_rate", "The new model decides differently.", _flips),
        title="Flips",
        worse="higher",
        harm="flips",
        needs="decisions",
    ),
    UpdateMetric(
        _level("negative_flip_rate", "The old was right, and the new is wrong.", _negative_flips),
        title="Negative flips",
        worse="higher",
        harm="negative flips",
    ),
    UpdateMetric(
        _level("positive_flip_rate", "The old was wrong, and the new is right.", _positive_flips),
        title="Positive flips",
        worse="higher",
        harm="positive flips",
    ),
    UpdateMetric(_level("old_accuracy", "The old is right.", _old_right), "Old accuracy", None),
    UpdateMetric(_level("new_accuracy", "The new is right.", _new_right), "New accuracy", None),
    UpdateMetric(
        _change("selection_rate_change", "How many more rows are selected.", _newly_selected, rows),
        title="Change in selection",
        worse="either",
        harm="shift in selection",
        needs="a positive class",
    ),
    UpdateMetric(
        _change("accuracy_change", "Positive flips less negative flips.", _gain, rows),
        title="Change in accuracy",
        worse="lower",
        harm="lost accuracy",
    ),
    UpdateMetric(
        _change(
            "balanced_accuracy_change",
            "Accuracy with every class counted equally.",
            _gain_by_class,
            _class_sizes,
            formula=mean_ratio,
            over_classes=_class_sizes,
        ),
        title="Change in balanced accuracy",
        worse="lower",
        harm="lost balanced accuracy",
    ),
    UpdateMetric(
        _change(
            "tpr_change",
            "The share of positive rows that are selected.",
            _gain_on_positives,
            _positives,
            formula=mean_ratio,
        ),
        title="Change in recall",
        worse="lower",
        harm="lost recall",
        needs="true labels and a positive class",
    ),
    UpdateMetric(
        _change(
            "ppv_change",
            "The share of selected rows that are positive.",
            _new_hits,
            _new_selected,
            _old_hits,
            _old_selected,
            formula=_precision_change,
        ),
        title="Change in precision",
        worse="lower",
        harm="lost precision",
        needs="true labels and a positive class",
    ),
    UpdateMetric(
        _level("old_cost", "Mistakes per 100 rows, at the threshold’s prices.", _old_cost),
        title="Old cost",
        worse=None,
    ),
    UpdateMetric(
        _change("cost_change", "Priced mistakes. Lower is better.", _added_cost, rows),
        title="Change in cost",
        worse="higher",
        harm="added cost",
        needs="true labels and a threshold",
    ),
    UpdateMetric(
        Metric(
            "turnover",
            "The share of the old list that left.",
            (_left_the_list, _old_selected),
            formula=mean_ratio,
        ),
        title="Turnover",
        worse="higher",
        harm="turnover",
        needs="a top share",
    ),
    UpdateMetric(
        _level("score_movement", "How far a row’s probability moves, on average.", _movement),
        title="Movement of scores",
        worse="higher",
        harm="movement of scores",
        needs="both models' probabilities",
    ),
    UpdateMetric(
        _change(
            "brier_change", "A probability’s squared error. Lower is better.", _added_brier, rows
        ),
        title="Change in Brier score",
        worse="higher",
        harm="added Brier score",
        needs="true labels and both models' probabilities",
    ),
    UpdateMetric(
        _change("roc_auc_change", "How often a positive row scores above a negative one."),
        title="Change in AUC",
        worse="lower",
        harm="lost AUC",
        needs="true labels and both models' scores",
    ),
]
#: In the order of an update's tables.
METRICS = {declared.metric.name: declared for declared in _DECLARED}
