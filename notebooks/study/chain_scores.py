"""What is measured of one chain of updates. Scores are rows × classes, pooled over the updates."""

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

TOP = 0.1


def measure(old: np.ndarray, new: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Compare each row's score with its score under the version before. Rates are fractions."""
    was = old.argmax(axis=1)
    now = new.argmax(axis=1)
    found = {
        "flips": np.mean(was != now),
        "negative_flips": np.mean((was == y) & (now != y)),
        "mistakes_kept": np.mean(now[was != y] != y[was != y]),
        "movement": np.abs(new - old).sum(axis=1).mean() / 2,
        "unchanged": np.mean((new == old).all(axis=1)),
        "accuracy": np.mean(now == y),
        "balanced_accuracy": balanced_accuracy_score(y, now),
        "auc": np.mean([roc_auc_score(y == k, new[:, k]) for k in np.unique(y)]),
        "brier": np.square(new - np.eye(new.shape[1])[y]).sum(axis=1).mean() / 2,
    }
    if new.shape[1] == 2:
        rarer = np.bincount(y).argmin()
        found |= _of_one_class(old[:, rarer], new[:, rarer], y == rarer)
    return found


def _of_one_class(old: np.ndarray, new: np.ndarray, is_positive: np.ndarray) -> dict[str, float]:
    """Measure the top list, and the decisions at a threshold of half the class's share."""
    n_listed = round(TOP * len(new))
    old_list = np.argsort(-old, kind="stable")[:n_listed]
    new_list = np.argsort(-new, kind="stable")[:n_listed]
    threshold = is_positive.mean() / 2
    is_selected = new >= threshold
    false_alarms = np.mean(is_selected & ~is_positive)
    misses = np.mean(~is_selected & is_positive)
    return {
        "turnover": len(np.setdiff1d(old_list, new_list)) / n_listed,
        "threshold_flips": np.mean(is_selected != (old >= threshold)),
        "cost": threshold * false_alarms + (1 - threshold) * misses,
    }
