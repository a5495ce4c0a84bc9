"""Reading a chain of versions, oldest first. Each holds the scores of the one before it."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stability.asking.answers import in_columns_of
from stability.asking.rules import Rule
from stability.checks.labels import positions
from stability.models.chain import old_decisions
from stability.models.holding import band, moved_into_band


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


def read(versions: Sequence[Any], X: Any, rows: np.ndarray) -> Served | None:
    """Return what the newest of some versions serves. They are listed newest first."""
    served = None
    for version in reversed(versions):
        own = version._estimates(X, rows)
        if not own.is_scored.all():
            warnings.warn(
                f"Version {version.version_} refuses some of these rows, perhaps for a category "
                "that it never saw. It is passed over for them, so their scores may move more.",
                stacklevel=2,
            )
        served = served_by(version, own, served)
    return served


def served_by(version: Any, own: Served, old: Served | None) -> Served:
    """Return what a version serves, from its own estimates and what was served before."""
    if old is None and version._holds_scores:
        return own
    old = old or own._replace(scores=np.full_like(own.scores, np.nan))
    return followed_by(old, own, version.margin_, holds_scores=version._holds_scores)


def followed_by(old: Served, new: Served, margin: float, *, holds_scores: bool = True) -> Served:
    """Hold a version's own estimates to what was served before. Either may lack some rows.

    A version stored by release 0.1 holds decisions instead, and so keeps the ones that it made.
    """
    before = old.scores_of(new.classes)
    rows = new.is_scored
    estimates = new.scores[rows]
    if holds_scores and not old.are_labels:
        stored = np.where(np.isnan(before[rows]), estimates, before[rows])
        held = moved_into_band(stored, estimates, margin)
        is_kept = (held == before[rows]).all(axis=1)
    else:
        labels = old.labels_among(new.classes)[rows]
        held = _holding_labels(estimates, labels, new.rule, margin, in_band=holds_scores)
        is_kept = (held != estimates).any(axis=1)  # the old decision set the score
    scores = before.copy()
    scores[rows] = held
    set_by = old.set_by.copy()
    set_by[rows] = np.where(is_kept, old.set_by[rows], new.set_by[rows])
    return new._replace(scores=scores, set_by=set_by)


def _holding_labels(
    estimates: np.ndarray, labels: np.ndarray, rule: Rule, margin: float, *, in_band: bool
) -> np.ndarray:
    labels = old_decisions.kept_or_best(estimates, labels, rule, margin)
    held = old_decisions.moved_to_decide(estimates, labels, rule)
    if not in_band:
        return held
    # With over two classes, a gain within the margin may still need a move beyond a band.
    low, high = band(estimates, margin)
    is_inside = ((low <= held) & (held <= high)).all(axis=1, keepdims=True)
    return np.where(is_inside, held, estimates)


def still_usable(history: Sequence[Any], X: Any, rows: np.ndarray) -> tuple[list[Any], list[str]]:
    """Leave out the versions that can score none of some rows, with a warning for each."""
    usable = []
    messages = []
    for version in history:
        try:
            if not version._estimates(X, rows).is_scored.any():
                raise ValueError("It refuses every row that was tried.")
            usable.append(version)
        except ValueError as error:
            messages.append(
                f"Version {version.version_} is dropped, so the scores that it held will move, "
                f"once. {error} To keep it, go on supplying what it needs. Stored scores, passed "
                "as previous, are held without it."
            )
    return usable, messages


def shortened(history: Sequence[Any], at_most: int | None) -> list[Any]:
    """Keep the latest versions and the first, of a history that is newest first.

    A window that slid would give every settled row a new oldest score at each update.
    """
    if at_most is None or len(history) <= at_most:
        return list(history)
    # Labels are no scores, so the version that first turned them into scores stays with them.
    n_first = 1 if getattr(history[-1], "gives_scores", True) else 2
    if at_most <= n_first:
        return list(history[:at_most])
    return [*history[: at_most - n_first], *history[-n_first:]]
