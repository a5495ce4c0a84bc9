"""The rules by which a model collapses, harms a group, is stopped, is picked, and passes or fails.

A ``table`` is what `paired_changes.tabulate` returns, and ``allowed`` what `allowed_losses` does.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from stability.checks.cautions import NEAR_COLLAPSE
from stability.checks.privacy import Note
from stability.inference.intervals import Z, widened

#: The metrics on which a winner must be clearly better.
GAINS = ["disagreement", "kappa"]
ACCURACIES = ["accuracy", "balanced_accuracy"]
#: A model is stopped only if it is still hopeless when each estimate moves so many standard errors.
HOPE = 2
#: A model leans if it leaves the majority class less than this share as often as the baseline does.
LEANING = 0.8
#: The balanced accuracy that leaning may cost a more accurate model before it counts as a retreat.
SLIGHT_LOSS = 0.01
#: The name of the test that a picked model fails if it harms a group.
HARMS_A_GROUP = "group_accuracy"
CHANGES = ["change", "change_low", "change_high"]
HARM_COLUMNS = ["model", "attribute", "group", "n", *CHANGES, "at_full_size", "people"]


class Standings(NamedTuple):
    """How some models fare on some rows."""

    table: pd.DataFrame
    #: Whether each has collapsed there.
    collapsed: pd.Series


def collapsed(table: pd.DataFrame, baseline: str, true_minority: float) -> pd.Series:
    """Say which models have retreated to the majority class, in part or altogether.

    A partial retreat counts only if it costs balanced accuracy, since a baseline may predict the
    rare classes too often.
    """
    value = _by_model(table, "value")
    change = _by_model(table, "change")
    minority = value["minority"]
    leans = minority < LEANING * min(minority[baseline], true_minority)
    nearly_all = (minority < NEAR_COLLAPSE * true_minority) | value["kappa"].isna()
    allowed = np.where(change["accuracy"] > 0, SLIGHT_LOSS, 0)
    return nearly_all | (leans & (change["balanced_accuracy"] < -allowed))


def about_retreat(name: str, table: pd.DataFrame, majority: object, true_minority: float) -> str:
    """Describe a model that has collapsed."""
    minority = table.loc[(name, "minority"), "value"]
    balanced = table.loc[name, "balanced_accuracy"]
    how = "partly collapsed" if NEAR_COLLAPSE * true_minority <= minority < 1 else "collapsed"
    change = ""
    if balanced["change"]:
        change = f", a change of {100 * balanced['change']:+z.1f} points"
    return Note(
        f"{name!r} has {how} toward one class. It predicts ",
        [majority],
        f" for {1 - minority:.1%} of rows, where the true share is {1 - true_minority:.1%}. Its "
        f"balanced accuracy is {balanced['value']:.1%}{change}.",
    )


def harms_in_trials(by_group: pd.DataFrame, tolerance: float) -> pd.DataFrame:
    """Find every model's harms in a comparison's ``by_group``."""
    if by_group.empty:
        return pd.DataFrame(columns=HARM_COLUMNS, dtype=float)
    changes = by_group[by_group["metric"] == "accuracy"]
    return _clear_losses(changes.assign(at_full_size=False), tolerance)


def harms_at_full_size(model: str, by_group: pd.DataFrame, tolerance: float) -> pd.DataFrame:
    """Find one model's harms in the ``by_group`` of an update from the baseline to it."""
    changes = by_group[by_group["metric"] == "accuracy_change"]
    changes = changes.rename(columns=dict(zip(["value", "low", "high"], CHANGES, strict=True)))
    return _clear_losses(changes.assign(model=model, at_full_size=True), tolerance)


def _clear_losses(changes: pd.DataFrame, tolerance: float) -> pd.DataFrame:
    """Keep the losses that stand after allowing for the number of groups, the surest first."""
    best_case = widened(
        value=changes["change"].to_numpy(),
        limit=changes["change_high"].to_numpy(),
        n_comparisons=len(changes) // max(changes["model"].nunique(), 1),
        lowest=-1,
    )
    losses = changes[best_case < -tolerance].filter(HARM_COLUMNS)
    return losses.sort_values("change_high", kind="stable", ignore_index=True)


def allowed_losses(tolerance: float, auc_tolerance: float) -> pd.Series:
    """Return how much of each metric a winner may lose."""
    return pd.Series(dict.fromkeys(ACCURACIES, tolerance) | {"roc_auc": auc_tolerance})


def pick(standings: Standings, allowed: pd.Series, barred: Collection[str]) -> str | None:
    """Return the model whose fall in disagreement, times its chance of passing, is largest.

    The steadiest model is often on the edge of the tolerance, and would waste the only test.
    """
    room, se = _room(standings.table, allowed)
    eligible = _passes(room) & ~standings.collapsed & ~room.index.isin(barred)
    if not eligible.any():
        return None
    promise = room["disagreement"] * _chance_of_passing(room, se)
    return str(promise[eligible].idxmax())


def hopeless(standings: Standings, allowed: pd.Series) -> pd.Series:
    """Mark the models that would not be picked, even if more splits went well for them."""
    room, se = _room(standings.table, allowed)
    eligible = _passes(room) & ~standings.collapsed
    best_case = room + HOPE * se
    worst_case = room - HOPE * se
    assured = worst_case["disagreement"] * _chance_of_passing(room, se)
    outdone = best_case["disagreement"] < assured[eligible].max()
    return standings.collapsed | ~_passes(best_case) | outdone


def failure(confirmation: pd.DataFrame, has_collapsed: bool, allowed: pd.Series) -> str | None:
    """Name the first test that the picked model fails on the other rows, if there is one."""
    if has_collapsed:
        return "collapse"
    # Written with "not", so that an undefined limit fails too.
    if not confirmation.loc["disagreement", "change_high"] < 0:
        return "disagreement"
    if not confirmation.loc["kappa", "change_low"] > 0:
        return "kappa"
    return lost(confirmation["change"], allowed)


def lost(changes: pd.Series, allowed: pd.Series) -> str | None:
    """Name the first metric that falls by more than is allowed. An unknown change does not."""
    for metric, most in allowed.items():
        if changes.get(metric, 0) < -most:
            return metric
    return None


def on_frontier(accuracy: np.ndarray, agreement: np.ndarray) -> np.ndarray:
    """Return the positions of the points that no other beats, by rising accuracy.

    A point is beaten by one that is as good on both counts and better on one.
    """
    best_first = np.lexsort((-agreement, -accuracy))
    ranked = agreement[best_first]
    record = np.maximum.accumulate(np.concatenate([[-np.inf], ranked[:-1]]))
    return best_first[ranked > record][::-1]


class _Room(NamedTuple):
    """Tables of models × tested metrics."""

    #: How far each change is on the right side of its test.
    room: pd.DataFrame
    se: pd.DataFrame


def _room(table: pd.DataFrame, allowed: pd.Series) -> _Room:
    tested = [*GAINS, *allowed.index]
    change = _by_model(table, "change").reindex(columns=tested)
    room = change + allowed.reindex(tested, fill_value=0)
    room["disagreement"] = -change["disagreement"]  # the one metric that should fall
    return _Room(room, se=_by_model(table, "se").reindex(columns=tested))


def _passes(room: pd.DataFrame) -> pd.Series:
    return (room[GAINS] > 0).all(axis=1) & ~(room < 0).any(axis=1)


def _chance_of_passing(room: pd.DataFrame, se: pd.DataFrame) -> pd.Series:
    """Return each model's chance of passing its hardest test on the other half of the rows."""
    # The gains must be clear ones. Both halves are noisy, hence the square root of two.
    spare = room - Z * se * room.columns.isin(GAINS)
    return ndtr(spare / (np.sqrt(2) * se)).min(axis=1)


def _by_model(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Lay out one column as models × metrics, with the models in their own order."""
    return table[column].unstack().loc[table.index.unique("model")]
