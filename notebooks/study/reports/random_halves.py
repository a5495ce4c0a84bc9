"""Random halves and the bootstrap, beside true churn."""

import pandas as pd

from study.display import Table, bounded
from study.results import Results
from study.statistics.standard_errors import mean_interval

SCHEMES = ("bootstrap", "random_halves")


def by_population(run: Results) -> pd.DataFrame:
    """Return the mean ``ratio`` to true churn, and the members' change in accuracy, ``points``."""
    audits = run.table("estimates.csv.gz")
    return audits.groupby(["learner", "scheme", "population"])[["ratio", "points"]].mean()


def learners(run: Results) -> list[str]:
    """Return the learners, in the order in which they were run."""
    return list(run.table("estimates.csv.gz")["learner"].unique())


def schemes_table(run: Results) -> Table:
    """Tabulate each scheme's churn and accuracy, for each learner."""
    cells = by_population(run)
    rows: dict[str, dict[str, str]] = {name: {} for name in learners(run)}
    for heading, column, digits in [("Churn", "ratio", 2), ("Accuracy", "points", 1)]:
        for scheme in SCHEMES:
            for name, row in rows.items():
                interval = mean_interval(cells.loc[name, scheme][column])
                row[f"{heading}, {scheme.replace('_', ' ')}"] = bounded(interval, digits)
    return Table(
        rows,
        "Churn is the audit's disagreement divided by true churn. Accuracy is the members', "
        "less that of the model fitted to all rows, in points. Means over the populations, "
        "with 95% intervals across them.",
        corner="Learner",
    )
