"""Rows and columns of any container, frames from libraries such as polars included."""

from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing


def foreign_frame(X: Any) -> Any:
    """Return Narwhals's view of a frame that is not pandas's, and None for anything else."""
    if isinstance(X, pd.DataFrame | np.ndarray):
        return None
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def as_pandas(X: Any) -> Any:
    """Convert such a frame, without needing pyarrow. Anything else is left as it is."""
    if (frame := foreign_frame(X)) is None:
        return X
    return pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns})


def column_names(X: Any) -> list[Any] | None:
    """Return a frame's column names, and None for anything else."""
    if isinstance(X, pd.DataFrame):
        return X.columns.tolist()
    frame = foreign_frame(X)
    return None if frame is None else list(frame.columns)


def take_rows(table: Any, rows: np.ndarray) -> Any:
    """Copy some rows."""
    if isinstance(table, np.ndarray):
        return table.take(rows, axis=0)
    if isinstance(table, pd.DataFrame):
        return table.take(rows)
    frame = foreign_frame(table)
    if frame is not None:
        return frame[rows].to_native()
    return _safe_indexing(table, rows)


def needs_no_checks(model: Any, X: Any) -> bool:
    """Say if rows can skip scikit-learn's validation, which takes longer than most predictions."""
    return (
        type(X) is np.ndarray
        and X.dtype == np.float64
        and X.shape[1:] == (model.n_features_in_,)
        and len(X) > 0
        and not hasattr(model, "feature_names_in_")
        and bool(np.isfinite(X).all())
    )
