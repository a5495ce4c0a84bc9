"""Retrain any model, and change a decision only where the change is worth it.

A fitted model never consults its ``anchor`` parameter. It reads ``_history``: the earlier versions,
newest first, each stripped of its own anchor and history, and then perhaps one plain model.
``_anchor_at_fit`` shows whether the parameter still is that history, to pickle it only once.
"""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from stability.asking import anchors, own_rules
from stability.asking.model import AskedModel
from stability.asking.rules import Likeliest, Rule, stored_rule
from stability.asking.traits import OwnThreshold, Traits
from stability.checks import cautions
from stability.checks.alignment import count_rows, shared_index
from stability.checks.arguments import check_count, check_number
from stability.checks.labels import encode, positions
from stability.fitting.problem import Problem
from stability.fitting.splits import Fit
from stability.models import chain, margins
from stability.models.wrapping import Members, Wrapper

#: The rows are cut into folds so many times, and a member is fitted without each fold.
N_CUTS, N_FOLDS = 2, 3
#: So many held-out rows fix the automatic margin well enough, and more would slow the fit.
N_JUDGED_ROWS = 2000
#: So many rows show whether an anchor works, and whether a model decides by its probabilities.
N_PROBED_ROWS = 200


class AnchoredClassifier(Wrapper):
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
        The deployed model: an earlier ``AnchoredClassifier``, any other classifier, a native
        Booster, or a function from rows to labels or probabilities. It gets its own columns.
        It is never refitted or changed, even by ``clone``.
    margin : float or "auto"
        By how much the best class's probability must beat the old decision's. ``"auto"`` is narrow
        where many rows are close calls, and up to 0.5 where few are.
    flip_budget : float, optional
        Instead, take the narrowest margin that is estimated to flip at most this share of rows,
        whatever their weights.
        The estimate tends to be too high, unless the rows to come have drifted.
    threshold : float, optional
        Select the positive class where its probability is at least this, t. The old decision then
        stands within ``margin × 2t(1 − t)`` of it. By default it is the estimator's own threshold,
        fixed or tuned, or else the anchor's. It also applies to an anchor that has none.
    positive : label, optional
        The class that the threshold selects. By default it is the anchor's, or the second of two.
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

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True, "is_new": True}
    #: Whether a plain anchor's decisions are our rule applied to its scores, and not its labels.
    _reads_anchors_scores = False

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
        problem = self._problem(X, y, groups)
        classes = problem.test_rows.classes
        history = self._earlier_versions()
        judged = _new_rows(is_new, problem.X)
        if self.flip_budget is None:
            judged = _spread(judged, N_JUDGED_ROWS)
        rule = self._rule_with(own_rules.fixed_threshold(self.estimator), classes)
        opinion = _opinion_of(history, problem, rule)

        def plan() -> list[Fit]:
            return [fit for _ in range(N_CUTS) for fit in problem.sampler.folds(N_FOLDS)]

        members = self._fit_members(problem, plan, params)
        rule = self._rule_of(members, problem)
        self.estimators_ = members.models
        self.classes_ = classes
        self._seen = members.classes
        self._rule = vars(rule)
        self._history = history
        self._anchor_at_fit = self.anchor
        self._reads_anchors_scores = _needs_our_rule(self.anchor, opinion, rule)

        if self.margin != "auto":
            self.margin_ = float(self.margin)
        else:
            gains = margins.gains(self._held_out_scores(members.fits, problem.X, judged), rule)
            weights = params.get("sample_weight")
            self.margin_ = self._margin(gains, problem.X, judged, weights)
        cautions.announce(members.warnings)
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
        X = self._own_columns(X)
        rows = np.arange(count_rows(X, "X"))
        if previous is None:
            return self._decisions(X, rows)
        shared_index(len(rows), "X", X=X, previous=previous)
        stored = np.asarray(previous, dtype=object).reshape(len(rows))
        is_stored = ~pd.isna(stored)
        labels = np.empty(len(rows), self.classes_.dtype)
        if is_stored.any():
            _require_known(stored[is_stored], [self, *self._history])
            options = self._options(X, rows[is_stored])
            labels[is_stored] = options.choose(slice(None), stored[is_stored])
        if not is_stored.all():
            labels[~is_stored] = self._decisions(X, rows[~is_stored])
        return labels

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the new copies' mean probabilities, as rows × classes.

        They owe nothing to the anchor. So on a close call, `predict` may give a class that is not
        the likeliest here: use `predict` for decisions. Without probabilities, these are votes.
        """
        X = self._own_columns(X)
        return self._scores(X, np.arange(count_rows(X, "X")))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and the estimator's, but never the anchor's own."""
        parameters = super().get_params(deep=False)
        if deep and hasattr(self.estimator, "get_params"):
            parameters |= {f"estimator__{k}": v for k, v in self.estimator.get_params().items()}
        return parameters

    def __sklearn_clone__(self) -> Self:
        # scikit-learn's own would replace the anchor with an unfitted copy.
        copy = Wrapper.__sklearn_clone__(self._alone([]))
        copy.anchor = self.anchor
        return copy

    def __getstate__(self) -> dict[str, Any]:
        # Each anchor holds the one before it, which would nest a long chain too deeply to pickle.
        state = dict(super().__getstate__())
        anchor_at_fit = state.pop("_anchor_at_fit", None)
        if self.anchor is not None and self.anchor is anchor_at_fit:
            latest, *older = self._history
            if isinstance(latest, AnchoredClassifier):
                latest = latest._alone(older)
            state["anchor"] = state["_anchor_at_fit"] = latest
        return state

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        shown = self._alone([])
        shown.anchor = None if self.anchor is None else _Named(self.anchor)
        return BaseEstimator.__repr__(shown, N_CHAR_MAX)

    @property
    def _traits(self) -> Traits:
        return Traits(
            never_refitted=("anchor",),
            leaves_rows_out=True,
            takes_groups=True,
            keeps_old_decisions=True,
            threshold=self._fitted_threshold()
            if hasattr(self, "classes_")
            else self._threshold_given(own_rules.fixed_threshold(self.estimator)),
        )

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
        anchors.require_anchor(self.anchor, self, "Stored decisions go to predict, as previous.")

    def _threshold_given(self, estimators_own: OwnThreshold | None) -> OwnThreshold | None:
        """Return our threshold, or else the estimator's, or else the anchor's."""
        carried = estimators_own or own_rules.threshold_in_use(self.anchor)
        if self.threshold is None:
            return carried
        if self.positive is None and carried is not None:
            return carried._replace(value=self.threshold)
        return OwnThreshold(self.threshold, self.positive)

    def _rule_with(self, estimators_own: OwnThreshold | None, classes: np.ndarray) -> Rule:
        own = self._threshold_given(estimators_own)
        if own is None:
            return own_rules.rule_for(self.estimator, classes, self.positive, None, None)
        return own_rules.rule_for(self.estimator, classes, own.label, own.value, None)

    def _rule_of(self, members: Members, problem: Problem) -> Rule:
        """Return the rule, now that the members have tuned any threshold of their own."""
        classes = problem.test_rows.classes
        own = own_rules.fixed_threshold(self.estimator) or own_rules.mean_threshold(members.models)
        rule = self._rule_with(own, classes)
        first = AskedModel(members.models[0], "The estimator", trained_on=members.classes[0])
        if isinstance(rule, Likeliest) and first.has_probabilities:
            rows = _probed_rows(problem)
            labels = first.decisions(problem.X, rows, classes)
            if rule.overrules(labels, first.scores(problem.X, rows, classes).T):
                raise ValueError(
                    "The estimator's labels are not its most probable classes, and its rule cannot "
                    "be read. AnchoredClassifier decides by probabilities, so pass threshold, or "
                    "wrap the estimator in CalibratedClassifierCV."
                )
        return rule

    def _earlier_versions(self) -> list[Any]:
        """List them, newest first, as copies that a later refit of the anchor cannot change."""
        anchor = self.anchor.estimator if isinstance(self.anchor, FrozenEstimator) else self.anchor
        if isinstance(anchor, AnchoredClassifier) and hasattr(anchor, "classes_"):
            return [anchor._alone([]), *anchor._history][: self.max_history]
        return [] if anchor is None else [anchors.kept_copy(anchor)]

    def _alone(self, history: list[Any]) -> Self:
        """Return a copy that shares these members, and has only a flat list of earlier versions."""
        alone = object.__new__(type(self))
        alone.__dict__ = vars(self) | {"anchor": None, "_anchor_at_fit": None, "_history": history}
        return alone

    def _held_out_scores(self, fits: list[Fit], X: Any, rows: np.ndarray) -> np.ndarray:
        """Average, for each row, the members that were not trained on it."""
        scores = np.zeros((count_rows(X, "X"), len(self.classes_)))
        for k, fit in enumerate(fits):
            unseen = np.setdiff1d(rows, fit.train)
            if unseen.size:
                # Each cut leaves a row out exactly once.
                scores[unseen] += self._scores_of(k, X, unseen) / N_CUTS
        return scores[rows]

    def _margin(self, gains: np.ndarray, X: Any, rows: np.ndarray, weights: Any) -> float:
        if self.flip_budget is None:
            weights = np.ones(len(rows)) if weights is None else np.asarray(weights, float)[rows]
            return margins.automatic(gains, weights)
        latest, *older = self._history
        if isinstance(latest, AnchoredClassifier):
            old_labels = latest._alone(older)._decisions(X, rows)
        else:
            old_labels = self._decisions_of_anchor(latest, X, rows)
        old = positions(old_labels, self.classes_)
        # A row whose old class is gone must flip, whatever the margin.
        from_old = np.where(old >= 0, gains[np.arange(len(old)), old], gains.max())
        return margins.within_budget(from_old, self.flip_budget)

    def _scores_of(self, k: int, X: Any, rows: np.ndarray) -> np.ndarray:
        member = AskedModel(self.estimators_[k], "The estimator", trained_on=self._seen[k])
        if member.has_probabilities:
            return member.scores(X, rows, self.classes_)
        return np.eye(len(self.classes_))[member.decisions(X, rows, self.classes_)]

    def _scores(self, X: Any, rows: np.ndarray) -> np.ndarray:
        X = self._own_columns(X)  # an earlier version may have had fewer
        return np.mean([self._scores_of(k, X, rows) for k in range(len(self.estimators_))], axis=0)

    def _options(self, X: Any, rows: np.ndarray) -> chain.Options:
        scores = self._scores(X, rows)
        rule = stored_rule(self._rule)
        near = margins.gains(scores, rule) <= self.margin_
        return chain.Options(self.classes_, rule.decide_for_mean(scores.T), near)

    def _decisions(self, X: Any, rows: np.ndarray) -> np.ndarray:
        versions = [self, *self._history]
        anchor = None if isinstance(versions[-1], AnchoredClassifier) else versions.pop()
        return chain.decisions(versions, anchor, X, rows)

    def _decisions_of_anchor(self, anchor: Any, X: Any, rows: np.ndarray) -> np.ndarray:
        asked = AskedModel(anchor, anchors.NAME)
        X = self._own_columns(X)
        if not self._reads_anchors_scores:
            return asked.labels(X, rows)
        rule = stored_rule(self._rule)
        scores = asked.scores(X, rows, self.classes_, rule.positive)
        return self.classes_[rule.decide(scores.T)]


class _Named:
    """Prints as an anchor's class, since its own text would hold the whole chain."""

    def __init__(self, anchor: Any) -> None:
        self.name = getattr(anchor, "__name__", type(anchor).__name__)

    def __repr__(self) -> str:
        return f"<{self.name}>"


def _spread(rows: np.ndarray, at_most: int) -> np.ndarray:
    """Return some of the rows, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), at_most)).astype(int)]


def _probed_rows(problem: Problem) -> np.ndarray:
    return _spread(np.arange(len(problem.y)), N_PROBED_ROWS)


def _new_rows(is_new: Any, X: Any) -> np.ndarray:
    n_rows = count_rows(X, "X")
    if is_new is None:
        return np.arange(n_rows)
    shared_index(n_rows, "X", X=X, is_new=is_new)
    if np.asarray(is_new).dtype != bool or not np.any(is_new):
        raise ValueError("is_new must be true or false for each row, and true for some.")
    return np.flatnonzero(is_new)


def _opinion_of(history: list[Any], problem: Problem, rule: Rule) -> anchors.Opinion | None:
    """Ask the latest version about some training rows, and refuse one that cannot be read."""
    if not history:
        return None
    classes = problem.test_rows.classes
    rows = _probed_rows(problem)
    opinion = anchors.opinion_of(history[0], problem.X, rows, classes, rule.positive)
    anchors.require_right_way_round(opinion, encode(problem.y[rows], classes), classes)
    return opinion


def _needs_our_rule(anchor: Any, opinion: anchors.Opinion | None, rule: Rule) -> bool:
    """Say whether the anchor's decisions are to be our rule applied to its scores.

    They are if it gives only scores, or if we have a threshold and it has none. An anchor that
    gives only labels, or has a threshold or an anchor of its own, decides for itself.
    """
    if opinion is None or opinion.probabilities is None:
        return False
    if opinion.labels is None:
        return True
    has_rule = own_rules.keeps_old_decisions(anchor) or own_rules.threshold_in_use(anchor)
    return not has_rule and not isinstance(rule, Likeliest)


def _require_known(labels: np.ndarray, versions: list[Any]) -> None:
    """Refuse a stored decision that no version could have made, since it is misspelt."""
    known = {label for version in versions for label in getattr(version, "classes_", ())}
    unknown = [label for label in pd.unique(labels) if label not in known]
    if unknown:
        raise ValueError(
            f"previous holds {unknown[0]!r}, which is not one of the classes, "
            f"{versions[0].classes_.tolist()}. Spell it as they do, or make it missing."
        )
