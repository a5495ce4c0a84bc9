"""The ``stability`` command's arguments. Only the standard library loads until they are sound."""

import argparse
import io
import shlex
import sys
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import NoReturn

from stability.app import limits

EXAMPLE = Path(__file__).parents[1] / "study" / "data" / "adult_3k.csv"
COMMANDS = {
    "audit": ("Measure how much a model's predictions flip on retraining, and for whom.", 50),
    "diagnose": ("Find out why they flip, and what more seeds or more data would buy.", 20),
    "compare": ("Try the ladder's remedies, and recommend one if it clearly wins.", 10),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"stability: {message} (see {self.prog} --help)\n")


def _between(lowest: int, highest: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not lowest <= int(text) <= highest:
            raise argparse.ArgumentTypeError(f"must be from {lowest} to {highest:,}; got {text}")
        return int(text)

    return number


def _points(text: str) -> float:
    try:
        if 0 <= float(text) < 100:
            return float(text) / 100
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a number of points, from 0 to below 100; got {text}")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _parser() -> _Parser:
    parser = _Parser(
        prog="stability",
        description="How many predictions flip on retraining, why, and what stops it?",
        epilog="Try: stability audit --example --report adult.html",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=metadata.version("stability-ladder"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (purpose, resamples) in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        command.set_defaults(by=[], rows=None)
        data, fits, output = map(command.add_argument_group, ("data", "fits", "output"))
        several = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}

        add: Callable[..., object] = data.add_argument
        add("file", nargs="?", type=_path, help="a CSV, TSV, xlsx or Parquet file with a header")
        add("--example", action="store_true", help="use the bundled Adult census rows instead")
        add("--target", metavar="COLUMN", help="the class label to predict")
        if name == "audit":
            add("--by", **several, help="compare these groups, and their intersections")
            add("--positive", metavar="LABEL", help="the positive class (default: second of two)")
        add("--groups", metavar="COLUMN", help="rows that share this value stay together")
        add("--drop", **several, help="hide these from the model; --by can still use them")
        tested = "each row in its turn" if name == "compare" else "a random 30%%"
        add("--test", type=_path, metavar="FILE", help=f"test rows (default: {tested})")
        add("--keep", **several, help="use these, though they look like identifiers")
        add("--categories", **several, help="read these as categories, whatever they hold")
        words = several | {"metavar": "TEXT"}
        add("--missing", **words, help="more spellings of a missing value")
        add("--not-missing", **words, help="spellings, such as NA, that are real values")
        add("--sheet", help="the workbook's sheet (default: the one with the target)")
        add("--decimal", choices=".,", metavar="MARK", help=". or , if numbers could go both ways")
        add("--dates", choices=["dmy", "mdy"], help="day or month first, if both would fit")

        add = fits.add_argument
        models = "logistic (default), tree, forest, boosting, mlp, or your own module:name"
        add("--model", default="logistic", help=models)
        if name == "audit":
            schemes = ["bootstrap", "halves", "seeds", "refresh"]
            add("--resampling", choices=schemes, default="bootstrap", help="default: bootstrap")
        if name == "compare":
            loss = "the accuracy that a winner may lose (default: 1)"
            add("--tolerance", type=_points, default=0.01, metavar="POINTS", help=loss)
        count = _between(2, limits.MAX_RESAMPLES)
        add("--resamples", type=count, default=resamples, metavar="N", help=f"default: {resamples}")
        add(
            "--jobs",
            type=_between(-1, 1024),
            default=1,
            metavar="N",
            help="workers; -1 for all cores",
        )
        add("--seed", type=_between(0, 2**32 - 1), default=0, metavar="N", help="default: 0")
        add("--cache", type=_path, metavar="FOLDER", help="keep finished fits, to resume from")

        add = output.add_argument
        add("--report", type=_path, metavar="OUT.html", help="write a self-contained page")
        if name == "audit":
            add("--rows", type=_path, metavar="OUT.csv", help="write each test row's results")
        add("--json", action="store_true", help="print the tables as JSON, and nothing else")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.example == bool(options.file):
        parser.error("name one file, straight after the command, or pass --example")
    if options.example:
        options.file, options.target = EXAMPLE, options.target or "class"
        options.by = options.by or (["sex", "race"] if options.command == "audit" else [])
    if not options.target:
        parser.error("--target is needed, to name the column to predict")
    if options.jobs == 0:
        parser.error("--jobs cannot be 0")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a label must not crash an ASCII terminal
            stream.reconfigure(errors="backslashreplace")

    try:
        from stability.app import commands

        commands.run(options, shlex.join(["stability", *arguments]))
    except KeyboardInterrupt:
        print("\nstability: interrupted", file=sys.stderr)
        return 130
    except (ValueError, TypeError, OSError, RuntimeError, MemoryError) as error:
        print("stability:", *(str(error) or type(error).__name__).split(), file=sys.stderr)
        return 1
    return 0
