"""From one or two files to a frame of numbers, dates and categories."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from stability.checks.privacy import are_enough, count_people
from stability.cli.limits import find, folded
from stability.cli.reading import files
from stability.cli.reading.files import ReadingOptions
from stability.cli.reading.grid import Grid
from stability.cli.reading.text_column import FEW_VALUES, TextColumn

MISSING = {"?", "na", "n/a", "n.a.", "nan", "null", "<na>", "nat", "#n/a", "-", "--", "–", "—", "."}
#: Text is free text if, among the first so many rows and among all, this share is distinct.
MANY_ROWS = 1000
NEARLY_ALL = 0.9
CHOICES = {
    "number": "--decimal . or --decimal , to say which is the decimal mark",
    "date": "--dates dmy or --dates mdy to say whether the day comes first",
}
WORDING = {".": "decimal points", ",": "decimal commas", "dmy": "day first", "mdy": "month first"}


class ColumnReader:
    """Reads some files, and gives their columns types: `add` each one, then ask for the `frame`.

    ``target`` helps to find the header. A column that can go two ways, such as 1.250 or
    01/02/2024, follows the others.
    """

    def __init__(self, paths: Sequence[Path], target: str, options: ReadingOptions) -> None:
        self.grids = grids = [files.read(path, target, options) for path in paths]
        #: The file whose header spells the columns' names.
        self.first = grids[0]
        #: The column that names each row's unit.
        self.groups = options.groups and self.find(options.groups)
        self.options = options
        self.notes = [note for grid in grids for note in grid.notes]
        #: For each row, the number of its file, and its line there.
        self.source = np.repeat(np.arange(len(grids)), [len(grid.lines) for grid in grids])
        self.lines = pd.Index(np.concatenate([grid.lines for grid in grids]), name="line")
        self.missing = MISSING.union(map(folded, options.missing))
        self.missing -= set(map(folded, options.not_missing))
        self.categories = {*self.find_all(options.categories), *self.first.categorical}

        #: Each column as floats, as dates or as text.
        self.values: dict[str, Any] = {}
        #: The columns that came as text, kept for identifiers, which a float would round.
        self.text_columns: dict[str, TextColumn] = {}
        #: The columns of text that hardly repeats, which were left as they are written.
        self.free_text: list[str] = []
        #: The columns that a later file lacks.
        self.absent: set[str] = set()
        #: The conventions of the columns that can go only one way.
        self.seen: dict[str, set[str]] = {"number": set(), "date": set()}

    def find(self, name: str) -> str:
        """Return the column that the user meant."""
        return find(name, self.first.columns, "column")

    def find_all(self, names: Sequence[str]) -> list[str]:
        """Return the columns that the user meant, each once."""
        return list(dict.fromkeys(map(self.find, names)))

    def where(self, row: int) -> str:
        """Name a row's file and line."""
        return f"{self.grids[self.source[row]].name}, line {self.lines[row]}"

    def add(self, name: str, *, as_text: bool = False, is_needed: bool = True) -> None:
        """Read one column. ``as_text`` keeps even its case. Free text is tidied only if needed."""
        is_category = as_text or name in self.categories
        parts = [self._cells(grid, name) for grid in self.grids]
        # Where one file's column is empty, the other's settles the type.
        stored_as = {part.dtype.kind for part in parts if len(parts) == 1 or part.notna().any()}
        if not is_category and stored_as == {"f"}:
            self._add_stored_numbers(name, parts)
            return
        if not is_category and stored_as == {"M"}:
            self.values[name] = np.concatenate([part.astype("datetime64[us]") for part in parts])
            return

        cells = pd.concat(map(_as_written, parts)) if len(parts) > 1 else _as_written(parts[0])
        if not (is_needed or is_category) and self._is_free_text(name, cells[: len(parts[0])]):
            self.values[name] = cells.array
            self.free_text.append(name)
            return
        column = TextColumn(name, cells, self.missing, self.where)
        if not is_category:
            column.interpret(may_be_numbers=name not in self.first.text)
        self._add_text_column(column, as_text)

    def frame(self) -> pd.DataFrame:
        """Settle the columns that could go two ways, and return them all."""
        for column in self.text_columns.values():
            if len(column.readings) == 2:
                self._settle(column)
        if "," in self.seen["number"]:
            self.notes.append("Found numbers with decimal commas.")
        return pd.DataFrame(self.values, self.lines, copy=False)

    def written(self, name: str) -> Any:
        """Return an identifier as the file has it."""
        if self.values[name].dtype.kind == "O":
            return self.values[name]
        if name in self.text_columns:
            return self.text_columns[name].as_text()
        return pd.Categorical(_as_written(pd.Series(self.values[name])))

    def unread(self, name: str) -> pd.Series:
        """Return a column of the first file as it is stored, but for the missing cells."""
        cells = self.first.columns[name]
        if cells.dtype.kind in "fM":
            return cells
        repeated = cells[cells.duplicated()].unique()  # a lone cell joins no rows
        missing = [cell for cell in repeated if folded(str(cell)) in {"", *self.missing}]
        return cells.mask(cells.isin(missing))

    def is_shared(self, cell: str) -> bool:
        """Say whether enough people have a cell, in some column of the first file, to print it."""
        grid = self.first
        units = grid.columns[self.groups].to_numpy() if self.groups else grid.lines
        columns = map(_as_written, grid.columns.values())
        return any(are_enough(count_people(units[column == cell])) for column in columns)

    def _cells(self, grid: Grid, name: str) -> pd.Series:
        if name in grid.columns or folded(name) in map(folded, grid.columns):
            return grid.columns[find(name, grid.columns, "column")]
        self.absent.add(name)
        return pd.Series(None, range(len(grid.lines)), dtype=object)

    def _add_stored_numbers(self, name: str, parts: list[pd.Series]) -> None:
        values = np.concatenate([part.astype(float) for part in parts])
        missing_codes = pd.to_numeric(list(self.options.missing), errors="coerce")
        values[np.isinf(values) | np.isin(values, missing_codes)] = np.nan
        self.values[name] = values
        self.seen["number"].add(".")

    def _add_text_column(self, column: TextColumn, as_text: bool) -> None:
        name = column.name
        self.text_columns[name] = column
        if column.note:
            self.notes.append(column.note)
        if as_text:
            self.values[name] = column.as_text()
        elif column.kind == "text":
            self.values[name] = column.as_categories(self.notes)
        else:
            self.values[name] = next(iter(column.readings.values()))
        if len(column.readings) == 1:
            self.seen[column.kind].update(column.readings)

    def _is_free_text(self, name: str, cells: pd.Series) -> bool:
        """Say whether a long column is text that hardly repeats, which would be slow to tidy."""
        first = cells[:MANY_ROWS]
        if first.nunique() < NEARLY_ALL * MANY_ROWS:
            return False
        glance = TextColumn(name, first.drop_duplicates()[:FEW_VALUES], self.missing, self.where)
        glance.interpret()
        is_text = glance.kind == "text" and not glance.note
        return is_text and cells.nunique() > NEARLY_ALL * len(cells)

    def _settle(self, column: TextColumn) -> None:
        """Choose between two readings, if they differ, or refuse."""
        spelling = column.first_ambiguous()
        if spelling is None:
            return
        convention = self._convention(column.kind)
        if convention is None:
            column.refuse(spelling, f"can be read in two ways. Pass {CHOICES[column.kind]}.")
        self.values[column.name] = column.readings[convention]
        self.notes.append(
            f"Read {column.name!r}, which could go two ways, with {WORDING[convention]}."
        )

    def _convention(self, kind: str) -> str | None:
        """Return the convention that the user asked for, or else the only one in evidence."""
        asked = self.options.decimal if kind == "number" else self.options.dates
        if asked:
            return asked
        evidence = set(self.seen[kind])
        if kind == "number":
            implied = {grid.decimal for grid in self.grids}
            if len(implied) > 1:  # files of two kinds may each have their own decimal mark
                return None
            evidence.update(filter(None, implied))
        return evidence.pop() if len(evidence) == 1 else None


def _as_written(cells: pd.Series) -> pd.Series:
    """Spell typed cells, with no ".0" on a whole number."""
    values = cells.cat.categories if cells.dtype == "category" else cells
    if pd.api.types.infer_dtype(values) in ("string", "empty"):
        return cells
    suffix = ".0" if cells.dtype.kind == "f" else ""
    spelt = cells.astype(object).map(lambda cell: str(cell).removesuffix(suffix), "ignore")
    return spelt.astype(object)


def all_whole(values: ArrayLike) -> bool:
    """Say whether numbers have no fractions."""
    values = np.asarray(values, dtype=float)
    return not (np.floor(values) < values).any()
