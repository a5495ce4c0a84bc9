"""The kinds of thing that a user passes in."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol, Self, TypeAlias

import numpy as np


class Shaped(Protocol):
    """An array, a sparse matrix, or any library's frame."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of rows, and then of any columns."""


class Estimator(Protocol):
    """A classifier with scikit-learn's interface."""

    def fit(self, X: Any, y: Any, /) -> object:
        """Learn from some rows."""

    def predict(self, X: Any, /) -> Any:
        """Return a label for each row."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings."""

    def set_params(self, **params: Any) -> Self:
        """Change some settings."""


class Predictor(Protocol):
    """A fitted model that need not be one of those, such as a native Booster."""

    def predict(self, X: Any, /) -> Any:
        """Return labels or scores."""


#: Rows of features, in whatever container the model takes.
Table: TypeAlias = Shaped | Sequence[object]
#: A class: text, a whole number or a boolean.
Label: TypeAlias = Hashable
#: A value for each row, such as its label or its unit.
Column: TypeAlias = Table
#: One score for each row, or rows × classes.
Scores: TypeAlias = Table
#: The attributes whose groups are compared, if any are.
Features: TypeAlias = Table | Mapping[str, Column] | None
#: A model that is in use, or a function from rows to labels or scores.
Deployed: TypeAlias = Predictor | Callable[..., Table]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


#: One threshold for both sides of an update, or one for each.
Thresholds: TypeAlias = float | tuple[float | None, float | None] | None
