"""The commands and their options. Only the standard library loads here, so ``--help`` is quick."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from stability.cli import limits

#: Makes an option take any number of columns.
COLUMNS: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
FILE = "a CSV, TSV, xlsx or Parquet file with a header; it may be gzipped, or - for standard input"
#: The names of `fitting.schemes.SCHEMES`, which is too slow to import for ``--help``.
SCHEMES = ["bootstrap", "random_halves", "halves", "seeds", "order", "refresh"]
LIMITS = {"flips": "flips", "negative-flips": "negative flips", "accuracy-loss": "lost accuracy"}
GATE_FAILED = 3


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


def named_limit(text: str) -> tuple[str, float]:
    """Read a metric's name, and its limit as a fraction."""
    name, equals, allowed = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"must be NAME=POINTS, as in roc_auc_change=1; got {text}")
    return name, points(allowed)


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


def add_commands(parser: ArgumentParser) -> None:
    """Add each command, with its options."""
    parser.set_defaults(by=[], rows=None, model=None)  # for the commands that lack them
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    purpose = "Measure how much a model's predictions flip on retraining, and for whom."
    _add_audit(command("audit", purpose))
    purpose = "Find out why they flip, and what more seeds or more data would buy."
    _add_refitting(command("diagnose", purpose), resamples=20)
    purpose = "Try the ladder's remedies, and recommend one if it clearly wins."
    _add_compare(command("compare", purpose))
    purpose = "Compare a deployed model with its successor, and gate the release."
    _add_update(command("update", purpose))


def _add_audit(parser: ArgumentParser) -> None:
    add = _add_refitting(parser, resamples=50)
    add.data("--by", **COLUMNS, help="compare these groups, and their intersections")
    auto = "default: auto, the bootstrap, or random halves for a model that holds out its own rows"
    add.fits("--resampling", choices=["auto", *SCHEMES], default="auto", help=auto)
    add.output("--rows", type=path, metavar="OUT.csv", help="write each test row's results")


def _add_compare(parser: ArgumentParser) -> None:
    add = _add_refitting(parser, resamples=10, tested="each row in its turn")
    loss = "the accuracy that a winner may lose (default: 1)"
    add.fits("--tolerance", type=points, default=0.01, metavar="POINTS", help=loss)
    add.fits(
        "--auc-tolerance", type=points, default=0.01, metavar="POINTS", help="the same for AUC"
    )
    add.fits("--all", action="store_true", help="fit every model to the end, however hopeless")
    add.data("--by", **COLUMNS, help="bar a model that clearly harms one of these groups")


def _add_update(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("data").add_argument
    add("file", type=path, help=FILE)
    side = "a column of the {} model's labels or scores, or a fitted model as module:name"
    add("--old", required=True, help=side.format("deployed"))
    add("--new", required=True, help=side.format("new"))
    add("--target", metavar="COLUMN", help="the true labels, if they are known")
    add("--by", **COLUMNS, help="compare these groups, and their intersections")
    add("--quarters", **COLUMNS, help="these --by columns are quantities, to cut into quarters")
    add("--drop", **COLUMNS, help="hide these from a model that does not name its columns")
    _add_reading(add)
    _add_rule(parser)
    own = "the new model's threshold, if it is not --threshold"
    add("--new-threshold", type=share, metavar="P", help=own)

    add = parser.add_argument_group("gate", f"A failed gate exits with {GATE_FAILED}.").add_argument
    for prefix, where in {"--max": "on all rows", "--max-group": "in any --by group"}.items():
        for name, words in LIMITS.items():
            add(f"{prefix}-{name}", type=points, metavar="POINTS", help=f"the most {words} {where}")
    for flag, where in {"--limit": "on all rows", "--group-limit": "in any --by group"}.items():
        about = f"how much worse a metric may get {where}, as in roc_auc_change=1; may be repeated"
        add(flag, type=named_limit, action="append", default=[], metavar="NAME=POINTS", help=about)
    lost = "the share of its recall that a guard lets any class lose (default: 0.25)"
    add("--max-class-loss", type=share, metavar="SHARE", help=lost)
    add("--strict", action="store_true", help="the whole 95%% interval must be within each limit")

    add = parser.add_argument_group("output").add_argument
    _add_outputs(add)
    add("--rows", type=path, metavar="OUT.csv", help="write each row's old and new decision")


def _add_reading(add: Callable[..., object]) -> None:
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


def _add_outputs(add: Callable[..., object]) -> None:
    """Add the outputs that every command offers."""
    add("--report", type=path, metavar="OUT.html", help="write a self-contained page")
    add("--json", action="store_true", help="print the tables as JSON, and nothing else")
    add("--traceback", action="store_true", help="show where in the code an error arose")


def _add_rule(parser: ArgumentParser) -> None:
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


def _add_refitting(
    parser: ArgumentParser, resamples: int, tested: str = "a random 30%%"
) -> Sections:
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
    _add_reading(add)

    add = sections.fits
    count = between(2, limits.MAX_RESAMPLES)
    models = "logistic (default), tree, forest, boosting, mlp, or your own module:name"
    add("--model", default="logistic", help=models)
    add("--resamples", type=count, default=resamples, metavar="N", help=f"default: {resamples}")
    add("--jobs", type=between(-1, 1024), default=1, metavar="N", help="workers; -1 for all cores")
    add("--seed", type=between(0, 2**32 - 1), default=0, metavar="N", help="default: 0")
    add("--cache", type=path, metavar="FOLDER", help="keep finished fits, to resume from")

    _add_rule(parser)
    _add_outputs(sections.output)
    return sections
