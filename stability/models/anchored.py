"""Retrain any model, and move a score only where the new fits clearly disagree with it.

A fitted model never consults its ``anchor`` parameter. It reads ``_history``: the earlier versions
that it keeps, newest first, each stripped of its own anchor and history. The last may be plain.
A pickle holds ``_anchor_copy`` in the parameter's place, if that is still ``_anchor_at_fit``.
"""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from stability.asking import anchors, own_rules
from stability.asking.model import AskedModel
from stability.asking.rules import Rule, stored_rule
from stability.asking.traits import Traits
from stability.checks import cautions
from stability.checks.alignment import count_rows, shared_index
from stability.checks.arguments import check_count, check_number
from stability.checks.labels import encode, positions, require_one_spelling
from stability.fitting.problem import Problem
from stability.models.chain import (
    budget,
    copies,
    deciding,
    margins,
    old_decisions,
    plain,
    stored,
    versions,
    wrapped,
)
from stability.models.chain.copies import Copies
from stability.models.chain.plain import PlainVersion
from stability.models.chain.versions import Served
from stability.models.wrapping import Members, Wrapper

#: The rows are cut into so many folds, and a member is fitted without each.
N_FOLDS = 3
#: So many held-out rows fix the automatic margin well enough, and more would slow the fit.
N_JUDGED_ROWS = 2000
#: So many rows show whether an anchor works, and whether a model decides by its probabilities.
N_PROBED_ROWS = 200
#: The version that `explain` names for a stored score that stands.
STORED = -1


class AnchoredClassifier(Wrapper):
    """Retrain a classifier, but keep each deployed score unless the new estimate is far from it.

    It fits three copies of your model, each without a third of the rows. Their mean probability is
    a row's *estimate*. The row keeps its old score while that is inside a band around the estimate,
    and otherwise moves to the band's edge, as in `hold_scores`. The old scores come from earlier
    versions, a few of which it keeps, or from ``previous``.

    Read more in :doc:`the guide to a monthly retrain </retraining>`.

    Parameters
    ----------
    estimator : scikit-learn-compatible classifier
        Your own kind of model, which is copied. Put any preparation in a Pipeline inside it.
    anchor : fitted classifier or callable, optional
        The deployed model: an earlier ``AnchoredClassifier``, any other classifier, a native
        Booster, or a function from rows to labels or probabilities. It gets its own columns.
        A model is copied, and never refitted, even by ``clone``. A function is not, so do not
        change what it reads. It is pickled with all that it reads, which may not be a table.
        If an anchor gives only labels, a score moves from its estimate only
        as far as it must to keep the label, and never out of its band.
    margin : float or "auto"
        Sets the band's width. At any threshold t, a decision stands while the estimate is within
        ``margin × 2t(1 − t)`` of t. ``"auto"`` is at most 0.5. It is narrower where many rows are
        close calls, and where the scores have drifted one way since the oldest version.
    flip_budget : float, optional
        Instead, take the narrowest margin that is estimated to flip at most this share of rows,
        whatever their weights. The estimate tends to be too high, unless the rows to come have
        drifted. If dropping an old version would alone break the budget, it is kept.
    threshold : float, optional
        `predict` selects the positive class where its score is at least this. By default it is the
        estimator's own threshold, fixed or tuned, or else the anchor's. A new threshold applies to
        the old scores, so it takes full effect at once.
    positive : label, optional
        The class that the threshold selects. By default it is the anchor's, or the second of two.
    max_history : int or None
        Keep so many earlier versions: the first, and the latest. None keeps them all.
    n_jobs : int, optional
        Workers for the fits.
    random_state : int, optional
        The seed of the folds and of the copies.

    Attributes
    ----------
    margin_ : float
        The margin in use.
    estimators_ : list
        The fitted copies.
    version_ : int
        One more than the anchor's. An ordinary model, or a model with no anchor, is version 0.
    versions_ : dict
        The fitted models of each version that is kept, this one included, by its number.
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.

    See Also
    --------
    hold_scores : Needs only stored scores and one ordinary model.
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
    #: A version stored by release 0.1 lacks this. It holds decisions, and so keeps its own.
    _holds_scores = False

    def __init__(
        self,
        estimator: Any,
        *,
        anchor: Any = None,
        margin: float | str = "auto",
        flip_budget: float | None = None,
        threshold: float | None = None,
        positive: Any = None,
        max_history: int | None = 4,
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
        judged = _new_rows(is_new, problem.X)
        if self.flip_budget is None:
            judged = _spread(judged, N_JUDGED_ROWS)
        chain = wrapped.flat_chain(self.anchor)
        rule = deciding.rule(self, own_rules.fixed_threshold(self.estimator), classes)
        history, warnings = self._earlier_versions(chain, problem, rule)

        members = self._fit_members(problem, partial(problem.sampler.folds, N_FOLDS), params)
        self._rule = vars(self._rule_of(members, problem))
        self.estimators_ = members.models
        self.classes_ = classes
        self.version_ = len(history) if chain is None else chain.version_ + 1
        self._seen = members.classes
        self._holds_scores = True
        self._history = versions.shortened(history, self.max_history)
        self._anchor_at_fit = self.anchor
        self._anchor_copy = history[0].model if chain is None and history else chain

        if self.margin != "auto":
            self.margin_ = float(self.margin)
        else:
            table = self._own_columns(problem.X)
            estimates, judged = self._copies.held_out(table, members.fits, judged)
            if self.flip_budget is None:
                weights = params.get("sample_weight")
                self.margin_ = self._automatic_margin(estimates, problem, judged, weights)
            else:
                warnings += self._spend(self.flip_budget, estimates, problem.X, judged, history)
        cautions.announce(warnings + members.warnings)
        return self

    def predict(self, X: Any, *, previous: Any = None) -> np.ndarray:
        """Return the rule's decisions on the held scores: the likeliest class, or the threshold's.

        Parameters
        ----------
        X : table or array
            The rows.
        previous : array-like, optional
            Their stored scores, as for `predict_proba`, or their stored decisions. A decision
            stands unless another class is better by more than the margin.

        Returns
        -------
        ndarray
            The labels.
        """
        X = self._own_columns(X)
        own = self._own_estimates(X)
        rule = own.rule
        if previous is None or not stored.are_decisions(previous, self.classes_, rule.positive):
            return self.classes_[rule.decide(self._held(own, X, previous).scores.T)]
        shared_index(count_rows(X, "X"), "X", X=X, previous=previous)
        labels = stored.decisions(previous, [self, *self._history])
        old = positions(labels, self.classes_)
        decided = old_decisions.kept_or_best(own.scores, old, rule, self.margin_)
        new_rows = np.flatnonzero(pd.isna(labels))
        if len(new_rows):
            decided[new_rows] = rule.decide(self._served(own, X, new_rows).scores.T)
        return self.classes_[decided]

    def predict_proba(self, X: Any, *, previous: Any = None) -> np.ndarray:
        """Return the held scores, which `predict` follows on every row.

        Parameters
        ----------
        X : table or array
            The rows.
        previous : array-like, optional
            Their stored scores: a column for each class, or with two classes only the positive
            one's. Earlier versions are consulted only for a row whose score is missing.

        Returns
        -------
        ndarray
            Rows × classes.
        """
        X = self._own_columns(X)
        return self._held(self._own_estimates(X), X, previous).scores

    def estimate_proba(self, X: Any) -> np.ndarray:
        """Return the new copies' mean probabilities, unheld, as rows × classes.

        If the estimator gives no probabilities, these are the copies' votes.
        """
        return self._own_estimates(self._own_columns(X)).scores

    def explain(self, X: Any, *, previous: Any = None) -> pd.DataFrame:
        """Say which version set each row's score. Its models are ``versions_[version]``.

        Parameters
        ----------
        X : table or array
            The rows.
        previous : array-like, optional
            Their stored scores, as for `predict_proba`. Where one stands, the version is −1.

        Returns
        -------
        DataFrame
            For each row: its ``decision``; its held ``score``; the newest copies' ``estimate``;
            and the last ``version`` that moved the score. The scores are the positive class's, or
            if there is none the decided class's.

        Examples
        --------
        >>> from sklearn.datasets import load_breast_cancer
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = load_breast_cancer(return_X_y=True)
        >>> deployed = GaussianNB().fit(X[:300], y[:300])
        >>> successor = AnchoredClassifier(GaussianNB(), anchor=deployed, random_state=0).fit(X, y)
        >>> kept = successor.explain(X).query("version == 0")
        >>> bool((kept["score"] == deployed.predict_proba(X)[kept.index, 1]).all())
        True
        """
        X = self._own_columns(X)
        own = self._own_estimates(X)
        rows = np.arange(len(own.scores))
        served = self._held(own, X, previous)
        decided = own.rule.decide(served.scores.T)
        shown = decided if own.rule.positive is None else own.rule.positive
        columns = {
            "decision": self.classes_[decided],
            "score": served.scores[rows, shown],
            "estimate": own.scores[rows, shown],
            "version": served.set_by,
        }
        return pd.DataFrame(columns, shared_index(len(rows), "X", X=X))

    @property
    def versions_(self) -> dict[int, list[Any]]:
        """The fitted models of each version that is kept, by its number."""
        check_is_fitted(self, "classes_")
        kept = [*reversed(self._history), self]
        return {version.version_: version.estimators_ for version in kept}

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
        # Each anchor holds the one before it, so the parameter itself would grow without end.
        state = dict(super().__getstate__())
        anchor_at_fit = state.pop("_anchor_at_fit", None)
        anchor_copy = state.pop("_anchor_copy", None)
        if self.anchor is not None and self.anchor is anchor_at_fit:
            state["anchor"] = state["_anchor_at_fit"] = anchor_copy
        else:  # a wrapper keeps an unfitted copy of us beside the fitted one
            state["anchor"] = wrapped.flat_chain(self.anchor) or self.anchor
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._anchor_copy = state.get("_anchor_at_fit")
        if "_history" in state and "version_" not in state:
            self._number_versions()

    def _number_versions(self) -> None:
        """Migrate a chain that release 0.1 stored, which read a plain anchor's labels."""
        chain = [self, *self._history]
        for number, version in enumerate(reversed(chain)):
            if isinstance(version, AnchoredClassifier):
                version.version_ = number
        if not isinstance(chain[-1], AnchoredClassifier):
            columns = getattr(chain[-2], "feature_names_in_", None)
            first = PlainVersion(chain[-1], chain[-2].classes_, columns, None, gives_scores=False)
            self._history = [*self._history[:-1], first]

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        shown = self._alone([])
        shown.anchor = None if self.anchor is None else _Named(self.anchor)
        return BaseEstimator.__repr__(shown, N_CHAR_MAX)

    @property
    def _traits(self) -> Traits:
        if hasattr(self, "classes_"):
            threshold = self._fitted_threshold()
        else:
            threshold = deciding.threshold(self, own_rules.fixed_threshold(self.estimator))
        return Traits(
            never_refitted=("anchor",),
            leaves_rows_out=True,
            takes_groups=True,
            holds_scores=True,
            threshold=threshold,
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
        anchors.require_anchor(self.anchor, self, "Stored scores go to predict, as previous.")

    def _rule_of(self, members: Members, problem: Problem) -> Rule:
        """Return the rule, now that the members have tuned any threshold of their own."""
        classes = problem.test_rows.classes
        own = own_rules.fixed_threshold(self.estimator) or own_rules.mean_threshold(members.models)
        rule = deciding.rule(self, own, classes)
        first = AskedModel(members.models[0], copies.NAME, trained_on=members.classes[0])
        rows = _spread(members.fits[0].train, N_PROBED_ROWS)
        deciding.require_no_hidden_rule(first, rule, problem.X, rows, classes)
        return rule

    def _earlier_versions(self, chain: Any, problem: Problem, rule: Rule) -> tuple[list, list[str]]:
        """List them, as copies that a later refit cannot change. Warn of any that is unusable."""
        if self.anchor is None:
            return [], []
        classes = problem.test_rows.classes
        rows = _spread(np.arange(len(problem.y)), N_PROBED_ROWS)
        if chain is not None:
            require_one_spelling({"the anchor": chain.classes_, "y": classes})
            return versions.still_usable([chain._alone([]), *chain._history], problem.X, rows)
        if self.max_history is not None:
            wrapped.require_no_nesting(self.anchor)
        model = anchors.kept_copy(self.anchor)
        columns = getattr(self, "feature_names_in_", None)
        gives_scores = plain.gives_scores(model, problem, rows, rule)
        return [PlainVersion(model, classes, columns, rule.positive, gives_scores)], []

    def _alone(self, history: list[Any]) -> Self:
        """Return a copy that shares these members, and has only a flat list of earlier versions."""
        alone = object.__new__(type(self))
        no_anchor = dict.fromkeys(["anchor", "_anchor_at_fit", "_anchor_copy"])
        alone.__dict__ = vars(self) | no_anchor | {"_history": history}
        return alone

    def _automatic_margin(
        self, estimates: np.ndarray, problem: Problem, rows: np.ndarray, weights: Any
    ) -> float:
        weights = np.ones(len(rows)) if weights is None else np.asarray(weights, float)[rows]
        oldest = None
        if self._history:
            oldest = self._history[-1]._estimates(problem.X, rows).scores_of(self.classes_)
        y = encode(problem.y[rows], self.classes_)
        return margins.automatic(estimates, y, oldest, weights)

    def _spend(
        self, share: float, estimates: np.ndarray, X: Any, rows: np.ndarray, history: list[Any]
    ) -> list[str]:
        """Set the margin. Keep the whole history, and say so, if a shorter one flips too many."""
        own = self._as_served(estimates)
        deployed = versions.read(history, X, rows) or own
        shortened = versions.read(self._history, X, rows) or own
        spending = budget.spend(share, own, deployed, shortened)
        self.margin_ = spending.margin
        if not spending.needs_whole_history:
            return []
        self._history = history
        return [
            "Dropping an old version would alone flip more rows than flip_budget allows, so all "
            f"{len(history)} earlier versions are kept, beyond max_history."
        ]

    @property
    def _copies(self) -> Copies:
        return Copies(self.estimators_, self._seen, self.classes_)

    def _estimates(self, X: Any, rows: np.ndarray) -> Served:
        """Return what we make of some rows as an earlier version, which may take fewer columns."""
        return self._as_served(self._copies.mean(self._own_columns(X), rows))

    def _own_estimates(self, X: Any) -> Served:
        return self._as_served(self._copies.mean_of_all(X))

    def _as_served(self, scores: np.ndarray) -> Served:
        set_by = np.full(len(scores), self.version_)
        return Served(self.classes_, scores, set_by, stored_rule(self._rule))

    def _served(self, own: Served, X: Any, rows: np.ndarray) -> Served:
        """Hold some of our estimates to what the earlier versions serve."""
        return versions.served_by(self, own.at(rows), versions.read(self._history, X, rows))

    def _held(self, own: Served, X: Any, previous: Any) -> Served:
        """Hold all our estimates: to a row's stored score, or else to the earlier versions'."""
        if previous is None:
            return self._served(own, X, np.arange(len(own.scores)))
        shared_index(len(own.scores), "X", X=X, previous=previous)
        scores = stored.scores(previous, own.scores, self.classes_, own.rule.positive)
        old = own._replace(scores=scores, set_by=np.full(len(scores), STORED))
        held = versions.served_by(self, own, old)
        new_rows = np.flatnonzero(~old.is_scored)
        if len(new_rows):
            by_history = self._served(own, X, new_rows)
            held.scores[new_rows] = by_history.scores
            held.set_by[new_rows] = by_history.set_by
        return held


class _Named:
    """Prints as an anchor's class, since its own text would hold the whole chain."""

    def __init__(self, anchor: Any) -> None:
        self.name = getattr(anchor, "__name__", type(anchor).__name__)

    def __repr__(self) -> str:
        return f"<{self.name}>"


def _spread(rows: np.ndarray, at_most: int) -> np.ndarray:
    """Return some of the rows, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), at_most)).astype(int)]


def _new_rows(is_new: Any, X: Any) -> np.ndarray:
    n_rows = count_rows(X, "X")
    if is_new is None:
        return np.arange(n_rows)
    shared_index(n_rows, "X", X=X, is_new=is_new)
    if np.asarray(is_new).dtype != bool or not np.any(is_new):
        raise ValueError("is_new must be true or false for each row, and true for some.")
    return np.flatnonzero(is_new)
