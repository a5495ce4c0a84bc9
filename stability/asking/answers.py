"""What a model says of some rows, in its own terms, and how that lines up with the classes."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stability.checks import supplied
from stability.checks.alignment import one_column
from stability.checks.frames import as_pandas
from stability.checks.labels import class_labels, positions, require_one_spelling


class Answer(NamedTuple):
    """One model's labels, its scores, or both."""

    name: str
    labels: np.ndarray | None = None
    #: Rows × classes, or one score for each row, of the positive class.
    scores: np.ndarray | None = None
    #: The labels of the scores' columns, if they are known.
    classes: np.ndarray | None = None
    #: The columns' names, if they are not labels.
    headings: tuple[Any, ...] | None = None
    #: Whether a single score is that of class 1, if the classes are 0 and 1.
    scores_class_one: bool = False

    def aligned(self, classes: np.ndarray, positive: int | None) -> np.ndarray | None:
        """Return the scores as rows × classes. A class that the model does not know is lowest."""
        if self.scores is None:
            return None
        if self.classes is not None:
            return in_columns_of(classes, self.scores, self.classes)
        if self.n_unnamed_classes != len(classes):
            raise ValueError(
                f"{self.name} scores {self.n_unnamed_classes} classes, which cannot be aligned "
                f"with {classes.tolist()}."
            )
        if self.scores.ndim == 2:
            return self.scores
        if positive == 1 or (self.scores_class_one and classes.tolist() == [0, 1]):
            return np.column_stack([1 - self.scores, self.scores])
        return np.column_stack([self.scores, 1 - self.scores])

    @property
    def n_unnamed_classes(self) -> int | None:
        """How many classes the scores cover, if it is not known which."""
        if self.scores is None or self.classes is not None:
            return None
        return self.scores.shape[1] if self.scores.ndim == 2 else 2


def in_columns_of(classes: np.ndarray, scores: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """Move the scores of some classes to the columns of others."""
    if scored.tolist() == classes.tolist():
        return scores
    lowest = -np.inf if scores.min() < 0 else 0.0
    moved = np.full((len(scores), len(classes)), lowest)
    columns = positions(scored, classes)
    moved[:, columns[columns >= 0]] = scores[:, columns >= 0]
    return moved


def read_predictions(
    values: Any, name: str, y: np.ndarray | None, *, has_rule: bool = False, ranks: bool = False
) -> Answer:
    """Tell labels from scores. With ``ranks``, one column of scores may be any numbers."""
    if _are_scores(values, name, y, has_rule):
        return read_scores(values, name, y, ranks=ranks)
    return Answer(name, class_labels(as_pandas(values), name))


def read_scores(values: Any, name: str, y: np.ndarray | None, *, ranks: bool = False) -> Answer:
    """Check one column of scores, or one for each class."""
    values = as_pandas(values)
    if not _has_columns(values):
        scores = one_column(values, name).to_numpy(float)
        if not ranks:
            supplied.as_probabilities(scores, name)
        return Answer(name, scores=scores)
    (scores,) = supplied.as_probabilities(np.asarray(values)[None], name)
    if not isinstance(values, pd.DataFrame) or isinstance(values.columns, pd.RangeIndex):
        return Answer(name, scores=scores)
    if y is not None and set(values.columns).isdisjoint(pd.unique(y)):
        return Answer(name, scores=scores, headings=tuple(values.columns))
    return Answer(name, scores=scores, classes=class_labels(values.columns, f"{name}'s columns"))


def _has_columns(values: Any) -> bool:
    return np.ndim(values) == 2 and np.shape(values)[1] > 1


def _are_scores(values: Any, name: str, y: np.ndarray | None, has_rule: bool) -> bool:
    values = as_pandas(values)
    if _has_columns(values):
        return True
    column = one_column(values, name)
    if column.dtype.kind not in "iuf":
        return False
    if (column % 1 != 0).any():
        return True
    distinct = set(pd.unique(column))
    if distinct <= ({0, 1} if y is None else set(pd.unique(y))):
        return False
    are_certainties = column.dtype.kind == "f" and distinct <= {0, 1}
    return has_rule or (are_certainties and y is not None and isinstance(y[0], str))


def shared_classes(answers: list[Answer], y: np.ndarray | None, given: Any) -> np.ndarray:
    """Return the classes of some answers and of ``y``, and refuse any that cannot be lined up."""
    spoken = {each.name: each.labels if each.classes is None else each.classes for each in answers}
    spoken["y"] = y
    seen = {name: pd.unique(labels) for name, labels in spoken.items() if labels is not None}
    for first, second in combinations(seen, 2):
        require_one_spelling({first: seen[first], second: seen[second]}, truth=seen.get("y"))

    unnamed = [each for each in answers if each.n_unnamed_classes]
    widths = {each.n_unnamed_classes for each in unnamed}
    headings = {each.headings for each in unnamed if each.headings}
    if len(widths) > 1 or len(headings) > 1:
        raise ValueError(
            "The probability columns of old and new cannot be aligned. Pass DataFrames whose "
            "columns are named after the classes."
        )
    n_scored = next(iter(widths), None)
    try:
        return supplied.resolve_classes(given, list(seen.items()), n_scored)
    except ValueError as error:
        remedy = str(error)
        if given is None and y is not None:
            remedy = (
                f"The scores are of {n_scored} classes, but the outcomes are "
                f"{seen['y'].tolist()[:10]}. Mend any mistyped outcome, or make it missing "
                "(--missing). If blanks mean a class, write it in. In Python, classes can name "
                "the scores' classes, in order."
            )
        raise ValueError(f"The columns cannot be aligned with the labels. {remedy}") from None
