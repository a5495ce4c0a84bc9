"""Whose predictions flip: an audit's gaps beside the true ones, and rules for referring rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from study import plots
from study.display import Table, bounded, number, show
from study.results import Results
from study.statistics.standard_errors import Estimate, mean, mean_interval

CASE = ["group", "learner", "population"]
#: The groups that truly have a gap.
REAL_GROUPS = ("borderline", "rare")
RULES = {"threshold": "Threshold", "disagreement": "Disagreement", "flip_rate": "Flip rate"}


def true_gaps(run: Results) -> pd.DataFrame:
    """Return each true gap's ``value`` and ``se``, by group, learner and population."""
    return run.table("true_gaps.csv").set_index(CASE).sort_index()


def audited_gaps(run: Results) -> pd.DataFrame:
    """Return each audit's gap (``difference``), the true one (``value``), and how they compare."""
    audits = run.table("gaps.csv.gz").join(true_gaps(run), on=CASE)
    audits.loc[audits["group"] == "random", "value"] = 0
    agreement = audits["difference"] * audits["value"]
    audits["right_sign"] = agreement > 0
    audits["holds"] = audits["value"].between(audits["low"], audits["high"])
    audits["sees_gap"] = (audits["low"] > 0) | (audits["high"] < 0)
    audits["sure_and_wrong"] = audits["sees_gap"] & (agreement < 0)
    return audits


def learners(run: Results) -> list[str]:
    """Return the learners, in the order in which they were run."""
    return list(run.table("true_gaps.csv")["learner"].unique())


def how_often(audits: pd.DataFrame, event: str, group: str, names: Sequence[str]) -> Estimate:
    """Return the percentage of some learners' `audited_gaps` of which an event is true."""
    part = audits[(audits["group"] == group) & audits["learner"].isin(names)]
    # The learners share their training sets, so a training set is the unit.
    return mean(100 * part.groupby(["population", "dataset"])[event].mean())


def share_found(audits: pd.DataFrame, group: str, name: str) -> Estimate:
    """Return estimated ÷ true gap, averaged over the populations, with the error of both."""
    part = audits[(audits["group"] == group) & (audits["learner"] == name)]
    by_population = part.groupby("population")
    gaps = by_population["difference"]
    truth = by_population[["value", "se"]].first()
    ratio = gaps.mean() / truth["value"]
    se = np.hypot(gaps.sem(), ratio * truth["se"]) / truth["value"]
    return Estimate(ratio.mean(), float(np.linalg.norm(se)) / len(se))


def caught(run: Results) -> pd.DataFrame:
    """Return the percentage of flips that each rule catches, by share referred and dataset.

    The column ``flipping`` is the percentage of the dataset's rows that the update flips.
    """
    totals = run.table("caught.csv.gz").groupby(["share", "table"]).sum()
    shares = totals[list(RULES)].div(totals["flips"], axis=0)
    shares["flipping"] = totals["flips"] / totals["rows"]
    return 100 * shares


def lead(shares: pd.DataFrame, rule: str, rival: str = "threshold") -> tuple[float, float, float]:
    """Return a rule's mean lead, paired by dataset, from `caught` at one share referred."""
    return mean_interval(shares[rule] - shares[rival])


def gaps_table(run: Results) -> Table:
    """Tabulate the sign, the size and the interval of the audits' gaps, against the true ones."""
    audits = audited_gaps(run)
    rows = {}
    for group in REAL_GROUPS:
        for name in learners(run):
            rows[f"{group.capitalize()}: {name}"] = {
                "Right sign, %": _rate(how_often(audits, "right_sign", group, [name])),
                "Estimate ÷ true gap": show(share_found(audits, group, name), 2),
                "Interval holds true gap, %": _rate(how_often(audits, "holds", group, [name])),
            }
    n_audits = audits.groupby(["population", "dataset"]).ngroups
    return Table(
        rows,
        "The audits' gaps against the true ones, over both populations, ± SE. "
        f"Each row rests on {n_audits} audits.",
        corner="Group and learner",
    )


def referral_table(run: Results) -> Table:
    """Tabulate the flips that the threshold rule catches, and the other rules' leads."""
    rows = {}
    for share, part in caught(run).groupby("share"):
        rows[f"{share:.0%}"] = {
            "Threshold catches, %": bounded(mean_interval(part["threshold"]), 0),
            "Disagreement − threshold": bounded(lead(part, "disagreement"), sign=True),
            "Flip rate − threshold": bounded(lead(part, "flip_rate"), sign=True),
        }
    return Table(
        rows,
        "The share of the update's flips caught, and each bootstrap rule's lead in points. "
        "Means over the datasets, with 95% intervals across them. Leads are paired by dataset.",
        corner="Rows referred",
    )


def draw_gaps(run: Results) -> None:
    """Draw each audit's gap as a dot beside the true gap, by group and population."""
    audits = audited_gaps(run)
    names = learners(run)
    groups = audits["group"].unique()
    populations = audits["population"].unique()
    cases = audits.groupby(CASE)
    _, axes = plots.figure(len(groups), len(populations), 5.6, sharex=True, sharey=True)
    for row, group in zip(axes, groups, strict=True):
        for ax, population in zip(row, populations, strict=True):
            for place, name in enumerate(names):
                part = cases.get_group((group, name, population))
                heights = place + np.linspace(-0.25, 0.25, len(part))
                ax.scatter(100 * part["difference"], heights, 5, plots.NEUTRALS[1], linewidth=0)
                ax.vlines(100 * part["value"].iloc[0], place - 0.4, place + 0.4, plots.INK)
            ax.axvline(0, color=plots.GREY, linewidth=0.8, zorder=0.9)
            ax.set_title(f"{group.capitalize()}, {population}")
    for ax in axes[-1]:
        ax.set_xlabel("Gap (points)")
    axes[0, 0].set_yticks(range(len(names)), names)
    axes[0, 0].invert_yaxis()


def draw_referrals(run: Results) -> None:
    """Draw the flips that each rule catches on each dataset, at the main share referred."""
    share = run.provenance["settings"]["main_share"]
    ranked = caught(run).loc[share].sort_values("flipping")
    labels = [f"{name}: {number(rate)}%" for name, rate in ranked["flipping"].items()]
    looks: dict[str, dict[str, Any]] = {
        "threshold": {"marker": "|", "color": plots.INK, "ms": 11, "mew": 1.8, "zorder": 3},
        "disagreement": {"marker": "s", "color": plots.GREY},
        "flip_rate": {"marker": "o", "color": plots.NEUTRALS[1]},
    }
    figure, ax = plots.figure(height=1.4 + 0.18 * len(ranked))
    for rule, label in RULES.items():
        ax.plot(ranked[rule], labels, linestyle="none", label=label, **looks[rule])
    ax.axvline(100 * share, color=plots.GREY, linestyle="--", linewidth=1)
    ax.set(xlabel=f"Flips caught by referring {share:.0%} of the rows (%)", xlim=(-2, 103))
    figure.legend(loc="outside lower center", ncols=3)


def _rate(rate: Estimate) -> str:
    if rate.value == 0:
        return "never"
    if rate.value == 100:
        return "always"
    return show(rate, 0)
