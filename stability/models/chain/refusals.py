"""Scoring the rows that a model accepts, when it refuses others, perhaps for a new category.

A batch that is refused is halved, down to single rows. To save calls, a refused row's *suspects*
are its values that no accepted row has had. One of them is the cause, so any other row that has
them all would be refused too. A value that merely keeps the cause company is never blamed alone.
"""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from stability.checks.tables import as_pandas, count_rows, take_rows
from stability.kinds import Table

#: The same suspects must be refused so often, since the cause may be a number out of range.
N_REFUSALS = 5
#: After so many rows are refused one by one, the search would take minutes.
MAX_REFUSED = 1000

#: Gives rows × classes for some positions in a table.
Scorer = Callable[[np.ndarray], np.ndarray]


class _Blame:
    """What the attempts so far show of which rows a model refuses."""

    def __init__(self, X: Table) -> None:
        self.values = _numbered_values(X)
        self.is_cleared = np.zeros(self.values.max() + 1, bool)
        #: The rows that need not be tried.
        self.is_refused = np.zeros(len(self.values), bool)
        self.refusals: Counter[tuple[int, ...]] = Counter()

    def clear(self, accepted: np.ndarray) -> None:
        """Record that no value in these rows is the cause."""
        self.is_cleared[self.values[accepted]] = True

    def suspect(self, refused: int) -> None:
        """Record one refused row, and give up on its like once they have been refused enough."""
        columns = ~self.is_cleared[self.values[refused]]
        suspects = tuple(self.values[refused, columns])
        self.refusals[suspects] += 1
        if suspects and self.refusals[suspects] == N_REFUSALS:
            self.is_refused |= (self.values[:, columns] == suspects).all(axis=1)


def where_accepted(score: Scorer, X: Table, rows: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the scores of some rows, with NaN for each row that is refused."""
    found = _attempt(score, rows)
    if not isinstance(found, Exception):
        return found

    scores = np.full((len(rows), n_classes), np.nan)
    blame = _Blame(take_rows(X, rows))
    # Shuffled, so that common values are soon cleared.
    batches = np.array_split(np.random.default_rng(0).permutation(len(rows)), 2)
    while batches:
        batch = batches.pop()
        batch = batch[~blame.is_refused[batch]]
        if not len(batch):
            continue
        found = _attempt(score, rows[batch])
        if not isinstance(found, Exception):
            scores[batch] = found
            blame.clear(batch)
        elif len(batch) > 1:
            batches += np.array_split(batch, 2)
        else:
            blame.suspect(batch[0])
            _require_few(blame.refusals.total(), found)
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


def _numbered_values(X: Table) -> np.ndarray:
    """Number each column's values apart. Fractions are no categories, so they count as one."""
    n_rows = count_rows(X, "X")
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
