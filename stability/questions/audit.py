"""Refit a model on resampled rows, and tabulate how its predictions move."""

import os
from typing import Any

from stability.asking import refitting
from stability.asking.own_rules import rule_for
from stability.asking.parts import describe
from stability.checks import cautions
from stability.checks.arguments import check_count, check_share
from stability.fitting.problem import Refits, prepare
from stability.fitting.schemes import SCHEMES, Plan, choose_scheme
from stability.fitting.store import Arrays
from stability.fitting.tasks import scores_of
from stability.inference.audit.predictions import Predictions
from stability.kinds import Column, Estimator, Features, Label, Seed, Table
from stability.results.audit_result import Audit, AuditRun


def audit(
    estimator: Estimator,
    X: Table,
    y: Column,
    *,
    resampling: str = "auto",
    n_resamples: int = 50,
    test_size: float = 0.3,
    X_test: Table | None = None,
    y_test: Column | None = None,
    sensitive_features: Features = None,
    groups: Column | None = None,
    groups_test: Column | None = None,
    positive: Label = None,
    threshold: float | None = None,
    top: float | None = None,
    params: dict[str, Any] | None = None,
    bootstrap_fraction: float = 1.0,
    refresh_share: float = 0.2,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    cache_dir: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> Audit:
    """Measure how much a classifier's predictions flip when it is retrained, and for whom.

    Read more in :doc:`the audit's method </auditing>`.

    Parameters
    ----------
    estimator : scikit-learn-compatible classifier
        It is cloned for each fit and never changed. Each clone gets seeds of its own, in nested
        steps too. Without ``predict_proba``, only the metrics of labels are given.
    X : table, array or sparse matrix of shape (n_rows, n_features)
        Reaches the estimator as it is, so put any preparation in a Pipeline.
    y : array-like of shape (n_rows,)
        Class labels: text, whole numbers or booleans.
    resampling : {"auto", "bootstrap", "random_halves", "halves", "seeds", "order", "refresh"}
        What changes between fits. ``"bootstrap"`` draws rows with replacement, and
        ``"random_halves"`` draws half of them without. ``"auto"`` is the bootstrap, unless the
        model holds out rows of its own, as a search or early stopping does. Copies of a row would
        mislead that model, so it gets random halves. ``"halves"`` cuts the rows in two, and
        compares each half with its complement. ``"seeds"`` changes only the seed, and ``"order"``
        only the order of the rows. ``"refresh"`` holds a reserve out, swaps some rows for reserve
        rows, and compares each member with the unswapped fit.
    n_resamples : int
        How many members to fit. Under ``"halves"``, how many pairs.
    test_size : float
        The share of rows, or of ``groups``, held out at random. Unused if ``X_test`` is given.
    X_test, y_test : optional
        Your own test rows. All of ``X`` is then for training. Without ``y_test``, the metrics
        that need true labels are left out. A model with an anchor, or another part that is
        already trained, needs ``X_test``: rows that this part has not seen.
    sensitive_features : Series, DataFrame, dict of columns or array, optional
        The attributes to compare. They describe the rows of ``X_test`` if it is given, and
        otherwise those of ``X``. Missing values form a group of their own.
    groups, groups_test : array-like, optional
        The unit, such as a person, behind each row of ``X`` and of ``X_test``. A unit's rows are
        split, resampled and counted in the intervals together. ``groups`` also reaches a splitter
        that asks for it, such as a search's ``GroupKFold``. With ``X_test``, ``groups`` needs
        ``groups_test``, and no unit may be in both.
    positive : label, optional
        The class that ``tpr``, ``selection_rate`` and the like refer to. By default it is the
        second of two in sorted order; with more classes, those rates are averaged over classes.
    threshold : float, optional
        Predict the positive class where its probability is at least this. By default each model's
        own ``predict`` decides, and a ``FixedThresholdClassifier``'s threshold counts as given.
    top : float, optional
        Or predict it for this share of the test rows, those that a model scores highest.
    params : dict, optional
        Keywords for ``fit``, such as ``{"sample_weight": weights}``. A value with an entry for
        each row of ``X`` follows its rows into each sample.
    bootstrap_fraction : float
        The size of a bootstrap sample, as a share of the training set.
    refresh_share : float
        The share of rows that ``"refresh"`` swaps.
    n_jobs : int, optional
        Workers, as in joblib. The result does not depend on it.
    random_state : int, Generator or None
        Seeds the split, the resamples and the members.
    cache_dir : path, optional
        Keep each finished fit's predictions here, so that an interrupted audit resumes.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Audit

    See Also
    --------
    audit_predictions : The same tables, for models that you trained yourself.
    ApproximatingEnsemble : Keeps the members, for rows that come later.
    diagnose : Why the predictions flip.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> size = (X["mean radius"] > 14).map({True: "large", False: "small"}).rename("size")
    >>> result = audit(DecisionTreeClassifier(), X, y, sensitive_features=size, n_resamples=20)
    >>> value, low, high = result.overall.loc["disagreement"]
    >>> 0 < low < value < high < 0.2
    True
    >>> result.gaps.query("metric == 'disagreement'")["group"].tolist()
    ['large', 'small']
    """
    n_resamples = check_count("n_resamples", n_resamples, 2)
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
        sensitive_features=sensitive_features,
        n_jobs=n_jobs,
        cache_dir=cache_dir,
        progress=progress,
    )
    rule = rule_for(estimator, problem.test_rows.classes, positive, threshold, top)
    n_train = len(problem.sampler.train)
    chosen = choose_scheme(resampling, estimator, n_train, bootstrap_fraction, refresh_share)
    scheme = SCHEMES[chosen.name]
    # Before the fits, so that the user can change course.
    warnings = cautions.announce(problem.warnings + chosen.warnings)

    def plan_and_fit() -> tuple[Plan, dict[str, Arrays]]:
        plan = chosen.plan(problem.sampler, n_resamples)
        jobs = {
            "reference": Refits(estimator, [plan.reference], params),
            "members": Refits(estimator, plan.members, params),
        }
        return plan, problem.fit(jobs, keep_scores=top is not None)

    (plan, fitted), late = problem.despite_rare_classes(plan_and_fit)
    predictions = Predictions.of_fits(
        problem.test_rows, rule, fitted["members"], fitted["reference"], scheme.pairing
    ).following_own_rule()
    late += predictions.warnings(problem.y_for_shares, scores_of(fitted["members"]), scheme)
    warnings += cautions.announce(late)

    run = AuditRun(
        resampling=chosen.name,
        n_resamples=n_resamples,
        n_test=len(problem.test_rows.index),
        grouped=groups is not None,
        n_train=n_train,
        n_reference_rows=len(plan.reference.train),
        **chosen.option,
    )
    recorded = {"estimator": describe(estimator)} | problem.settings | chosen.settings
    shared = problem.shared_classes
    return Audit._of(predictions, problem.test_rows, run, warnings, shared, **recorded)
