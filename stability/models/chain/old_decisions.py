"""Holding to an old decision where there is no old score. Labels are positions, or −1 for none."""

import numpy as np

from stability.asking.rules import Rule, Threshold

#: So many halvings find the shortest move that changes a decision.
N_HALVINGS = 24
#: A score goes this much further, so that it still gives its decision in single precision.
CLEARANCE = 1e-6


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


def kept_or_best(p: np.ndarray, old: np.ndarray, rule: Rule, margin: float) -> np.ndarray:
    """Return each old label, unless another class gains more than the margin."""
    gain = gains(p, rule)[np.arange(len(old)), old]
    stands = (old >= 0) & (gain <= margin)
    return np.where(stands, old, rule.decide_for_mean(p.T))


def moved_to_decide(p: np.ndarray, labels: np.ndarray, rule: Rule) -> np.ndarray:
    """Move each row's scores toward certainty in its label, only until the rule gives it."""
    scores = p.copy()
    rows = np.flatnonzero(rule.decide(p.T) != labels)
    if not len(rows):
        return scores
    way = np.eye(p.shape[1])[labels[rows]] - p[rows]
    share = np.ones((len(rows), 1))
    for step in 0.5 ** np.arange(1, N_HALVINGS + 1):
        shorter = p[rows] + (share - step) * way
        share[rule.decide(shorter.T) == labels[rows]] -= step
    scores[rows] += np.minimum(share + CLEARANCE, 1) * way
    return scores
