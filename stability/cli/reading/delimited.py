"""CSV and its kin. The csv module checks the rows' shapes, and pandas parses the cells."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stability.cli.limits import Refusal, folded, require_size
from stability.cli.reading.decoding import Text
from stability.cli.reading.grid import Grid
from stability.cli.reading.layout import DELIMITERS, Layout, find_layout, lines_of, rows_of
from stability.cli.reading.spellings import DECIMAL_POINT

COMMON_BLANKS = ["", "NA", "NaN", "nan", "NULL", "N/A", "n/a", "#N/A", "?"]
PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?")
#: Text that pandas is sure to leave as text.
WORD = re.compile(
    r"""(?isx)
    (?!\s*(?:true|false)\s*$)  # not a boolean
    .*(?:
        [^-+.\d\saefinty]      # has a character that is in no number, nor in "infinity" or "nan"
        | \d-\d                # or a dash between digits, as a date has
    )"""
)

_read_csv = partial(pd.read_csv, low_memory=False)
# Before 3.1, pandas by default misreads a float's last digits, which can flip a decision.
if pd.__version__.startswith(("2.", "3.0.")):
    _read_csv = partial(_read_csv, float_precision="round_trip")

CellParser = Callable[..., pd.DataFrame]


class Body(NamedTuple):
    """The rows of data: parsed, as they are written, and by their lines in the file."""

    table: pd.DataFrame
    text: bytes
    lines: np.ndarray


def parse(text: Text, target: str, verbatim: Iterable[str]) -> Grid:
    """Read delimited text. Columns that can only be decimal numbers come as such.

    ``target`` helps to find the header, and the ``verbatim`` columns always stay as text.
    """
    layout = find_layout(text.utf8, target)
    parse_cells = _cell_parser(layout, verbatim)
    body = _read_at_once(text.utf8, layout, parse_cells)
    if body is None:
        body = _read_row_by_row(text.utf8, layout, parse_cells, target)
    grid = Grid(
        columns=layout.header.named_columns(body.table),
        lines=body.lines,
        description=f"{text.encoding} text separated by {DELIMITERS[layout.delimiter]}",
        pandas_reader=partial(_read_with_defaults, body.text, layout),
        # With another delimiter, the numbers themselves must show their decimal mark.
        decimal="." if layout.delimiter == "," else None,
        notes=[*text.notes, *layout.header.notes()],
    )
    if layout.has_row_names:
        grid.index.append(layout.header.names[0])
        grid.notes.append("The header is one cell short, so each row's first cell is its name.")
    return grid


def _cell_parser(layout: Layout, verbatim: Iterable[str]) -> CellParser:
    """Set pandas to parse the columns that start as plain decimals, and leave the rest as text.

    Whole numbers stay text too, since they may be codes with leading zeros.
    """
    verbatim = set(map(folded, verbatim))
    blanks = {}
    dtypes = {}
    for k, name in enumerate(layout.header.names):
        cells = [row[k] for row in layout.sample if k < len(row) and row[k] not in COMMON_BLANKS]
        are_plain = all(map(PLAIN_NUMBER.fullmatch, cells))
        if are_plain and any(map(DECIMAL_POINT.search, cells)) and folded(name) not in verbatim:
            blanks[k] = COMMON_BLANKS
        elif not any(map(WORD.match, cells)):
            # A column with a word stays text unasked, and naming a type slows pandas down.
            dtypes[k] = "str"
    return partial(
        _read_csv,
        sep=layout.delimiter,
        skipinitialspace=True,
        dtype=dtypes or None,
        keep_default_na=False,
        na_values=blanks,
    )


def _read_at_once(data: bytes, layout: Layout, parse_cells: CellParser) -> Body | None:
    """Parse the rows if each is one full line, which is far quicker than to check them all."""
    text = data[layout.n_bytes_above :]
    width = layout.header.width
    blank_row = layout.delimiter.encode() * (width - 1)
    # Quoted cells, empty rows and repeats of the header must be looked at one by one.
    if b'"' in text or blank_row in text or layout.header_text.strip() in text:
        return None
    codes = np.frombuffer(text, np.uint8)
    n_lines = np.count_nonzero(codes == ord("\n")) + (not text.endswith(b"\n"))
    if np.count_nonzero(codes == ord(layout.delimiter)) != n_lines * (width - 1):
        return None
    # The delimiters add up, so a short row implies a long one, which pandas refuses.
    try:
        table = parse_cells(io.BytesIO(text), header=None)
    except (pd.errors.ParserError, pd.errors.EmptyDataError):
        return None
    if table.shape != (n_lines, width):
        return None
    return Body(table, text, lines=layout.n_lines_above + 1 + np.arange(n_lines))


def _read_row_by_row(data: bytes, layout: Layout, parse_cells: CellParser, target: str) -> Body:
    """Check each row, skip those that are not data, and parse the rest."""
    header = layout.header
    spans = [
        range(row.line - 1, row.last_line)
        for row in rows_of(data, layout.delimiter)
        if row.line > header.line and header.is_data(row)
    ]
    require_size(len(spans), header.width)
    lines = data.splitlines(keepends=True)  # which ends lines just where `rows_of` does
    text = b"".join([lines[k] for span in spans for k in span])

    # Rows may differ in their empty last cells, so a stand-in header sets the width.
    stand_in = f"{layout.delimiter * (header.width - 1)}_\n".encode()
    columns = range(header.width)
    table = parse_cells(
        io.BytesIO(stand_in + text), header=0, names=columns, usecols=columns, index_col=False
    )
    if len(table) != len(spans):
        raise Refusal("Its rows cannot be told apart for sure. Check its quotation marks.")

    names = list(map(folded, header.names))
    long_spans = [span for span in spans if len(span) > 1]
    if long_spans and folded(target) in names:
        _require_no_joined_rows(lines, long_spans, layout, table[names.index(folded(target))])
    return Body(table, text, lines=np.array([span.start + 1 for span in spans]))


def _require_no_joined_rows(
    lines: list[bytes], spans: list[range], layout: Layout, outcomes: pd.Series
) -> None:
    """Between two stray quotation marks, whole rows pass for one cell of several lines.

    The signs are that each of its lines has a full row's delimiters, and that the first and the
    last have a label where the outcome belongs.
    """
    labels = set(outcomes)
    position = outcomes.name  # the columns are still numbered
    for span in spans:
        rows = [lines[k].decode().rstrip("\r\n").split(layout.delimiter) for k in span]
        if any(len(row) != layout.header.width for row in rows):
            continue
        ends = [row[position].strip('" ') for row in (rows[0], rows[-1])]
        if all(label and (label in labels or PLAIN_NUMBER.fullmatch(label)) for label in ends):
            raise Refusal(
                f"Line {span.start + 1:,} has a stray quotation mark, which joins the lines up to "
                f"{span.stop:,}."
            )


def _read_with_defaults(rows: bytes, layout: Layout, **options: Any) -> pd.DataFrame:
    """Read the rows with pandas' own defaults, for a fitted model."""
    data = layout.header_text + rows
    if b' "' in data:
        _require_same_cells(data, layout.delimiter)
    if not layout.has_row_names:
        # pandas takes delimiters at a row's end for row names. Only with both of these,
        # though ``usecols`` keeps every column, does it ignore them.
        options.update(index_col=False, usecols=lambda name: True)
    return _read_csv(io.BytesIO(data), sep=layout.delimiter, **options)


def _require_same_cells(data: bytes, delimiter: str) -> None:
    """By default, pandas does not take a quotation mark that follows a space as one."""
    ours = csv.reader(lines_of(data), delimiter=delimiter, skipinitialspace=True)
    theirs = csv.reader(lines_of(data), delimiter=delimiter)
    if list(map(len, ours)) != list(map(len, theirs)):
        raise Refusal(
            "A quoted cell starts with a space, so pandas would split it and give a model the "
            "wrong columns. Delete the spaces before quotation marks."
        )
