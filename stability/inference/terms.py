"""What a metric is made of: row terms, and a formula that combines their totals.

Accuracy, for example, has two terms: whether a row is right, and `rows`, which is 1 on every row.
Its formula divides the first total by the second.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np


class Term(NamedTuple):
    """A quantity on each row of a block. Both arrays may have a leading axis of classes."""

    value: np.ndarray
    #: Rows × resamples: how each resample moves the value, on the scale of an observation in a
    #: mean, and up to a constant for each row. None if the resamples play no part.
    influence: Any = None

    @classmethod
    def mean_of(cls, values: np.ndarray) -> "Term":
        """Average something that each resample has a value of."""
        return cls(values.mean(axis=-1), values)


#: Computes a term from a block of rows. A plain array is a value that no resample moves.
RowTerm = Callable[[Any], Term | np.ndarray]


def rows(block: Any) -> np.ndarray:
    """Count the rows."""
    return block.sizes


class Metric(NamedTuple):
    """A metric. It is left out of a result if the rows lack anything that it needs."""

    name: str
    #: In plain words, for a report's reader.
    meaning: str
    terms: tuple[RowTerm, ...]
    #: Takes the terms' totals over some rows, each with its classes along the last axis, and
    #: returns one column, or one for each class. It must be a ratio, so that copying every row
    #: changes nothing. It must be plain arithmetic, since `RowSums.evaluate` passes it complex
    #: numbers to find its slope: compare only a total's ``real`` part, and never take ``abs``.
    formula: Callable[..., np.ndarray] = np.divide
    #: The attributes of a block that its terms read, and that may be None.
    needs: tuple[str, ...] = ()
    lowest: float = 0
    #: If so, its highest value is log₂ of the number of classes, and otherwise 1.
    in_bits: bool = False
    #: Whether ``by_row`` has a column for it.
    by_row: bool = False
    #: For a mean over classes, the term that counts each class's rows.
    over_classes: RowTerm | None = None
    #: Terms whose totals the formula also takes, as constants: resamples × classes.
    by_resample: tuple[RowTerm, ...] = ()
    #: Whether it is the change from one model to another, on the same rows.
    is_change: bool = False
    #: Which way an update makes it worse. None for a level that only gives a change its scale.
    worse: Literal["higher", "lower", "either"] | None = None
    #: What a limit on it limits, as a noun.
    harm: str = ""
    heading: str = ""

    @property
    def title(self) -> str:
        """Its heading, which by default is made from its name."""
        return self.heading or self.name.replace("_", " ").capitalize()

    @property
    def uses_outcomes(self) -> bool:
        """Whether it rests on the rows that have an outcome."""
        return "y" in self.needs


def row_mean(name: str, meaning: str, term: RowTerm, *needs: str, in_bits: bool = False) -> Metric:
    """Declare the commonest kind of metric: the mean of one term."""
    return Metric(name, meaning, (term, rows), needs=needs, in_bits=in_bits, by_row=True)


def mean_ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Average a ratio over the classes for which it is defined; NaN if there are none."""
    defined = denominators.real > 1e-12
    ratios = np.where(defined, numerators, 0) / np.where(defined, denominators, 1)
    return ratios.sum(axis=-1, keepdims=True) / defined.sum(axis=-1, keepdims=True)


def with_slope_of(other: np.ndarray, value: np.ndarray) -> np.ndarray:
    """Give a value, within a formula, the slope of another quantity. That is its imaginary part."""
    return value + 1j * other.imag if np.iscomplexobj(other) else value
