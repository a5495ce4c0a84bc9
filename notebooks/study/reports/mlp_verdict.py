"""What one run of the MLP experiment says about the theory's predictions."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from study import published
from study.arms import BASELINE, FRONTIER_ARMS, N_TRIALS, PRIMARY
from study.datasets import DATASETS
from study.display import Text, listing, show
from study.reports.mlp_tables import arms_of, comparable_cells, datasets_of, lacks
from study.results import Results
from study.statistics.standard_errors import Estimate
from study.summaries import overall

#: The original's rule: DCT wins if it is over two SEs above the frontier on this many datasets.
DATASETS_TO_WIN = 3
#: With fewer trials, an SE is too rough for "two SEs" to mean much.
MIN_TRIALS = 10


class Verdict(Text):
    """Markdown that a notebook renders, and that a log prints as it is."""

    def _repr_markdown_(self) -> str:
        return str(self)


class Sides(NamedTuple):
    """The datasets on which an estimate is over two SEs above zero, below it, or undefined."""

    above: list[str]
    below: list[str]
    undefined: list[str]


def sides(run: Results, arm: str, quantity: str) -> Sides:
    """Sort a run's datasets by the sign of one estimate."""
    value = run.grid(quantity).loc[arm]
    se = run.grid(quantity, "se").loc[arm]
    return Sides(
        above=list(value.index[value > 2 * se]),
        below=list(value.index[value < -2 * se]),
        undefined=list(value.index[value.isna()]),
    )


def seed_excess(run: Results, arm: str) -> Estimate:
    """Say how much more an arm lowers disagreement between seeds than between retrains.

    The difference is paired by trial, and averaged over the datasets, which are held fixed.
    """
    difference = run.trials["sample_disagreement"] - run.trials["seed_disagreement"]
    by_arm = 100 * difference.unstack("arm")
    excess = (by_arm[arm] - by_arm[BASELINE]).groupby("dataset")
    return Estimate(excess.mean().mean(), float(np.linalg.norm(excess.sem()) / excess.ngroups))


def against_published(run: Results) -> pd.DataFrame:
    """Judge the published tables that a run has whole. Their limits assume every trial."""
    if run.provenance["settings"]["trials"] != N_TRIALS:
        return pd.DataFrame()
    theirs = comparable_cells(run)
    ours = theirs[published.CELL].merge(run.statistics.reset_index())
    is_whole = ours["table"].map(ours["table"].value_counts().eq(theirs["table"].value_counts()))
    if not is_whole.any():
        return pd.DataFrame()
    return published.verdicts(published.compare(ours[is_whole]))


def verdict(run: Results) -> Verdict:
    """Answer the experiment's question, then list what the run found."""
    trials = run.provenance["settings"]["trials"]
    dct_arms = [arm for arm in arms_of(run) if arm.startswith("DCT")]
    findings = []
    if dct_arms:
        arm = PRIMARY if PRIMARY in dct_arms else dct_arms[0]
        if trials >= MIN_TRIALS and not lacks(run, FRONTIER_ARMS):
            findings.append(_gap_finding(run, arm))
        findings.append(f"`{arm}` {_changes(run, arm)}.")
        findings.append(_seed_finding(run, arm, trials))
    if others := [arm for arm in arms_of(run)[1:] if arm not in dct_arms]:
        best = max(others, key=lambda arm: overall(run, arm, "d_agreement").value)
        among = "Of the arms without DCT's penalty, the one with most agreement is"
        findings.append(f"{among} `{best}`, which {_changes(run, best)}.")
    tables = against_published(run)
    if len(tables):
        findings.append(_reproduction_finding(tables))
    scope = (
        f"Changes are from `standard`, in points, averaged over {listing(datasets_of(run))}. "
        "Their SEs cover splits and seeds, and say nothing about other datasets."
    )
    bullets = "\n".join(f"- {finding}" for finding in findings)
    return Verdict(f"{_answer(run, dct_arms, trials)}\n\n{bullets}\n\n{scope}")


def _answer(run: Results, dct_arms: list[str], trials: int) -> str:
    rule = f"over two SEs above the frontier on {DATASETS_TO_WIN} of the {len(DATASETS)} datasets"
    needs = []
    if trials < MIN_TRIALS:
        needs.append(f"at least {MIN_TRIALS} trials")
    if len(datasets_of(run)) < len(DATASETS):
        needs.append("every dataset")
    fault = "is too small" if needs else "has too few arms"
    if lacks(run, FRONTIER_ARMS):
        needs.append("all the dropout and decay arms")
    if not dct_arms:
        needs.append("a DCT arm")
    if needs:
        return (
            f"**This run {fault} to tell whether DCT wins.** To win, it must lie {rule}. "
            f"Testing that needs {listing(needs)}."
        )
    wins = {arm: len(sides(run, arm, "agreement_vs_frontier").above) for arm in dct_arms}
    if winners := [f"`{arm}`" for arm in dct_arms if wins[arm] >= DATASETS_TO_WIN]:
        return f"**DCT wins in this run.** The rule, {rule}, is met by {listing(winners)}."
    answer = (
        f"**DCT does not win.** To win, an arm must lie {rule}. "
        f"The best DCT arm does so on {max(wins.values()) or 'none'}."
    )
    if trials < N_TRIALS:
        answer += f" With {trials} trials and not {N_TRIALS}, a small lead is easier to miss."
    return answer


def _gap_finding(run: Results, arm: str) -> str:
    gaps = sides(run, arm, "agreement_vs_frontier")
    finding = (
        f"`{arm}` is over two SEs above the frontier on {listing(gaps.above or ['no dataset'])}, "
        f"and that far below it on {listing(gaps.below or ['no dataset'])}."
    )
    if gaps.undefined:
        finding += f" On {listing(gaps.undefined)} it is more accurate than the whole frontier."
    return finding


def _changes(run: Results, arm: str) -> str:
    agreement = show(overall(run, arm, "d_agreement"), sign=True)
    accuracy = show(overall(run, arm, "d_accuracy"), sign=True)
    return f"changes agreement by {agreement}, and accuracy by {accuracy}"


def _seed_finding(run: Results, arm: str, trials: int) -> str:
    excess = seed_excess(run, arm)
    if trials < MIN_TRIALS or abs(excess.value) <= 2 * excess.se:
        reading = "This run cannot tell whether it calms seeds more than retrains"
    elif excess.value > 0:
        reading = "It calms seeds more than retrains, as predicted"
    else:
        reading = "It calms retrains more than seeds, against the prediction"
    return f"{reading}: the difference is {show(excess, sign=True)}."


def _reproduction_finding(tables: pd.DataFrame) -> str:
    held = [f"Table {table}" for table in tables.index[tables["holds"]]]
    missed = [f"Table {table}" for table in tables.index[~tables["holds"]]]
    finding = f"Published tables reproduced within their limits: {listing(held)}."
    if missed:
        finding += f" **Not reproduced: {listing(missed)}.**"
    return finding
