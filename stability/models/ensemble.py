"""An audit's members, kept, so that later rows can be asked how arbitrary their decision is."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from stability.asking.own_rules import rule_for
from stability.asking.parts import describe
from stability.asking.rules import Threshold, stored_rule
from stability.checks import cautions
from stability.checks.alignment import count_rows
from stability.checks.arguments import check_count
from stability.checks.labels import encode
from stability.fitting import tasks
from stability.fitting.problem import EvaluationRows, Refits, own_test_rows, prepare
from stability.fitting.schemes import SCHEMES
from stability.fitting.seeding import global_generators
from stability.fitting.store import Arrays
from stability.inference.audit.predictions import Predictions
from stability.inference.audit.tables import row_table
from stability.inference.decisions import about_top, scores_of
from stability.models.wrapping import as_rows, checked_training_rows, fit_members, with_input_of
from stability.questions.audit import about_members, about_samples, plan_jobs, scheme_named
from stability.results.audit_result import Audit, AuditRun

#: The values that `audit` gives by default to the schemes' options.
OPTIONS = {"bootstrap_fraction": 1.0, "refresh_share": 0.2}
#: So many training rows are enough to see whether a model has a decision rule of its own.
MAX_PROBED_ROWS = 2000


class ApproximatingEnsemble(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Refit a classifier on resampled rows, and keep the fits.

    Its members are those that `audit` makes and throws away. For any later rows, even one, they
    show how the prediction would vary with the training set. It also predicts, by their average.

    Read more in :doc:`the tutorial </tutorial>`.

    Parameters
    ----------
    estimator : scikit-learn-compatible classifier
        As in `audit`. Its rows reach it as they are.
    n_resamples, resampling, threshold, positive, n_jobs, random_state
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

    _decides_at_threshold = True

    def __init__(
        self,
        estimator: Any,
        *,
        n_resamples: int = 50,
        resampling: str = "bootstrap",
        threshold: float | None = None,
        positive: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.n_resamples = n_resamples
        self.resampling = resampling
        self.threshold = threshold
        self.positive = positive
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, groups: Any = None, **params: Any) -> Self:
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
        scheme = scheme_named(self.resampling)
        n_resamples = check_count("n_resamples", self.n_resamples, 2)
        X, y = checked_training_rows(self, X, y)
        problem = prepare(
            [self.estimator], X, y, groups=groups, random_state=self.random_state, hold_out=False
        )
        classes, option = (
            problem.test_rows.classes,
            {k: v for k, v in OPTIONS.items() if k == scheme.option},
        )
        rule = rule_for(self.estimator, classes, self.positive, self.threshold, None)

        def jobs() -> dict[str, Refits]:
            plan = scheme.plan(problem.sampler, n_resamples, *option.values())
            return plan_jobs(self.estimator, plan, params)

        ((reference,), _), models, self._seen, redrawn = fit_members(problem, jobs, self.n_jobs)
        self.reference_, *self.estimators_ = models
        self._y, self.classes_ = encode(problem.y, classes), classes

        # Plain values only, so that a pickle names no class but this one and the user's.
        sizes = {"n_train": len(problem.y), "n_reference_rows": len(reference.train)}
        self._facts: dict[str, Any] = {
            "resampling": self.resampling,
            "n_resamples": n_resamples,
            **sizes,
            **option,
        }
        self._facts["grouped"] = groups is not None
        self._recorded = {"estimator": describe(self.estimator)} | problem.settings
        self._rule = vars(rule) | {"by_vote": False}
        probed = tasks.take_rows(problem.X, np.arange(0, len(y), len(y) // MAX_PROBED_ROWS + 1))
        self._rule["by_vote"] = self._predictions(probed).following_own_rule().by_vote
        found = problem.warnings + about_samples(self.estimator, problem, scheme, 1) + redrawn
        self._warnings = cautions.announce(found)
        return self

    def distribution(self, X: Any) -> np.ndarray:
        """Return every member's probabilities, as members × rows × classes.

        A model without ``predict_proba`` gives 1 to the class that it predicts.
        """
        members = self._outputs(X)["members"]
        return members.get("probabilities", np.eye(len(self.classes_))[members["labels"]])

    def arbitrariness(self, X: Any) -> pd.DataFrame:
        """Return a table like an audit's ``by_row``, with one row for each of ``X``."""
        predictions = self._predictions(X)
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
        return row_table(predictions, index)

    def audit(
        self,
        X_test: Any,
        y_test: Any = None,
        *,
        sensitive_features: Any = None,
        groups: Any = None,
        top: float | None = None,
    ) -> Audit:
        """Audit the members on some rows, with no new fit.

        Parameters
        ----------
        X_test, y_test, sensitive_features, top
            As in `audit`. The rows should be ones that `fit` did not see.
        groups : array-like, optional
            The unit behind each of these rows.

        Returns
        -------
        Audit
        """
        check_is_fitted(self, "classes_")
        test_rows = own_test_rows(self.classes_, X_test, y_test, groups, sensitive_features)
        predictions, scores = self._on(X_test, test_rows, top)
        predictions, trained_on = (
            predictions.following_own_rule(),
            encode(self.classes_, test_rows.classes),
        )
        shares = trained_on[self._y] if test_rows.y is None else test_rows.y
        found = about_members(predictions, SCHEMES[self._facts["resampling"]], shares)
        found += about_top(predictions.rule, scores)
        if test_rows.y is not None:
            found += cautions.about_unmatched(
                test_rows.y, trained_on, test_rows.classes, "the training set"
            )
        if self._facts["grouped"] and groups is None:
            found.append("The intervals treat these rows as independent. If not, pass groups.")
        run = AuditRun(n_test=len(test_rows.index), **self._facts)
        warnings = self._warnings + cautions.announce(found)
        return Audit._of(predictions, test_rows, run, warnings, **self._recorded)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the members' mean probabilities, as rows × classes."""
        return self.distribution(X).mean(axis=0)

    def predict(self, X: Any) -> np.ndarray:
        """Return the ensemble's label: the rule applied to `predict_proba`, or else a vote."""
        positions = self._predictions(X).ensemble
        return self.classes_[positions]

    def __sklearn_tags__(self) -> Tags:
        return with_input_of(self.estimator, super().__sklearn_tags__())

    def _predictions(self, X: Any) -> Predictions:
        check_is_fitted(self, "classes_")
        return self._on(X, EvaluationRows(self.classes_, None, pd.DataFrame(), np.empty(0), None))[
            0
        ]

    def _on(
        self, X: Any, test_rows: EvaluationRows, top: float | None = None
    ) -> tuple[Predictions, Any]:
        """Return the predictions, and the members' scores. The test rows may add classes."""
        rule: Any = stored_rule(self._rule)
        moved = encode(self.classes_, test_rows.classes).tolist()
        if top is not None:
            rule = rule_for(self.estimator, test_rows.classes, self.positive, None, top)
        elif len(test_rows.classes) > len(self.classes_):
            named = self.positive is not None
            rule = replace(rule, positive=moved[rule.positive or 0] if named else None)
            if isinstance(rule, Threshold):
                rule = replace(rule, selects=moved[rule.selects])
        fitted = self._outputs(X, test_rows.classes, keep_scores=top is not None)
        pairing = SCHEMES[self._facts["resampling"]].pairing
        predictions = Predictions.of_fits(test_rows, rule, **fitted, pairing=pairing)
        return replace(predictions, by_vote=top is None and self._rule["by_vote"]), scores_of(
            fitted["members"]
        )

    def _outputs(self, X: Any, classes: Any = None, keep_scores: bool = False) -> dict[str, Arrays]:
        check_is_fitted(self, "classes_")
        X, classes = as_rows(X), self.classes_ if classes is None else classes
        rows = np.arange(count_rows(X, "X"))
        names = tasks.Task(self.reference_, X, self._y, (), keep_scores=keep_scores).outputs
        with global_generators(0):
            found = [
                tasks.predict(model, X, rows, classes, seen, names)
                for model, seen in zip(
                    [self.reference_, *self.estimators_], self._seen, strict=True
                )
            ]
        stacked = {name: np.array([each[name] for each in found]) for name in names}
        parts = {"reference": slice(1), "members": slice(1, None)}
        return {part: {k: array[at] for k, array in stacked.items()} for part, at in parts.items()}
