"""Giving a model the columns that it was fitted on: by name, in its order, and of its types."""

from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.compose import ColumnTransformer

from stability.asking import libraries
from stability.asking.wrappers import receivers
from stability.checks.tables import column_names, foreign_frame
from stability.kinds import Label, Table


def recorded_columns(model: object) -> list[Any] | None:
    """Return the names of a fitted model's columns, if it or a model inside it records them."""
    for receiver in receivers(model):
        names = libraries.column_names(receiver)
        if names is not None:
            return list(names)
    return None


def table_for(model: object, X: Table, name: str) -> Any:
    """Return a table as a fitted model needs it. It may share its cells with ``X``."""
    if column_names(X) is None:
        return X
    wanted = recorded_columns(model)
    if wanted is not None:
        X = pick_columns(X, wanted, name, skip_missing=_ignores_columns(model))
    if isinstance(X, pd.DataFrame):
        for receiver in receivers(model):
            X = _with_categories(X, libraries.category_columns(receiver, X))
    return X


def fitted_columns(X: Table, names: np.ndarray | None, model: object, name: str) -> Table:
    """Return the columns that we gave a model to fit, if they had names. It may not record them."""
    if names is None:
        return X
    return pick_columns(X, list(names), name, skip_missing=_ignores_columns(model))


def _ignores_columns(model: object) -> bool:
    """Say whether a model may not need all its columns. It then names any that it lacks."""
    return any(isinstance(receiver, ColumnTransformer) for receiver in receivers(model))


def pick_columns(
    X: Table, wanted: Sequence[Label], name: str, *, skip_missing: bool = False
) -> Any:
    """Return a table's columns in some order. ``name`` says whose order, in an error."""
    present = column_names(X)
    if present is None or present == list(wanted):
        return X
    # LightGBM records a space as an underscore, and every library a number as text.
    spellings = {str(column).replace(" ", "_"): column for column in present}
    spellings |= {str(column): column for column in present}
    missing = [str(column) for column in wanted if str(column) not in spellings]
    if missing and _are_unnamed(present):
        return X
    if _are_unnamed(wanted) and (missing or len(present) > len(wanted)):
        return X
    if missing and not skip_missing:
        raise ValueError(
            f"{name} needs the column(s) {missing[:10]}, which these rows lack. Add them, or give "
            "them back their names. For a model that goes by position, pass an array."
        )
    chosen = [spellings[str(column)] for column in wanted if str(column) in spellings]
    if isinstance(X, pd.DataFrame):
        return X[chosen]
    return foreign_frame(X).select(chosen).to_native()


def column_key(name: Label) -> str:
    """Return a column's name without the case and spacing that people and LightGBM change."""
    return " ".join(str(name).replace("_", " ").casefold().split())


def columns_named(wanted: Sequence[Label], frame: pd.DataFrame) -> dict[Label, Label]:
    """Map the names that a model needs to a file's headings, which a person may have retyped."""
    by_key = {column_key(name): name for name in frame}
    matched: dict[Label, Label] = {}
    for name in wanted:
        found = name if name in frame else by_key.get(column_key(name))
        if found is not None:
            # Other models would not know LightGBM's spelling, and `pick_columns` does.
            matched[found if str(found).replace(" ", "_") == name else name] = found
    return matched


def _are_unnamed(columns: Sequence[Label]) -> bool:
    """Say whether these are what libraries call the columns of a plain array."""
    return all(str(name) in (str(k), f"Column_{k}") for k, name in enumerate(columns))


def _with_categories(X: pd.DataFrame, categories: dict[int, list[Label] | None]) -> pd.DataFrame:
    dtypes = X.dtypes.tolist() if categories else []
    for position, known in categories.items():
        if position >= X.shape[1]:  # the model will refuse so few columns
            break
        dtype = dtypes[position]
        if isinstance(dtype, pd.CategoricalDtype) and _are_spelt_alike(known, dtype.categories):
            continue
        column = X.iloc[:, position].astype("category")
        if known and not _are_spelt_alike(known, column.cat.categories):
            column = _spelt_as(known, column)
        X = X.copy(deep=False)
        X.isetitem(position, column)
    return X


def _are_spelt_alike(known: list[Label] | None, found: pd.Index) -> bool:
    return not known or is_numeric_dtype(found.dtype) == isinstance(known[0], Number)


def _spelt_as(known: list[Label], column: pd.Series) -> pd.Series:
    """Match 7 with "7" or "007", where LightGBM would silently take every value for missing."""
    by_number = dict(zip(pd.to_numeric(known, errors="coerce"), known, strict=True))
    numbers = pd.to_numeric(column.astype(object), errors="coerce")
    return numbers.map(by_number, na_action="ignore").astype("category")
