"""An update in words. With a gate, the advice follows the gate's verdict."""

import math
from typing import Any, NamedTuple

import pandas as pd

from stability.checks import privacy
from stability.inference.update import harms
from stability.inference.update.guards import GROSS_LOSS
from stability.inference.update.metrics import METRICS
from stability.results import grouped
from stability.results.prose import paragraph, points, rate, with_interval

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
    outcomes_are_of_one_class: bool = False
    #: Whether the positive class is merely the one that sorts last.
    positive_is_guessed: bool = False
    #: The new model's own threshold, if one that was given for both models replaced it.
    overridden_threshold: float | None = None

    @property
    def outcomes_mislead(self) -> bool:
        """Whether the rows that have an outcome cannot speak for the others."""
        return self.outcomes_are_skewed or self.outcomes_are_of_one_class


def digits(overall: pd.DataFrame) -> dict[str, int]:
    """Return each metric's decimals, in points. A rare class makes costs small."""
    found = dict.fromkeys(overall.index, 1)
    old_cost = overall["value"].get("old_cost", 0)
    if old_cost > 0:  # three significant digits of it
        found["old_cost"] = found["cost_change"] = max(-math.floor(math.log10(old_cost)), 1)
    return found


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
        n = digits(overall)["cost_change"]
        judged = (
            f"The cost of mistakes per 100 rows goes from {points(before, digits=n)} to "
            f"{points(before + added, digits=n)}, a change of "
            f"{with_interval(overall.loc['cost_change'], digits=n)}. "
            f"{accuracy}, but the threshold does not aim at that."
        )
    elif measures == ["ppv_change"]:
        judged = (
            f"The list's precision changes by {with_interval(overall.loc['ppv_change'])} points. "
            f"{accuracy}."
        )
    else:
        judged = (
            f"{accuracy}, a change of {with_interval(overall.loc['accuracy_change'])} points. "
            "Balanced accuracy changes by "
            f"{with_interval(overall.loc['balanced_accuracy_change'])}."
        )
    return paragraph(partial, judged)


def _losers(overall: pd.DataFrame, by_group: pd.DataFrame) -> str | None:
    for metric in harms.measures(overall)[:1]:
        losers = _harmed_groups(by_group, metric)
        if len(losers):
            listed = _listed(losers, sign="", digits=digits(overall)[metric])
            return f"Some groups clearly lose. Their {METRICS[metric].harm}, in points: {listed}."
    return None


def _shifts(by_group: pd.DataFrame, gaps: pd.DataFrame) -> str | None:
    """Name the groups whose selection clearly shifts, and not merely as everyone's does."""
    metric = "selection_rate_change"
    changes = by_group[by_group["metric"] == metric].reset_index(drop=True)
    if changes.empty:
        return None
    shifted = _harmed_groups(by_group, metric)
    unlike = gaps[(gaps["metric"] == metric) & gaps["significant"]].set_index(grouped.KEYS)
    shifted = shifted[shifted.set_index(grouped.KEYS).index.isin(unlike.index)]
    if shifted.empty:
        return None
    listed = _listed(changes.loc[shifted.index], sign="+")
    return f"The share of rows that are selected clearly shifts, in points: {listed}."


def _harmed_groups(by_group: pd.DataFrame, metric: str) -> pd.DataFrame:
    return grouped.with_enough_people(harms.clearly_harmed(harms.of_groups(by_group, metric)))


def _listed(groups: pd.DataFrame, sign: str, digits: int = 1) -> str:
    groups = grouped.outermost(groups)
    named = [
        f"{who(row)}, {with_interval(row, sign, digits)}"
        for row in groups.head(grouped.MAX_NAMED).itertuples()
    ]
    if len(groups) > len(named):
        named.append(f"and {len(groups) - len(named):,} more")
    return "; ".join(named)


def has_figures(row: Any) -> bool:
    """Say whether a harm is that of all rows, or of a group that may be printed."""
    return row.attribute == "" or privacy.are_enough(row.people)


def who(row: Any) -> str:
    """Name those who bear a harm."""
    if row.attribute == "":
        return "all"
    return f"{row.attribute} = {row.group if has_figures(row) else privacy.WITHHELD}"


def details(
    by_group: pd.DataFrame,
    gaps: pd.DataFrame,
    reseed: pd.DataFrame,
    run: UpdateRun,
    shared: list[Any],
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
        sentences.append(f"The positive class is {privacy.shown(run.positive, shared)!r}.")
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


def clear_harms(overall: pd.DataFrame, by_group: pd.DataFrame) -> pd.DataFrame:
    """Return each clear loss, overall or in a group: by metric, and then the surely large first."""
    found = [harms.everyone(overall, "flip_rate").head(0)]
    for metric in [*harms.judged_by(overall), *overall.index.intersection(["tpr_change"])]:
        harm = pd.concat([harms.everyone(overall, metric), harms.of_groups(by_group, metric)])
        harm = harms.clearly_harmed(harm)
        # Any retrain trades a little recall for precision, or the reverse.
        found.append(harm[harm["value"] > GROSS_LOSS] if metric == "tpr_change" else harm)
    return pd.concat(found, ignore_index=True)


def concern(overall: pd.DataFrame, by_group: pd.DataFrame) -> str | None:
    """Name the largest clear harm by the rule's measure, and any larger one by another."""
    found = clear_harms(overall, by_group)
    if found.empty:
        return None
    clauses = []
    for harm in found.loc[sorted({0, found["at_least"].idxmax()})].itertuples():
        where = "overall" if harm.attribute == "" else f"for {who(harm)}"
        size = points(harm.value, digits=digits(overall)[harm.metric])
        amount = f"{size} points of " if has_figures(harm) else ""
        clauses.append(f"{amount}{METRICS[harm.metric].harm} {where}")
    return f"The new model is clearly worse, with {', and '.join(clauses)}."


def is_clearly_better(overall: pd.DataFrame, run: UpdateRun) -> bool:
    """Say whether all rows together clearly gain, by a measure of the rule's, and lose by none."""
    if run.outcomes_mislead:
        return False
    found = [harms.everyone(overall, name).iloc[0] for name in harms.measures(overall)]
    return any(harm["high"] < 0 for harm in found) and all(harm["value"] <= 0 for harm in found)


def flip_budget(run: UpdateRun) -> str:
    """Name that option, and its estimator unless the new model is known to be one."""
    return "`flip_budget`" if run.anchored else "the `flip_budget` of `AnchoredClassifier`"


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
    fewer = f"To cap the flips, retrain with {flip_budget(run)}."
    if is_clearly_better(overall, run):
        return paragraph("The gain is clear. Give limits to the gate, to decide on release.", fewer)
    return paragraph(
        "These rows show no clear gain for the flips, so ask if they are needed.", fewer
    )
