"""CSV and its kin. The csv module checks the rows' shapes, and pandas parses the cells."""

import csv
import io
import json
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, filterfalse, islice
from typing import Any

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from stability.cli.limits import Refusal, folded
from stability.cli.reading import grid
from stability.cli.reading.grid import SAMPLE_ROWS, Body, Grid

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
COMMON_BLANKS = ["", "NA", "NaN", "nan", "NULL", "N/A", "n/a", "#N/A", "?"]
PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?")
#: A point that cannot be separating thousands.
DECIMAL_POINT = re.compile(r"\.(?!\d{3}\b)")
#: Text that pandas cannot take for a number, even "infinity" or "nan", or for true or false.
WORD = re.compile(r"(?is)(?!\s*(?:true|false)\s*$).*(?:[^-+.\d\saefinty]|\d-\d)")
#: Before 3.1, pandas by default misreads a float's last digits, which can flip a decision.
EXACT_FLOATS = {}
if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
    EXACT_FLOATS["float_precision"] = "round_trip"


def parse(data: bytes, target: str, encoding: str | None, verbatim: Iterable[str]) -> Grid:
    """Read delimited text. Columns that can only be decimal numbers come as such."""
    data, kind, remarks = _as_utf8(data, encoding)
    start = list(islice(_lines(data), SAMPLE_ROWS))
    if "\0" in "".join(start):
        raise Refusal("This is not a text file.")
    csv.field_size_limit(10**7)
    delimiter = max(DELIMITERS, key=lambda mark: _fit(start, mark, target))
    records = _records(_lines(data), delimiter)
    try:
        top = list(islice(records, SAMPLE_ROWS))
    except Refusal:
        if any(re.fullmatch(r'(?:"[^"]*" +)+"[^"]*"\s*', line) for line in start[:1]):
            raise Refusal("Its columns are separated by spaces. Use commas or tabs.") from None
        raise
    at, titles = grid.find_header([(first, cells) for first, _, cells in top], target)
    (line, end, header), rows = top[at], [cells for _, _, cells in top[at + 1 :]]
    above = list(islice(_lines(data), end))
    has_row_names = _have_row_names(above[-1], len(header), rows)
    body = Body((line, ["", *header] if has_row_names else header))

    as_text, types = set(map(folded, verbatim)), {}
    rows = list(filterfalse(body.is_repeat, rows))
    for k, name in enumerate(body.names):
        types[k] = _type_of([row[k] for row in rows if k < len(row)], folded(name) in as_text)
    table = partial(_table, delimiter=delimiter, types=types)
    below = data[len("".join(above).encode()) :]
    cells = _if_regular(below, above[-1], delimiter, body.width, table)
    if cells is not None:
        numbers: Any = np.arange(len(cells)) + end + 1
        kept = below
    else:
        spans = [(a, b) for a, b, row in chain(top[at + 1 :], records) if body.is_data(a, row)]
        grid.require_size(len(spans), body.width)
        lines, numbers = data.splitlines(keepends=True), [first for first, _ in spans]
        kept = b"".join(text for first, last in spans for text in lines[first - 1 : last])
        # Rows may differ in their empty last cells, so a full header sets the width.
        blank, wide = f"{delimiter * (body.width - 1)}_\n".encode(), range(body.width)
        cells = table(blank + kept, header=0, names=wide, usecols=wide, index_col=False)
        if len(cells) != len(spans):
            raise Refusal("Its rows cannot be told apart for sure. Check its quotation marks.")
        if folded(target) in (keys := [*map(folded, body.names)]):
            _require_no_joined_rows(lines, spans, delimiter, cells, keys.index(folded(target)))
    described = f"{kind} text separated by {DELIMITERS[delimiter]}"
    header_text = "".join(above[line - 1 :]).encode()
    pandas_reader = partial(_read_untidied, header_text, kept, delimiter, has_row_names)
    return body.grid(
        cells,
        numbers,
        "." if delimiter == "," else None,
        pandas_reader,
        described,
        *remarks,
        *titles,
    )


def _read_untidied(
    header: bytes, rows: bytes, delimiter: str, has_row_names: bool, **options: Any
) -> pd.DataFrame:
    """Read the rows with pandas' own defaults."""
    data = header + rows
    if b' "' in data:
        _require_same_cells(data, delimiter)
    if not has_row_names:
        # Or else pandas takes a delimiter at the end of each row as a sign of row names.
        options |= {"index_col": False, "usecols": lambda name: True}
    return pd.read_csv(io.BytesIO(data), sep=delimiter, low_memory=False, **EXACT_FLOATS, **options)


def _require_same_cells(data: bytes, delimiter: str) -> None:
    """By default, pandas does not take a quotation mark that follows a space as one."""
    ours = csv.reader(_lines(data), delimiter=delimiter, skipinitialspace=True)
    theirs = csv.reader(_lines(data), delimiter=delimiter)
    if list(map(len, ours)) != list(map(len, theirs)):
        raise Refusal(
            "A quoted cell starts with a space, so pandas would split it and give a model the "
            "wrong columns. Delete the spaces before quotation marks."
        )


def _table(rows: bytes, delimiter: str, types: dict[int, str], **more: Any) -> pd.DataFrame:
    return pd.read_csv(
        io.BytesIO(rows),
        sep=delimiter,
        skipinitialspace=True,
        # Naming a type slows pandas down, so it is done only where a guess could do harm.
        dtype={k: "str" for k, kind in types.items() if kind == "doubtful"} or None,
        keep_default_na=False,
        na_values={k: COMMON_BLANKS for k, kind in types.items() if kind == "decimals"},
        low_memory=False,
        **EXACT_FLOATS,
        **more,
    )


def _if_regular(
    rows: bytes, header: str, delimiter: str, width: int, table: Callable[..., pd.DataFrame]
) -> pd.DataFrame | None:
    """Parse rows at once if each is one full line, which is far quicker than to check them all."""
    mark, codes = delimiter.encode(), np.frombuffer(rows, np.uint8)
    n_marks, n_lines = (np.count_nonzero(codes == ord(end)) for end in (mark, b"\n"))
    n_lines += not rows.endswith(b"\n")
    blank, repeat = mark * (width - 1), header.strip().encode()
    if b'"' in rows or n_marks != n_lines * (width - 1) or blank in rows or repeat in rows:
        return None
    # The delimiters add up, so a short row implies a long one, which pandas refuses.
    with suppress(pd.errors.ParserError, pd.errors.EmptyDataError):
        if (cells := table(rows, header=None)).shape == (n_lines, width):
            return cells
    return None


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str, list[str]]:
    """Return the text, its encoding's name, and a note if that is only a guess."""
    advice = "name its encoding, as in --encoding latin2 or --encoding shift_jis"
    if not data:
        raise Refusal("The file is empty.")
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff").encode(), encoding, []
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise Refusal(f"Line {line:,} is not {encoding} text. Check --encoding.") from None
    # Guessing among more encodings garbles small files. JSON's rule spots UTF-16 with no BOM.
    found = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "windows-1252"])
    text, name = found.unicode_markup or "", found.original_encoding or "utf-8"
    if found.contains_replacement_characters or not name.startswith(("utf-", "windows-1252")):
        raise Refusal(f"This is not a text file in Unicode or Windows-1252. If text, {advice}.")
    if name.startswith("utf-8"):
        return data.removeprefix(BOM_UTF8), "UTF-8", []
    if name.startswith("utf-"):
        return text.encode(), name[:6].upper(), []
    odd_lines = "".join(islice(filterfalse(str.isascii, io.StringIO(text)), SAMPLE_ROWS))
    words = dict.fromkeys(filterfalse(str.isascii, re.split(r'[\t\r\n ,;|"]+', odd_lines)))
    shown = ", ".join(repr(word[:30]) for word in sorted(words, key=str.isalpha)[:4])
    guess = f"The file is not all UTF-8. Taken as Windows-1252, it has {shown}."
    return text.encode(), "Windows-1252", [f"{guess} If garbled, save it as UTF-8, or {advice}."]


def _records(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yield the first line, last line and cells of each row that is not blank."""
    # Without strict, an unclosed quotation mark would swallow the rest of the file in silence.
    reader, first = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield first, reader.line_num, cells
            first = reader.line_num + 1
    except csv.Error as error:
        raise Refusal(f"Line {first:,} has a stray or unclosed quotation mark ({error}).") from None


def _fit(lines: list[str], delimiter: str, target: str) -> tuple[bool, float]:
    """Score a delimiter by whether it sets the target apart, then by its rows of one width."""
    rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return any(grid.names_target(row, target) for row in rows), max(widths.values(), default=0)


def _have_row_names(header_line: str, width: int, rows: list[list[str]]) -> bool:
    """R's write.table starts each row with a name, and gives that column no header."""
    names = [row[0] for row in rows if len(row) == width + 1 and row[-1].strip()]
    is_from_r = header_line.startswith('"') or names[:3] == ["1", "2", "3"]
    return is_from_r and len(set(names)) == len(rows) > 1


def _type_of(cells: Sequence[str], as_text: bool) -> str:
    """Judge a column's first cells: "decimals" and "words" are safe from pandas' guesses."""
    present = [cell for cell in cells if cell not in COMMON_BLANKS]
    if all(map(PLAIN_NUMBER.fullmatch, present)) and any(map(DECIMAL_POINT.search, present)):
        return "doubtful" if as_text else "decimals"
    return "words" if any(map(WORD.match, present)) else "doubtful"


def _require_no_joined_rows(
    lines: list[bytes],
    spans: list[tuple[int, int]],
    delimiter: str,
    cells: pd.DataFrame,
    at: int,
) -> None:
    """Between two stray quotation marks, whole rows pass for one cell of several lines."""
    long = [(first, last) for first, last in spans if last > first]
    labels = set(cells[at]) if long else set()

    for first, last in long:
        rows = [line.decode().rstrip("\r\n").split(delimiter) for line in lines[first - 1 : last]]
        if any(len(row) != cells.shape[1] for row in rows):
            continue
        ends = (row[at].strip('" ') for row in (rows[0], rows[-1]))
        if all(label and (label in labels or PLAIN_NUMBER.fullmatch(label)) for label in ends):
            raise Refusal(
                f"Line {first:,} has a stray quotation mark, which joins the lines up to {last:,}."
            )
