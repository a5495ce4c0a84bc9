"""A file's rows for a model that is already fitted. It must get them untidied, as it knows them."""

from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from stability.asking.columns import recorded_columns
from stability.asking.model import AskedModel
from stability.cli.limits import Refusal, folded
from stability.cli.reading.columns import ReadingOptions
from stability.cli.reading.grid import Grid


def features(grid: Grid, how: ReadingOptions) -> pd.DataFrame:
    """Return the rows as pandas reads them, with what the user's options add."""
    frame = grid.as_pandas_reads(how.missing, how.decimal or ".")
    if how.decimal is None and grid.decimal is None and _has_decimal_commas(frame):
        frame = grid.as_pandas_reads(how.missing, ",")
    if how.not_missing:
        written = grid.pandas_reader(keep_default_na=False).set_axis(frame.index)
        frame = frame.mask(written.isin(how.not_missing) & frame.isna(), written)
    categories = {folded(name) for name in how.categories}
    return frame.astype({name: "category" for name in frame if folded(str(name)) in categories})


def with_their_columns(
    models: dict[str, Any], frame: pd.DataFrame, hidden: list[str]
) -> dict[str, Any]:
    """Return the models by name, and as ``X`` the columns that they need.

    A model that records no columns gets all that are not hidden.
    """
    by_key = {_key(name): name for name in frame}
    hidden_keys = {_key(name) for name in hidden}
    visible = [
        name for name in frame if _key(name) not in hidden_keys and not _is_void(frame[name])
    ]
    X = frame[visible].copy()
    recorded = {side: recorded_columns(model) for side, model in models.items()}
    for names in filter(None, recorded.values()):
        for name in names:
            found = name if name in frame else by_key.get(_key(name))
            if found is not None and str(found).replace(" ", "_") == name:
                name = found  # LightGBM's spelling, which other models would not know
            if found is not None:
                X[name] = frame[found]
    if list(X) != visible:
        models = models | {
            side: _shown_only(visible, models[side], side) for side in models if not recorded[side]
        }
    return models | {"X": X}


def _key(name: Any) -> str:
    return folded(str(name).replace("_", " "))


def _is_void(column: pd.Series) -> bool:
    return str(column.name).startswith("Unnamed: ") and column.isna().all()


def _shown_only(columns: list[str], model: Any, side: str) -> Any:
    if hasattr(model, "__sklearn_tags__"):
        return make_pipeline(FunctionTransformer(lambda X: X[columns]), model)
    return lambda X: AskedModel(model, side).output(X[columns])


def _has_decimal_commas(frame: pd.DataFrame) -> bool:
    """Look among the columns that are text only for a comma in their numbers."""
    doubtful = None
    for name, column in frame.items():
        if is_numeric_dtype(column):
            continue
        cells = pd.Series(column.dropna().unique()).astype(str)
        if cells.str.fullmatch(r"\s*[-+]?\d*,?\d+(?:[eE][-+]?\d+)?\s*").all():
            if cells.str.contains(r"^-?0,|,(?!\d{3}\b)").any():
                return True
            doubtful = name
    if doubtful is not None:
        raise Refusal(
            f"The commas in {doubtful!r} can be read in two ways. Pass --decimal . or --decimal , "
            "to say which is the decimal mark."
        )
    return False
