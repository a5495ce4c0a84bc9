"""Why a model's predictions flip, and what more seeds or more data would buy."""

import os
from typing import Any

import numpy as np

from stability.asking import refitting
from stability.asking.own_rules import rule_for
from stability.asking.parts import describe
from stability.checks import cautions
from stability.checks.arguments import check_count, check_share
from stability.checks.privacy import Note, shown_classes
from stability.fitting.loop import FitError
from stability.fitting.problem import prepare
from stability.fitting.splits import TooFewRows
from stability.fitting.tasks import about_top, scores_of
from stability.inference.diagnose import Experiments, forecast_tables
from stability.kinds import Column, Estimator, Label, Seed, Table
from stability.results.diagnosis_result import Diagnosis, DiagnosisRun


def diagnose(
    estimator: Estimator,
    X: Table,
    y: Column,
    *,
    n_resamples: int = 20,
    n_seeds: int = 5,
    test_size: float = 0.3,
    X_test: Table | None = None,
    y_test: Column | None = None,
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
) -> Diagnosis:
    """Split a classifier's churn into its causes, and forecast what would reduce it.

    Each resample takes eight fits: two disjoint halves crossed with two seeds, and four disjoint
    eighths. The fall in disagreement from eighths to halves is carried on to the full size and to
    twice that.

    Read more in :doc:`the chapter on seeds and samples </seed_and_sample>`.

    Parameters
    ----------
    estimator, X, y
        As in `audit`.
    n_resamples : int
        How many times to split the training rows.
    n_seeds : int
        The number of averaged seeds to forecast for. With two classes a formula gives that. With
        more, and a model that its seed affects, each half is fitted this many more times.
    test_size, X_test, y_test, groups, groups_test, positive, threshold, top, params
        As in `audit`.
    n_jobs, random_state, cache_dir, progress
        As in `audit`.

    Returns
    -------
    Diagnosis

    See Also
    --------
    audit : How much the predictions flip, and for whom.
    compare : Tries the remedies.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> result = diagnose(GaussianNB(), *load_breast_cancer(return_X_y=True))
    >>> result.parts.loc[["seed", "interaction"], "value"].tolist()  # it uses no randomness
    [0.0, 0.0]
    """
    # Checks.
    n_resamples = check_count("n_resamples", n_resamples, 2)
    n_seeds = check_count("n_seeds", n_seeds, 2)
    refitting.require_own_test_rows(estimator, given=X_test is not None)
    problem = prepare(
        [estimator],
        X,
        y,
        X_test=X_test,
        y_test=y_test,
        groups=groups,
        groups_test=groups_test,
        test_size=None if X_test is not None else check_share("test_size", test_size),
        random_state=random_state,
        n_jobs=n_jobs,
        cache_dir=cache_dir,
        progress=progress,
    )
    classes = problem.test_rows.classes
    rule = rule_for(estimator, classes, positive=positive, threshold=threshold, top=top)

    # Plans, fits and decisions, down to each row's flips.
    experiments = Experiments(problem, estimator, params, rule, n_splits=n_resamples)
    halves, about_redraws = problem.despite_rare_classes(experiments.halves)
    flips = halves.flips
    true_labels = None if top else problem.y_for_shares  # under top, the user chose the shares
    about_collapse = cautions.about_collapse(halves.outputs["labels"], classes, true_labels)
    about_ties = about_top(rule, scores_of(halves.outputs))
    warnings = problem.warnings + about_redraws + about_collapse + about_ties
    warnings += cautions.about_small_classes(problem.test_rows.y, classes)
    if len(classes) > 2 and flips["seed_only"].any():  # with two classes, a formula serves
        flips |= experiments.averaging(halves.plan, n_seeds)
    try:
        flips["eighths"] = experiments.eighths()
    except (TooFewRows, FitError) as error:
        warnings.append(
            Note(
                "The model could not be fitted to an eighth of the training rows, so the fall of "
                "churn with size was not measured. Values use the middle of its usual range, and "
                "intervals span that range. The cause: ",
                [str(error)],  # a model's error may quote any cell
            )
        )

    # Tables, and the result.
    rng = np.random.default_rng([problem.sampler.seed, 0, 1])  # a stream apart from the splits'
    tables = forecast_tables(flips, problem.test_rows.units, n_seeds, rng)
    shared = problem.shared_classes
    run = DiagnosisRun(
        n_resamples=n_resamples,
        n_seeds=n_seeds,
        n_train=len(problem.sampler.train),
        n_test=len(problem.test_rows.index),
        grouped=groups is not None,
        collapsed=bool(about_collapse),
        rule=rule.in_words(shown_classes(classes, shared)),
    )
    recorded = {"estimator": describe(estimator), "threshold": rule.threshold, "top": rule.top}
    return Diagnosis(
        **tables,
        settings=recorded | problem.settings | run._asdict(),
        warnings=cautions.announce(warnings),
        _run=run,
        _shared=shared,
    )
