"""The accuracy–agreement frontier of some reference arms, and another arm's distance from it."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from stability.inference.compare.winner import on_frontier
from study.statistics.standard_errors import Estimate, bootstrap_weights, from_draws

DIGITS = 12  # means are rounded, so that summation order cannot decide a tie in accuracy


def frontier_at(at: np.ndarray, accuracy: np.ndarray, agreement: np.ndarray) -> np.ndarray:
    """Interpolate the frontier: flat below its least accurate point, NaN above its most."""
    kept = on_frontier(accuracy, agreement)
    return np.interp(at, accuracy[kept], agreement[kept], right=np.nan)


def sweep_at(at: np.ndarray, accuracy: np.ndarray, agreement: np.ndarray) -> np.ndarray:
    """Return the best agreement that a sweep, joined up in order, has at exactly each accuracy.

    Unlike the frontier, this never credits the sweep with a more accurate model's agreement. It is
    NaN at an accuracy that the sweep does not pass through.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        along = (at[:, None] - accuracy[:-1]) / np.diff(accuracy)
        heights = agreement[:-1] + along * np.diff(agreement)
    return np.fmax.reduce(np.where((along >= 0) & (along <= 1), heights, np.nan), axis=1)


def frontier_gaps(
    accuracy: pd.DataFrame, agreement: pd.DataFrame, reference: Sequence[str]
) -> dict[str, Estimate]:
    """Return each other arm's agreement minus the frontier's at that arm's accuracy.

    Both tables are trials × arms. The frontier is picked afresh in each bootstrap draw of trials;
    draws that put an arm past its end do not count toward that arm's standard error.
    """
    return gaps_from_curves(accuracy, agreement, [reference], frontier_at)


def matched_gaps(
    accuracy: pd.DataFrame, agreement: pd.DataFrame, sweeps: Sequence[Sequence[str]]
) -> dict[str, Estimate]:
    """Like `frontier_gaps`, against the best of some sweeps at the very same accuracy."""
    return gaps_from_curves(accuracy, agreement, sweeps, sweep_at)


def frontier_arms(accuracy: pd.DataFrame, agreement: pd.DataFrame) -> list[str]:
    """Name the arms whose means over trials form the frontier, by rising accuracy."""
    mean_accuracy = accuracy.mean().to_numpy().round(DIGITS)
    mean_agreement = agreement.mean().to_numpy().round(DIGITS)
    return list(accuracy.columns[on_frontier(mean_accuracy, mean_agreement)])


def gaps_from_curves(
    accuracy: pd.DataFrame,
    agreement: pd.DataFrame,
    references: Sequence[Sequence[str]],
    height: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
) -> dict[str, Estimate]:
    """Return each other arm's agreement minus the highest of some curves at its accuracy.

    Each list of reference arms gives one curve. ``height`` reads it, as `frontier_at` does.
    """
    arms = list(accuracy.columns)
    weights = bootstrap_weights(len(accuracy))
    xs = (weights @ accuracy[arms].to_numpy()).round(DIGITS)
    ys = (weights @ agreement[arms].to_numpy()).round(DIGITS)
    groups = [[arms.index(arm) for arm in reference] for reference in references]
    heights = [[height(x, x[g], y[g]) for x, y in zip(xs, ys, strict=True)] for g in groups]
    gaps = ys - np.fmax.reduce(heights)
    return {
        arm: from_draws(gaps[:, column])
        for column, arm in enumerate(arms)
        if not any(column in group for group in groups)
    }
