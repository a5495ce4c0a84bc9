"""A table's cells before they are given types."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd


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
    #: What messages and reports call the file, and its SHA-256.
    name: str = ""
    checksum: str = ""

    def as_pandas_reads(self, missing: Sequence[str], decimal: str) -> pd.DataFrame:
        """Return the same rows as a model that was fitted through pandas knows them."""
        frame = self.pandas_reader(na_values=list(missing), decimal=decimal)
        return frame.set_axis(pd.Index(self.lines, name="line"))
