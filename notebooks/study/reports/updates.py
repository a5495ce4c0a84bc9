"""The chains of updates, in tables and in one figure."""

import pandas as pd

from study import plots
from study.chains import PERCENTS, RATIOS, Chains, over_tables
from study.display import UNDEFINED, Table, bounded, number

TITLES = {
    "flips": "Flips",
    "movement": "Movement of scores",
    "turnover": "Turnover of the top tenth",
    "threshold_flips": "Flips at a low threshold",
    "accuracy": "Accuracy, points",
    "balanced_accuracy": "Balanced accuracy, points",
    "auc": "AUC, points",
    "brier": "Brier score, %",
    "cost": "Cost at that threshold, %",
}
#: Each method in the figure: its label, colour and marker.
LOOKS = {
    "anchored": ("the default", "#5D3A9B", "D"),
    "fixed margin": ("copies, held", plots.INK, "o"),
    "blend of copies": ("copies, blended", "#0072B2", "s"),
    "copies": ("copies, unheld", "#009E73", "^"),
    "one model, held": ("one model, held", plots.GREY, "o"),
    "blend": ("one model, blended", "#56B4E9", "s"),
    "retrain": ("plain retraining", "#D55E00", "*"),
}


def summary(rows: pd.DataFrame, measure: str) -> str:
    """Print a measure over datasets, with its interval."""
    if rows[measure].isna().all():
        return UNDEFINED
    digits = 1 if measure in PERCENTS else 2
    return bounded(over_tables(rows, measure), digits, sign=measure not in RATIOS)


def side_by_side(columns: dict[str, pd.DataFrame], measures: list[str], caption: str) -> Table:
    """Tabulate some comparisons, with a row for each measure."""
    rows = {
        TITLES[measure]: {name: summary(column, measure) for name, column in columns.items()}
        for measure in measures
    }
    return Table(rows, caption)


def conditions_table(columns: dict[str, pd.DataFrame], caption: str) -> Table:
    """Tabulate some results of `Chains.conditions`."""
    rows: dict[str, dict[str, str]] = {}
    for title, conditions in columns.items():
        for name, row in conditions.iterrows():
            label = f"{name}: {row['side']} {row['limit']:g}".replace("-", "−")
            value = number(row["value"], _digits(row["value"], row["limit"]))
            rows.setdefault(label, {})[title] = f"{value}, {'met' if row['met'] else 'missed'}"
    return Table(rows, caption, corner="Condition")


def trade_figure(runs: Chains) -> None:
    """Draw each method's price in Brier score against the movement that it leaves."""
    _, ax = plots.figure(height=3.8)
    for method, (label, colour, marker) in LOOKS.items():
        compared = [runs.steady(method, setting) for setting in runs.settings(method)]
        movement = [rows["movement"].median() for rows in compared]
        brier = [rows["brier"].mean() for rows in compared]
        is_curve = len(compared) > 1
        look = {"ls": "-", "ms": 4} if is_curve else {"ls": "none", "ms": 9, "zorder": 3}
        ax.plot(movement, brier, color=colour, marker=marker, label=label, **look)
    ax.set(xlabel="Movement of scores ÷ plain retraining's", xlim=(0, None))
    ax.set_ylabel("Change in Brier score (%)")
    ax.legend(loc="upper right")


def _digits(value: float, limit: float) -> int:
    """Give a count none, and anything else enough to tell it from its limit."""
    if limit == 0:
        return 0
    return next((n for n in range(2, 6) if round(value, n) != limit), 6)
