"""One theme for every figure, and the figures that several pages share."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from stability.analysis.frontier import on_frontier

Z95 = 1.96
WIDTH = 7.6  # inches: the book's text column
INK, GREY = "#222222", "#8a8a8a"
#: Colour-blind-safe colours, mostly Okabe and Ito's. Each has a marker, so colour is never alone.
FAMILIES = {
    "standard": (INK, "*"),
    "dropout": ("#E69F00", "s"),
    "weight decay": ("#0072B2", "o"),
    "DCT": ("#D55E00", "D"),
    "averaging": ("#009E73", "^"),
    "less data": ("#CC79A7", "v"),
    "StableClassifier": ("#5D3A9B", "o"),
    "other models": (GREY, "s"),
}
#: For series that are not arms, so that a family's colour never means anything else.
NEUTRALS = (INK, "#56B4E9", GREY)
_PREFIXES = {
    "standard": ("standard",),
    "averaging": ("seed-ens", "bagging"),
    "dropout": ("dropout",),
    "weight decay": ("wd=", "ridge"),
    "DCT": ("DCT", "5 passes"),
    "less data": ("data=",),
    "StableClassifier": ("StableClassifier",),
    "other models": ("logistic", "forest", "boosting"),
}


def family(arm: str) -> str:
    """Return the family that an arm's label belongs to."""
    for name, prefixes in _PREFIXES.items():
        if arm.startswith(prefixes):
            return name
    raise ValueError(f"The arm {arm!r} belongs to no family.")


def style(arm: str) -> dict[str, Any]:
    """Return the colour and marker of an arm's family, as Matplotlib keywords."""
    colour, marker = FAMILIES[family(arm)]
    return {"color": colour, "marker": marker, "markersize": 10 if marker == "*" else 5}


def figure(n_rows: int = 1, n_columns: int = 1, height: float = 3.2, **keywords: Any) -> Any:
    """Start a figure as wide as the page, in the theme. Returns it and its axes."""
    overrides = {
        "figure.dpi": 130,
        "grid.color": "#ebebeb",
        "axes.edgecolor": "#bbbbbb",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "axes.titleweight": "bold",
        "legend.frameon": False,
        "lines.linewidth": 1.5,
    }
    sns.set_theme("paper", "whitegrid", list(NEUTRALS), "DejaVu Sans", rc=overrides)
    return plt.subplots(
        n_rows, n_columns, figsize=(WIDTH, height), layout="constrained", **keywords
    )


def interval(ax: Axes, x: Any, y: Any, *, x_se: Any = None, y_se: Any = None, **look: Any) -> None:
    """Draw points with 95% intervals."""
    x_error, y_error = (None if se is None else Z95 * np.asarray(se) for se in (x_se, y_se))
    defaults: dict[str, Any] = {
        "marker": "o",
        "markersize": 4,
        "linestyle": "none",
        "elinewidth": 0.8,
    }
    ax.errorbar(x, y, xerr=x_error, yerr=y_error, **(defaults | look))


def family_handles(arms: Sequence[str]) -> list[Line2D]:
    """Return one legend entry for each family among the arms."""
    examples = {family(arm): arm for arm in arms}
    return [Line2D([], [], ls="none", label=name, **style(arm)) for name, arm in examples.items()]


def frontiers(
    statistics: pd.DataFrame,
    datasets: Sequence[str],
    reference: Sequence[str],
    out_of_view: Sequence[str],
) -> Figure:
    """Plot each dataset's arms by their paired changes, with the frontier of the reference arms.

    ``statistics`` is indexed by dataset, arm and quantity. Arms ``out_of_view`` still shape the
    frontier, but the axes do not stretch to show them, or the arms with less data.
    """
    n_rows = len(datasets) // 2 + 1
    fig, axes = figure(n_rows, 2, height=3.0 * n_rows)
    for ax, dataset in zip(axes.flat, datasets, strict=False):
        table = statistics.loc[dataset].unstack("quantity")
        x, y = table["value", "d_accuracy"], table["value", "d_agreement"]
        x_se, y_se = table["se", "d_accuracy"], table["se", "d_agreement"]
        edge = np.array(reference)[on_frontier(*(v[list(reference)].to_numpy() for v in (x, y)))]
        ax.plot([-100, *x[edge]], [y[edge[0]], *y[edge]], color=GREY, zorder=1)

        shown = [arm for arm in x.index if family(arm) != "less data" and arm not in out_of_view]
        for arm in shown:
            look = style(arm) | {"ecolor": (style(arm)["color"], 0.3)}
            look["fillstyle"] = "none" if arm.startswith("bagging") else "full"
            interval(ax, x[arm], y[arm], x_se=x_se[arm], y_se=y_se[arm], **look)
        labelled = [arm for arm in edge if arm in shown]
        for position, arm in enumerate(labelled):
            # The frontier falls to the right, so its last label has room on that side.
            last = 0 < position == len(labelled) - 1
            place = {"xytext": (3 * last, 6), "ha": "left" if last else "center", "fontsize": 8}
            ax.annotate(arm, (x[arm], y[arm]), textcoords="offset points", **place).set_in_layout(
                False
            )
        ax.set(
            title=dataset,
            xlim=((x - 2.2 * x_se)[shown].min(), (x + 2.5 * x_se)[shown].max()),
            ylim=((y - 2.2 * y_se)[shown].min(), (y + 2.5 * y_se)[shown].max()),
            xlabel="Change in accuracy (points)",
            ylabel="Change in agreement (points)",
        )
    for ax in axes.flat[len(datasets) :]:
        ax.set_axis_off()
    handles = [
        *family_handles([arm for arm in shown if family(arm) != "averaging"]),
        Line2D([], [], ls="none", label="five seeds", **style("seed-ens")),
        Line2D([], [], ls="none", label="bagging", fillstyle="none", **style("bagging")),
        Line2D([], [], color=GREY, label="frontier"),
    ]
    axes.flat[-1].legend(handles=handles, loc="center", fontsize=10)
    return fig
