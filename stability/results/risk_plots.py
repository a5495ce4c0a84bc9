"""The four plots of unstable risks (Riley and Collins, 2023), and the first's for the report."""

from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from stability.inference.audit.curves import EVERYONE, REFERENCE, spread_over
from stability.results.page import axis_end

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Captions(NamedTuple):
    """A plot's title, and the labels of its axes."""

    title: str
    xlabel: str
    ylabel: str


RISK = "The reference model's probability (%)"
KINDS = {
    "prediction": Captions("How far a row's probability moves", RISK, "A retrained model's (%)"),
    "classification": Captions(
        "How often a row's decision flips", RISK, "Retrained models that differ (%)"
    ),
    "calibration": Captions(
        "How calibration varies", "Predicted probability (%)", "Positive rows (%)"
    ),
    "decision": Captions("How net benefit varies", "Threshold (%)", "Net benefit, per 100 rows"),
}


def available(by_row: pd.DataFrame, curves: pd.DataFrame) -> list[str]:
    """Name the kinds that an audit's tables can give."""
    found = set(curves.get("plot", ()))
    if {"reference_score", "flip_rate"} <= set(by_row):
        found.add("classification")
    return [kind for kind in KINDS if kind in found]


def for_page(by_row: pd.DataFrame) -> dict[str, Any] | None:
    """Return some rows' ranges of probability, and a round end for the axes."""
    if "reference_score" not in by_row:
        return None
    rows = _some_ranges(by_row)
    return {
        "rows": list(rows.itertuples()),
        "end": axis_end(rows),
        "width": (by_row["score_high"] - by_row["score_low"]).median(),
    }


def _some_ranges(by_row: pd.DataFrame) -> pd.DataFrame:
    """Return ``value``, ``low`` and ``high`` for few enough rows to draw, by rising ``value``."""
    ranges = by_row[["reference_score", "score_low", "score_high"]]
    ranges.columns = ["value", "low", "high"]
    return ranges.iloc[spread_over(ranges["value"].to_numpy())]


def draw(
    kind: str, by_row: pd.DataFrame, curves: pd.DataFrame, threshold: float | None
) -> "Figure":
    """Draw one kind."""
    from stability.results import theme

    fig, ax = theme.figure(height=3.8)
    points = curves[curves["plot"] == kind].set_index("member")[["x", "y"]] * 100
    if kind == "prediction":
        _draw_predictions(ax, points, by_row)
    elif kind == "classification":
        x = 100 * by_row["reference_score"]
        y = 100 * by_row["flip_rate"]
        ax.scatter(
            x, y, s=6, c=theme.INK, alpha=0.35, linewidths=0, rasterized=True, label="A test row"
        )
    elif kind == "calibration":
        _draw_curves(ax, points)
        ax.axline((0, 0), slope=1, color=theme.SKY, label="Perfect calibration")
    else:
        _draw_net_benefit(ax, points)
    if threshold is not None:
        ax.axvline(
            100 * threshold, color=theme.INK, linestyle="--", linewidth=0.8, label="Threshold"
        )
    ax.set(**KINDS[kind]._asdict())
    fig.legend(loc="outside lower center", ncols=5)
    return fig


def _draw_predictions(ax: "Axes", points: pd.DataFrame, by_row: pd.DataFrame) -> None:
    from stability.results import theme

    ax.scatter(
        points["x"], points["y"], s=2, c=theme.GREY, alpha=0.25, linewidths=0, rasterized=True
    )
    rows = 100 * _some_ranges(by_row)
    window = len(rows) // 20 | 1  # odd, so that it has a centre
    smoothed = rows.rolling(window, center=True, min_periods=1).median()
    label = "2.5% and 97.5% quantiles, smoothed over rows"
    ax.plot(rows["value"], smoothed["low"], color=theme.INK, label=label)
    ax.plot(rows["value"], smoothed["high"], color=theme.INK)
    ax.axline((0, 0), slope=1, color=theme.SKY, label="No change")


def _draw_net_benefit(ax: "Axes", points: pd.DataFrame) -> None:
    from stability.results import theme

    _draw_curves(ax, points)
    everyone = points.loc[EVERYONE]
    ax.plot(everyone["x"], everyone["y"], color=theme.SKY, label="Select every row")
    ax.axhline(0, color=theme.SKY, linestyle=":", label="Select none")
    highest = max(points["y"].max(), 0.1)
    ax.set_ylim(-0.15 * highest, 1.08 * highest)


def _draw_curves(ax: "Axes", points: pd.DataFrame) -> None:
    from stability.results import theme

    for member, curve in points[points.index != EVERYONE].groupby("member"):
        if member == REFERENCE:
            ax.plot(curve["x"], curve["y"], color=theme.INK, zorder=3, label="Reference model")
        else:
            label = "Retrained models" if member == 0 else None  # one entry in the legend
            ax.plot(curve["x"], curve["y"], color=theme.GREY, alpha=0.4, linewidth=0.6, label=label)
