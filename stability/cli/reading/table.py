"""From one or two files to the arguments of an audit, with a note of every choice made."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stability.checks.labels import require_classes
from stability.cli import limits
from stability.cli.limits import Refusal, find, folded, listed
from stability.cli.reading import suspects
from stability.cli.reading.bands import in_bands
from stability.cli.reading.columns import ColumnReader, all_whole
from stability.cli.reading.files import ReadingOptions
from stability.cli.reading.for_fitted_models import as_pandas_reads

#: So many distinct numbers in a target are a quantity, unless the user says that they are classes.
MAX_NUMERIC_CLASSES = 20


@dataclass(frozen=True)
class Table:
    """The rows of the training file, then those of any test file. The index is their lines."""

    X: pd.DataFrame
    y: pd.Series
    attributes: pd.DataFrame
    groups: pd.Series | None
    #: The columns that help a reader to find a row again.
    identifiers: pd.DataFrame
    #: Which rows came from the test file.
    is_test: np.ndarray
    notes: list[str]
    #: A column that seems to join rows into units, if the user named none.
    seeming_unit: str | None
    #: The features that all but give the answer, less those that the user vouched for.
    leaks: list[str]
    reader: ColumnReader


def load(
    paths: Sequence[Path],
    *,
    target: str,
    by: Sequence[str] = (),
    groups: str | None = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    tidy: bool = True,
    **reading: Any,
) -> Table:
    """Read the files together, so that a column has one type in both.

    Without ``tidy``, the features are as pandas reads them. ``reading`` takes the fields
    of `ReadingOptions`.
    """
    reader = ColumnReader(paths, target, ReadingOptions(groups, **reading))
    # From here on, each name is spelt as in the training file.
    target = reader.find(target)
    groups = reader.groups
    by = reader.find_all(by)
    drop = reader.find_all(drop)
    keep = reader.find_all(keep)
    if target in (groups, *drop):
        raise Refusal(f"{target!r} is the target, so it cannot be dropped or used for --groups.")
    unused = set(drop) - {groups, *by}
    for name in reader.first.columns:
        if name not in unused:
            reader.add(name, as_text=name == groups, is_needed=name in (target, *by, *keep))
    frame = reader.frame()

    is_kept = _choose_rows(frame, target, reader)
    frame = frame[is_kept]
    is_test = reader.source[is_kept] > 0
    train = frame[~is_test]
    y = _as_classes(frame[target], is_test, n_unlabelled=np.sum(~is_kept))

    candidates = [name for name in frame if name not in (target, groups, *drop)]
    identifying = [
        name for name in candidates if name not in keep and _identifies(train[name], reader)
    ]
    features = _choose_features(train[candidates], identifying, drop, reader.notes)
    if not features:
        raise Refusal(f"No column is left to predict {target!r} from. {reader.notes[-1]}")
    for name in reader.absent.intersection([*features, *by, groups]):
        test_file = reader.grids[1]
        # This refuses, and suggests the nearest name.
        find(name, test_file.columns, f"column in {test_file.name} named")
    if tidy:
        X = frame[features]
        _note_kinds(X, reader.notes)
    else:
        X = _features_as_pandas_reads(features, reader)[is_kept]

    unvouched = [name for name in features if name not in keep]
    leaks = suspects.leaking_columns(train[unvouched], y[~is_test], units=train.get(groups))
    seeming_unit = None
    if groups:
        identifying.append(groups)
    else:
        # To hide a unit's name from the model does not make its rows independent.
        is_training = is_kept[reader.source == 0]
        columns = {name: train[name] for name in candidates}
        columns |= {name: reader.unread(name)[is_training] for name in drop}
        seeming_unit = suspects.seeming_unit(columns, train[features], y[~is_test])
    units = frame.get(groups)
    identifiers = {name: reader.written(name)[is_kept] for name in identifying}
    return Table(
        X=X,
        y=y,
        attributes=in_bands(frame[by], units, reader.notes),
        groups=units,
        identifiers=pd.DataFrame(identifiers, frame.index),
        is_test=is_test,
        notes=reader.notes,
        seeming_unit=seeming_unit,
        leaks=leaks,
        reader=reader,
    )


def _choose_rows(frame: pd.DataFrame, target: str, reader: ColumnReader) -> np.ndarray:
    """Mark the rows that have a label, and every row of a test file that has none."""
    is_kept = frame[target].notna().to_numpy(copy=True)
    for k, grid in enumerate(reader.grids):
        in_file = reader.source == k
        if k > 0 and not is_kept[in_file].any():
            reader.notes.append(f"{grid.name} has no labels, so accuracy is not measured.")
            is_kept[in_file] = True
        left_out = reader.lines[in_file & ~is_kept].tolist()
        if left_out:
            reader.notes.append(
                f"Left out {len(left_out):,} row(s) of {grid.name} with no {target!r}: "
                f"line {listed(left_out, limit=5)}."
            )
        rows = np.flatnonzero(in_file & is_kept)
        if len(rows):
            suspects.require_no_totals(frame[target].iloc[rows], frame.iloc[rows[-1]], grid.name)

    groups = reader.groups
    if groups and groups not in reader.absent:
        lacks_unit = frame[groups].isna().to_numpy() & is_kept
        if lacks_unit.any():
            raise Refusal(
                f"{reader.where(lacks_unit.argmax())}: {groups!r} is missing, and --groups "
                "needs it on every row."
            )
    return is_kept


def _as_classes(target: pd.Series, is_test: np.ndarray, n_unlabelled: int) -> pd.Series:
    """Return the target as whole numbers or as text."""
    try:
        _require_class_labels(target, is_test)
    except ValueError as error:
        # A class named "NA" is the likeliest reason for too few classes.
        hint = f" It is missing in {n_unlabelled:,} row(s); see --not-missing."
        raise Refusal(f"{error}{hint if n_unlabelled else ''}") from None
    return target.astype("Int64" if target.dtype.kind == "f" else object)


def _require_class_labels(target: pd.Series, is_test: np.ndarray) -> None:
    name = target.name
    train = target[~is_test]
    if train.empty:
        raise Refusal(f"No row has a value for {name!r}.")
    is_number = target.dtype.kind == "f"
    if target.dtype.kind == "M" or (is_number and not all_whole(target)):
        raise Refusal(
            f"The target {name!r} is continuous, with values such as {train.iloc[0]}. An audit "
            "needs class labels."
        )
    n_classes = target.nunique()
    if is_number and n_classes > MAX_NUMERIC_CLASSES:
        raise Refusal(
            f"The target {name!r} has {n_classes:,} distinct numbers, so it looks continuous. If "
            "they are classes, name it in --categories."
        )
    limits.at_most(limits.MAX_CLASSES, n_classes, f"classes in {name!r}", "Merge some.")
    require_classes(np.asarray(train.unique()), f"The target {name!r}")


def _identifies(column: pd.Series, reader: ColumnReader) -> bool:
    if column.name in reader.first.index or column.name in reader.free_text:
        return True
    return suspects.identifies(column)


def _choose_features(
    train: pd.DataFrame, identifying: list[str], drop: list[str], notes: list[str]
) -> list[str]:
    """Return the columns that the model gets, and note why the others are left out."""
    empty = [name for name in train if train[name].isna().all()]
    reasons = {
        "as identifiers or free text": identifying,
        "as empty": empty,
        "as you asked": drop,
    }
    for reason, names in reasons.items():
        if names:
            notes.append(f"Left out {reason}: {listed(names, limit=len(names))}.")
    return [name for name in train if name not in identifying and name not in empty]


def _features_as_pandas_reads(features: list[str], reader: ColumnReader) -> pd.DataFrame:
    """Return those columns as pandas reads them, with any text as categories."""
    frame = pd.concat([as_pandas_reads(grid, reader.options) for grid in reader.grids])
    frame = frame[[name for name in frame if " ".join(str(name).split()) in features]]
    categories = set(map(folded, reader.options.categories))
    for name, column in frame.items():
        if column.dtype.kind == "O" or folded(name) in categories:
            frame[name] = column.astype("category")
    return frame


def _note_kinds(X: pd.DataFrame, notes: list[str]) -> None:
    """Say which features are of which kind, and how many of their cells are missing."""
    for kind, heading in {"f": "Numbers", "M": "Dates", "O": "Categories"}.items():
        names = [name for name, dtype in X.dtypes.items() if dtype.kind == kind]
        if names:
            notes.append(f"{heading}: {listed(names, limit=30)}.")
    n_missing = X.isna().sum().sum()
    if n_missing:
        notes.append(f"{n_missing:,} cell(s) of these are missing: empty, ?, NA or the like.")
