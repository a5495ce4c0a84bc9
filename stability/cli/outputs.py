"""What the command writes, and the checks that it can, made before any fit."""

import json
import os
import shlex
import sys
import tempfile
import warnings
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from stability.checks.privacy import WITHHELD
from stability.cli.limits import Refusal
from stability.cli.reading.columns import ColumnReader
from stability.fitting.store import write_atomically
from stability.results.base import Result
from stability.results.page import Origin
from stability.results.prose import printable, printable_lines

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass
class Output:
    """What a command found, ready to be written and printed."""

    result: Result
    origin: Origin
    #: Keywords for the result's ``_page``.
    for_page: dict[str, Any] = field(default_factory=dict)
    #: The columns that help to recognise each row, for ``--rows``.
    known: pd.DataFrame | None = None
    #: Printed after the result, but not after its JSON.
    closing: str = ""
    #: Entries to add to its JSON.
    for_json: dict[str, Any] = field(default_factory=dict)
    #: The command's exit status.
    status: int = 0

    def deliver(self, options: Namespace) -> None:
        """Print, and then write, so that a failed write does not lose the result."""
        result = self.result
        if options.json:
            text = _json(result, self.for_json)
        else:
            text = result._view().in_brief(result._cautions) + self.closing
        print(printable_lines(text), flush=True)
        files = {}
        if options.report:
            files[options.report] = result._html(self.origin, **self.for_page)
        if options.rows:
            files[options.rows] = _as_csv(self.known, result._tables["by_row"])
        failures = []
        for path, content in files.items():
            try:
                write_atomically(path.resolve(), content)
                tell(f"Wrote {path}")
            except OSError as error:
                failures.append(f"{path} could not be written: {error.strerror}.")
        if failures:
            raise OSError(" ".join(failures))


def origin_of(options: Namespace, reader: ColumnReader, target: str | None) -> Origin:
    """Return what a page says of the command and its files."""
    return Origin(
        command=_command_line(options, reader),
        file=reader.first.name,
        target=target,
        model=options.model,
        reading=reader.notes,
        checksums=[grid.checksum for grid in reader.grids],
    )


def _command_line(options: Namespace, reader: ColumnReader) -> str:
    """Return the command as a page prints it. Some of its options quote the file's cells."""
    cells = filter(None, [*options.missing, *options.not_missing, options.positive])
    private = [cell for cell in cells if not reader.is_shared(cell)]
    words = []
    for word in options.words:
        flag, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        words.append(flag + equals + (WITHHELD if value in private else value))
    return shlex.join(words)


def tell(line: str) -> None:
    """Print one line on stderr."""
    print(printable(line), file=sys.stderr)


def ask_quietly(
    notes: list[str], question: Callable[..., Any], *given: Any, **keywords: Any
) -> Any:
    """Print the notes on a file, put a question, and print each of the model's warnings once."""
    for note in notes:
        tell(note)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = question(*given, **keywords)
    first_lines = Counter(str(warning.message).strip().split("\n")[0] for warning in caught)
    for message, count in first_lines.items():
        if message not in result.warnings:
            tell(f"The model warned {count} time(s): {message}")
    return result


def check(options: Namespace, inputs: list[Path]) -> None:
    """Refuse an output that cannot be written, or that would replace an input or another output."""
    taken = {path: "an input" for path in inputs}
    for flag, path in {"--report": options.report, "--rows": options.rows}.items():
        if path is None:
            continue
        clash = _clash(path, taken)
        if clash:
            raise Refusal(f"{flag} {path} would overwrite {clash}. Choose another name.")
        _require_writable(path, flag)
        taken[path] = f"the output of {flag}"


def _clash(path: Path, taken: dict[Path, str]) -> str | None:
    """Say what of value a write to this path would replace, if anything."""
    for other, what in taken.items():
        if are_one_file(path, other):
            return what
    if path.exists() and path.resolve().suffix == ".py":
        return "Python code"
    if path.is_file() and _is_open(path):
        return "the file that this command's input or output is redirected to"
    return None


def _require_writable(path: Path, flag: str) -> None:
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise Refusal(f"{flag} {path} cannot be written: it is a folder, a device or read-only.")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise Refusal(f"{flag} {path} cannot be written: {error.strerror}.") from error


def are_one_file(path: Path, other: Path) -> bool:
    """Say whether two paths lead to one file, which need not exist yet."""
    both_exist = path.exists() and other.exists()
    return path.resolve() == other.resolve() or (both_exist and path.samefile(other))


def _is_open(path: Path) -> bool:
    # A shell can redirect descriptors 0 to 9, and standard output is among them during a run.
    for descriptor in range(10):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return True
    return False


def _as_csv(known: pd.DataFrame, by_row: pd.DataFrame) -> bytes:
    """Write a table so that a spreadsheet shows its text as text, and in the right encoding."""
    known = known.loc[:, ~known.columns.duplicated()]  # an identifier may be in --by too
    clashes = {name: f"{name} (input)" for name in ("line", *by_row)}
    rows = pd.concat([known.rename(columns=clashes), by_row], axis=1)
    safe = rows.reset_index().astype(object).map(_not_a_formula).rename(columns=_not_a_formula)
    return safe.to_csv(index=False, lineterminator="\n").encode("utf-8-sig")


def _not_a_formula(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS):
        return f"'{cell}"
    return cell


def _json(result: Result, further: dict[str, Any]) -> str:
    """Write a result's tables, but for ``by_row``, as strict JSON. An undefined value is null."""
    found: dict[str, Any] = {}
    for name, table in result._tables.items():
        if name != "by_row" and not name.startswith("_"):
            found[name] = table.to_dict("index" if table.index.name else "records")
    found |= {"summary": result.summary, "warnings": result.warnings, "settings": result.settings}
    strict = json.loads(json.dumps(found | further), parse_constant=lambda nan_or_infinity: None)
    return json.dumps(strict, indent=1)
