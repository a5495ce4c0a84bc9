"""The book's figures: the results' theme, and a look for each family of arms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.stats import t as student

from stability.results.theme import GREY, INK, NEUTRALS, figure

__all__ = [
    "FAMILIES",
    "GREY",
    "INK",
    "NEUTRALS",
    "family",
    "family_handles",
    "figure",
    "interval",
    "style",
]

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


def interval(
    ax: Axes,
    x: Any,
    y: Any,
    *,
    n: float = np.inf,
    x_se: Any = None,
    y_se: Any = None,
    **look: Any,
) -> None:
    """Draw points with Student's 95% intervals, where the errors come from ``n`` trials."""
    reach = student.ppf(0.975, n - 1)
    x_error = None if x_se is None else reach * np.asarray(x_se)
    y_error = None if y_se is None else reach * np.asarray(y_se)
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
