"""Why a model's predictions flip, and what more seeds or more data would buy."""

import os
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from stability.asking.own_rules import rule_for
from stability.asking.parts import describe
from stability.asking.rules import Likeliest, Rule
from stability.checks import cautions
from stability.checks.arguments import check_count
from stability.fitting.loop import FitError
from stability.fitting.problem import Refits, prepare
from stability.fitting.seeding import spawn_seeds
from stability.fitting.splits import Fit, TooFewRows
from stability.fitting.store import Arrays
from stability.inference.decisions import about_top, labels_of, scores_of
from stability.inference.diagnose.forecasts import forecast_tables
from stability.results.diagnosis_result import Diagnosis, DiagnosisRun

N_EIGHTHS = 4
#: The fits that each rate compares, of a split's four: half 1 with seeds a and b, then half 2.
CROSSED_PAIRS = {
    "halves": [(0, 3), (1, 2)],
    "sample_only": [(0, 2), (1, 3)],
    "seed_only": [(0, 1), (2, 3)],
}


def diagnose(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    n_resamples: int = 20,
    n_seeds: int = 5,
    test_size: float = 0.3,
    X_test: Any = None,
    y_test: Any = None,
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
    n_resamples = check_count("n_resamples", n_resamples, 2)
    n_seeds = check_count("n_seeds", n_seeds, 2)
    problem = prepare(
        [estimator],
        X,
        y,
        X_test=X_test,
        y_test=y_test,
        groups=groups,
        groups_test=groups_test,
        test_size=test_size,
        random_state=random_state,
    )
    sampler, classes, n_test = (
        problem.sampler,
        problem.test_rows.classes,
        len(problem.test_rows.index),
    )
    rule = rule_for(estimator, classes, positive, threshold, top)

    def fit(name: str, plan: list[Fit], scores: bool = not isinstance(rule, Likeliest)) -> Arrays:
        jobs = {name: Refits(estimator, plan, params)}
        kept = {"keep_probabilities": scores, "keep_scores": top is not None}
        found = problem.fit(jobs, n_jobs, cache_dir, progress, **kept)[name]
        return found | {"labels": labels_of(found, rule)}

    def fit_halves() -> tuple[list[Fit], Arrays]:
        splits = [sampler.disjoint(2, 2) for _ in range(n_resamples)]
        plan = [replace(half, seed=other.seed) for two in splits for half in two for other in two]
        return plan, fit("halves", plan)

    (crossed, halves), redrawn = problem.despite_rare_classes(fit_halves)
    labels = halves["labels"]
    flips = {name: _flips(labels, n_resamples, pairs) for name, pairs in CROSSED_PAIRS.items()}
    collapse = cautions.about_collapse(labels, classes, None if top else problem.y_for_shares)
    warnings = problem.warnings + redrawn + collapse + about_top(rule, scores_of(halves))
    if len(classes) > 2 and flips["seed_only"].any():
        reseeded = [
            replace(half, seed=seed % 2**31)
            for k, half in enumerate(crossed[::2])
            for seed in spawn_seeds(n_seeds, half.seed, k)
        ]
        flips |= _averaging(fit("seeds", reseeded, scores=True), n_seeds, len(classes), rule)
    try:
        eighths = [part for _ in range(n_resamples) for part in sampler.disjoint(8, N_EIGHTHS)]
        pairs = combinations(range(N_EIGHTHS), 2)
        flips["eighths"] = _flips(fit("eighths", eighths)["labels"], n_resamples, pairs)
    except (TooFewRows, FitError) as error:
        warnings.append(
            "The model could not be fitted to an eighth of the training rows, so the fall of churn "
            "with size was not measured. Values use the middle of its usual range, and intervals "
            f"span that range. The cause: {error}"
        )

    rng = np.random.default_rng([sampler.seed, 0, 1])
    grouped = groups is not None
    sizes = n_resamples, n_seeds, len(sampler.train), n_test
    run = DiagnosisRun(*sizes, grouped, bool(collapse), rule.in_words(classes))
    recorded = {"estimator": describe(estimator), "threshold": rule.threshold, "top": rule.top}
    return Diagnosis(
        **forecast_tables(flips, problem.test_rows.units, n_seeds, rng),
        settings=recorded | problem.settings | run._asdict(),
        warnings=cautions.announce(warnings),
        _run=run,
    )


def _flips(labels: np.ndarray, n_splits: int, pairs: Any) -> np.ndarray:
    """Return the share of some pairs of a split's fits that differ, as splits × rows."""
    by_split = labels.reshape(n_splits, -1, labels.shape[-1])
    return np.mean([by_split[:, a] != by_split[:, b] for a, b in pairs], axis=0)


def _averaging(outputs: Arrays, n_seeds: int, n_classes: int, rule: Rule) -> dict[str, np.ndarray]:
    """Measure what averaging buys, since the formula for it holds for two classes only."""
    labels = outputs["labels"].reshape(-1, 2, n_seeds, outputs["labels"].shape[-1])
    scores = outputs.get("probabilities")
    if isinstance(rule, Likeliest):
        rule = Likeliest()
    if scores is None or any(map(rule.overrules, outputs["labels"], scores.mT)):
        scores, rule = labels[..., None] == np.arange(n_classes), Likeliest()
    mean = scores.reshape(*labels.shape, n_classes).mean(axis=2)
    averaged = rule.decide_for_mean(mean.T).T
    return {
        "single": (labels[:, 0] != labels[:, 1]).mean(axis=1),
        "averaged": (averaged[:, 0] != averaged[:, 1]).astype(float),
    }
