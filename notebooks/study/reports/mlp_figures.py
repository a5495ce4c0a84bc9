"""The MLP experiment's figures. Each draws the arms and datasets that a run has."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from stability.inference.compare.winner import on_frontier
from study import plots
from study.arms import DATA_SHARES, FRONTIER_ARMS
from study.mlp_rows import ROW_ARMS, SCALES
from study.reports.mlp_tables import arms_of, datasets_of, lacks
from study.results import Results

#: These lose so much accuracy that they would squeeze every other arm into a corner.
OUT_OF_VIEW = ("wd=20", "wd=30", "data=25%", "data=50%", "data=75%")


def arms_in_view(run: Results) -> list[str]:
    """Name the arms that the frontier and mechanism figures draw."""
    in_view = [arm for arm in arms_of(run) if arm not in OUT_OF_VIEW]
    return in_view if len(in_view) > 1 else arms_of(run)


def frontiers(run: Results) -> None:
    """Plot each arm's change in agreement against accuracy, and the frontier if there is one."""
    arms = arms_in_view(run)
    has_frontier = not lacks(run, FRONTIER_ARMS)
    panels, spare = _panels(datasets_of(run), height=2.8)
    for dataset, ax in panels.items():
        table = run.statistics.loc[dataset].unstack("quantity")
        x = table["value", "d_accuracy"]
        y = table["value", "d_agreement"]
        x_se = table["se", "d_accuracy"]
        y_se = table["se", "d_agreement"]
        for arm in arms:
            look = _look(arm)
            look["ecolor"] = (look["color"], 0.3)
            errors = {"x_se": x_se[arm], "y_se": y_se[arm], "n": run.n_trials}
            plots.interval(ax, x[arm], y[arm], **errors, **look)
        # The limits are fixed here, since the frontier runs on to arms that are out of view.
        ax.margins(0.08)
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
        if has_frontier:
            _draw_frontier(ax, x[list(FRONTIER_ARMS)], y[list(FRONTIER_ARMS)])
        ax.set(xlabel="Δ accuracy (points)", ylabel="Δ agreement (points)")
    handles = _handles(arms)
    if has_frontier:
        handles.append(Line2D([], [], color=plots.GREY, label="frontier"))
    spare.legend(handles=handles, loc="center", fontsize=12)


def mechanism(run: Results, rows: pd.DataFrame) -> None:
    """Plot what the arms do to seeds, to votes and, if ``rows`` has an arm, to each row.

    ``rows`` is from `mlp_rows.row_effects`.
    """
    row_arms = [arm for arm in ROW_ARMS if f"{arm}, raw" in rows]
    n_rows = 2 if row_arms else 1
    figure, axes = plots.figure(n_rows, 2, height=0.6 + 3.1 * n_rows, squeeze=False)
    seeds, votes = axes[0]
    arms = arms_in_view(run)[1:]  # the baseline is the origin
    _scatter(seeds, arms, run.grid("d_seed_disagreement"), run.grid("d_sample_disagreement"))
    seeds.set(
        title="(a) Seeds and retrains",
        xlabel="Δ disagreement, seeds (points)",
        ylabel="Δ disagreement, retrains (points)",
    )
    _scatter(votes, arms, -run.grid("d_vote_disagreement"), run.grid("d_vote_overconfidence"))
    votes.set(
        title="(b) Overconfidence",
        xlabel="Δ agreement of votes (points)",
        ylabel="Δ overconfidence (points)",
    )
    if row_arms:
        draw_halvings(axes[1], rows, letters="cd")
    diagonal = Line2D([], [], color=plots.GREY, linestyle="--", label="equal changes")
    figure.legend(handles=[*_handles(arms), diagonal], loc="outside upper center", ncols=4)


def draw_halvings(axes: Sequence[Axes], rows: pd.DataFrame, letters: str) -> None:
    """Draw each arm's halvings against variance across masks: raw on one panel, then rescaled."""
    rows = rows.dropna()
    percentile = 100 * rows.groupby("dataset")["mask_variance"].rank(pct=True)
    tenths = rows.assign(percentile=percentile).groupby(["dataset", np.ceil(percentile / 10)])
    medians = tenths.median()
    axes[1].sharey(axes[0])
    for ax, letter, scale in zip(axes, letters, SCALES, strict=True):
        for arm in ROW_ARMS:
            if (column := f"{arm}, {scale}") not in medians:
                continue
            look: dict[str, Any] = plots.style(arm) | {"markersize": 3, "linewidth": 1}
            for _, line in medians.groupby("dataset"):
                ax.plot(line["percentile"], line[column], **look)
        ax.set(
            title=f"({letter}) Row by row, {scale} logits",
            xlabel="Variance across masks (percentile)",
            ylabel="Halvings of variance across retrains",
        )


def price(run: Results) -> None:
    """Plot agreement against the share of the training rows, if the run has the data arms."""
    if lacks(run, DATA_SHARES):
        return
    shares = 100 * np.array(list(DATA_SHARES.values()))
    panels, spare = _panels(datasets_of(run), height=1.9)
    for dataset, ax in panels.items():
        levels = [run[dataset, arm, "agreement"] for arm in DATA_SHARES]
        line = np.polyfit(np.log(shares), [level.value for level in levels], deg=1)
        ax.plot(shares, np.polyval(line, np.log(shares)), color=plots.GREY, linewidth=1)
        for arm, share, level in zip(DATA_SHARES, shares, levels, strict=True):
            plots.interval(
                ax, share, level.value, y_se=level.se, n=run.n_trials, **plots.style(arm)
            )
        ax.set_xscale("log", base=2)
        ax.set_xticks([25, 50, 100], ["25", "50", "100"])
        ax.set(xlim=(21, 120), xlabel="Training rows (%)", ylabel="Agreement (%)")
    fitted = Line2D([], [], color=plots.GREY, label="fitted line")
    spare.legend(handles=[*_handles(list(DATA_SHARES)), fitted], loc="center", fontsize=12)


def _panels(datasets: Sequence[str], height: float) -> tuple[dict[str, Axes], Axes]:
    """Start a figure of two columns, with a panel for each dataset and a blank one for a legend."""
    n_rows = len(datasets) // 2 + 1
    _, grid = plots.figure(n_rows, 2, height=height * n_rows)
    axes = list(grid.flat)
    for ax, dataset in zip(axes, datasets, strict=False):
        ax.set_title(dataset)
    blank = axes[len(datasets) :]
    for ax in blank:
        ax.set_axis_off()
    return dict(zip(datasets, axes, strict=False)), blank[0]


def _look(arm: str) -> dict[str, Any]:
    """Tell bagging from averaged seeds, which share a family."""
    return plots.style(arm) | {"fillstyle": "none" if arm == "bagging-5" else "full"}


def _handles(arms: Sequence[str]) -> list[Line2D]:
    names = {"seed-ens-5": "five seeds", "bagging-5": "bagging"}
    examples = {names.get(arm, plots.family(arm)): arm for arm in arms}
    return [Line2D([], [], ls="none", label=name, **_look(arm)) for name, arm in examples.items()]


def _draw_frontier(ax: Axes, x: pd.Series, y: pd.Series) -> None:
    edge = x.index[on_frontier(x.to_numpy(), y.to_numpy())]
    far_left = -100
    ax.plot([far_left, *x[edge]], [y[edge[0]], *y[edge]], color=plots.GREY, zorder=1)
    labelled = [arm for arm in edge if arm not in OUT_OF_VIEW]
    for position, arm in enumerate(labelled):
        # The frontier falls to the right, so a later label has room on that side.
        is_first = position == 0
        label = ax.annotate(
            arm,
            (x[arm], y[arm]),
            xytext=(0, 6) if is_first else (5, 2),
            textcoords="offset points",
            ha="center" if is_first else "left",
            fontsize=9,
        )
        label.set_in_layout(False)


def _scatter(ax: Axes, arms: Sequence[str], x: pd.DataFrame, y: pd.DataFrame) -> None:
    """Plot one point for each arm and dataset, and the line of equal changes."""
    ax.axline((0, 0), slope=1, color=plots.GREY, linestyle="--", linewidth=1)
    for arm in arms:
        look: dict[str, Any] = _look(arm) | {"markersize": 4}
        ax.plot(x.loc[arm], y.loc[arm], ls="none", **look)
