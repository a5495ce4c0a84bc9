"""The stored chains of updates, as the notebook and the book summarise them over tables."""

from typing import Any

import pandas as pd

from stability.inference.intervals import median_interval
from study.results import Results
from study.statistics.standard_errors import mean_interval

STAGES = ("development", "confirmation")
#: Measures that are compared with plain retraining's as a ratio, as a change in points, and as a
#: change in percent. Over tables, a ratio has its median taken, and a change its mean.
RATIOS = ["flips", "movement", "turnover", "threshold_flips"]
POINTS = ["accuracy", "balanced_accuracy", "auc"]
PERCENTS = ["brier", "cost"]
#: A table is erratic if merely averaging the copies changes its Brier score by this percentage.
ERRATIC = -10
BLENDS = ["blend", "blend of copies"]


class Chains:
    """Each table's measures, for each method. By default they are the book's, of both stages."""

    def __init__(self, table: pd.DataFrame | None = None, stage: str = STAGES[1]) -> None:
        if table is None:
            table = pd.concat(Results(f"updates_{each}").table("chains.csv.gz") for each in STAGES)
        self.table = table
        self.stage = stage

    def measured(self, method: str, setting: float = 0, **chain: Any) -> pd.DataFrame:
        """Return one method's measures by table. ``chain`` picks a stage, learner or length."""
        wanted = {"stage": self.stage, "learner": "LightGBM", "updates": 24} | chain
        wanted |= {"method": method, "setting": setting}
        is_wanted = (self.table[list(wanted)] == pd.Series(wanted)).all(axis=1)
        return self.table[is_wanted].set_index("table")

    def of(
        self, method: str, setting: float = 0, *, against: tuple = ("retrain",), **chain: Any
    ) -> pd.DataFrame:
        """Compare a method with another, table by table."""
        own = self.measured(method, setting, **chain)
        other = self.measured(*against, **chain).reindex(own.index)
        ratios = own[RATIOS] / other[RATIOS]
        points = 100 * (own[POINTS] - other[POINTS])
        percents = 100 * (own[PERCENTS] / other[PERCENTS] - 1)
        return pd.concat([ratios, points, percents], axis=1)

    def erratic(self, **chain: Any) -> list[str]:
        """Name the tables on which the plain model is so unsteady that anything beats it."""
        return list(self.of("copies", **chain).query("brier < @ERRATIC").index)

    def steady(self, method: str, setting: float = 0, **keywords: Any) -> pd.DataFrame:
        """Do as `of` does, without the erratic tables."""
        erratic = self.erratic(stage=keywords.get("stage", self.stage))
        return self.of(method, setting, **keywords).drop(erratic, errors="ignore")

    def settings(self, method: str) -> list[float]:
        """List the settings at which a method was run."""
        return sorted(set(self.table.loc[self.table["method"] == method, "setting"]))

    def conditions(self, stage: str, *, with_erratic: bool = False) -> pd.DataFrame:
        """Judge the default against each condition that was fixed in advance."""
        compared = self.of if with_erratic else self.steady
        own = compared("anchored", stage=stage)
        blends = [
            compared(method, share, stage=stage)
            for method in BLENDS
            for share in self.settings(method)
        ]
        n_ahead = sum(
            blend["movement"].median() < own["movement"].median()
            and blend["brier"].mean() < own["brier"].mean()
            for blend in blends
        )
        rows = [
            ("Flips, median ratio", own["flips"].median(), "at most", 0.25),
            ("Movement, median ratio", own["movement"].median(), "at most", 0.25),
            ("Turnover, median ratio", own["turnover"].median(), "at most", 0.4),
            ("Accuracy, mean change", own["accuracy"].mean(), "at least", -0.1),
            ("AUC, mean change", own["auc"].mean(), "at least", -0.15),
            ("Brier score, mean %", own["brier"].mean(), "at most", 0.5),
            ("Brier score, worst %", own["brier"].max(), "at most", 3),
            ("Blends ahead on both", n_ahead, "at most", 0),
        ]
        table = pd.DataFrame(rows, columns=["condition", "value", "side", "limit"])
        is_floor = table["side"] == "at least"
        slack = table["limit"] - table["value"]
        table["met"] = slack.mask(is_floor, -slack) >= 0
        return table.set_index("condition")


def over_tables(rows: pd.DataFrame, measure: str) -> tuple[float, ...]:
    """Return a ratio's median, or a change's mean, with its 95% interval over tables."""
    interval = median_interval if measure in RATIOS else mean_interval
    return tuple(interval(rows[measure].dropna()))
