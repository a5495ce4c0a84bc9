"""How an audit's disagreement spreads over its rows, and which rows bear the most."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

N_LEAST_STABLE = 10
#: Each band's highest disagreement. With two classes, an even split of the models gives about ½.
BANDS = {"Never": 0, "Up to 10%": 0.1, "10% to 25%": 0.25, "25% to 40%": 0.4, "Over 40%": 1}


class Band(NamedTuple):
    """The rows whose disagreement lies in one of `BANDS`."""

    name: str
    n_rows: int
    share: float


class LeastStable(NamedTuple):
    """The rows with the most disagreement."""

    #: Some of ``by_row``, worst first, indexed by position.
    rows: pd.DataFrame
    #: How many rows were left out although they tie with the last.
    n_tied: int


def bands(disagreement: np.ndarray) -> list[Band]:
    """Count the rows in each band."""
    counts = np.bincount(np.searchsorted(list(BANDS.values()), disagreement), minlength=len(BANDS))
    return [Band(name, n, n / len(disagreement)) for name, n in zip(BANDS, counts, strict=True)]


def share_of_worst_tenth(disagreement: np.ndarray) -> float | None:
    """Return how much of all disagreement the least stable tenth of rows bears, if there is any."""
    if not disagreement.any():
        return None
    n_tenth = math.ceil(len(disagreement) / 10)
    return np.sort(disagreement)[-n_tenth:].sum() / disagreement.sum()


def least_stable(by_row: pd.DataFrame) -> LeastStable:
    """Find the rows that flip most, of those that flip at all."""
    # Many rows split the vote evenly, and their scores' spread tells them apart.
    keys = [name for name in ("disagreement", "std", "flip_rate") if name in by_row]
    ranked = by_row.reset_index(drop=True).sort_values(keys, ascending=False, kind="stable")
    worst = ranked[ranked["disagreement"] > 0].head(N_LEAST_STABLE)
    if worst.empty:
        return LeastStable(worst, n_tied=0)
    left_out = ranked[keys].iloc[len(worst) :]
    return LeastStable(worst, n_tied=(left_out == worst[keys].iloc[-1]).all(axis=1).sum())
