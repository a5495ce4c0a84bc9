"""From the options of ``stability update`` to the arguments of `audit_update`."""

import re
from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from stability.asking.parts import comes_from, last_step
from stability.cli import model_choice
from stability.cli.limits import MAX_CLASSES, Refusal, find, find_class, folded
from stability.cli.reading import files, table
from stability.cli.reading.columns import ColumnReader, ReadingOptions, all_whole
from stability.cli.reading.suspects import require_no_totals
from stability.results.page import Origin

MODEL = re.compile(r"[\w.]+:\w+")


def read(options: Namespace) -> tuple[dict[str, Any], pd.DataFrame, Origin]:
    """Return the arguments, the columns that help to recognise a row, and where they came from."""
    named = {"old": options.old, "new": options.new}
    plain = [options.target, *(name for name in named.values() if not MODEL.fullmatch(name))]
    how = ReadingOptions(*(getattr(options, name) for name in ReadingOptions._fields))
    in_header, verbatim = (
        next(filter(None, [*plain, *options.by]), ""),
        [*how.categories, options.groups or ""],
    )
    grid = files.read(options.file, in_header, how.sheet, how.encoding, verbatim)
    names, typed = list(grid.columns), ColumnReader([grid], [options.file], how)
    column_named = partial(find, known=names, what="column")
    models = {
        side: model_choice.load_fitted(name, f"--{side}")
        for side, name in named.items()
        if MODEL.fullmatch(name) and name not in names
    }
    columns = {side: column_named(name) for side, name in named.items() if side not in models}
    columns |= {"y": column_named(options.target)} if options.target else {}
    by, groups = [*map(column_named, options.by)], options.groups and column_named(options.groups)
    hidden = [*columns.values(), groups, *map(column_named, options.drop)]
    wanted = {
        side: {k: column_named(k) for k in model.feature_names_in_}
        if hasattr(model, "feature_names_in_")
        else {name: name for name in names if name not in (*hidden, *grid.index)}
        for side, model in models.items()
    }

    needed = [*columns.values(), *by, *filter(None, [groups])]
    needed += [name for features in wanted.values() for name in features.values()]
    for name in dict.fromkeys(needed):
        typed.add(name, as_text=name == groups)
    frame, notes = typed.frame(), typed.notes
    if "y" in columns and (unlabelled := frame[columns["y"]].isna()).any():
        if unlabelled.all():
            raise Refusal(f"No row has a value for {columns['y']!r}. Leave out --target.")
        notes.append(f"Left out {unlabelled.sum():,} row(s) with no {columns['y']!r}.")
        frame = frame[~unlabelled]
    if "y" in columns:
        require_no_totals(
            frame, np.ones(len(frame), bool), columns["y"], files.name_of(options.file)
        )
    for name in [*columns.values(), *filter(None, [groups])]:
        if (absent := frame[name].isna()).any():
            raise Refusal(f"{options.file}, line {absent.idxmax()}: {name!r} is missing.")

    spellings = {folded(str(k)): k for m in models.values() for k in getattr(m, "classes_", ())}
    arguments = {
        side: _as_labels(frame[name], spellings) for side, name in reversed(columns.items())
    }
    if models:
        arguments |= {side: _fed(model, wanted[side]) for side, model in models.items()}
        arguments["X"] = frame
    labels = {folded(str(label)): label for label in spellings.values()}
    if options.positive:
        labels = {str(label): label for label in labels.values()} or {"0": 0, "1": 1}
        arguments["positive"] = find_class(options.positive, labels)
    elif len(labels) == 2:  # as in the other commands, whose order ignores case
        arguments["positive"] = (
            labels[max(labels)] if isinstance(labels[max(labels)], str) else None
        )
    attributes = pd.DataFrame({name: table.bands(frame[name], notes) for name in by}, frame.index)
    arguments |= {
        "sensitive_features": attributes if by else None,
        "groups": frame[groups] if groups else None,
    }
    file = files.name_of(options.file)
    return (
        arguments,
        attributes,
        Origin(options.line, file, options.target, None, notes, [grid.checksum]),
    )


def _as_labels(column: pd.Series, spellings: dict[str, Any]) -> pd.Series:
    """Spell each label as it was first seen, in a model or another column."""
    if column.dtype.kind == "f":
        if not all_whole(column) or column.nunique() > MAX_CLASSES:
            return column
        column = column.astype(int)
    found = {label: spellings.setdefault(folded(str(label)), label) for label in column.unique()}
    return column.astype(object).map(found)


def _fed(model: Any, columns: dict[Any, str]) -> Any:
    """Put a step before a fitted model that picks its columns, typed as pandas would read them."""
    last = last_step(model)
    wants_categories = last is model and any(
        comes_from(last, name) for name in ("lightgbm", "xgboost")
    )

    def features(frame: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            {key: _as_pandas_reads(frame[name], wants_categories) for key, name in columns.items()}
        )

    if not hasattr(model, "__sklearn_tags__"):
        return lambda frame: getattr(model, "predict", model)(features(frame))
    return make_pipeline(FunctionTransformer(features), model)


def _as_pandas_reads(column: pd.Series, keep_categories: bool) -> pd.Series:
    if column.dtype.kind == "f" and all_whole(column) and column.abs().lt(2**53).all():
        return column.astype(int)
    if column.dtype != "category":
        return column
    text = column.astype(column.cat.categories.dtype)
    if text.str.lower().isin(["true", "false"]).all():
        return text.str.lower() == "true"
    return column if keep_categories else text
