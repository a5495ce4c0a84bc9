"""What a comparison's frontier shows, for Matplotlib and for the report's own drawing."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from stability.inference.audit.metrics import METRICS
from stability.inference.compare.winner import on_frontier

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = {"baseline": "#222222", "winner": "#007a59", "other": "#0072b2", "collapsed": "#b34700"}
OFF_SCALE = "A collapsed model that lies off the scale is drawn at its edge."
#: The share of a panel's side that a numbered marker needs.
MARKER = 0.075


class Panel(NamedTuple):
    """Changes in points. Each model has ``x``, ``y``, their limits, and a place for its number."""

    title: str
    points: pd.DataFrame
    #: The models that no other beats on both axes, leaving out those that collapsed.
    frontier: pd.DataFrame
    x_ticks: np.ndarray
    y_ticks: np.ndarray


def panels(overall: pd.DataFrame, roles: dict[str, str]) -> list[Panel]:
    """Set the fall in disagreement against accuracy, and against balanced accuracy."""
    role = pd.Series(roles)
    changes = 100 * overall.set_index(["metric", "model"]).filter(like="change")
    y = changes.loc["disagreement"].set_axis(["y", "y_high", "y_low"], axis=1) * -1
    found = []
    for metric in ("accuracy", "balanced_accuracy"):
        x = changes.loc[metric].set_axis(["x", "x_low", "x_high"], axis=1)
        points = x.join(y).loc[role.index].assign(role=role, number=np.arange(len(role)) + 1)
        # A collapsed model would stretch the axes until the others could not be told apart.
        fair = points[points["role"] != "collapsed"]
        ticks = [_ticks(fair[f"{k}_low"].min(), fair[f"{k}_high"].max()) for k in "xy"]
        for k, ends in zip("xy", ticks, strict=True):
            places = [k, f"{k}_low", f"{k}_high"]
            points[places] = points[places].clip(ends[0], ends[-1])
        points[["label_x", "label_y"]] = _labels(points[["x", "y"]].to_numpy(), ticks)
        frontier = fair.iloc[on_frontier(fair["x"].to_numpy(), fair["y"].to_numpy())]
        found.append(Panel(METRICS[metric].title, points, frontier, *ticks))
    return found


def draw(overall: pd.DataFrame, roles: dict[str, str]) -> "Figure":
    """Draw the panels with Matplotlib."""
    from matplotlib.lines import Line2D

    from stability.results import theme

    fig, axes = theme.figure(1, 2, 3.7 + 0.09 * len(roles), sharey=True)
    for ax, (title, points, frontier, x_ticks, y_ticks) in zip(
        axes, panels(overall, roles), strict=True
    ):
        ax.axhline(0, color=theme.GREY, linewidth=0.8)
        ax.axvline(0, color=theme.GREY, linewidth=0.8)
        ax.plot(frontier["x"], frontier["y"], color="#b4bcc3", linewidth=3)
        for p in points.itertuples():
            colour = COLOURS[p.role]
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
        f"{number}  {theme.short(name)}" + ("" if role == "other" else f" ({role})")
        for number, (name, role) in enumerate(roles.items(), 1)
    ]
    dots = [Line2D([], [], ls="none", marker="o", color=COLOURS[r]) for r in roles.values()]
    note = OFF_SCALE if "collapsed" in roles.values() else None
    fig.legend(dots, labels, loc="outside lower center", ncols=2, title=note)
    return fig


def _ticks(low: float, high: float) -> np.ndarray:
    """Return about five round numbers that span a range, with a margin."""
    margin = 0.08 * (high - low) or 1
    low, high = low - margin, high + margin
    size = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = size * next(k for k in (1, 2, 5, 10) if k * size >= (high - low) / 6)
    return (step * np.arange(math.floor(low / step), math.ceil(high / step) + 1)).round(9)


def _labels(points: np.ndarray, ticks: list[np.ndarray]) -> np.ndarray:
    """Move each number from its point by the least that keeps it clear of the others."""
    start, side = np.array([(t[0], t[-1] - t[0]) for t in ticks]).T
    turns = np.arange(200)[:, None]
    spiral = MARKER * np.sqrt(turns / 8) * np.hstack([np.cos(2.4 * turns), np.sin(2.4 * turns)])
    placed = np.empty((0, 2))
    for point in (points - start) / side:
        options = (point + spiral).clip(MARKER / 2, 1 - MARKER / 2)
        is_free = (np.linalg.norm(options[:, None] - placed, axis=2) >= MARKER).all(axis=1)
        placed = np.vstack([placed, options[is_free.argmax()]])
    return start + side * placed
