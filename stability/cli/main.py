"""The ``stability`` command: from its arguments to its exit status."""

import argparse
import io
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, NoReturn

from stability import __version__
from stability.cli.options import WrongArguments, add_commands

if TYPE_CHECKING:
    from stability.cli.outputs import Output


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _complain(f"stability: {message} (see {self.prog} --help)")
        self.exit(2)


def _parser() -> _Parser:
    parser = _Parser(
        prog="stability",
        description="How many predictions flip on retraining, why, and what stops it?",
        epilog="Try: stability audit --example --report adult.html",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=__version__)
    add_commands(parser)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
    parser = _parser()
    options = parser.parse_args(arguments)
    options.words = ["stability", *arguments]
    if options.groups and options.independent_rows:
        parser.error("--groups says that rows belong together, and --independent-rows not")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a label must not crash an ASCII terminal
            stream.reconfigure(errors="backslashreplace")

    try:
        with _stdout_kept_clear(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            output = _run(options)
        output.deliver(options)
    except WrongArguments as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        print("\nstability: interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        if options.traceback:
            _complain(traceback.format_exc().rstrip())
        one_line = " ".join(_in_words(error).split())
        _complain(f"stability: {one_line}")
        return 1
    return output.status


def _run(options: argparse.Namespace) -> "Output":
    from stability.cli import refitting, updating  # --help should not wait for scikit-learn

    commands = {
        "audit": refitting.audit,
        "diagnose": refitting.diagnose,
        "compare": refitting.compare,
        "update": updating.update,
    }
    return commands[options.command](options)


def _complain(text: str) -> None:
    """Print on stderr, with any control characters spelt out."""
    from stability.results.prose import printable_lines  # --help should not wait for pandas

    print(printable_lines(text), file=sys.stderr)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    """Print a library's warning, which may quote the file."""
    _complain(f"Warning: {message}")


def _in_words(error: Exception) -> str:
    """Give an error's message and notes. One that we do not expect also gets its kind."""
    said = " ".join([str(error) or type(error).__name__, *getattr(error, "__notes__", ())])
    if isinstance(error, ValueError | TypeError | OSError | RuntimeError | MemoryError):
        return said
    return f"{type(error).__name__}: {said} (--traceback shows where)"


@contextmanager
def _stdout_kept_clear() -> Iterator[None]:
    """Send whatever a model prints to stderr, from C code and from workers too."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
