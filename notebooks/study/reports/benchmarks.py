"""The ratios of the benchmarks that have a target, in a table and a figure."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from study import plots
from study.display import Table, listing, number, span
from study.results import Results


class Target(NamedTuple):
    """A ratio of two stored columns, and the most that it should be."""

    part: str
    file: str
    ours: str
    plain: str
    at_most: float


TARGETS = {
    "An audit": Target("overhead", "audit.csv", "audit_seconds", "bare_seconds", 1.15),
    "An audit's tables": Target("audit", "metrics.csv", "audit_seconds", "no_auc_seconds", 3),
    "Fit": Target("updates", "costs.csv", "anchored_fit", "plain_fit", 3.5),
    "Size after 24 updates": Target(
        "updates", "costs.csv", "anchored_bytes_24", "plain_bytes_24", 20
    ),
    "Size after 100": Target("updates", "costs.csv", "anchored_bytes_100", "plain_bytes_100", 20),
    "A batch": Target("updates", "costs.csv", "anchored_batch", "plain_batch", 16),
    "One row": Target("updates", "costs.csv", "anchored_row", "plain_row", 16),
    "One row, score stored": Target("updates", "costs.csv", "stored_row", "plain_row", 4),
}


def ratios(folder: Path, parts: str, *, official: bool) -> dict[str, pd.Series]:
    """Return each target's ratios, for some parts: one for each dataset, or else each repeat."""
    found = {}
    for name, target in TARGETS.items():
        if target.part not in parts:
            continue
        table = Results(f"benchmarks_{target.part}", folder, official).table(target.file)
        if target.ours in table:  # a short chain has no hundredth version
            each = (table[target.ours] / table[target.plain]).dropna()
            found[name] = each.groupby(table["table"]).median() if "table" in table else each
    return found


def targets_table(found: Mapping[str, pd.Series], caption: str) -> Table:
    """Tabulate each ratio's median and range, beside its target."""
    rows = {
        name: {
            "Ratio": f"{number(each.median(), 2)}× ({span(each, 2)})",
            "Target": f"{TARGETS[name].at_most:g}×",
        }
        for name, each in found.items()
    }
    return Table(rows, caption)


def targets_figure(found: Mapping[str, pd.Series]) -> None:
    """Draw every ratio as a share of its target."""
    _, ax = plots.figure(height=1 + 0.35 * len(found))
    for name, each in found.items():
        ax.plot(each / TARGETS[name].at_most, [name] * len(each), "o", color=plots.INK, alpha=0.5)
    ax.axvline(1, color=plots.GREY)
    ax.set(xlabel="Ratio ÷ its target", xlim=(0, None))
    ax.invert_yaxis()


def verdict(found: Mapping[str, pd.Series]) -> str:
    """Say which targets the medians miss."""
    missed = [name for name, each in found.items() if each.median() > TARGETS[name].at_most]
    n_met = len(found) - len(missed)
    return f"The medians meet {n_met} of {len(found)} targets. Missed: {listing(missed)}."
