"""The report on the main experiment's own splits, rerun under other seeds."""

from itertools import product

import numpy as np
from matplotlib.figure import Figure

from study import plots, published
from study.arms import N_TRIALS, PRIMARY
from study.datasets import DATASETS, SYNTHETIC
from study.display import Beside, Table, number, show
from study.reports.claims import MATCH_Z, MIN_REPEATS, average, is_negative
from study.results import Results
from study.statistics.standard_errors import Estimate

REMEDIES = (PRIMARY, "wd=10")
CHANGES = {"d_seed_disagreement": "between seeds", "d_sample_disagreement": "between retrains"}


def is_comparable(run: Results) -> bool:
    """Say whether each rerun has the original's splits, so that it could have been the original."""
    return bool(run.provenance["settings"]["trials"] == N_TRIALS)


def seed_minus_sample(run: Results, arm: str) -> Estimate:
    """Return the change between seeds less that between retrains, over the simulated datasets."""
    return average(run[dataset, arm, "d_seed_minus_d_sample"] for dataset in SYNTHETIC)


def luck_of_one_study(run: Results, dataset: str, arm: str, quantity: str) -> float:
    """Return the standard deviation of a further study's distance from the mean of the reruns."""
    spread = run[dataset, arm, f"{quantity}_spread"].value
    return float(np.hypot(spread, run[dataset, arm, quantity].se))


def published_z(run: Results, dataset: str, arm: str, quantity: str) -> float:
    """Return how far a published figure is from the mean of the reruns, in standard deviations."""
    distance = published.value(dataset, arm, quantity) - run[dataset, arm, quantity].value
    luck = luck_of_one_study(run, dataset, arm, quantity)
    return float(distance / np.hypot(luck, published.PRINTED_ROUNDING_ERROR))


def changes_table(run: Results) -> Table:
    """Give each remedy's change in both kinds of disagreement, averaged over the reruns."""
    rows: dict[str, dict[str, str | Beside]] = {dataset: {} for dataset in DATASETS}
    for dataset, arm, quantity in product(DATASETS, REMEDIES, CHANGES):
        ours = show(run[dataset, arm, quantity], sign=True)
        theirs = number(published.value(dataset, arm, quantity), sign=True)
        column = f"{arm}, {CHANGES[quantity]}"
        rows[dataset][column] = Beside(ours, theirs) if is_comparable(run) else ours
    caption = "Change in disagreement from standard, in points ± SE over sets of seeds."
    if is_comparable(run):
        caption += " The published value is in grey italics."
    return Table(rows, caption)


def luck_figure(run: Results, main: Results) -> Figure:
    """Draw the range that seeds alone give to DCT's effect, with both studies if comparable."""
    places = np.arange(len(DATASETS))
    fig, axes = plots.figure(1, 2, height=2.9, sharex=True, sharey=True)
    for ax, (quantity, name) in zip(axes, CHANGES.items(), strict=True):
        means = [run[dataset, PRIMARY, quantity].value for dataset in DATASETS]
        luck = np.array([luck_of_one_study(run, d, PRIMARY, quantity) for d in DATASETS])
        ax.axvline(0, color=plots.GREY, linewidth=0.8)
        ax.barh(places, 4 * luck, 0.5, means - 2 * luck, color="#d4d4d4", label="other seeds")
        ax.vlines(means, places - 0.25, places + 0.25, color=plots.GREY)
        if is_comparable(run):
            ours = [main[dataset, PRIMARY, quantity].value for dataset in DATASETS]
            theirs = [published.value(dataset, PRIMARY, quantity) for dataset in DATASETS]
            ax.plot(ours, places, linestyle="none", label="our main run", **plots.style(PRIMARY))
            ax.plot(theirs, places, "x", color=plots.INK, markeredgewidth=1.5, label="published")
        ax.use_sticky_edges = False  # or a bar would end on the panel's edge
        ax.set_title(name.capitalize())
    axes[0].set_yticks(places, list(DATASETS))
    axes[0].invert_yaxis()
    fig.supxlabel("DCT's change in disagreement (points)", size="medium")
    fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return fig


def targeting_table(run: Results) -> Table:
    """Give the correlation of each remedy's calming of a row with how much masks shake that row."""
    rows = {
        dataset: {arm: show(run[dataset, arm, "rho"], 2, sign=True) for arm in REMEDIES}
        for dataset in DATASETS
    }
    caption = (
        "Spearman's ρ between how much a remedy calms a row and how much masks shake it, "
        "± SE over sets of seeds."
    )
    return Table(rows, caption)


def verdict(run: Results) -> str:
    """Say whether DCT calms seeds more than retrains, and which published changes stand apart."""
    settings = run.provenance["settings"]
    if settings["reruns"] < MIN_REPEATS:
        return (
            f"This run is too small to tell: it has {settings['reruns']} sets of seeds, "
            f"and needs {MIN_REPEATS}."
        )

    difference = seed_minus_sample(run, PRIMARY)
    findings = {
        True: "DCT calms seeds more than retrains",
        False: "DCT calms retrains more than seeds",
        None: "This run cannot tell whether DCT calms seeds or retrains more",
    }
    lines = [
        f"{findings[is_negative(difference)]}: on the simulated datasets, seeds minus retrains "
        f"is {show(difference, sign=True)} points."
    ]
    if not is_comparable(run):
        lines.append(f"The published figures are for {N_TRIALS} trials, so are not compared.")
        return "\n".join(lines)

    distances = {cell: published_z(run, *cell) for cell in product(DATASETS, REMEDIES, CHANGES)}
    far = {cell: z for cell, z in distances.items() if abs(z) > MATCH_Z}
    lines.append(
        f"{len(distances) - len(far)} of {len(distances)} published changes lie within "
        f"{MATCH_Z} standard deviations of the reruns."
    )
    for (dataset, arm, quantity), z in far.items():
        lines.append(f"Beyond that: {arm} on {dataset}, {CHANGES[quantity]}, at {number(z)}.")
    return "\n".join(lines)
