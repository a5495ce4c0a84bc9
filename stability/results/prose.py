"""What the results' texts share. Rates are printed in points."""

import re
import textwrap
from typing import Any, NamedTuple

import pandas as pd

#: Churn that is surely below this needs no remedy.
NEGLIGIBLE = 0.01
#: What a terminal obeys rather than shows: C0, DEL, C1, line separators and changes of direction.
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class View(NamedTuple):
    """What a result shows of itself."""

    #: A sentence or two.
    finding: str
    #: What to do next, for a reader who has not seen the book.
    advice: str
    details: str
    tables: list[pd.DataFrame]
    #: What the intervals cover, and what they hold fixed.
    scope: str

    def paragraphs(self, warnings: tuple[str, ...]) -> list[str]:
        """Return all that stands before the tables."""
        cautions = [f"Warning: {text}" for text in warnings]
        texts = [self.finding, *cautions, self.advice, self.details]
        return [printable(text) for text in texts if text]

    def as_text(self, warnings: tuple[str, ...]) -> str:
        """Lay it out for a terminal."""
        paragraphs = [wrap(text) for text in self.paragraphs(warnings)]
        tables = [table_as_text(table) for table in self.tables]
        return "\n\n".join([*paragraphs, *tables, wrap(self.scope)])

    def in_brief(self, warnings: tuple[str, ...]) -> str:
        """Do the same with only the last table, which the summary leads up to."""
        return self._replace(tables=self.tables[-1:]).as_text(warnings)


def paragraph(*sentences: str | None) -> str:
    """Join the sentences that there are."""
    return " ".join(filter(None, sentences))


def with_interval(row: pd.Series, sign: str = "+", digits: int = 1, unit: str = "") -> str:
    """Write a change in points, with its interval."""
    value, low, high = (points(each, sign, digits) for each in (row.value, row.low, row.high))
    return value if value == "undefined" else f"{value}{unit} ({low} to {high})"


def rate(row: pd.Series, label: str = "") -> str:
    """Write a rate with its interval."""
    return f"{row['value']:.1%} ({label}{row['low']:.1%} to {row['high']:.1%})"


def points(value: float, sign: str = "", digits: int = 1) -> str:
    """Write a fraction in points. A ``sign`` of "+" shows that of a rise too."""
    if pd.isna(value):
        return "undefined"
    return f"{100 * value:{sign}z.{digits}f}"


def is_vague(low: float, high: float) -> bool:
    """Say whether an interval is so wide that to print it would only mislead."""
    return high - low > 1


def in_points(table: pd.DataFrame) -> pd.DataFrame:
    """Write a table of fractions in points, and say so in its corner."""
    text = table.map(points)
    vague = is_vague(table["low"], table["high"])
    text.loc[vague] = ""
    text.loc[vague, text.columns[0]] = "cannot tell"
    return text.rename_axis(index=None, columns=f"{table.index.name}, in points")


def wrap(text: str) -> str:
    """Break a paragraph into a terminal's lines."""
    return textwrap.fill(printable(text), width=88, break_long_words=False, break_on_hyphens=False)


def printable(text: str) -> str:
    """Spell out control characters, line breaks included, as Python's ``repr`` does."""
    return CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def printable_lines(text: str) -> str:
    """Do the same to text that is already laid out in lines."""
    return "\n".join(map(printable, text.split("\n")))


def table_as_text(table: pd.DataFrame) -> str:
    """Lay a table out. Its text is made printable first, so that the columns stay aligned."""
    shown = table.map(_printable_cell)
    shown = shown.rename(index=_printable_cell, columns=_printable_cell)
    shown = shown.rename_axis(index=_printable_cell, columns=_printable_cell)
    return shown.to_string()


def _printable_cell(cell: object) -> Any:
    return printable(cell) if isinstance(cell, str) else cell
