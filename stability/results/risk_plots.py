"""The four plots of unstable risks (Riley and Collins, 2023), and the first's for the report."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stability.inference.audit.curves import EVERYONE, REFERENCE, spread_over
from stability.results.page import axis_end

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

RISK = "The reference model's probability (%)"
#: Each kind's title, and the labels of its axes.
KINDS = {
    "prediction": ("How far a row's probability moves", RISK, "A retrained model's (%)"),
    "classification": (
        "How often a row's decision flips",
        RISK,
        "Retrained models that differ (%)",
    ),
    "calibration": ("How calibration varies", "Predicted probability (%)", "Positive rows (%)"),
    "decision": ("How net benefit varies", "Threshold (%)", "Net benefit, per 100 rows"),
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
    rows = _ranges(by_row)
    widths = by_row["score_high"] - by_row["score_low"]
    return {"rows": list(rows.itertuples()), "end": axis_end(rows), "width": widths.median()}


def draw(
    kind: str, by_row: pd.DataFrame, curves: pd.DataFrame, threshold: float | None
) -> "Figure":
    """Draw one kind."""
    from stability.results import theme

    fig, ax = theme.figure(height=3.8)
    points = curves[curves["plot"] == kind].set_index("member")[["x", "y"]] * 100
    if kind == "prediction":
        rows = 100 * _ranges(by_row)
        ax.scatter(
            points["x"], points["y"], 2, theme.GREY, alpha=0.25, linewidths=0, rasterized=True
        )
        for limit, label in (
            ("low", "2.5% and 97.5% quantiles, smoothed over rows"),
            ("high", None),
        ):
            smooth = rows[limit].rolling(len(rows) // 20 | 1, center=True, min_periods=1).median()
            ax.plot(rows["value"], smooth, color=theme.INK, label=label)
    elif kind == "classification":
        x, y = 100 * by_row["reference_score"], 100 * by_row["flip_rate"]
        ax.scatter(
            x, y, 6, theme.INK, alpha=0.35, linewidths=0, rasterized=True, label="A test row"
        )
    else:
        _curves(ax, points, theme)
    if kind in ("prediction", "calibration"):
        label = "No change" if kind == "prediction" else "Perfect calibration"
        ax.axline((0, 0), slope=1, color=theme.SKY, label=label)
    if kind == "decision":
        highest = max(points["y"].max(), 0.1)
        ax.plot(*points.loc[EVERYONE].to_numpy().T, color=theme.SKY, label="Select every row")
        ax.axhline(0, color=theme.SKY, linestyle=":", label="Select none")
        ax.set_ylim(-0.15 * highest, 1.08 * highest)
    if threshold is not None:
        ax.axvline(
            100 * threshold, color=theme.INK, linestyle="--", linewidth=0.8, label="Threshold"
        )
    ax.set(**dict(zip(("title", "xlabel", "ylabel"), KINDS[kind], strict=True)))
    fig.legend(loc="outside lower center", ncols=5)
    return fig


def _curves(ax: "Axes", points: pd.DataFrame, theme: Any) -> None:
    for member, curve in points[points.index != EVERYONE].groupby("member"):
        if member == REFERENCE:
            ax.plot(curve["x"], curve["y"], color=theme.INK, zorder=3, label="Reference model")
        else:
            label = None if member else "Retrained models"
            ax.plot(curve["x"], curve["y"], color=theme.GREY, alpha=0.4, linewidth=0.6, label=label)


def _ranges(by_row: pd.DataFrame) -> pd.DataFrame:
    rows = by_row.iloc[spread_over(np.asarray(by_row["reference_score"]))]
    columns = {"reference_score": "value", "score_low": "low", "score_high": "high"}
    return rows[list(columns)].rename(columns=columns).reset_index(drop=True)
