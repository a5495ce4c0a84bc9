"""From a column to the groups that ``--by`` compares."""

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from stability.checks.attributes import MAX_VALUES
from stability.cli import limits

#: A numeric attribute with more values than this is compared in quarters.
MAX_NUMERIC_GROUPS = 12


def bands(values: pd.Series, notes: list[str]) -> ExtensionArray:
    """Return a column as groups. Many numbers or dates are cut into quarters."""
    if values.dtype.kind not in "fM":
        what = f"groups in {values.name!r}"
        limits.at_most(MAX_VALUES, values.nunique(), what, "Merge some, or leave it out of --by.")
        return values.array
    if values.nunique() <= MAX_NUMERIC_GROUPS:
        return values.array
    notes.append(f"Groups of {values.name!r} are its quarters, as nearly as ties allow.")
    edges = values.quantile([0.25, 0.5, 0.75], interpolation="lower").unique()
    band = pd.Series(np.searchsorted(edges, values), values.index).where(values.notna())
    ranges = values.groupby(band).agg(["min", "max"])
    style = ".10g" if values.dtype.kind == "f" else "%Y-%m-%d %H:%M"
    names = [
        f"{low:{style}} to {high:{style}}".replace(" 00:00", "")
        for low, high in ranges.to_numpy(object)
    ]
    return pd.Categorical(band, ranges.index).rename_categories(names)
