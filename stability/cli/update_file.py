"""From the options of ``stability update`` to the arguments of `audit_update`."""

import re
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stability.cli import fitted_models, model_choice
from stability.cli.limits import MAX_CLASSES, Refusal, find, find_class, folded
from stability.cli.reading import files
from stability.cli.reading.bands import bands
from stability.cli.reading.columns import ColumnReader, ReadingOptions, all_whole
from stability.cli.reading.grid import Grid
from stability.cli.reading.suspects import require_no_totals
from stability.cli.reading.untidied import untidied
from stability.results.page import Origin

MODEL = re.compile(r"[\w.]+:\w+")


class UpdateFile(NamedTuple):
    """What the file gave."""

    arguments: dict[str, Any]
    #: The columns that help to recognise a row.
    known: pd.DataFrame
    origin: Origin


class Roles(NamedTuple):
    """What the options name: models, and columns as the header spells them."""

    #: Each of "old" and "new" is in one of these two. "y" may be in the second.
    models: dict[str, Any]
    labelled: dict[str, str]
    by: list[str]
    groups: str | None

    @property
    def on_every_row(self) -> list[str]:
        """The columns that may have no hole."""
        return [*self.labelled.values(), *filter(None, [self.groups])]


def read(options: Namespace) -> UpdateFile:
    """Read the file, and load any model."""
    how = ReadingOptions(**{name: getattr(options, name) for name in ReadingOptions._fields})
    grid = files.read(
        options.file,
        _name_in_header(options),
        sheet=how.sheet,
        encoding=how.encoding,
        verbatim=[*how.categories, options.groups or ""],
    )
    roles = _roles(options, grid)
    reader = ColumnReader([grid], [options.file], how)
    for name in dict.fromkeys([*roles.on_every_row, *roles.by]):
        reader.add(name, as_text=name == roles.groups)
    frame = _checked_rows(reader.frame(), roles, options, reader.notes)

    arguments = _labels(frame, roles, options.positive)
    if roles.models:
        dropped = [find(name, grid.columns, "column") for name in options.drop]
        hidden = [*roles.on_every_row, *dropped, *grid.index]
        features = untidied(grid, how).loc[frame.index]
        arguments |= fitted_models.with_their_columns(roles.models, features, hidden)
    banded = {name: bands(frame[name], reader.notes) for name in roles.by}
    attributes = pd.DataFrame(banded, frame.index)
    if roles.by:
        arguments["sensitive_features"] = attributes
    if roles.groups:
        arguments["groups"] = frame[roles.groups]
    origin = Origin(
        command=options.line,
        file=files.name_of(options.file),
        target=options.target,
        model=None,
        reading=reader.notes,
        checksums=[grid.checksum],
    )
    return UpdateFile(arguments, attributes, origin)


def _name_in_header(options: Namespace) -> str:
    columns = [name for name in (options.old, options.new) if not MODEL.fullmatch(name)]
    return next(filter(None, [options.target, *columns, *options.by]), "")


def _roles(options: Namespace, grid: Grid) -> Roles:
    def column(name: str) -> str:
        return find(name, grid.columns, "column")

    models = {}
    labelled = {"y": column(options.target)} if options.target else {}
    for side, name in {"old": options.old, "new": options.new}.items():
        if MODEL.fullmatch(name) and name not in grid.columns:
            models[side] = model_choice.load_fitted(name, f"--{side}")
        else:
            labelled[side] = column(name)
    by = [column(name) for name in options.by]
    return Roles(models, labelled, by, groups=options.groups and column(options.groups))


def _checked_rows(
    frame: pd.DataFrame, roles: Roles, options: Namespace, notes: list[str]
) -> pd.DataFrame:
    """Leave out the rows with no outcome, and refuse any other hole."""
    if target := roles.labelled.get("y"):
        unlabelled = frame[target].isna()
        if unlabelled.all():
            raise Refusal(f"No row has a value for {target!r}. Leave out --target.")
        if unlabelled.any():
            notes.append(f"Left out {unlabelled.sum():,} row(s) with no {target!r}.")
        frame = frame[~unlabelled]
        require_no_totals(frame, np.ones(len(frame), bool), target, files.name_of(options.file))
    for name in roles.on_every_row:
        absent = frame[name].isna()
        if absent.any():
            raise Refusal(f"{options.file}, line {absent.idxmax()}: {name!r} is missing.")
    return frame


def _labels(frame: pd.DataFrame, roles: Roles, positive: str | None) -> dict[str, Any]:
    """Return the columns of outcomes and predictions, in one spelling, and the positive class."""
    spellings: dict[str, Any] = {}
    for model in roles.models.values():
        spellings |= {folded(str(label)): label for label in getattr(model, "classes_", ())}
    found = {role: _respelt(frame[name], spellings) for role, name in roles.labelled.items()}
    if positive:
        classes = {str(label): label for label in spellings.values()} or {"0": 0, "1": 1}
        found["positive"] = find_class(positive, classes)
    elif len(spellings) == 2 and isinstance(second := spellings[max(spellings)], str):
        found["positive"] = second  # as in the other commands, whose order ignores case
    return found


def _respelt(column: pd.Series, spellings: dict[str, Any]) -> pd.Series:
    """Spell each label as it was first seen, in a model or another column."""
    if column.dtype.kind == "f":
        if not all_whole(column) or column.nunique() > MAX_CLASSES:
            return column
        column = column.astype(int)
    found = {label: spellings.setdefault(folded(str(label)), label) for label in column.unique()}
    return column.astype(object).map(found)
