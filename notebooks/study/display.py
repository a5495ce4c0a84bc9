"""Computed values as the book prints them: in sentences, and in tables."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

UNDEFINED = "—"
MAX_DIGITS = 5
#: As `bounded` writes one. On a phone it goes under its value, and may break after "to".
INTERVAL = re.compile("(\\([^ ]+\u00a0to)\u00a0([^ ]+\\))")


class Text(str):
    """A string that a notebook shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def number(value: float, digits: int = 1, *, sign: bool = False) -> Text:
    """Format a number with a true minus sign, and never as −0.0."""
    if np.isnan(value):
        return Text(UNDEFINED)
    plus = "+" if sign and round(value, digits) != 0 else ""
    return Text(f"{value:{plus}z,.{digits}f}".replace("-", "−"))


def show(estimate: Sequence[float], digits: int = 1, *, sign: bool = False) -> Text:
    """Format a (value, standard error) pair. The error gets more digits if it would print as 0."""
    value, se = estimate
    if np.isnan(value) or np.isnan(se):
        return number(value, digits, sign=sign)
    while 0 < se < 0.5 * 10**-digits and digits < MAX_DIGITS:
        digits += 1
    return Text(f"{number(value, digits, sign=sign)}\u00a0±\u00a0{se:.{digits}f}")


def bounded(
    interval: Sequence[float], digits: int = 1, *, sign: bool = False, unit: str = ""
) -> Text:
    """Format a value and the ends of its interval."""
    value, low, high = (number(each, digits, sign=sign) for each in interval)
    return Text(f"{value}{unit} ({low}\u00a0to\u00a0{high})")


def span(values: Iterable[float], digits: int = 1, *, sign: bool = False) -> Text:
    """Format the range of some values."""
    ordered = np.sort(list(values))
    low = number(ordered[0], digits, sign=sign)
    high = number(ordered[-1], digits, sign=sign)
    return low if low == high else Text(f"{low} to {high}")


def listing(names: Iterable[str]) -> Text:
    """Join names as a sentence does."""
    *others, last = list(names) or ["none"]
    return Text(f"{', '.join(others)} and {last}" if others else last)


@dataclass(frozen=True)
class Beside:
    """A table cell with our value, and the published one under it."""

    ours: str
    published: str

    def __str__(self) -> str:
        return f"{self.ours} [{self.published}]"


class Table:
    """A captioned table from ``{row: {column: cell}}``. ``words`` names its columns of prose."""

    def __init__(
        self,
        rows: Mapping[Any, Mapping[str, Any]],
        caption: str,
        *,
        corner: str = "",
        words: Sequence[str] = (),
    ) -> None:
        self.cells = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object).fillna("")
        self.caption = caption
        self.corner = corner
        self.words = words

    def __repr__(self) -> str:
        return self.cells.map(str).to_string()

    def _repr_html_(self) -> str:
        def cell(tag: str, content: Any, is_words: bool) -> str:
            if isinstance(content, Beside):
                # The break and the italics keep the two apart in a notebook, which lacks our CSS.
                published = f'<br><em class="published">{escape(content.published)}</em>'
                return f"<{tag}>{escape(content.ours)}{published}</{tag}>"
            style = ' class="words"' if is_words else ""
            text = INTERVAL.sub(r'<span class="interval">\1 \2</span>', escape(str(content)))
            return f"<{tag}{style}>{text}</{tag}>"

        def row(tag: str, label: Any, contents: Iterable[tuple[Any, Any]]) -> str:
            cells = "".join(cell(tag, content, name in self.words) for name, content in contents)
            return f"<tr>{cell('th', label, True)}{cells}</tr>"

        head = row("th", self.corner, ((name, name) for name in self.cells))
        body = "".join(row("td", label, cells.items()) for label, cells in self.cells.iterrows())
        return (
            f'<p class="result-caption">{escape(self.caption)}</p><div class="result-table">'
            f"<table><thead>{head}</thead><tbody>{body}</tbody></table></div>"
        )


def beside_published(
    comparison: pd.DataFrame, caption: str, *, labels: Mapping[str, str], by_arm: bool = True
) -> Table:
    """Lay out cells from `published.compare`, with one column for each dataset.

    ``labels`` picks the quantities and words them. A row is an arm, a quantity, or both.
    """
    rows: dict[str, dict[str, Beside]] = {}
    for cell in comparison[comparison["quantity"].isin(labels)].itertuples():
        name = ": ".join(
            part for part in (cell.arm if by_arm else "", labels[cell.quantity]) if part
        )
        sign = cell.quantity.startswith("d_") or "_vs_" in cell.quantity or "gap" in cell.quantity
        digits = 2 if cell.quantity == "equivalent_q" else 1
        published = number(cell.value_reference, digits, sign=sign)
        if not np.isnan(cell.se_reference):
            published = Text(f"{published}\u00a0±\u00a0{cell.se_reference:.1f}")
        ours = show((cell.value, cell.se), digits, sign=sign)
        rows.setdefault(name, {})[cell.dataset] = Beside(ours, published)
    return Table(rows, caption)
