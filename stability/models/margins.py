"""What a flip would gain, and how large a gain to demand of one."""

import numpy as np

from stability.asking.rules import Rule, Threshold

#: The default margin is the widest at which keeping the runner-up on every row inside it would
#: cost this much accuracy, by the model's own scores. A real chain loses a small part of that.
STAKE = 0.006
#: A wider margin would keep a decision that the new model thinks three times as unlikely.
WIDEST = 0.5


def gains(p: np.ndarray, rule: Rule) -> np.ndarray:
    """Return what each row would gain by leaving each class for the best, as rows × classes.

    By default that is a difference of probabilities. A threshold t stands for unequal costs of the
    two errors, and the gain is then |p − t| / (2t(1 − t)), which at ½ is the same.
    """
    worth = p
    if isinstance(rule, Threshold):
        t = rule.threshold
        selected = np.arange(p.shape[1]) == rule.selects
        worth = p - p[:, ~selected].max(axis=1, keepdims=True)
        worth[:, selected] = (p[:, selected] - t) / (2 * t * (1 - t))
    return worth.max(axis=1, keepdims=True) - worth


def automatic(gain: np.ndarray, weights: np.ndarray) -> float:
    """Choose a margin from held-out gains. An anchor's memory of the rows cannot mislead it."""
    over_runner_up = np.partition(gain, 1, axis=1)[:, 1]
    order = np.argsort(over_runner_up)
    at_stake = np.cumsum((over_runner_up * weights)[order]) / weights.sum()
    return float(np.append(over_runner_up[order][at_stake > STAKE], WIDEST).min())


def within_budget(gain: np.ndarray, budget: float) -> float:
    """Return the narrowest margin that at most this share of the gains exceed."""
    return float(np.quantile(gain, 1 - budget, method="inverted_cdf"))
