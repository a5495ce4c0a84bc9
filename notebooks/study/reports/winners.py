"""How often `compare` names a winner, from a run of ``notebooks/winners.ipynb``."""

import pandas as pd

from study.display import Table, bounded, number
from study.reports.counts import coverage_error, percent_interval
from study.results import Results

COVERAGE_COLUMNS = {
    "Churn": "covers_disagreement",
    "κ": "covers_kappa",
    "Accuracy": "covers_accuracy",
    "Balanced": "covers_balanced_accuracy",
    "AUC": "covers_roc_auc",
}


def share_of_runs(case: pd.Series, outcome: str) -> tuple[float, float, float]:
    """Return the percentage of a case's runs that had an outcome, with its 95% interval."""
    return percent_interval(case[outcome] * case["runs"], case["runs"])


def equal_models_table(run: Results) -> Table:
    """Tabulate false winners and coverage, in the cases whose models are truly equal."""
    rates = run.table("rates.csv").set_index("case")
    rows = {}
    for name, case in rates[rates["planted"] == "nothing"].iterrows():
        rows[name] = {"Names a winner": bounded(share_of_runs(case, "any_winner"))}
        for label, column in COVERAGE_COLUMNS.items():
            rows[name][label] = number(100 * case[column], 0)
    error = coverage_error(run.provenance["settings"]["runs"])
    caption = (
        "Truly equal models: the percentage of runs with a winner, with its 95% interval, "
        "and then the coverage, in percent, of the intervals for one model's changes. "
        f"A coverage near 95% has a standard error of {number(error)} points."
    )
    return Table(rows, caption, corner="Case")
