"""The ordinary model at the start of a chain. Pickles name this."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from stability.asking import anchors
from stability.asking.columns import pick_columns, table_for
from stability.asking.model import AskedModel
from stability.asking.rules import Likeliest
from stability.checks.labels import one_hot, positions
from stability.kinds import Table
from stability.models.chain.refusals import where_accepted
from stability.models.chain.version import Served


@dataclass(frozen=True)
class PlainVersion:
    """An anchor that is no `AnchoredClassifier`, with all that its successor knew of it."""

    model: Any
    #: Its successor's classes and columns, since a function records neither.
    classes_: np.ndarray
    columns: np.ndarray | None
    #: The position of the class that a single score is of.
    positive: int | None
    #: Whether it is asked for scores, or else for labels.
    gives_scores: bool
    number: ClassVar[int] = 0
    margin: ClassVar[float] = 0
    holds_scores: ClassVar[bool] = True

    @property
    def models(self) -> list[Any]:
        """The one model."""
        return [self.model]

    def __getstate__(self) -> dict[str, Any]:
        anchors.TableFinder().dump(self.model)
        return vars(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return replace(self, model=deepcopy(self.model, memo))  # no file is written

    def estimates(self, X: Table, rows: np.ndarray) -> Served:
        """Return its scores of the rows that it accepts, or else scores that mark its labels."""
        asked = AskedModel(self.model, anchors.NAME, prepared=True)
        if self.columns is not None:
            X = pick_columns(X, list(self.columns), anchors.NAME, skip_missing=True)
        X = table_for(self.model, X, anchors.NAME)

        def score(some: np.ndarray) -> np.ndarray:
            if self.gives_scores:
                return asked.scores(X, some, self.classes_, self.positive)
            return one_hot(positions(asked.labels(X, some), self.classes_), self.classes_)

        scores = where_accepted(score, X, rows, len(self.classes_))
        set_by = np.full(len(rows), self.number)
        return Served(self.classes_, scores, set_by, Likeliest(), are_labels=not self.gives_scores)


def accepted_or_all(model: object, X: Table, rows: np.ndarray) -> np.ndarray:
    """Leave out the rows that a model refuses. If it takes none, asking again will say why."""
    asked = AskedModel(model, anchors.NAME, prepared=True)
    X = table_for(model, X, anchors.NAME)

    def try_rows(some: np.ndarray) -> np.ndarray:
        asked.output(X, some)
        return np.zeros((len(some), 1))

    is_accepted = ~np.isnan(where_accepted(try_rows, X, rows, 1)[:, 0])
    return rows[is_accepted] if is_accepted.any() else rows
