"""Files as people save them: the clean file's table, or a message that names the cause."""

import datetime
import gzip
import io
import re
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stability.cli import limits
from stability.cli.limits import Refusal
from stability.cli.reading import files, table

N = 40
TRUTH = pd.DataFrame(
    {
        "amount": [np.nan if k == 3 else 950.25 * k - 2000 for k in range(N)],
        "count": [float(700 * (k % 9)) for k in range(N)],
        "day": pd.date_range("2024-01-05", periods=N, freq="3D"),
        "town": [None if k == 5 else ["Besançon", "Köln", "Oslo €"][k % 3] for k in range(N)],
        "paid": [["no", "yes"][k % 2] for k in range(N)],
    }
)


def text(sep=",", number="{:.2f}", whole="{:.0f}", day="%Y-%m-%d", missing="", swap=False):
    marks = str.maketrans(".,", ",." if swap else ".,")
    cells = TRUTH.assign(
        amount=TRUTH["amount"].map(lambda v: number.format(v).translate(marks), "ignore"),
        count=TRUTH["count"].map(lambda v: whole.format(v).translate(marks)),
        day=TRUTH["day"].dt.strftime(day),
    )
    return cells.to_csv(sep=sep, index=False, na_rep=missing, lineterminator="\n")


@pytest.fixture
def read(tmp_path):
    def load(content, target="paid", **options):
        path = tmp_path / "data.csv"
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return table.load([path], target=target, **options)

    return load


def assert_true_table(found):
    frame = found.X.assign(paid=found.y).reset_index(drop=True)
    assert frame["town"].cat.categories.tolist() == ["Besançon", "Köln", "Oslo €"]
    pd.testing.assert_frame_equal(frame.astype(TRUTH.dtypes), TRUTH, check_exact=True)


CLEAN = text()
HEADER, *LINES = CLEAN.splitlines(keepends=True)
VARIANTS = {
    "clean": CLEAN,
    "tabs": text("\t"),
    "semicolons and decimal commas": text(";", swap=True),
    "quoted decimal commas": text(swap=True),
    "thousands": text(number="{:,.2f}", whole="{:,.0f}"),
    "thousands with dots": text(";", "{:,.2f}", "{:,.0f}", swap=True),
    "thousands with spaces": text(";", "{:_.2f}", swap=True).replace("_", "\u202f"),
    "currency": text(number="${:,.2f}"),
    **{
        f"currency as {style}": text(number=style.replace("9", "{:,.2f}"))
        for style in ("R$ 9", "9 zł", "SEK 9", "9₩", "kr. 9", "R9")
    },
    "accounting": re.sub(
        r"\$-([\d.]+)", r"$(\1)", text(number=" ${:.2f} ", whole="${:.0f}")
    ).replace("$0,", "$-,"),
    "gzip": gzip.compress(CLEAN.encode()),
    "R's write.table": TRUTH.set_axis(range(1, N + 1)).to_csv(
        sep="\t", index_label=False, quoting=2
    ),
    "BOM": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": text("\t").encode("utf-16"),
    "UTF-32": CLEAN.encode("utf-32"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "titles": "Loans, 2024\nStatus,paid\n\n" + CLEAN,
    "padded titles": "sep=;\nLoans;;;;\n;;;;\n" + text(";"),
    "empty rows": CLEAN.replace("yes\n", "yes\n\n,,,,\n  \n"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "repeated header": "".join([HEADER, *LINES[:9], HEADER, *LINES[9:]]),
    "case and spaces in labels": CLEAN.replace("yes", " YES ", 3).replace("Köln", "köln", 2),
    "decomposed accents": CLEAN.replace("ö", "o\u0308", 4),
    **{f"missing as {mark}": text(missing=mark) for mark in ("?", "NA", "n/a", "NULL", "#N/A")},
    **{
        f"dates as {style}": text(day=style)
        for style in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%Y", "%B %d, %Y", "%Y/%m/%d %H:%M")
    },
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_true_table(read, name):
    assert_true_table(read(VARIANTS[name]))


def test_parquet(read):
    assert_true_table(read(TRUTH.to_parquet()))


def test_a_workbook_with_a_cover_sheet_and_a_title(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About these data"])
    sheet = book.create_sheet("Loans")
    for row in [
        ["Loans"],
        [],
        list(TRUTH),
        *TRUTH.astype(object).where(TRUTH.notna(), None).values,
    ]:
        sheet.append([v.to_pydatetime() if isinstance(v, datetime.date) else v for v in row])
    book.save(tmp_path / "data.csv")
    found = read(None)
    assert_true_table(found)
    assert found.X.index[0] == 4 and "sheet 'Loans'" in found.notes[0]

    book.copy_worksheet(sheet)
    book.save(tmp_path / "data.csv")
    with pytest.raises(Refusal, match="Choose one with --sheet"):
        read(None)
    assert_true_table(read(None, sheet="loans"))


def test_the_notes_say_how_the_file_was_read(read):
    notes = " ".join(read(("Title\n" + text(";", swap=True)).encode("cp1252")).notes)
    for phrase in ("Windows-1252", "semicolons", "40 rows", "1 title row", "decimal commas"):
        assert phrase in notes


def test_rows_with_no_target_are_counted(read):
    found = read(CLEAN.replace(",no\n", ",?\n", 2))
    assert (
        len(found.y) == N - 2
        and "2 row(s) of data.csv with no 'paid': line 2, 4." in found.notes[1]
    )


@pytest.mark.parametrize(
    ("cell", "flag", "readings"),
    [
        ("1.250", "decimal", {".": 1.25, ",": 1250}),
        ("1,250", "decimal", {".": 1250, ",": 1.25}),
        ("01/02/2024", "dates", {"dmy": pd.Timestamp(2024, 2, 1), "mdy": pd.Timestamp(2024, 1, 2)}),
    ],
)
def test_an_ambiguous_column_is_refused_until_the_user_chooses(read, cell, flag, readings):
    content = f"x;paid\n;no\n{cell};yes\n"
    with pytest.raises(Refusal, match=f"line 3, column 'x': '{cell}' can be read.*--{flag}"):
        read(content)
    for choice, value in readings.items():
        assert read(content, **{flag: choice}).X["x"].iloc[1] == value


def test_identifiers_are_left_out_and_kept_as_written(read):
    rng = np.random.default_rng(0)
    frame = TRUTH.assign(
        name=[f"Person {k}" for k in range(N)],
        loan_id=10**17 + rng.permutation(N),
        income=rng.permutation(N) * 1000,
        postcode=["01234", "20000"] * (N // 2),
    )
    found = read(frame.to_csv())
    assert list(found.identifiers) == ["(column 1)", "name", "loan_id"]
    assert list(found.identifiers["loan_id"]) == list(frame["loan_id"].astype(str))
    assert found.X["income"].dtype == float and found.X["postcode"].iloc[0] == "01234"
    assert "identifiers or free text: '(column 1)', 'name', 'loan_id'" in " ".join(found.notes)


def test_a_dropped_column_can_still_be_compared_and_a_quantity_is_banded(read):
    found = read(CLEAN, by=["TOWN", "amount", "day"], drop=["town"])
    assert "town" not in found.X and found.attributes["town"].iloc[1] == "Köln"
    assert found.attributes["amount"].value_counts(sort=False).tolist() == [10, 10, 9, 10]
    assert found.attributes["day"].iloc[0] == "band 1 of 4"


def test_the_user_can_overrule_each_guess(read):
    frame = TRUTH.assign(note=[f"text {k}" for k in range(N)], paid=["NA", "EU"] * (N // 2))
    content = frame.to_csv(index=False).replace("-2000.0", "not given")
    found = read(
        content, keep=["note"], categories=["count"], missing=["Not given"], not_missing=["NA"]
    )
    assert "note" in found.X and found.X["count"].dtype == "category"
    assert found.X["amount"].isna().sum() == 2 and set(found.y) == {"NA", "EU"}
    assert set(read(CLEAN.replace("yes", "+").replace(",no", ",-")).y) == {"+", "-"}
    marked = TRUTH.astype({"count": str}).astype({"count": "category"})
    assert read(marked.to_parquet()).X["count"].dtype == "category"


def test_a_few_numbers_and_a_word_are_categories_and_that_is_said(read):
    found = read(CLEAN.replace(",700,", ",many,", 1))
    assert "though most cells are numbers, since it holds 'many'" in " ".join(found.notes)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["13/01/50", "13/01/78", "13/01/05"], ["1950-01-13", "1978-01-13", "2005-01-13"]),
        (["13-Jan-24", "13-Jan-54"], ["2024-01-13", "2054-01-13"]),
        (["2020-03", "Apr-2020", "14. 02. 2022"], ["2020-03-01", "2020-04-01", "2022-02-14"]),
        (["2024-01-01T10:00+02:00", "9999-12-31"], ["2024-01-01 08:00", "9999-12-31"]),
    ],
)
def test_awkward_dates(read, cells, expected):
    if "9999-12-31" in cells and pd.__version__.startswith("2."):
        pytest.skip("pandas 2 parses no date after 2262")
    found = read("x;paid\n" + "".join(f"{cell};{k % 2}\n" for k, cell in enumerate(cells)))
    assert found.X["x"].tolist() == [pd.Timestamp(text) for text in expected]


def test_a_repeated_identifier_is_left_out_and_taken_for_a_unit(read):
    frame = pd.concat([TRUTH.assign(CustomerID=range(N), number_of_views=range(0, 9 * N, 9))] * 3)
    found = read(frame.to_csv(index=False))
    assert found.seeming_unit == "CustomerID" and list(found.identifiers) == ["CustomerID"]


def test_units_keep_their_case(read):
    assert read("who,x,paid\naB,1,no\nAb,2,yes\n aB,3,no\n", groups="who").groups.nunique() == 2


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\ufeff\n,,\n", {}, "is empty"),
        (HEADER, {}, "no rows"),
        ("paid\nyes\nno\n", {}, "Only one column"),
        (CLEAN, {"target": "payd"}, "Did you mean 'paid'"),
        (text(";", swap=True), {"target": "payd"}, "Did you mean 'paid'"),
        ("Loans,2024,by,me\n" + CLEAN, {"target": "payd"}, "Did you mean 'paid'"),
        (CLEAN, {"target": "yes"}, "There is no column 'yes'"),
        (CLEAN.replace("no\n", "NA\n"), {}, "one class.*missing in 20 row"),
        ('a,b,paid\n"4,522","1,2",no\n862,2,yes\n', {}, "'4,522' can be read in two ways"),
        ('a\tpaid\n"big\tno\nx\tyes\n12"\tno\n', {}, "Line 2 has a stray.*up to 4"),
        (CLEAN, {"by": ["twon"]}, "Did you mean 'town'"),
        (CLEAN, {"groups": "town"}, "line 7: 'town' is missing"),
        (CLEAN, {"drop": ["paid"]}, "is the target"),
        (CLEAN, {"drop": ["amount", "count", "day", "town"]}, "No column is left"),
        (CLEAN, {"target": "amount"}, "is continuous"),
        (CLEAN.replace("yes", "no"), {}, "has one class"),
        (CLEAN.replace("count", "amount"), {}, "'amount' more than once"),
        (CLEAN + "1,2\n", {}, "Line 42 has 2 cell"),
        (CLEAN + "1,2,3,4,yes,6\n", {}, "Line 42 has 6 cell"),
        (CLEAN.replace(",no\n", ',"no\n', 1), {}, "Line 2 has a stray or unclosed quotation"),
        (
            CLEAN.replace("-2000.00", "about 5"),
            {},
            "line 2, column 'amount': 'about 5' is not a num",
        ),
        (CLEAN.replace("-2000.00", '"2,5"'), {}, "'2,5' is not a number"),
        (CLEAN.replace("2024-01-05", "2024-02-31"), {}, "'2024-02-31' is not a date"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", {}, "not a text file"),
        (CLEAN.replace("Köln", "K\0ln"), {}, "Line 3 has a NUL byte"),
        ('"a" "paid"\n"1" 2 "no"\n', {}, "separated by spaces"),
        ("a paid\n1 no\n", {}, "not spaces"),
        (
            "x,paid\n1.5,0\n2.5,1\n3.5,1\n4.5,1\n12.0,3\n",
            {},
            "line 6: this looks like a row of totals",
        ),
        (CLEAN + ",,,Total,20\n", {}, "line 42: this looks like a row of totals"),
        (CLEAN.replace(",no\n", "\n", 1).replace("yes\n", "yes,1\n", 1), {}, "Line 2 has 4 cell"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "Line 2 is not utf-8 text"),
        (b"PAR1 cut short", {}, "cannot be read"),
        (b"PK\x03\x04 cut short", {}, "cannot be read"),
        (b"\xd0\xcf\x11\xe0", {}, "not CSV, TSV, xlsx or Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_bad_file_is_refused_by_its_cause(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_BYTES", 100, "Too many bytes"),
        ("MAX_COLUMNS", 4, "Too many columns: 5"),
        ("MAX_CELLS", 199, "Too many cells: .*199"),
        ("MAX_CLASSES", 1, "Too many classes in 'paid': 2"),
    ],
)
@pytest.mark.parametrize("content", [CLEAN, TRUTH.to_parquet()], ids=["text", "parquet"])
def test_limits(read, monkeypatch, content, limit, value, message):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(Refusal, match=message):
        read(content)


def test_a_workbook_is_judged_by_its_unpacked_size(read, monkeypatch, tmp_path):
    with zipfile.ZipFile(tmp_path / "data.csv", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 10**6)
    monkeypatch.setattr(limits, "MAX_BYTES", 10**5)
    with pytest.raises(Refusal, match="once unpacked"):
        read(None)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_too_many_cells_are_refused_before_they_are_in_memory(read, monkeypatch, tmp_path, pack):
    (tmp_path / "data.csv").write_bytes(pack(b"x,paid\n" + b"1,0\n" * 10**7))
    monkeypatch.setattr(limits, "MAX_CELLS", 10**7)
    monkeypatch.setattr(files, "IN_MEMORY", 10**6)
    tracemalloc.start()
    with pytest.raises(Refusal, match="Too many cells"):
        read(None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 10**7  # half of the file


def test_another_encoding_is_shown_and_can_be_named(read):
    content = CLEAN.replace("Oslo €", "Łódź").encode("latin2")
    assert re.search("'£ód¼'.*--encoding", read(content).notes[1])
    assert "Łódź" in set(read(content, encoding="latin2").X["town"])
    assert "'KÃ¶ln'" in read(CLEAN.encode() + "1,2,,café,no\n".encode("cp1252")).notes[1]


def test_text_that_is_not_even_windows_1252_is_shown_and_can_be_named(read):
    content = "x,paid\n東京、,no\n大阪,yes\n".encode("shift_jis")
    assert re.search("not all UTF-8. Taken as .*--encoding", read(content).notes[1])
    assert read(content, encoding="shift_jis").X["x"].tolist() == ["東京、", "大阪"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_must_be_named(read, encoding):
    with pytest.raises(Refusal, match=f"--encoding {encoding}"):
        read(CLEAN.encode(encoding))
    assert_true_table(read(CLEAN.encode(encoding), encoding=encoding))


def test_a_lone_dash_is_missing_with_a_note_or_else_zero(read):
    content = CLEAN.replace(",0,", ", -  ,")
    assert "In 'count', took 5 lone dash(es) as missing" in read(content).notes[1]
    assert_true_table(read(content, not_missing=["-"]))


@pytest.mark.parametrize(
    "cell", ["Flat 2, Mill House\n1 High St, Leeds, UK\nLS1", "Hi,\nyes,\nbye"]
)
@pytest.mark.parametrize("columns", [["town", "paid"], ["amount", "town", "paid"]])
def test_a_cell_may_have_several_lines(read, cell, columns):
    found = read(TRUTH.assign(town=[cell, *TRUTH["town"][1:]])[columns].to_csv(index=False))
    assert found.X.index.tolist() == [2, *range(5, N + 4)]
    assert found.X["town"].iloc[0] == cell.replace("\n", " ")


def test_shuffled_row_numbers_and_a_stored_index_are_no_features(read):
    shuffled = TRUTH.sample(frac=1, random_state=0)
    assert list(read(shuffled.to_csv(index_label="n")).identifiers) == ["n"]
    assert list(read(shuffled[:9].to_parquet()).identifiers) == ["(index 0)"]


def saved(frame, kind):
    file = io.BytesIO()
    {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[kind](
        file, index=False
    )
    return file.getvalue()


@pytest.mark.parametrize("kind", ["parquet", "xlsx"])
def test_a_typed_files_types_stand(read, kind):
    frame = TRUTH.assign(icd=["250.1", "250.10"] * 20, at=[datetime.time(1, k) for k in range(N)])
    if kind == "parquet":
        frame["wait"] = pd.to_timedelta(range(0, 7 * N, 7), "min")
    else:  # pandas writes a time as text
        book = openpyxl.Workbook()
        for row in [list(frame), *frame.astype(object).where(frame.notna(), None).values]:
            book.active.append(list(row))
        book.save(file := io.BytesIO())
    found = read(saved(frame, kind) if kind == "parquet" else file.getvalue())
    assert found.X["icd"].tolist() == frame["icd"].tolist()
    assert found.X["at"].tolist() == [3600 + 60 * k for k in range(N)]
    assert kind == "xlsx" or found.X["wait"].iloc[2] == 14 * 60


def test_spelling_is_kept_where_it_matters(read):
    frame = TRUTH.assign(code=["1.1", "1.10"] * 20, flag=["True", "FALSE"] * 20)
    content = frame.to_csv(index=False)
    assert read(content, groups="code").groups.nunique() == 2
    assert read(content, categories=["code"]).X["code"].nunique() == 2
    assert read(content).X["flag"].tolist() == frame["flag"].tolist()
    twice = frame.assign(zip=["01234", "20000"] * 20).to_csv(index=False) * 2
    assert read(twice).X[["zip", "flag"]].iloc[0].tolist() == ["01234", "True"]


def test_a_leak_is_named_and_a_strong_honest_column_is_not(read):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=2000)
    paid = signal + rng.normal(0, 0.5, 2000) > 1
    frame = pd.DataFrame(
        {
            "name": [f"Person {k}" for k in range(2000)],
            "signal": signal,
            "refund": paid * rng.lognormal(size=2000),
            "closed_on": pd.Series(pd.date_range("2020", periods=2000)).where(paid),
            "status": [f"{'ab'[int(k)]}{rng.integers(40)}" for k in paid],
            "paid": paid ^ (rng.random(2000) < 0.005),
        }
    )
    found = read(frame.to_csv(index=False))
    assert found.leaks == ["refund", "closed_on", "status"]
    assert found.identifiers["name"].tolist() == frame["name"].tolist()
    people = frame[["name", "signal", "paid"]][:100]
    assert read(pd.concat([people] * 20).to_csv(index=False), groups="name").leaks == []


WORDS = ["Köln", 'say "hi"', "a,b", "x;y", "東京", "½ pint", "Ã la", "tab|bar", "-x", "😀"]
CELLS = {
    "float": st.floats(-1e12, 1e12).filter(lambda v: v == 0 or abs(v) > 1e-300),
    "int": st.integers(-(10**12), 10**12).map(float),
    "date": st.datetimes(datetime.datetime(1950, 1, 1), datetime.datetime(2100, 1, 1)).map(
        lambda time: time.replace(microsecond=0)
    ),
    "text": st.sampled_from(WORDS),
}


@pytest.mark.slow
@given(st.data())
def test_a_random_table_comes_back_from_each_kind_of_file(tmp_path_factory, data):
    n = data.draw(st.integers(2, 20))  # with no more values, no column is an identifier
    columns = {}
    for k, kind in enumerate(
        data.draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=5))
    ):
        rest = st.lists(st.none() | CELLS[kind], min_size=n - 1, max_size=n - 1)
        dtype = {"date": "datetime64[us]", "text": "category"}.get(kind, float)
        columns[f"{kind} {k}"] = pd.Series([data.draw(CELLS[kind]), *data.draw(rest)], dtype=dtype)
    X, y = pd.DataFrame(columns), (["no", "yes"] * n)[:n]
    path = tmp_path_factory.getbasetemp() / "random table"
    for kind in ("csv", "parquet", "xlsx"):
        path.write_bytes(saved(X.assign(paid=y), kind))
        found = table.load([path], target="paid")
        assert found.y.tolist() == y
        back = found.X.reset_index(drop=True)
        pd.testing.assert_frame_equal(back, X, rtol=1e-14, atol=0, check_categorical=False)


def test_distinct_numbers_that_start_with_holes_are_no_names(read):
    lagged = [""] * 30 + [str(7 * k) for k in range(1170)]
    found = read("lag,paid\n" + "".join(f"{cell},{k % 2}\n" for k, cell in enumerate(lagged)))
    assert found.X["lag"].tolist()[30:] == [7 * k for k in range(1170)]


def as_pandas_reads(tmp_path, content, missing=(), decimal="."):
    (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
    grid = files.read(tmp_path / "data", "paid", files.ReadingOptions())
    return grid.as_pandas_reads(missing, decimal)


UNTIDY = (
    " Kind ,n,,score,flag,day,paid\n"
    " a,1,x,0.25,True,2024-01-05,no\n"
    "A,007,,NA,False,2024-01-06,yes\n"
    "?,3,None,-1,True,2024-01-07,no\n"
)
UNTIDY_HEADER = UNTIDY.splitlines(keepends=True)[0]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (UNTIDY, [2, 3, 4]),
        ("Loans\n\n" + UNTIDY, [4, 5, 6]),
        (UNTIDY.replace("yes\n", f"yes\n\n,,,,,,\n{UNTIDY_HEADER}"), [2, 3, 7]),
        (UNTIDY.replace("no\n", "no,\n"), [2, 3, 4]),
        (UNTIDY.replace("yes\n", "yes,,\n"), [2, 3, 4]),
        (UNTIDY.replace(",", ";").encode("utf-16"), [2, 3, 4]),
    ],
    ids=["plain", "title", "skipped rows", "trailing commas", "later trailing commas", "UTF-16"],
)
def test_text_can_be_had_as_pandas_reads_it(tmp_path, content, lines):
    expected = pd.read_csv(io.StringIO(UNTIDY))
    expected.index = pd.Index(lines, name="line")
    pd.testing.assert_frame_equal(as_pandas_reads(tmp_path, content), expected, check_exact=True)


def test_pandas_is_told_of_missing_values_and_decimal_commas(tmp_path):
    found = as_pandas_reads(tmp_path, "x;paid\n1,5;no\n?;yes\nNA;no\n", ["?"], ",")
    np.testing.assert_array_equal(found["x"], [1.5, np.nan, np.nan])


def test_row_names_are_no_column_for_pandas(tmp_path):
    found = as_pandas_reads(tmp_path, VARIANTS["R's write.table"])
    assert list(found) == list(TRUTH) and found["count"].tolist() == TRUTH["count"].tolist()


def test_a_cell_that_pandas_would_split_is_refused(tmp_path):
    with pytest.raises(Refusal, match="spaces before quotation marks"):
        as_pandas_reads(tmp_path, 'x,town,paid\n1, "Leeds, UK",no\n2, "York",yes\n')


def test_typed_files_can_be_had_as_pandas_reads_them(tmp_path):
    frame = TRUTH.assign(**{" Kind ": [" a", "A"] * 20, "n": range(N), "flag": [True, False] * 20})
    content = frame.astype({"town": "category"})[::-1].to_parquet()
    expected = pd.read_parquet(io.BytesIO(content))
    expected.index = pd.Index(range(1, N + 1), name="line")
    pd.testing.assert_frame_equal(as_pandas_reads(tmp_path, content), expected)

    content = saved(frame, "xlsx")
    expected = pd.read_excel(io.BytesIO(content), na_values=["A"])
    expected.index = pd.Index([4, *range(7, N + 6)], name="line")
    book = openpyxl.load_workbook(io.BytesIO(content))
    book.active.insert_rows(3, 2)
    for column, name in enumerate(frame, 1):
        book.active.cell(4, column, name)
    book.active.insert_rows(1, 2)
    book.active["L2"] = "Loans"
    book.save(file := io.BytesIO())
    pd.testing.assert_frame_equal(as_pandas_reads(tmp_path, file.getvalue(), ["A"]), expected)


@pytest.mark.parametrize("ending", ["", "\n\n"], ids=["regular", "irregular"])
def test_scores_are_read_to_the_last_digit(read, tmp_path, ending):
    scores = np.random.default_rng(0).random(1000) ** 5
    content = pd.DataFrame({"score": scores, "paid": [0, 1] * 500}).to_csv(index=False) + ending
    np.testing.assert_array_equal(read(content).X["score"], scores)
    np.testing.assert_array_equal(as_pandas_reads(tmp_path, content)["score"], scores)
