"""Scoring the rows that a model accepts, when it refuses others, perhaps for a new category."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stability.checks.frames import as_pandas, take_rows

#: Once so many rows with some value are refused, and none is accepted, the rest are not tried.
N_REFUSALS = 30

#: Gives rows × classes for some positions in a table.
Scorer = Callable[[np.ndarray], np.ndarray]


def where_accepted(score: Scorer, X: Any, rows: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the scores of some rows, with NaN for each row that is refused."""
    found = _attempt(score, rows)
    if found is not None:
        return found
    scores = np.full((len(rows), n_classes), np.nan)
    values = _numbered_values(take_rows(X, rows))
    n_refused = np.zeros(values.max() + 1, int)
    was_accepted = np.zeros(values.max() + 1, bool)
    # Shuffled, so that a run of refused rows does not cast blame on all their values.
    batches = _halves(np.random.default_rng(0).permutation(len(rows)))
    while batches:
        batch = batches.pop()
        held = values[batch]
        is_blamed = (n_refused[held] >= N_REFUSALS) & ~was_accepted[held]
        batch = batch[~is_blamed.any(axis=1)]
        if not len(batch):
            continue
        found = _attempt(score, rows[batch])
        if found is not None:
            scores[batch] = found
            was_accepted[values[batch]] = True
        elif len(batch) == 1:
            n_refused[values[batch]] += 1
        batches += _halves(batch) if found is None else []
    return scores


def _attempt(score: Scorer, rows: np.ndarray) -> np.ndarray | None:
    """Return None if the model objects to the rows. Any other failure is the caller's to see."""
    try:
        return score(rows)
    except (ValueError, KeyError) as error:
        if not isinstance(error.__cause__ or error, ValueError | KeyError):
            raise
        return None


def _halves(batch: np.ndarray) -> list[np.ndarray]:
    return np.array_split(batch, 2) if len(batch) > 1 else []


def _numbered_values(X: Any) -> np.ndarray:
    """Number each column's values apart. All rows share a 0, which is blamed if all are refused."""
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    columns = [np.zeros(n_rows, int)]
    table = as_pandas(X)
    if not sparse.issparse(table) and np.ndim(table) == 2:
        for _, column in pd.DataFrame(table).items():
            codes, _ = pd.factorize(column, use_na_sentinel=False)
            columns.append(columns[-1].max() + 1 + codes)
    return np.column_stack(columns)
