"""From one or two files to the arguments of an audit, with a note of every choice made."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stability.checks.labels import require_classes
from stability.cli import limits
from stability.cli.limits import Refusal, find, folded, listed
from stability.cli.reading import files, suspects
from stability.cli.reading.bands import bands
from stability.cli.reading.columns import ColumnReader, ReadingOptions, all_whole
from stability.cli.reading.for_fitted_models import as_pandas_reads
from stability.cli.reading.grid import Grid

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
    checksums: list[str]
    #: Says whether enough people have some cell for a page to print it.
    is_shared: Callable[[str], bool]

    def recognisable(self, positions: pd.Index) -> pd.DataFrame:
        """Return the identifiers and attributes of some rows, under their lines."""
        extra = self.attributes.drop(columns=self.identifiers.columns, errors="ignore")
        return pd.concat([self.identifiers.iloc[positions], extra.iloc[positions]], axis=1)


class Roles(NamedTuple):
    """The columns that the user named, spelt as in the training file."""

    target: str
    groups: str | None
    by: list[str]
    drop: list[str]
    keep: list[str]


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
    options = ReadingOptions(**reading)
    verbatim = [*options.categories, groups or ""]
    grids = [files.read(path, target, options.sheet, options.encoding, verbatim) for path in paths]
    header = grids[0].columns
    roles = Roles(
        target=find(target, header, "column"),
        groups=groups and find(groups, header, "column"),
        by=_find_columns(by, header),
        drop=_find_columns(drop, header),
        keep=_find_columns(keep, header),
    )
    reader = ColumnReader(grids, paths, options)
    frame = _read_columns(reader, roles)

    is_kept = _choose_rows(frame, reader, roles)
    frame = frame[is_kept]
    is_test = reader.source[is_kept] > 0
    train = frame[~is_test]
    y = _as_classes(frame[roles.target], is_test, n_unlabelled=np.sum(~is_kept))

    candidates = [name for name in frame if name not in (roles.target, roles.groups, *roles.drop)]
    identifying = [
        name for name in candidates if name not in roles.keep and _identifies(train[name], reader)
    ]
    features = _choose_features(train[candidates], identifying, roles, reader.notes)
    for name in reader.absent.intersection([*features, *roles.by, roles.groups]):
        # This refuses, and suggests the nearest name.
        find(name, grids[1].columns, f"column in {files.name_of(paths[1])} named")
    X = frame[features]
    if tidy:
        _note_kinds(X, reader)
    else:
        X = _untidied_features(features, grids, options)[is_kept]

    unvouched = [name for name in features if name not in roles.keep]
    leaks = suspects.leaking_columns(train[unvouched], y[~is_test], units=train.get(roles.groups))
    seeming_unit = None
    if roles.groups:
        identifying.append(roles.groups)
    else:
        # To hide a unit's name from the model does not make its rows independent.
        is_training = is_kept[reader.source == 0]
        columns = {name: train[name] for name in candidates}
        columns |= {name: reader.unread(name)[is_training] for name in roles.drop}
        seeming_unit = suspects.seeming_unit(columns, train[features], y[~is_test])
    units = frame.get(roles.groups)
    attributes = {name: bands(frame[name], units, reader.notes) for name in roles.by}
    identifiers = {name: reader.written(name)[is_kept] for name in identifying}
    return Table(
        X=X,
        y=y,
        attributes=pd.DataFrame(attributes, frame.index),
        groups=units,
        identifiers=pd.DataFrame(identifiers, frame.index),
        is_test=is_test,
        notes=reader.notes,
        seeming_unit=seeming_unit,
        leaks=leaks,
        checksums=[grid.checksum for grid in grids],
        is_shared=partial(reader.is_shared, groups=roles.groups),
    )


def _find_columns(names: Sequence[str], header: Iterable[str]) -> list[str]:
    """Return the columns that the user meant, each once."""
    return list(dict.fromkeys(find(name, header, "column") for name in names))


def _read_columns(reader: ColumnReader, roles: Roles) -> pd.DataFrame:
    """Give a type to each column that has a use."""
    if roles.target in (roles.groups, *roles.drop):
        raise Refusal(
            f"{roles.target!r} is the target, so it cannot be dropped or used for --groups."
        )
    unused = set(roles.drop) - {roles.groups, *roles.by}
    needed = {roles.target, *roles.by, *roles.keep}
    for name in reader.grids[0].columns:
        if name not in unused:
            reader.add(name, as_text=name == roles.groups, is_needed=name in needed)
    return reader.frame()


def _choose_rows(frame: pd.DataFrame, reader: ColumnReader, roles: Roles) -> np.ndarray:
    """Mark the rows that have a label, and every row of a test file that has none."""
    is_kept = frame[roles.target].notna().to_numpy(copy=True)
    for k, path in enumerate(reader.paths):
        file = files.name_of(path)
        in_file = reader.source == k
        if k > 0 and not is_kept[in_file].any():
            reader.notes.append(f"{file} has no labels, so accuracy is not measured.")
            is_kept[in_file] = True
        left_out = reader.lines[in_file & ~is_kept].tolist()
        if left_out:
            reader.notes.append(
                f"Left out {len(left_out):,} row(s) of {file} with no {roles.target!r}: "
                f"line {listed(left_out, limit=5)}."
            )
        rows = np.flatnonzero(in_file & is_kept)
        if len(rows):
            suspects.require_no_totals(frame[roles.target].iloc[rows], frame.iloc[rows[-1]], file)

    if roles.groups and roles.groups not in reader.absent:
        lacks_unit = frame[roles.groups].isna().to_numpy() & is_kept
        if lacks_unit.any():
            raise Refusal(
                f"{reader.where(lacks_unit.argmax())}: {roles.groups!r} is missing, and --groups "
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
    if column.name in reader.grids[0].index or column.name in reader.free_text:
        return True
    return suspects.identifies(column, reader.kinds[column.name])


def _choose_features(
    train: pd.DataFrame, identifying: list[str], roles: Roles, notes: list[str]
) -> list[str]:
    """Return the columns that the model gets, and note why the others are left out."""
    empty = [name for name in train if train[name].isna().all()]
    reasons = {
        "as identifiers or free text": identifying,
        "as empty": empty,
        "as you asked": roles.drop,
    }
    for reason, names in reasons.items():
        if names:
            notes.append(f"Left out {reason}: {listed(names, limit=len(names))}.")
    features = [name for name in train if name not in identifying and name not in empty]
    if not features:
        raise Refusal(f"No column is left to predict {roles.target!r} from. {notes[-1]}")
    return features


def _untidied_features(
    features: list[str], grids: list[Grid], options: ReadingOptions
) -> pd.DataFrame:
    """Return those columns as pandas reads them, with any text as categories."""
    frame = pd.concat([as_pandas_reads(grid, options) for grid in grids])
    frame = frame[[name for name in frame if " ".join(str(name).split()) in features]]
    categories = set(map(folded, options.categories))
    for name, column in frame.items():
        if column.dtype.kind == "O" or folded(name) in categories:
            frame[name] = column.astype("category")
    return frame


def _note_kinds(X: pd.DataFrame, reader: ColumnReader) -> None:
    """Say which features are of which kind, and how many of their cells are missing."""
    for kind, heading in {"number": "Numbers", "date": "Dates", "text": "Categories"}.items():
        names = [name for name in X if reader.kinds[name] == kind]
        if names:
            reader.notes.append(f"{heading}: {listed(names, limit=30)}.")
    n_missing = X.isna().sum().sum()
    if n_missing:
        reader.notes.append(
            f"{n_missing:,} cell(s) of these are missing: empty, ?, NA or the like."
        )
