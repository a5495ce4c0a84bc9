"""The one reader of labels and scores, whichever way they come in.

`read_scores` and `read_predictions` turn any container into an `Answer`. Its columns are matched
with the classes by name, however a file has spelt them. Columns that name no class go by position.
"""

from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from stability.checks.labels import class_labels, classes_of, positions, spelling
from stability.checks.misreadings import require_one_spelling
from stability.checks.tables import as_pandas, one_column
from stability.kinds import Column, Label, Scores

#: Probabilities that were rounded for a file need not sum to exactly 1.
SUM_TOLERANCE = 0.02
#: What pandas calls a column of numbers that were written with a decimal point.
FRACTIONAL = ("floating", "mixed-integer-float", "decimal")


class Answer(NamedTuple):
    """One model's labels, its scores, or both."""

    name: str
    labels: np.ndarray | None = None
    #: Rows × classes, or one score for each row, of the positive class. Or None.
    scores: Any = None
    #: The labels of the scores' columns, if they are known.
    classes: np.ndarray | None = None
    #: The columns' names in a table, until they are found to name classes.
    headings: tuple[Label, ...] = ()
    #: Whether a single score is that of class 1, if the classes are 0 and 1.
    scores_class_one: bool = False

    def named(self, known: np.ndarray | None) -> Self:
        """Take the headings for classes, if any names a known one, or if none is known."""
        if not self.headings:
            return self
        names = list(self.headings)
        if known is not None:
            names = [_spelt_as(known.tolist(), heading) for heading in names]
            if set(names).isdisjoint(known.tolist()):
                return self
        if len(set(names)) < len(names):
            raise ValueError(f"The columns of {self.name}, {names}, name a class twice.")
        return self._replace(classes=class_labels(names, f"{self.name}'s columns"), headings=())

    def names_all(self, classes: np.ndarray) -> bool:
        """Say whether the columns are named after just these classes."""
        scored = self.named(classes).classes
        return scored is not None and set(scored) == set(classes)

    def in_order(self, classes: np.ndarray) -> np.ndarray:
        """Return the scores, with any named columns in the order of some classes."""
        scored = self.named(classes).classes
        return self.scores if scored is None else in_columns_of(classes, self.scores, scored)

    def aligned(self, classes: np.ndarray, positive: int | None) -> np.ndarray:
        """Return the scores as rows × classes."""
        scores = self.in_order(classes)
        if width(scores) != len(classes):
            raise ValueError(
                f"{self.name} scores {width(scores)} classes, which cannot be aligned with "
                f"{classes.tolist()}. Store all of predict_proba's columns."
            )
        if scores.ndim == 2:
            return scores
        both = np.column_stack([1 - scores.astype(float), scores])
        if positive == 1 or (self.scores_class_one and classes.tolist() == [0, 1]):
            return both
        return both[:, ::-1]


def width(scores: np.ndarray) -> int:
    """Count the classes that some scores cover. A single score covers two."""
    return scores.shape[1] if scores.ndim == 2 else 2


def in_columns_of(classes: np.ndarray, scores: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """Move the scores of some classes to the columns of others. An unknown class is lowest."""
    if scored.tolist() == classes.tolist():
        return scores
    lowest = -np.inf if scores.min() < 0 else 0.0
    moved = np.full((len(scores), len(classes)), lowest)
    columns = positions(scored, classes)
    moved[:, columns[columns >= 0]] = scores[:, columns >= 0]
    return moved


def _spelt_as(known: list[Label], heading: Label) -> Label:
    """Return the class that a heading names. A file has every heading as text."""
    if heading in known:
        return known[known.index(heading)]
    text = spelling(heading)
    for label in known:
        if spelling(label) == text:
            return label
    return int(text) if text.isdecimal() and not isinstance(known[0], str) else heading


def read_predictions(
    values: Scores,
    name: str,
    known: np.ndarray | None,
    *,
    has_rule: bool = False,
    ranks: bool = False,
) -> Answer:
    """Read labels or scores. ``known`` are labels that are known to be classes."""
    if are_scores(values, name, known, has_rule=has_rule):
        return read_scores(values, name, ranks=ranks)
    return Answer(name, class_labels(as_pandas(values), name))


def are_scores(
    values: Scores, name: str, known: np.ndarray | None, *, has_rule: bool = False
) -> bool:
    """Tell scores from labels. Whole numbers are labels, unless a rule is waiting for scores."""
    values = as_pandas(values)
    if np.ndim(values) == 2 and np.shape(values)[1] > 1:
        return True
    column = one_column(values, name, may_have_holes=True).dropna()
    if infer_dtype(column) not in ("integer", *FRACTIONAL):
        return False
    if (column.astype(float) % 1 != 0).any():
        return True
    distinct = set(pd.unique(column))
    classes = {0, 1} if known is None else set(pd.unique(known))
    if distinct <= classes:
        return False
    return has_rule or (distinct <= {0, 1} and len(classes) == 2 and are_fractional(values))


def are_fractional(values: Scores) -> bool:
    """Say whether numbers were written as 1.0, and not as 1, whatever holes lie among them."""
    return infer_dtype(pd.Series(np.asarray(values, object).ravel()).dropna()) in FRACTIONAL


def read_scores(
    values: Scores, name: str, *, ranks: bool = False, may_have_holes: bool = False
) -> Answer:
    """Read one column of scores, or one for each class. With ``ranks``, one may be any numbers."""
    table = as_pandas(values)
    scores = _as_numbers(table, name)
    is_missing = np.isnan(scores)
    present = scores
    if is_missing.any():
        if not may_have_holes:
            raise ValueError(f"{name} has missing values.")
        present = scores[~_missing_rows(is_missing, name)]
    if len(present) and not (ranks and scores.ndim == 1):
        _require_probabilities(present, name)
    return Answer(name, scores=scores, headings=_headings(table) if scores.ndim == 2 else ())


def _headings(table: Scores) -> tuple[Label, ...]:
    """Return the names of a table's columns, unless pandas has merely counted them."""
    if not isinstance(table, pd.DataFrame):
        return ()
    names = tuple(table.columns)
    are_counted = isinstance(table.columns, pd.RangeIndex) and names == tuple(range(len(names)))
    return () if are_counted else names


def _as_numbers(values: Scores, name: str) -> np.ndarray:
    """Return rows, or rows × classes. Floats are not copied, since there may be gigabytes."""
    try:
        numbers = np.asarray(values)
        if numbers.dtype.kind != "f":
            numbers = np.where(pd.isna(numbers), np.nan, numbers.astype(object)).astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers: {error}") from error
    if numbers.ndim not in (1, 2):
        raise ValueError(f"{name} must be rows, or rows × classes; got shape {numbers.shape}.")
    return numbers[:, 0] if numbers.shape[1:] == (1,) else numbers


def _missing_rows(is_missing: np.ndarray, name: str) -> np.ndarray:
    by_row = is_missing.reshape(len(is_missing), -1)
    is_partial = by_row.any(axis=1) & ~by_row.all(axis=1)
    if is_partial.any():
        raise ValueError(
            f"Row {is_partial.argmax()} of {name} lacks only some classes. A new row must lack "
            "them all, and a class that had no score takes 0."
        )
    return by_row[:, 0]


def _require_probabilities(scores: np.ndarray, name: str) -> None:
    if scores.min() < 0 or scores.max() > 1:
        raise ValueError(
            f"{name} must lie in [0, 1]; its scores run from {scores.min():g} to {scores.max():g}. "
            "Put them on that scale, or in an update rank by them with top (--top)."
        )
    if scores.ndim == 2:
        miss = abs(np.einsum("rk->r", scores) - 1).max()  # faster than sum, on a short axis
        if miss > SUM_TOLERANCE:
            raise ValueError(
                f"{name} must end in rows × classes, and sum to 1 over the classes; one row "
                f"misses by {miss:.3g}."
            )


def common_classes(
    answers: list[Answer], outcomes: np.ndarray | None, given: Column | None
) -> np.ndarray:
    """Return the classes of some answers and of the true labels, or refuse to line them up."""
    declared = None if given is None else class_labels(given, "classes")
    spoken = {} if outcomes is None else {"y": outcomes}
    for answer in answers:
        if answer.labels is not None:
            spoken[answer.name] = answer.labels if answer.classes is None else answer.classes

    known = classes_of(spoken) if spoken and declared is None else declared
    unnamed = []
    for answer in answers:
        answer = answer.named(known)
        if answer.classes is not None:
            spoken[answer.name] = answer.classes
        elif answer.scores is not None:
            unnamed.append(answer)

    real = outcomes if declared is None else declared
    for pair in combinations(spoken.items(), 2):
        require_one_spelling(dict(pair), real=() if real is None else pd.unique(real))
    widths = {width(answer.scores) for answer in unnamed}
    if len(widths) > 1 or len({answer.headings for answer in unnamed} - {()}) > 1:
        raise ValueError(
            f"The columns of {' and '.join(answer.name for answer in unnamed)} cannot be aligned. "
            "Pass DataFrames whose columns are named after the classes."
        )

    n_scored = next(iter(widths), None)
    classes = declared
    if classes is None:
        classes = _implied_classes(classes_of(spoken) if spoken else np.array([0]), n_scored)
    elif len(set(classes)) < max(len(classes), 2):
        raise ValueError(f"classes must be two or more distinct labels; got {classes.tolist()}.")
    if n_scored not in (None, len(classes)):
        raise ValueError(
            f"The columns cannot be aligned with the labels. The scores are of {n_scored} classes, "
            f"but the labels are {classes.tolist()[:10]}. Mend any mistyped outcome, or make it "
            "missing (--missing). If blanks mean a class, write it in. In Python, pass classes to "
            "name the scores' classes, in order."
        )
    return classes


def _implied_classes(found: np.ndarray, n_scored: int | None) -> np.ndarray:
    """Add to the labels that occur any classes that must exist although no row has them."""
    if found.dtype == bool:
        return np.array([False, True])
    if n_scored and 0 in found.tolist() and set(found) <= set(range(n_scored)):
        return np.arange(n_scored)  # the labels are positions among the columns
    if n_scored is not None or len(found) != 1:
        return found
    # The other class never appears, so it needs a name.
    only = found.item()
    if only in (0, 1):
        return np.array([0, 1])
    return np.array([only, f"not {only}" if isinstance(only, str) else 0])
