"""Quantiles and entropies of the members' probabilities."""

from typing import NamedTuple

import numpy as np


class Quantile(NamedTuple):
    """A linear quantile, which lies between two neighbouring values."""

    value: np.ndarray
    lower_neighbour: np.ndarray
    #: From the lower neighbour to the upper.
    step: np.ndarray


def quantile(ascending: np.ndarray, q: float) -> Quantile:
    """Interpolate along a last axis that is already sorted."""
    position, fraction = divmod(q * (ascending.shape[-1] - 1), 1)
    lower = ascending[..., int(position)]
    step = ascending[..., int(position) + 1] - lower
    return Quantile(lower + fraction * step, lower, step)


def log2(p: np.ndarray) -> np.ndarray:
    """Return a logarithm for which 0 log 0 is 0."""
    return np.log2(np.maximum(p, np.finfo(float).tiny))


def entropy(p: np.ndarray) -> np.ndarray:
    """Return the entropy over the first axis, in bits."""
    return 0 - np.einsum("k...,k...->...", p, log2(p))  # a plain minus would give −0.0
