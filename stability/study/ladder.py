"""The ladder experiment: its arms, the recipe's ablations, and the anchoring trial."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from stability.models.panel import Recipe
from stability.models.stable import StableClassifier
from stability.resampling import Fit, paired_trials, seeded_clone
from stability.runner import Task
from stability.study import arms, datasets, tables

OURS, FIXED_EPOCHS = "StableClassifier", "wd=5, all rows"
STAGES = {
    "development": tuple(tables.DEVELOPMENT),
    "confirmation": tuple(tables.CONFIRMATION),
    "original": datasets.DATASETS,
}
NETWORKS = (*arms.FRONTIER_ARMS, arms.PRIMARY, "seed-ens-5", "bagging-5")
#: Each takes one ingredient out of the recipe.
ABLATIONS: dict[str, dict[str, Any]] = {
    "weakest penalty only": {"strengths": Recipe().strengths[:1]},
    "no kernels": {"n_centres": 0},
    "no column weights": {"weigh_columns": False},
    "no bounds": {"reach": 1e6},
    "no charge for complexity": {"charge": 0.0},
    "best member only": {"sharpness": 1e9},
    "equal weights": {"sharpness": 0.0},
    "no rescaling": {"scale_sharpness": 0.0},
}
#: The whole recipe, on the rows that `standard` trains on.
FEWER_ROWS = "four fifths of the rows"
DEPLOYED = (arms.BASELINE, "forest", OURS)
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


def load(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return one of the 25 tables, or of the original's five datasets."""
    return datasets.load(name) if name in datasets.DATASETS else tables.load(name)


def estimators() -> dict[str, Any]:
    """Return every arm. Those from other libraries keep their defaults."""
    from lightgbm import LGBMClassifier  # only this experiment needs it

    return {
        **{arm: arms.build(arm) for arm in NETWORKS},
        FIXED_EPOCHS: arms.build("wd=5", max_epochs=30, patience=None),
        "logistic": arms.OnStandardisedHalf(LogisticRegression(C=0.1, max_iter=1000)),
        "forest": RandomForestClassifier(),
        "boosting": LGBMClassifier(n_jobs=1, verbose=-1),
        OURS: StableClassifier(),
        **{name: Ablated(changes=changes) for name, changes in ABLATIONS.items()},
        FEWER_ROWS: StableClassifier(),
    }


def tasks(name: str, n_trials: int) -> dict[str, Task]:
    """Return each arm's fits A and B on one table, split as in the MLP study."""
    X, y = load(name)
    stopped, whole = (_pairs(len(y), n_trials, validate) for validate in (True, False))
    plans = dict.fromkeys(NETWORKS, stopped)
    plans[FEWER_ROWS] = [replace(fit, validation=None) for fit in stopped]
    return {
        arm: Task(estimator, X, y, plans.get(arm, whole), keep_probabilities=False)
        for arm, estimator in estimators().items()
    }


def update_tasks(name: str, n_trials: int) -> dict[str, Task]:
    """Return each kind of deployed model's updates on one table, from one half to both."""
    X, y = load(name)
    pairs, models = _pairs(len(y), n_trials, validate=False), estimators()
    plan = [
        replace(a, train=np.concatenate([a.train, b.train]))
        for a, b in zip(pairs[::2], pairs[1::2], strict=True)
    ]
    probes = {"successors": successors}
    return {kind: Task(Update(models[kind]), X, y, plan, probes) for kind in DEPLOYED}


def _pairs(n_rows: int, n_trials: int, validate: bool) -> list[Fit]:
    plan = paired_trials(n_rows, n_trials, validate=validate)
    return [fit for position, fit in enumerate(plan) if position % 3 < 2]
