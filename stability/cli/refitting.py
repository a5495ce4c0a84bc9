"""What the commands that refit a model share: from their options to a result."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from stability import example
from stability.cli import limits, model_choice, outputs
from stability.cli.options import WrongArguments
from stability.cli.reading import files, table
from stability.cli.reading.columns import ReadingOptions
from stability.results.base import Result
from stability.results.page import Origin

#: A class with so few rows may be a slip of the keyboard, or a row of totals.
RARE_CLASS = 3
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
        file, target = _file_and_target(options)
        paths = [path for path in (file, options.test) if path]
        outputs.check({"--report": options.report} | (other_outputs or {}), paths)
        if options.test and outputs.are_one_file(file, options.test):
            raise limits.Refusal("--test names the training file. Leave it out to hold rows back.")
        how = {name: getattr(options, name) for name in READING}
        self.data = data = table.load(paths, target=target, by=by, **how)
        self.choice = model_choice.choose(options.model)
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
            options.line,
            files.name_of(file),
            str(data.y.name),
            options.model,
            data.notes,
            data.checksums,
        )
        #: The keywords that every question takes.
        self.arguments = self._split(data.X, "X") | self._split(data.y, "y")
        if data.groups is not None:
            self.arguments |= self._split(data.groups, "groups")
        self.arguments |= {"n_resamples": options.resamples, "random_state": options.seed}
        self.arguments |= {"n_jobs": options.jobs, "cache_dir": options.cache, "progress": True}
        self.arguments |= {"positive": self._positive(options.positive)}
        self.arguments |= {"threshold": options.threshold, "top": options.top}

    @property
    def sensitive_features(self) -> pd.DataFrame | None:
        """The ``--by`` columns of the rows that a question wants them for."""
        parts = [*self._split(self.data.attributes, "by").values()]
        return parts[-1] if self.data.attributes.shape[1] else None

    def _positive(self, asked: str | None) -> Any:
        """Return the class that the user named, or else the second of two in alphabetical order."""
        found = self.data.y.dropna().unique().tolist()
        found.sort(key=lambda label: label.casefold() if isinstance(label, str) else label)
        labels = {str(label): label for label in found}
        if asked:
            return limits.find_class(asked, labels)
        return found[1] if len(found) == 2 else None

    def ask(self, question: Callable[..., Kind], model: Any, **keywords: Any) -> Kind:
        """Put a question, and add what the file taught us to its result."""
        result = outputs.ask_quietly(self.data.notes, question, model, **self.arguments, **keywords)
        counts = self.data.y.value_counts()
        rare = [
            f"The class {str(label)!r} has only {n} row(s). Check that it is not a mistyped label."
            for label, n in counts[counts <= RARE_CLASS].items()
        ]
        return replace(
            result,
            settings=result.settings | {"estimator": self.described} | self.origin._asdict(),
            warnings=(*self.data.warnings, *result.warnings, *rare),
        )

    def _split(self, part: Any, name: str) -> dict[str, Any]:
        # Positions name the rows until they are delivered, since both files have a line 2.
        part, is_test = part.reset_index(drop=True), self.data.is_test
        if not is_test.any():
            return {name: part}
        unlabelled = name == "y" and part[is_test].isna().all()
        return {name: part[~is_test], f"{name}_test": None if unlabelled else part[is_test]}


def _file_and_target(options: Namespace) -> tuple[Path, str]:
    if options.example == bool(options.file):
        raise WrongArguments("name one file, straight after the command, or pass --example")
    if not options.example and not options.target:
        raise WrongArguments("--target is needed, to name the column to predict")
    if options.jobs == 0:
        raise WrongArguments("--jobs cannot be 0")
    return options.file or example.ADULT, options.target or "class"
