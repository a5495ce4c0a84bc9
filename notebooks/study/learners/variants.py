"""The ladder experiment's own estimators: the recipe less an ingredient, and a model's update."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from stability.asking.seeding import seeded_clone
from stability.models.panel import Recipe
from stability.models.stable import StableClassifier

ANCHOR_WEIGHTS = (0, 0.25, 0.5, 0.75, 1)


class Ablated(StableClassifier):
    """`StableClassifier` with some of the recipe's constants changed."""

    def __init__(self, *, changes: dict[str, Any], random_state: int | None = None) -> None:
        super().__init__(random_state=random_state)
        self.changes = changes

    def _recipe(self) -> Recipe:
        return Recipe(**self.changes)


class Update(ClassifierMixin, BaseEstimator):
    """Deploy a model on the first half of the rows. Then fit its successors on all of them."""

    def __init__(self, estimator: Any, random_state: int = 0) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit the deployed model, the same kind afresh, and one anchored model for each weight."""
        half, new_seed = slice(len(y) // 2), self.random_state ^ 1
        self.deployed_ = seeded_clone(self.estimator, self.random_state).fit(X[half], y[half])
        anchored = (
            StableClassifier(anchor=self.deployed_, anchor_weight=w) for w in ANCHOR_WEIGHTS
        )
        with warnings.catch_warnings():
            # Half of a table may lack a tiny class, or give a weak model. Both are kept.
            warnings.filterwarnings("ignore", "The anchor")
            self.successors_ = [
                seeded_clone(model, new_seed).fit(X, y) for model in (self.estimator, *anchored)
            ]
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the deployed model's labels."""
        return self.deployed_.predict(X)


def successors(update: Update, X_test: np.ndarray, _seed: int) -> np.ndarray:
    """Probe: the successors' labels."""
    return np.array([model.predict(X_test) for model in update.successors_], np.uint8)
