"""From one or two files to the arguments of an audit, with a note of every choice made."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stability.checks.attributes import MAX_VALUES
from stability.checks.labels import require_classes
from stability.cli import limits
from stability.cli.limits import Refusal, find
from stability.cli.reading import files
from stability.cli.reading.columns import ColumnReader, ReadingOptions, all_whole
from stability.cli.reading.suspects import (
    about_leaks,
    about_repeated_names,
    identifies,
    require_no_totals,
)

#: A numeric attribute with more values than this is compared in quarters.
MAX_NUMERIC_GROUPS = 12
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
    warnings: list[str]
    checksums: list[str]

    def recognisable(self, positions: Any) -> pd.DataFrame:
        """Return the identifiers and attributes of some rows, under their lines."""
        extra = self.attributes.drop(columns=self.identifiers.columns, errors="ignore")
        return pd.concat([self.identifiers.iloc[positions], extra.iloc[positions]], axis=1)


def load(
    paths: Sequence[Path],
    *,
    target: str,
    by: Sequence[str] = (),
    groups: str | None = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    **reading: Any,
) -> Table:
    """Read the files together, so that a column has one type in both."""
    how = ReadingOptions(**reading)
    verbatim = [*how.categories, groups or ""]
    grids = [files.read(path, target, how.sheet, how.encoding, verbatim) for path in paths]
    names = list(grids[0].columns)
    target, groups = find(target, names, "column"), groups and find(groups, names, "column")
    by, drop, keep = (
        list(dict.fromkeys(find(name, names, "column") for name in listed))
        for listed in (by, drop, keep)
    )
    if target in (groups, *drop):
        raise Refusal(f"{target!r} is the target, so it cannot be dropped or used for --groups.")
    typed = ColumnReader(grids, paths, how)
    for name in names:
        if name not in drop or name in (groups, *by):
            typed.add(name, as_text=name == groups, is_needed=name in (target, *by, *keep))
    frame, notes = typed.frame(), typed.notes

    is_test, unlabelled = typed.source > 0, frame[target].isna().to_numpy()
    if is_test.any() and unlabelled[is_test].all():
        notes.append(f"{files.name_of(paths[1])} has no labels, so accuracy is not measured.")
        unlabelled = unlabelled & ~is_test
    for k, path in enumerate(paths):
        if (found := typed.lines[unlabelled & (typed.source == k)]).size:
            where, file = _some([str(line) for line in found[:6]], len(found)), files.name_of(path)
            notes.append(
                f"Left out {len(found):,} row(s) of {file} with no {target!r}: line {where}."
            )
        require_no_totals(frame, ~unlabelled & (typed.source == k), target, files.name_of(path))
    unitless = frame[groups or target].isna().to_numpy() & ~unlabelled
    if groups and groups not in typed.absent and unitless.any():
        place = typed.where(int(unitless.argmax()))
        raise Refusal(f"{place}: {groups!r} is missing, and --groups needs it on every row.")
    frame, is_test = frame[~unlabelled], is_test[~unlabelled]
    try:
        y = _target(frame[target], is_test)
    except ValueError as error:
        hint = f" It is missing in {unlabelled.sum():,} row(s); see --not-missing."
        raise Refusal(f"{error}{hint if unlabelled.any() else ''}") from None

    features = [name for name in frame if name not in (target, groups, *drop)]
    train = frame[~is_test]
    identifying = [
        name
        for name in features
        if name not in keep
        and (name in (*grids[0].index, *typed.names) or identifies(train[name], typed.kinds[name]))
    ]
    reasons = {
        "as identifiers or free text": identifying,
        "as empty": [name for name in features if train[name].isna().all()],
        "as you asked": drop,
    }
    for reason, left_out in reasons.items():
        if left_out:
            notes.append(f"Left out {reason}: {_some([*map(repr, left_out)], limit=None)}.")
            features = [name for name in features if name not in left_out]
    if not features:
        raise Refusal(f"No column is left to predict {target!r} from. {notes[-1]}")
    for name in typed.absent.intersection([*features, *by, groups]):
        find(name, grids[1].columns, f"column in {files.name_of(paths[1])} named")
    for kind, word in {"number": "Numbers", "date": "Dates", "text": "Categories"}.items():
        if chosen := [repr(name) for name in features if typed.kinds[name] == kind]:
            notes.append(f"{word}: {_some(chosen, limit=30)}.")
    if n_missing := frame[features].isna().sum().sum():
        notes.append(f"{n_missing:,} cell(s) of these are missing: empty, ?, NA or the like.")

    units = frame[groups] if groups else None
    cautions = about_leaks(train[features], y[~is_test], None if units is None else units[~is_test])
    cautions += [] if groups else about_repeated_names(train[identifying])
    attributes = pd.DataFrame({name: bands(frame[name], notes) for name in by}, frame.index)
    written = {
        name: typed.written(name)[~unlabelled] for name in filter(None, [*identifying, groups])
    }
    return Table(
        *(frame[features], y, attributes, units, pd.DataFrame(written, frame.index), is_test),
        *(notes, cautions, [grid.checksum for grid in grids]),
    )


def _target(values: pd.Series, is_test: np.ndarray) -> pd.Series:
    name, train = values.name, values[~is_test]
    if train.empty:
        raise Refusal(f"No row has a value for {name!r}.")
    if values.dtype.kind == "M" or (values.dtype.kind == "f" and not all_whole(values)):
        raise Refusal(
            f"The target {name!r} is continuous, with values such as {train.iloc[0]}. An audit "
            "needs class labels."
        )
    n_classes = values.nunique()
    if values.dtype.kind == "f" and n_classes > MAX_NUMERIC_CLASSES:
        raise Refusal(
            f"The target {name!r} has {n_classes:,} distinct numbers, so it looks continuous. If "
            "they are classes, name it in --categories."
        )
    limits.at_most(limits.MAX_CLASSES, n_classes, f"classes in {name!r}", "Merge some.")
    require_classes(np.asarray(train.unique()), f"The target {name!r}")
    return values.astype("Int64" if values.dtype.kind == "f" else object)


def bands(values: pd.Series, notes: list[str]) -> Any:
    """Return a column as groups. Many numbers or dates are cut into quarters."""
    if values.dtype.kind not in "fM":
        what = f"groups in {values.name!r}"
        limits.at_most(MAX_VALUES, values.nunique(), what, "Merge some, or leave it out of --by.")
    if values.dtype.kind not in "fM" or values.nunique() <= MAX_NUMERIC_GROUPS:
        return values.array
    notes.append(f"Groups of {values.name!r} are its quarters, as nearly as ties allow.")
    edges = values.quantile([0.25, 0.5, 0.75], interpolation="lower").unique()
    band = pd.Series(np.searchsorted(edges, values), values.index).where(values.notna())
    ranges = values.groupby(band).agg(["min", "max"])
    style = ".10g" if values.dtype.kind == "f" else "%Y-%m-%d %H:%M"
    names = [
        f"{low:{style}} to {high:{style}}".replace(" 00:00", "")
        for low, high in ranges.to_numpy(object)
    ]
    return pd.Categorical(band, ranges.index).rename_categories(names)


def _some(names: list[str], total: int | None = None, limit: int | None = 5) -> str:
    shown = names[:limit]
    rest = (total or len(names)) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest > 0 else "")
