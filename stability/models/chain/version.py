"""The record of one version in a chain, and what it makes of some rows. Pickles name this."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stability.asking.columns import fitted_columns, table_for
from stability.asking.model import AskedModel
from stability.asking.rules import Rule
from stability.checks.answers import in_columns_of
from stability.checks.labels import one_hot, positions
from stability.checks.tables import count_rows
from stability.fitting.splits import Fit
from stability.kinds import Table
from stability.models.chain.refusals import where_accepted

NAME = "The estimator"


class Served(NamedTuple):
    """What one version gives some rows."""

    classes: np.ndarray
    #: Rows × classes. A row is NaN if no version so far could score it.
    scores: np.ndarray
    #: For each row, the number of the version that set its scores.
    set_by: np.ndarray
    #: Turns the scores into that version's decisions.
    rule: Rule
    #: Whether the scores only stand for a plain model's labels.
    are_labels: bool = False

    def at(self, rows: np.ndarray) -> "Served":
        """Keep only some of the rows."""
        return self._replace(scores=self.scores[rows], set_by=self.set_by[rows])

    @property
    def is_scored(self) -> np.ndarray:
        """Whether each row has scores."""
        return ~np.isnan(self.scores[:, 0])

    @property
    def decisions(self) -> np.ndarray:
        """Each row's class, as a position."""
        return self.rule.decide(self.scores.T)

    def scores_of(self, classes: np.ndarray) -> np.ndarray:
        """Return the scores of other classes. A new one has 0, and the rest share a lost one's."""
        if self.are_labels:
            return np.full((len(self.scores), len(classes)), np.nan)
        if classes.tolist() == self.classes.tolist():
            return self.scores
        scores = in_columns_of(classes, np.nan_to_num(self.scores), self.classes)
        totals = scores.sum(axis=1, keepdims=True)
        return scores / np.where(totals > 0, totals, np.nan)

    def labels_among(self, classes: np.ndarray) -> np.ndarray:
        """Return the decisions as positions among other classes, or −1 where there is none."""
        scores = np.nan_to_num(self.scores)
        decided = self.classes[self.rule.decide(scores.T)]
        return np.where(scores.any(axis=1), positions(decided, classes), -1)


@dataclass(frozen=True, eq=False)
class Version:
    """Fits of one model to different rows of one table, and how they hold earlier scores."""

    number: int

    models: list[Any]
    #: The labels that each was trained on.
    seen: list[np.ndarray]
    classes_: np.ndarray
    columns: np.ndarray | None
    rule: Rule
    margin: float
    #: A version stored by release 0.1 holds decisions instead, and so keeps those that it made.
    holds_scores: bool = True

    def estimates(self, X: Table, rows: np.ndarray) -> Served:
        """Average the copies that accept each row, since one may have missed a rare category."""
        table = self._table(X)
        each = np.array([self._where_accepted(k, table, rows) for k in range(len(self.models))])
        is_scored = ~np.isnan(each)
        mean = each.sum(axis=0, where=is_scored) / np.maximum(is_scored.sum(axis=0), 1)
        # Rounding must not take a mean under a threshold that all its terms reach.
        return self._served(mean.clip(np.fmin.reduce(each), np.fmax.reduce(each)).clip(0, 1))

    def estimates_of_all(self, X: Table) -> Served:
        """Do so for every row, or raise the model's own objection to one."""
        own = self.estimates(X, np.arange(count_rows(X, "X")))
        if not own.is_scored.all():
            self._scores(0, self._table(X), np.flatnonzero(~own.is_scored))
        return own

    def held_out(self, X: Table, fits: list[Fit], rows: np.ndarray) -> tuple[Served, np.ndarray]:
        """Score training rows by the copy that did not see each. Return the scores and rows."""
        table = self._table(X)
        scores = np.full((count_rows(X, "X"), len(self.classes_)), np.nan)
        for k, fit in enumerate(fits):
            unseen = np.setdiff1d(rows, fit.train)
            if unseen.size:
                scores[unseen] = self._where_accepted(k, table, unseen)
        scored = rows[~np.isnan(scores[rows, 0])]
        if not len(scored):
            raise ValueError(f"{NAME} refuses every row that it was not fitted to.")
        return self._served(scores[scored]), scored

    def _table(self, X: Table) -> Table:
        """Return the columns that this version was fitted to. A later one may have more."""
        return table_for(
            self.models[0], fitted_columns(X, self.columns, self.models[0], "It"), NAME
        )

    def _served(self, scores: np.ndarray) -> Served:
        return Served(self.classes_, scores, np.full(len(scores), self.number), self.rule)

    def _scores(self, k: int, table: Table, rows: np.ndarray) -> np.ndarray:
        copy = AskedModel(self.models[k], NAME, trained_on=self.seen[k], prepared=True)
        if copy.has_probabilities:
            return copy.scores(table, rows, self.classes_)
        return one_hot(copy.decisions(table, rows, self.classes_), self.classes_)

    def _where_accepted(self, k: int, table: Table, rows: np.ndarray) -> np.ndarray:
        return where_accepted(partial(self._scores, k, table), table, rows, len(self.classes_))
