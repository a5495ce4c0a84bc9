"""What changes when one fitted model takes another's place, on the same rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stability.inference.auc.ranking import Ranking
from stability.inference.declaring import Metric, Term, mean_ratio, rows
from stability.inference.estimates import Estimates, estimate
from stability.inference.row_sums import RowBlocks

BLOCK_ROWS = 2**16


@dataclass(frozen=True, eq=False)
class OldAndNew:
    """Two models' decisions, and the true labels, as positions in ``classes``."""

    classes: np.ndarray
    positive: int | None
    old: np.ndarray
    new: np.ndarray
    y: Any = None
    #: The old and the new model's scores, as 2 × rows × classes.
    scores: np.ndarray | None = None

    @property
    def sizes(self) -> np.ndarray:
        """Each row's weight."""
        return np.ones(len(self.old))

    def tabulate(self, units: np.ndarray, attributes: pd.DataFrame | None = None) -> Estimates:
        """Estimate every metric that these allow, overall and by group."""

        def block(part: slice) -> "OldAndNew":
            y = None if self.y is None else self.y[part]
            return OldAndNew(self.classes, self.positive, self.old[part], self.new[part], y)

        slices = [slice(k, k + BLOCK_ROWS) for k in range(0, len(self.old), BLOCK_ROWS)]
        ranking = None
        if self.y is not None and self.scores is not None and not np.isnan(self.scores).any():
            ranked = range(len(self.classes)) if self.positive is None else [self.positive]
            scores = {k: self.scores[..., k] for k in ranked}
            ranking = Ranking("roc_auc_change", scores, self.y, np.array([-1.0, 1.0]))
        source = RowBlocks(block, slices, self.classes)
        return estimate(source, METRICS.values(), units, attributes, ranking=ranking)


def _flips(block: OldAndNew) -> Term:
    return Term(block.old != block.new)


def _negative(block: OldAndNew) -> Term | None:
    return None if block.y is None else Term((block.old == block.y) & (block.new != block.y))


def _positive(block: OldAndNew) -> Term | None:
    return None if block.y is None else Term((block.old != block.y) & (block.new == block.y))


def _old_right(block: OldAndNew) -> Term | None:
    return None if block.y is None else Term(block.old == block.y)


def _new_right(block: OldAndNew) -> Term | None:
    return None if block.y is None else Term(block.new == block.y)


def _actual(block: OldAndNew) -> Any:
    return None if block.y is None else Term(np.arange(len(block.classes))[:, None] == block.y)


def _gain(block: OldAndNew) -> Any:
    if block.y is None:
        return None
    return Term(np.subtract(block.new == block.y, block.old == block.y, dtype=float))


def _gain_by_class(block: OldAndNew) -> Term | None:
    return None if block.y is None else Term(_actual(block).value * _gain(block).value)


def _newly_selected(block: OldAndNew) -> Term | None:
    if (at := block.positive) is None:
        return None
    return Term(np.subtract(block.new == at, block.old == at, dtype=float))


def _change(name: str, meaning: str, *terms: Any, **more: Any) -> Metric:
    return Metric(f"{name}_change", meaning, terms, lowest=-1, is_change=True, **more)


_DECLARED = [
    Metric("flip_rate", "The new model decides differently.", (_flips, rows)),
    Metric(
        "negative_flip_rate", "The old model was right, and the new is wrong.", (_negative, rows)
    ),
    Metric(
        "positive_flip_rate", "The old model was wrong, and the new is right.", (_positive, rows)
    ),
    Metric("old_accuracy", "The old model is right.", (_old_right, rows)),
    Metric("new_accuracy", "The new model is right.", (_new_right, rows)),
    _change("selection_rate", "How many more rows are called positive.", _newly_selected, rows),
    _change("accuracy", "Positive flips less negative flips.", _gain, rows),
    _change(
        "balanced_accuracy",
        "The same, with every class counted equally.",
        _gain_by_class,
        _actual,
        formula=mean_ratio,
        over_classes=_actual,
    ),
]
METRICS = {metric.name: metric for metric in _DECLARED}
