"""The opening chapter's first figure, drawn from a run of ``notebooks/opening.ipynb``."""

import numpy as np
from matplotlib.figure import Figure
from scipy.interpolate import RegularGridInterpolator

from study import plots
from study.results import Results

#: The colour of each model in a pair.
COLOURS = {"A": "#0072B2", "B": "#D55E00"}
LINE_STYLES = {"A": "solid", "B": "dashed"}


def two_boundaries(run: Results) -> Figure:
    """Draw two samples with their models' boundaries, and the new rows between those."""
    grids = run.table("grids.csv.gz")
    rows = run.table("rows.csv.gz")
    new = rows[rows["sample"] == "new"]
    n_rows = run.provenance["settings"]["rows"]

    figure, axes = plots.figure(1, 3, height=2.4, sharex=True, sharey=True)
    *sample_axes, overlay = axes
    says_yes = {}
    for ax, side in zip(sample_axes, COLOURS, strict=True):
        sample = rows[rows["sample"] == side]
        fill = np.where(sample["y"], plots.GREY, "white")
        ax.scatter(sample["across"], sample["up"], s=10, c=fill, edgecolors=plots.GREY, lw=0.6)
        ax.set_title(f"Sample {side}", fontsize=14)

        scores = grids.pivot(index="up", columns="across", values=f"rows {n_rows} {side}")
        look = {"colors": COLOURS[side], "linestyles": LINE_STYLES[side]}
        for panel in (ax, overlay):
            panel.contour(scores.columns, scores.index, scores, levels=[0], **look)
        score_at = RegularGridInterpolator(
            (scores.index, scores.columns), scores.to_numpy(), bounds_error=False, fill_value=None
        )
        says_yes[side] = score_at(new[["up", "across"]].to_numpy()) > 0

    flips = says_yes["A"] != says_yes["B"]
    sizes = np.where(flips, 9, 2)
    overlay.scatter(new["across"], new["up"], s=sizes, c=np.where(flips, plots.INK, "#bbbbbb"))
    overlay.set_title("Rows that flip", fontsize=14)
    overlay.set(xticks=[], yticks=[])
    return figure
