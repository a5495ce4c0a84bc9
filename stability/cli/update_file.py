"""From the options of ``stability update`` to the arguments of `audit_update`."""

import re
from argparse import Namespace
from typing import Any, NamedTuple

import pandas as pd

from stability.cli import fitted_models, model_choice
from stability.cli.limits import Refusal, find
from stability.cli.reading import files, predictions
from stability.cli.reading.bands import bands
from stability.cli.reading.columns import ColumnReader, ReadingOptions
from stability.cli.reading.grid import Grid
from stability.cli.reading.suspects import identifies, require_no_totals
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
    def columns(self) -> list[str]:
        """The columns of outcomes, predictions and units."""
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
    for name in dict.fromkeys([*roles.columns, *roles.by]):
        reader.add(name, as_text=name == roles.groups)
    frame = reader.frame()
    _require_whole_rows(frame, roles, options)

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
        features = untidied(grid, how)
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
    known = attributes
    if options.rows:
        identifiers = _identifiers(grid, reader, roles).set_axis(frame.index)
        known = identifiers.join(attributes.drop(columns=identifiers.columns, errors="ignore"))
    return UpdateFile(arguments, known, origin)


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


def _require_whole_rows(frame: pd.DataFrame, roles: Roles, options: Namespace) -> None:
    """Refuse a row of totals, and a hole in anything but the outcomes."""
    if target := roles.labelled.get("y"):
        has_outcome = frame[target].notna().to_numpy()
        if not has_outcome.any():
            raise Refusal(f"No row has a value for {target!r}. Leave out --target.")
        require_no_totals(frame, has_outcome, target, files.name_of(options.file))
    for name in roles.columns:
        absent = frame[name].isna()
        if name != target and absent.any():
            raise Refusal(f"{options.file}, line {absent.idxmax()}: {name!r} is missing.")


def _identifiers(grid: Grid, reader: ColumnReader, roles: Roles) -> pd.DataFrame:
    """Return the columns that name the rows, as the file has them."""
    names = [*grid.index, *filter(None, [roles.groups])]
    for header, column in grid.as_pandas_reads([], ".").items():
        name = " ".join(str(header).split())
        kind = {"f": "number", "i": "number", "M": "date"}.get(column.dtype.kind, "text")
        if name in grid.columns and name not in reader.kinds and identifies(column, kind):
            names.append(name)
    for name in names:
        reader.add(name, as_text=True)
    return pd.DataFrame({name: reader.written(name) for name in names}, pd.Index(grid.lines))
