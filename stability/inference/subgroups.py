"""From sensitive features to the groups that an audit compares, intersections included."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

#: With more attributes than this, only their pairs are crossed.
MAX_FULLY_CROSSED = 3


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
