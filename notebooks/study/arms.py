"""The MLP study's 21 arms. Each changes ``standard`` in one way."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from stability.fitting.tasks import Probe, Task
from stability.models.mlp import DropoutMLPClassifier
from study import datasets
from study.learners.averaging import AveragingClassifier
from study.statistics.trials import paired_trials

BASELINE = "standard"
PRIMARY = "DCT lam=5"
DATA_SHARES = {"data=25%": 0.25, "data=50%": 0.5, "data=75%": 0.75, BASELINE: 1.0}
DROPOUT_SWEEP = {f"dropout={rate}": {"dropout": rate} for rate in (0.1, 0.5, 0.7)}
DECAY_SWEEP = {f"wd={decay}": {"weight_decay": decay} for decay in (1, 3, 5, 10, 20, 30)}
FRONTIER_ARMS = (BASELINE, *DROPOUT_SWEEP, *DECAY_SWEEP)
#: Both sweeps from weak to strong, each passing through the baseline.
SWEEPS = (("dropout=0.1", BASELINE, "dropout=0.5", "dropout=0.7"), (BASELINE, *DECAY_SWEEP))

ARMS: dict[str, dict[str, Any]] = {
    BASELINE: {},
    **DROPOUT_SWEEP,
    **DECAY_SWEEP,
    "5 passes": {"n_passes": 5},
    **{f"DCT lam={lam}": {"n_passes": 5, "consistency": lam} for lam in (0.5, 1.5, 5, 15)},
    "DCT lam=5, 2 passes": {"n_passes": 2, "consistency": 5},
    "seed-ens-5": {"n_members": 5},
    "bagging-5": {"n_members": 5, "bootstrap": True},
    **{label: {"share": share} for label, share in DATA_SHARES.items() if share < 1},
}
N_MASKS = 200
N_TRIALS = 50
PROTOCOLS: dict[str, dict[str, Any]] = {
    "early_stopping": {},
    "fixed_budget": {"max_epochs": 30, "patience": None},
}


class OnStandardisedHalf(ClassifierMixin, BaseEstimator):
    """Standardise by a whole half, then train on the first ``share`` of its training rows.

    A Pipeline would leave the validation rows out of the mean and deviation. Plans list rows in
    random order, so the first share is a random subset, and the same one for fits A and C.
    """

    def __init__(self, estimator: Any, share: float = 1.0) -> None:
        self.estimator = estimator
        self.share = share

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        *,
        X_val: np.ndarray | None = None,
        y_val: np.ndarray | None = None,
    ) -> Self:
        """Fit the inner estimator."""
        half = X if X_val is None else np.vstack([X, X_val])
        self.mean_ = half.mean(axis=0)
        deviation = half.std(axis=0)
        self.scale_ = np.where(np.ptp(half, axis=0) > 0, deviation, 1.0)
        held_out = {} if X_val is None else {"X_val": self.standardise(X_val), "y_val": y_val}
        rows = slice(round(self.share * len(y)))
        self.model_ = clone(self.estimator).fit(self.standardise(X[rows]), y[rows], **held_out)
        self.classes_ = self.model_.classes_
        return self

    def standardise(self, X: np.ndarray) -> np.ndarray:
        """Put rows on the scale that the inner estimator was trained on."""
        return (X - self.mean_) / self.scale_

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the inner estimator's probabilities."""
        return self.model_.predict_proba(self.standardise(X))

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the inner estimator's labels."""
        return self.model_.predict(self.standardise(X))


def build(label: str, **network_parameters: Any) -> OnStandardisedHalf:
    """Return an arm's estimator. Keywords, such as the engine, go to its networks."""
    if label not in ARMS:
        raise ValueError(f"Unknown arm {label!r}. Choose from {list(ARMS)}.")
    change = dict(ARMS[label])
    share = change.pop("share", 1.0)
    n_members = change.pop("n_members", 1)
    bootstrap = change.pop("bootstrap", False)
    model: Any = DropoutMLPClassifier(**change, **network_parameters)
    if n_members > 1:
        model = AveragingClassifier(model, n_members=n_members, bootstrap=bootstrap)
    return OnStandardisedHalf(model, share)


def epochs(arm: OnStandardisedHalf, _X_test: np.ndarray, _seed: int) -> float:
    """Probe: the mean number of epochs that the arm's networks ran."""
    return float(np.mean([net.n_epochs_ for net in getattr(arm.model_, "members_", [arm.model_])]))


def mask_variance(arm: OnStandardisedHalf, X_test: np.ndarray, seed: int) -> np.ndarray:
    """Probe: each test row's variance of the logit margin across dropout masks."""
    from study.learners.masked_logits import sample_logits  # numba loads only where fits run

    network = arm.model_
    layers = list(zip(network.coefs_, network.intercepts_, strict=True))
    logits = sample_logits(layers, arm.standardise(X_test), network.dropout, N_MASKS, seed)
    return (logits[..., 1] - logits[..., 0]).var(axis=0, ddof=1, dtype=float)


def paired_tasks(
    names: Sequence[str],
    labels: Sequence[str],
    trials: int,
    protocol: str = "early_stopping",
    engine: str = "fused",
    seed: int = 0,
) -> dict[tuple[str, str], Task]:
    """Return one task for each dataset and arm. A dataset's arms share one plan."""
    tasks = {}
    for name in names:
        X, y = datasets.load(name)
        plan = paired_trials(len(y), trials, seed=seed, validate=protocol == "early_stopping")
        for label in labels:
            probes: dict[str, Probe] = {"epochs": epochs}
            if label == BASELINE:
                probes["mask_variance"] = mask_variance
            estimator = build(label, engine=engine, **PROTOCOLS[protocol])
            tasks[name, label] = Task(estimator, X, y, plan, probes)
    return tasks
