"""From sensitive features, in any container, to the groups that are compared."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stability.checks.tables import as_pandas
from stability.kinds import Features

MISSING = "(missing)"
MAX_VALUES = 200
#: With more attributes than this, only their pairs are crossed.
MAX_FULLY_CROSSED = 3


def attribute_table(sensitive_features: Features) -> pd.DataFrame:
    """Return the features as categorical columns of text, indexed by position."""
    if sensitive_features is None:
        return pd.DataFrame()
    sensitive_features = as_pandas(sensitive_features)
    if isinstance(sensitive_features, dict | pd.DataFrame):
        named = list(sensitive_features.items())
    elif np.ndim(sensitive_features) == 1:
        name = getattr(sensitive_features, "name", None)
        named = [("attribute" if name in (None, "") else name, sensitive_features)]
    else:
        columns = np.asarray(sensitive_features, dtype=object).T
        named = [(f"attribute {k}", column) for k, column in enumerate(columns, 1)]
    if len({str(name) for name, _ in named}) < len(named):
        raise ValueError(f"sensitive_features repeats a name: {[name for name, _ in named]}.")
    return pd.DataFrame({str(name): _as_text(str(name), values) for name, values in named})


def _as_text(name: str, values: Any) -> pd.Categorical:
    codes, levels = pd.factorize(pd.Series(values), sort=True)
    if len(levels) > MAX_VALUES:
        raise ValueError(
            f"The sensitive feature {name!r} has {len(levels):,} distinct values, and the limit is "
            f"{MAX_VALUES}. Put it in bands first, for example with pandas.cut."
        )
    # One missing value makes pandas store 1 as 1.0.
    texts = [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in levels]
    missing = MISSING
    while missing in texts:
        missing = f"({missing})"
    texts.append(missing)  # a missing value's code is −1
    merged, names = pd.factorize(pd.Index(texts))
    return pd.Categorical.from_codes(merged[codes], names)


class Subgroup(NamedTuple):
    """The test rows with one value of an attribute, or of several."""

    attribute: str
    name: str
    rows: np.ndarray


def subgroups(attributes: pd.DataFrame) -> Iterator[Subgroup]:
    """Yield each group that has rows: by one attribute, and then by their intersections."""
    n_attributes = attributes.shape[1]
    largest = n_attributes if n_attributes <= MAX_FULLY_CROSSED else 2
    for size in range(1, largest + 1):
        for names in combinations(attributes, size):
            crossed = attributes[list(names)]
            cells = cell_codes(crossed, len(crossed))
            by_cell = np.argsort(cells, kind="stable")
            starts = np.append(0, np.bincount(cells).cumsum()[:-1])
            labels = crossed.iloc[by_cell[starts]].to_numpy()  # from each cell's first row
            for values, rows in zip(labels, np.split(by_cell, starts[1:]), strict=True):
                yield Subgroup(attribute=" & ".join(names), name=" & ".join(values), rows=rows)


def cell_codes(attributes: pd.DataFrame, n_rows: int) -> np.ndarray:
    """Number the combinations of values that occur, in sorted order."""
    cells = np.zeros(n_rows, dtype=np.intp)
    for _, column in attributes.items():
        combined = cells * len(column.cat.categories) + column.cat.codes.to_numpy()
        cells = pd.factorize(combined, sort=True)[0]
    return cells
