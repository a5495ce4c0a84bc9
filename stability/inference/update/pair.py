"""Two models' decisions and scores on the same rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stability.checks.labels import counted_classes

#: The outcome of a row that has none.
UNKNOWN = -1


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
