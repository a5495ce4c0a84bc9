"""Scoring the rows that a model accepts, when it refuses others, perhaps for a new category.

A batch that is refused is halved, down to single rows. To save calls, a refused row's *suspects*
are its values that no accepted row has had. One of them is the cause, so any other row that has
them all would be refused too. A value that merely keeps the cause company is never blamed alone.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stability.checks.frames import as_pandas, take_rows

#: The same suspects must be refused so often, since the cause may be a number out of range.
N_REFUSALS = 5
#: After so many rows are refused one by one, the search would take minutes.
MAX_REFUSED = 1000

#: Gives rows × classes for some positions in a table.
Scorer = Callable[[np.ndarray], np.ndarray]


def where_accepted(score: Scorer, X: Any, rows: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the scores of some rows, with NaN for each row that is refused."""
    found = _attempt(score, rows)
    if not isinstance(found, Exception):
        return found
    scores = np.full((len(rows), n_classes), np.nan)
    values = _numbered_values(take_rows(X, rows))
    was_accepted = np.zeros(values.max() + 1, bool)
    is_refused = np.zeros(len(rows), bool)
    refusals: Counter[tuple[int, ...]] = Counter()
    # Shuffled, so that common values are soon cleared.
    batches = np.array_split(np.random.default_rng(0).permutation(len(rows)), 2)
    while batches:
        batch = batches.pop()
        batch = batch[~is_refused[batch]]
        if not len(batch):
            continue
        found = _attempt(score, rows[batch])
        if not isinstance(found, Exception):
            scores[batch] = found
            was_accepted[values[batch]] = True
        elif len(batch) > 1:
            batches += np.array_split(batch, 2)
        else:
            own = values[batch[0]]
            is_suspect = ~was_accepted[own]
            suspects = tuple(own[is_suspect])
            refusals[suspects] += 1
            if suspects and refusals[suspects] == N_REFUSALS:
                is_refused |= (values[:, is_suspect] == own[is_suspect]).all(axis=1)
            _require_few(refusals.total(), found)
    return scores


def _attempt(score: Scorer, rows: np.ndarray) -> np.ndarray | Exception:
    """Return the model's error if it objects to the rows. Any other failure is raised."""
    try:
        return score(rows)
    except (ValueError, KeyError) as error:
        first_cause: BaseException = error
        while first_cause.__cause__ is not None:
            first_cause = first_cause.__cause__
        if not isinstance(first_cause, ValueError | KeyError):
            raise
        return error


def _require_few(n_refused: int, error: Exception) -> None:
    if n_refused > MAX_REFUSED:
        raise ValueError(
            f"A model refuses over {MAX_REFUSED:,} of these rows, which is too many to find one by "
            f"one. Mend them, or pass smaller batches, or stored scores as previous. {error}"
        ) from error


def _numbered_values(X: Any) -> np.ndarray:
    """Number each column's values apart. Fractions are no categories, so they count as one."""
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    columns = [np.full(n_rows, -1)]
    table = as_pandas(X)
    if sparse.issparse(table) or np.ndim(table) != 2:
        return np.arange(n_rows)[:, None]
    for _, column in pd.DataFrame(table).infer_objects().items():
        if column.dtype.kind == "f":
            column = column.mask(column % 1 > 0, 0.5)
        codes, _ = pd.factorize(column, use_na_sentinel=False)
        columns.append(columns[-1].max() + 1 + codes)
    return np.column_stack(columns[1:])
