"""A user's model and rows, checked, and split into training and test rows."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator

from stability.auditing import cautions, inputs
from stability.auditing.plans import Sampler
from stability.auditing.subgroups import attribute_table
from stability.resampling import Fit, parts_of
from stability.runner import FitError, Task, run
from stability.store import Arrays

#: With more classes than this share of its rows, a target is a quantity or an identifier.
MAX_CLASS_SHARE = 0.5
#: So many ordered numbers are a quantity too, unless each is common enough to learn.
MANY_CLASSES, ROWS_PER_CLASS = 20, 10


@dataclass(frozen=True, eq=False)
class Problem:
    """What to refit, and all that is known about the test rows."""

    estimator: Any
    X: Any
    y: np.ndarray
    X_test: Any
    sampler: Sampler
    classes: np.ndarray
    y_test: np.ndarray | None  # positions in classes
    attributes: pd.DataFrame
    test_units: np.ndarray
    index: pd.Index
    settings: dict[str, Any]
    warnings: list[str]

    @property
    def y_for_shares(self) -> np.ndarray:
        """The labels whose shares the predictions should resemble, as positions."""
        return inputs.encode(self.y, self.classes) if self.y_test is None else self.y_test

    def fit(
        self,
        plans: dict[str, list[Fit]],
        *,
        n_jobs: int | None,
        cache_dir: str | os.PathLike[str] | None,
        progress: bool,
        probabilities: bool = True,
    ) -> dict[str, Arrays]:
        """Hand some plans to the fit loop, and return their predictions."""
        tasks = {k: self.task(plan, keep_probabilities=probabilities) for k, plan in plans.items()}
        return self.run(tasks, n_jobs=n_jobs, cache_dir=cache_dir, progress=progress)

    def task(self, plan: list[Fit], **options: Any) -> Task:
        """Describe the refits of one plan."""
        given = {"X_test": self.X_test, "classes": self.classes}
        return Task(self.estimator, self.X, self.y, plan, **given, **options)

    @staticmethod
    def run(
        tasks: dict[str, Task],
        *,
        n_jobs: int | None,
        cache_dir: str | os.PathLike[str] | None,
        progress: bool,
    ) -> dict[str, Arrays]:
        """Run some tasks. If a fit fails, say what became of the others."""
        try:
            return run(tasks, n_jobs=n_jobs, cache_dir=cache_dir, progress=progress).outputs
        except FitError as error:
            kept = f"Finished fits are kept in {cache_dir}."
            error.add_note(kept if cache_dir else "Pass cache_dir to keep finished fits.")
            raise


def prepare(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    test_size: Any,
    X_test: Any,
    y_test: Any,
    groups: Any,
    groups_test: Any,
    random_state: Any,
    sensitive_features: Any = None,
    rotate: bool = False,
) -> Problem:
    """Check everything that can be checked before a fit.

    With ``rotate`` and no ``X_test``, no row is held out: the caller tests each in its turn.
    """
    require_classifier(estimator)
    seed, n_rows = inputs.seed_from(random_state), inputs.count_rows(X, "X")
    if y is None:
        raise ValueError("y is needed, to refit the model.")
    described = {"sensitive_features": sensitive_features if X_test is None else None}
    index = inputs.shared_index(n_rows, "X", X=X, y=y, groups=groups, **described)
    y, units = inputs.class_labels(y, "y"), inputs.unit_codes(groups, n_rows)
    require_classes(y)

    warnings = []
    if X_test is None:
        warnings += cautions.about_anchors(estimator)
        if y_test is not None or groups_test is not None:
            raise ValueError("y_test and groups_test describe X_test, which was not given.")
        train, test = (np.arange(n_rows),) * 2 if rotate else _hold_out(units, test_size, seed)
        index, y_test, test_units = index[test], y[test], units[test]
        attributes = attribute_table(sensitive_features)
        attributes = attributes if attributes.empty else attributes.iloc[test]
        require_classes(y[train], "The training part of y")
    else:
        n_test = inputs.count_rows(X_test, "X_test")
        described = {"y_test": y_test, "groups_test": groups_test}
        index = inputs.shared_index(
            n_test, "X_test", X_test=X_test, sensitive_features=sensitive_features, **described
        )
        train, test = np.arange(n_rows), np.arange(n_test)
        y_test = None if y_test is None else inputs.class_labels(y_test, "y_test")
        test_units = inputs.unit_codes(groups_test, n_test, "groups_test")
        attributes = attribute_table(sensitive_features)
        if groups is not None and groups_test is None:
            warnings.append(
                "The intervals treat the rows of X_test as independent. If several belong to one "
                "unit, pass groups_test."
            )
        elif groups is not None and set(np.ravel(groups)) & set(np.ravel(groups_test)):
            warnings.append(
                "Some units have rows in both the training and the test set, which can make the "
                "model look steadier and better than it is on new units."
            )

    classes = inputs.classes_of([("y", y), ("y_test", y_test)])
    if y_test is not None and X_test is not None and set(y_test).isdisjoint(y):
        raise ValueError(f"y_test has none of the labels in y, {np.unique(y).tolist()}.")
    if y_test is not None:
        y_test = inputs.encode(y_test, classes)
        trained_on = inputs.encode(y[train], classes)
        warnings += cautions.about_unmatched(y_test, trained_on, classes, "the training set")
    settings = {
        "estimator": describe(estimator),
        "n_train": len(train),
        "n_test": len(test),
        "test_size": float(test_size) if X_test is None and not rotate else None,
        "grouped": groups is not None,
        "random_state": seed,
    }
    return Problem(
        on_one_thread(estimator),
        inputs.row_indexable(X),
        y,
        inputs.row_indexable(X_test),
        Sampler(train, test, y, units, seed),
        classes,
        y_test,
        attributes,
        test_units,
        index,
        settings,
        warnings,
    )


def require_classifier(estimator: Any) -> None:
    """Refuse anything that cannot be refitted to give labels."""
    if isinstance(estimator, type):
        raise TypeError(f"Pass an instance, such as {estimator.__name__}(), and not the class.")
    name = type(estimator).__name__
    for method in ("fit", "predict", "get_params"):
        if not hasattr(estimator, method):
            raise TypeError(
                f"{name} has no {method} method, so it is not a scikit-learn classifier. "
                "audit_predictions takes predictions made in any other way."
            )
    if hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator):
        raise ValueError(f"{name} is a regressor. Only a classifier has labels that can flip.")
    if isinstance(estimator, FrozenEstimator):
        raise ValueError("A FrozenEstimator is never refitted. Pass the estimator inside it.")


def describe(estimator: Any) -> str:
    """Return a model's ``repr`` on one line."""
    return " ".join(repr(estimator).split())


def on_one_thread(estimator: Any) -> Any:
    """Copy a model. LightGBM reads an unset ``n_jobs`` as every core, in every worker at once."""
    copy = clone(estimator)
    for part in parts_of(copy):
        foreign = hasattr(part, "get_params") and not type(part).__module__.startswith("sklearn.")
        if foreign and part.get_params(deep=False).get("n_jobs", 1) is None:
            part.set_params(n_jobs=1)
    return copy


def require_classes(y: np.ndarray, name: str = "y") -> None:
    """Refuse a target with one class, or with so many that it is no set of classes."""
    counts = pd.Series(y).value_counts()
    if len(counts) < 2:
        raise ValueError(f"{name} has one class, {y.tolist()[0]!r}; at least two are needed.")
    sparse_numbers = y.dtype.kind in "iuf" and counts.median() < ROWS_PER_CLASS
    if len(counts) > MANY_CLASSES and (sparse_numbers or len(counts) > MAX_CLASS_SHARE * len(y)):
        raise ValueError(
            f"{name} has {len(counts):,} distinct values in {len(y):,} rows, so it looks "
            "continuous or like an identifier. An audit needs class labels."
        )


def _hold_out(units: np.ndarray, test_size: Any, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Split whole units at random. Labels play no part, so their spelling cannot matter."""
    n_units = units.max() + 1
    n_test = int(np.ceil(round(inputs.share("test_size", test_size) * n_units, 9)))
    if n_test >= n_units:
        raise ValueError(f"test_size={test_size} leaves none of {n_units:,} unit(s) to train on.")
    is_test = (np.random.default_rng([seed, 0]).permutation(n_units) < n_test)[units]
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)
