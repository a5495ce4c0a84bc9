"""The groups in which a model clearly loses more accuracy than is tolerated."""

import pandas as pd

from stability.inference.intervals import widened

#: The name of the test that a picked model fails if it harms a group.
FAILURE = "group_accuracy"
CHANGES = ["change", "change_low", "change_high"]
COLUMNS = ["model", "attribute", "group", "n", *CHANGES, "at_full_size", "people"]


def in_trials(by_group: pd.DataFrame, tolerance: float) -> pd.DataFrame:
    """Find every model's harms in a comparison's ``by_group``."""
    if by_group.empty:
        return pd.DataFrame(columns=COLUMNS, dtype=float)
    changes = by_group[by_group["metric"] == "accuracy"]
    return _clear_losses(changes.assign(at_full_size=False), tolerance)


def at_full_size(model: str, by_group: pd.DataFrame, tolerance: float) -> pd.DataFrame:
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
    losses = changes[best_case < -tolerance].filter(COLUMNS)
    return losses.sort_values("change_high", kind="stable", ignore_index=True)
