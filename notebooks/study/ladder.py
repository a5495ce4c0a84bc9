"""The ladder experiment's arms by name, and its stored trials summarised across datasets."""

from functools import cached_property
from typing import Any

import pandas as pd

from stability.inference.intervals import median_interval
from stability.models.panel import Recipe
from study.arms import BASELINE
from study.results import PROVENANCE, Results
from study.statistics.standard_errors import mean_interval

Interval = tuple[float, float, float]

OURS = "StableClassifier"
FIXED_EPOCHS = "wd=5, all rows"
ALL_ROWS = "standard, all rows"
#: Each takes one ingredient out of the recipe.
ABLATIONS: dict[str, dict[str, Any]] = {
    "weakest penalty only": {"strengths": Recipe().strengths[:1]},
    "no kernels": {"n_centres": 0},
    "no column weights": {"weigh_columns": False},
    "no bounds": {"reach": 1e6},
    "no charge for complexity": {"charge": 0.0},
    "best member only": {"sharpness": 1e9},
    "equal weights": {"sharpness": 0.0},
    "no rescaling": {"scale_sharpness": 0.0},
}
#: The whole recipe, on the rows that `standard` trains on.
FEWER_ROWS = "four fifths of the rows"
DEPLOYED = (BASELINE, "forest", OURS)
DEVELOPMENT = "development"
CONFIRMATION = "confirmation"
#: The stages of the 25 real datasets. The original study's five have the stage "original".
REAL = (DEVELOPMENT, CONFIRMATION)


def has_companion(run: Results, name: str) -> bool:
    """Say whether a run's folder holds another, of some name, with the same settings."""
    if not (run.folder / name / PROVENANCE).exists():
        return False
    other = Results(name, run.folder, official=False)
    return bool(other.provenance.get("settings") == run.provenance.get("settings"))


class LadderResults(Results):
    """A dataset is the unit: trials are averaged first, and intervals are across datasets."""

    @cached_property
    def datasets(self) -> pd.DataFrame:
        """Each dataset's stage and shape."""
        return self.table("tables.csv").set_index("dataset")

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Each trial's scores, with those of the rivals, which are stored apart."""
        names = [self.name]
        if self.official or has_companion(self, "ladder_rivals"):
            names.append("ladder_rivals")
        runs = (Results(name, self.folder, self.official) for name in names)
        return pd.concat(run.trials for run in runs).sort_index()

    def names(self, *stages: str) -> pd.Index:
        """Return the datasets of some stages."""
        return self.datasets.index[self.datasets["stage"].isin(stages)]

    def level(self, score: str) -> pd.DataFrame:
        """Return a score in percent, as datasets × arms."""
        means = self.trials[score].groupby(["dataset", "arm"]).mean()
        return 100 * means.unstack().loc[self.datasets.index]

    def ratios(self, score: str = "disagreement", against: str = BASELINE) -> pd.DataFrame:
        """Return a score divided by one arm's."""
        level = self.level(score)
        return level.div(level[against], axis=0)

    def changes(self, score: str, against: str = BASELINE) -> pd.DataFrame:
        """Return a score minus one arm's, in points."""
        level = self.level(score)
        return level.sub(level[against], axis=0)

    def churn(self, arm: str, *stages: str, against: str = BASELINE) -> Interval:
        """Return the median ratio of disagreement, with its 95% interval."""
        return median_interval(self.ratios(against=against).loc[self.names(*stages), arm])

    def change(self, arm: str, score: str, *stages: str, against: str = BASELINE) -> Interval:
        """Return the mean change in a score, with its 95% interval."""
        return mean_interval(self.changes(score, against).loc[self.names(*stages), arm])
