"""Logistic regression under sampled input masks, with the network's own masks, loss and Adam."""

import numpy as np
from numba import njit
from numpy import float32, ndarray

from stability.models.engines.kernel import ZERO, adamw, loss_backward, mask_key, relu_dropout

LEARNING_RATE = 0.05


@njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc"})
def train(
    columns: ndarray,
    y: ndarray,
    rate: float,
    consistency: float,
    n_passes: int,
    n_steps: int,
    seed: int,
) -> ndarray:
    """Run full-batch Adam from zero on features × rows; return the weights, then the intercept."""
    d, n = columns.shape
    state = np.zeros((4, d + 1), float32)
    theta, gradient = state[0], state[1]
    ones, masks = np.ones((d, n), float32), np.empty((n_passes, d, n), float32)
    margin, z = np.empty(n, float32), np.empty((n_passes * n, 2), float32)
    for step in range(1, n_steps + 1):
        for p in range(n_passes):
            relu_dropout(masks[p], ones, rate, mask_key(seed, step, p, 0))
            margin[:] = theta[d]
            for j in range(d):
                weight = theta[j]
                for i in range(n):
                    margin[i] += weight * masks[p, j, i] * columns[j, i]
            for i in range(n):
                z[p * n + i, 0], z[p * n + i, 1] = ZERO, margin[i]
        loss_backward(z, y, consistency)
        gradient[:] = ZERO
        for p in range(n_passes):
            for i in range(n):
                margin[i] = z[p * n + i, 1]
            gradient[d] += margin.sum()
            for j in range(d):
                total = ZERO
                for i in range(n):
                    total += margin[i] * masks[p, j, i] * columns[j, i]
                gradient[j] += total
        adamw(state, step, LEARNING_RATE, 0.0)
    return theta.copy()
