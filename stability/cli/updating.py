"""``stability update``: from its options to `audit_update`, and through the gate."""

import re
import shlex
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

import stability
from stability.asking.parts import describe
from stability.cli import model_choice, outputs
from stability.cli.limits import Refusal, find
from stability.cli.options import GATE_FAILED, WrongArguments
from stability.cli.outputs import Output
from stability.cli.reading import predictions, suspects
from stability.cli.reading.bands import could_be_codes, in_bands
from stability.cli.reading.columns import ColumnReader
from stability.cli.reading.files import ReadingOptions
from stability.cli.reading.for_fitted_models import as_pandas_reads, with_their_columns
from stability.inference.update.checks import require_limitable

MODEL = re.compile(r"[\w.]+:\w+")
#: The limits that have an option of their own, and the other options that each needs.
NEEDS = {
    "max_flips": [],
    "max_negative_flips": ["target"],
    "max_accuracy_loss": ["target"],
    "max_group_flips": ["by"],
    "max_group_negative_flips": ["by", "target"],
    "max_group_accuracy_loss": ["by", "target"],
    "max_class_loss": [],
}


def update(options: Namespace) -> Output:
    """Run ``stability update``."""
    limits = _limits(options)
    threshold = options.threshold
    if options.new_threshold:
        if not threshold:
            raise WrongArguments("--new-threshold needs --threshold, for the old model")
        threshold = (threshold, options.new_threshold)
    outputs.check(options, inputs=[options.file])

    how = ReadingOptions(**{name: getattr(options, name) for name in ReadingOptions._fields})
    reader = ColumnReader([options.file], _name_in_header(options), how)
    models, labelled = _models_and_columns(options, reader)
    limits_groups = options.group_limit or any("by" in NEEDS.get(name, ()) for name in limits)
    arguments = _arguments(options, reader, models, labelled, limits_groups)
    origin = outputs.origin_of(options, reader, target=options.target)
    known = None
    if options.rows:
        known = pd.concat([_identifiers(reader), arguments["sensitive_features"]], axis=1)

    result = outputs.ask_quietly(
        reader.notes, stability.audit_update, **arguments, threshold=threshold, top=options.top
    )
    named = {"old": options.old, "new": options.new, "checksums": origin.checksums}
    described = {f"{side}_model": describe(model) for side, model in models.items()}
    result = replace(result, settings=result.settings | named | described)
    if not limits:
        return Output(result, origin, known=known)
    gate = result.gate(**limits, strict=options.strict)
    verdict = {name: getattr(gate, name) for name in ("passed", "conclusive", "summary")}
    return Output(
        gate._judged,
        origin,
        for_json={"gate": verdict | {"checks": gate.checks.to_dict("records")}},
        known=known,
        closing=f"\n\n{gate._as_text()}",
        status=0 if gate else GATE_FAILED,
    )


def _limits(options: Namespace) -> dict[str, Any]:
    """Return the keywords of the gate, having refused any that the other options rule out."""
    given = vars(options)
    limits = {name: given[name] for name in NEEDS if given[name] is not None}
    for name in limits:
        for needed in NEEDS[name]:
            if not given[needed]:
                raise WrongArguments(f"--{name.replace('_', '-')} needs --{needed}")
    if options.group_limit and not options.by:
        raise WrongArguments("--group-limit needs --by")
    for keyword, pairs in {"limits": options.limit, "group_limits": options.group_limit}.items():
        for metric, allowed in pairs:
            try:
                require_limitable(metric)
            except ValueError as error:
                raise WrongArguments(str(error)) from None
            if limits.setdefault(keyword, {}).setdefault(metric, allowed) != allowed:
                raise WrongArguments(f"{metric} is given two limits")
    if options.strict and not limits:
        raise WrongArguments("--strict needs a limit, such as --max-flips")
    return limits


def _name_in_header(options: Namespace) -> str:
    columns = [name for name in (options.old, options.new) if not MODEL.fullmatch(name)]
    return next(filter(None, [options.target, *columns, *options.by]), "")


def _models_and_columns(
    options: Namespace, reader: ColumnReader
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return "old" and "new", each as a model or else as a column's name, and "y" as the latter."""
    models = {}
    labelled = {"y": reader.find(options.target)} if options.target else {}
    for side, name in {"old": options.old, "new": options.new}.items():
        if MODEL.fullmatch(name) and name not in reader.first.columns:
            models[side] = model_choice.load(name, f"--{side}")
        else:
            labelled[side] = reader.find(name)
    if options.old == options.new or len(set(labelled.values())) < len(labelled):
        raise Refusal("--old, --new and --target must each name something else.")
    return models, labelled


def _arguments(
    options: Namespace,
    reader: ColumnReader,
    models: dict[str, Any],
    labelled: dict[str, str],
    limits_groups: bool,
) -> dict[str, Any]:
    """Return the data for `audit_update`. Under a limit on groups, no band may be a guess."""
    groups = reader.groups
    by = reader.find_all(options.by)
    named = [*labelled.values(), *filter(None, [groups])]
    for name in dict.fromkeys([*named, *by]):
        reader.add(name, as_text=name == groups)
    frame = reader.frame()

    _require_whole_rows(frame, reader, labelled, options.file)
    if not (groups or options.independent_rows):
        y = frame[labelled["y"]] if options.target else pd.Series(0, frame.index)
        _require_no_unit(reader, y, named)
    if limits_groups:
        quantities = [find(name, by, "--by column") for name in options.quarters]
        _require_no_codes(frame[by].drop(columns=quantities))

    columns = {role: frame[name] for role, name in labelled.items()}
    for role, column in columns.items():
        if role != "y":
            columns[role] = predictions.on_a_scale_of_one(column, reader)
    has_rule = bool(options.threshold or options.top)
    arguments = predictions.as_arguments(
        columns, models, reader, positive=options.positive, has_rule=has_rule
    )
    if models:
        hidden = [*named, *reader.find_all(options.drop), *reader.first.index]
        features = as_pandas_reads(reader.first, reader.options)
        arguments |= with_their_columns(models, features, hidden)
    units = frame.get(groups)
    attributes = in_bands(frame[by], units, reader.notes) if by else None
    return arguments | {"groups": units, "sensitive_features": attributes}


def _require_whole_rows(
    frame: pd.DataFrame, reader: ColumnReader, labelled: dict[str, str], file: Path
) -> None:
    """Refuse a row of totals, and a hole in anything but the outcomes."""
    target = labelled.get("y")
    if target and frame[target].isna().all():
        raise Refusal(f"No row has a value for {target!r}. Leave out --target.")
    last_row = [column.iloc[-1] for column in reader.first.columns.values()]
    for name in labelled.values():
        suspects.require_no_totals(frame[name], last_row, reader.first.name)
    for name in filter(None, [*labelled.values(), reader.groups]):
        absent = frame[name].isna()
        if name != target and absent.any():
            raise Refusal(f"{file}, line {absent.idxmax()}: {name!r} is missing.")


def _require_no_unit(reader: ColumnReader, y: pd.Series, named: list[str]) -> None:
    """Look for units as an audit does, with every column but the outcomes as a feature."""
    cells = {name: reader.unread(name) for name in reader.first.columns if name != y.name}
    others = {name: cells[name] for name in cells if name not in named}
    suspects.require_no_unit(suspects.seeming_unit(others, pd.DataFrame(cells), y))


def _require_no_codes(attributes: pd.DataFrame) -> None:
    for name, column in attributes.items():
        if could_be_codes(column):
            raise Refusal(
                f"{name!r} has {column.nunique():,} whole numbers, which may be codes or a "
                f"quantity. Pass --categories {shlex.quote(name)} to hold each to the limit, or "
                f"--quarters {shlex.quote(name)} to hold each quarter to it."
            )


def _identifiers(reader: ColumnReader) -> pd.DataFrame:
    """Return the columns that name the rows, as the file has them."""
    grid = reader.first
    names = [*grid.index, *filter(None, [reader.groups])]
    for header, column in grid.as_pandas_reads([], ".").items():
        name = " ".join(str(header).split())
        if name in grid.columns and name not in reader.values and suspects.identifies(column):
            names.append(name)
    for name in names:
        reader.add(name, as_text=True)
    return pd.DataFrame({name: reader.values[name] for name in names}, reader.lines)
