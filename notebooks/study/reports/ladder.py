"""The ladder experiment's tables and figures, for whichever datasets a run has."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from stability.inference.intervals import median_interval
from study import plots
from study.arms import BASELINE, DECAY_SWEEP, PRIMARY
from study.display import Table, Text, bounded, number
from study.ladder import (
    ALL_ROWS,
    CONFIRMATION,
    DEPLOYED,
    DEVELOPMENT,
    FIXED_EPOCHS,
    OURS,
    REAL,
    Interval,
    LadderResults,
)
from study.learners.variants import ANCHOR_WEIGHTS
from study.statistics.standard_errors import mean_interval

#: With fewer datasets, even their whole range is not a 95% interval for their median.
MIN_DATASETS = 6
MAIN_ARMS = (
    "dropout=0.5",
    "wd=5",
    "wd=10",
    ALL_ROWS,
    FIXED_EPOCHS,
    PRIMARY,
    "seed-ens-5",
    "bagging-5",
    "logistic",
    "SVC",
    "forest",
    "boosting",
    OURS,
)
REMEDIES = {
    OURS: "StableClassifier",
    "logistic": "Logistic regression",
    "wd=5": "Decay of 5",
    "wd=10": "Decay of 10",
    PRIMARY: "DCT",
    "seed-ens-5": "Five seeds",
    "bagging-5": "Bagging five",
}
EVEN = "Two even classes"
DOMINANT = "One class over 80%"
MANY = "Three or more classes"
KINDS = (EVEN, DOMINANT, MANY)
FILLS = {CONFIRMATION: "full", DEVELOPMENT: "none", "original": "left"}


def stages_of(run: LadderResults) -> list[str]:
    """Return the stages of which a run has some datasets, confirmation first."""
    return [stage for stage in FILLS if len(run.names(stage))]


def kinds(run: LadderResults) -> pd.Series:
    """Sort the datasets by their classes. One with a dominant class counts only as that."""
    kind = pd.Series(EVEN, run.datasets.index)
    kind[run.datasets["classes"] > 2] = MANY
    kind[run.datasets["majority"] > 0.8] = DOMINANT
    return kind


def updates(run: LadderResults) -> pd.DataFrame:
    """Return the updates' mean rates in percent, by deployed model, successor and dataset."""
    trials = run.table("anchoring.csv.gz").drop(columns="trial")
    rates = 100 * trials.groupby(["deployed", "successor", "dataset"]).mean()
    rates["gain"] = rates["fixed"] - rates["broken"]
    rates["kept"] = 100 * (1 - rates["fixed"] / rates["old_errors"])
    return rates


def conditions(run: LadderResults) -> dict[str, bool]:
    """Say whether the confirmation estimates meet each condition that was set in advance."""
    ratio, _, _ = run.churn(OURS, CONFIRMATION)
    accuracy, _, _ = run.change(OURS, "accuracy", CONFIRMATION)
    balanced, _, _ = run.change(OURS, "balanced_accuracy", CONFIRMATION)
    rival_ratio, _, _ = run.churn("logistic", CONFIRMATION)
    rival_accuracy, _, _ = run.change("logistic", "accuracy", CONFIRMATION)
    is_beaten = rival_ratio < ratio and rival_accuracy > accuracy
    return {
        "a confirmation churn ratio of at most 0.75": ratio <= 0.75,
        "no loss of mean accuracy or balanced accuracy": accuracy >= 0 and balanced >= 0,
        "logistic regression should not beat it on both churn and accuracy": not is_beaten,
    }


def scores(run: LadderResults, arm: str, *stages: str, against: str = BASELINE) -> dict[str, Text]:
    """Return an arm's row of a table: its churn and its two accuracies, against another's."""
    count = len(run.names(*stages))
    churn = run.churn(arm, *stages, against=against)
    accuracy = run.change(arm, "accuracy", *stages, against=against)
    balanced = run.change(arm, "balanced_accuracy", *stages, against=against)
    return {
        "Churn ratio": _cell(churn, count, digits=2),
        "Δ accuracy": _cell(accuracy, count, sign=True),
        "Δ balanced accuracy": _cell(balanced, count, sign=True),
    }


def arms_table(
    run: LadderResults, arms: Sequence[str], stage: str, caption: str, *, against: str = BASELINE
) -> Table:
    """Tabulate those of some arms that a run has, on the datasets of one stage."""
    present = run.trials.index.unique("arm")
    rows = {arm: scores(run, arm, stage, against=against) for arm in arms if arm in present}
    return Table(rows, caption)


def decay_table(run: LadderResults, stages: Sequence[str], caption: str) -> Table:
    """Tabulate the two advised decays, by kind of dataset."""
    ratio = run.ratios()
    balanced = run.changes("balanced_accuracy")
    rows = {}
    for kind, names in _by_kind(run, stages).items():
        count = len(names)
        for arm in ("wd=5", "wd=10"):
            churn = median_interval(ratio.loc[names, arm])
            change = mean_interval(balanced.loc[names, arm])
            rows[f"{kind} ({count}), {arm}"] = {
                "Churn ratio": _cell(churn, count, digits=2),
                "Δ balanced accuracy": _cell(change, count, sign=True),
            }
    return Table(rows, caption, corner="Kind of dataset (number)")


def anchoring_table(run: LadderResults, stage: str, caption: str) -> Table:
    """Tabulate three successors of each deployed model, on the datasets of one stage."""
    rates = updates(run)
    names = run.names(stage)
    count = len(names)
    rows = {}
    for deployed in DEPLOYED:
        for successor in ("retrained", "weight=0.5", "weight=1"):
            part = rates.loc[deployed, successor].loc[names]
            rows[f"{deployed}: {successor}"] = {
                "Flips, %": _cell(mean_interval(part["flips"]), count),
                "Δ accuracy": _cell(mean_interval(part["gain"]), count, sign=True),
                "Old mistakes kept, %": _cell(mean_interval(part["kept"]), count, digits=0),
            }
    return Table(rows, caption, corner="Deployed: successor")


def draw_remedies(run: LadderResults, stages: Sequence[str]) -> None:
    """Draw each remedy's churn ratio and its change in balanced accuracy, by stage."""
    figure, (left, right) = plots.figure(1, 2, height=3.6, sharey=True)
    for position, stage in enumerate(stages):
        shift = 0.28 * (position - (len(stages) - 1) / 2)
        has_intervals = len(run.names(stage)) >= MIN_DATASETS
        for row, arm in enumerate(REMEDIES):
            look = plots.style(arm) | {"fillstyle": FILLS[stage], "linestyle": "none"}
            panels = {
                left: run.churn(arm, stage),
                right: run.change(arm, "balanced_accuracy", stage),
            }
            for ax, (value, low, high) in panels.items():
                ax.plot(value, row + shift, **look)
                if has_intervals:
                    ax.hlines(row + shift, low, high, look["color"], linewidth=0.8)
        left.plot([], [], "o", color=plots.INK, fillstyle=FILLS[stage], label=stage)
    left.axvline(1, color=plots.GREY, linewidth=0.8)
    right.axvline(0, color=plots.GREY, linewidth=0.8)
    left.set(title="Churn", xlabel="Ratio to the plain network", xlim=(0, None))
    right.set(title="Balanced accuracy", xlabel="Change (points)")
    left.set_yticks(range(len(REMEDIES)), REMEDIES.values())
    left.set_ylim(len(REMEDIES) - 0.5, -0.5)
    figure.legend(loc="outside lower center", ncols=len(stages))


def draw_decay(run: LadderResults, stages: Sequence[str]) -> None:
    """Draw each dataset's churn and balanced accuracy as the decay rises, a row for each kind."""
    sweep = [BASELINE, *DECAY_SWEEP]
    decays = [0, *(arm["weight_decay"] for arm in DECAY_SWEEP.values())]
    ratio = run.ratios()[sweep]
    balanced = run.changes("balanced_accuracy")[sweep]
    groups = _by_kind(run, stages)
    height = 0.8 + 1.6 * len(groups)
    _, axes = plots.figure(len(groups), 2, height, sharex=True, sharey="col", squeeze=False)
    for (left, right), (kind, names) in zip(axes, groups.items(), strict=True):
        for name in names:
            look: dict[str, Any] = {"color": plots.style("wd=5")["color"], "linewidth": 1.1}
            if name not in run.names(CONFIRMATION):
                look["alpha"] = 0.35
            left.plot(ratio.loc[name].to_numpy(), **look)
            right.plot(balanced.loc[name].to_numpy(), **look)
        left.axhline(1, color=plots.GREY, linewidth=0.8)
        left.set(title=kind, ylabel="Churn ratio")
        right.set(ylabel="Δ balanced accuracy")
    # Even up to 1, and logarithmic above: the ratios run from zero to the tens.
    ratio_axis = axes[0, 0]
    ratio_axis.set_yscale("symlog", linthresh=1, linscale=0.8)
    _, top = ratio_axis.get_ylim()
    ticks = [tick for tick in (0, 1, 3, 10, 30, 100) if tick <= top]
    ratio_axis.set_yticks(ticks, map(str, ticks))
    ratio_axis.set_ylim(-0.1, 1.2 * top)
    for ax in axes[-1]:
        ax.set(xticks=range(len(sweep)), xticklabels=decays, xlabel="Weight decay")


def draw_anchoring(run: LadderResults) -> None:
    """Draw the successors' gain in accuracy against their flips, for each deployed model."""
    rates = updates(run)
    weights = [f"weight={weight}" for weight in ANCHOR_WEIGHTS]
    stages = [stage for stage in stages_of(run) if stage in REAL]
    _, axes = plots.figure(len(DEPLOYED), 1, height=5.2, sharex=True, sharey=True)
    for ax, deployed in zip(axes, DEPLOYED, strict=True):
        for stage in stages:
            means = rates.loc[deployed, :, run.names(stage)].groupby("successor").mean()
            path = means.loc[weights]
            fill = {"fillstyle": FILLS[stage]}
            ax.plot(path["flips"], path["gain"], label=stage, **plots.style(OURS), **fill)
            if deployed != OURS:
                retrained = means.loc["retrained"]
                ax.plot(retrained["flips"], retrained["gain"], **plots.style(BASELINE), **fill)
        ax.axhline(0, color=plots.GREY, linewidth=0.8)
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        ax.set(title=f"Deployed: {deployed}", ylabel="Δ accuracy")
    axes[-1].set(xlabel="Flips (% of rows)", xlim=(0, None))
    axes[-1].legend(loc="upper right")


def _by_kind(run: LadderResults, stages: Sequence[str]) -> dict[str, pd.Index]:
    kind_of = kinds(run)[run.names(*stages)]
    groups = {kind: kind_of.index[kind_of == kind] for kind in KINDS}
    return {kind: names for kind, names in groups.items() if len(names)}


def _cell(interval: Interval, n_datasets: int, digits: int = 1, *, sign: bool = False) -> Text:
    if n_datasets < MIN_DATASETS or np.isnan(interval[0]):
        return number(interval[0], digits, sign=sign)
    return bounded(interval, digits, sign=sign)
