"""A comparison's tables that play no part in the verdict: the groups, and the times."""

import numpy as np
import pandas as pd

from stability.checks.privacy import count_people
from stability.inference.compare.paired_trials import PairedTrials
from stability.inference.intervals import median_interval
from stability.inference.subgroups import subgroups

GROUP_COLUMNS = ["model", "attribute", "group", "n", "metric", "value", "low", "high"]
GROUP_COLUMNS += ["change", "change_low", "change_high", "people"]


def by_group(trials: PairedTrials) -> pd.DataFrame:
    """Tabulate every model within each group."""
    tables = []
    for group in subgroups(trials.problem.test_rows.attributes):
        table = trials.tabulate(trials.entrants, group.rows).reset_index()
        table["people"] = count_people(trials.rows.units[group.rows])
        tables.append(table.assign(attribute=group.attribute, group=group.name, n=len(group.rows)))
    if not tables:
        return pd.DataFrame(columns=GROUP_COLUMNS, dtype=float)
    return pd.concat(tables, ignore_index=True)[GROUP_COLUMNS]


def costs(trials: PairedTrials) -> pd.DataFrame:
    """Tabulate the times, as medians, since a process's first fit may import or compile."""
    baseline_seconds = trials.predictions[trials.baseline]["seconds"]
    rows = []
    for name, predictions in trials.predictions.items():
        for k, step in enumerate(["fit", "predict"]):
            seconds = predictions["seconds"][:, k]
            # A model that was stopped has only the first fits.
            ratio, low, high = median_interval(seconds / baseline_seconds[: len(seconds), k])
            rows.append([name, step, np.median(seconds), ratio, low, high])
    return pd.DataFrame(rows, columns=["model", "step", "seconds", "ratio", "low", "high"])
