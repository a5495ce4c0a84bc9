"""A comparison within each group, and the groups in which a model clearly loses accuracy."""

import pandas as pd

from stability.checks.privacy import count_people
from stability.checks.subgroups import subgroups
from stability.inference.compare.paired_trials import PairedTrials
from stability.inference.intervals import widened

GROUP_COLUMNS = ["model", "attribute", "group", "n", "metric", "value", "low", "high"]
GROUP_COLUMNS += ["change", "change_low", "change_high", "people"]
#: The name of the test that a picked model fails if it harms a group.
HARMS_A_GROUP = "group_accuracy"
CHANGES = ["change", "change_low", "change_high"]
HARM_COLUMNS = ["model", "attribute", "group", "n", *CHANGES, "at_full_size", "people"]


def figures_by_group(trials: PairedTrials) -> pd.DataFrame:
    """Tabulate every model within each group."""
    tables = []
    for group in subgroups(trials.problem.test_rows.attributes):
        table = trials.tabulate(trials.entrants, group.rows).reset_index()
        table["people"] = count_people(trials.rows.units[group.rows])
        tables.append(table.assign(attribute=group.attribute, group=group.name, n=len(group.rows)))
    if not tables:
        return pd.DataFrame(columns=GROUP_COLUMNS, dtype=float)
    return pd.concat(tables, ignore_index=True)[GROUP_COLUMNS]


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
