"""Checks on predictions that were made somewhere else, and the classes that they refer to."""

from typing import Any

import numpy as np
import pandas as pd

from stability.checks.labels import class_labels, classes_of

#: Probabilities that were rounded for a file need not sum to exactly 1.
SUM_TOLERANCE = 0.02


def row_indexes(members: Any, name: str) -> dict[str, Any]:
    """Find the pandas objects that name the rows, so that their order can be checked."""
    if isinstance(members, pd.DataFrame) and len(members):
        unnamed = members.columns.equals(pd.RangeIndex(members.shape[1]))
        return {} if unnamed else {f"{name} (its columns)": members.iloc[0]}
    if isinstance(members, list | tuple):
        named = {f"{name}[{k}]": member for k, member in enumerate(members)}
        return {k: v for k, v in named.items() if isinstance(v, pd.Series | pd.DataFrame)}
    return {}


def stack_members(values: Any, name: str, dimensions: tuple[int, ...]) -> np.ndarray:
    """Return one array, with members first."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The members of {name} are not all of one shape.") from error
    if array.ndim not in dimensions or len(array) < 2 or array.size == 0:
        raise ValueError(
            f"{name} must be members × rows, with at least two members and one row; got shape "
            f"{array.shape}."
        )
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        return np.asarray(values, dtype=object)  # or a NaN among text would become "nan"
    return array


def check_probabilities(values: Any) -> np.ndarray:
    """Return members × rows of the positive class, or members × rows × classes."""
    return as_probabilities(stack_members(values, "probabilities", (2, 3)), "probabilities")


def one_member(values: Any, name: str, members: np.ndarray) -> np.ndarray:
    """Return one more model's probabilities, shaped as those of the others."""
    (p,) = as_probabilities(np.asarray(values)[None], name)
    if p.shape != members.shape[1:]:
        raise ValueError(
            f"{name} must have one member's shape, {members.shape[1:]}; got {p.shape}."
        )
    return p


def as_probabilities(p: np.ndarray, name: str) -> np.ndarray:
    """Check the values of an array that has members first."""
    if p.dtype.kind != "f":
        try:
            p = p.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be numbers: {error}") from error
    lowest = p.min()
    if np.isnan(lowest):
        raise ValueError(f"{name} has missing values.")
    if lowest < 0 or p.max() > 1:
        raise ValueError(
            f"{name} must lie in [0, 1]; its scores run from {lowest:g} to {p.max():g}. Put them "
            "on that scale, or in an update rank by them with top (--top)."
        )
    if p.ndim == 3 and p.shape[2] == 1:
        return p[..., 0]  # as a network with one output gives them
    if p.ndim == 3:
        # einsum sums a short axis much faster than sum does.
        miss = max(abs(np.einsum("rk->r", member) - 1).max() for member in p)
        if miss > SUM_TOLERANCE:
            raise ValueError(
                f"{name} must end in rows × classes, and sum to 1 over the classes; one row "
                f"misses by {miss:.3g}."
            )
    return p


def named_columns(members: Any, seen: list[tuple[str, np.ndarray]]) -> pd.Index | None:
    """Return the classes, if the members are DataFrames whose columns are named after them."""
    if not isinstance(members, list | tuple):
        return None
    columns = [member.columns for member in members if isinstance(member, pd.DataFrame)]
    if not columns:
        return None
    first = columns[0]
    if not all(names.equals(first) for names in columns):
        raise ValueError("The members of probabilities differ in their columns or their order.")
    occurring = {label for _, labels in seen for label in pd.unique(labels)}
    return first if len(first) > 1 and occurring <= set(first) else None


def distinct_labels(labels: np.ndarray) -> np.ndarray:
    """Return the labels that any member gives."""
    distinct = np.concatenate([pd.unique(member) for member in labels])
    if pd.isna(distinct).any():
        raise ValueError("labels has missing values.")
    return class_labels(distinct, "labels")


def resolve_classes(
    given: Any, seen: list[tuple[str, np.ndarray]], n_columns: int | None
) -> np.ndarray:
    """Return the classes: those given, or else what the labels and so many scores imply."""
    found = classes_of(seen) if seen else np.array([0])
    if given is None:
        classes = _implied_classes(found, n_columns)
    else:
        classes = class_labels(given, "classes")
        if len(set(classes)) < max(len(classes), 2):
            raise ValueError(
                f"classes must be two or more distinct labels; got {classes.tolist()}."
            )
    if n_columns not in (None, len(classes)):
        raise ValueError(
            f"probabilities covers {n_columns} classes, but the labels are {classes.tolist()}. "
            "Give one column for each class, and pass classes to name them in order."
        )
    return classes


def _implied_classes(found: np.ndarray, n_columns: int | None) -> np.ndarray:
    """Add to the labels that occur any classes that must exist although no row has them."""
    if found.dtype == bool:
        return np.array([False, True])
    if n_columns and 0 in found.tolist() and set(found) <= set(range(n_columns)):
        return np.arange(n_columns)  # the labels are positions among the columns
    if n_columns is not None or len(found) != 1:
        return found
    # The other class never appears, so it needs a name.
    only = found.item()
    if only in (0, 1):
        return np.array([0, 1])
    return np.array([only, f"not {only}" if isinstance(only, str) else 0])
