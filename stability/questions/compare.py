"""Paired trials of several models, to find one that flips less at equal accuracy."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from stability.asking import refitting
from stability.asking.own_rules import rule_for
from stability.asking.parts import describe
from stability.asking.refitting import require_classifier
from stability.checks import cautions
from stability.checks.arguments import check_count, check_number
from stability.checks.privacy import shown_classes
from stability.fitting.problem import prepare
from stability.inference.compare import winner
from stability.inference.compare.paired_trials import (
    Entrant,
    PairedTrials,
    costs,
    figures_by_group,
    run_in_stages,
)
from stability.inference.compare.verdict import judge, picking_rows
from stability.kinds import Column, Features, Label, Seed, Table
from stability.results.comparison.result import Comparison
from stability.results.comparison.text import ComparisonRun


def compare(
    estimators: Mapping[str, Any],
    X: Table,
    y: Column,
    *,
    baseline: str | None = None,
    n_resamples: int = 10,
    tolerance: float = 0.01,
    auc_tolerance: float = 0.01,
    stop_early: bool = False,
    X_test: Table | None = None,
    y_test: Column | None = None,
    sensitive_features: Features = None,
    groups: Column | None = None,
    groups_test: Column | None = None,
    positive: Label = None,
    threshold: float | None = None,
    top: float | None = None,
    params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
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

    With ``sensitive_features``, neither does a model that clearly loses more accuracy than
    ``tolerance`` in any group, allowing for the number of groups. The pick is made among the rest.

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
        It applies to the estimates, so read their intervals too. In a group, only a clear loss of
        more accuracy than this counts.
    auc_tolerance : float
        The same for ROC AUC, if both the winner and the baseline have scores.
    stop_early : bool
        Stop fitting a model once it has no real chance of being picked. It keeps its rows in the
        tables, which then rest on fewer resamples.
    X_test, y_test : optional
        Your own test rows, with their labels. Models are then fitted to halves of ``X``.
    sensitive_features, groups, groups_test, positive
        As in `audit`.
    threshold, top : float, optional
        As in `audit`. Either applies to every model; without one, each decides by its own
        ``predict``.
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
    # Checks.
    _check_estimators(estimators)
    if baseline is None:
        baseline = next(iter(estimators))
    elif baseline not in list(estimators):
        raise ValueError(f"baseline must be one of {list(estimators)}; got {baseline!r}.")
    n_resamples = check_count("n_resamples", n_resamples, 2)
    tolerance = check_number("tolerance", tolerance, below=1)
    auc_tolerance = check_number("auc_tolerance", auc_tolerance, below=1)
    allowed = winner.allowed_losses(tolerance, auc_tolerance)
    if X_test is not None and y_test is None:
        raise ValueError("X_test needs its labels, because models are compared at equal accuracy.")
    refitting.require_unfitted(dict(estimators))
    refitting.require_own_test_rows(dict(estimators), given=X_test is not None)
    problem = prepare(
        list(estimators.values()),
        X,
        y,
        X_test=X_test,
        y_test=y_test,
        groups=groups,
        groups_test=groups_test,
        random_state=random_state,
        sensitive_features=sensitive_features,
        n_jobs=n_jobs,
        cache_dir=cache_dir,
        progress=progress,
    )
    classes = problem.test_rows.classes
    picking = picking_rows(problem)
    params_of = _params_by_model(params, estimators)
    entrants = {}
    for name, model in estimators.items():
        rule = rule_for(model, classes, positive=positive, threshold=threshold, top=top)
        entrants[name] = Entrant(model, rule, params_of.get(name))
    about_small = cautions.about_small_classes(problem.test_rows.y, classes)
    warnings = cautions.announce(problem.warnings + about_small)

    # Plan, fits and decisions.
    def run_trials() -> PairedTrials:
        trials = PairedTrials(problem, entrants, baseline, n_splits=n_resamples)
        run_in_stages(trials, picking, allowed, stop_early=stop_early)
        if trials.stopped and _has_harmful_leader(trials, tolerance):
            # The others may have been stopped for trailing a model that cannot win.
            trials.stopped.clear()
            trials.predictions.clear()
            run_in_stages(trials, picking, allowed, stop_early=False)
        return trials

    trials, about_redraws = problem.despite_rare_classes(run_trials)

    # Tables, and the verdict.
    overall = trials.standings(entrants)
    by_group = figures_by_group(trials)
    verdict = judge(trials, overall, by_group, picking, allowed)
    majority = classes.tolist()[trials.rows.majority]
    about_collapsed = {
        name: winner.about_retreat(name, overall.table, majority, trials.rows.minority)
        for name in entrants
        if overall.collapsed[name]
    }
    warnings += cautions.announce([*about_redraws, *trials.about_ties, *about_collapsed.values()])

    # The result.
    shared = problem.shared_classes
    run = ComparisonRun(
        models={name: describe(model) for name, model in estimators.items()},
        baseline=baseline,
        picked=verdict.picked,
        failed=verdict.failed,
        collapsed=list(about_collapsed),
        tolerance=tolerance,
        n_resamples=n_resamples,
        n_parts=trials.n_parts,
        n_train=len(problem.y),
        n_test=len(picking),
        n_fit_rows=trials.n_fit_rows,
        n_confirming_rows=int((~picking).sum()),
        grouped=groups is not None,
        auc_tolerance=auc_tolerance,
        stopped=trials.stopped,
        rule=_rules_in_words(entrants, shown_classes(classes, shared)),
        ruled_out_warnings=[text for name, text in about_collapsed.items() if name != baseline],
    )
    rule = entrants[baseline].rule
    recorded = {"majority": str(majority), "threshold": rule.threshold, "top": rule.top}
    return Comparison(
        overall=overall.table.drop(columns="se").reset_index(),
        confirmation=verdict.confirmation.drop(columns="se"),
        costs=costs(trials),
        by_group=by_group,
        harms=verdict.harms,
        full_size=verdict.full_size,
        settings=problem.settings | run._asdict() | recorded,
        warnings=warnings,
        _run=run,
        _shared=shared,
    )


def _has_harmful_leader(trials: PairedTrials, tolerance: float) -> bool:
    """Say whether any model that was not stopped harms a group."""
    harmed = winner.harms_in_trials(figures_by_group(trials), tolerance)
    return harmed["model"].isin(trials.running).any()


def _check_estimators(estimators: object) -> None:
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


def _params_by_model(params: Any, estimators: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the keywords for ``fit`` by model, whether they were given so or once for all."""
    nested = isinstance(params, Mapping) and all(isinstance(v, Mapping) for v in params.values())
    if not nested or set(params).isdisjoint(estimators):
        return dict.fromkeys(estimators, params)
    for name in params:
        if name not in estimators:
            raise ValueError(f"params names {name!r}, which is not one of {list(estimators)}.")
    return params


def _rules_in_words(entrants: dict[str, Entrant], classes: np.ndarray) -> str | None:
    rules = {entrant.rule for entrant in entrants.values()}
    if len(rules) == 1:
        return rules.pop().in_words(classes)
    thresholds = ", ".join(
        f"{name!r} at {entrant.rule.threshold:g}"
        for name, entrant in entrants.items()
        if entrant.rule.threshold
    )
    return f"Each model decides by its own rule, with these thresholds: {thresholds}."
