"""Whether a rerun only repeats a stored run. Another processor's rounding flips a few labels."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

#: Estimates are repeated if they move by at most so many standard errors: typically, and at most.
TYPICAL_SHIFT, LARGEST_SHIFT = 0.1, 2
#: Other numbers are repeated if this share of them is close. One trial may go another way.
CLOSE_SHARE = 0.95
CLOSE = 1e-2


def agreement(old: Mapping[str, pd.DataFrame], new: Mapping[str, pd.DataFrame]) -> str | None:
    """Say how well two runs' tables agree, or return None if they differ."""
    if old.keys() != new.keys():
        return None
    if all(new[file].equals(table) for file, table in old.items()):
        return "It repeats the stored run exactly."
    if not all(_have_same_layout(table, new[file]) for file, table in old.items()):
        return None
    estimates = [file for file, table in old.items() if {"value", "se"} <= set(table)]
    others = [file for file in old if file not in estimates]
    if not estimates or not all(_are_mostly_close(old[file], new[file]) for file in others):
        return None
    shifts = np.concatenate([_shifts(old[file], new[file]) for file in estimates])
    typical = np.sqrt(np.mean(shifts**2))
    if typical > TYPICAL_SHIFT or shifts.max() > LARGEST_SHIFT:
        return None
    return (
        f"It agrees with the stored run. Its estimates moved by {typical:.2g} standard errors, "
        f"as a root mean square, and at most by {shifts.max():.2g}."
    )


def _have_same_layout(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    if old.shape != new.shape or not old.columns.equals(new.columns):
        return False
    return bool(old.select_dtypes(exclude="number").equals(new.select_dtypes(exclude="number")))


def _are_mostly_close(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    numbers = old.select_dtypes("number").columns
    is_close = np.isclose(new[numbers], old[numbers], rtol=CLOSE, equal_nan=True)
    return bool((is_close.mean(axis=0) >= CLOSE_SHARE).all())


def _shifts(old: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
    """Return how far each value or its error moved, in standard errors."""
    columns = ["value", "se"]
    moves = (new[columns] - old[columns]).abs().div(old["se"], axis=0).to_numpy()
    # A number with no standard error must simply be close.
    is_close = np.isclose(new[columns], old[columns], rtol=CLOSE, equal_nan=True)
    return np.where(np.isfinite(moves), moves, np.where(is_close, 0, np.inf)).max(axis=1)
