"""Checks that the user's inputs have rows, and that they describe the same ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


def count_rows(X: Any, name: str) -> int:
    """Return the number of rows of a table, an array or a list, which must have some."""
    if isinstance(X, str | dict) or not (
        getattr(X, "shape", ()) or isinstance(X, list | tuple | range)
    ):
        raise TypeError(f"{name} must be a table, an array or a list; got {type(X).__name__}.")
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if n_rows == 0:
        raise ValueError(f"{name} has no rows.")
    return n_rows


def row_indexable(X: Any) -> Any:
    """Convert the arrays and sparse formats whose rows are slow or impossible to take."""
    if type(X) is np.ndarray:  # pandas makes them in column order
        return np.ascontiguousarray(X)
    return X.tocsr() if sparse.issparse(X) and X.format not in ("csr", "csc") else X


def follows_rows(value: Any, n_rows: int) -> bool:
    """Say whether a keyword of ``fit`` has an entry for each row, as scikit-learn judges it."""
    size = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return tuple(size[:1]) == (n_rows,)


def fit_params(params: Any, X: Any) -> dict[str, Any]:
    """Check keywords for ``fit``, and that those with an entry for each row line up with ``X``."""
    if not isinstance(params, Mapping | None):
        raise TypeError(f"params must be a dict of keywords for fit; got {type(params).__name__}.")
    params, n_rows = dict(params or {}), count_rows(X, "X")
    by_row = {
        name: value
        for name, value in params.items()
        if follows_rows(value, n_rows) or (name.endswith("sample_weight") and np.ndim(value))
    }
    shared_index(n_rows, "X", X=X, params=by_row)
    return params


def shared_index(n_rows: int, what: str, **parts: Any) -> pd.Index:
    """Check that some inputs describe the same rows, and return their pandas index or positions."""
    indexes = {}
    for name, part in parts.items():
        if isinstance(part, dict):
            pieces = {f"{name}[{key!r}]": column for key, column in part.items()}
        else:
            pieces = {} if part is None else {name: part}
        for label, piece in pieces.items():
            if (found := count_rows(piece, label)) != n_rows:
                listed = name == "sensitive_features" and isinstance(piece, list | tuple)
                hint = ' Pass the columns themselves, as in X[["sex", "race"]].' if listed else ""
                raise ValueError(f"{label} has {found:,} rows, but {what} has {n_rows:,}.{hint}")
            if isinstance(piece, pd.Series | pd.DataFrame):
                indexes[label] = piece.index
    first = next(iter(indexes), None)
    if first is None:
        return pd.RangeIndex(n_rows)
    for label, index in indexes.items():
        if not index.equals(indexes[first]):
            raise ValueError(
                f"The pandas indexes of {first} and {label} disagree, so their rows may not line "
                "up. Align them, or pass plain arrays if the order is already right."
            )
    return indexes[first]


def one_column(values: Any, name: str, *, may_have_holes: bool = False) -> pd.Series:
    """Return a column, which by default has no missing value."""
    # Without dtype=object, NumPy would turn a list's NaN or numbers into text.
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise ValueError(f"{name} must be one column; got shape {array.shape}.")
    column = pd.Series(array.ravel()).infer_objects()
    n_missing = column.isna().sum()
    if n_missing and not may_have_holes:
        raise ValueError(f"{name} has missing values, in {n_missing:,} of {len(column):,} rows.")
    return column


def unit_codes(groups: Any, n_rows: int, name: str = "groups") -> np.ndarray:
    """Number the units in order of appearance. Without ``groups``, each row is its own."""
    return np.arange(n_rows) if groups is None else pd.factorize(one_column(groups, name))[0]
