"""What the command refuses, and how it says so. Importing this costs nothing."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches

MAX_BYTES = 2 * 10**9
MAX_COLUMNS = 5_000
MAX_CELLS = 100_000_000
MAX_CLASSES = 100
MAX_RESAMPLES = 10_000
#: Fits × rows × classes. Each takes up to eight bytes.
MAX_PREDICTIONS = 1_000_000_000


class Refusal(ValueError):
    """The input cannot be used. The message is one line, and names the cause."""


def at_most(limit: int, count: int, what: str, remedy: str) -> None:
    """Refuse a count that is over its limit."""
    if count > limit:
        raise Refusal(f"Too many {what}: {count:,}, and the limit is {limit:,}. {remedy}")


def require_few_bytes(n_bytes: int) -> None:
    """Refuse a total, or a running count, that is over the limit."""
    at_most(MAX_BYTES, n_bytes, "bytes once unpacked", "Audit a sample.")


def require_few_cells(n_cells: int) -> None:
    """Refuse a running count that is over the limit."""
    if n_cells > MAX_CELLS:
        raise Refusal(f"Too many cells: over the limit of {MAX_CELLS:,}. Audit a sample.")


def require_size(n_rows: int, n_columns: int) -> None:
    """Refuse a table with no rows, or too many cells."""
    at_most(MAX_CELLS, n_rows * n_columns, "cells", "Audit a sample.")
    if n_rows == 0:
        raise Refusal("There is a header, but no rows.")


def folded(text: str) -> str:
    """Return text without the case and spacing that people type differently."""
    return " ".join(text.casefold().split())


def find(name: str, known: Iterable[str], what: str) -> str:
    """Return the known name that the user meant, or refuse with the nearest."""
    names = list(known)
    if name in names:
        return name
    alike = [other for other in names if folded(other) == folded(name)]
    if len(alike) == 1:
        return alike[0]
    by_folded = {folded(other): other for other in names}
    nearest = get_close_matches(folded(name), by_folded, n=1, cutoff=0.5)
    if nearest:
        raise Refusal(f"There is no {what} {name!r}. Did you mean {by_folded[nearest[0]]!r}?")
    raise Refusal(f"There is no {what} {name!r}, only {listed(names, limit=12)}.")


def listed(items: Sequence[str | int], limit: int) -> str:
    """Quote the first few of a list, and count the rest."""
    shown = ", ".join(map(repr, items[:limit]))
    if len(items) <= limit:
        return shown
    return f"{shown} and {len(items) - limit:,} more"


def find_class(name: str, classes: Iterable[object]) -> object:
    """Return the class that the user meant. A number may be spelt in any way."""
    labels = {str(label): label for label in classes}
    with suppress(ValueError):
        if name not in labels and float(name).is_integer():
            name = str(int(float(name)))
    return labels[find(name, labels, "class")]
