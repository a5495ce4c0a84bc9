"""Hold each score where it was, as long as that is within a band around the new estimate."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stability.checks.alignment import count_rows, shared_index
from stability.checks.arguments import check_number
from stability.checks.frames import as_pandas, column_names
from stability.checks.supplied import as_probabilities


class Band(NamedTuple):
    """The lowest and the highest score that each estimate allows."""

    low: np.ndarray
    high: np.ndarray


def hold_scores(new: Any, previous: Any, *, margin: float = 0.15) -> Any:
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
    names = column_names(new)
    if names is not None and column_names(previous) is not None:
        if set(names) != set(previous.columns):
            raise ValueError(
                f"The columns of new, {names}, cannot be aligned with those of previous, "
                f"{column_names(previous)}."
            )
        previous = as_pandas(previous)[names]
    estimates = _as_numbers(as_pandas(new), "new")
    as_probabilities(estimates[None], "new")
    stored = stored_scores(previous, estimates.shape)
    held = moved_into_band(np.where(np.isnan(stored), estimates, stored), estimates, margin)
    if isinstance(new, pd.DataFrame):
        return pd.DataFrame(held, new.index, new.columns)
    if isinstance(new, pd.Series):
        return pd.Series(held, new.index, name=new.name)
    return held


def band(p: np.ndarray, margin: float) -> Band:
    """Return the thresholds t for which |p − t| ≤ margin × 2t(1 − t), which form an interval."""
    low = np.minimum(_lower_root(p, margin), p)  # rounding must not put p outside its own band
    high = np.maximum(1 - _lower_root(1 - p, margin), p)
    return Band(low, high)


def _lower_root(p: np.ndarray, margin: float) -> np.ndarray:
    """Solve p − t = margin × 2t(1 − t), in the form that holds at a margin of zero too."""
    slope = 1 + 2 * margin
    return 2 * p / (slope + np.sqrt(np.maximum(slope**2 - 8 * margin * p, 0)))


def _as_numbers(scores: Any, name: str) -> np.ndarray:
    if np.ndim(scores) not in (1, 2):
        raise ValueError(f"{name} must be rows, or rows × classes; got shape {np.shape(scores)}.")
    if isinstance(scores, np.ndarray) and scores.dtype.kind == "f":
        return scores.astype(float)
    try:
        numbers = pd.DataFrame(scores).to_numpy(float, na_value=np.nan, copy=True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers: {error}") from error
    return numbers.reshape(np.shape(scores))


def stored_scores(previous: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Check the previous scores against the shape of the new ones. A new row's are NaN."""
    stored = _as_numbers(previous, "previous")
    if stored.shape != shape:
        raise ValueError(
            f"previous has the shape {stored.shape}, which cannot be aligned with that of the new "
            f"scores, {shape}."
        )
    holes = np.isnan(stored).reshape(len(stored), -1)
    is_new = holes.all(axis=1)
    is_partial = holes.any(axis=1) & ~is_new
    if is_partial.any():
        raise ValueError(
            f"Row {is_partial.argmax()} of previous lacks only some classes. A new row must lack "
            "them all, and a class that had no score takes 0."
        )
    if not is_new.all():
        as_probabilities(stored[~is_new][None], "previous")
    return stored


def moved_into_band(stored: np.ndarray, estimates: np.ndarray, margin: float) -> np.ndarray:
    """Do the work of `hold_scores`, on arrays that are already checked and have no holes."""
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
