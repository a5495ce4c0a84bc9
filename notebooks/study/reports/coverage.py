"""How often intervals cover and the gate errs, from runs of ``notebooks/coverage.ipynb``."""

from collections.abc import Iterable

import pandas as pd

from study.display import Table, bounded, number, show, span
from study.reports.counts import coverage_error, percent_interval
from study.results import Results

#: A group with fewer expected flips than this gets a cautious interval.
AMPLE_FLIPS = 10
LIMIT_LABELS = {"flips": "Limit on flips", "accuracy_loss": "Limit on lost accuracy"}


def coverages(run: Results, file: str) -> pd.DataFrame:
    """Read a file of coverages, with each as a ``rate`` in percent.

    A group whose metric was undefined in some sample is left out.
    """
    found = run.table(file)
    found["rate"] = 100 * found["covered"] / found["audits"]
    return found[found["audits"] == found["audits"].max()]


def disagreement_table(run: Results) -> Table:
    """Tabulate the coverage of disagreement by group size, where people were declared."""
    found = coverages(run, "disagreement.csv")
    found = found[found["rows"] != "ignored"]
    rows: dict[str, dict[str, str]] = {}
    for size, groups in found.groupby("n"):
        is_ample = size * groups["churn"] >= AMPLE_FLIPS
        bands = {f"{AMPLE_FLIPS} flips or more": groups[is_ample], "fewer": groups[~is_ample]}
        rows[f"{size:,}"] = {
            f"{kind.capitalize()}, {label}": _mean_and_range(band["rate"][band["kind"] == kind])
            for label, band in bands.items()
            for kind in ("level", "gap")
        }
    caption = (
        "Coverage of 95% intervals for disagreement, in percent: the mean over cases, and "
        "the range. Flips are the group's expected size times its churn."
    )
    return Table(rows, f"{caption} {_error_note(found)}", corner="Rows")


def metrics_table(run: Results, file: str, metrics: Iterable[str]) -> Table:
    """Tabulate the mean and the lowest coverage of those metrics that a file has."""
    found = coverages(run, file)
    rows = {}
    for metric in metrics:
        rates = found["rate"][found["metric"] == metric]
        if len(rates):
            rows[metric] = {"Mean": number(rates.mean()), "Lowest": number(rates.min())}
    caption = "Coverage of 95% intervals, in percent, over all cases, groups and gaps."
    return Table(rows, f"{caption} {_error_note(found)}", corner="Metric")


def harmless_table(run: Results) -> Table:
    """Tabulate how often the gate stops a harmless update."""
    trials = run.table("gate.csv").query("question == 'harmless'")
    rows = _by_limit(trials, counts=trials["failed"], by="n_groups")
    caption = "Harmless updates that fail, in percent, with 95% intervals."
    return Table(rows, caption, corner="Groups")


def just_over_table(run: Results) -> Table:
    """Tabulate how often a strict gate passes an update that is just over its limit."""
    trials = run.table("gate.csv").query("question == 'just over'")
    rows = _by_limit(trials, counts=trials["updates"] - trials["failed"], by="first_size")
    caption = (
        "Updates that pass a strict limit which they truly break, in percent, with 95% intervals."
    )
    return Table(rows, caption, corner="The group's rows")


def mistakes(updates: pd.DataFrame) -> tuple[float, float]:
    """Return the percentage of some updates that the guards misjudge, and its SE over splits."""
    is_wrong = updates["passed"] == (updates["kind"] == "harmful")
    by_split = 100 * is_wrong.groupby(updates["split"]).mean()
    return by_split.mean(), by_split.sem()


def guards_table(run: Results) -> Table:
    """Tabulate how often the guards stop a harmless retrain, and pass a harmful one."""
    labels = {"harmless": "Harmless, but fails", "harmful": "Harmful, but passes"}
    rows: dict[str, dict[str, str]] = {}
    for (rule, kind), own in run.table("guards.csv.gz").groupby(["rule", "kind"], sort=False):
        rows.setdefault(rule, {})[labels[kind]] = show(mistakes(own))
    caption = "The guards' mistakes, in percent of updates, ± a standard error over splits."
    return Table(rows, caption, corner="Rule")


def _by_limit(trials: pd.DataFrame, counts: pd.Series, by: str) -> dict[str, dict[str, str]]:
    rows: dict[str, dict[str, str]] = {}
    for index, trial in trials.iterrows():
        row = rows.setdefault(f"{trial[by]:,}", {})
        share = percent_interval(counts[index], trial["updates"])
        row[LIMIT_LABELS[trial["limit"]]] = bounded(share)
    return rows


def _mean_and_range(rates: pd.Series) -> str:
    if len(rates) == 0:
        return ""
    if len(rates) == 1:
        return number(rates.item())
    return f"{number(rates.mean())} ({span(rates)})"


def _error_note(found: pd.DataFrame) -> str:
    error = coverage_error(found["audits"].max())
    return f"One coverage near 95% has a standard error of {number(error)} points."
