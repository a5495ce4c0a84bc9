"""An update's columns of outcomes and predictions: their scale, spelling and classes."""

from typing import Any

import pandas as pd

from stability.checks.labels import spelling
from stability.cli import limits
from stability.cli.limits import Refusal, find_class
from stability.cli.reading.columns import ColumnReader, all_whole
from stability.kinds import Label


def on_a_scale_of_one(column: pd.Series, reader: ColumnReader) -> pd.Series:
    """Divide scores that are written with a percent sign by 100."""
    if column.dtype.kind != "f" or column.name not in reader.text_columns:
        return column
    written = pd.Series(reader.written(column.name), column.index)
    has_sign = written.str.contains("%", regex=False).astype(bool)
    if not has_sign.any():
        return column
    lacks_sign = ~has_sign & (column != 0)
    if lacks_sign.any():
        raise Refusal(
            f"{reader.where(lacks_sign.argmax())}: {column.name!r} has no percent sign, but other "
            "lines have one. Write all its scores in one way."
        )
    reader.notes.append(f"Read {column.name!r} as percentages.")
    return (column / 100).round(15)  # so that 14.1% equals a threshold of 0.141


def as_arguments(
    columns: dict[str, pd.Series],
    models: dict[str, Any],
    reader: ColumnReader,
    *,
    positive: str | None,
    has_rule: bool,
) -> dict[str, Any]:
    """Return those columns in one spelling, with the positive class and any declared classes."""
    # Each class, by its key, as a model spells it or else as it is first seen.
    spellings: dict[str, Any] = {}
    for model in models.values():
        spellings |= {spelling(label): label for label in getattr(model, "classes_", ())}
    declared = [role for role in columns if role != "y" and columns[role].name in reader.categories]
    arguments = {
        role: _respelt(column, spellings, are_classes=role in {"y", *declared})
        for role, column in columns.items()
    }
    limits.at_most(limits.MAX_CLASSES, len(spellings), "classes", "Merge some.")
    if not (spellings or has_rule) and any(side.dtype == int for side in arguments.values()):
        raise Refusal(
            "The predictions are whole numbers, which may be scores or classes. Pass --top to rank "
            "by them, or name them in --categories."
        )

    classes = [spellings[key] for key in sorted(spellings)]
    if declared or _case_changes_their_order(classes):
        arguments["classes"] = classes
    if positive:
        arguments["positive"] = _positive_class(positive, spellings)
    return arguments


def _case_changes_their_order(classes: list[Any]) -> bool:
    """Say whether Python would sort two words otherwise. The commands ignore case."""
    return len(classes) == 2 and isinstance(classes[0], str) and classes != sorted(classes)


def _positive_class(asked: str, spellings: dict[str, Label]) -> Label:
    if not spellings:  # there are only scores
        return {"0": 0, "1": 1}.get(spelling(asked), asked)
    if spelling(asked) in spellings:
        return spellings[spelling(asked)]
    return find_class(asked, spellings.values())


def _respelt(column: pd.Series, spellings: dict[str, Any], are_classes: bool) -> pd.Series:
    """Spell each label as it was first seen, in a model or another column."""
    if column.dtype.kind == "f":
        if not all_whole(column):
            return column
        column = column.astype("Int64")
        if not are_classes and not _could_be_labels(column, spellings):
            return column.astype(int)  # `audit_update` tells what they are, or refuses them
    labels = column.dropna().unique().tolist()
    found = {label: spellings.setdefault(spelling(label), label) for label in labels}
    return column.astype(object).map(found)


def _could_be_labels(numbers: pd.Series, spellings: dict[str, Any]) -> bool:
    keys = {str(number) for number in numbers.unique()}
    return keys <= (spellings.keys() or {"0", "1"})
