"""Rows and columns of any container, and checks that the user's inputs describe the same rows."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from stability.kinds import Column, Table


def count_rows(X: Table, name: str) -> int:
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


def follows_rows(value: object, n_rows: int) -> bool:
    """Say whether a keyword of ``fit`` has an entry for each row, as scikit-learn judges it."""
    size = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return tuple(size[:1]) == (n_rows,)


def fit_params(params: Any, X: Table) -> dict[str, Any]:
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


def unit_codes(groups: Column | None, n_rows: int, name: str = "groups") -> np.ndarray:
    """Number the units in order of appearance. Without ``groups``, each row is its own."""
    return np.arange(n_rows) if groups is None else pd.factorize(one_column(groups, name))[0]


def foreign_frame(X: object) -> Any:
    """Return Narwhals's view of a frame that is not pandas's, and None for anything else."""
    if isinstance(X, pd.DataFrame | np.ndarray):
        return None
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def as_pandas(X: object) -> Any:
    """Convert such a frame, without needing pyarrow. Anything else is left as it is."""
    if (frame := foreign_frame(X)) is None:
        return X
    return pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns})


def column_names(X: object) -> list[Any] | None:
    """Return a frame's column names, and None for anything else."""
    if isinstance(X, pd.DataFrame):
        return X.columns.tolist()
    frame = foreign_frame(X)
    return None if frame is None else list(frame.columns)


def take_rows(table: Table, rows: np.ndarray) -> Any:
    """Copy some rows."""
    if isinstance(table, np.ndarray):
        return table.take(rows, axis=0)
    if isinstance(table, pd.DataFrame):
        return table.take(rows)
    frame = foreign_frame(table)
    if frame is not None:
        return frame[rows].to_native()
    return _safe_indexing(table, rows)


def needs_no_checks(model: Any, X: Table) -> bool:
    """Say if rows can skip scikit-learn's validation, which takes longer than most predictions."""
    return (
        type(X) is np.ndarray
        and X.dtype == np.float64
        and X.shape[1:] == (model.n_features_in_,)
        and len(X) > 0
        and not hasattr(model, "feature_names_in_")
        and bool(np.isfinite(X).all())
    )
