"""Reading ``previous``: the scores or the decisions that a user stored for some rows."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from stability.checks.frames import as_pandas
from stability.models.holding import stored_scores

#: So many rows show whether a column holds labels, and whether scores are another class's.
ENOUGH_ROWS = 30
#: Scores that are this far from the new ones on average, but whose complements are near, are.
FAR = 0.4


def are_decisions(previous: Any, classes: np.ndarray, positive: int | None) -> bool:
    """Tell labels from scores, and refuse a few zeros and ones that could be either."""
    if np.ndim(previous) == 2 and np.shape(previous)[1] > 1:
        return False
    values = pd.Series(np.asarray(previous, dtype=object).ravel()).dropna()
    if infer_dtype(values) not in ("floating", "mixed-integer-float", "decimal") or values.empty:
        return True
    values = values.astype(float)
    if (values % 1 != 0).any():
        return False
    if len(classes) > 2 or not values.isin([0, 1]).all():
        return True
    if not values.isin(classes).all():
        return False
    # A score of 1 holds the positive class, and a score of 0 the other, just as their labels do.
    as_scores = classes[(values if positive == 1 else 1 - values).to_numpy(int)]
    if len(values) < ENOUGH_ROWS and (as_scores != values).any():
        raise ValueError(
            f"previous holds {values.iloc[0]}, which could be a label or a score. Pass labels as "
            "integers, with None for a missing one, or scores as a column for each class."
        )
    return True


def decisions(previous: Any, versions: list[Any]) -> np.ndarray:
    """Return stored labels, and refuse one that no version could have given: it is misspelt."""
    labels = np.asarray(previous, dtype=object).ravel()
    known = {label for version in versions for label in version.classes_}
    unknown = [label for label in pd.unique(labels[~pd.isna(labels)]) if label not in known]
    if unknown:
        raise ValueError(
            f"previous holds {unknown[0]!r}, which is not one of the classes, "
            f"{versions[0].classes_.tolist()}. Spell it as they do, or make it missing."
        )
    return labels


def scores(
    previous: Any, estimates: np.ndarray, classes: np.ndarray, positive: int | None
) -> np.ndarray:
    """Return stored scores as rows × classes, with NaN for a row that has none."""
    previous = as_pandas(previous)
    if np.ndim(previous) == 2 and np.shape(previous)[1] > 1:
        found = stored_scores(_in_order(previous, classes), estimates.shape)
    elif len(classes) == 2:
        found = _both_classes(np.asarray(previous).ravel(), positive)
    else:
        raise ValueError(
            f"previous has one score for each row, which cannot be aligned with the classes "
            f"{classes.tolist()}. Store all of predict_proba's columns."
        )
    if len(classes) == 2:
        _require_right_way_round(found[:, 1], estimates[:, 1], classes, positive)
    return found


def _in_order(previous: Any, classes: np.ndarray) -> Any:
    if not isinstance(previous, pd.DataFrame) or isinstance(previous.columns, pd.RangeIndex):
        return previous
    by_name = {str(column): column for column in previous.columns}  # a file's headings are text
    if set(by_name) != set(map(str, classes)):
        raise ValueError(
            f"The columns of previous, {list(previous)}, cannot be aligned with the classes, "
            f"{classes.tolist()}. Name them after the classes. One that had no score takes 0."
        )
    return previous[[by_name[str(label)] for label in classes]]


def _both_classes(column: np.ndarray, positive: int | None) -> np.ndarray:
    if column.dtype.kind in "biu":
        raise ValueError("previous holds whole numbers, not scores. Only predict takes decisions.")
    own = stored_scores(column, column.shape)
    return np.column_stack([own, 1 - own] if positive == 0 else [1 - own, own])


def _require_right_way_round(
    stored: np.ndarray, estimates: np.ndarray, classes: np.ndarray, positive: int | None
) -> None:
    known = ~np.isnan(stored)
    if known.sum() < ENOUGH_ROWS:
        return
    gap = np.abs(stored - estimates)[known].mean()
    gap_if_swapped = np.abs(1 - stored - estimates)[known].mean()
    if gap > FAR and gap_if_swapped < gap / 3:
        raise ValueError(
            "previous mirrors the new scores, so it must be the other class's. One "
            f"column is read as the score of {classes.tolist()[positive or 0]!r}, and two as those "
            f"of {classes.tolist()}."
        )
