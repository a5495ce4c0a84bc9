"""What a worker does: one fit and its predictions. And a rule, applied to what fits return."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from stability.asking.model import AskedModel
from stability.asking.own_rules import scoring_method
from stability.asking.rules import Likeliest, Rule, TopShare
from stability.asking.seeding import seed_global_generators, seeded_clone
from stability.checks.tables import follows_rows, take_rows
from stability.fitting.splits import Fit
from stability.fitting.store import Arrays
from stability.kinds import Estimator, Table

#: Reads something more than predictions off a fitted model, given the test rows and the seed.
Probe = Callable[[Any, Any, int], Any]


@dataclass(frozen=True, eq=False)
class Task:
    """One estimator on one dataset, refitted for each entry of a plan."""

    estimator: Any
    X: Any
    y: np.ndarray
    plan: Sequence[Fit]
    probes: Mapping[str, Probe] = field(default_factory=dict)
    keep_probabilities: bool = True
    #: If given, the plan's test positions refer to these rows.
    X_test: Any = None
    #: The sorted labels, if there are any that ``y`` lacks.
    classes: np.ndarray | None = None
    #: Whether to report the ``seconds`` that ``fit`` and ``predict`` took.
    timed: bool = False
    #: Whether to report ``scores`` that rank the rows, if ``probabilities`` are not reported.
    keep_scores: bool = False
    #: Whether to return the fitted ``model``, and no predictions.
    keep_model: bool = False
    #: Keywords for ``fit``. A value with an entry for each row of ``X`` follows its rows.
    params: Mapping[str, Any] = field(default_factory=dict)

    @property
    def outputs(self) -> list[str]:
        """The names of the arrays that each fit yields."""
        names = ["labels", *self.probes]
        if self.keep_probabilities and hasattr(self.estimator, "predict_proba"):
            names.append("probabilities")
        elif self.keep_scores and scoring_method(self.estimator):
            names.append("scores")
        if self.timed:
            names.append("seconds")
        return names


def carry_out(task: Task, fit: Fit) -> Arrays:
    """Make one of a task's fits."""
    params = dict(task.params)
    for name, value in task.params.items():
        if follows_rows(value, len(task.y)):
            params[name] = take_rows(value, fit.train)
    if fit.validation is not None:
        params["X_val"] = take_rows(task.X, fit.validation)
        params["y_val"] = task.y[fit.validation]
    y_train = task.y[fit.train]
    started = time.perf_counter()
    model = _fitted(task, fit, y_train, params)
    fit_seconds = time.perf_counter() - started
    if task.keep_model:
        kept = np.empty((), object)
        kept[()] = model
        return {"model": kept}

    X_test = task.X if task.X_test is None else task.X_test
    asked = AskedModel(model, "The model", trained_on=y_train)
    arrays = predict(asked, X_test, fit.test, np.asarray(task.classes), task.outputs)
    for name, probe in task.probes.items():
        arrays[name] = np.asarray(probe(model, take_rows(X_test, fit.test), fit.seed))
    if task.timed:
        arrays["seconds"] = np.array([fit_seconds, arrays["seconds"]])
    return arrays


def _fitted(task: Task, fit: Fit, y: np.ndarray, params: dict[str, Any]) -> Estimator:
    """Fit to the rows under their own index, and renumber them only if its repeats are fatal."""

    def fitted_to(X: Table) -> Estimator:
        seed_global_generators(fit.seed)  # the loop puts the caller's back
        model = seeded_clone(task.estimator, fit.seed)
        model.fit(X, y, **params)
        return model

    X = take_rows(task.X, fit.train)
    try:
        return fitted_to(X)
    except Exception:
        if not isinstance(X, pd.DataFrame) or X.index.is_unique:
            raise
        X = take_rows(task.X, fit.train)  # the model may have changed them
        model = fitted_to(X.reset_index(drop=True))
        # A step may also look something up by the index, and would then have learned nonsense.
        distinct = X[~X.index.duplicated()]
        ask = getattr(model, scoring_method(model) or "predict")
        if not np.array_equal(ask(distinct.copy()), ask(distinct.set_axis(distinct.index[::-1]))):
            raise
        return model


def predict(
    model: AskedModel, X: Table, rows: np.ndarray, classes: np.ndarray, outputs: Collection[str]
) -> Arrays:
    """Return those of a task's outputs that come from a model's predictions."""
    arrays = {"labels": model.decisions(X, rows, classes)}
    if "seconds" in outputs:
        arrays["seconds"] = np.array(model.seconds)
    for name in {"probabilities", "scores"}.intersection(outputs):
        scores = model.scores(X, rows, classes)
        arrays[name] = np.full((len(rows), len(classes)), np.nan) if scores is None else scores
    return arrays


def labels_of(fits: Arrays, rule: Rule) -> np.ndarray:
    """Return some fits' labels: their own, unless a threshold or a top share is given."""
    if isinstance(rule, Likeliest):
        return fits["labels"]
    return np.array([rule.decide(scores.T) for scores in scores_of(fits)])


def scores_of(fits: Arrays) -> Any:
    """Return whichever scores some fits gave, as fits × rows × classes, or None."""
    return fits.get("probabilities", fits.get("scores"))


def about_top(rule: Rule, scores: Any) -> list[str]:
    """Say if a top share cuts through many tied scores, given as fits × rows × classes."""
    if not isinstance(rule, TopShare):
        return []
    tied = np.mean([rule.tied_at_the_cut(each.T) for each in scores])
    if tied <= 0.01:
        return []
    return [
        f"On average {tied:.1%} of rows share the score at which top stops selecting. Every model "
        "breaks such ties in the same arbitrary order; a real tie-break may flip more."
    ]
