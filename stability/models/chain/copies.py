"""One version's fitted copies of a model, and their mean. Scores are rows × classes."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stability.asking.columns import table_for
from stability.asking.model import AskedModel
from stability.checks.alignment import count_rows
from stability.fitting.splits import Fit
from stability.models.chain.refusals import where_accepted

NAME = "The estimator"


class Copies(NamedTuple):
    """Fits of one model to different rows of one table."""

    models: list[Any]
    #: The labels that each was trained on.
    seen: list[np.ndarray]
    classes: np.ndarray

    def mean(self, X: Any, rows: np.ndarray) -> np.ndarray:
        """Average the copies that accept each row, since one may have missed a rare category."""
        table = table_for(self.models[0], X, NAME)
        each = np.array([self._where_accepted(k, table, rows) for k in range(len(self.models))])
        is_scored = ~np.isnan(each)
        mean = each.sum(axis=0, where=is_scored) / np.maximum(is_scored.sum(axis=0), 1)
        # Rounding must not take a mean under a threshold that all its terms reach.
        return mean.clip(np.fmin.reduce(each), np.fmax.reduce(each)).clip(0, 1)

    def mean_of_all(self, X: Any) -> np.ndarray:
        """Do so for every row, or raise the model's own objection to one."""
        mean = self.mean(X, np.arange(count_rows(X, "X")))
        refused = np.flatnonzero(np.isnan(mean[:, 0]))
        if len(refused):
            self._scores(0, table_for(self.models[0], X, NAME), refused)
        return mean

    def held_out(self, X: Any, fits: list[Fit], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Score training rows by the copy that did not see each. Return the scores and rows."""
        table = table_for(self.models[0], X, NAME)
        scores = np.full((count_rows(X, "X"), len(self.classes)), np.nan)
        for k, fit in enumerate(fits):
            unseen = np.setdiff1d(rows, fit.train)
            if unseen.size:
                scores[unseen] = self._where_accepted(k, table, unseen)
        scored = rows[~np.isnan(scores[rows, 0])]
        if not len(scored):
            raise ValueError(f"{NAME} refuses every row that it was not fitted to.")
        return scores[scored], scored

    def _scores(self, k: int, table: Any, rows: np.ndarray) -> np.ndarray:
        copy = AskedModel(self.models[k], NAME, trained_on=self.seen[k], prepared=True)
        if copy.has_probabilities:
            return copy.scores(table, rows, self.classes)
        return np.eye(len(self.classes))[copy.decisions(table, rows, self.classes)]

    def _where_accepted(self, k: int, table: Any, rows: np.ndarray) -> np.ndarray:
        return where_accepted(partial(self._scores, k, table), table, rows, len(self.classes))
