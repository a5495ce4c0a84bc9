"""A table's cells before they are given types."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from stability.cli import limits
from stability.cli.limits import Refusal


@dataclass
class Grid:
    """A table's columns, and what was done to get them. Cells of unknown type are text."""

    columns: dict[str, pd.Series]
    #: Each row's line in the file.
    lines: np.ndarray
    #: The kind of file, in words.
    description: str
    #: One of pandas' readers, bound to these rows. It takes ``na_values`` and ``decimal``.
    pandas_reader: Callable[..., pd.DataFrame]
    #: The decimal mark that this kind of file implies, if it implies one.
    decimal: str | None
    notes: list[str] = field(default_factory=list)
    #: The columns that the file itself marks as categories, as text, and as row labels.
    categorical: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    index: list[str] = field(default_factory=list)
    checksum: str = ""

    def as_pandas_reads(self, missing: Sequence[str], decimal: str) -> pd.DataFrame:
        """Return the same rows untidied, as a model that was fitted through pandas knows them."""
        frame = self.pandas_reader(na_values=list(missing), decimal=decimal)
        return frame.set_axis(pd.Index(self.lines, name="line"))


def require_size(n_rows: int, n_columns: int) -> None:
    """Refuse a table with no rows, or too many cells."""
    limits.at_most(limits.MAX_CELLS, n_rows * n_columns, "cells", "Audit a sample.")
    if n_rows == 0:
        raise Refusal("There is a header, but no rows.")
