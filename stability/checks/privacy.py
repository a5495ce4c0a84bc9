"""The one rule for what a report may print: a value that at least ten people share.

A person is a unit if the rows have ``groups``, and otherwise a row. A group's name and figures go
by `are_enough`, and any other value from the data by `shown`.
"""

from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

FEWEST_PEOPLE = 10
WITHHELD = "(withheld)"


def count_people(units: np.ndarray) -> int:
    """Count the people behind some rows, from each row's unit."""
    return len(pd.unique(units))


def are_enough(people: Any) -> Any:
    """Say of a count of people, or of each in a column, whether what they share may be printed."""
    return people >= FEWEST_PEOPLE


def shared_classes(classes: np.ndarray, units: np.ndarray, *columns: np.ndarray | None) -> list:
    """Return the classes that enough people have, in any of some columns of positions."""
    given = [column for column in columns if column is not None]
    return [
        label
        for k, label in enumerate(classes.tolist())
        if any(are_enough(count_people(units[column == k])) for column in given)
    ]


def shown(value: object, shared: Collection[object]) -> object:
    """Return a value as a report prints it."""
    return value if value in shared else WITHHELD


def shown_classes(classes: np.ndarray, shared: Collection[object]) -> np.ndarray:
    """Do the same for every class."""
    return np.array([shown(label, shared) for label in classes.tolist()], dtype=object)


class Note(str):
    """A message that quotes the data. Its owner reads it whole, and a page may withhold values.

    Its parts are text, and lists of the values that it quotes.
    """

    parts: tuple[Sequence[Any], ...]

    def __new__(cls, *parts: Sequence[Any]) -> Self:
        """Join the parts, and keep them."""
        texts = [part if isinstance(part, str) else ", ".join(map(repr, part)) for part in parts]
        note = super().__new__(cls, "".join(texts))
        note.parts = parts
        return note


def parts_of(message: str) -> tuple[Sequence[Any], ...]:
    """Return any message's parts. One that is plain text quotes nothing."""
    return getattr(message, "parts", (message,))


def shown_message(message: str, shared: Collection[object]) -> str:
    """Return a message as a page prints it."""
    parts = [
        part if isinstance(part, str) else list(dict.fromkeys(shown(each, shared) for each in part))
        for part in parts_of(message)
    ]
    return Note(*parts)
