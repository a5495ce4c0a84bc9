"""Class labels: what counts as one, and their positions among the classes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stability.checks.tables import one_column
from stability.kinds import Label

#: With more classes than this share of its rows, a target is a quantity or an identifier.
MAX_CLASS_SHARE = 0.5
#: So many ordered numbers are a quantity too, unless each is common enough to learn.
MANY_CLASSES, ROWS_PER_CLASS = 20, 10
#: Fewer rows than this are a handful.
HANDFUL = 10

#: A label with this share of the rows is too common to be absent elsewhere by chance.
COMMON = 0.05
NO_AND_YES = {("0", "1"), ("-1", "1"), ("no", "yes")}
#: Programs write the same two classes in either way.
SYNONYMS = {"false": "0", "true": "1"}


def class_labels(values: Any, name: str) -> np.ndarray:
    """Return one column of class labels as an array of text, booleans or whole numbers."""
    column = one_column(values, name)
    kind = pd.api.types.infer_dtype(column)
    if kind not in ("string", "boolean", "integer", "floating"):
        raise ValueError(f"{name} must be all text, all whole numbers or all booleans; got {kind}.")
    if kind == "floating" and (fractions := column[column % 1 != 0]).size:
        raise ValueError(
            f"{name} is continuous, with values such as {fractions.iloc[0]}. "
            "An audit needs class labels."
        )
    return column.to_numpy()


class KnownLabels(NamedTuple):
    """Which rows have a label, and those labels. They are None if no row has one."""

    is_known: np.ndarray
    labels: np.ndarray | None


def known_labels(values: Any, name: str) -> KnownLabels:
    """Check a column of class labels that may have holes, or be None."""
    if values is None:
        return KnownLabels(np.zeros(0, bool), None)
    column = one_column(values, name, may_have_holes=True)
    is_known = column.notna().to_numpy()
    if not is_known.any():
        return KnownLabels(is_known, None)
    labels = class_labels(column[is_known], name)
    if labels.dtype.kind == "f" and not is_known.all():  # a hole makes whole numbers floats
        labels = labels.astype(int)
    return KnownLabels(is_known, labels)


def classes_of(columns: dict[str, np.ndarray]) -> np.ndarray:
    """Return the sorted labels that occur in any of some checked columns."""
    require_one_kind(columns)
    return np.unique(np.concatenate([pd.unique(labels) for labels in columns.values()]))


def require_one_kind(distinct: dict[str, np.ndarray]) -> None:
    """Refuse some columns of labels if one is text and another is not."""
    examples = {}
    for name, labels in distinct.items():
        example = labels.item(0)
        examples[isinstance(example, str)] = f"{name} has {example!r}"
    if len(examples) > 1:
        raise ValueError(f"The labels mix text and numbers: {', and '.join(examples.values())}.")


def positions(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each label's position among the classes, or −1."""
    codes, distinct = pd.factorize(labels, use_na_sentinel=False)
    # A dict, unlike an index, finds True under 1 and 1.0 under 1.
    position = {label: k for k, label in enumerate(classes.tolist())}
    return np.array([position.get(label, -1) for label in distinct.tolist()], int)[codes]


def encode(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Do the same for labels that must be known, in the smallest type that holds them."""
    if labels.dtype == classes.dtype and labels.dtype.kind in "biu" and len(classes) == 2:
        is_second = labels == classes[1]  # the commonest case, which needs no hashing
        if (is_second | (labels == classes[0])).all():
            return is_second.astype(np.uint8)
    found = positions(labels, classes)
    if (found < 0).any():
        unknown = labels[found < 0].tolist()[0]
        raise ValueError(f"The label {unknown!r} is not in classes, {classes.tolist()}.")
    return found.astype(np.min_scalar_type(len(classes)))


def one_hot(found: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Turn positions into scores, as rows × classes. A position of −1 gets zeros."""
    return 1.0 * (found[:, None] == np.arange(len(classes)))


def positive_class(classes: np.ndarray, positive: Label) -> int | None:
    """Return the positive class's position: by default the last of two, or none among more."""
    if positive is None:
        return 1 if len(classes) == 2 else None
    if positive not in classes.tolist():
        raise ValueError(f"positive={positive!r} is not one of the classes, {classes.tolist()}.")
    return classes.tolist().index(positive)


def spelling(label: Label) -> str:
    """Return a label without the case, spacing and type that differ from one file to another."""
    text = " ".join(str(label).casefold().split()).removesuffix(".0")
    return SYNONYMS.get(text, text)


def are_no_and_yes(classes: np.ndarray) -> bool:
    """Say whether two labels themselves show that the second is the positive one."""
    return tuple(map(spelling, classes)) in NO_AND_YES


def counted_classes(y: np.ndarray, n_classes: int) -> np.ndarray:
    """Mark the classes that count in a mean over classes. ``y`` is positions.

    A class is left out if it has only a handful of rows, and under half as many as the second
    commonest. So two classes always count, as do classes that are all small.
    """
    sizes = np.bincount(y, minlength=n_classes)
    return sizes >= min(HANDFUL, np.sort(sizes)[-2] / 2)


def require_two(classes: np.ndarray, name: str = "y") -> None:
    """Refuse a target whose distinct labels are one."""
    if len(classes) < 2:
        raise ValueError(f"{name} has one class, {classes.tolist()[0]!r}; at least two are needed.")


def require_classes(y: np.ndarray, name: str = "y") -> None:
    """Refuse a target with one class, or with so many that it is no set of classes."""
    counts = pd.Series(y).value_counts()
    require_two(counts.index.to_numpy(), name)
    sparse_numbers = y.dtype.kind in "iuf" and counts.median() < ROWS_PER_CLASS
    if len(counts) > MANY_CLASSES and (sparse_numbers or len(counts) > MAX_CLASS_SHARE * len(y)):
        raise ValueError(
            f"{name} has {len(counts):,} distinct values in {len(y):,} rows, so it looks "
            "continuous or like an identifier. An audit needs class labels."
        )
