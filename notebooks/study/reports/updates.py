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
#: Each method's name, and how to word its setting.
NAMES = {
    "anchored": "AnchoredClassifier",
    "copies, held": "Copies, held at {:g}",
    "blend of copies": "Copies, blended, {:.0%} old",
    "copies, less often": "Copies, once in {:g} updates",
    "one model, held": "One model, held at {:g}",
    "blend": "One model, blended, {:.0%} old",
    "less often": "One model, once in {:g} updates",
    "distil": "One model, distilled, {:.0%} old",
    "Milani Fard": "Milani Fard, {:.0%} old",
    "warm start": "Warm start, {:g} trees",
}
#: These ran only on the confirmation datasets with two classes.
REFITTED = ["distil", "Milani Fard", "warm start"]
#: These ran on every dataset.
RIVALS = [method for method in NAMES if method not in ("anchored", *REFITTED)]
#: Each idea in the figure: its colour, and its methods with one model and with copies.
LOOKS = {
    "held": (plots.INK, "one model, held", "copies, held"),
    "blended": ("#0072B2", "blend", "blend of copies"),
    "retrained less often": ("#D55E00", "less often", "copies, less often"),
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


def at_nearest(
    runs: Chains, methods: list[str], flips: float, tables: pd.Index | None = None
) -> dict[str, pd.DataFrame]:
    """Return each method at the setting whose median ratio of flips is nearest to a given one."""
    chosen = {}
    for method in methods:
        found = {each: runs.steady(method, each).reindex(tables) for each in runs.settings(method)}
        distances = {each: abs(rows["flips"].median() - flips) for each, rows in found.items()}
        setting = pd.Series(distances).idxmin()
        chosen[NAMES[method].format(setting)] = found[setting]
    return chosen


def prices_table(methods: dict[str, pd.DataFrame], caption: str) -> Table:
    """Tabulate what each method saves and costs, against plain retraining."""
    rows = {
        name: {
            TITLES[measure]: summary(found, measure) for measure in ("flips", "accuracy", "brier")
        }
        | {"Worst Brier, %": number(found["brier"].max(), sign=True)}
        for name, found in methods.items()
    }
    return Table(rows, caption)


def trade_figure(runs: Chains) -> None:
    """Draw each method's change in accuracy against the flips that it leaves."""
    fig, axes = plots.figure(1, 2, height=3.4, sharex=True, sharey=True)
    for label, (colour, *methods) in LOOKS.items():
        for ax, method in zip(axes, methods, strict=True):
            compared = [runs.steady(method, setting) for setting in runs.settings(method)]
            flips = [rows["flips"].median() for rows in compared]
            accuracy = [rows["accuracy"].mean() for rows in compared]
            ax.plot(flips, accuracy, "o-", color=colour, markersize=4, label=label)
    ours = runs.steady("anchored")
    look = {"color": "#5D3A9B", "label": NAMES["anchored"]}
    axes[1].plot(ours["flips"].median(), ours["accuracy"].mean(), "D", **look)
    for ax, title in zip(axes, ("One model", "Three copies"), strict=True):
        ax.axhline(0, color=plots.GREY, linewidth=0.8)
        ax.set(title=title, xlabel="Flips ÷ plain retraining's", xlim=(0, None))
    axes[0].set_ylabel("Change in accuracy (points)")
    fig.legend(*axes[1].get_legend_handles_labels(), loc="outside lower center", ncols=2)


def _digits(value: float, limit: float) -> int:
    """Give a count none, and anything else enough to tell it from its limit."""
    if limit == 0:
        return 0
    return next((n for n in range(2, 6) if round(value, n) != limit), 6)
