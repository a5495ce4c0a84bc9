"""The linear simulation: its populations, samples and arms."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from stability.asking.seeding import spawn_seeds
from stability.fitting.splits import Fit
from study.learners.averaging import AveragingClassifier
from study.learners.dropout_logistic import DropoutLogistic

N_FEATURES = 30
N_SIGNAL = 5
N_TEST = 2000
BAYES_ACCURACY = 0.8
SETTINGS = {f"{signal} n={n}": (signal, n) for signal in ("bottom", "top") for n in (100, 300)}

RIDGE_SWEEP = {f"ridge C={C}": C for C in (100, 10, 3, 1, 0.3, 0.1, 0.03, 0.01, 0.003)}
DROPOUT_SWEEP = {f"dropout={k / 10}": k / 10 for k in range(1, 10)}
DCT_SWEEP = {f"DCT lam={lam}": lam for lam in (0.5, 1.5, 5, 15, 50)}
#: Stronger than the sweep, and used only to find the rate whose weights are nearest to DCT's.
DROPOUT_BEYOND = {f"dropout={q}": q for q in (0.95, 0.98, 0.995)}

CLOSED_FORM_ARMS: dict[str, Any] = {
    **{label: LogisticRegression(C=C, max_iter=1000) for label, C in RIDGE_SWEEP.items()},
    **{label: DropoutLogistic(dropout=q) for label, q in DROPOUT_SWEEP.items()},
    **{label: DropoutLogistic(consistency=lam) for label, lam in DCT_SWEEP.items()},
}
ARMS: dict[str, Any] = {
    **CLOSED_FORM_ARMS,
    **{label: DropoutLogistic(dropout=q) for label, q in DROPOUT_BEYOND.items()},
    **{
        f"DCT lam={lam}, masks": DropoutLogistic(consistency=lam, n_passes=5)
        for lam in (0.5, 1.5, 5, 15)
    },
    "DCT lam=5, masks, 2 passes": DropoutLogistic(consistency=5, n_passes=2),
    **{
        f"bagging-5 of {label}": AveragingClassifier(CLOSED_FORM_ARMS[label], bootstrap=True)
        for label in ("dropout=0.3", "DCT lam=5")
    },
}


@dataclass(frozen=True)
class Population:
    """Gaussian features, and labels from a logistic model."""

    covariance: np.ndarray
    beta: np.ndarray

    def draw(self, n_rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw independent rows and their 0/1 labels."""
        X = rng.multivariate_normal(np.zeros(len(self.beta)), self.covariance, n_rows)
        return X, (rng.random(n_rows) < expit(X @ self.beta)).astype(int)


@cache
def population(signal: str, rotation: int = 0) -> Population:
    """Put the signal in the ``top`` or ``bottom`` eigenvectors. The original has rotation 0."""
    Q, _ = np.linalg.qr(np.random.default_rng(rotation).normal(size=(N_FEATURES, N_FEATURES)))
    covariance = Q @ np.diag(1 / np.arange(1, N_FEATURES + 1)) @ Q.T
    direction = {"top": Q[:, :N_SIGNAL], "bottom": Q[:, -N_SIGNAL:]}[signal].sum(axis=1)

    def bayes_accuracy(deviation: float) -> float:
        return 2 * quad(lambda z: expit(deviation * z) * norm.pdf(z), 0, np.inf)[0]

    deviation = brentq(lambda value: bayes_accuracy(value) - BAYES_ACCURACY, 0.1, 20)
    return Population(
        covariance, direction * deviation / np.sqrt(direction @ covariance @ direction)
    )


def simulate(
    setting: str, n_trials: int, rotation: int = 0
) -> tuple[np.ndarray, np.ndarray, list[Fit]]:
    """Return all trials' rows, and a plan with fits A and B for each trial.

    Under rotation 0 the seeds and the order of the draws give the original study's samples.
    """
    signal, n = SETTINGS[setting]
    samples = []
    plan = []
    for trial in range(n_trials):
        rng = np.random.default_rng(10_000 * trial + n + (signal == "top") + 1000 * rotation)
        samples += [population(signal, rotation).draw(size, rng) for size in (n, n, N_TEST)]
        rows = np.arange(2 * n + N_TEST) + trial * (2 * n + N_TEST)
        halves = [rows[:n], rows[n : 2 * n]]
        test = rows[2 * n :]
        seeds = spawn_seeds(2, trial, n, rotation)
        plan += [Fit(half, test, seed) for half, seed in zip(halves, seeds, strict=True)]
    X, y = (np.concatenate(parts) for parts in zip(*samples, strict=True))
    return X, y, plan


def weights(model: DropoutLogistic, _X_test: np.ndarray, _seed: int) -> np.ndarray:
    """Probe: the fitted weights and intercept."""
    return model.theta_
