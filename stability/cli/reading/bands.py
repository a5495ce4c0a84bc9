"""From a column to the groups that ``--by`` compares."""

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from stability.checks import privacy
from stability.checks.subgroups import MAX_VALUES
from stability.cli import limits
from stability.cli.reading.columns import all_whole

#: A numeric attribute with more values than this is compared in quarters.
MAX_NUMERIC_GROUPS = 12


def in_bands(columns: pd.DataFrame, units: pd.Series | None, notes: list[str]) -> pd.DataFrame:
    """Return each column as groups."""
    banded = {name: _bands(values, units, notes) for name, values in columns.items()}
    return pd.DataFrame(banded, columns.index)


def _bands(values: pd.Series, units: pd.Series | None, notes: list[str]) -> ExtensionArray:
    """Return a column as groups. Many numbers or dates are cut into quarters."""
    if values.dtype.kind not in "fM":
        what = f"groups in {values.name!r}"
        limits.at_most(MAX_VALUES, values.nunique(), what, "Merge some, or leave it out of --by.")
        return values.array
    if values.nunique() <= MAX_NUMERIC_GROUPS:
        return values.array

    edges = values.quantile([0.25, 0.5, 0.75], interpolation="lower").unique()
    edges = edges[edges < values.max()]
    style = ".10g" if values.dtype.kind == "f" else "%Y-%m-%d %H:%M"
    ends = [format(edge, style).removesuffix(" 00:00") for edge in pd.Series(edges)]
    about = f"Groups of {values.name!r} are its quarters, as nearly as ties allow, lowest first."
    notes.append(privacy.Note(f"{about} They are cut at ", ends, "."))

    people = np.arange(len(values)) if units is None else units.to_numpy()
    names = [f"band {k} of {len(edges) + 1}" for k in range(1, len(edges) + 2)]
    for k, edge in enumerate(edges):
        if privacy.are_enough(privacy.count_people(people[values == edge])):
            names[k] += f", up to {ends[k]}"
    codes = np.where(values.isna(), -1, np.searchsorted(edges, values))
    return pd.Categorical.from_codes(codes, names)


def could_be_codes(values: pd.Series) -> bool:
    """Say whether a column that `in_bands` would cut is of whole numbers that mostly repeat."""
    is_whole = values.dtype.kind == "f" and all_whole(values)
    return is_whole and MAX_NUMERIC_GROUPS < values.nunique() <= values.count() / 2
