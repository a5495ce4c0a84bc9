"""Numbers and dates as people write them. Each reader gives NaN for a text that does not fit."""

import re
import warnings

import numpy as np
import pandas as pd

# Currencies: their signs, their three-letter codes, and their local abbreviations.
SIGNS = "$¢-¥֏؋৳฿៛₠-⃀﷼＄￠-￦"
CODES = (
    "AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP GHS HKD HUF IDR ILS INR ISK "
    "JPY KES KRW LKR MAD MXN MYR NGN NOK NZD PEN PHP PKR PLN QAR RON RSD RUB SAR SEK SGD THB TRY "
    "TWD UAH USD VND ZAR"
).replace(" ", "|")
WORDS = r"(?:kr|Kr|Fr|Rs|Rp|RM|R|S/|zł|Kč|Ft|lei|лв|руб|грн|TL|din|kn)\.?"
#: These mean money even when they touch the digits.
SURE = rf"[A-Z]{{0,3}}[{SIGNS}元円원]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR"
#: Other letters need a space or cents beside them, or R1234 would pass for money.
LETTERS = rf"(?:{CODES}|{WORDS})(?: |(?=[-(]?[\d,.]+[.,]\d\d\)?$))"
#: A currency before or after a number, or a percent sign. The first group is the number's sign.
DECORATION = rf"(?m)^([-+]?)(?:(?:{SURE}) ?|{LETTERS})|(?: ?(?:{SURE}|%)| (?:{CODES}|{WORDS}))$"
#: What may separate thousands, for each decimal mark.
SEPARATORS = {".": ", '’", ",": ". '’"}
#: A point that cannot be separating thousands.
DECIMAL_POINT = re.compile(r"\.(?!\d{3}\b)")
#: Digits that are no quantity: a postcode, or an identifier too long for a float.
CODE = re.compile(r"(?m)^(?:0\d+|\d{16,})$")
#: A few such cells are slips, and more than this share make the whole column one of codes.
CODE_SHARE = 0.02

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DAY = r"\d\d?(?:st|nd|rd|th)?"
WEEKDAY = r"(?:[a-z]+,? )?"
YEAR_FIRST = r"\d{4}(?:[-/.]\d\d?[-/.]\d\d?(?:[ T].*)?|[-/](?:0[1-9]|1[0-2]))"
# The day and month that come before a year: as in "Mon, 5 Jan", or as in "05/01/".
WORDED = rf"(?i:{WEEKDAY}(?:{DAY}[-/ .]*{MONTH}|{MONTH}[-/ ]{DAY}[-/, ])[-/, ]*)"
NUMERIC = r"(\d\d?)[-/.](\d\d?)[-/.]"
ONE_WAY_DATE = rf"{YEAR_FIRST}|{WORDED}\d{{4}}.*|(?i:{MONTH})[- ]\d{{4}}"
TWO_WAY_DATE = rf"^{NUMERIC}\d{{4}}(?:[ ,T].*)?$"
SHORT_YEAR = rf"^(?P<before>{WORDED}|{NUMERIC})(?P<year>\d\d)(?P<after>[ ,T].*|)$"
COULD_BE_A_DATE = re.compile(rf"\d|{WORDED}|(?i:{MONTH})")
LATEST_SHORT_YEAR = 2068


def numbers(texts: pd.Series) -> dict[str, pd.Series]:
    """Read texts with each decimal mark that could fit."""
    # Searching the column as one string is many times faster than searching each cell.
    column = "\n".join(texts.tolist())
    if len(CODE.findall(column)) > CODE_SHARE * len(texts):
        return {".": pd.Series(np.nan, texts.index)}
    column = _undecorated(column)
    with_points = _read_numbers(column, ".", texts.index)
    if with_points.notna().all() and DECIMAL_POINT.search(column):
        return {".": with_points}
    return {".": with_points, ",": _read_numbers(column, ",", texts.index)}


def _undecorated(column: str) -> str:
    """Take off currencies and percent signs, and turn an accountant's brackets into a minus."""
    if re.search(r"[^-+\d.,eE\n]", column):
        column = re.sub(DECORATION, r"\1", column.replace("−", "-"))
        column = re.sub(r"(?m)^\((.*)\)$", r"-\1", column)
        column = re.sub(DECORATION, r"\1", column)  # the currency may have been in the brackets
    if "-\n" in f"{column}\n" and re.search(r"\d", column):
        column = re.sub(r"(?m)^-$", "0", column)  # as in $-; a lone dash is missing by default
    return column


def _read_numbers(column: str, mark: str, index: pd.Index) -> pd.Series:
    """Read one number from each line, with the given decimal mark."""
    separator = f"[{SEPARATORS[mark]}]"
    grouped = rf"[1-9]\d{{0,2}}(?:{separator}\d{{2,3}})*{separator}\d{{3}}"
    number = rf"[-+]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    column = re.sub(rf"(?m)^(?!{number}$).*", "nan", column)
    column = column.translate(str.maketrans(mark, ".", SEPARATORS[mark]))
    values = np.array(column.split("\n"), dtype=object).astype(float)
    return pd.Series(values, index).replace([np.inf, -np.inf], np.nan)


def dates(texts: pd.Series) -> dict[str, pd.Series]:
    """Read texts with the day first, and with the month first."""
    if not any(map(COULD_BE_A_DATE.match, texts)):
        return {"dmy": pd.Series(pd.NaT, texts.index)}
    texts = texts.str.replace(r"(?<=\d\.) (?=\d)", "", regex=True)  # as in 14. 02. 2022
    texts = _with_centuries(texts)
    sure = _read_dates(texts[texts.str.fullmatch(ONE_WAY_DATE)])
    first_two = texts.str.extract(TWO_WAY_DATE).dropna().astype(int)
    readings = {}
    for order in ("dmy", "mdy"):
        months = first_two[order.index("m")]
        possible = _read_dates(texts[months.index[months <= 12]], dayfirst=order == "dmy")
        readings[order] = pd.concat([sure, possible]).reindex(texts.index)
    return readings


def _read_dates(texts: pd.Series, dayfirst: bool = False) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(texts, errors="coerce", utc=True, format="mixed", dayfirst=dayfirst)
    return times.dt.tz_localize(None).dt.as_unit("us")


def _with_centuries(texts: pd.Series) -> pd.Series:
    """Complete two-digit years so that they span the shortest time, which keeps them in order."""
    short = texts.str.extract(SHORT_YEAR).dropna(subset="year")
    if short.empty:
        return texts
    years = short["year"].astype(int)
    # On a dial of 100 years, the earliest is the one after the longest gap.
    seen = np.unique(years)
    gaps = np.diff(seen, prepend=seen[-1] - 100)
    earliest = seen[gaps.argmax()]
    years = 2000 + earliest + (years - earliest) % 100
    while years.max() > LATEST_SHORT_YEAR:
        years -= 100
    completed = short["before"] + years.astype(str) + short["after"]
    return completed.reindex(texts.index).fillna(texts)
