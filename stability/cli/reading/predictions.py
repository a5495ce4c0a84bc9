"""An update's columns of outcomes and predictions: their scale, spelling and classes."""

from typing import Any

import pandas as pd

from stability.cli import limits
from stability.cli.limits import Refusal, find_class, folded
from stability.cli.reading.columns import ColumnReader, all_whole

#: Programs write the same two classes in either way.
SYNONYMS = {"false": "0", "true": "1"}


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
    spellings: dict[str, Any] = {}
    for model in models.values():
        spellings |= {_key(label): label for label in getattr(model, "classes_", ())}
    declared = [side for side in ("old", "new") if side in columns]
    declared = [side for side in declared if columns[side].name in reader.categories]
    found = {}
    for role, column in columns.items():
        found[role] = _respelt(column, spellings, are_classes=role == "y" or role in declared)
    limits.at_most(limits.MAX_CLASSES, len(spellings), "classes", "Merge some.")

    if not (spellings or has_rule) and any(side.dtype == int for side in found.values()):
        raise Refusal(
            "The predictions are whole numbers, which may be scores or classes. Pass --top to rank "
            "by them, or name them in --categories."
        )
    # The order ignores case, as in the other commands.
    classes = [spellings[key] for key in sorted(spellings)]
    are_words = len(classes) == 2 and isinstance(classes[0], str)
    if declared or (are_words and classes != sorted(classes)):
        found["classes"] = classes
    if positive and not spellings:
        found["positive"] = {"0": 0, "1": 1}.get(_key(positive), positive)
    elif positive:
        named = {str(label): label for label in spellings.values()}
        found["positive"] = find_class(str(spellings.get(_key(positive), positive)), named)
    return found


def _key(label: Any) -> str:
    key = folded(str(label))
    return SYNONYMS.get(key, key)


def _respelt(column: pd.Series, spellings: dict[str, Any], are_classes: bool) -> pd.Series:
    """Spell each label as it was first seen, in a model or another column."""
    if column.dtype.kind == "f":
        if not all_whole(column):
            return column
        column = column.astype("Int64")
        if not are_classes and not _could_be_labels(column, spellings):
            return column.astype(int)  # `audit_update` tells what they are, or refuses them
    labels = column.dropna().unique().tolist()
    found = {label: spellings.setdefault(_key(label), label) for label in labels}
    return column.astype(object).map(found)


def _could_be_labels(numbers: pd.Series, spellings: dict[str, Any]) -> bool:
    keys = {str(number) for number in numbers.unique()}
    return keys <= (spellings.keys() or {"0", "1"})
