"""Rung 5 for any model: retrain it, and change a decision only where the change is worth it."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from stability.asking.own_rules import rule_for
from stability.asking.rules import Likeliest, stored_rule
from stability.checks import cautions
from stability.checks.alignment import count_rows, shared_index
from stability.checks.arguments import check_count, check_number
from stability.checks.labels import encode
from stability.fitting.problem import Refits, prepare
from stability.fitting.tasks import take_rows
from stability.models import chain, margins
from stability.models.wrapping import as_rows, checked_training_rows, fit_members, with_input_of

#: The rows are cut into folds so many times, and a member is fitted without each fold.
N_CUTS, N_FOLDS = 2, 3
#: So many held-out rows fix the automatic margin well enough, and more would slow the fit.
N_JUDGED_ROWS = 2000
#: So many rows show whether an anchor works, and whether a model decides by its probabilities.
N_PROBED_ROWS = 200


class AnchoredClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Retrain a classifier, but keep the deployed model's decision wherever a change gains little.

    It fits six copies of your model, each without a third of the rows, and averages their
    probabilities. A row keeps its old decision unless another class is likelier by more than a
    margin. So it consults the deployed model when it predicts, on close calls only.

    Read more in :doc:`the chapter on updates </flips>`.

    Parameters
    ----------
    estimator : scikit-learn-compatible classifier
        Your own kind of model, which is copied. Put any preparation in a Pipeline inside it.
    anchor : fitted classifier or callable, optional
        The deployed model, or a function from rows to labels. It may be an earlier
        ``AnchoredClassifier``. It is never refitted or changed, even by ``clone``.
    margin : float or "auto"
        By how much the best class's probability must beat the old decision's. ``"auto"`` is narrow
        where many rows are close calls, and up to 0.5 where few are.
    flip_budget : float, optional
        Instead, take the narrowest margin that is estimated to flip at most this share of rows.
        The estimate tends to be too high, unless the rows to come have drifted.
    threshold, positive : optional
        As in `audit`. The old decision then stands within ``margin × 2t(1 − t)`` of a threshold t.
    max_history : int, optional
        Keep only so many earlier versions, which bounds the saved size at a price in flips.
    n_jobs, random_state
        Workers for the fits, and the seed of their folds and models.

    Attributes
    ----------
    margin_ : float
        The margin in use.
    estimators_ : list
        The fitted copies.
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.

    See Also
    --------
    audit_update : Counts the flips, and gates the release.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from stability import AnchoredClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> deployed = GaussianNB().fit(X[:300], y[:300])
    >>> successor = AnchoredClassifier(GaussianNB(), anchor=deployed, random_state=0).fit(X, y)
    >>> bool((successor.predict(X) != deployed.predict(X)).mean() < 0.02)
    True
    """

    # An audit reads these, to leave the anchor alone and to follow `predict`.
    _never_refitted = ("anchor",)
    _leaves_rows_out = _keeps_old_decisions = True

    def __init__(
        self,
        estimator: Any,
        *,
        anchor: Any = None,
        margin: float | str = "auto",
        flip_budget: float | None = None,
        threshold: float | None = None,
        positive: Any = None,
        max_history: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.anchor = anchor
        self.margin = margin
        self.flip_budget = flip_budget
        self.threshold = threshold
        self.positive = positive
        self.max_history = max_history
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, groups: Any = None, is_new: Any = None, **params: Any) -> Self:
        """Fit the copies, and choose the margin.

        Parameters
        ----------
        X, y
            All the rows to learn from. They may include those that the anchor was trained on.
        groups : array-like, optional
            The unit behind each row. A unit's rows are held out together.
        is_new : array-like of bool, optional
            Marks the rows that the anchor has not seen. The margin is then chosen on those alone,
            which makes a ``flip_budget`` more exact.
        **params
            Keywords for the estimator's ``fit``. ``sample_weight`` reaches a Pipeline's last step.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._check_parameters()
        X, y = checked_training_rows(self, X, y)
        problem = prepare(
            [self.estimator], X, y, groups=groups, random_state=self.random_state, hold_out=False
        )
        X, classes, n_rows = problem.X, problem.test_rows.classes, len(problem.y)
        rule = rule_for(self.estimator, classes, self.positive, self.threshold, None)
        history, probed = self._earlier_versions(), _spread(np.arange(n_rows), N_PROBED_ROWS)
        if history:
            chain.require_known(chain.decisions(history, X, probed), classes, "The anchor's labels")
        judged = _new_rows(is_new, X, n_rows)
        if self.flip_budget is None:
            judged = _spread(judged, N_JUDGED_ROWS)
        weights = params.get("sample_weight")
        params = {_routed(self.estimator, name): value for name, value in params.items()}

        def jobs() -> dict[str, Refits]:
            plan = [fit for _ in range(N_CUTS) for fit in problem.sampler.folds(N_FOLDS)]
            return {"members": Refits(self.estimator, plan, params)}

        (plan,), self.estimators_, self._seen, messages = fit_members(problem, jobs, self.n_jobs)
        self._history, self._anchor_at_fit = history, self.anchor
        self._rule, self.classes_ = vars(rule), classes

        if self.margin != "auto":
            self.margin_ = float(self.margin)
        else:
            held_out = np.zeros((n_rows, len(classes)))
            for k, fit in enumerate(plan):
                if (rows := np.setdiff1d(judged, fit.train)).size:
                    held_out[rows] += self._scores_of(k, X, rows) / N_CUTS
            weights = np.ones(n_rows) if weights is None else np.asarray(weights, dtype=float)
            self.margin_ = self._margin(margins.gains(held_out[judged], rule), X, judged, weights)

        first = self.estimators_[0].predict(take_rows(X, probed))
        scores = self._scores_of(0, X, probed).T
        if isinstance(rule, Likeliest) and rule.overrules(encode(np.ravel(first), classes), scores):
            messages.append(
                "The estimator's labels are not its most probable classes, but AnchoredClassifier "
                "decides by probabilities. Pass threshold to follow your own rule."
            )
        cautions.announce(messages)
        return self

    def predict(self, X: Any, *, previous: Any = None) -> np.ndarray:
        """Return each row's old decision, unless another class is better by more than the margin.

        Parameters
        ----------
        X : table or array
            The rows.
        previous : array-like, optional
            Their stored decisions, which stand in for the anchor's. The anchor is consulted only
            where one is missing.

        Returns
        -------
        ndarray
            The labels.
        """
        check_is_fitted(self, "classes_")
        X = as_rows(X)
        rows, versions = np.arange(count_rows(X, "X")), [self, *self._history]
        if previous is None:
            return chain.decisions(versions, X, rows)
        shared_index(len(rows), "X", X=X, previous=previous)
        stored = np.asarray(previous, dtype=object).reshape(len(rows))
        labels, known = np.empty(len(rows), self.classes_.dtype), ~pd.isna(stored)
        if known.any():
            chain.require_known(stored[known], self.classes_, "The previous labels")
            labels[known] = self._options(X, rows[known]).choose(slice(None), stored[known])
        if not known.all():
            labels[~known] = chain.decisions(versions, X, rows[~known])
        return labels

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the new copies' mean probabilities, as rows × classes.

        They owe nothing to the anchor. So on a close call, `predict` may give a class that is not
        the likeliest here: use `predict` for decisions. Without probabilities, these are votes.
        """
        check_is_fitted(self, "classes_")
        X = as_rows(X)
        return self._scores(X, np.arange(count_rows(X, "X")))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and the estimator's, but never the anchor's own."""
        own = super().get_params(deep=False)
        inner = (
            self.estimator.get_params() if deep and hasattr(self.estimator, "get_params") else {}
        )
        return own | {f"estimator__{name}": value for name, value in inner.items()}

    def __sklearn_clone__(self) -> Self:
        # scikit-learn's own would replace the anchor with an unfitted copy.
        given = self.get_params(deep=False)
        return type(self)(
            **{k: v if k == "anchor" else clone(v, safe=False) for k, v in given.items()}
        )

    def __sklearn_tags__(self) -> Tags:
        return with_input_of(self.estimator, super().__sklearn_tags__())

    def __getstate__(self) -> dict[str, Any]:
        # Each anchor holds the one before it, which would nest a long chain too deeply to pickle.
        state = dict(super().__getstate__())
        if (
            getattr(self, "_history", None)
            and self.anchor is not None
            and self.anchor is getattr(self, "_anchor_at_fit", None)
        ):
            latest, *older = self._history
            anchor = latest._alone(older) if isinstance(latest, AnchoredClassifier) else latest
            state |= {"anchor": anchor, "_anchor_at_fit": anchor}
        else:
            state.pop("_anchor_at_fit", None)
        return state

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        shown = self._alone([])
        shown.anchor = None if self.anchor is None else _Named(self.anchor)
        return BaseEstimator.__repr__(shown, N_CHAR_MAX)

    def _check_parameters(self) -> None:
        if self.margin != "auto":
            check_number('margin, unless it is "auto",', self.margin)
        if self.flip_budget is not None:
            check_number("flip_budget", self.flip_budget, below=1)
            if self.margin != "auto" or self.anchor is None:
                raise ValueError("flip_budget needs an anchor, and takes the place of margin.")
        if self.threshold is not None:
            check_number("threshold", self.threshold, zero=False, below=1)
        if self.max_history is not None:
            check_count("max_history", self.max_history)
        if self.anchor is self:
            raise ValueError("A model cannot be its own anchor. Fit a new AnchoredClassifier.")
        if self.anchor is not None and not callable(getattr(self.anchor, "predict", self.anchor)):
            raise TypeError(
                "anchor must be a fitted model or a function from rows to labels; got "
                f"{type(self.anchor).__name__}. Stored decisions go to predict, as previous."
            )

    def _earlier_versions(self) -> list[Any]:
        """List them, newest first, as copies that a later refit of the anchor cannot change."""
        anchor = self.anchor.estimator if isinstance(self.anchor, FrozenEstimator) else self.anchor
        if isinstance(anchor, AnchoredClassifier) and hasattr(anchor, "classes_"):
            return [anchor._alone([]), *anchor._history][: self.max_history]
        return [] if anchor is None else [deepcopy(anchor) if hasattr(anchor, "fit") else anchor]

    def _alone(self, history: list[Any]) -> Self:
        """Return a copy that shares these members, and has only a flat list of earlier versions."""
        alone = object.__new__(type(self))
        alone.__dict__ = vars(self) | {"anchor": None, "_anchor_at_fit": None, "_history": history}
        return alone

    def _margin(self, gain: np.ndarray, X: Any, rows: np.ndarray, weights: np.ndarray) -> float:
        if self.flip_budget is None:
            return margins.automatic(gain, weights[rows])
        old = chain.positions(chain.decisions(self._history, X, rows), self.classes_)
        # A row whose old class is gone must flip, whatever the margin.
        from_old = np.where(old >= 0, gain[np.arange(len(old)), old], gain.max())
        return margins.within_budget(from_old, self.flip_budget)

    def _scores_of(self, k: int, X: Any, rows: np.ndarray) -> np.ndarray:
        member, scores = self.estimators_[k], np.zeros((len(rows), len(self.classes_)))
        if not hasattr(member, "predict_proba"):
            voted = encode(np.ravel(member.predict(take_rows(X, rows))), self.classes_)
            return np.eye(len(self.classes_))[voted]
        scores[:, encode(self._seen[k], self.classes_)] = member.predict_proba(take_rows(X, rows))
        if not np.isfinite(scores).all():
            raise ValueError("The estimator's predict_proba returned NaN or infinite values.")
        return scores

    def _scores(self, X: Any, rows: np.ndarray) -> np.ndarray:
        return np.mean([self._scores_of(k, X, rows) for k in range(len(self.estimators_))], axis=0)

    def _options(self, X: Any, rows: np.ndarray) -> chain.Options:
        p, rule = self._scores(X, rows), stored_rule(self._rule)
        near = margins.gains(p, rule) <= self.margin_
        return chain.Options(self.classes_, rule.decide_for_mean(p.T), near)


class _Named:
    """Prints as an anchor's class, since its own text would hold the whole chain."""

    def __init__(self, anchor: Any) -> None:
        self.name = getattr(anchor, "__name__", type(anchor).__name__)

    def __repr__(self) -> str:
        return f"<{self.name}>"


def _spread(rows: np.ndarray, at_most: int) -> np.ndarray:
    """Return some of the rows, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), at_most)).astype(int)]


def _new_rows(is_new: Any, X: Any, n_rows: int) -> np.ndarray:
    if is_new is None:
        return np.arange(n_rows)
    shared_index(n_rows, "X", X=X, is_new=is_new)
    if np.asarray(is_new).dtype != bool or not np.any(is_new):
        raise ValueError("is_new must be true or false for each row, and true for some.")
    return np.flatnonzero(is_new)


def _routed(estimator: Any, name: str) -> str:
    """Address ``sample_weight`` to the last step of any pipelines."""
    steps = []
    while name == "sample_weight" and isinstance(estimator, Pipeline):
        step, estimator = estimator.steps[-1]
        steps.append(step)
    return name if get_config()["enable_metadata_routing"] else "__".join([*steps, name])
