"""The models that ``--model`` names. All encoding is a step of the model, and so is refitted."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from stability.asking.libraries import import_line, is_encoder
from stability.asking.parts import describe, parts_of
from stability.asking.refitting import has_anchor, require_classifier
from stability.cli.limits import Refusal, find
from stability.kinds import Estimator

#: Above so many encoded cells, models that can do so take a sparse matrix.
MAX_DENSE_CELLS = 20_000_000
MAX_CATEGORIES = 30


def _network() -> Any:
    from stability.models.mlp import DropoutMLPClassifier  # numba takes a second to load

    return DropoutMLPClassifier(weight_decay=5, patience=None, max_epochs=30)


#: None stops early: under the bootstrap, copies of a row would leak into its validation set.
BUILT_IN = {
    "logistic": lambda: LogisticRegression(max_iter=1000),
    "tree": DecisionTreeClassifier,
    "forest": RandomForestClassifier,
    "boosting": lambda: HistGradientBoostingClassifier(early_stopping=False),
    "mlp": _network,
}


class Choice(NamedTuple):
    """The model that ``--model`` names, and the Python that gives it."""

    name: str
    model: Any
    expression: str
    import_line: str


def choose(name: str) -> Choice:
    """Make a built-in model, or import the user's."""
    if ":" not in name:
        model = BUILT_IN[find(name, BUILT_IN, "built-in model")]()
        return Choice(name, model, describe(model), import_line(model))
    model = load(name, "--model")
    expression = name.replace(":", ".")
    if isinstance(model, type) or not hasattr(model, "fit"):
        with _loading(name, "--model"):
            model = model()
        expression += "()"
    require_classifier(model)
    return Choice(name, model, expression, f"import {name.partition(':')[0]}")


def encodes_itself(model: Estimator) -> bool:
    """Say whether a model wants the columns as they were read."""
    return _holds_an_encoder(model) or has_anchor(model)


def _holds_an_encoder(model: Estimator) -> bool:
    return any(map(is_encoder, parts_of(model)))


def n_encoded_cells(X: pd.DataFrame) -> int:
    """Return about how many cells a table has once its categories are one-hot encoded."""
    text = X.select_dtypes("category")
    return len(X) * (X.shape[1] + sum(min(n, MAX_CATEGORIES) - 1 for n in text.nunique()))


def for_table(model: Estimator, X: pd.DataFrame, name: str) -> Any:
    """Return a model with the encoding that it needs."""
    if _holds_an_encoder(model):
        return make_pipeline(FunctionTransformer(_as_read_csv_gives), model)
    if has_anchor(model):
        return model
    sparse = name in ("logistic", "tree", "forest") and n_encoded_cells(X) > MAX_DENSE_CELLS
    return Pipeline([("encode", table_encoder(X, sparse)), ("model", model)])


def in_words(model: Estimator) -> str:
    """Describe a model, and the encoding that `for_table` gives it."""
    if encodes_itself(model):
        return f"{describe(model)}, given the columns as they were read."
    return (
        f"{describe(model)}. In each fit, numbers and dates are standardised, with the median and "
        "a flag for missing ones, and categories are one-hot encoded, "
        f"at most {MAX_CATEGORIES} to a column."
    )


def _as_read_csv_gives(X: pd.DataFrame) -> pd.DataFrame:
    """Turn categories back into text, which is what a pipeline's column selectors look for."""
    categories = X.select_dtypes("category").items()
    return X.astype({name: column.cat.categories.dtype for name, column in categories})


def load(name: str, flag: str) -> Any:
    """Import what ``module:name`` names, looking in the current folder first."""
    module, _, attribute = name.partition(":")
    sys.path.insert(0, os.getcwd())
    with _loading(name, flag):
        return getattr(import_module(module), attribute)


@contextmanager
def _loading(name: str, flag: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise Refusal(f"{flag} {name} cannot be loaded. {cause}") from error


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
