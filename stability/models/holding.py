"""Hold each score where it was, as long as that is within a band around the new estimate."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stability.checks.answers import read_scores, width
from stability.checks.arguments import check_number
from stability.checks.misreadings import require_no_mirror
from stability.checks.tables import column_names, count_rows, shared_index
from stability.kinds import Scores

#: The work takes some twenty arrays of a block's size.
BLOCK_ROWS = 2**13


class Band(NamedTuple):
    """The lowest and the highest score that each estimate allows."""

    low: np.ndarray
    high: np.ndarray


def hold_scores(new: Scores, previous: Scores, *, margin: float = 0.15) -> Any:
    """Keep each row's previous probability, unless the new one is too far from it.

    A score that is too far moves only to the edge of a band around the new one. So at any
    threshold t, a decision changes only if the new probability is more than
    ``margin × 2t(1 − t)`` beyond t. Store the result, and pass it next time as ``previous``.

    Read more in :doc:`the guide to a monthly retrain </retraining>`.

    Parameters
    ----------
    new : array-like of shape (n_rows,) or (n_rows, n_classes)
        The new model's probabilities, of one class or of all.
    previous : array-like of the same shape
        The scores now in use, for the same rows. NaN marks a new row. The columns of two
        DataFrames are matched by name.
    margin : float
        Sets the band's width. At a probability of ½, it reaches about half this far each way.

    Returns
    -------
    ndarray, Series or DataFrame
        The held scores, shaped and labelled as ``new``. With several classes, a row that must move
        makes the shortest move that puts every class in its band and keeps their sum.

    See Also
    --------
    audit_update : Measures the flips, and what holding costs.
    AnchoredClassifier : Holds the scores of rows that have no stored score, too.

    Examples
    --------
    >>> from stability import hold_scores
    >>> hold_scores([0.52, 0.9, 0.3], previous=[0.48, 0.2, float("nan")]).round(2)
    array([0.48, 0.86, 0.3 ])
    """
    margin = check_number("margin", margin)
    shared_index(count_rows(new, "new"), "new", new=new, previous=previous)
    estimates = read_scores(new, "new").scores
    stored = _lined_up(previous, new, estimates.shape)
    if width(estimates) == 2:
        require_no_mirror(stored, estimates)

    held = np.empty(estimates.shape)
    for start in range(0, len(held), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        held[rows] = moved_into_band(stored[rows], estimates[rows].astype(float), margin)
    held = held.reshape(np.asarray(new).shape)
    if isinstance(new, pd.DataFrame):
        return pd.DataFrame(held, new.index, new.columns, copy=False)
    if isinstance(new, pd.Series):
        return pd.Series(held, new.index, name=new.name)
    return held


def _lined_up(previous: Scores, new: Scores, shape: tuple[int, ...]) -> np.ndarray:
    """Return the previous scores, with their columns in the order of the new ones'."""
    answer = read_scores(previous, "previous", may_have_holes=True)
    if answer.scores.shape != shape:
        raise ValueError(
            f"previous has the shape {answer.scores.shape}, which cannot be aligned with that of "
            f"the new scores, {shape}."
        )
    names = column_names(new)
    classes = np.array(names or range(width(answer.scores)), object)
    if answer.names_all(classes):
        return answer.in_order(classes)
    if names and column_names(previous) not in (None, names):
        raise ValueError(
            f"The columns of new, {names}, cannot be aligned with those of previous, "
            f"{column_names(previous)}."
        )
    return answer.scores


def band(p: np.ndarray, margin: float) -> Band:
    """Return the thresholds t for which |p − t| ≤ margin × 2t(1 − t), which form an interval."""
    low = np.minimum(_lower_root(p, margin), p)  # rounding must not put p outside its own band
    high = np.maximum(1 - _lower_root(1 - p, margin), p)
    return Band(low, high)


def _lower_root(p: np.ndarray, margin: float) -> np.ndarray:
    """Solve p − t = margin × 2t(1 − t), in the form that holds at a margin of zero too."""
    slope = 1 + 2 * margin
    return 2 * p / (slope + np.sqrt(np.maximum(slope**2 - 8 * margin * p, 0)))


def moved_into_band(stored: np.ndarray, estimates: np.ndarray, margin: float) -> np.ndarray:
    """Do the work of `hold_scores`, on arrays that are already checked and lined up."""
    stored = np.where(np.isnan(stored), estimates, stored)
    low, high = band(estimates, margin)
    held = np.clip(stored, low, high)
    if held.ndim == 2 and held.shape[1] > 2:  # two classes' clips already keep their sum
        moved = (held != stored).any(axis=1)
        totals = estimates[moved].sum(axis=1, keepdims=True)
        held[moved] = _nearest_with_sum(stored[moved], Band(low[moved], high[moved]), totals)
    return held


def _nearest_with_sum(stored: np.ndarray, allowed: Band, totals: np.ndarray) -> np.ndarray:
    """Add to all of a row's classes, before the clip, the one shift that gives their total.

    As the shift grows, each class rises with it between two kinks: where it leaves the bottom of
    its band, and where it meets the top. So the sum is a straight line from each kink to the next.
    """
    kinks = np.hstack([allowed.low - stored, allowed.high - stored])
    order = np.argsort(kinks, axis=1)
    kinks = np.take_along_axis(kinks, order, axis=1)
    n_rising = np.cumsum(np.where(order < stored.shape[1], 1, -1), axis=1)[:, :-1]
    widths = np.diff(kinks, axis=1)
    rises = n_rising * widths
    sums_at_kinks = allowed.low.sum(axis=1, keepdims=True) + np.cumsum(rises, axis=1) - rises
    lacking = totals - sums_at_kinks
    used = np.where(lacking >= rises, widths, np.maximum(lacking, 0) / np.maximum(n_rising, 1))
    shift = kinks[:, :1] + used.sum(axis=1, keepdims=True)
    return np.clip(stored + shift, allowed.low, allowed.high)
