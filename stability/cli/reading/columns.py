"""From columns of text to numbers, dates or categories."""

import re
import unicodedata
from collections.abc import Callable, Sequence, Set
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from stability.cli.limits import Refusal, find, folded
from stability.cli.reading import spellings
from stability.cli.reading.files import name_of
from stability.cli.reading.grid import Grid

MISSING = {"?", "na", "n/a", "n.a.", "nan", "null", "<na>", "nat", "#n/a", "-", "--", "–", "—", "."}
#: These may name a category, and so are missing only among numbers or dates.
MISSING_QUANTITY = {"none", "missing", "unknown", "inf", "-inf", "#div/0!", "#value!", "#num!"}
#: With more distinct numbers or dates than this, a column that is mostly such is meant as such.
FEW_VALUES, MOSTLY = 20, 0.5
MANY_ROWS = 1000
CHOICES = {
    "number": "--decimal . or --decimal , to say which is the decimal mark",
    "date": "--dates dmy or --dates mdy to say whether the day comes first",
}
WORDING = {".": "decimal points", ",": "decimal commas", "dmy": "day first", "mdy": "month first"}


class ReadingOptions(NamedTuple):
    """The options that settle how a file is read."""

    categories: Sequence[str] = ()
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None


class Column:
    """One column's distinct spellings, and every way in which all of them can be read."""

    def __init__(
        self, name: str, cells: pd.Series, missing: Set[str], where: Callable[[int], str]
    ) -> None:
        self.name, self.where, self.remark = name, where, ""
        self.codes, found = pd.factorize(cells, use_na_sentinel=False)
        written = (
            ["" if pd.isna(cell) else cell for cell in found.tolist()]
            if found.hasnans
            else found.tolist()
        )
        if "+" in written:  # then a dash is a sign, or a result
            missing = missing - {"-"}
        self.texts = pd.Series(_tidied(written, missing), dtype=object)
        self.counts = pd.Series(np.bincount(self.codes))
        blanks = self.texts.index[self.texts.isna()]
        self.n_dashes = self.counts[[k for k in blanks if written[k].strip() == "-"]].sum()

    def readings(self, may_be_numbers: bool) -> tuple[str, dict[str, np.ndarray]]:
        """Return "number", "date" or "text", with the values under each convention that fits."""
        for kind, parse in {"number": spellings.numbers, "date": spellings.dates}.items():
            # A glance spares a long column of names the full attempt.
            first = _quantities(self.texts[:100])[:50]
            if first.empty or not any(v.notna().any() for v in parse(first).values()):
                continue
            if kind == "number" and not may_be_numbers:
                self.remark = f"Read {self.name!r} as categories, since the file stores it as text."
                break
            parsed = parse(texts := _quantities(self.texts))
            whole = {way: values for way, values in parsed.items() if values.notna().all()}
            if whole:
                if kind == "date" and any(map(re.compile(spellings.SHORT_YEAR).match, texts)):
                    years = next(iter(whole.values())).dt.year
                    self.remark = (
                        f"Took the last two digits of dates in {self.name!r} as years, from "
                        f"{years.min()} to {years.max()}."
                    )
                if kind == "number" and self.n_dashes:
                    self.remark = (
                        f"In {self.name!r}, took {self.n_dashes:,} lone dash(es) as missing. If "
                        "they are a spreadsheet's zeros, pass --not-missing -"
                    )
                by_row = {k: v.reindex(self.texts.index).to_numpy() for k, v in whole.items()}
                return kind, {way: values[self.codes] for way, values in by_row.items()}
            fits = max((values.notna() for values in parsed.values()), key=sum)
            either = pd.concat(parsed, axis=1).notna().any(axis=1)
            if np.average(either, weights=self.counts[texts.index]) > MOSTLY:
                if fits.sum() > FEW_VALUES:
                    remedies = "Mend it, or use --missing, --categories or --drop."
                    self.refuse(fits.idxmin(), f"is not a {kind} like the rest. {remedies}")
                self.remark = (
                    f"Read {self.name!r} as categories, though most cells are {kind}s, since it "
                    f"holds {texts[fits.idxmin()]!r}. --missing can mark that as missing."
                )
        return "text", {}

    def refuse(self, spelling: int, why: str) -> NoReturn:
        """Stop, pointing at the first cell with one of the spellings."""
        place = self.where(int(np.argmax(self.codes == spelling)))
        raise Refusal(f"{place}, column {self.name!r}: {self.texts[spelling]!r} {why}")

    def as_text(self) -> pd.Categorical:
        """Return the cells as they are written, but for stray spaces."""
        return pd.Categorical(self.texts)[self.codes]

    def as_categories(self) -> tuple[pd.Categorical, int]:
        """Merge spellings that differ in case into the commonest. Also count those merged."""
        present = self.texts.dropna()
        keys = "\n".join(present).casefold().split("\n") if len(present) else []
        codes, _ = pd.factorize(np.array(keys, dtype=object), sort=True)
        spelt = pd.DataFrame({"key": codes, "text": present, "count": self.counts[present.index]})
        if codes.max(initial=-1) + 1 < len(codes):
            spelt = spelt.groupby(["key", "text"], as_index=False).sum()
        names = spelt.sort_values(["key", "count"], ascending=[True, False]).drop_duplicates("key")
        by_row = pd.Series(codes, present.index).reindex(self.texts.index, fill_value=-1).to_numpy()
        merged = pd.Categorical.from_codes(by_row[self.codes], names["text"].tolist())
        return merged, len(spelt) - len(names)


def _tidied(texts: list[str], missing: Set[str]) -> list[str | None]:
    normal = (text if text.isascii() else unicodedata.normalize("NFC", text) for text in texts)
    spaced = (" ".join(text.split()) for text in normal)
    return [None if text.lower() in missing else text or None for text in spaced]


def _quantities(texts: pd.Series) -> pd.Series:
    is_present = [bool(text) and text.lower() not in MISSING_QUANTITY for text in texts.tolist()]
    return texts[np.array(is_present, dtype=bool)]


class ColumnReader:
    """Gives the columns of some files their types. One that can go two ways follows the others."""

    def __init__(self, grids: Sequence[Grid], paths: Sequence[Path], how: ReadingOptions) -> None:
        self.grids, self.paths, self.how = grids, paths, how
        self.notes = [note for grid in grids for note in grid.notes]
        self.source = np.repeat(np.arange(len(grids)), [len(grid.lines) for grid in grids])
        self.lines = np.concatenate([grid.lines for grid in grids])
        self.missing = MISSING.union(map(folded, how.missing)) - set(map(folded, how.not_missing))
        listed = (find(name, grids[0].columns, "column") for name in how.categories)
        self.categories = {*listed, *grids[0].categorical}
        # Files of two kinds may each have their own decimal mark.
        marks = {grid.decimal for grid in grids}
        implied = {".", ","} if len(marks) > 1 else set(filter(None, marks))
        self.implied = {"number": implied, "date": set()}
        self.values: dict[str, Any] = {}
        self.kinds: dict[str, str] = {}
        #: The columns of text, kept for identifiers, which a float would round.
        self.spelt: dict[str, Column] = {}
        #: The columns that `_are_names` found.
        self.names: list[str] = []
        #: The columns that a later file lacks.
        self.absent: set[str] = set()
        self.seen: dict[str, set[str]] = {"number": set(), "date": set()}
        self.undecided: list[tuple[Column, dict[str, np.ndarray]]] = []

    def where(self, row: int) -> str:
        """Name a row's file and line."""
        return f"{name_of(self.paths[self.source[row]])}, line {self.lines[row]}"

    def add(self, name: str, *, as_text: bool = False, is_needed: bool = True) -> None:
        """Read one column. ``as_text`` keeps even its case. Names stay untidied unless needed."""
        is_category = as_text or name in self.categories
        parts = [self._cells(grid, name) for grid in self.grids]
        kinds = {part.dtype.kind for part in parts if len(parts) == 1 or part.notna().any()}
        if not is_category and kinds in ({"f"}, {"M"}):
            return self._add_typed(name, parts, kinds == {"f"})
        cells = pd.concat(map(_as_written, parts)) if len(parts) > 1 else _as_written(parts[0])
        if not (is_needed or is_category) and self._are_names(name, cells[: len(parts[0])]):
            self.kinds[name], self.values[name] = "text", cells.array
            self.names.append(name)
            return None
        column = self.spelt[name] = Column(name, cells, self.missing, self.where)
        kind, readings = (
            ("text", {}) if is_category else column.readings(name not in self.grids[0].text)
        )
        self.notes += filter(None, [column.remark])
        self.kinds[name], self.values[name] = kind, next(iter(readings.values()), None)
        if as_text:
            self.values[name] = column.as_text()
        elif kind == "text":
            self.values[name], n_merged = column.as_categories()
            if n_merged:
                self.notes.append(
                    f"In {name!r}, merged {n_merged} spelling(s) that differ in case."
                )
        elif len(readings) == 1:
            self.seen[kind] |= set(readings)
        elif not pd.Series(self.values[name]).equals(pd.Series([*readings.values()][1])):
            self.undecided.append((column, readings))

    def written(self, name: str) -> Any:
        """Return an identifier as the file has it."""
        if self.kinds[name] == "text":
            return self.values[name]
        if name in self.spelt:
            return self.spelt[name].as_text()
        return pd.Categorical(_as_written(pd.Series(self.values[name])))

    def _are_names(self, name: str, cells: pd.Series) -> bool:
        """Say whether a long column is text that hardly repeats, which would be slow to tidy."""
        first = cells[:MANY_ROWS]
        if first.nunique() < 0.9 * MANY_ROWS:
            return False
        glance = Column(name, first.drop_duplicates()[:FEW_VALUES], self.missing, self.where)
        is_text = glance.readings(True)[0] == "text" and not glance.remark
        return is_text and cells.nunique() > 0.9 * len(cells)

    def _cells(self, grid: Grid, name: str) -> pd.Series:
        if name in grid.columns or folded(name) in map(folded, grid.columns):
            return grid.columns[find(name, grid.columns, "column")]
        self.absent.add(name)
        return pd.Series(None, range(len(grid.lines)), dtype=object)

    def _add_typed(self, name: str, parts: list[pd.Series], is_number: bool) -> None:
        dtype = float if is_number else "datetime64[us]"
        values = np.concatenate([part.astype(dtype) for part in parts])
        if is_number:
            codes = pd.to_numeric(list(self.how.missing), errors="coerce")
            values[np.isinf(values) | np.isin(values, codes)] = np.nan
            self.seen["number"].add(".")
        self.kinds[name], self.values[name] = "number" if is_number else "date", values

    def frame(self) -> pd.DataFrame:
        """Settle the columns that could go two ways, and return them all."""
        for column, readings in self.undecided:
            kind = self.kinds[column.name]
            evidence = self.seen[kind] | self.implied[kind]
            asked = self.how.decimal if kind == "number" else self.how.dates
            way = asked or (min(evidence) if len(evidence) == 1 else None)
            if way is None:
                first, second = readings.values()
                spelling = column.codes[np.argmax((first != second) & pd.notna(first))]
                column.refuse(spelling, f"can be read in two ways. Pass {CHOICES[kind]}.")
            self.values[column.name] = readings[way]
            self.notes.append(
                f"Read {column.name!r}, which could go two ways, with {WORDING[way]}."
            )
        if "," in self.seen["number"]:
            self.notes.append("Found numbers with decimal commas.")
        return pd.DataFrame(self.values, pd.Index(self.lines, name="line"), copy=False)


def _as_written(cells: pd.Series) -> pd.Series:
    """Spell typed cells, with no ".0" on a whole number."""
    kinds = cells.cat.categories if cells.dtype == "category" else cells
    if pd.api.types.infer_dtype(kinds) in ("string", "empty"):
        return cells
    spell = (lambda v: str(v).removesuffix(".0")) if cells.dtype.kind == "f" else str
    return cells.astype(object).map(spell, "ignore").astype(object)


def all_whole(values: Any) -> bool:
    """Say whether numbers have no fractions."""
    values = np.asarray(values, dtype=float)
    return not (np.floor(values) < values).any()
