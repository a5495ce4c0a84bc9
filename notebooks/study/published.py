"""The original study's published figures, and the rules for what counts as reproducing them.

Source: "Dropout-Consistency Training and the stability ladder", github.com/finite-sample/dct.
"""

from importlib.resources import files

import numpy as np
import pandas as pd

CELL = ["table", "dataset", "arm", "quantity"]
#: The run whose statistics fill each table.
SOURCES = {
    **dict.fromkeys((1, 2, 3, 4), "mlp_early_stopping"),
    5: "linear",
    6: "mlp_fixed_budget",
}

PRINTED_ROUNDING_ERROR = 0.05  # at most, since the tables were printed to one decimal
# Tables 1, 2 and 6
MAX_RMS_Z = 1.3
MAX_Z = 4.0
# Tables 3 and 4, which give no standard errors
MAX_MEAN_DIFFERENCE = 0.8
MAX_DIFFERENCE = 4.0
# Table 5, run on the very same samples
MAX_LINEAR_DIFFERENCE = 0.5
MAX_Q_DIFFERENCE = 0.03


def tables() -> pd.DataFrame:
    """Return every published cell: table, dataset, arm, quantity, value and se."""
    with (files("study") / "data" / "published_tables.csv").open("rb") as file:
        return pd.read_csv(file)


def value(dataset: str, arm: str, quantity: str) -> float:
    """Return one published figure from Tables 1 to 5."""
    cells = tables().query("table != 6").set_index(CELL[1:])["value"]
    return float(cells[dataset, arm, quantity])


def our_cells(run_name: str, statistics: pd.DataFrame) -> pd.DataFrame:
    """Pick from a run's statistics the cells that the published tables have."""
    cells = tables()[CELL]
    return cells[cells["table"].map(SOURCES) == run_name].merge(statistics)


def compare(ours: pd.DataFrame, reference: pd.DataFrame | None = None) -> pd.DataFrame:
    """Set cells beside a reference (by default the published one), for the tables that we have.

    A cell of the reference that ours lack is an error, so a table cannot pass by omission.
    """
    reference = tables() if reference is None else reference
    reference = reference[reference["table"].isin(ours["table"])]
    both = reference.merge(ours, on=CELL, how="left", suffixes=("_reference", ""), indicator=True)
    absent = both.pop("_merge") != "both"
    if absent.any():
        raise ValueError(
            f"{absent.sum()} cells are missing, such as {both[absent].iloc[0, :4].tolist()}."
        )
    both["difference"] = both["value"] - both["value_reference"]
    variance = both["se_reference"] ** 2 + both["se"] ** 2 + PRINTED_ROUNDING_ERROR**2
    return both.assign(z=both["difference"] / np.sqrt(variance))


def verdicts(comparison: pd.DataFrame) -> pd.DataFrame:
    """Judge each table of a comparison by the tolerances above, which were fixed in advance."""
    rows = {}
    for table, all_cells in comparison.groupby("table"):
        # Only Table 2 may have undefined cells: an arm past the frontier's end, on either side.
        cells = all_cells.dropna(subset="difference") if table == 2 else all_cells
        if table in (1, 2, 6):
            misses = cells["z"].abs().to_numpy()
            typical_limit = MAX_RMS_Z
            largest_limit = MAX_Z
            measure = "z (root mean square)"
            typical = np.sqrt(np.mean(misses**2))
        elif table == 5:
            is_q = cells["quantity"] == "equivalent_q"
            allowed = np.where(is_q, MAX_Q_DIFFERENCE, MAX_LINEAR_DIFFERENCE)
            misses = cells["difference"].abs().to_numpy() / allowed
            typical_limit = 1.0
            largest_limit = 1.0
            measure = "share of the tolerance (mean)"
            typical = misses.mean()
        else:
            misses = cells["difference"].abs().to_numpy()
            typical_limit = MAX_MEAN_DIFFERENCE
            largest_limit = MAX_DIFFERENCE
            measure = "points (mean absolute)"
            typical = misses.mean()
        rows[table] = {
            "cells": len(cells),
            "skipped": len(all_cells) - len(cells),
            "measure": measure,
            "typical": typical,
            "typical_limit": typical_limit,
            "largest": misses.max(),
            "largest_limit": largest_limit,
            "holds": bool(typical <= typical_limit and misses.max() <= largest_limit),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("table")
