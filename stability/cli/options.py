"""What a command is, and the options that commands share. Only the standard library loads here."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from stability.cli import limits

if TYPE_CHECKING:
    from stability.cli.outputs import Output

#: Makes an option take any number of columns.
COLUMNS: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
FILE = "a CSV, TSV, xlsx or Parquet file with a header; it may be gzipped, or - for standard input"


class Command(NamedTuple):
    """One command. So that ``--help`` stays quick, its file imports the rest inside ``run``."""

    name: str
    purpose: str
    add_options: Callable[[ArgumentParser], None]
    run: Callable[[Namespace], "Output"]


class Sections(NamedTuple):
    """Each adds an option to one section of ``--help``."""

    data: Callable[..., object]
    fits: Callable[..., object]
    output: Callable[..., object]


class WrongArguments(Exception):
    """The options do not go together. The exit status is 2."""


def between(lowest: int, highest: int) -> Callable[[str], int]:
    """Return the type of a bounded whole number."""

    def number(text: str) -> int:
        if not lowest <= int(text) <= highest:
            raise ArgumentTypeError(f"must be from {lowest} to {highest:,}; got {text}")
        return int(text)

    return number


def points(text: str) -> float:
    """Read a number of points as a fraction."""
    with suppress(ValueError):
        if 0 <= float(text) < 100:
            return float(text) / 100
    raise ArgumentTypeError(f"must be a number of points, from 0 to below 100; got {text}")


def share(text: str) -> float:
    """Read a probability, or a share of the rows."""
    with suppress(ValueError):
        if 0 < float(text) <= 1:
            return float(text)
    raise ArgumentTypeError(f"must be a fraction above 0 and at most 1, such as 0.15; got {text}")


def path(text: str) -> Path:
    """Read a path, which may begin with ``~``."""
    return Path(text).expanduser()


def encoding(text: str) -> str:
    """Read the name of a text encoding."""
    try:
        b"a".decode(text, "ignore")
    except LookupError:
        raise ArgumentTypeError(f"must be an encoding, such as latin2; got {text}") from None
    return text


def add_reading(add: Callable[..., object]) -> None:
    """Add the options that settle how a file is read, and which rows belong together."""
    words = COLUMNS | {"metavar": "TEXT"}
    add("--groups", metavar="COLUMN", help="rows that share this value are one person or unit")
    add("--independent-rows", action="store_true", help="no rows belong together; do not ask")
    add("--categories", **COLUMNS, help="read these as categories, whatever they hold")
    add("--missing", **words, help="more spellings of a missing value")
    add("--not-missing", **words, help="spellings, such as NA, that are real values")
    add("--sheet", help="the workbook's sheet (default: the one with the target)")
    add("--encoding", type=encoding, metavar="NAME", help="if it is not Unicode or Windows-1252")
    add("--decimal", choices=".,", metavar="MARK", help=". or , if numbers could go both ways")
    add("--dates", choices=["dmy", "mdy"], help="day or month first, if both would fit")


def add_outputs(add: Callable[..., object]) -> None:
    """Add the outputs that every command offers."""
    add("--report", type=path, metavar="OUT.html", help="write a self-contained page")
    add("--json", action="store_true", help="print the tables as JSON, and nothing else")
    add("--traceback", action="store_true", help="show where in the code an error arose")


def add_rule(parser: ArgumentParser) -> None:
    """Add the options that turn scores into decisions."""
    group = parser.add_argument_group("decision rule")
    group.add_argument(
        "--positive", metavar="LABEL", help="the positive class (default: second of two)"
    )
    add = group.add_mutually_exclusive_group().add_argument
    add(
        "--threshold", type=share, metavar="P", help="select it where its probability is at least P"
    )
    add("--top", type=share, metavar="SHARE", help="select it for this share of rows, by score")


def add_shared(parser: ArgumentParser, resamples: int, tested: str = "a random 30%%") -> Sections:
    """Add the options of a command that reads a file and refits a model."""
    sections = Sections(
        data=parser.add_argument_group("data").add_argument,
        fits=parser.add_argument_group("fits").add_argument,
        output=parser.add_argument_group("output").add_argument,
    )

    add = sections.data
    add("file", nargs="?", type=path, help=FILE)
    add("--example", action="store_true", help="use the bundled Adult census rows instead")
    add("--target", metavar="COLUMN", help="the class label to predict")
    add("--drop", **COLUMNS, help="hide these from the model; --by can still use them")
    add("--test", type=path, metavar="FILE", help=f"test rows (default: {tested})")
    add("--returning-units", action="store_true", help="--test may share --groups with the file")
    add("--keep", **COLUMNS, help="use these, though they look like identifiers or leaks")
    add_reading(add)

    add = sections.fits
    count = between(2, limits.MAX_RESAMPLES)
    models = "logistic (default), tree, forest, boosting, mlp, or your own module:name"
    add("--model", default="logistic", help=models)
    add("--resamples", type=count, default=resamples, metavar="N", help=f"default: {resamples}")
    add("--jobs", type=between(-1, 1024), default=1, metavar="N", help="workers; -1 for all cores")
    add("--seed", type=between(0, 2**32 - 1), default=0, metavar="N", help="default: 0")
    add("--cache", type=path, metavar="FOLDER", help="keep finished fits, to resume from")

    add_rule(parser)
    add_outputs(sections.output)
    return sections
