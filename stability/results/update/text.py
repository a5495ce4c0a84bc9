"""An update in words. With a gate, the advice follows the gate's verdict."""

from typing import NamedTuple

import pandas as pd

from stability.inference.update import harms
from stability.inference.update.metrics import METRICS
from stability.results import grouped
from stability.results.prose import change, paragraph, points, rate

FEWER_FLIPS = "`AnchoredClassifier` retrains with fewer flips."
UNJUDGED = "To judge the flips, get outcomes for a sample of the flipped rows."


class UpdateRun(NamedTuple):
    """What was compared."""

    n_test: int
    grouped: bool
    #: The decision rule in words, unless it is the default.
    rule: str | None = None
    #: How many rows have an outcome, if some do and some do not.
    n_outcomes: int | None = None
    positive: object = None
    #: The threshold that prices the mistakes.
    threshold: float | None = None
    #: Whether the new model already keeps old decisions.
    anchored: bool = False
    #: Whether outcomes are missing mostly for some kind of flip.
    outcomes_are_skewed: bool = False


def finding(
    overall: pd.DataFrame, by_group: pd.DataFrame, gaps: pd.DataFrame, run: UpdateRun
) -> str:
    """Say what changes, whether for the better, and who loses."""
    flips = overall.loc["flip_rate"]
    changes = (
        f"The new model changes {rate(flips, '95% interval ')} of the decisions on "
        f"{run.n_test:,} rows."
    )
    if "turnover" in overall.index:
        changes = (
            f"The new model drops {rate(overall.loc['turnover'], '95% interval ')} of the old "
            f"model's list. That changes {flips['value']:.1%} of the decisions on "
            f"{run.n_test:,} rows."
        )
    return paragraph(
        changes, _quality(overall, run), _losers(overall, by_group), _shifts(by_group, gaps)
    )


def _quality(overall: pd.DataFrame, run: UpdateRun) -> str:
    measures = harms.measures(overall)
    if not measures:
        return "Without true labels, there is no telling which are for the better."
    partial = ""
    if run.n_outcomes:
        partial = f"Only {run.n_outcomes:,} of them have an outcome to judge by."
    if run.outcomes_are_skewed:
        partial += " Those miss most of one kind of flip, so the figures that follow may mislead."
    old, new = overall.loc[["old_accuracy", "new_accuracy"], "value"]
    accuracy = f"Accuracy goes from {old:.1%} to {new:.1%}"
    if measures == ["cost_change"]:
        before, added = overall.loc[["old_cost", "cost_change"], "value"]
        judged = (
            f"The cost of mistakes per 100 rows goes from {points(before)} to "
            f"{points(before + added)}, a change of {change(overall.loc['cost_change'])}. "
            f"{accuracy}, but the threshold does not aim at that."
        )
    elif measures == ["ppv_change"]:
        judged = (
            f"The list's precision changes by {change(overall.loc['ppv_change'])} points. "
            f"{accuracy}."
        )
    else:
        judged = (
            f"{accuracy}, a change of {change(overall.loc['accuracy_change'])} points. Balanced "
            f"accuracy changes by {change(overall.loc['balanced_accuracy_change'])}."
        )
    return paragraph(partial, judged)


def losing_groups(overall: pd.DataFrame, by_group: pd.DataFrame) -> pd.DataFrame:
    """Return the groups that clearly lose by the rule's measure, if large enough to show."""
    metric = next(iter(harms.measures(overall)), None)
    if metric is None:
        return by_group.iloc[:0]
    return _large_enough(harms.clearly_harmed(by_group, metric))


def _large_enough(groups: pd.DataFrame) -> pd.DataFrame:
    return groups[groups["n"] >= grouped.FEWEST_SHOWN]


def _losers(overall: pd.DataFrame, by_group: pd.DataFrame) -> str | None:
    losers = losing_groups(overall, by_group)
    if losers.empty:
        return None
    harm = METRICS[harms.measures(overall)[0]].harm
    return f"Some groups clearly lose. Their {harm}, in points: {_listed(losers, sign='')}."


def _shifts(by_group: pd.DataFrame, gaps: pd.DataFrame) -> str | None:
    """Name the groups whose selection clearly shifts, and not merely as everyone's does."""
    metric = "selection_rate_change"
    changes = by_group[by_group["metric"] == metric].reset_index(drop=True)
    if changes.empty:
        return None
    shifted = _large_enough(harms.clearly_harmed(by_group, metric))
    unlike = gaps[(gaps["metric"] == metric) & gaps["significant"]].set_index(grouped.KEYS)
    shifted = shifted[shifted.set_index(grouped.KEYS).index.isin(unlike.index)]
    if shifted.empty:
        return None
    listed = _listed(changes.loc[shifted.index], sign="+")
    return f"The share of rows that are selected clearly shifts, in points: {listed}."


def _listed(groups: pd.DataFrame, sign: str) -> str:
    groups = grouped.outermost(groups)
    named = [
        f"{row.attribute} = {row.group}, {points(row.value, sign)} "
        f"({points(row.low, sign)} to {points(row.high, sign)})"
        for row in groups.head(grouped.MAX_NAMED).itertuples()
    ]
    if len(groups) > len(named):
        named.append(f"and {len(groups) - len(named):,} more")
    return "; ".join(named)


def details(
    by_group: pd.DataFrame, gaps: pd.DataFrame, reseed: pd.DataFrame, run: UpdateRun
) -> str:
    """Set the flips against a reseed's and between groups, and say how the models were read."""
    sentences: list[str | None] = []
    if len(reseed):
        flips = reseed.loc["flip_rate", "value"]
        ratio = reseed.loc["ratio"]
        sentences.append(
            f"A mere reseed flips {flips:.1%}, and this update {ratio.value:.1f} times as many "
            f"({ratio.low:.1f} to {ratio.high:.1f})."
            if flips
            else "A mere reseed flipped no decision."
        )
    if len(by_group):
        sentences.append(grouped.about_gaps(by_group, gaps, "flip_rate", "flip rate"))
    if run.positive is not None:
        sentences.append(f"The positive class is {run.positive!r}.")
    sentences.append(run.rule)
    if run.threshold is not None and run.threshold < 1:
        sentences.append(
            f"A threshold of {run.threshold:g} prices a wrong selection at {run.threshold:g}, and "
            f"a missed one at {1 - run.threshold:g}."
        )
    return paragraph(*sentences)


def scope(run: UpdateRun) -> str:
    """Say what the intervals cover."""
    text = (
        f"Intervals cover the sampling of {'units' if run.grouped else 'rows'}, and hold both "
        "models fixed. They assume that neither was trained on these rows."
    )
    if run.n_outcomes:
        text += (
            " Whatever needs outcomes describes only the rows that have one. If the old model "
            "chose those rows, it says nothing of the rows that only the new one selects."
        )
    return text


def concern(overall: pd.DataFrame, by_group: pd.DataFrame) -> str | None:
    """Say what speaks clearly against the update, whatever the limits."""
    for metric in dict.fromkeys([*harms.measures(overall), *harms.gross_harms(overall)]):
        harm = harms.everyone(overall, metric).iloc[0]
        if harm["low"] > 0:
            return (
                f"The new model is clearly worse, with {points(harm['value'])} points of "
                f"{METRICS[metric].harm}."
            )
    losers = losing_groups(overall, by_group)
    if losers.empty:
        return None
    worst = losers.iloc[0]
    return f"The new model is clearly worse for {worst['attribute']} = {worst['group']}."


def advice(overall: pd.DataFrame, by_group: pd.DataFrame, run: UpdateRun) -> str:
    """Say what to do when there is no gate. Only a gate says to ship."""
    measures = harms.measures(overall)
    if against := concern(overall, by_group):
        return f"{against} Find out why before you release it."
    if overall.loc["flip_rate", "value"] == 0:
        return "No decision changes on these rows."
    if not measures:
        return "Check some of the flipped rows, or run this again once the outcomes are known."
    if run.outcomes_are_skewed:
        return UNJUDGED
    fewer = None if run.anchored else FEWER_FLIPS
    if any(harms.everyone(overall, metric)["high"].item() < 0 for metric in measures):
        return paragraph("The gain is clear. Give limits to the gate, to decide on release.", fewer)
    return paragraph(
        "These rows show no clear gain for the flips, so ask if they are needed.", fewer
    )
