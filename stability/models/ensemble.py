"""An audit's members, kept, so that later rows can be asked how arbitrary their decision is."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if

from stability.asking.model import AskedModel
from stability.asking.own_rules import of_rule, rule_for
from stability.asking.parts import OwnThreshold, Traits, describe
from stability.asking.rules import Rule, Threshold, stored_rule
from stability.asking.seeding import global_generators
from stability.checks import cautions
from stability.checks.arguments import check_count
from stability.checks.labels import encode, positive_class
from stability.checks.tables import count_rows, take_rows
from stability.fitting import tasks
from stability.fitting.problem import EvaluationRows, own_test_rows
from stability.fitting.schemes import SCHEMES, choose_scheme
from stability.fitting.splits import Fit
from stability.fitting.store import Arrays
from stability.fitting.tasks import scores_of
from stability.inference.audit.predictions import Predictions
from stability.inference.audit.tables import row_table
from stability.kinds import Column, Estimator, Features, Label, Seed, Table
from stability.models.wrapping import Wrapper
from stability.results.audit_result import Audit, AuditRun

#: So many training rows are enough to see whether a model has a decision rule of its own.
MAX_PROBED_ROWS = 2000


class ApproximatingEnsemble(Wrapper):
    """Refit a classifier on resampled rows, and keep the fits.

    Its members are those that `audit` makes and throws away. For any later rows, even one, they
    show how the prediction would vary with the training set. It also predicts, by their average.

    Read more in :doc:`the tutorial </tutorial>`.

    Parameters
    ----------
    estimator : scikit-learn-compatible classifier
        As in `audit`. Its rows reach it as they are.
    n_resamples, resampling, threshold, positive, random_state
        As in `audit`.
    n_jobs : int, optional
        As in `audit`. The members are fitted on a Dask cluster if joblib is told to use one.

    Attributes
    ----------
    estimators_ : list
        The fitted members.
    reference_ : classifier
        The model fitted to all rows, which ``flip_rate`` and ``mape`` are measured from.
    classes_ : ndarray
        The labels, in the order of the probabilities' columns.

    See Also
    --------
    audit : The same tables, without keeping the members.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from stability import ApproximatingEnsemble
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> ensemble = ApproximatingEnsemble(GaussianNB(), n_resamples=20).fit(X[:400], y[:400])
    >>> ensemble.distribution(X[400:401]).shape
    (20, 1, 2)
    >>> float(ensemble.arbitrariness(X[400:401])["flip_rate"].iloc[0])
    0.0
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        n_resamples: int = 50,
        resampling: str = "auto",
        threshold: float | None = None,
        positive: Label = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.n_resamples = n_resamples
        self.resampling = resampling
        self.threshold = threshold
        self.positive = positive
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Table, y: Column, *, groups: Column | None = None, **params: Any) -> Self:
        """Fit the members and the reference.

        Parameters
        ----------
        X, y, groups
            As in `audit`. No row is held out.
        **params
            Keywords for the estimator's ``fit``, as `audit` takes them in ``params``.

        Returns
        -------
        self
            The fitted ensemble.
        """
        n_resamples = check_count("n_resamples", self.n_resamples, 2)
        problem = self._problem(X, y, groups)
        chosen = choose_scheme(self.resampling, self.estimator, n_rows=len(problem.y))
        classes = problem.test_rows.classes
        rule = rule_for(self.estimator, classes, self.positive, self.threshold, None)

        def plan() -> list[Fit]:
            planned = chosen.plan(problem.sampler, n_resamples)
            return [planned.reference, *planned.members]

        members = self._fit_members(problem, plan, params)
        self.reference_ = members.models[0]
        self.estimators_ = members.models[1:]
        self.classes_ = classes
        self._seen = members.classes
        self._y = encode(problem.y, classes)
        self._facts: dict[str, Any] = {
            "resampling": chosen.name,
            "n_resamples": n_resamples,
            "n_train": len(problem.y),
            "n_reference_rows": len(members.fits[0].train),
            "grouped": groups is not None,
            **chosen.option,
        }
        self._recorded = (
            {"estimator": describe(self.estimator)} | problem.settings | chosen.settings
        )
        self._rule: dict[str, Any] = vars(rule) | {"by_vote": False}

        step = len(problem.y) // MAX_PROBED_ROWS + 1
        probed = take_rows(problem.X, np.arange(0, len(problem.y), step))
        self._rule["by_vote"] = self._predictions(probed).following_own_rule().by_vote
        self._warnings = cautions.announce(problem.warnings + chosen.warnings + members.warnings)
        return self

    def distribution(self, X: Table) -> np.ndarray:
        """Return every member's probabilities, as members × rows × classes.

        A model without ``predict_proba`` gives 1 to the class that it predicts.
        """
        _, members = self._outputs(X)
        return members.get("probabilities", np.eye(len(self.classes_))[members["labels"]])

    def arbitrariness(self, X: Table) -> pd.DataFrame:
        """Return a table like an audit's ``by_row``, with one row for each of ``X``."""
        predictions = self._predictions(X)
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
        return row_table(predictions, index)

    def audit(
        self,
        X_test: Table,
        y_test: Column | None = None,
        *,
        sensitive_features: Features = None,
        groups: Column | None = None,
        top: float | None = None,
    ) -> Audit:
        """Audit the members on some rows, with no new fit.

        Parameters
        ----------
        X_test : table, array or sparse matrix
            The rows, which should be ones that `fit` did not see.
        y_test, sensitive_features, top
            As in `audit`.
        groups : array-like, optional
            The unit behind each of these rows. It is needed if `fit` was given ``groups``.

        Returns
        -------
        Audit
        """
        X_test = self._own_columns(X_test)
        if self._facts["grouped"] and groups is None:
            raise ValueError("fit was given groups, so the intervals need these rows' groups too.")
        y = self.classes_[self._y]
        test_rows = own_test_rows(y, X_test, y_test, groups, sensitive_features)
        reference, members = self._outputs(X_test, test_rows.classes, keep_scores=top is not None)
        predictions = self._gathered(test_rows, reference, members, top).following_own_rule()

        shares = test_rows.y
        if shares is None:
            shares = encode(y, test_rows.classes)
        found = predictions.warnings(shares, scores_of(members), SCHEMES[self._facts["resampling"]])
        found += test_rows.about_untrained_classes(self.classes_)
        run = AuditRun(n_test=len(test_rows.index), **self._facts)
        warnings = self._warnings + cautions.announce(found)
        return Audit._of(predictions, test_rows, run, warnings, **self._recorded)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Table) -> np.ndarray:
        """Return the members' mean probabilities, as rows × classes."""
        return self.distribution(X).mean(axis=0)

    def predict(self, X: Table) -> np.ndarray:
        """Return the ensemble's label: the rule applied to `predict_proba`, or else a vote."""
        decided = self._predictions(X).ensemble
        return self.classes_[decided]

    @property
    def _traits(self) -> Traits:
        if hasattr(self, "classes_"):
            return Traits(
                takes_groups=True, threshold=of_rule(stored_rule(self._rule), self.classes_)
            )
        if self.threshold is None:
            return Traits(takes_groups=True)
        return Traits(takes_groups=True, threshold=OwnThreshold(self.threshold, self.positive))

    def _predictions(self, X: Table) -> Predictions:
        reference, members = self._outputs(X)
        unlabelled = EvaluationRows(self.classes_, None, pd.DataFrame(), np.empty(0), None)
        return self._gathered(unlabelled, reference, members)

    def _gathered(
        self,
        test_rows: EvaluationRows,
        reference: Arrays,
        members: Arrays,
        top: float | None = None,
    ) -> Predictions:
        pairing = SCHEMES[self._facts["resampling"]].pairing
        if top is None:
            rule = self._rule_among(test_rows.classes)
        else:
            rule = rule_for(self.estimator, test_rows.classes, self.positive, None, top)
        predictions = Predictions.of_fits(test_rows, rule, members, reference, pairing)
        return replace(predictions, by_vote=top is None and self._rule["by_vote"])

    def _rule_among(self, classes: np.ndarray) -> Rule:
        """Return the rule for test rows, which may add classes."""
        rule = stored_rule(self._rule)
        if len(classes) == len(self.classes_):
            return rule
        rule = replace(rule, positive=positive_class(classes, self.positive))
        if isinstance(rule, Threshold):
            return replace(rule, selects=classes.tolist().index(self.classes_[rule.selects]))
        return rule

    def _outputs(
        self, X: Table, classes: np.ndarray | None = None, keep_scores: bool = False
    ) -> tuple[Arrays, Arrays]:
        """Return the reference's outputs and the members', as the fit loop would."""
        X = self._own_columns(X)
        rows = np.arange(count_rows(X, "X"))
        classes = self.classes_ if classes is None else classes
        names = tasks.Task(self.reference_, X, self._y, (), keep_scores=keep_scores).outputs
        found = []
        with global_generators(0):
            for model, seen in zip([self.reference_, *self.estimators_], self._seen, strict=True):
                asked = AskedModel(model, "The estimator", trained_on=seen)
                found.append(tasks.predict(asked, X, rows, classes, names))
        reference = {name: found[0][name][None] for name in names}
        members = {name: np.array([each[name] for each in found[1:]]) for name in names}
        return reference, members
