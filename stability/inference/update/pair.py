"""Two models' decisions and scores on the same rows, and whether their outcomes can be trusted."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import bdtr

from stability.checks.labels import HANDFUL, counted_classes

#: The outcome of a row that has none.
UNKNOWN = -1
#: So few outcomes, against another kind of row's share, would be this rare by chance.
BY_CHANCE = 0.001


@dataclass(frozen=True, eq=False)
class OldAndNew:
    """Decisions and outcomes are positions in ``classes``."""

    classes: np.ndarray
    positive: int | None
    old: np.ndarray
    new: np.ndarray
    #: None if no row has an outcome.
    y: Any = None
    #: The old and the new model's scores, as 2 × rows × classes.
    scores: Any = None
    #: The rule that both are judged by. A threshold sets the prices of the two mistakes.
    rule: Any = None
    #: Whether each class has enough outcomes to count in a mean over classes.
    counted: Any = None

    def __post_init__(self) -> None:
        if self.counted is None and self.y is not None:  # `only` keeps the whole's
            counted = counted_classes(self.y[self.has_outcome], len(self.classes))
            object.__setattr__(self, "counted", counted)

    @property
    def threshold(self) -> Any:
        """The rule's, if it has one."""
        return self.rule and self.rule.threshold

    @property
    def top(self) -> Any:
        """The rule's, if it has one."""
        return self.rule and self.rule.top

    @property
    def has_outcome(self) -> np.ndarray:
        """Whether each row has one."""
        return self.y != UNKNOWN

    @property
    def sizes(self) -> np.ndarray:
        """Each row's weight."""
        return np.ones(len(self.old))

    def only(self, rows: np.ndarray | slice) -> Self:
        """Keep some rows."""
        return replace(
            self,
            old=self.old[rows],
            new=self.new[rows],
            y=None if self.y is None else self.y[rows],
            scores=None if self.scores is None else self.scores[:, rows],
        )


def are_skewed(pair: OldAndNew) -> bool:
    """Say whether some kind of flip clearly has outcomes under half as often as other rows do.

    A kind of row is a pair of an old and a new decision. If only approved loans have outcomes, the
    rows that go from "no" to "yes" have none, and no metric sees what the new model does with them.
    """
    if pair.y is None:
        return False
    n_classes = len(pair.classes)
    kinds, of_row = np.unique(pair.old.astype(int) * n_classes + pair.new, return_inverse=True)
    n_rows = np.bincount(of_row)
    n_outcomes = np.bincount(of_row, weights=pair.has_outcome)
    best_share = np.max(n_outcomes / n_rows, where=n_rows >= HANDFUL, initial=0)
    is_flip = kinds // n_classes != kinds % n_classes
    return bool((bdtr(n_outcomes, n_rows, best_share / 2)[is_flip] < BY_CHANCE).any())


def are_of_one_class(pair: OldAndNew) -> bool:
    """Say whether the outcomes have one class. Beside blanks, a handful is no second one."""
    if pair.y is None:
        return False
    sizes = np.bincount(pair.y[pair.has_outcome])
    fewest = 1 if pair.has_outcome.all() else HANDFUL
    return bool(np.sum(sizes >= fewest) == 1)
