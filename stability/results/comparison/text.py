"""A comparison in words, and its table of changes for a terminal."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from stability.checks.privacy import FEWEST_PEOPLE
from stability.inference.compare.winner import CHANGES, HARMS_A_GROUP
from stability.results import grouped
from stability.results.prose import is_vague, paragraph, points, rate, with_interval

#: What is said of each test that the picked model can fail on the confirming rows.
FAILURES = {
    "collapse": "It leans toward the majority class, so its agreement is not earned.",
    "disagreement": "That is no clear fall in disagreement.",
    "kappa": "Its agreement beyond chance (kappa) is not clearly higher.",
    "accuracy": "That loses more accuracy than the {points:g} point(s) allowed.",
    "balanced_accuracy": "That loses more balanced accuracy than the {points:g} point(s) allowed.",
    "roc_auc": "It loses more AUC than the {points:g} point(s) allowed.",
}
IN_WORDS = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "roc_auc": "AUC"}


class ComparisonRun(NamedTuple):
    """What was compared, and what became of the model that was picked."""

    #: Each model's name, and its description.
    models: dict[str, str]
    baseline: str
    picked: str | None
    failed: str | None
    collapsed: list[str]
    tolerance: float
    n_resamples: int
    n_parts: int
    n_train: int
    n_test: int
    n_fit_rows: int
    n_confirming_rows: int
    grouped: bool
    auc_tolerance: float | None = None
    #: The models that were stopped early, and how many splits each had.
    stopped: dict[str, int] | None = None
    #: The decision rule in words, unless it is the default.
    rule: str | None = None
    #: The warnings that are about a challenger in ``ruled_out``, and so need no settling.
    ruled_out_warnings: Sequence[str] = ()

    @property
    def winner(self) -> str | None:
        """The picked model, if it passed every test."""
        return None if self.failed else self.picked

    @property
    def ruled_out(self) -> list[str]:
        """The challengers that collapsed."""
        return [name for name in self.collapsed if name != self.baseline]


def finding(
    run: ComparisonRun, scores: pd.DataFrame, full_size: pd.DataFrame, harms: pd.DataFrame
) -> str:
    """Name the winner, and any rival that harms a group, and say how much the baseline flips."""
    churn = rate(scores.loc[run.baseline, "disagreement"], label="95% interval ")
    return paragraph(
        _who_wins(run, full_size),
        _who_loses(run, scores, harms),
        f"Fitted to disjoint samples, the baseline, {run.baseline!r}, disagrees with itself on "
        f"{churn} of rows.",
    )


def harms_to_name(run: ComparisonRun, harms: pd.DataFrame) -> pd.DataFrame:
    """Leave out collapsed models, very small groups, and intersections inside a harmed group."""
    named = grouped.with_enough_people(harms[~harms["model"].isin(run.collapsed)])
    return grouped.outermost(named, alike="model")


def advice(run: ComparisonRun, confirmation: pd.DataFrame, full_size: pd.DataFrame) -> str:
    """Say whether to switch."""
    if run.baseline in run.collapsed:
        return (
            "Choose another baseline. The baseline has itself collapsed toward one class, so "
            "its low disagreement is no standard to beat."
        )
    if run.winner is None:
        return (
            f"Keep {run.baseline!r}. To cap the flips at each retrain, see `flip_budget` in the "
            "guide to a monthly retrain."
        )
    fall = -confirmation.loc["disagreement", "change"]
    switch = f"Switch to {run.winner!r} if {points(fall)} points fewer flips are worth"
    if full_size.empty:
        return f"{switch} the change."
    once = full_size.loc["flip_rate", "value"]
    return f"{switch} flipping {once:.1%} of decisions once, on the day of the switch."


def details(
    run: ComparisonRun,
    confirmation: pd.DataFrame,
    full_size: pd.DataFrame,
    harms: pd.DataFrame,
    has_auc: bool,
) -> str:
    """Tell how the verdict was reached, step by step."""
    harmful = _harmful(run, harms)
    if run.picked is None:
        sentences = [_none_picked(run, has_auc, any_harmful=bool(harmful))]
    else:
        sentences = [_confirmed(run, confirmation)]
    if run.failed in FAILURES:
        sentences.append(FAILURES[run.failed].format(points=_points_allowed(run, run.failed)))
    if not full_size.empty:
        sentences.append(_at_full_size(run, full_size))
    if run.ruled_out:
        names = ", ".join(map(repr, run.ruled_out))
        sentences.append(f"Collapsing toward one class rules out {names}.")
    if harmful:
        names = ", ".join(map(repr, harmful))
        sentences.append(
            f"Clearly losing over {_points_allowed(run, 'accuracy'):g} point(s) of accuracy in a "
            f"group, allowing for the number of groups, rules out {names}."
        )
    return paragraph(*sentences, run.rule)


def scope(run: ComparisonRun) -> str:
    """Say what the intervals cover."""
    text = (
        f"Each fit had {run.n_fit_rows:,} of the {run.n_train:,} rows. With all of them, churn "
        "is usually lower and a more flexible model may do better. The 95% intervals cover the "
        f"sampling of test {'groups' if run.grouped else 'rows'}, the {run.n_resamples:,} "
        "splits and, roughly, the luck of these training rows. The tables use every test row "
        "and make no allowance for the number of models, so their best row is flattered; the "
        "verdict allows for that."
    )
    if run.stopped:
        text += " A stopped model had no real chance of being picked, and has fewer splits."
    return text


def method(run: ComparisonRun) -> str:
    """Describe the design, for the page."""
    return (
        f"The training rows were cut into {run.n_parts} disjoint parts "
        f"{run.n_resamples:,} times, and every model was fitted to each part. Each test row "
        "was labelled by two fits that had not seen it. A winner is picked on half of the test "
        "rows. On the rest it must clearly lower disagreement and raise kappa, and keep "
        "accuracy, balanced accuracy and AUC within tolerance, there and near full size. It must "
        "not clearly lose more accuracy than the tolerance in any group that was given."
    )


def changes_table(
    run: ComparisonRun, scores: pd.DataFrame, costs: pd.DataFrame, metrics: list[str]
) -> pd.DataFrame:
    """Write the baseline's levels, and under them each other model's changes."""
    marks = dict.fromkeys(run.stopped or (), " (stopped)") | {run.baseline: " (level)"}
    rows = {}
    for model in dict.fromkeys([run.baseline, *run.models]):
        row = {metric: _cell(scores, model, metric, run.baseline) for metric in metrics}
        row["fit time"] = f"{costs.loc[(model, 'fit'), 'ratio']:.1f}x"
        rows[model + marks.get(model, "")] = row
    table = pd.DataFrame(rows).T
    table = table.rename(columns={"balanced_accuracy": "balanced acc.", "roc_auc": "AUC"})
    return table.rename_axis(columns="change, in points")


def _cell(scores: pd.DataFrame, model: str, metric: str, baseline: str) -> str:
    if (model, metric) not in scores.index:
        return "no scores"
    row = scores.loc[model, metric]
    if pd.isna(row["change"]):
        return "undefined"
    if model == baseline:
        return points(row["value"])
    if is_vague(row["change_low"], row["change_high"]):
        return "cannot tell"
    longer_side = max(row["change_high"] - row["change"], row["change"] - row["change_low"])
    return f"{points(row['change'], sign='+')} ±{points(longer_side)}"


def _who_wins(run: ComparisonRun, full_size: pd.DataFrame) -> str:
    if run.winner is None:
        return "Nothing clearly wins."
    # A loss that is within the tolerance is still named, if it is a clear one.
    for metric, words in IN_WORDS.items():
        name = f"{metric}_change"
        if name in full_size.index and full_size.loc[name, "high"] < 0:
            loss = -100 * full_size.loc[name, "value"]
            loses = "is less accurate: it loses" if metric == "accuracy" else "loses"
            caveat = f"near full size it {loses} {loss:.1f} points of {words}"
            return f"{run.winner!r} wins, but {caveat}."
    return f"{run.winner!r} wins."


def _harmful(run: ComparisonRun, harms: pd.DataFrame) -> list[str]:
    """Name the models that harm a group, but for those that collapsed."""
    return [name for name in harms["model"].unique() if name not in run.collapsed]


def _who_loses(run: ComparisonRun, scores: pd.DataFrame, harms: pd.DataFrame) -> str | None:
    """Name the surest loss under the harmful model that came nearest to winning."""
    harmful = _harmful(run, harms)
    if not harmful:
        return None
    model = min(harmful, key=lambda name: scores.loc[(name, "disagreement"), "change"])
    if run.picked in harmful:
        model = run.picked
    own = harms_to_name(run, harms[harms["model"] == model])
    if own.empty:
        return f"{model!r} is ruled out: it harms a group of under {FEWEST_PEOPLE} rows or people."
    worst = own.iloc[0]
    when = "near full size " if worst["at_full_size"] else ""
    others = f" It harms {len(own) - 1:,} other group(s) too." if len(own) > 1 else ""
    return (
        f"{model!r} is ruled out: {when}it loses {points(-worst['change'])} points of accuracy "
        f"({points(-worst['change_high'])} to {points(-worst['change_low'])}) for "
        f"{worst['attribute']} = {worst['group']}.{others}"
    )


def _none_picked(run: ComparisonRun, has_auc: bool, any_harmful: bool) -> str:
    rivals = "model that spares every group" if any_harmful else "other model"
    text = (
        f"On the half of the rows used for picking, no {rivals} had less disagreement and more "
        f"agreement beyond chance, without losing over {_points_allowed(run, 'accuracy'):g} "
        "point(s) of accuracy or balanced accuracy"
    )
    if has_auc:
        text += f", or {_points_allowed(run, 'roc_auc'):g} of AUC"
    return f"{text}."


def _confirmed(run: ComparisonRun, confirmation: pd.DataFrame) -> str:
    table = confirmation[CHANGES].set_axis(["value", "low", "high"], axis="columns")
    changes = table.apply(with_interval, axis="columns")
    return (
        f"{run.picked!r} was picked on half of the rows. On the other {run.n_confirming_rows:,}, "
        f"it changes disagreement by {changes['disagreement']} points, accuracy by "
        f"{changes['accuracy']} and balanced accuracy by {changes['balanced_accuracy']}."
    )


def _at_full_size(run: ComparisonRun, table: pd.DataFrame) -> str:
    rows = "all the training rows" if run.n_parts == 2 else "four fifths of the rows in turn"
    text = (
        f"Refitted on {rows}, it changes accuracy by {with_interval(table.loc['accuracy_change'])} "
        f"points. Switching to it would flip {rate(table.loc['flip_rate'])} of decisions, once."
    )
    if run.failed is None:
        return text
    if run.failed == HARMS_A_GROUP:
        return f"{text} It is withdrawn, since it harms a group."
    metric = run.failed.removeprefix("full_size_")
    loss = points(-table.loc[f"{metric}_change", "value"])
    return (
        f"{text} It is withdrawn, since it loses {loss} points of {IN_WORDS[metric]} there, "
        f"and {_points_allowed(run, metric):g} is allowed."
    )


def _points_allowed(run: ComparisonRun, metric: str) -> float:
    if metric == "roc_auc":
        return 100 * (run.auc_tolerance or 0)
    return 100 * run.tolerance
