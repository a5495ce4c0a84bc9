"""Retrain any model, and move a score only where the new fits clearly disagree with it.

A fitted model never consults its ``anchor`` parameter. It reads ``_versions``: its own record, and
then the earlier ones that it keeps. A pickle holds ``_anchor_copy`` in the parameter's place, if
that is still ``_anchor_at_fit``.
"""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from stability.asking import anchors, own_rules
from stability.asking.model import AskedModel
from stability.asking.parts import Traits
from stability.asking.rules import Rule
from stability.asking.wrappers import scorer
from stability.checks import cautions
from stability.checks.answers import are_scores
from stability.checks.arguments import check_count, check_number
from stability.checks.labels import encode
from stability.checks.misreadings import require_one_spelling
from stability.checks.tables import count_rows, shared_index
from stability.fitting.problem import Problem
from stability.kinds import Column, Deployed, Estimator, Label, Scores, Seed, Table
from stability.models.chain import anchoring, margins, migrations, plain, serving
from stability.models.chain.plain import PlainVersion
from stability.models.chain.serving import Versions
from stability.models.chain.version import NAME, Served, Version
from stability.models.wrapping import Members, Wrapper

#: The rows are cut into so many folds, and a member is fitted without each.
N_FOLDS = 3
#: So many held-out rows fix the automatic margin well enough, and more would slow the fit.
N_JUDGED_ROWS = 2000
#: So many rows show whether an anchor works, and whether a model decides by its probabilities.
N_PROBED_ROWS = 200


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
        Keep so many earlier versions: the first, and the latest. None keeps them all. One keeps
        only the latest, which :ref:`restarts a chain <after-a-change>`.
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
    version_: int
    _versions: list[Any]

    def __init__(
        self,
        estimator: Estimator,
        *,
        anchor: Deployed | None = None,
        margin: float | str = "auto",
        flip_budget: float | None = None,
        threshold: float | None = None,
        positive: Label = None,
        max_history: int | None = 4,
        n_jobs: int | None = None,
        random_state: Seed = None,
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

    def fit(
        self,
        X: Table,
        y: Column,
        *,
        groups: Column | None = None,
        is_new: Column | None = None,
        **params: Any,
    ) -> Self:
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
            judged = _evenly_spaced(judged, N_JUDGED_ROWS)
        chain = _chain_in(self.anchor)
        history = self._earlier_versions(chain, problem)

        members = self._fit_members(problem, partial(problem.sampler.folds, N_FOLDS), params)
        version = Version(
            number=len(history) if chain is None else chain.version_ + 1,
            models=members.models,
            seen=members.classes,
            classes_=classes,
            columns=getattr(self, "feature_names_in_", None),
            rule=self._rule_of(members, problem),
            margin=0,
        )
        kept = anchoring.shortened(history, self.max_history)
        warnings = members.warnings
        if self.margin != "auto":
            margin = float(self.margin)
        else:
            own, judged = version.held_out(problem.X, members.fits, judged)
            if self.flip_budget is None:
                margin = _automatic_margin(own, kept, problem, judged, params.get("sample_weight"))
            else:
                margin, needs_all = _budgeted_margin(
                    self.flip_budget, own, history, kept, problem.X, judged
                )
                if needs_all:
                    kept = history
                    warnings.append(
                        "Dropping an old version would alone flip more rows than flip_budget "
                        f"allows, so all {len(history)} earlier versions are kept, beyond "
                        "max_history."
                    )

        self.estimators_ = version.models
        self.classes_ = classes
        self.version_ = version.number
        self.margin_ = margin
        self._versions = [replace(version, margin=margin), *kept]
        self._anchor_at_fit = self.anchor
        self._anchor_copy = history[0].models[0] if chain is None and history else chain
        cautions.announce(warnings)
        return self

    def predict(self, X: Table, *, previous: Scores | None = None) -> np.ndarray:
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
        X, own = self._estimated(X, previous)
        if previous is None or are_scores(previous, "previous", self.classes_):
            return self.classes_[serving.held_scores(self._versions, X, own, previous).decisions]
        return self.classes_[serving.held_decisions(self._versions, X, own, previous)]

    def predict_proba(self, X: Table, *, previous: Scores | None = None) -> np.ndarray:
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
        X, own = self._estimated(X, previous)
        return serving.held_scores(self._versions, X, own, previous).scores

    def estimate_proba(self, X: Table) -> np.ndarray:
        """Return the new copies' mean probabilities, unheld, as rows × classes.

        If the estimator gives no probabilities, these are the copies' votes.
        """
        _, own = self._estimated(X, previous=None)
        return own.scores

    def explain(self, X: Table, *, previous: Scores | None = None) -> pd.DataFrame:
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
        X, own = self._estimated(X, previous)
        rows = np.arange(len(own.scores))
        served = serving.held_scores(self._versions, X, own, previous)
        decided = served.decisions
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
        return {version.number: version.models for version in reversed(self._versions)}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and the estimator's, but never the anchor's own."""
        parameters = super().get_params(deep=False)
        if deep and hasattr(self.estimator, "get_params"):
            parameters |= {f"estimator__{k}": v for k, v in self.estimator.get_params().items()}
        return parameters

    def __sklearn_clone__(self) -> Self:
        # scikit-learn's own would replace the anchor with an unfitted copy.
        copy = Wrapper.__sklearn_clone__(self._with_anchor(None))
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
            state["anchor"] = _chain_in(self.anchor) or self.anchor
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_history" in state:
            migrations.add_versions(state, AnchoredClassifier)
        super().__setstate__(state)
        self._anchor_copy = state.get("_anchor_at_fit")

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        shown = self._with_anchor(None if self.anchor is None else _Named(self.anchor))
        return BaseEstimator.__repr__(shown, N_CHAR_MAX)

    def _with_anchor(self, anchor: object) -> Self:
        """Return a copy that shares these versions, and does not lead back through every anchor."""
        copy = object.__new__(type(self))
        copy.__dict__ = vars(self) | {
            "anchor": anchor,
            "_anchor_at_fit": None,
            "_anchor_copy": None,
        }
        return copy

    @property
    def _traits(self) -> Traits:
        traits = Traits(
            never_refitted=("anchor",), leaves_rows_out=True, takes_groups=True, holds_scores=True
        )
        if not hasattr(self, "classes_"):
            own = own_rules.fixed_threshold(self.estimator)
            return traits._replace(threshold=anchoring.threshold(self, own))
        rule = self._versions[0].rule
        return traits._replace(held_by=rule, threshold=own_rules.of_rule(rule, self.classes_))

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
        rule = anchoring.rule(self, own, classes)
        first = AskedModel(members.models[0], NAME, trained_on=members.classes[0])
        rows = _evenly_spaced(members.fits[0].train, N_PROBED_ROWS)
        anchoring.require_no_hidden_rule(first, rule, problem.X, rows, classes)
        return rule

    def _earlier_versions(self, chain: "AnchoredClassifier | None", problem: Problem) -> Versions:
        """List those that can be used, as copies that a later refit cannot change."""
        classes = problem.test_rows.classes
        rule = anchoring.rule(self, own_rules.fixed_threshold(self.estimator), classes)
        if self.anchor is None:
            return []
        rows = _evenly_spaced(np.arange(len(problem.y)), N_PROBED_ROWS)
        if chain is not None:
            require_one_spelling({"the anchor": chain.classes_, "y": classes})
            return anchoring.still_usable(chain._versions, problem.X, rows)

        if self.max_history is not None:
            anchoring.require_no_nesting(self.anchor)
        model = anchors.kept_copy(self.anchor)
        rows = plain.accepted_or_all(model, problem.X, rows)
        y = encode(problem.y[rows], classes)
        opinion = anchors.opinion_of(model, problem.X, rows, y, classes, rule)
        columns = getattr(self, "feature_names_in_", None)
        return [PlainVersion(model, classes, columns, rule.positive, not opinion.are_labels)]

    def _estimated(self, X: Table, previous: Scores | None) -> tuple[Table, Served]:
        """Check some rows, and return them with this version's own estimates."""
        X = self._own_columns(X)
        shared_index(count_rows(X, "X"), "X", X=X, previous=previous)
        return X, self._versions[0].estimates_of_all(X)


class _Named:
    """Prints as an anchor's class, since its own text would hold the whole chain."""

    def __init__(self, anchor: Deployed) -> None:
        self.name = getattr(anchor, "__name__", type(anchor).__name__)

    def __repr__(self) -> str:
        return f"<{self.name}>"


def _chain_in(anchor: object) -> AnchoredClassifier | None:
    """Return a copy of the chain whose scores an anchor gives, at the anchor's threshold.

    Taken for a plain model, a wrapped chain would nest deeper each month.
    """
    chain = scorer(anchor)
    if not anchoring.is_chain(chain):
        return None
    copy = chain._with_anchor(None)
    own = own_rules.threshold_in_use(anchor)
    if own is not None and own != own_rules.threshold_in_use(chain):
        newest, *earlier = chain._versions
        rule = own_rules.rule_for(chain, chain.classes_, own.label, own.value, None)
        copy._versions = [replace(newest, rule=rule), *earlier]
    return copy


def _automatic_margin(
    own: Served, kept: Versions, problem: Problem, rows: np.ndarray, weights: Column | None
) -> float:
    weights = np.ones(len(rows)) if weights is None else np.asarray(weights, float)[rows]
    oldest = kept[-1].estimates(problem.X, rows).scores_of(own.classes) if kept else None
    return margins.automatic(own.scores, encode(problem.y[rows], own.classes), oldest, weights)


def _budgeted_margin(
    budget: float, own: Served, history: Versions, kept: Versions, X: Table, rows: np.ndarray
) -> margins.Budgeted:
    if not history:  # every version has been dropped
        return margins.within_budget(budget, own, deployed=own, shortened=own)
    deployed = serving.served(history, X, rows)
    shortened = deployed if len(kept) == len(history) else serving.served(kept, X, rows)
    return margins.within_budget(budget, own, deployed, shortened)


def _evenly_spaced(rows: np.ndarray, at_most: int) -> np.ndarray:
    """Return some of the rows, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), at_most)).astype(int)]


def _new_rows(is_new: Column | None, X: Table) -> np.ndarray:
    n_rows = count_rows(X, "X")
    if is_new is None:
        return np.arange(n_rows)
    shared_index(n_rows, "X", X=X, is_new=is_new)
    is_new = np.asarray(is_new)
    if is_new.dtype != bool or not is_new.any():
        raise ValueError("is_new must be true or false for each row, and true for some.")
    return np.flatnonzero(is_new)
