"""How much worse an update is, by any metric, and which metrics it is to be judged by."""

import numpy as np
import pandas as pd

from stability.inference.intervals import widened
from stability.inference.update.metrics import METRICS


def measures(overall: pd.DataFrame) -> list[str]:
    """Name the metrics that the decision rule aims at. Groups are judged by the first."""
    if "cost_change" in overall.index:
        return ["cost_change"]
    if "accuracy_change" not in overall.index:
        return []
    if "turnover" in overall.index:
        return ["ppv_change"]
    return ["accuracy_change", "balanced_accuracy_change"]


def judged_by(overall: pd.DataFrame) -> list[str]:
    """Name those metrics, and AUC if there are scores."""
    return [*measures(overall), *overall.index.intersection(["roc_auc_change"])]


def everyone(overall: pd.DataFrame, metric: str, n_rows: int = 0) -> pd.DataFrame:
    """Return the harm by one metric on all rows, shaped as `of_groups` gives it."""
    row = overall.loc[[metric]].reset_index(drop=True)
    return _as_harm(row.assign(attribute="", group="all", n=n_rows, people=np.nan), metric)


def of_groups(by_group: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return each group's harm by one metric. It is NaN for a group that has no outcome.

    ``value``, ``low`` and ``high`` are turned so that more is worse. ``at_least`` is ``low`` with
    an allowance for the number of groups.
    """
    keys = ["attribute", "group"]
    groups = by_group.loc[by_group["metric"] == "flip_rate", [*keys, "people"]]
    rows = by_group[by_group["metric"] == metric]
    if len(rows) < len(groups):
        # A group with no outcomes has no figures to give away, and is named as for its flips.
        rows = groups.merge(rows, on=keys, how="left", suffixes=("_in_all", ""))
        rows = rows.fillna({"n": 0, "people": rows["people_in_all"]}).astype({"n": int})
    return _as_harm(rows.reset_index(drop=True), metric)


def _as_harm(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    declared = METRICS[metric]
    harm = rows[["attribute", "group", "n", "people", "value", "low", "high"]].assign(metric=metric)
    harm.loc[harm["value"].isna(), ["low", "high"]] = np.nan
    if declared.worse == "either":
        is_turned = harm["value"] < 0
    else:
        is_turned = pd.Series(declared.worse == "lower", harm.index)
    turned = 0 - harm.loc[is_turned, ["value", "high", "low"]].to_numpy()
    harm.loc[is_turned, ["value", "low", "high"]] = turned
    harm["at_least"] = widened(harm["value"], harm["low"], len(harm), declared.lowest)
    if declared.worse == "either":  # the interval is for the size of the shift
        harm["high"] = np.maximum(harm["high"], -harm["low"])
        harm[["low", "at_least"]] = harm[["low", "at_least"]].clip(lower=0)
    return harm


def clearly_harmed(harm: pd.DataFrame) -> pd.DataFrame:
    """Keep those who are clearly worse off, with the surely large harms first."""
    return harm[harm["at_least"] > 0].sort_values("at_least", ascending=False, kind="stable")
