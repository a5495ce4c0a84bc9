"""The results' own figures."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from stability import plots
from stability.auditing import chart
from stability.auditing.summaries import REMEDIES, axis_end

MAX_GROUPS, MAX_LABEL = 30, 48


def draw(result: Any) -> Figure:
    """Draw a result, leaving the user's Matplotlib settings as they were."""
    kinds = {"Audit": _audit, "Diagnosis": _diagnosis, "Comparison": _comparison}
    with plt.rc_context({"text.parse_math": False}):
        fig = kinds[type(result).__name__](result)
        fig.draw_without_rendering()  # ticks are made lazily, and must be made in the theme
    return fig


def _audit(result: Any) -> Figure:
    groups = result.by_group.query("metric == 'disagreement'")
    n_groups = len(groups)
    gaps = result.gaps.query("metric == 'disagreement' and significant")
    flagged = set(zip(gaps["attribute"], gaps["group"], strict=True))
    keys = zip(groups["attribute"], groups["group"], strict=True)
    groups = groups.assign(flagged=np.array([key in flagged for key in keys], dtype=bool))
    groups = groups.sort_values(["flagged", "n"], ascending=False).head(MAX_GROUPS).sort_index()

    heights = [2.0, 1.1 + 0.21 * len(groups)]
    fig, (spread, compared) = plots.figure(2, 1, sum(heights), height_ratios=heights)
    churn = 100 * result.by_row["disagreement"]
    weights = np.full(len(churn), 100 / len(churn))
    spread.hist(churn, np.arange(0, churn.max() + 5.01, 5), weights=weights, color=plots.GREY)
    spread.set(
        title="How flips spread over rows",
        xlabel="A row's disagreement (%)",
        ylabel="Test rows (%)",
    )

    everyone = result.overall.loc[["disagreement"]]
    names = [_short(f"{g.attribute}: {g.group}") + f" (n = {g.n:,})" for g in groups.itertuples()]
    colours = [plots.NEUTRALS[1], *np.where(groups["flagged"], plots.INK, plots.GREY)]
    _dots(compared, pd.concat([everyone, groups]), ["Everyone", *names], colours)
    compared.axvline(100 * everyone["value"].item(), color=plots.NEUTRALS[1], linewidth=0.8)
    key = "\nBlack: differs from everyone else, allowing for the number of groups" * bool(n_groups)
    cut = f" ({len(groups)} of {n_groups} groups)" * (n_groups > len(groups))
    compared.set(title=f"Who bears them{cut}", xlabel=f"Disagreement (%), with 95% intervals{key}")
    compared.set_xlim(0, 100 * axis_end(groups, everyone["high"].item()))
    return fig


def _diagnosis(result: Any) -> Figure:
    fig, (causes, remedies) = plots.figure(1, 2, 2.4)
    _dots(causes, result.parts, ["Sample", "Seed", "Interaction"], [plots.INK] * 3)
    causes.axvline(0, color=plots.GREY, linewidth=0.8)
    causes.set(title="Causes, at half the size", xlabel="Points of disagreement")

    levels = pd.concat([result.overall.loc[["disagreement"]], result.forecasts])
    names = [
        "As it is",
        *(REMEDIES[name].format(**result.settings) for name in result.forecasts.index),
    ]
    _dots(remedies, levels, names, [plots.NEUTRALS[1], *[plots.INK] * len(result.forecasts)])
    remedies.set(title="Forecasts, at full size", xlabel="Disagreement (%)")
    remedies.set_xlim(left=0)
    return fig


def _comparison(result: Any) -> Figure:
    roles = chart.roles(result)
    fig, axes = plots.figure(1, 2, 3.7 + 0.09 * len(roles), sharey=True)
    for ax, (title, points, frontier, x_ticks, y_ticks) in zip(
        axes, chart.panels(result), strict=True
    ):
        ax.axhline(0, color=plots.GREY, linewidth=0.8)
        ax.axvline(0, color=plots.GREY, linewidth=0.8)
        ax.plot(frontier["x"], frontier["y"], color="#b4bcc3", linewidth=3)
        for p in points.itertuples():
            colour = chart.COLOURS[p.role]
            ax.hlines(p.y, p.x_low, p.x_high, colour, linewidth=0.8, alpha=0.4)
            ax.vlines(p.x, p.y_low, p.y_high, colour, linewidth=0.8, alpha=0.4)
            ax.plot([p.x, p.label_x], [p.y, p.label_y], ".-", color=colour, linewidth=0.8)
            ax.scatter(p.label_x, p.label_y, 150, colour, zorder=3)
            look = {"color": "white", "fontsize": 8, "ha": "center", "va": "center_baseline"}
            ax.text(p.label_x, p.label_y, p.number, **look)
        ax.set(xlim=x_ticks[[0, -1]], ylim=y_ticks[[0, -1]])
        ax.set_xlabel(f"Change in {title.lower()} (points)")
    axes[0].set(ylabel="Gain in agreement (points)", title="The frontier, with 95% intervals")
    labels = [
        f"{number}  {_short(name)}" + f" ({role})" * (role != "other")
        for number, (name, role) in enumerate(roles.items(), 1)
    ]
    dots = [Line2D([], [], ls="none", marker="o", color=chart.COLOURS[r]) for r in roles.values()]
    note = chart.OFF_SCALE if "collapsed" in roles.values() else None
    fig.legend(dots, labels, loc="outside lower center", ncols=2, title=note)
    return fig


def _dots(ax: Axes, table: pd.DataFrame, names: list[str], colours: list[str]) -> None:
    places = np.arange(len(table))
    ax.hlines(places, 100 * table["low"], 100 * table["high"], colours, linewidth=1.2)
    ax.scatter(100 * table["value"], places, 18, colours, zorder=3, clip_on=False)
    ax.set_yticks(places, names)
    ax.set_ylim(len(table) - 0.4, -0.6)


def _short(text: str) -> str:
    return text if len(text) <= MAX_LABEL else text[: MAX_LABEL - 1] + "…"
