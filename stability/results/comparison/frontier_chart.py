"""What a comparison's frontier shows, for Matplotlib and for the report's own drawing."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from stability.inference.audit.metrics import METRICS
from stability.inference.compare.winner import on_frontier

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLOURS = {"baseline": "#222222", "winner": "#007a59", "other": "#0072b2"}
#: These models cannot win. They are drawn hollow, and the frontier passes them by.
BARRED = ["ruled out", "collapsed"]
COLOURS |= dict.fromkeys(BARRED, "#b34700")
OFF_SCALE = "A hollow model cannot win. Whatever lies off the scale is drawn at its edge."
#: The share of a panel's side that a numbered marker needs.
MARKER = 0.075
#: In radians. Places that are each turned by this from the last fill a disc evenly.
GOLDEN_ANGLE = 2.4


class Panel(NamedTuple):
    """Changes in points. Each model has ``x``, ``y``, their limits, and a place for its number."""

    title: str
    points: pd.DataFrame
    #: The models that no other beats on both axes, among those that could win.
    frontier: pd.DataFrame
    x_ticks: np.ndarray
    y_ticks: np.ndarray


def panels(overall: pd.DataFrame, roles: dict[str, str]) -> list[Panel]:
    """Set the fall in disagreement against accuracy, and against balanced accuracy."""
    return [_panel(overall, roles, metric) for metric in ("accuracy", "balanced_accuracy")]


def _panel(overall: pd.DataFrame, roles: dict[str, str], metric: str) -> Panel:
    changes = 100 * overall.set_index(["metric", "model"])[["change", "change_low", "change_high"]]
    x_columns = ["x", "x_low", "x_high"]
    y_columns = ["y", "y_high", "y_low"]  # a gain is minus the change, which swaps the limits
    x = changes.loc[metric].set_axis(x_columns, axis="columns")
    y = -changes.loc["disagreement"].set_axis(y_columns, axis="columns")
    points = x.join(y).loc[list(roles)]
    points["role"] = list(roles.values())
    points["is_barred"] = points["role"].isin(BARRED)
    points["number"] = range(1, len(roles) + 1)

    # A collapsed model would stretch the axes until the others could not be told apart.
    fair = points[points["role"] != "collapsed"]
    x_ticks = _ticks(fair[x_columns].to_numpy())
    y_ticks = _ticks(fair[y_columns].to_numpy())
    points[x_columns] = points[x_columns].clip(x_ticks[0], x_ticks[-1])
    points[y_columns] = points[y_columns].clip(y_ticks[0], y_ticks[-1])
    points[["label_x", "label_y"]] = _label_places(points[["x", "y"]].to_numpy(), x_ticks, y_ticks)
    eligible = points[~points["is_barred"]]
    frontier = eligible.iloc[on_frontier(eligible["x"].to_numpy(), eligible["y"].to_numpy())]
    return Panel(METRICS[metric].title, points, frontier, x_ticks, y_ticks)


def draw(overall: pd.DataFrame, roles: dict[str, str]) -> "Figure":
    """Draw the panels with Matplotlib."""
    from matplotlib.lines import Line2D

    from stability.results import theme

    fig, axes = theme.figure(n_columns=2, height=3.7 + 0.09 * len(roles), sharey=True)
    for ax, panel in zip(axes, panels(overall, roles), strict=True):
        ax.axhline(0, color=theme.GREY, linewidth=0.8)
        ax.axvline(0, color=theme.GREY, linewidth=0.8)
        _draw_panel(ax, panel)
    axes[0].set(ylabel="Gain in agreement (points)", title="The frontier, with 95% intervals")

    dots = []
    for number, (name, role) in enumerate(roles.items(), start=1):
        label = f"{number}  {theme.short(name)}"
        if role != "other":
            label += f" ({role})"
        dots.append(Line2D([], [], linestyle="none", marker="o", color=COLOURS[role], label=label))
    fig.legend(handles=dots, loc="outside lower center", ncols=2, title=OFF_SCALE)
    return fig


def _draw_panel(ax: "Axes", panel: Panel) -> None:
    ax.plot(panel.frontier["x"], panel.frontier["y"], color="#b4bcc3", linewidth=3)
    for p in panel.points.itertuples():
        colour = COLOURS[p.role]
        ax.hlines(p.y, p.x_low, p.x_high, colors=colour, linewidth=0.8, alpha=0.4)
        ax.vlines(p.x, p.y_low, p.y_high, colors=colour, linewidth=0.8, alpha=0.4)
        ax.plot([p.x, p.label_x], [p.y, p.label_y], ".-", color=colour, linewidth=0.8)
        fill, ink = ("white", colour) if p.is_barred else (colour, "white")
        ax.scatter(p.label_x, p.label_y, s=150, c=fill, edgecolors=colour, zorder=3)
        ax.text(
            p.label_x, p.label_y, p.number, color=ink, size=8, ha="center", va="center_baseline"
        )
    ax.set(xlim=panel.x_ticks[[0, -1]], ylim=panel.y_ticks[[0, -1]])
    ax.set_xlabel(f"Change in {panel.title.lower()} (points)")


def _ticks(estimates_and_limits: np.ndarray) -> np.ndarray:
    """Return about five round numbers that span the estimates, and intervals that are not vast."""
    estimates = estimates_and_limits[:, 0]
    room = max(np.ptp(estimates) / 4, 1)
    low = max(estimates_and_limits.min(), estimates.min() - room)
    high = min(estimates_and_limits.max(), estimates.max() + room)
    margin = 0.08 * (high - low) or 1
    low -= margin
    high += margin
    least_step = (high - low) / 6
    power_of_ten = 10.0 ** math.floor(math.log10(least_step))
    step = power_of_ten * next(k for k in (1, 2, 5, 10) if k * power_of_ten >= least_step)
    return (step * np.arange(math.floor(low / step), math.ceil(high / step) + 1)).round(9)


def _label_places(points: np.ndarray, x_ticks: np.ndarray, y_ticks: np.ndarray) -> np.ndarray:
    """Move each number from its point by the least that keeps it clear of the others."""
    corner = np.array([x_ticks[0], y_ticks[0]])
    sides = np.array([x_ticks[-1], y_ticks[-1]]) - corner
    # The moves to try, nearest first, in shares of the panel's sides.
    turns = np.arange(200)[:, None]
    angles = GOLDEN_ANGLE * turns
    spiral = MARKER * np.sqrt(turns / 8) * np.hstack([np.cos(angles), np.sin(angles)])
    placed = np.empty((0, 2))
    for point in (points - corner) / sides:
        options = (point + spiral).clip(MARKER / 2, 1 - MARKER / 2)
        distances = np.linalg.norm(options[:, None] - placed, axis=2)
        is_free = (distances >= MARKER).all(axis=1)
        placed = np.vstack([placed, options[is_free.argmax()]])
    return corner + sides * placed
