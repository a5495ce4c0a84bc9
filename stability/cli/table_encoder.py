"""The encoding that the command puts before a model, fitted afresh on each resample."""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

MAX_CATEGORIES = 30


def table_encoder(X: pd.DataFrame, sparse: bool) -> Pipeline:
    """Standardise numbers and dates, flag and fill their holes, and one-hot encode categories."""
    is_category = np.array(X.dtypes == "category")
    fill = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(
        max_categories=MAX_CATEGORIES, handle_unknown="infrequent_if_exist", sparse_output=sparse
    )
    by_kind = ColumnTransformer(
        [
            ("quantities", make_pipeline(fill, StandardScaler()), ~is_category),
            ("categories", one_hot, is_category),
        ],
        sparse_threshold=float(sparse),
    )
    return make_pipeline(FunctionTransformer(_as_numbers), by_kind)


def _as_numbers(X: pd.DataFrame) -> np.ndarray:
    """Give dates as days, and categories by their codes, which are quicker to encode than text."""
    columns = []
    for _, column in X.items():
        if column.dtype == "category":
            column = column.cat.codes  # -1 where missing
        elif column.dtype.kind == "M":
            column = (column.to_numpy() - np.datetime64(0, "us")) / np.timedelta64(1, "D")
        columns.append(column)
    return np.array(columns, dtype=float).T
