"""Rungs 3 and 4 of the ladder: averaging over seeds, and bagging."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from stability.asking.seeding import seeded_clone, spawn_seeds

MAX_REDRAWS = 100


class AveragingClassifier(ClassifierMixin, BaseEstimator):
    """The mean probability of several refits, each with its own seed.

    With ``bootstrap``, each member also gets its own resample of the training rows. Keywords of
    `fit`, such as validation rows, reach every member unchanged, which scikit-learn's bagging
    does not allow. The first member takes ``random_state`` itself, so comparisons with a single
    model of the same seed are paired.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        n_members: int = 5,
        bootstrap: bool = False,
        random_state: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_members = n_members
        self.bootstrap = bootstrap
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, **fit_params: Any) -> Self:
        """Fit every member."""
        self.members_ = []
        for seed in [self.random_state, *spawn_seeds(self.n_members - 1, self.random_state)]:
            rows = _bootstrap_rows(y, seed) if self.bootstrap else slice(None)
            member = seeded_clone(self.estimator, seed)
            self.members_.append(member.fit(X[rows], y[rows], **fit_params))
        self.classes_ = np.unique(np.concatenate([member.classes_ for member in self.members_]))
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the members' mean probabilities; a class that one never saw counts as zero."""
        total = np.zeros((len(X), len(self.classes_)))
        for member in self.members_:
            total[:, np.searchsorted(self.classes_, member.classes_)] += member.predict_proba(X)
        return total / len(self.members_)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the label with the highest mean probability."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def _bootstrap_rows(y: np.ndarray, seed: int) -> np.ndarray:
    """Draw rows with replacement, again if they hold a single class."""
    rng = np.random.default_rng([seed, 2])  # a stream apart from the member's own
    for _ in range(MAX_REDRAWS):
        rows = rng.integers(len(y), size=len(y))
        if (y[rows] != y[rows[0]]).any():
            return rows
    raise ValueError("y has one class; at least two are needed.")
