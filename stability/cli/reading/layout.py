"""How delimited text is laid out: its delimiter, its header, and where each row starts and ends."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from stability.cli.limits import Refusal
from stability.cli.reading.header import SAMPLE_ROWS, Header, Row, count_titles, names_target

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
QUOTED_BETWEEN_SPACES = re.compile(r'(?:"[^"]*" +)+"[^"]*"\s*')
FRACTION = re.compile(r"-?\d*[.,]\d+")
MAX_CELL_LENGTH = 10**7


@dataclass(slots=True)
class TextRow(Row):
    """A row of text, which takes several lines if a quoted cell does."""

    last_line: int


class Layout(NamedTuple):
    """What the first rows tell of a file."""

    delimiter: str
    header: Header
    #: The header as it is written.
    header_text: bytes
    #: How many lines, and how many bytes, there are up to the header's end.
    n_lines_above: int
    n_bytes_above: int
    has_row_names: bool
    #: The cells of the first rows of data.
    sample: list[list[str]]


def find_layout(data: bytes, target: str) -> Layout:
    """Find the delimiter and the header. The target's name helps with both."""
    csv.field_size_limit(MAX_CELL_LENGTH)
    first_lines = list(islice(lines_of(data), SAMPLE_ROWS))
    for number, line in enumerate(first_lines, 1):
        if "\0" in line:
            raise Refusal(
                f"Line {number} has a NUL byte, so this is damaged or not a text file, unless it "
                "is UTF-16 with no byte-order mark. If so, pass --encoding utf-16-le or "
                "--encoding utf-16-be."
            )
    delimiter = max(DELIMITERS, key=lambda mark: _score(mark, first_lines, target))
    try:
        first_rows = list(islice(rows_of(data, delimiter), SAMPLE_ROWS))
    except Refusal:
        if QUOTED_BETWEEN_SPACES.fullmatch(first_lines[0]):
            raise Refusal("Its columns are separated by spaces. Use commas or tabs.") from None
        raise

    n_titles = count_titles(first_rows, target)
    header_row = first_rows[n_titles]
    below = [row.cells for row in first_rows[n_titles + 1 :]]
    above = [line.encode() for line in islice(lines_of(data), header_row.last_line)]
    header_text = b"".join(above[header_row.line - 1 :])
    has_row_names = _have_row_names(below, header_text, delimiter, width=len(header_row.cells))
    if has_row_names:
        header_row.cells.insert(0, "")
    header = Header(header_row, n_titles)
    return Layout(
        delimiter,
        header,
        header_text,
        n_lines_above=len(above),
        n_bytes_above=sum(map(len, above)),
        has_row_names=has_row_names,
        sample=[cells for cells in below if not header.is_repeat(cells)],
    )


def lines_of(data: bytes) -> Iterator[str]:
    """Yield lines with their own endings, decoding no more than is asked for."""
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def rows_of(data: bytes, delimiter: str) -> Iterator[TextRow]:
    """Yield each row that is not blank."""
    # Without strict, an unclosed quotation mark would swallow the rest of the file in silence.
    reader = csv.reader(lines_of(data), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield TextRow(line, cells, reader.line_num)
            line = reader.line_num + 1
    except csv.Error as error:
        raise Refusal(f"Line {line:,} has a stray or unclosed quotation mark ({error}).") from None


def _score(delimiter: str, lines: list[str], target: str) -> tuple[bool, int]:
    """Rank a delimiter by whether it sets the target apart, then by its rows of one width."""
    rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    finds_target = any(names_target(row, target) for row in rows)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return finds_target, max(widths.values(), default=0)


def _have_row_names(rows: list[list[str]], header_text: bytes, delimiter: str, width: int) -> bool:
    """R's write.table starts each row with a name, and gives that column no header."""
    names = [row[0] for row in rows if len(row) == width + 1]
    n_ending_blank = sum(not row[-1].strip() for row in rows)
    if len(rows) < 2 or len(set(names)) < len(rows) or n_ending_blank > len(rows) / 2:
        return False
    if header_text.startswith(b'"') or names[:3] == ["1", "2", "3"]:
        return True
    # With no such sign of R, a comma too many may be within a cell, and fractions are data.
    return delimiter != "," and not all(map(FRACTION.fullmatch, names))
