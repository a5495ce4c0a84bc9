"""A user's table as the numbers that `StableClassifier` is fitted to."""

import warnings
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import check_array

from stability.checks.tables import as_pandas

MAX_CATEGORIES = 30
#: What pandas's ``infer_dtype`` calls dates and durations.
TIMES = ("date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period")


class Encoding(NamedTuple):
    """One-hot encodes a DataFrame's text and categorical columns, and leaves gaps as NaN.

    Pickles hold these fields by position.
    """

    #: The positions of those columns.
    text: list[int]
    encoder: OneHotEncoder

    @classmethod
    def fit(cls, X: Any) -> Self:
        """Learn which columns are text, and their commonest values."""
        X = as_pandas(X)
        text = []
        if isinstance(X, pd.DataFrame):
            text = [k for k, (_, column) in enumerate(X.items()) if _is_text(column)]
        encoder = OneHotEncoder(
            max_categories=MAX_CATEGORIES, handle_unknown="ignore", sparse_output=False
        )
        encoder.set_output(transform="default")  # an array, whatever the user's configuration
        if text:
            encoder.fit(_as_text(X.iloc[:, text]))
        return cls(text, encoder)

    def transform(self, X: Any) -> np.ndarray:
        """Return the numeric columns, then the flags."""
        X = as_pandas(X)
        if self.text:
            X = pd.DataFrame(X)
            flags = self.encoder.transform(_as_text(X.iloc[:, self.text]))
            rest = X.iloc[:, np.setdiff1d(range(X.shape[1]), self.text)]
            X = np.hstack([_as_numbers(rest), flags])
        elif isinstance(X, pd.DataFrame) and any(dtype.kind == "O" for dtype in X.dtypes):
            X = _as_numbers(X)
        return check_array(
            X, dtype=np.float64, ensure_all_finite="allow-nan", estimator="StableClassifier"
        )


def _is_text(column: pd.Series) -> bool:
    if column.dtype.kind in "mM" or pd.api.types.infer_dtype(column) in TIMES:
        raise ValueError(f"Column {column.name!r} holds dates or durations. Make them numbers.")
    if column.dtype.kind != "O":
        return False
    seen = column.dropna()
    if column.dtype == object and all(isinstance(v, Real | Decimal | np.bool_) for v in seen):
        return False
    counts = seen.astype("string").value_counts()
    n_rare = counts.iloc[MAX_CATEGORIES - 1 :].sum()  # these values will share the last flag
    are_numbers = pd.to_numeric(counts.index, errors="coerce").notna()
    is_mostly_numbers = counts[are_numbers].sum() > len(seen) / 2
    if is_mostly_numbers and are_numbers.sum() > MAX_CATEGORIES and column.dtype != "category":
        raise ValueError(
            f"Column {column.name!r} is text, but mostly numbers, which it would lose. Convert it "
            'with pandas.to_numeric(errors="coerce"). If they are codes, give it the type category.'
        )
    if n_rare > len(column) / 2:
        warnings.warn(
            f"Column {column.name!r} is read as text, and most of its values are too rare to be "
            "used.",
            stacklevel=2,
        )
    return True


def _as_numbers(columns: pd.DataFrame) -> np.ndarray:
    numbers = np.empty(columns.shape)
    for k, (name, column) in enumerate(columns.items()):
        try:
            numbers[:, k] = column.to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Column {name!r} must hold numbers, as in fit: {error}") from None
    return numbers


def _as_text(columns: pd.DataFrame) -> np.ndarray:
    text = columns.astype("string").fillna("")
    # A gap turns a column's whole numbers into floats, which must not rename its categories.
    return text.replace(r"^(-?\d+)\.0$", r"\1", regex=True).to_numpy(str)
