"""Columns and rows that would mislead an audit: identifiers, leaks of the answer, and totals."""

import re

import numpy as np
import pandas as pd

from stability.cli.limits import Refusal
from stability.cli.reading.columns import all_whole
from stability.cli.reading.text_column import FEW_VALUES

MAX_ROWS_PER_ID = 20
NAMED_AS_ID = re.compile(
    r"(?i:(?:^|[\W_])(?:id|key|no|nr|num|number)\.?$|^id[\W_]|^(?:index|row|unnamed.*|\(column.*)$"
    r"|^(?:user|cust|customer|client|account|loan|case|patient|person|member|order|row)id$)"
    r"|[a-z](?:Id|ID|No|Number|Key)$"
)
#: What R and pandas call a column of row numbers that had no name.
ROW_NUMBERS = ("X", "X.1", "...1", "level_0")
TOTAL = re.compile(r"(?i)(?:grand |sub-? ?)?(?:totals?|sum|summe|gesamt|totale|average|mean)\b:?$")
#: A column leaks if rows that are alike in it differ in class this much less often than by chance.
LEAK = 0.1
#: Leaks are looked for among so many rows.
LEAK_ROWS = 10_000


def identifies(values: pd.Series, kind: str) -> bool:
    """Say whether a column names its rows, rather than describes them."""
    if kind == "date" or (kind == "number" and not all_whole(values)):
        return False
    present = values.dropna()
    n_distinct = present.nunique()
    if n_distinct <= FEW_VALUES:
        return False
    # A product's or a branch's number is a category; a person's has only a few rows.
    if NAMED_AS_ID.search(str(values.name)) and n_distinct > len(present) / MAX_ROWS_PER_ID:
        return True
    if kind == "text":
        return n_distinct > len(present) / 2
    # Row numbers are distinct and close together, even after a shuffle.
    is_dense = np.ptp(present) < 2 * len(present) or values.name in ROW_NUMBERS
    return is_dense and n_distinct == len(present)


def about_repeated_names(identifiers: pd.DataFrame) -> list[str]:
    """Warn of an identifier that seems to join rows into units."""
    return [
        f"Values of {name!r} repeat. If its rows belong together, as one person's do, pass "
        "it to --groups; otherwise the model will look steadier and better than it is."
        for name, values in identifiers.items()
        if NAMED_AS_ID.search(name) and not values.dropna().is_unique
    ]


def about_leaks(X: pd.DataFrame, y: pd.Series, units: pd.Series | None) -> list[str]:
    """Warn of each column that all but gives the answer."""
    rows = np.random.default_rng(0).permutation(len(y))
    if units is not None:  # a unit's rows are alike in everything
        rows = rows[~units.iloc[rows].duplicated().to_numpy()]
    rows = rows[:LEAK_ROWS]
    labels = pd.factorize(y.iloc[rows])[0]
    return [
        f"The column {name!r} alone all but gives {y.name!r}. If it is not known when a decision "
        "is made, it leaks the answer, and these figures mean nothing: leave it out with --drop."
        for name, column in X.iloc[rows].items()
        if _leaks(column, labels)
    ]


def _leaks(column: pd.Series, labels: np.ndarray) -> bool:
    """Say whether, sorted by a column, a row nearly always has the class of the row before it."""
    is_text = column.dtype == "category"
    if is_text:
        column = column.cat.codes
    values = column.to_numpy()
    order = np.argsort(values)
    differs = np.diff(labels[order]) != 0
    if is_text:  # categories have no order, so only rows of one category are neighbours
        differs = differs[np.diff(values[order]) == 0]
    shares = np.bincount(labels) / len(labels)
    by_chance = (1 - (shares**2).sum()) * len(differs)
    has_evidence = 2 * len(differs) > len(labels) and by_chance >= 10
    return has_evidence and differs.sum() < LEAK * by_chance


def require_no_totals(frame: pd.DataFrame, rows: np.ndarray, target: str, file: str) -> None:
    """Refuse a last row that sums up the others, and so would be a class of its own."""
    y = frame[target][rows]
    if len(y) < 3 or (y == y.iloc[-1]).sum() > 1:
        return
    last = frame.iloc[np.flatnonzero(rows)[-1]]
    is_sum = (
        y.dtype.kind == "f" and y.nunique() <= FEW_VALUES and y.iloc[-1] == y.iloc[:-1].sum() > 2
    )
    if is_sum or any(TOTAL.match(cell) for cell in last if isinstance(cell, str)):
        raise Refusal(f"{file}, line {last.name}: this looks like a row of totals. Delete it.")
