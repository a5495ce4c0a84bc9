"""A user's model and rows, checked, split into training and test rows, and ready to refit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from stability.asking import refitting
from stability.asking.adapting import adapted
from stability.asking.columns import pick_columns
from stability.asking.parts import libraries_of
from stability.asking.refitting import groups_keywords, require_classifier
from stability.checks import cautions
from stability.checks.arguments import seed_from
from stability.checks.labels import class_labels, classes_of, encode, require_classes
from stability.checks.misreadings import require_one_spelling
from stability.checks.privacy import Note, shared_classes
from stability.checks.subgroups import attribute_table
from stability.checks.tables import (
    column_names,
    count_rows,
    fit_params,
    row_indexable,
    shared_index,
    unit_codes,
)
from stability.fitting.loop import FitError, run
from stability.fitting.splits import Fit, Sampler, TooFewRows, copies_as_units, split_off
from stability.fitting.store import Arrays
from stability.fitting.tasks import Task
from stability.kinds import Column, Features, Label, Seed, Table

Found = TypeVar("Found")


class EvaluationRows(NamedTuple):
    """All that is known about the test rows, but their features."""

    classes: np.ndarray
    y: np.ndarray | None  # positions in classes
    attributes: pd.DataFrame
    units: np.ndarray
    index: pd.Index

    def about_untrained_classes(self, trained_on: np.ndarray) -> list[str]:
        """Say if a common true label is not among those that the model was trained on."""
        if self.y is None:
            return []
        known = encode(trained_on, self.classes)
        return cautions.about_unmatched(self.y, known, self.classes, "the training set")


class Refits(NamedTuple):
    """A model, its fits, and the user's keywords for ``fit``."""

    estimator: Any
    plan: list[Fit]
    params: Any = None


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows to refit on, and the rows to test on."""

    X: Any
    y: np.ndarray
    #: Each row's unit, if the user gave ``groups``.
    units: np.ndarray | None
    X_test: Any
    sampler: Sampler
    test_rows: EvaluationRows
    #: The share of rows held out at random, if any were.
    test_size: float | None
    warnings: list[str]
    libraries: list[str]
    #: Keywords for the fit loop: the user's choice of workers, cache and progress bar.
    running: dict[str, Any]

    @property
    def y_for_shares(self) -> np.ndarray:
        """The labels whose shares the predictions should resemble, as positions."""
        if self.test_rows.y is None:
            return encode(self.y, self.test_rows.classes)
        return self.test_rows.y

    @property
    def shared_classes(self) -> list[Label]:
        """The classes that a page may name, since enough of the training rows have them."""
        return shared_classes(self.sampler.classes, self.sampler.units, self.sampler.y)

    @property
    def settings(self) -> dict[str, Any]:
        """What a result records of the software and the random draws. Read it after the last."""
        return {
            "test_size": self.test_size,
            "random_state": self.sampler.seed,
            "n_redrawn": self.sampler.n_redrawn,
            "libraries": self.libraries,
        }

    def fit(self, jobs: Mapping[str, Refits], **options: Any) -> dict[str, Arrays]:
        """Refit each estimator by its plan, and return the predictions. Options are a `Task`'s."""
        # Labels alone might not show that a cached model has changed.
        if self.running.get("cache_dir") is not None:
            options["keep_scores"] = True
        ready = {}  # the loop verifies its cache once for each estimator, by identity
        tasks = {}
        for name, (estimator, plan, params) in jobs.items():
            if id(estimator) not in ready:
                ready[id(estimator)] = adapted(estimator, self.sampler.classes)
            keywords = [] if self.units is None else groups_keywords(estimator)
            tasks[name] = Task(
                ready[id(estimator)],
                self.X,
                self.y,
                plan,
                X_test=self.X_test,
                classes=self.test_rows.classes,
                params=dict.fromkeys(keywords, self.units) | fit_params(params, self.X),
                **options,
            )
        return run(tasks, **self.running, verify=True).outputs

    def despite_rare_classes(self, plan_and_fit: Callable[[], Found]) -> tuple[Found, list[str]]:
        """Plan and fit, starting again without any sample that fails for want of a rare class."""
        sampler = self.sampler
        failure = None
        while True:
            try:
                found = plan_and_fit()
                break
            except FitError as error:
                failure = failure or error
                if not sampler.avoid(error.fit):
                    raise failure from failure.__cause__
            except TooFewRows as error:
                raise failure or error from None
        if failure is None:
            return found, []
        return found, [
            Note(
                "The model could not be fitted to samples with very few rows of the class(es) [",
                sampler.classes[sampler.floor > 0].tolist(),
                f"]. {sampler.n_redrawn:,} sample(s) were drawn again, so the churn that comes "
                "from a rare class may be understated.",
            )
        ]


def prepare(
    estimators: list[Any],
    X: Table,
    y: Column,
    *,
    X_test: Table | None = None,
    y_test: Column | None = None,
    groups: Column | None = None,
    groups_test: Column | None = None,
    test_size: float | None = None,
    random_state: Seed,
    sensitive_features: Features = None,
    tests: bool = True,
    **running: Any,
) -> Problem:
    """Check everything that can be checked before a fit.

    Without ``test_size`` or ``X_test``, no row is held out: the caller ``tests`` each in its turn,
    or none at all.
    """
    for estimator in estimators:
        require_classifier(estimator)
    seed = seed_from(np.random.default_rng() if random_state is None else random_state)
    n_rows = count_rows(X, "X")
    if y is None:
        raise ValueError("y is needed, to refit the model.")
    described = {"X": X, "y": y, "groups": groups}
    shared_index(n_rows, "X", **described)
    y = class_labels(y, "y")
    require_classes(y)
    refitting.require_all_labelled(estimators, y)
    units = unit_codes(groups, n_rows)
    warnings = refitting.about_trained_parts(estimators)
    copies = copies_as_units(X, y) if groups is None and X_test is None and tests else None
    if copies is not None:
        units = copies
        warnings.append(
            f"{n_rows - units.max() - 1:,} rows are copies of others. Each row's copies are kept "
            "together, as one unit, so that no model is tested on a row that it was trained on."
        )
    train = np.arange(n_rows)

    if X_test is not None:
        if columns := column_names(X):
            X_test = pick_columns(X_test, columns, "A model that is fitted to X")
        test_rows = own_test_rows(y, X_test, y_test, groups_test, sensitive_features)
        test = np.arange(len(test_rows.index))
        cautions.require_separate_units(groups, groups_test)
    elif y_test is not None or groups_test is not None:
        raise ValueError("y_test and groups_test describe X_test, which was not given.")
    else:
        index = shared_index(n_rows, "X", **described, sensitive_features=sensitive_features)
        test = train
        if test_size is not None:
            train, test = split_off(units, test_size, seed)
        require_classes(y[train], "The training part of y")
        classes = np.unique(y)
        attributes = attribute_table(sensitive_features)
        test_rows = EvaluationRows(
            classes=classes,
            y=encode(y[test], classes),
            attributes=attributes if attributes.empty else attributes.iloc[test],
            units=units[test],
            index=index[test],
        )

    warnings += test_rows.about_untrained_classes(y[train])
    return Problem(
        X=row_indexable(X),
        y=y,
        units=None if groups is None else units,
        X_test=row_indexable(X_test),
        sampler=Sampler(train, test, y, units, seed),
        test_rows=test_rows,
        test_size=test_size,
        warnings=warnings,
        libraries=libraries_of(estimators),
        running=running,
    )


def own_test_rows(
    y: np.ndarray,
    X_test: Table,
    y_test: Column | None,
    groups_test: Column | None,
    sensitive_features: Features,
) -> EvaluationRows:
    """Check test rows that the user supplies, for a model trained on the labels ``y``."""
    n_test = count_rows(X_test, "X_test")
    index = shared_index(
        n_test,
        "X_test",
        X_test=X_test,
        sensitive_features=sensitive_features,
        y_test=y_test,
        groups_test=groups_test,
    )
    units = unit_codes(groups_test, n_test, "groups_test")
    classes = np.unique(y)
    if y_test is not None:
        y_test = class_labels(y_test, "y_test")
        require_one_spelling({"y_test": y_test, "the training set": y})
        classes = classes_of({"y": y, "y_test": y_test})
        y_test = encode(y_test, classes)
    return EvaluationRows(classes, y_test, attribute_table(sensitive_features), units, index)
