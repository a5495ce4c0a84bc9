"""Which model wins: one is picked on half of the rows, and must prove itself on the other half."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from stability.checks.cautions import NEAR_COLLAPSE
from stability.inference.intervals import ALPHA

GAINS, ACCURACIES = ["disagreement", "kappa"], ["accuracy", "balanced_accuracy"]
#: A model is stopped only if it is still hopeless when each estimate moves so many standard errors.
HOPE = 2
#: A model leans if it leaves the majority class less than this share as often as the baseline does.
LEANING = 0.8
#: The balanced accuracy that leaning may cost a more accurate model before it counts as a retreat.
SLIGHT_LOSS = 0.01


def collapsed(table: pd.DataFrame, baseline: str, true_minority: float) -> pd.Series:
    """Say which models have retreated to the majority class, in part or altogether.

    A partial retreat counts only if it costs balanced accuracy, since a baseline may predict the
    rare classes too often.
    """
    value, change = (_wide(table, column) for column in ("value", "change"))
    minority = value["minority"]
    leans = minority < LEANING * min(minority[baseline], true_minority)
    nearly_all = (minority < NEAR_COLLAPSE * true_minority) | value["kappa"].isna()
    allowed = np.where(change["accuracy"] > 0, SLIGHT_LOSS, 0)
    return nearly_all | (leans & (change["balanced_accuracy"] < -allowed))


def about_retreat(name: str, scores: pd.DataFrame, majority: object, true_minority: float) -> str:
    """Describe a model that has collapsed, from its scores."""
    minority, balanced = scores.loc["minority", "value"], scores.loc["balanced_accuracy"]
    how = "partly collapsed" if NEAR_COLLAPSE * true_minority <= minority < 1 else "collapsed"
    change = f", a change of {100 * balanced['change']:+z.1f} points" if balanced["change"] else ""
    return (
        f"{name!r} has {how} toward one class. It predicts {majority!r} for "
        f"{1 - minority:.1%} of rows, where the true share is {1 - true_minority:.1%}. Its "
        f"balanced accuracy is {balanced['value']:.1%}{change}."
    )


def allowed_losses(tolerance: float, auc_tolerance: float) -> pd.Series:
    """Return how much of each metric a winner may lose."""
    return pd.Series(dict.fromkeys(ACCURACIES, tolerance) | {"roc_auc": auc_tolerance})


def pick(table: pd.DataFrame, barred: pd.Series, allowed: pd.Series) -> str | None:
    """Return the model whose fall in disagreement, times its chance of passing, is largest.

    The steadiest model is often on the edge of the tolerance, and would waste the only test.
    """
    room, se = _room(table, allowed)
    eligible = _passes(room) & ~barred
    if not eligible.any():
        return None
    return str((room["disagreement"] * _chance(room, se))[eligible].idxmax())


def hopeless(table: pd.DataFrame, barred: pd.Series, allowed: pd.Series) -> pd.Series:
    """Mark the models that would not be picked, even if more splits went well for them."""
    room, se = _room(table, allowed)
    best_case, worst_case = room + HOPE * se, room - HOPE * se
    assured = (worst_case["disagreement"] * _chance(room, se))[_passes(room) & ~barred]
    return barred | ~_passes(best_case) | (best_case["disagreement"] < assured.max())


def failure(scores: pd.DataFrame, has_collapsed: bool, allowed: pd.Series) -> str | None:
    """Name the first test that the picked model fails on the other rows, if there is one."""
    tests = {
        "collapse": not has_collapsed,
        "disagreement": scores.loc["disagreement", "change_high"] < 0,
        "kappa": scores.loc["kappa", "change_low"] > 0,
    }
    failed = next((name for name, passed in tests.items() if not passed), None)
    return failed or lost(scores["change"], allowed)


def lost(changes: pd.Series, allowed: pd.Series) -> str | None:
    """Name the first metric that falls by more than is allowed. An unknown change does not."""
    return next((str(k) for k, most in allowed.items() if changes.get(k, 0) < -most), None)


def on_frontier(accuracy: np.ndarray, agreement: np.ndarray) -> np.ndarray:
    """Return the positions of the points that no other beats, by rising accuracy.

    A point is beaten by one that is as good on both counts and better on one.
    """
    best_first = np.lexsort((-agreement, -accuracy))
    ranked = agreement[best_first]
    record = np.maximum.accumulate(np.concatenate([[-np.inf], ranked[:-1]]))
    return best_first[ranked > record][::-1]


def _room(table: pd.DataFrame, allowed: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return how far each model is on the right side of each test, and the standard errors."""
    tested = [*GAINS, *allowed.index]
    change, se = (_wide(table, column).reindex(columns=tested) for column in ("change", "se"))
    room = change + allowed.reindex(tested, fill_value=0)
    return room.assign(disagreement=-change["disagreement"]), se


def _passes(room: pd.DataFrame) -> pd.Series:
    return (room[GAINS] > 0).all(axis=1) & ~(room < 0).any(axis=1)


def _chance(room: pd.DataFrame, se: pd.DataFrame) -> pd.Series:
    # The gains must be clear ones. Both halves are noisy, hence the square root of two.
    spare = room + ndtri(ALPHA / 2) * se * room.columns.isin(GAINS)
    return ndtr(spare / (np.sqrt(2) * se)).min(axis=1)


def _wide(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table[column].unstack().loc[table.index.unique("model")]
