"""Workbooks and Parquet files, whose cells have types of their own."""

import datetime
import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from stability.cli.limits import Refusal, find, require_few_bytes, require_few_cells, require_size
from stability.cli.reading import unpacked_size
from stability.cli.reading.grid import Grid
from stability.cli.reading.header import (
    SAMPLE_ROWS,
    Header,
    Row,
    column_names,
    count_titles,
    names_target,
)

#: How pandas names the row labels that it stores, as in ``__index_level_0__``.
STORED_INDEX = "__index_level_"
#: No spreadsheet program has more rows.
LAST_ROW = 2**24


@dataclass(slots=True)
class SheetRow(Row):
    """A row of a workbook, with its cells' own values beside their text."""

    values: tuple[object, ...]


def workbook(data: bytes, target: str, sheet_name: str | None) -> Grid:
    """Read one sheet. People type numbers and dates into text cells, so those are still parsed."""
    file = io.BytesIO(data)
    sheet = _choose_sheet(_open_workbook(file), target, sheet_name)
    first_rows = list(islice(_rows_of(sheet), SAMPLE_ROWS))
    n_titles = count_titles(first_rows, target)
    header = Header(first_rows[n_titles], n_titles, allow_short_rows=True)
    by_line = _values_by_line(sheet, header)
    require_size(len(by_line), header.width)
    cells = pd.DataFrame(by_line.values(), dtype=object).reindex(columns=range(header.width))
    columns = header.named_columns(cells)
    lines_for_pandas = {header.line, *by_line}
    return Grid(
        columns={name: _of_one_type(column) for name, column in columns.items()},
        lines=np.array(list(by_line)),
        description=f"the sheet {sheet.title!r} of a workbook",
        pandas_reader=partial(
            pd.read_excel,
            file,
            sheet_name=sheet.title,
            skiprows=lambda position: position + 1 not in lines_for_pandas,
            usecols=range(header.width),
        ),
        decimal=".",
        notes=header.notes(),
        text=[name for name, column in columns.items() if _are_codes(column)],
    )


def _open_workbook(file: io.BytesIO) -> Any:
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise Refusal("This is a zip file, but not an xlsx workbook. Save it as xlsx or CSV.")
        unpacked_size.check_workbook(archive)
    return _import_extra("openpyxl", "xlsx").load_workbook(file, read_only=True, data_only=True)


def _choose_sheet(book: Any, target: str, asked: str | None) -> Any:
    """Return the sheet that the user named, or else the one with the target, or else the first."""
    names = [sheet.title for sheet in book.worksheets]
    if asked:
        return book[find(asked, names, "sheet")]
    with_target = [
        name
        for name in names
        if any(names_target(row.cells, target) for row in islice(_rows_of(book[name]), SAMPLE_ROWS))
    ]
    if len(with_target) > 1:
        raise Refusal(f"The sheets {with_target} all have {target!r}. Choose one with --sheet.")
    return book[(with_target or names)[0]]


def _values_by_line(sheet: Any, header: Header) -> dict[int, tuple[object, ...]]:
    """Return the rows of data. Blank cells and repeated text take no room until they are read."""
    by_line = {}
    n_characters = 0
    for row in _rows_of(sheet):
        if row.line > header.line and header.is_data(row):
            by_line[row.line] = row.values[: header.width]
            n_characters += len("".join(row.cells))
            require_few_cells(len(by_line) * header.width)
            require_few_bytes(n_characters)
    return by_line


def _rows_of(sheet: Any) -> Iterator[SheetRow]:
    """Yield each row that is not blank, without its empty last cells."""
    sheet.reset_dimensions()  # some programs store a wrong size
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if line > LAST_ROW:
            raise Refusal(f"The sheet {sheet.title!r} goes on past row {LAST_ROW:,}.")
        if values.count(None) == len(values):
            continue
        cells = ["" if value is None else str(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if any(map(str.strip, cells)):
            yield SheetRow(line, cells, values)


def parquet(data: bytes) -> Grid:
    """Read a Parquet file. Its text is never taken for numbers."""
    file = io.BytesIO(data)
    stored = _import_extra("pyarrow.parquet", "Parquet").ParquetFile(file)
    names = column_names(stored.schema_arrow.names)
    n_rows = stored.metadata.num_rows
    require_size(n_rows, len(names))
    unpacked_size.check_parquet(data, stored.metadata)
    indexes = (stored.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    grid = Grid(
        columns={},
        lines=np.arange(1, n_rows + 1),
        description="Parquet",
        pandas_reader=lambda **_: _with_named_index(pd.read_parquet(file)),
        decimal=".",
    )
    for name, field, column in zip(names, stored.schema_arrow, stored.read().columns, strict=True):
        if name.startswith(STORED_INDEX):
            name = f"(index {name.removeprefix(STORED_INDEX).rstrip('_')})"
            grid.index.append(name)
        elif field.name in indexes:
            grid.index.append(name)
        if str(column.type).startswith("dictionary"):
            grid.categorical.append(name)
        elif "string" in str(column.type):
            grid.text.append(name)
        grid.columns[name] = _of_one_type(column.to_pandas(integer_object_nulls=True))
    for index in indexes:
        _add_range_index(index, grid)
    return grid


def _add_range_index(index: str | dict[str, Any], grid: Grid) -> None:
    """Make a column of evenly spaced row labels with a name, of which pandas stores the ends."""
    if isinstance(index, str) or index["name"] is None:
        return
    (name,) = column_names([str(index["name"])])
    labels = range(index["start"], index["stop"], index["step"])
    if name not in grid.columns and len(labels) == len(grid.lines):
        grid.columns[name] = _of_one_type(pd.Series(labels))
        grid.index.append(name)


def _with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Make columns of the row labels that have names, for a model or an option that names them."""
    names = [name for name in frame.index.names if name is not None and name not in frame]
    return frame.reset_index(names)


def _of_one_type(column: pd.Series) -> pd.Series:
    """Return floats, times in UTC, or text. Durations and times of day are in seconds."""
    kind = pd.api.types.infer_dtype(column)
    is_exact = kind == "integer" and _fit_floats(column.dropna())
    if is_exact or kind in ("floating", "mixed-integer-float", "decimal"):
        return column.astype(float)
    if kind in ("datetime64", "datetime", "date"):
        if column.dtype.kind != "M":
            column = column.astype("datetime64[us]")
        return pd.to_datetime(column, utc=True).dt.tz_localize(None).dt.as_unit("us")
    if kind in ("timedelta64", "timedelta", "time"):
        if kind == "time":
            column = column.map(_since_midnight, na_action="ignore")
        return pd.to_timedelta(column).dt.total_seconds()
    if kind in ("string", "categorical"):
        return column
    return column.astype(object).map(str, na_action="ignore")


def _are_codes(column: pd.Series) -> bool:
    """Say whether text cells, such as 250.1 and 250.10, would merge if they were numbers."""
    if pd.api.types.infer_dtype(column) != "string":
        return False
    numbers = pd.to_numeric(column.drop_duplicates(), errors="coerce")
    return not numbers.dropna().is_unique


def _fit_floats(whole: pd.Series) -> bool:
    """Say whether floats hold these whole numbers exactly."""
    large = whole[(whole >= 2**53) | (whole <= -(2**53))]
    return all(int(float(value)) == value for value in large.tolist())


def _since_midnight(time: datetime.time) -> datetime.timedelta:
    return datetime.datetime.combine(datetime.date.min, time, tzinfo=None) - datetime.datetime.min


def _import_extra(module: str, kind: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise Refusal(
            f"Reading {kind} needs one more package: pip install {module.split('.')[0]}"
        ) from None
