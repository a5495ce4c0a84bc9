"""The commands that refit a model: ``audit``, ``diagnose`` and ``compare``."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

import stability
from stability import example
from stability.asking.own_rules import uncopied_threshold
from stability.asking.refitting import has_anchor, require_own_test_rows
from stability.cli import limits, model_choice, outputs, remedies
from stability.cli.options import WrongArguments
from stability.cli.outputs import Output
from stability.cli.reading import suspects, table
from stability.cli.reading.files import ReadingOptions
from stability.results.base import Result

#: The options that go to the reader as they are.
READING = ("by", "drop", "keep", *ReadingOptions._fields)
Kind = TypeVar("Kind", bound=Result)


def audit(options: Namespace) -> Output:
    """Run ``stability audit``."""
    if options.example and not options.by:
        options.by = ["sex", "race"]
    job = Refitting(options, fits_per_resample=2 if options.resampling == "halves" else 1)
    result = job.ask(stability.audit, job.model, resampling=options.resampling)
    # From here on, a row goes by its line in the last file, which holds the test rows.
    data = job.data
    known = pd.concat([data.identifiers, data.attributes], axis=1).iloc[result.by_row.index]
    result = replace(result, by_row=result.by_row.set_axis(known.index))
    lines = known.index.rename(data.reader.grids[-1].name)
    return Output(result, job.origin, for_page={"lines": lines}, known=known)


def diagnose(options: Namespace) -> Output:
    """Run ``stability diagnose``."""
    job = Refitting(options, fits_per_resample=18)  # at most
    return Output(job.ask(stability.diagnose, job.model), job.origin)


def compare(options: Namespace) -> Output:
    """Run ``stability compare``."""
    # Up to nine models are each fitted three times.
    job = Refitting(options, fits_per_resample=27)
    if options.test and job.arguments["y_test"] is None:
        raise limits.Refusal(f"{options.test} has no labels, and a comparison needs accuracy.")
    own = uncopied_threshold(job.model)
    if own and not (options.threshold or options.top):
        job.arguments |= {"threshold": own.value, "positive": own.label}
    rungs, notes = remedies.build(
        job.choice,
        job.arguments["X"],
        job.arguments["y"],
        threshold=job.arguments["threshold"],
        top=job.arguments["top"],
    )
    job.data.notes.extend(notes)
    models = {name: rung.model for name, rung in rungs.items()}
    result = job.ask(
        stability.compare,
        models,
        tolerance=options.tolerance,
        auc_tolerance=options.auc_tolerance,
        stop_early=not options.all,
    )

    best = rungs[result.winner] if result.winner else None
    code = {"code": best and best.code, "code_note": best and best.note}
    about = {"models": {name: rung.code for name, rung in rungs.items()}, "winner": result.winner}
    settings = result.settings | about | code
    result = replace(result, settings=settings)
    closing = f"\n\nTo build the winner:\n\n{best.code}\n\n{best.note}" if best else ""
    return Output(result, job.origin, for_page=code, closing=closing)


class Refitting:
    """The data and the model, checked. Nothing is fitted or printed until `ask`."""

    def __init__(self, options: Namespace, fits_per_resample: int) -> None:
        paths = _checked_paths(options)
        self.choice = model_choice.choose(options.model)
        require_own_test_rows(self.choice.model, given=bool(options.test), option="--test")
        self.data = data = table.load(
            paths,
            target=options.target or "class",
            tidy=not has_anchor(self.choice.model),  # an anchor is already fitted
            **{name: getattr(options, name) for name in READING},
        )
        _require_no_leaks(data, options)
        self.model = model_choice.for_table(self.choice.model, data.X, options.model)
        limits.at_most(
            limits.MAX_PREDICTIONS,
            options.resamples * fits_per_resample * len(data.y) * data.y.nunique(),
            "fits × rows × classes",
            "Lower --resamples, or audit a sample.",
        )
        self.origin = outputs.origin_of(options, data.reader, target=data.y.name)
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

    def ask(self, question: Callable[..., Kind], model: object, **keywords: Any) -> Kind:
        """Put a question, and add what the file taught us to its result."""
        result = outputs.ask_quietly(self.data.notes, question, model, **self.arguments, **keywords)
        about = {"estimator": model_choice.in_words(self.choice.model)} | self.origin._asdict()
        return replace(result, settings=result.settings | about)


def _checked_paths(options: Namespace) -> list[Path]:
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
    outputs.check(options, inputs=paths)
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
    """Return ``X``, ``y`` and so on, and with a test file, ``X_test`` and so on."""
    # Positions name the rows until they are delivered, since both files have a line 2.
    X = data.X.reset_index(drop=True)
    y = data.y.reset_index(drop=True)
    attributes = data.attributes.reset_index(drop=True)
    is_test = data.is_test
    arguments = {"X": X, "y": y}
    if is_test.any():
        arguments = {"X": X[~is_test], "y": y[~is_test], "X_test": X[is_test]}
        arguments["y_test"] = y[is_test] if y[is_test].notna().any() else None
        attributes = attributes[is_test]
    if not attributes.empty:
        arguments["sensitive_features"] = attributes
    if data.groups is not None:
        groups = data.groups.reset_index(drop=True)
        arguments["groups"] = groups[~is_test]
        if is_test.any():  # numbers, unlike the names in groups: some units may return
            arguments["groups_test"] = groups[is_test].factorize()[0]
    return arguments


def _positive_class(y: pd.Series, asked: str | None) -> Any:
    """Return the class that the user named, or else the second of two in alphabetical order."""
    classes = y.dropna().unique().tolist()
    classes.sort(key=str.casefold if y.dtype == object else None)
    if asked:
        return limits.find_class(asked, classes)
    return classes[1] if len(classes) == 2 else None
