"""From the options of ``stability update`` to the arguments of `audit_update`."""

import re
import shlex
from argparse import Namespace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from stability.asking.parts import describe
from stability.cli import model_choice, outputs
from stability.cli.limits import Refusal, find
from stability.cli.reading import files, predictions, suspects
from stability.cli.reading.bands import bands, could_be_codes
from stability.cli.reading.columns import ColumnReader, ReadingOptions
from stability.cli.reading.for_fitted_models import as_pandas_reads, with_their_columns
from stability.cli.reading.grid import Grid
from stability.results.page import Origin

MODEL = re.compile(r"[\w.]+:\w+")


class UpdateFile(NamedTuple):
    """What the file gave."""

    arguments: dict[str, Any]
    #: The columns that help to recognise a row.
    known: pd.DataFrame
    origin: Origin
    #: Settings that give each model's class and parameters.
    described: dict[str, str]


class Roles(NamedTuple):
    """What the options name: models, and columns as the header spells them."""

    #: Each of "old" and "new" is in one of these two. "y" may be in the second.
    models: dict[str, Any]
    labelled: dict[str, str]
    by: list[str]
    groups: str | None

    @property
    def columns(self) -> list[str]:
        """The columns of outcomes, predictions and units."""
        return [*self.labelled.values(), *filter(None, [self.groups])]


def read(options: Namespace, limits_groups: bool) -> UpdateFile:
    """Read the file, and load any model. Under a limit on groups, no band may be a guess."""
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
    for name in dict.fromkeys([*roles.columns, *roles.by]):
        reader.add(name, as_text=name == roles.groups)
    frame = reader.frame()
    _require_whole_rows(frame, grid, roles, options)
    if not (roles.groups or options.independent_rows):
        suspects.require_no_unit(_seeming_unit(frame, reader, roles))
    if limits_groups:
        quantities = [find(name, roles.by, "--by column") for name in options.quarters]
        _require_no_codes(frame[[name for name in roles.by if name not in quantities]])

    columns = {role: frame[name] for role, name in roles.labelled.items()}
    for side in columns.keys() - {"y"}:
        columns[side] = predictions.on_a_scale_of_one(columns[side], reader)
    arguments = predictions.as_arguments(
        columns,
        roles.models,
        reader,
        positive=options.positive,
        has_rule=bool(options.threshold or options.top),
    )
    if roles.models:
        dropped = [find(name, grid.columns, "column") for name in options.drop]
        hidden = [*roles.columns, *dropped, *grid.index]
        features = as_pandas_reads(grid, how)
        arguments |= with_their_columns(roles.models, features, hidden)
    banded = {name: bands(frame[name], frame.get(roles.groups), reader.notes) for name in roles.by}
    attributes = pd.DataFrame(banded, frame.index)
    if roles.by:
        arguments["sensitive_features"] = attributes
    if roles.groups:
        arguments["groups"] = frame[roles.groups]
    origin = Origin(
        command=outputs.command_line(options, partial(reader.is_shared, groups=roles.groups)),
        file=files.name_of(options.file),
        target=options.target,
        model=None,
        reading=reader.notes,
        checksums=[grid.checksum],
    )
    known = attributes
    if options.rows:
        identifiers = _identifiers(grid, reader, roles).set_axis(frame.index)
        known = identifiers.join(attributes.drop(columns=identifiers.columns, errors="ignore"))
    described = {f"{side}_model": describe(model) for side, model in roles.models.items()}
    return UpdateFile(arguments, known, origin, described)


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
    if options.old == options.new or len(set(labelled.values())) < len(labelled):
        raise Refusal("--old, --new and --target must each name something else.")
    by = [column(name) for name in options.by]
    return Roles(models, labelled, by, groups=options.groups and column(options.groups))


def _require_whole_rows(frame: pd.DataFrame, grid: Grid, roles: Roles, options: Namespace) -> None:
    """Refuse a row of totals, and a hole in anything but the outcomes."""
    target = roles.labelled.get("y")
    if target and frame[target].isna().all():
        raise Refusal(f"No row has a value for {target!r}. Leave out --target.")
    last_row = [column.iloc[-1] for column in grid.columns.values()]
    for name in roles.labelled.values():
        suspects.require_no_totals(frame[name], last_row, files.name_of(options.file))
    for name in roles.columns:
        absent = frame[name].isna()
        if name != target and absent.any():
            raise Refusal(f"{options.file}, line {absent.idxmax()}: {name!r} is missing.")


def _seeming_unit(frame: pd.DataFrame, reader: ColumnReader, roles: Roles) -> str | None:
    """Look for units as an audit does, with every column but the outcomes as a feature."""
    target = roles.labelled.get("y")
    cells = {name: reader.unread(name) for name in reader.grids[0].columns if name != target}
    others = {name: cells[name] for name in cells if name not in roles.columns}
    y = frame[target] if target else pd.Series(0, frame.index)
    return suspects.seeming_unit(others, pd.DataFrame(cells), y)


def _require_no_codes(attributes: pd.DataFrame) -> None:
    for name, column in attributes.items():
        if could_be_codes(column):
            raise Refusal(
                f"{name!r} has {column.nunique():,} whole numbers, which may be codes or a "
                f"quantity. Pass --categories {shlex.quote(name)} to hold each to the limit, or "
                f"--quarters {shlex.quote(name)} to hold each quarter to it."
            )


def _identifiers(grid: Grid, reader: ColumnReader, roles: Roles) -> pd.DataFrame:
    """Return the columns that name the rows, as the file has them."""
    names = [*grid.index, *filter(None, [roles.groups])]
    for header, column in grid.as_pandas_reads([], ".").items():
        name = " ".join(str(header).split())
        kind = {"f": "number", "i": "number", "M": "date"}.get(column.dtype.kind, "text")
        if name in grid.columns and name not in reader.kinds and suspects.identifies(column, kind):
            names.append(name)
    for name in names:
        reader.add(name, as_text=True)
    return pd.DataFrame({name: reader.written(name) for name in names}, pd.Index(grid.lines))
