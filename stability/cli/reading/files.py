"""From a path to a grid: the limits on size, and which reader suits the content."""

import gzip
import hashlib
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from stability.cli import limits
from stability.cli.limits import Refusal
from stability.cli.reading import delimited, typed_files
from stability.cli.reading.grid import Grid

STANDARD_INPUT = Path("-")
GZIP, PARQUET, ZIP, OTHERS = b"\x1f\x8b", b"PAR1", b"PK\x03\x04", (b"\xd0\xcf\x11\xe0", b"%PDF")
BLOCK, IN_MEMORY = 2**22, 10**8


def read(
    path: Path,
    target: str,
    sheet: str | None = None,
    encoding: str | None = None,
    verbatim: Iterable[str] = (),
) -> Grid:
    """Read a file. ``target`` helps to find the header, and ``verbatim`` columns stay as text."""
    if path != STANDARD_INPUT and (path.is_dir() or not path.exists()):
        raise Refusal(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    try:
        with tempfile.SpooledTemporaryFile(IN_MEMORY) as file:
            start, checksum = _copy(path, file)
            size = file.tell()
            file.seek(0)
            if start == PARQUET:
                grid = typed_files.parquet(file.read())
            elif start == ZIP:
                grid = typed_files.workbook(file.read(), target, sheet)
            else:
                if size > limits.MAX_CELLS:  # a cell takes at least a byte
                    _count_cells(file)
                grid = delimited.parse(file.read(), target, encoding, verbatim)
    except Refusal as refusal:
        raise Refusal(f"{name_of(path)}: {refusal}") from None
    except Exception as error:  # each library has errors of its own for a damaged file
        raise Refusal(f"{name_of(path)} cannot be read. {type(error).__name__}: {error}") from error
    shape = f"{len(grid.lines):,} rows and {len(grid.columns):,} columns"
    grid.notes[0] = f"Read {name_of(path)} as {grid.notes[0]}: {shape}."
    grid.checksum = f"{checksum} ({name_of(path)})"
    return grid


def name_of(path: Path) -> str:
    """Return what messages and reports call a file."""
    return "standard input" if path == STANDARD_INPUT else path.name


def _copy(path: Path, copy: IO[bytes]) -> tuple[bytes, str]:
    """Unpack a block at a time, to refuse an input that is too large before it is in memory.

    Returns the first four bytes, and the SHA-256 of them all.
    """
    with ExitStack() as stack:
        file: Any = (
            sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
        )
        if path != STANDARD_INPUT:
            limits.at_most(limits.MAX_BYTES, path.stat().st_size, "bytes", "Audit a sample.")
        if file.peek(2).startswith(GZIP):
            file = stack.enter_context(gzip.open(file))
        start, total = file.peek(4)[:4], hashlib.sha256()
        if start in OTHERS:
            raise Refusal("This is not CSV, TSV, xlsx or Parquet. Save it as one of those.")
        while block := file.read(BLOCK):
            copy.write(block)
            total.update(block)
            limits.at_most(limits.MAX_BYTES, copy.tell(), "bytes once unpacked", "Audit a sample.")
    return start, total.hexdigest()


def _count_cells(file: IO[bytes]) -> None:
    """Refuse too many, without parsing. Every cell ends at a delimiter or with its line."""
    marks = Counter[str]()
    while block := file.read(BLOCK):
        marks.update({k: block.count(k.encode()) for k in (*delimited.DELIMITERS, "\n")})
        if max(marks[k] for k in delimited.DELIMITERS) + marks["\n"] > limits.MAX_CELLS:
            most = f"{limits.MAX_CELLS:,}"
            raise Refusal(f"Too many cells: over the limit of {most}. Audit a sample.")
    file.seek(0)
