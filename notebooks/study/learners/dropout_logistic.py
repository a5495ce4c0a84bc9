"""Logistic regression with input dropout and the consistency penalty.

``theta`` is the weights followed by the intercept, which is neither masked nor penalised. For each
row, p is the predicted probability, v = p(1 − p) and s = Σⱼ wⱼ²xⱼ²; c = q/(1 − q) for dropout q.
"""

from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

from stability.checks.arguments import check_count, check_number, check_passes


def row_terms(theta: np.ndarray, X: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each row's logit, p, v and s."""
    logit = X @ theta[:-1] + theta[-1]
    p = expit(logit)
    return logit, p, p * (1 - p), X**2 @ theta[:-1] ** 2


def objective(
    theta: np.ndarray, X: np.ndarray, y: np.ndarray, q: float, lam: float = 0.0
) -> tuple[float, np.ndarray]:
    """Return mean(cross-entropy + ½c·v·s + 2λc·v²·s), and its gradient."""
    logit, p, v, s = row_terms(theta, X)
    c = q / (1 - q)
    per_s = c * v * (0.5 + 2 * lam * v)
    per_logit = p - y + c * s * (0.5 + 4 * lam * v) * v * (1 - 2 * p)
    value = (np.logaddexp(0, logit) - y * logit + per_s * s).mean()
    gradient = np.append(per_logit @ X + 2 * theta[:-1] * (per_s @ X**2), per_logit.sum())
    return value, gradient / len(y)


def equivalent_dropout(
    theta: np.ndarray, X: np.ndarray, q: float, lam: float, *, match: str = "gradient"
) -> float:
    """Return the dropout rate whose penalty alone acts like dropout q with weight λ, at ``theta``.

    ``match="value"`` equates the two penalties. ``"gradient"`` equates their slopes as all the
    weights are scaled together, which is what decides how far a fit shrinks.
    """
    logit, p, v, s = row_terms(theta, X)
    if match == "value":
        typical_v = (s * v**2).sum() / (s * v).sum()
    elif match == "gradient":
        u = (logit - theta[-1]) * (1 - 2 * p)
        typical_v = (s * v**2 * (2 + 2 * u)).sum() / (s * v * (2 + u)).sum()
    else:
        raise ValueError(f"match must be 'value' or 'gradient'; got {match!r}.")
    c = q / (1 - q) * (1 + 4 * lam * typical_v)
    return float(c / (1 + c))


class DropoutLogistic(ClassifierMixin, BaseEstimator):
    """Two-class logistic regression with input dropout and a consistency penalty.

    With ``n_passes=None``, L-BFGS minimises the closed-form `objective`. With a number, full-batch
    Adam minimises the real loss on that many sampled masks per step. Both start from zero.
    """

    def __init__(
        self,
        *,
        dropout: float = 0.3,
        consistency: float = 0.0,
        n_passes: int | None = None,
        n_steps: int = 1500,
        random_state: int = 0,
    ) -> None:
        self.dropout = dropout
        self.consistency = consistency
        self.n_passes = n_passes
        self.n_steps = n_steps
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit ``theta_``."""
        q = check_number("dropout", self.dropout, below=1)
        self.classes_, y = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(f"y must have two classes; got {len(self.classes_)}.")
        if len(X) != len(y) or not np.isfinite(X).all():
            raise ValueError("X must have one row per label, and no NaN or infinite values.")
        if self.n_passes is None:
            arguments = (X, y, q, check_number("consistency", self.consistency))
            start, tolerances = np.zeros(X.shape[1] + 1), {"ftol": 1e-12, "gtol": 1e-7}
            result = minimize(objective, start, arguments, "L-BFGS-B", True, options=tolerances)
            if np.abs(result.jac).max() > 1e-4:
                raise FloatingPointError(f"L-BFGS did not converge: {result.message}")
            self.theta_ = result.x
        else:
            from study.learners.sampled_masks import train  # numba loads only when needed

            n_passes, lam = check_passes(self.n_passes, self.consistency, "consistency")
            columns = np.array(X.T, dtype=np.float32, order="C")
            steps = check_count("n_steps", self.n_steps)
            theta = train(columns, y, q, lam, n_passes, steps, self.random_state)
            self.theta_ = theta.astype(float)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return both classes' probabilities, with dropout off."""
        p = expit(X @ self.theta_[:-1] + self.theta_[-1])
        return np.column_stack([1 - p, p])

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the more probable label."""
        return self.classes_[(X @ self.theta_[:-1] + self.theta_[-1] > 0).astype(int)]
