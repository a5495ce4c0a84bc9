"""What a fit to a few rows shows of a model, before a long comparison relies on it."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stability.asking.model import AskedModel
from stability.asking.rules import Likeliest
from stability.asking.seeding import global_generators, seeded_clone
from stability.fitting.adapting import adapted

MAX_TRIAL_ROWS = 1000


class _Trial(NamedTuple):
    labels: np.ndarray
    probabilities: np.ndarray | None


def fault(model: Any, X: pd.DataFrame, y: pd.Series) -> str | None:
    """Say why a model cannot be fitted, if it cannot."""
    try:
        _trial(model, X, y, seed=0)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    return None


def ignores_its_seed(model: Any, X: pd.DataFrame, y: pd.Series) -> bool:
    """Judge by probabilities, and only if they are fine enough to show a small change."""
    try:
        first = _trial(model, X, y, seed=0).probabilities
        second = _trial(model, X, y, seed=1).probabilities
    except Exception:
        return False
    if first is None or second is None:
        return False
    return len(np.unique(first)) > y.nunique() and np.array_equal(first, second)


def has_a_rule_of_its_own(model: Any, X: pd.DataFrame, y: pd.Series) -> bool:
    """Say whether a model's labels are not its likeliest classes."""
    try:
        labels, probabilities = _trial(model, X, y, seed=0)
    except Exception:
        return False
    return probabilities is not None and Likeliest().overrules(labels, probabilities.T)


def _trial(model: Any, X: pd.DataFrame, y: pd.Series, seed: int) -> _Trial:
    """Fit a few rows, and predict twice as many."""
    order = np.random.default_rng(0).permutation(len(y))
    size = min(len(y) // 3, MAX_TRIAL_ROWS)
    labels = y.iloc[order[:size]].astype(object).infer_objects().to_numpy()
    classes = np.unique(labels)
    with warnings.catch_warnings(action="ignore"), global_generators(seed):
        fitted = seeded_clone(adapted(model, classes), seed).fit(X.iloc[order[:size]], labels)
        asked = AskedModel(fitted, "The model", trained_on=labels)
        rows = order[: 2 * size]
        probabilities = asked.scores(X, rows, classes) if asked.has_probabilities else None
        return _Trial(asked.decisions(X, rows, classes), probabilities)
