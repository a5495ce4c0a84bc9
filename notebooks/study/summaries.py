"""Summaries across datasets that several pages of the book quote."""

import numpy as np

from study.results import Results
from study.statistics.standard_errors import Estimate


def overall(run: Results, arm: str, quantity: str) -> Estimate:
    """Average over datasets. They are held fixed, so only their trials add error."""
    values = run.grid(quantity).loc[arm]
    errors = run.grid(quantity, "se").loc[arm]
    return Estimate(float(values.mean()), float(np.linalg.norm(errors) / len(errors)))


def overconfidence_slope(run: Results) -> Estimate:
    """Regress the change in vote overconfidence on that in agreement, over arms and datasets.

    The standard error is the jackknife's, leaving out one dataset at a time.
    """
    x = -run.grid("d_vote_disagreement")
    y = run.grid("d_vote_overconfidence")

    def slope(without: list[str]) -> float:
        kept_x = x.drop(columns=without).to_numpy().ravel()
        kept_y = y.drop(columns=without).to_numpy().ravel()
        return float(np.polyfit(kept_x, kept_y, deg=1)[0])

    left_out = [slope([dataset]) for dataset in x]
    return Estimate(slope([]), float(np.std(left_out) * np.sqrt(len(left_out) - 1)))
