"""The report on the frontier test, with its frontier picked and scored on separate trials."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import norm

from study import plots
from study.arms import PRIMARY
from study.datasets import SYNTHETIC
from study.display import Table, listing, number, show, span
from study.reports.claims import MIN_REPEATS, SIGN_Z, is_negative, is_positive
from study.results import Results
from study.statistics.standard_errors import Estimate
from study.summaries import overall

#: The rows that hold each version of the test, as tried on equal arms.
EQUAL_ARMS = {"Original": "equal arms, same", "Fair": "equal arms, apart"}
#: How often, in percent, a sound test raises each kind of false alarm.
PROPER_RATE = 100 * float(norm.sf(SIGN_Z))


def challengers(run: Results) -> list[str]:
    """Name the arms that were held against the frontier."""
    return list(run.grid("fair_gap").index)


def is_past_the_end(run: Results, dataset: str, arm: str) -> bool:
    """Say whether an arm is more accurate than the whole frontier, and so has no gap."""
    return bool(np.isnan(run[dataset, arm, "fair_gap"].value))


def lead(run: Results, dataset: str, arm: str) -> Estimate:
    """Return an arm's gap or, past the end, its lead over the frontier's most accurate arm."""
    if is_past_the_end(run, dataset, arm):
        return run[dataset, arm, "agreement_vs_end"]
    return run[dataset, arm, "fair_gap"]


def gaps_figure(run: Results, main: Results) -> Figure:
    """Draw each challenger's fair gap, under the main experiment's."""
    arms = challengers(run)
    n_trials = run.provenance["settings"]["studies"] * run.n_trials
    fig, axes = plots.figure(len(SYNTHETIC), 1, height=6.2, sharex=True)
    for ax, dataset in zip(axes, SYNTHETIC, strict=True):
        ax.axvline(0, color=plots.GREY, linewidth=0.8)
        labels = []
        for row, arm in enumerate(arms):
            look = plots.style(arm)
            before = main[dataset, arm, "agreement_vs_frontier"]
            after = lead(run, dataset, arm)
            plots.interval(
                ax,
                before.value,
                row - 0.2,
                x_se=before.se,
                n=main.n_trials,
                fillstyle="none",
                **look,
            )
            plots.interval(ax, after.value, row + 0.2, x_se=after.se, n=n_trials, **look)
            labels.append(arm + " ‡" * is_past_the_end(run, dataset, arm))
        ax.set_yticks(range(len(arms)), labels)
        ax.set(title=dataset, ylim=(len(arms) - 0.4, -0.6))
    axes[-1].set_xlabel("Agreement minus the frontier's (points)")
    for label, fill in {"original test": "none", "fair test": "full"}.items():
        axes[0].plot([], [], "D", color=plots.INK, fillstyle=fill, label=label)
    fig.legend(loc="outside upper center", ncols=2)
    return fig


def gaps_table(run: Results) -> Table:
    """Give each challenger's fair gap on each dataset."""
    rows: dict[str, dict[str, str]] = {arm: {} for arm in challengers(run)}
    for arm, cells in rows.items():
        for dataset in SYNTHETIC:
            mark = " ‡" * is_past_the_end(run, dataset, arm)
            cells[dataset] = show(lead(run, dataset, arm), sign=True) + mark
    return Table(
        rows,
        "Agreement minus the frontier's under the fair test, in points ± SE. ‡ The arm is more "
        "accurate than the whole frontier, so it is compared with the most accurate arm there.",
    )


def leads_table(run: Results) -> Table:
    """Give DCT's lead over the baseline and over dropout alone."""
    rivals = {
        "Over the baseline": "d_agreement",
        "Over the best dropout rate": "agreement_vs_best_dropout",
    }
    rows = {}
    for rival, quantity in rivals.items():
        leads = {dataset: run[dataset, PRIMARY, quantity] for dataset in SYNTHETIC}
        leads["Average"] = overall(run, PRIMARY, quantity)
        rows[rival] = {name: show(estimate, sign=True) for name, estimate in leads.items()}
    return Table(rows, "DCT's lead in agreement at λ = 5, on fresh rows, in points ± SE.")


def false_rates(run: Results, test: str, side: str) -> pd.Series:
    """Return, by dataset, the percent of gaps that were clearly ``above`` or ``below`` zero."""
    arm = EQUAL_ARMS[test]
    share_with_a_gap = 1 - run.grid("past_the_end").loc[arm] / 100
    return run.grid(side).loc[arm] / share_with_a_gap


def false_alarms_table(run: Results) -> Table:
    """Give the outcomes of both versions of the test when every arm is the same."""
    rows = {}
    for test, arm in EQUAL_ARMS.items():
        for side, alarm in {"above": "false win", "below": "false loss"}.items():
            cells = {}
            for dataset, among_gaps in false_rates(run, test, side).items():
                rate = run[dataset, arm, side]
                cells[dataset] = f"{show(rate)} ({number(among_gaps)})" if rate.value else "none"
            rows[f"{test}: {alarm}, %"] = cells
        for quantity, label in {"past_the_end": "no gap, %", "gap": "mean gap, points"}.items():
            rows[f"{test}: {label}"] = {d: show(run[d, arm, quantity]) for d in SYNTHETIC}
    size = run.provenance["settings"]
    return Table(
        rows,
        f"The test on equal arms, with {size['trials']} trials. Each rate is over "
        f"{size['studies'] * size['shuffles']} experiments: {size['shuffles']} shuffles of the "
        f"copies in each of {size['studies']} studies. SEs are across pairs of studies. In "
        "brackets is the rate among the experiments that had a gap.",
    )


def spread_over_se(run: Results) -> np.ndarray:
    """Return each result's spread over fresh datasets, as a multiple of its reported SE."""
    return (run.grid("spread_over_datasets") / run.grid("reported_se")).to_numpy().ravel()


def errors_table(run: Results) -> Table:
    """Set the standard error from one dataset against the spread over many."""
    labels = {"reported_se": "reported SE", "spread_over_datasets": "spread over datasets"}
    rows = {
        f"{arm}: {label}": {dataset: show(run[dataset, arm, quantity], 2) for dataset in SYNTHETIC}
        for arm in run.grid("reported_se").index
        for quantity, label in labels.items()
    }
    return Table(
        rows, "Uncertainty of the change in agreement from standard, in points ± its own SE."
    )


def verdict(run: Results) -> str:
    """Answer the three questions, or say that the run is too small for one."""
    size = run.provenance["settings"]
    if size["trials"] < MIN_REPEATS:
        return (
            f"This run is too small to tell: its studies have {size['trials']} trials, "
            f"and need {MIN_REPEATS}."
        )
    return "\n".join([*_on_dct(run), _on_false_alarms(run), _on_errors(run)])


def _on_dct(run: Results) -> list[str]:
    wins = [
        f"{arm} on {dataset}"
        for arm in challengers(run)
        for dataset in SYNTHETIC
        if arm.startswith("DCT") and is_positive(lead(run, dataset, arm))
    ]
    losses = [dataset for dataset in SYNTHETIC if is_negative(lead(run, dataset, PRIMARY))]
    over_dropout = overall(run, PRIMARY, "agreement_vs_best_dropout")
    words = {True: "is ahead of", False: "is behind", None: "cannot be told from"}
    return [
        f"DCT arms clearly above the frontier: {listing(wins)}.",
        f"Datasets where λ = 5 is clearly below it: {listing(losses)}.",
        f"It {words[is_positive(over_dropout)]} the best dropout rate: its lead is "
        f"{show(over_dropout, sign=True)} points.",
    ]


def _on_false_alarms(run: Results) -> str:
    if run.provenance["settings"]["studies"] < 4:  # a standard error needs two pairs
        return "There are too few studies to tell how often the tests raise a false alarm."
    original = span(false_rates(run, "Original", "below"))
    fair = span(false_rates(run, "Fair", "below"))
    return (
        f"False losses should be {number(PROPER_RATE)}% of gaps. They are {original}% under the "
        f"original test, and {fair}% under the fair one."
    )


def _on_errors(run: Results) -> str:
    if run.provenance["settings"]["redraws"] < MIN_REPEATS:
        return "There are too few fresh datasets to tell how far one dataset's SE falls short."
    return f"Results spread over datasets by {span(spread_over_se(run))} times their reported SE."
