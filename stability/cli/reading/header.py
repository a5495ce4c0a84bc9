"""How a table's header is found, and what it asks of the rows under it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stability.cli import limits
from stability.cli.limits import Refusal, folded

#: The header is looked for among so many rows.
SAMPLE_ROWS = 200
#: A header that names the target may leave cells blank, down to this share of a usual row.
LEAST_FILLED = 0.6
#: A header that is no wider than its titles is looked for among so many rows.
NEAR_TOP = 20
NUMBER = re.compile(r"[-+]?[\d.,]+")


@dataclass(slots=True)
class Row:
    """A row that is not blank, and the line on which it starts."""

    line: int
    cells: list[str]


def n_filled(cells: Sequence[str]) -> int:
    """Count the cells that are not blank."""
    return sum(bool(cell.strip()) for cell in cells)


def names_target(cells: Sequence[str], target: str) -> bool:
    """Say whether a row could be the header."""
    return len(cells) > 1 and folded(target) in map(folded, cells)


def count_titles(rows: Sequence[Row], target: str) -> int:
    """Return how many of the first rows stand above the header."""
    if not rows:
        raise Refusal("The file is empty.")
    # A blank first cell counts, since an index column often has no name.
    widths = [1 + n_filled(row.cells[1:]) for row in rows]
    if max(widths) < 2:
        raise Refusal(
            "Only one column was found. Separate columns by commas, semicolons or tabs, not spaces."
        )
    usual = np.median(widths)
    widest_above = 1
    for k, width in enumerate(widths):
        is_wide = width > widest_above and width >= LEAST_FILLED * usual
        if is_wide and names_target(rows[k].cells, target):
            return k
        widest_above = max(widest_above, width)
    for k, width in enumerate(widths[:NEAR_TOP]):
        if target and width >= LEAST_FILLED * usual and _is_unlike_data(rows[k:], target):
            return k
    # The target may be misspelt, so fall back on the first full row.
    return next(k for k, width in enumerate(widths) if width >= max(usual, 2))


def _is_unlike_data(rows: Sequence[Row], target: str) -> bool:
    """Say whether the first row names the target as a header does, and not as a value."""
    first = rows[0].cells
    below = [row.cells for row in rows if row.cells != first]
    if not below or not names_target(first, target):
        return False
    position = list(map(folded, first)).index(folded(target))
    if any(folded(cells[position]) == folded(target) for cells in below if position < len(cells)):
        return False
    return _n_numbers(first) == 0 or _n_numbers(first) < min(map(_n_numbers, below))


def _n_numbers(cells: Sequence[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell.strip())) for cell in cells)


def column_names(cells: Sequence[str]) -> list[str]:
    """Tidy a header, and name its blank cells."""
    limits.at_most(limits.MAX_COLUMNS, len(cells), "columns", "Keep those that the model uses.")
    names = [" ".join(cell.split()) or f"(column {k})" for k, cell in enumerate(cells, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise Refusal(f"The header names {name!r} more than once. Is it the header row?")
    return names


class Header:
    """Sorts the rows under it into data and repeats of itself, and refuses ragged ones."""

    def __init__(self, row: Row, n_titles: int, *, allow_short_rows: bool = False) -> None:
        self.line = row.line
        self.cells = [cell.strip() for cell in row.cells]
        self.names = column_names(self.cells)
        self.width = len(self.cells)
        self.n_titles = n_titles
        self.n_repeats = 0
        #: A row must reach the last column that has a name.
        self.least_width = 0
        if not allow_short_rows:
            self.least_width = max(k for k, cell in enumerate(self.cells, 1) if cell)

    def is_data(self, row: Row) -> bool:
        """Check one row, and count it if it is the header again."""
        width = len(row.cells)
        if width < self.least_width or (width > self.width and n_filled(row.cells[self.width :])):
            raise Refusal(
                f"Line {row.line:,} has {width} cell(s), but the header on line "
                f"{self.line} has {self.width}. Mend or delete that line."
            )
        if self.is_repeat(row.cells):
            self.n_repeats += 1
            return False
        return True

    def is_repeat(self, cells: Sequence[str]) -> bool:
        """Say whether a row is the header again."""
        if cells[0].strip() != self.cells[0]:
            return False
        stripped = map(str.strip, cells)
        return list(filter(None, stripped)) == list(filter(None, self.cells))

    def named_columns(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        """Name a table's numbered columns, leaving out any with no name and no cells."""
        return {
            self.names[k]: column
            for k, column in table.items()
            if self.cells[k] or column.dropna().astype(str).str.strip().any()
        }

    def notes(self) -> list[str]:
        """Say which rows were skipped."""
        notes = []
        if self.n_titles:
            notes.append(
                f"Skipped {self.n_titles} title row(s) above the header on line {self.line}."
            )
        if self.n_repeats:
            notes.append(f"Skipped {self.n_repeats:,} repeat(s) of the header.")
        return notes
