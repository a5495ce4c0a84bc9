"""The decisions of a chain of versions, each of which defers to the one before on a close call."""

from typing import Any, NamedTuple

import numpy as np

from stability.checks.labels import positions


class Options(NamedTuple):
    """What one version would accept for some rows."""

    classes: np.ndarray
    best: np.ndarray
    #: Rows × classes: whether the class is within the margin of the best.
    near: np.ndarray

    @property
    def is_close(self) -> np.ndarray:
        """Whether each row could get more than one class."""
        return self.near.sum(axis=1) > 1

    def choose(self, asked: Any, old_labels: np.ndarray) -> np.ndarray:
        """Return labels, keeping the old ones of the rows that were asked about, if near enough."""
        old = positions(old_labels, self.classes)
        stands = (old >= 0) & self.near[asked][np.arange(len(old)), old]
        chosen = self.best.copy()
        chosen[asked] = np.where(stands, old, chosen[asked])
        return self.classes[chosen]


def decisions(versions: list[Any], anchor: Any, X: Any, rows: np.ndarray) -> np.ndarray:
    """Ask each version, newest first, about the rows that all later ones found close.

    ``anchor`` is the plain model that the oldest version was anchored to, or None.
    """
    asked = []
    for version in versions:
        asked.append(version._options(X, rows))
        rows = rows[asked[-1].is_close]
        if not len(rows):
            break
    if len(rows) and anchor is not None:
        labels = versions[-1]._decisions_of_anchor(anchor, X, rows)
    else:
        oldest = asked.pop()
        labels = oldest.classes[oldest.best]
    for options in reversed(asked):
        labels = options.choose(options.is_close, labels)
    return labels
