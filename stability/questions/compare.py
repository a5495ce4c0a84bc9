"""Paired trials of several models, to find one that flips less at equal accuracy."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stability.asking import model_cautions
from stability.asking.own_rules import rule_for
from stability.asking.parts import describe, require_classifier
from stability.asking.rules import Rule
from stability.checks import cautions
from stability.checks.arguments import check_count, check_number
from stability.fitting.problem import Problem, prepare
from stability.inference.compare import winner
from stability.questions.paired_trials import Entrant, PairedTrials
from stability.results.comparison_result import Comparison, ComparisonRun


def compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    baseline: str | None = None,
    n_resamples: int = 10,
    tolerance: float = 0.01,
    auc_tolerance: float = 0.01,
    stop_early: bool = False,
    X_test: Any = None,
    y_test: Any = None,
    sensitive_features: Any = None,
    groups: Any = None,
    groups_test: Any = None,
    positive: Any = None,
    threshold: float | None = None,
    top: float | None = None,
    params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    cache_dir: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> Comparison:
    """Find out whether any of some classifiers flips less than a baseline, at equal accuracy.

    Each resample cuts the rows in three, and fits every model to each third. The models of two
    thirds are then compared on the last, so that every row is tested once. All models get the
    same rows and seeds.

    One challenger is picked on a random half of the rows. It wins only if, on the other half, it
    clearly lowers disagreement, clearly raises κ and keeps both accuracies and AUC within their
    tolerances. It is then refitted near full size, beside the baseline, and must keep them there
    too. A model that has collapsed toward the majority class never wins.

    Read more in :doc:`the comparison's method </comparing>`.

    Parameters
    ----------
    estimators : dict of str to classifier
        At least two, by name. Each is treated as in `audit`.
    X, y
        As in `audit`.
    baseline : str, optional
        The model that changes are measured from. By default it is the first.
    n_resamples : int
        How many times to cut the rows. More can settle a close call.
    tolerance : float
        The loss of accuracy, and of balanced accuracy, that a winner may show: 0.01 is one point.
        It applies to the estimates, so read their intervals too.
    auc_tolerance : float
        The same for ROC AUC, if both the winner and the baseline have scores.
    stop_early : bool
        Stop fitting a model once it has no real chance of being picked. It keeps its rows in the
        tables, which then rest on fewer resamples.
    X_test, y_test : optional
        Your own test rows, with their labels. Models are then fitted to halves of ``X``.
    sensitive_features, groups, groups_test, positive, threshold, top
        As in `audit`. A ``threshold`` or ``top`` applies to every model; without one, each
        decides by its own ``predict``.
    params : dict, optional
        Keywords for every model's ``fit``, as in `audit`; or a dict of those by a model's name.
    n_jobs, random_state, cache_dir, progress
        As in `audit`.

    Returns
    -------
    Comparison

    See Also
    --------
    diagnose : Suggests which remedies to try.
    audit_update : Compares two fitted models as they are.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from stability import StableClassifier
    >>> models = {"tree": DecisionTreeClassifier(), "stable": StableClassifier()}
    >>> compare(models, *load_breast_cancer(return_X_y=True)).winner
    'stable'
    """
    baseline = _checked_baseline(estimators, baseline)
    n_resamples = check_count("n_resamples", n_resamples, 2)
    tolerance = check_number("tolerance", tolerance, below=1)
    auc_tolerance = check_number("auc_tolerance", auc_tolerance, below=1)
    allowed = winner.allowed_losses(tolerance, auc_tolerance)
    if X_test is not None and y_test is None:
        raise ValueError("X_test needs its labels, because models are compared at equal accuracy.")
    problem = prepare(
        [*estimators.values()],
        X,
        y,
        X_test=X_test,
        y_test=y_test,
        groups=groups,
        groups_test=groups_test,
        random_state=random_state,
        sensitive_features=sensitive_features,
        hold_out=False,
    )
    classes, picking = problem.test_rows.classes, _picking_rows(problem)
    entrants = {
        name: Entrant(model, rule_for(model, classes, positive, threshold, top), own_params)
        for (name, model), own_params in zip(
            estimators.items(), _each_models(params, estimators), strict=True
        )
    }
    warnings = cautions.announce(problem.warnings + model_cautions.about_fitted(dict(estimators)))
    fit = partial(problem.fit, n_jobs=n_jobs, cache_dir=cache_dir, progress=progress)

    def run_trials() -> PairedTrials:
        trials = PairedTrials(problem, entrants, baseline, n_resamples, fit)
        trials.run(picking if stop_early else None, allowed, progress)
        return trials

    trials, late = problem.despite_rare_classes(run_trials)
    overall, collapsed = trials.score(slice(None), entrants)
    finishers = [name for name in entrants if name not in trials.stopped]
    picked = winner.pick(*trials.score(picking, finishers), allowed)
    confirmation, full_size, failed = overall.loc[baseline].iloc[:0], pd.DataFrame(), None
    if picked is not None:
        table, collapsed_there = trials.score(~picking, [baseline, picked], len(entrants) - 1)
        confirmation = table.loc[picked]
        failed = winner.failure(confirmation, collapsed[picked] or collapsed_there[picked], allowed)
    if picked is not None and failed is None:
        full_size = trials.at_full_size(picked)
        changes = full_size["value"].rename(lambda metric: metric.removesuffix("_change"))
        if metric := winner.lost(changes, allowed):
            failed = f"full_size_{metric}"

    label = classes.tolist()[trials.rows.majority]
    run = ComparisonRun(
        models={name: describe(model) for name, model in estimators.items()},
        baseline=baseline,
        picked=picked,
        failed=failed,
        collapsed=collapsed.index[collapsed].tolist(),
        tolerance=tolerance,
        n_resamples=n_resamples,
        n_parts=trials.n_parts,
        n_train=len(problem.y),
        n_test=len(picking),
        n_fit_rows=round(np.mean([len(fit.train) for split in trials.splits for fit in split])),
        n_confirming_rows=int((~picking).sum()),
        grouped=groups is not None,
        auc_tolerance=auc_tolerance,
        stopped=trials.stopped,
        rule=_in_words({name: entrant.rule for name, entrant in entrants.items()}, classes),
    )
    late += trials.about_ties + [
        winner.about_retreat(name, overall.loc[name], label, trials.rows.minority)
        for name in run.collapsed
    ]
    recorded = {"majority": str(label), "threshold": entrants[baseline].rule.threshold}
    return Comparison(
        overall=overall.drop(columns="se").reset_index(),
        confirmation=confirmation.drop(columns="se"),
        costs=trials.costs(),
        by_group=trials.by_group(),
        full_size=full_size,
        settings=problem.settings | run._asdict() | recorded | {"top": entrants[baseline].rule.top},
        warnings=warnings + cautions.announce(late),
        _run=run,
    )


def _checked_baseline(estimators: Any, baseline: Any) -> str:
    if not isinstance(estimators, Mapping):
        kind = type(estimators).__name__
        raise TypeError(f"estimators must be a dict from names to classifiers; got {kind}.")
    if len(estimators) < 2:
        raise ValueError(f"A comparison needs at least two estimators; got {len(estimators)}.")
    for name, estimator in estimators.items():
        if not isinstance(name, str):
            raise TypeError(f"The estimators' names must be text; got {name!r}.")
        try:
            require_classifier(estimator)
        except (TypeError, ValueError) as error:
            raise type(error)(f"estimators[{name!r}]: {error}") from None
    if baseline is not None and baseline not in list(estimators):
        raise ValueError(f"baseline must be one of {list(estimators)}; got {baseline!r}.")
    return next(iter(estimators)) if baseline is None else baseline


def _each_models(params: Any, estimators: Mapping[str, Any]) -> list[Any]:
    """Return each model's keywords for ``fit``."""
    by_name = isinstance(params, Mapping) and all(isinstance(v, Mapping) for v in params.values())
    if not by_name or set(params).isdisjoint(estimators):
        return [params] * len(estimators)
    if unknown := [name for name in params if name not in estimators]:
        raise ValueError(f"params names {unknown[0]!r}, which is not one of {list(estimators)}.")
    return [params.get(name) for name in estimators]


def _picking_rows(problem: Problem) -> np.ndarray:
    n_units = problem.test_rows.units.max() + 1
    if n_units < 4:
        raise ValueError(f"A comparison needs at least four test rows or groups; got {n_units}.")
    order = np.random.default_rng([problem.sampler.seed, 0, 2]).permutation(n_units)
    return (order < n_units // 2)[problem.test_rows.units]


def _in_words(rules: dict[str, Rule], classes: np.ndarray) -> str | None:
    if len(set(rules.values())) == 1:
        return next(iter(rules.values())).in_words(classes)
    own = [f"{name!r} at {rule.threshold:g}" for name, rule in rules.items() if rule.threshold]
    return f"Each model decides by its own rule, with these thresholds: {', '.join(own)}."
