"""Workbooks and Parquet files, whose cells have types of their own."""

import datetime
import io
import zipfile
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from stability.cli import limits
from stability.cli.limits import Refusal
from stability.cli.reading import grid
from stability.cli.reading.grid import SAMPLE_ROWS, Body, Grid


def workbook(data: bytes, target: str, sheet: str | None) -> Grid:
    """Read one sheet. People type numbers and dates into text cells, so those are still parsed."""
    file = io.BytesIO(data)
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise Refusal("This is a zip file, but not an xlsx workbook. Save it as xlsx or CSV.")
        unpacked = sum(member.file_size for member in archive.infolist())
    limits.at_most(limits.MAX_BYTES, unpacked, "bytes once unpacked", "Save it as CSV.")
    book = _extra("openpyxl", "xlsx").load_workbook(file, read_only=True, data_only=True)

    def rows(name: str) -> Iterator[tuple[int, list[str], tuple[Any, ...]]]:
        book[name].reset_dimensions()  # some programs store a wrong size
        for line, values in enumerate(book[name].iter_rows(values_only=True), 1):
            cells = ["" if value is None else str(value) for value in values]
            while cells and not cells[-1]:
                cells.pop()
            if grid.filled(cells):
                yield line, cells, values

    def has_target(name: str) -> bool:
        return any(grid.names_target(row[1], target) for row in islice(rows(name), SAMPLE_ROWS))

    names = [tab.title for tab in book.worksheets]
    chosen = [limits.find(sheet, names, "sheet")] if sheet else list(filter(has_target, names))
    if len(chosen) > 1:
        raise Refusal(f"The sheets {chosen} all have {target!r}. Choose one with --sheet.")
    found = rows(name := (chosen or names)[0])
    top = list(islice(found, SAMPLE_ROWS))
    at, titles = grid.find_header([row[:2] for row in top], target)
    body = Body(top[at][:2], short_rows=True)
    kept = {
        line: values[: body.width]
        for line, cells, values in chain(top[at + 1 :], found)
        if body.is_data(line, cells)
    }
    grid.require_size(len(kept), body.width)
    cells = pd.DataFrame(kept.values(), dtype=object).reindex(columns=range(body.width))
    typed = pd.DataFrame({k: _of_one_type(column) for k, column in cells.items()})
    wanted = {body.first_line, *kept}
    pandas_reader = partial(
        pd.read_excel,
        file,
        sheet_name=name,
        skiprows=lambda position: position + 1 not in wanted,
        usecols=range(body.width),
    )
    found_grid = body.grid(
        typed, list(kept), ".", pandas_reader, f"the sheet {name!r} of a workbook", *titles
    )
    named = zip(body.names, cells.items(), strict=True)
    found_grid.text = [name for name, (_, column) in named if _are_codes(column)]
    return found_grid


def parquet(data: bytes) -> Grid:
    """Read a Parquet file. Its text is never taken for numbers."""
    file = io.BytesIO(data)
    stored = _extra("pyarrow.parquet", "Parquet").ParquetFile(file)
    schema, n_rows = stored.schema_arrow, stored.metadata.num_rows
    names = grid.column_names(schema.names)
    grid.require_size(n_rows, len(names))
    found = Grid({}, np.arange(1, n_rows + 1), ".", ["Parquet"], lambda **_: pd.read_parquet(file))
    for name, column in zip(names, stored.read().columns, strict=True):
        if name.startswith("__index_level_"):  # pandas' row labels
            found.index.append(name := f"(index {name.split('_')[-3]})")
        if str(column.type).startswith("dictionary"):
            found.categorical.append(name)
        elif "string" in str(column.type):
            found.text.append(name)
        found.columns[name] = _of_one_type(column.to_pandas(integer_object_nulls=True))
    return found


def _of_one_type(column: pd.Series) -> pd.Series:
    """Return floats, times in UTC, or text. Durations and times of day are in seconds."""
    kind = pd.api.types.infer_dtype(column)
    if kind in ("floating", "mixed-integer-float", "decimal"):
        return column.astype(float)
    if kind == "integer" and _fit_floats(column.dropna()):
        return column.astype(float)
    if kind in ("datetime64", "datetime", "date"):
        times = column if column.dtype.kind == "M" else column.astype("datetime64[us]")
        return pd.to_datetime(times, utc=True).dt.tz_localize(None).dt.as_unit("us")
    if kind in ("timedelta64", "timedelta", "time"):
        spans = column.map(_since_midnight, "ignore") if kind == "time" else column
        return pd.to_timedelta(spans).dt.total_seconds()
    return column if kind in ("string", "categorical") else column.astype(object).map(str, "ignore")


def _are_codes(column: pd.Series) -> bool:
    """Say whether text cells, such as 250.1 and 250.10, would merge if they were numbers."""
    if pd.api.types.infer_dtype(column) != "string":
        return False
    return pd.to_numeric(column.drop_duplicates(), errors="coerce").dropna().duplicated().any()


def _fit_floats(whole: pd.Series) -> bool:
    large = whole[(whole >= 2**53) | (whole <= -(2**53))]
    return all(int(float(value)) == value for value in large.tolist())


def _since_midnight(time: datetime.time) -> datetime.timedelta:
    return datetime.datetime.combine(datetime.date.min, time, None) - datetime.datetime.min


def _extra(module: str, kind: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise Refusal(
            f"Reading {kind} needs one more package: pip install {module.split('.')[0]}"
        ) from None
