"""A table's cells before they are given types, and how its header is found."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from stability.cli import limits
from stability.cli.limits import Refusal, folded

#: The header is looked for among so many rows.
SAMPLE_ROWS = 200
#: A row's line number in the file, and its cells.
Row = tuple[int, Sequence[str]]
#: One of pandas' readers, bound to a file's rows. It takes ``na_values`` and ``decimal``.
PandasReader = Callable[..., pd.DataFrame]


@dataclass
class Grid:
    """A table's columns, and what was done to get them. Cells of unknown type are text."""

    columns: dict[str, pd.Series]
    lines: np.ndarray
    #: The decimal mark that this kind of file implies, if it implies one.
    decimal: str | None
    #: The first says what kind of file it is.
    notes: list[str]
    pandas_reader: PandasReader
    #: The columns that the file itself marks as categories, as text, and as row labels.
    categorical: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    index: list[str] = field(default_factory=list)
    checksum: str = ""

    def as_pandas_reads(self, missing: Sequence[str], decimal: str) -> pd.DataFrame:
        """Return the same rows untidied, as a model that was fitted through pandas knows them."""
        frame = self.pandas_reader(na_values=list(missing), decimal=decimal)
        return frame.set_axis(pd.Index(self.lines, name="line"))


def filled(cells: Sequence[str]) -> int:
    """Count the cells that are not blank."""
    return sum(bool(cell.strip()) for cell in cells)


def names_target(cells: Sequence[str], target: str) -> bool:
    """Say whether a row could be the header."""
    return len(cells) > 1 and folded(target) in map(folded, cells)


def find_header(rows: list[Row], target: str) -> tuple[int, list[str]]:
    """Return the header's position among the first rows, and a note on any titles above it."""
    if not rows:
        raise Refusal("The file is empty.")
    # An index column often has no name.
    counts = [filled(cells) + (not cells[0].strip()) for _, cells in rows]
    usual = np.median(counts)
    if max(counts) < 2:
        raise Refusal(
            "Only one column was found. Separate columns by commas, semicolons or tabs, not spaces."
        )
    named = (
        k
        for k, (_, cells) in enumerate(rows)
        if counts[k] > max(counts[:k], default=0)
        and counts[k] >= max(0.6 * usual, 2)
        and names_target(cells, target)
    )
    at = next(named, next(k for k, count in enumerate(counts) if count >= max(usual, 2)))
    return at, [f"Skipped {at} title row(s) above the header on line {rows[at][0]}."] if at else []


def column_names(header: Sequence[str]) -> list[str]:
    """Tidy a header, and name its blank cells."""
    limits.at_most(limits.MAX_COLUMNS, len(header), "columns", "Keep those that the model uses.")
    names = [" ".join(name.split()) or f"(column {k})" for k, name in enumerate(header, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise Refusal(f"The header names {repeated[0]!r} more than once. Is it the header row?")
    return names


def require_size(n_rows: int, n_columns: int) -> None:
    """Refuse a table with no rows, or too many cells."""
    limits.at_most(limits.MAX_CELLS, n_rows * n_columns, "cells", "Audit a sample.")
    if n_rows == 0:
        raise Refusal("There is a header, but no rows.")


class Body:
    """Sorts the rows under a header into data and repeats of the header. Refuses ragged ones."""

    def __init__(self, header: Row, *, short_rows: bool = False) -> None:
        self.first_line, self.header = header[0], [cell.strip() for cell in header[1]]
        self.names, self.width = column_names(self.header), len(self.header)
        named = max(k for k, name in enumerate(self.header) if name) + 1
        self.least, self.n_repeats = 0 if short_rows else named, 0

    def is_data(self, line: int, cells: Sequence[str]) -> bool:
        """Check one row that is not blank."""
        if len(cells) != self.width and (len(cells) < self.least or filled(cells[self.width :])):
            raise Refusal(
                f"Line {line:,} has {len(cells)} cell(s), but the header on line "
                f"{self.first_line} has {self.width}. Mend or delete that line."
            )
        self.n_repeats += (is_repeat := self.is_repeat(cells))
        return not is_repeat

    def is_repeat(self, cells: Sequence[str]) -> bool:
        """Say whether a row is the header again."""
        if cells[0].strip() != self.header[0]:
            return False
        return [*filter(None, map(str.strip, cells))] == [*filter(None, self.header)]

    def grid(
        self,
        cells: pd.DataFrame,
        lines: Any,
        mark: str | None,
        pandas_reader: PandasReader,
        *notes: str,
    ) -> Grid:
        """Name the columns, leaving out any with no name and no cells."""
        columns = {
            name: column
            for name, written, (_, column) in zip(
                self.names, self.header, cells.items(), strict=True
            )
            if written or column.dropna().astype(str).str.strip().any()
        }
        repeats = [f"Skipped {self.n_repeats:,} repeat(s) of the header."] if self.n_repeats else []
        return Grid(columns, np.array(lines), mark, [*notes, *repeats], pandas_reader)
