"""A comparison in words and small tables."""

from typing import Any

import pandas as pd

from stability.auditing.summaries import View

TITLES = {
    "disagreement": "Disagreement",
    "kappa": "Kappa",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
}
FAILURES = {
    "collapse": "It leans toward the majority class, so its agreement is not earned.",
    "disagreement": "That is no clear fall in disagreement.",
    "kappa": "Its agreement beyond chance (kappa) is not clearly higher.",
    "accuracy": "That loses more accuracy than the {points:g} point(s) allowed.",
    "balanced_accuracy": "That loses more balanced accuracy than the {points:g} point(s) allowed.",
}


def view(result: Any) -> View:
    """Describe a comparison."""
    settings = result.settings
    units = "groups" if settings["grouped"] else "rows"
    scope = (
        f"Each fit had {settings['n_fit_rows']:,} of the {settings['n_train']:,} rows. With all of "
        "them, churn is usually lower and a more flexible model may do better. The 95% intervals "
        f"cover the sampling of test {units}, the {settings['n_resamples']:,} splits and, roughly, "
        "the luck of these training rows. The tables use every test row and make no allowance for "
        "the number of models, so their best row is flattered; the verdict allows for that."
    )
    return View(_verdict(result), [_changes(result)], scope)


def _verdict(result: Any) -> str:
    settings = result.settings
    baseline, picked = settings["baseline"], settings["picked"]
    churn = result.overall.set_index(["model", "metric"]).loc[baseline, "disagreement"]
    sentences = [
        f"Fitted to disjoint samples, the baseline, {baseline!r}, disagrees with itself on "
        f"{churn['value']:.1%} of rows (95% interval {churn['low']:.1%} to {churn['high']:.1%})."
    ]
    points = 100 * settings["tolerance"]
    if picked is None:
        sentences.insert(0, "Nothing clearly wins.")
        sentences.append(
            "On the half of the rows used for picking, no other model had less disagreement and a "
            f"higher kappa, without collapsing or losing over {points:g} point(s) of accuracy or "
            "balanced accuracy."
        )
    else:
        flips, right, balanced = (
            _change(result.confirmation.loc[name])
            for name in ("disagreement", "accuracy", "balanced_accuracy")
        )
        sentences.insert(0, f"{picked!r} wins." if result.winner else "Nothing clearly wins.")
        sentences.append(
            f"{picked!r} was picked on half of the rows. On the other "
            f"{settings['n_confirming_rows']:,}, it changes disagreement by {flips} points, "
            f"accuracy by {right} and balanced accuracy by {balanced}."
        )
        if settings["failed"]:
            sentences.append(FAILURES[settings["failed"]].format(points=points))
    if baseline in settings["collapsed"]:
        sentences.append(
            "The baseline has itself collapsed toward one class, so its low disagreement is no "
            "standard to beat. Choose another baseline."
        )
    if names := ", ".join(repr(name) for name in settings["collapsed"] if name != baseline):
        sentences.append(f"Collapsing toward one class rules out {names}.")
    return " ".join(sentences)


def _change(row: pd.Series) -> str:
    if pd.isna(row["change"]):
        return "undefined"
    change, low, high = (100 * row[k] for k in ("change", "change_low", "change_high"))
    return f"{change:+z.1f} ({low:+.1f} to {high:+.1f})"


def _changes(result: Any) -> pd.DataFrame:
    baseline = result.settings["baseline"]
    scores = result.overall.set_index(["model", "metric"])
    costs = result.costs.set_index(["model", "step"])["ratio"]

    def cell(model: str, metric: str) -> str:
        row = scores.loc[model, metric]
        if pd.isna(row["change"]):
            return "undefined"
        if model == baseline:
            return f"{100 * row['value']:z.1f}"
        margin = max(row["change_high"] - row["change"], row["change"] - row["change_low"])
        return f"{100 * row['change']:+z.1f} ±{100 * margin:.1f}"

    shown = {"disagreement": "disagreement", "kappa": "kappa", "accuracy": "accuracy"}
    shown["balanced_accuracy"] = "balanced acc."
    rows = {
        model + " (level)" * (model == baseline): {
            title: cell(model, metric) for metric, title in shown.items()
        }
        | {"fit time": f"{costs[model, 'fit']:.1f}x"}
        for model in ordered(result)
    }
    return pd.DataFrame(rows).T.rename_axis(columns="change, in points")


def ordered(result: Any) -> list[str]:
    """Return the models' names, with the baseline first."""
    return sorted(result.settings["models"], key=lambda name: name != result.settings["baseline"])
