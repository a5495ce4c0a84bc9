"""From one column of text to numbers, dates or categories."""

import re
import unicodedata
from collections.abc import Callable, Set
from typing import NoReturn

import numpy as np
import pandas as pd

from stability.checks.privacy import Note
from stability.cli.limits import Refusal
from stability.cli.reading import spellings

#: These may name a category, and so are missing only among numbers or dates.
MISSING_QUANTITY = {"none", "missing", "unknown", "inf", "-inf", "#div/0!", "#value!", "#num!"}
#: With more distinct numbers or dates than this, a column that is mostly such is meant as such.
FEW_VALUES = 20
MOSTLY = 0.5
PARSERS = {"number": spellings.numbers, "date": spellings.dates}


class TextColumn:
    """One column's distinct spellings, and every way in which all of them can be read.

    Each spelling is parsed once, however many rows have it. ``where`` names a row's file and line.
    """

    def __init__(
        self, name: str, cells: pd.Series, missing: Set[str], where: Callable[[int], str]
    ) -> None:
        self.name = name
        self.where = where
        #: For each row, the number of its spelling.
        self.codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        written = distinct.tolist()
        if distinct.hasnans:
            written = ["" if pd.isna(cell) else cell for cell in written]
        if "+" in written:  # then a dash is a sign, or a result
            missing = missing - {"-"}
        #: For each spelling, its tidied text or None, and how many rows have it.
        self.texts = pd.Series(_tidied(written, missing), dtype=object)
        self.counts = pd.Series(np.bincount(self.codes))
        blanks = self.texts.index[self.texts.isna()]
        self.n_dashes = sum(self.counts[k] for k in blanks if written[k].strip() == "-")

        # What `interpret` finds.
        self.kind = "text"
        #: The rows' values under each convention that fits them all, such as "." or "dmy".
        self.readings: dict[str, np.ndarray] = {}
        self.note = ""

    def interpret(self, may_be_numbers: bool = True) -> None:
        """Find out whether the column holds numbers or dates."""
        # A glance spares a long column of names the full attempt.
        glance = _quantities(self.texts[:100])[:50]
        for kind, parse in PARSERS.items():
            if glance.empty or not any(values.notna().any() for values in parse(glance).values()):
                continue
            if kind == "number" and not may_be_numbers:
                self.note = f"Read {self.name!r} as categories, since the file stores it as text."
                return
            texts = _quantities(self.texts)
            parsed = parse(texts)
            for convention, values in parsed.items():
                if values.notna().all():
                    by_spelling = values.reindex(self.texts.index).to_numpy()
                    self.readings[convention] = by_spelling[self.codes]
            if self.readings:
                self.kind = kind
                self._note_assumptions(texts)
                return
            self._report_misfit(kind, parsed)

    def _note_assumptions(self, texts: pd.Series) -> None:
        if self.kind == "date" and any(map(re.compile(spellings.SHORT_YEAR).match, texts)):
            dates = pd.Series(next(iter(self.readings.values())))
            self.note = Note(
                f"Took the last two digits of dates in {self.name!r} as years, from ",
                [dates.min().year],
                " to ",
                [dates.max().year],
                ".",
            )
        if self.kind == "number" and self.n_dashes:
            self.note = (
                f"In {self.name!r}, took {self.n_dashes:,} lone dash(es) as missing. If "
                "they are a spreadsheet's zeros, pass --not-missing -"
            )

    def _report_misfit(self, kind: str, parsed: dict[str, pd.Series]) -> None:
        """If most cells are numbers or dates, point at one that is not."""
        fits = pd.DataFrame(parsed).notna()  # spellings × conventions
        if np.average(fits.any(axis=1), weights=self.counts[fits.index]) <= MOSTLY:
            return
        best = fits[fits.sum().idxmax()]
        misfit = best.idxmin()
        if best.sum() > FEW_VALUES:
            remedies = "Mend it, or use --missing, --categories or --drop."
            self.refuse(misfit, f"is not a {kind} like the rest. {remedies}")
        self.note = Note(
            f"Read {self.name!r} as categories, though most cells are {kind}s, since it holds ",
            [self.texts[misfit]],
            ". --missing can mark that as missing.",
        )

    def first_ambiguous(self) -> int | None:
        """Return the first spelling on which two readings differ, if there is one."""
        first, second = self.readings.values()
        differs = (first != second) & pd.notna(first)
        return self.codes[differs.argmax()] if differs.any() else None

    def refuse(self, spelling: int, why: str) -> NoReturn:
        """Stop, pointing at the first cell with one of the spellings."""
        place = self.where(int(np.argmax(self.codes == spelling)))
        raise Refusal(f"{place}, column {self.name!r}: {self.texts[spelling]!r} {why}")

    def as_text(self) -> pd.Categorical:
        """Return the cells as they are written, but for stray spaces."""
        return pd.Categorical(self.texts)[self.codes]

    def as_categories(self, notes: list[str]) -> pd.Categorical:
        """Merge spellings that differ in case into the commonest, with a note if any do."""
        present = self.texts.dropna()
        caseless = np.array([text.casefold() for text in present.tolist()], dtype=object)
        categories, distinct = pd.factorize(caseless, sort=True)
        spelt = pd.DataFrame(
            {"category": categories, "text": present, "count": self.counts[present.index]}
        )
        if len(distinct) < len(spelt):  # tidying may have made two spellings one
            spelt = spelt.groupby(["category", "text"], as_index=False).sum()
        n_merged = len(spelt) - len(distinct)
        if n_merged:
            notes.append(f"In {self.name!r}, merged {n_merged} spelling(s) that differ in case.")
        commonest_first = spelt.sort_values(["category", "count"], ascending=[True, False])
        names = commonest_first.drop_duplicates("category")["text"]
        by_spelling = np.full(len(self.texts), -1)
        by_spelling[present.index] = categories
        return pd.Categorical.from_codes(by_spelling[self.codes], names.tolist())


def _tidied(texts: list[str], missing: Set[str]) -> list[str | None]:
    """Write accents and spaces in one way, and put None for what is missing."""
    composed = (unicodedata.normalize("NFC", text) for text in texts)
    spaced = (" ".join(text.split()) for text in composed)
    return [None if text.lower() in missing else text or None for text in spaced]


def _quantities(texts: pd.Series) -> pd.Series:
    """Keep the texts that a column of numbers or dates would have to explain."""
    is_present = [bool(text) and text.lower() not in MISSING_QUANTITY for text in texts.tolist()]
    return texts[np.array(is_present, dtype=bool)]
