"""What the commands that refit a model share: from their options to a result."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from stability import example
from stability.asking.refitting import has_anchor, require_own_test_rows
from stability.cli import limits, model_choice, outputs
from stability.cli.options import WrongArguments
from stability.cli.reading import files, suspects, table
from stability.cli.reading.columns import ReadingOptions
from stability.results.base import Result
from stability.results.page import Origin

#: The options that go to the reader as they are.
READING = ("groups", "drop", "keep", *ReadingOptions._fields)
Kind = TypeVar("Kind", bound=Result)


class Refitting:
    """The data and the model, checked. Nothing is fitted or printed until `ask`."""

    def __init__(
        self,
        options: Namespace,
        fits_per_resample: int,
        by: Sequence[str] = (),
        other_outputs: dict[str, Path | None] | None = None,
    ) -> None:
        paths = _checked_paths(options, other_outputs or {})
        self.choice = model_choice.choose(options.model)
        require_own_test_rows(self.choice.model, given=bool(options.test), option="--test")
        self.data = data = table.load(
            paths,
            target=options.target or "class",
            by=by,
            tidy=not has_anchor(self.choice.model),  # an anchor is already fitted
            **{name: getattr(options, name) for name in READING},
        )
        _require_no_leaks(data, options)
        self.model, self.described = model_choice.for_table(
            self.choice.model, data.X, options.model
        )
        limits.at_most(
            limits.MAX_PREDICTIONS,
            options.resamples * fits_per_resample * len(data.y) * data.y.nunique(),
            "fits × rows × classes",
            "Lower --resamples, or audit a sample.",
        )
        self.origin = Origin(
            command=outputs.command_line(options, data.is_shared),
            file=files.name_of(options.file or example.ADULT),
            target=str(data.y.name),
            model=options.model,
            reading=data.notes,
            checksums=data.checksums,
        )
        #: The keywords that every question takes.
        self.arguments = _data_arguments(data) | {
            "n_resamples": options.resamples,
            "random_state": options.seed,
            "n_jobs": options.jobs,
            "cache_dir": options.cache,
            "progress": True,
            "positive": _positive_class(data.y, asked=options.positive),
            "threshold": options.threshold,
            "top": options.top,
        }

    @property
    def sensitive_features(self) -> pd.DataFrame | None:
        """The ``--by`` columns of the test file, or else of all rows."""
        attributes = self.data.attributes.reset_index(drop=True)
        if attributes.columns.empty:
            return None
        if self.data.is_test.any():
            return attributes[self.data.is_test]
        return attributes

    def ask(self, question: Callable[..., Kind], model: object, **keywords: Any) -> Kind:
        """Put a question, and add what the file taught us to its result."""
        result = outputs.ask_quietly(self.data.notes, question, model, **self.arguments, **keywords)
        about = {"estimator": self.described} | self.origin._asdict()
        return replace(result, settings=result.settings | about)


def _checked_paths(options: Namespace, other_outputs: dict[str, Path | None]) -> list[Path]:
    """Check the options and the outputs, which is quick, and return the files to read."""
    if options.example == bool(options.file):
        raise WrongArguments("name one file, straight after the command, or pass --example")
    if not options.example and not options.target:
        raise WrongArguments("--target is needed, to name the column to predict")
    if options.returning_units and not (options.groups and options.test):
        raise WrongArguments("--returning-units needs --groups and --test")
    if options.jobs == 0:
        raise WrongArguments("--jobs cannot be 0")
    paths = [options.file or example.ADULT]
    if options.test:
        paths.append(options.test)
    outputs.check({"--report": options.report} | other_outputs, inputs=paths)
    if options.test and outputs.are_one_file(paths[0], options.test):
        raise limits.Refusal("--test names the training file. Leave it out to hold rows back.")
    return paths


def _require_no_leaks(data: table.Table, options: Namespace) -> None:
    """Stop and ask, if the file suggests that a model could get its test rows' answers unfairly."""
    if not options.independent_rows:
        suspects.require_no_unit(data.seeming_unit)
    if data.leaks:
        raise limits.Refusal(
            f"Each of these columns all but gives {data.y.name!r}: "
            f"{limits.listed(data.leaks, limit=10)}. Name it in --drop if it is not known when a "
            "decision is made, or in --keep if it is."
        )
    if data.groups is None or options.returning_units:
        return
    shared = set(data.groups[data.is_test]).intersection(data.groups[~data.is_test])
    if shared:
        raise limits.Refusal(
            f"{len(shared):,} value(s) of {data.groups.name!r} are in both files, which makes a "
            "model look steadier and better than it is on new ones. Split the files by that "
            "column, or pass --returning-units if those are what you mean to test on."
        )


def _data_arguments(data: table.Table) -> dict[str, Any]:
    """Return ``X``, ``y`` and ``groups``, and with a test file, ``X_test`` and so on."""
    arguments = {}
    for name, values in {"X": data.X, "y": data.y, "groups": data.groups}.items():
        if values is None:
            continue
        # Positions name the rows until they are delivered, since both files have a line 2.
        values = values.reset_index(drop=True)
        arguments[name] = values
        if data.is_test.any():
            arguments[name] = values[~data.is_test]
            arguments[f"{name}_test"] = values[data.is_test]
    if "groups_test" in arguments:  # numbers, unlike the names in groups: some units may return
        arguments["groups_test"] = arguments["groups_test"].factorize()[0]
    if "y_test" in arguments and arguments["y_test"].isna().all():
        arguments["y_test"] = None
    return arguments


def _positive_class(y: pd.Series, asked: str | None) -> Any:
    """Return the class that the user named, or else the second of two in alphabetical order."""
    classes = y.dropna().unique().tolist()
    classes.sort(key=str.casefold if y.dtype == object else None)
    if asked:
        return limits.find_class(asked, {str(label): label for label in classes})
    return classes[1] if len(classes) == 2 else None
