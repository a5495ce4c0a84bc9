"""Simulated populations, where true churn can be measured, and the learners tried on them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from stability.models.mlp import DropoutMLPClassifier

Rows = tuple[np.ndarray, np.ndarray]
Population = Callable[[np.random.Generator, int], Rows]


def _labelled(rng: np.random.Generator, X: np.ndarray, log_odds: np.ndarray) -> Rows:
    return X, (rng.random(len(X)) < expit(log_odds)).astype(int)


def _linear(rng: np.random.Generator, n: int) -> Rows:
    X = rng.normal(size=(n, 10))
    return _labelled(rng, X, X @ np.linspace(1.2, 0, 10))


def _clusters(rng: np.random.Generator, n: int) -> Rows:
    cluster = rng.integers(6, size=n)
    return 1.8 * np.eye(6, 8)[cluster] + rng.normal(size=(n, 8)), cluster % 2


def _xor(rng: np.random.Generator, n: int) -> Rows:
    X = rng.normal(size=(n, 6))
    return _labelled(rng, X, 3 * X[:, 0] * X[:, 1] + 0.5 * X[:, 2])


def _imbalanced(rng: np.random.Generator, n: int) -> Rows:
    X = rng.normal(size=(n, 8))
    return _labelled(rng, X, X[:, :4].sum(axis=1) - 3)


def _rings(rng: np.random.Generator, n: int) -> Rows:
    X = rng.normal(size=(n, 5))
    return _labelled(rng, X, 4 * (np.hypot(X[:, 0] - 0.5, X[:, 1]) - 1.25))


def _three_classes(rng: np.random.Generator, n: int) -> Rows:
    y = rng.choice(3, size=n, p=[0.5, 0.3, 0.2])
    return 1.5 * np.eye(3, 8)[y] + rng.normal(size=(n, 8)) * (1 + 0.2 * y[:, None]), y


def _sparse(rng: np.random.Generator, n: int) -> Rows:
    X = rng.normal(size=(n, 40))
    return _labelled(rng, X, X[:, :3] @ [2, 1.5, 1])


def _rules(rng: np.random.Generator, n: int) -> Rows:
    X = rng.integers(-1, 2, size=(n, 7)).astype(float)
    rule = (X[:, 0] > 0) & (X[:, 1] >= 0) | (X[:, 2] < 0) & (X[:, 3] <= 0)
    return _labelled(rng, X, 4 * rule - 2)


#: An estimator is chosen on the first four, and only then run on the others.
POPULATIONS: dict[str, dict[str, Population]] = {
    "development": {
        "linear": _linear,
        "clusters": _clusters,
        "XOR": _xor,
        "imbalanced": _imbalanced,
    },
    "confirmation": {
        "rings": _rings,
        "three classes": _three_classes,
        "sparse": _sparse,
        "rules": _rules,
    },
}
LEARNERS: dict[str, Any] = {
    "logistic": LogisticRegression(),
    "25 neighbours": KNeighborsClassifier(25, algorithm="brute"),
    "1 neighbour": KNeighborsClassifier(1, algorithm="brute"),
    "tree": DecisionTreeClassifier(),
    "forest": RandomForestClassifier(15),
    "boosting": LGBMClassifier(
        n_estimators=50, num_leaves=8, colsample_bytree=0.7, n_jobs=1, verbose=-1
    ),
    "MLP": DropoutMLPClassifier(),
}
