"""Columns and rows that would mislead an audit: identifiers, units, leaks and totals."""

import re
import shlex
from collections.abc import Iterable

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
#: What has several rows that belong together. A shop or a product is only a category.
UNITS = (
    "customer|cust|client|user|account|member|subscriber|patient|person|subject|participant"
    "|respondent|applicant|borrower|employee|student|household|family|loan|case|e-?mail"
)
NAMED_AS_UNIT = re.compile(rf"(?i)(?:{UNITS})(?:[\W_]?name)?")
NAMED_AS_UNITS_ID = re.compile(
    rf"(?i)id|(?:.*[\W_])?(?:{UNITS})[\W_]?(?:id|uuid|key|no|nr|num|number|ref)\.?"
)
#: With a smaller share of repeated rows than this, units could not move a figure by a point.
FEW_REPEATS = 0.01
#: Two rows of one unit differ in class, and in a feature, this much less than two strangers do.
SHARED_CLASS = 0.5
SHARED_FEATURE = 0.2
#: What R and pandas call a column of row numbers that had no name.
ROW_NUMBERS = ("X", "X.1", "...1", "level_0")
TOTAL = re.compile(r"(?i)(?:grand |sub-? ?)?(?:totals?|sum|summe|gesamt|totale|average|mean)\b:?$")
#: A column leaks if rows that are alike in it differ in class this much less often than by chance.
LEAK = 0.1
#: Leaks are looked for among so many rows.
LEAK_ROWS = 10_000


def identifies(values: pd.Series) -> bool:
    """Say whether a column names its rows, rather than describes them."""
    is_number = values.dtype.kind in "fi"
    if values.dtype.kind == "M" or (is_number and not all_whole(values)):
        return False
    present = values.dropna()
    n_distinct = present.nunique()
    if n_distinct <= FEW_VALUES:
        return False
    # A product's or a branch's number is a category; a person's has only a few rows.
    if NAMED_AS_ID.search(str(values.name)) and n_distinct > len(present) / MAX_ROWS_PER_ID:
        return True
    if not is_number:
        return n_distinct > len(present) / 2
    # Row numbers are distinct and close together, even after a shuffle.
    is_dense = np.ptp(present) < 2 * len(present) or values.name in ROW_NUMBERS
    return is_dense and n_distinct == len(present)


def seeming_unit(columns: dict[str, pd.Series], X: pd.DataFrame, y: pd.Series) -> str | None:
    """Name a column that seems to join rows into units, going by its name or else by the rows."""
    shuffled = np.random.default_rng(0).permutation(len(y))  # the file may be sorted by class
    labels = pd.factorize(y, use_na_sentinel=False)[0]
    found = []
    for name, values in columns.items():
        if values.dtype.kind in "mM" or (values.dtype.kind == "f" and not all_whole(values)):
            continue
        n_distinct = values.nunique()
        n_repeats = values.count() - n_distinct
        if n_repeats <= FEW_REPEATS * len(values):
            continue
        if NAMED_AS_UNITS_ID.fullmatch(name) and n_distinct > 2:
            return name
        if n_distinct <= FEW_VALUES:
            continue
        if NAMED_AS_UNIT.fullmatch(name):
            return name
        pairs = _pairs_of_one_value(values, shuffled)
        if not _share_class(pairs, labels):
            continue
        has_few_rows = n_distinct > values.count() / MAX_ROWS_PER_ID
        if (NAMED_AS_ID.search(name) and has_few_rows) or _share_features(pairs, X, but=name):
            found.append(name)
    # A person's income repeats with the person, but is a feature: prefer what was left out.
    return min(found, key=lambda name: name in X, default=None)


def require_no_unit(name: str | None) -> None:
    """Stop and ask about the column that `seeming_unit` named, if it named one."""
    if name is not None:
        raise Refusal(
            f"Values of {name!r} repeat, as if one person or case had several rows. Taken as "
            "unrelated, such rows make a result look surer and a model better than it is. Pass "
            f"--groups {shlex.quote(name)} to keep them together, or --independent-rows if they "
            "are unrelated."
        )


def _pairs_of_one_value(values: pd.Series, order: np.ndarray) -> np.ndarray:
    """Return the positions of rows that share a value, as pairs × 2."""
    codes = pd.factorize(values)[0][order]
    previous = pd.Series(order).groupby(codes).shift().to_numpy()
    is_paired = (codes >= 0) & ~np.isnan(previous)
    return np.column_stack([order, previous])[is_paired][-LEAK_ROWS:].astype(int)


def _chance_of_differing(labels: np.ndarray) -> float:
    """Return how often two rows that are drawn at random differ in class."""
    shares = np.bincount(labels) / len(labels)
    return 1 - (shares**2).sum()


def _share_class(pairs: np.ndarray, labels: np.ndarray) -> bool:
    by_chance = _chance_of_differing(labels) * len(pairs)
    n_differing = np.count_nonzero(np.diff(labels[pairs]))
    return by_chance >= 10 and bool(n_differing < SHARED_CLASS * by_chance)


def _share_features(pairs: np.ndarray, X: pd.DataFrame, but: str) -> bool:
    """Say whether the rows of a pair are near copies in most of the features that vary."""
    strangers = np.random.default_rng(0).integers(len(X), size=pairs.shape)
    are_shared = []
    for name, column in X.items():
        usual = _distance(column, strangers)
        if name != but and usual > 0:
            are_shared.append(_distance(column, pairs) < SHARED_FEATURE * usual)
    return len(are_shared) > 1 and 2 * sum(are_shared) > len(are_shared)


def _distance(column: pd.Series, pairs: np.ndarray) -> float:
    """Return the mean gap within pairs, or for other than numbers, how often they differ."""
    cells = column.iloc[pairs.ravel()]
    if column.dtype.kind == "f":
        return pd.Series(np.diff(cells.to_numpy().reshape(-1, 2)).ravel()).abs().mean()
    return float(np.mean(np.diff(pd.factorize(cells)[0].reshape(-1, 2)) != 0))


def leaking_columns(X: pd.DataFrame, y: pd.Series, units: pd.Series | None) -> list[str]:
    """Name each column that all but gives the answer."""
    rows = np.random.default_rng(0).permutation(len(y))
    if units is not None:  # a unit's rows are alike in everything
        rows = rows[~units.iloc[rows].duplicated().to_numpy()]
    rows = rows[:LEAK_ROWS]
    labels = pd.factorize(y.iloc[rows])[0]
    return [name for name, column in X.iloc[rows].items() if _leaks(column, labels)]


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
    by_chance = _chance_of_differing(labels) * len(differs)
    has_evidence = 2 * len(differs) > len(labels) and by_chance >= 10
    return has_evidence and differs.sum() < LEAK * by_chance


def require_no_totals(y: pd.Series, last_row: Iterable[object], file: str) -> None:
    """Refuse a last row that sums up the others. ``y`` is a column of labels or scores, by line."""
    if len(y) < 3 or (y == y.iloc[-1]).sum() > 1:
        return
    is_sum = y.dtype.kind == "f" and y.iloc[-1] > 2 and np.isclose(y.iloc[-1], y.iloc[:-1].sum())
    if is_sum or any(TOTAL.match(cell) for cell in last_row if isinstance(cell, str)):
        raise Refusal(f"{file}, line {y.index[-1]}: this looks like a row of totals. Delete it.")
