"""What a comparison's frontier shows, for Matplotlib and for the report's own drawing."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stability.analysis.frontier import on_frontier
from stability.auditing.recommendation import TITLES, ordered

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


def roles(result: Any) -> dict[str, str]:
    """Name each model's part in the verdict, in the order of their numbers."""
    special = dict.fromkeys(result.settings["collapsed"], "collapsed")
    special |= {result.settings["baseline"]: "baseline", result.winner: "winner"}
    return {name: special.get(name, "other") for name in ordered(result)}


def panels(result: Any) -> list[Panel]:
    """Set the fall in disagreement against accuracy, and against balanced accuracy."""
    role = pd.Series(roles(result))
    changes = 100 * result.overall.set_index(["metric", "model"]).filter(like="change")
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
        found.append(Panel(TITLES[metric], points, frontier, *ticks))
    return found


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
