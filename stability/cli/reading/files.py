"""From a path to a grid: the limits on size, and which reader suits the content."""

import gzip
import hashlib
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple

from stability.cli import limits
from stability.cli.limits import Refusal, require_few_bytes, require_few_cells
from stability.cli.reading import delimited, typed_files
from stability.cli.reading.decoding import decode
from stability.cli.reading.grid import Grid
from stability.cli.reading.layout import DELIMITERS
from stability.cli.reading.unpacked_size import BLOCK

STANDARD_INPUT = Path("-")
# How each kind of file starts.
GZIP = b"\x1f\x8b"
PARQUET = b"PAR1"
ZIP = b"PK\x03\x04"
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
PDF = b"%PDF"
#: A larger input waits on disk until it has passed the limits.
IN_MEMORY = 10**8


class ReadingOptions(NamedTuple):
    """The options that settle how a file is read."""

    groups: str | None = None
    categories: Sequence[str] = ()
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None


def read(path: Path, target: str, options: ReadingOptions) -> Grid:
    """Read a file. ``target`` helps to find the header."""
    name = path.name
    if path == STANDARD_INPUT:
        name = "standard input"
    elif path.is_dir():
        raise Refusal(f"{path} is not a file.")
    elif not path.exists():
        raise Refusal(f"{path} does not exist.")
    try:
        with tempfile.SpooledTemporaryFile(IN_MEMORY) as file:
            checksum = _unpack(path, into=file)
            grid = _parse(file, target, options)
    except Refusal as refusal:
        raise Refusal(f"{name}: {refusal}") from None
    except Exception as error:  # each library has errors of its own for a damaged file
        raise Refusal(f"{name} cannot be read. {type(error).__name__}: {error}") from error
    shape = f"{len(grid.lines):,} rows and {len(grid.columns):,} columns"
    grid.notes.insert(0, f"Read {name} as {grid.description}: {shape}.")
    grid.name = name
    grid.checksum = f"{checksum} ({name})"
    return grid


def _unpack(path: Path, into: IO[bytes]) -> str:
    """Copy a block at a time, to refuse an input that is too large before it is in memory.

    Returns the SHA-256 of what was copied.
    """
    checksum = hashlib.sha256()
    with ExitStack() as stack:
        if path == STANDARD_INPUT:
            file: Any = sys.stdin.buffer
        else:
            limits.at_most(limits.MAX_BYTES, path.stat().st_size, "bytes", "Audit a sample.")
            file = stack.enter_context(path.open("rb"))
        if file.peek(2).startswith(GZIP):
            file = stack.enter_context(gzip.open(file))
        while block := file.read(BLOCK):
            into.write(block)
            checksum.update(block)
            require_few_bytes(into.tell())
    return checksum.hexdigest()


def _parse(file: IO[bytes], target: str, options: ReadingOptions) -> Grid:
    """Choose the reader by the first bytes of a file that has just been written."""
    size = file.tell()
    if size == 0:
        raise Refusal("The file is empty.")
    file.seek(0)
    start = file.read(4)
    file.seek(0)
    if start in (OLD_EXCEL, PDF):
        raise Refusal("This is not CSV, TSV, xlsx or Parquet. Save it as one of those.")
    if start == PARQUET:
        return typed_files.parquet(file.read())
    if start == ZIP:
        return typed_files.workbook(file.read(), target, options.sheet)
    if size > limits.MAX_CELLS:  # a cell takes at least a byte
        _count_cells(file)
    verbatim = [*options.categories, options.groups or ""]
    return delimited.parse(decode(file.read(), options.encoding), target, verbatim)


def _count_cells(file: IO[bytes]) -> None:
    """Refuse too many, without parsing. Every cell ends at a delimiter or with its line."""
    n_delimiters = Counter[str]()
    n_lines = 0
    while block := file.read(BLOCK):
        n_delimiters.update({mark: block.count(mark.encode()) for mark in DELIMITERS})
        n_lines += block.count(b"\n")
        require_few_cells(max(n_delimiters.values()) + n_lines)
    file.seek(0)
