"""A file's rows for a model that is already fitted, which must get them as it knows them."""

from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from stability.asking.columns import column_key, columns_named, recorded_columns
from stability.asking.model import shown_only
from stability.cli.limits import Refusal, folded
from stability.cli.reading.files import ReadingOptions
from stability.cli.reading.grid import Grid
from stability.kinds import Deployed


def as_pandas_reads(grid: Grid, how: ReadingOptions) -> pd.DataFrame:
    """Return the rows as pandas reads them, with what the user's options add."""
    frame = grid.as_pandas_reads(how.missing, how.decimal or ".")
    if how.decimal is None and grid.decimal is None and _has_decimal_commas(frame):
        frame = grid.as_pandas_reads(how.missing, ",")
    if how.not_missing:
        written = grid.pandas_reader(na_values=[], decimal=".", keep_default_na=False).set_axis(
            frame.index
        )
        frame = frame.mask(written.isin(how.not_missing) & frame.isna(), written)
    categories = {folded(name) for name in how.categories}
    return frame.astype({name: "category" for name in frame if folded(str(name)) in categories})


def _has_decimal_commas(frame: pd.DataFrame) -> bool:
    """Look among the columns that are text only for a comma in their numbers."""
    doubtful = None
    for name, column in frame.items():
        if is_numeric_dtype(column):
            continue
        cells = pd.Series(column.dropna().unique()).astype(str)
        if len(cells) and cells.str.fullmatch(r"\s*[-+]?\d*,?\d+(?:[eE][-+]?\d+)?\s*").all():
            if cells.str.contains(r"^-?0,|,(?!\d{3}\b)").any():
                return True
            if cells.str.contains(",").any():
                doubtful = name
    if doubtful is not None:
        raise Refusal(
            f"The commas in {doubtful!r} can be read in two ways. Pass --decimal . or --decimal , "
            "to say which is the decimal mark."
        )
    return False


def with_their_columns(
    models: dict[str, Deployed], frame: pd.DataFrame, hidden: list[str]
) -> dict[str, Any]:
    """Return the models by name, and as ``X`` the columns that they need.

    A model that records no columns gets all that are not hidden.
    """
    hidden_keys = set(map(column_key, hidden))
    visible = [
        name for name in frame if column_key(name) not in hidden_keys and not _is_void(frame[name])
    ]
    recorded = {side: recorded_columns(model) for side, model in models.items()}
    X = frame[visible].copy()
    for names in filter(None, recorded.values()):
        for name, found in columns_named(names, frame).items():
            X[name] = frame[found]
    if list(X) != visible:
        models = models | {
            side: shown_only(visible, models[side], side) for side in models if not recorded[side]
        }
    return models | {"X": X}


def _is_void(column: pd.Series) -> bool:
    return str(column.name).startswith("Unnamed: ") and column.isna().all()
