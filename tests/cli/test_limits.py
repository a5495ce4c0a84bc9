"""Files that unpack to too much, row labels, and what the command may write and print."""

import errno
import io
import os
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import stability
from stability.asking.parts import describe
from stability.cli import limits
from stability.cli.limits import Refusal
from stability.cli.main import main
from stability.cli.reading import table, typed_files
from stability.fitting.store import write_atomically
from stability.results.prose import printable, table_as_text

N = 200
RNG = np.random.default_rng(0)
X = RNG.normal(size=N).round(3)
ROWS = pd.DataFrame({"x": X, "z": RNG.normal(size=N).round(3), "y": (X > 0).astype(int)})
ESCAPES = "\x1b[2J\x07\x7f\x9b\u202e\u2066"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def load(name, target="y", **options):
    return table.load([Path(name)], target=target, **options)


def write_sheet(rows, replace=(b"", b"")):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile("a.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(*replace))


def test_a_sheet_that_understates_its_size_is_refused_unopened(monkeypatch):
    header = ["y", *(f"c{k}" for k in range(99))]
    write_sheet([header, *[[1, 0]] * N], replace=(b"A1:CV201", b"A1:B2"))
    monkeypatch.setattr(limits, "MAX_CELLS", 100 * N - 1)
    monkeypatch.delattr(openpyxl, "load_workbook")
    with pytest.raises(Refusal, match="Too many cells"):
        load("a.xlsx")


def test_a_sheet_at_the_limit_is_read_whatever_its_empty_rows(monkeypatch):
    empty_rows = b'<row><c s="0"/><c t="str"><v></v></c></row>' * 500
    rows = [list(ROWS), *ROWS.to_numpy().tolist()]
    write_sheet(rows, replace=(b"</sheetData>", empty_rows + b"</sheetData>"))
    monkeypatch.setattr(limits, "MAX_CELLS", ROWS.size)
    assert load("a.xlsx").X["x"].tolist() == X.tolist()


def test_a_sheet_that_is_mostly_blank_is_counted_as_it_is_read(monkeypatch):
    write_sheet([["x", "y", *[None] * 97, "last"], *[[1, 0]] * N])
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    with pytest.raises(Refusal, match="Too many cells: over"):
        load("a.xlsx")


def test_a_row_past_any_spreadsheets_end_is_refused(monkeypatch):
    write_sheet([["x", "y"], [1, 0]], replace=(b'<row r="2"', b'<row r="9999999999"'))
    monkeypatch.setattr(typed_files, "LAST_ROW", 1000)
    with pytest.raises(Refusal, match="goes on past row 1,000"):
        load("a.xlsx")


LONG = "a" * 10_000
PACKED = {
    "dictionary": (pa.array([LONG] * N), {}),
    "large strings": (pa.array([LONG] * N, pa.large_string()), {}),
    "categories": (pa.array([LONG] * N).dictionary_encode(), {}),
    "row groups": (pa.array([LONG] * N), {"row_group_size": 50}),
    "compressed": (pa.array([LONG] * N), {"use_dictionary": False}),
    "prefixes": (
        pa.array([LONG] * N),
        {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}},
    ),
    "fixed width": (pa.array([LONG.encode()] * N, pa.binary(len(LONG))), {}),
    "lists": (pa.array([[LONG]] * N), {}),
    "records": (pa.array([{"n": 1, "words": LONG}] * N), {}),
    "maps": (pa.array([[("k", LONG)]] * N, pa.map_(pa.string(), pa.string())), {}),
}


@pytest.mark.parametrize("kind", PACKED)
def test_parquet_is_judged_by_its_unpacked_text(monkeypatch, kind):
    text, options = PACKED[kind]
    stored = pa.Table.from_pandas(ROWS).append_column("text", text)
    pq.write_table(stored, "a.parquet", compression="zstd", **options)
    monkeypatch.setattr(limits, "MAX_BYTES", int(1.1 * N * len(LONG)))
    assert len(load("a.parquet").X) == N

    monkeypatch.setattr(limits, "MAX_BYTES", int(0.9 * N * len(LONG)))
    monkeypatch.delattr(pq.ParquetFile, "read")
    with pytest.raises(Refusal, match="Too many bytes once unpacked"):
        load("a.parquet")


def test_the_items_of_parquets_lists_count_as_cells(monkeypatch):
    ROWS.assign(items=[[0] * 100] * N).to_parquet("a.parquet")
    monkeypatch.setattr(limits, "MAX_CELLS", 50 * N)
    with pytest.raises(Refusal, match="Too many cells"):
        load("a.parquet")


@pytest.mark.parametrize("title", [["Report", "March", "2024", "draft"], ["a", "b", "c"]])
def test_a_title_may_be_as_wide_as_the_table(title):
    write_sheet([title, [], list(ROWS), *ROWS.to_numpy().tolist()])
    Path("a.csv").write_text(",".join(title) + "\n\n" + ROWS.to_csv(index=False))
    for name in ("a.xlsx", "a.csv"):
        found = load(name)
        assert found.X.index[0] == 4
        assert found.X.to_dict("list") == ROWS[["x", "z"]].to_dict("list")


@pytest.mark.parametrize("tidy", [True, False])
@pytest.mark.parametrize("names", [np.arange(N) ** 2, [f"gene{k}" for k in range(N)]])
def test_rs_unquoted_row_names_are_no_feature(names, tidy):
    ROWS.set_axis(names).to_csv("a.tsv", sep="\t", index_label=False)
    found = load("a.tsv", tidy=tidy)
    assert found.X.to_dict("list") == ROWS[["x", "z"]].to_dict("list")
    assert found.y.tolist() == ROWS["y"].tolist()


def test_a_header_that_lacks_its_last_name_is_not_shifted():
    rows = [f"{k}.5\t{k % 2}\t{k % 3}" for k in range(N)]
    Path("a.tsv").write_text("\n".join(["x\ty", *rows]))
    with pytest.raises(Refusal, match="Line 2 has 3 cell"):
        load("a.tsv")


@pytest.mark.parametrize("tidy", [True, False])
@pytest.mark.parametrize("labels", [pd.Index(np.arange(N) % 4), pd.RangeIndex(0, 1000 * N, 1000)])
def test_a_named_index_is_no_feature_but_can_be_named(labels, tidy):
    ROWS.set_axis(labels.rename("site")).to_parquet("a.parquet")
    assert list(load("a.parquet", tidy=tidy).X) == ["x", "z"]
    by_site = load("a.parquet", by=["site"], tidy=tidy)
    assert list(by_site.X) == ["x", "z"] and list(by_site.attributes) == ["site"]
    assert load("a.parquet", groups="site").groups.tolist() == list(map(str, labels))
    assert load("a.parquet", keep=["site"], tidy=tidy).X["site"].tolist() == list(labels)


def test_the_target_may_be_a_level_of_the_index():
    ROWS.set_index(["z", "y"]).to_parquet("a.parquet")
    found = load("a.parquet")
    assert list(found.X) == ["x"] and found.y.tolist() == ROWS["y"].tolist()


def test_a_model_that_records_no_columns_does_not_get_the_index(capsys):
    ROWS.set_axis(pd.Index(np.arange(N) % 4, name="site")).to_parquet("a.parquet")
    Path("indexless.py").write_text(
        "def old(X):\n"
        "    assert list(X) == ['x', 'z']\n"
        "    return (X['x'] > 0.1).astype(int)\n"
        "def new(X):\n"
        "    return old(X - 0.1)\n"
    )
    line = "update a.parquet --old indexless:old --new indexless:new --target y --by site"
    assert main(line.split()) == 0, capsys.readouterr().err


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o400])
def test_a_replaced_file_keeps_its_mode_and_is_private_until_whole(monkeypatch, mode):
    path = Path("out")
    path.write_bytes(b"old")
    path.chmod(mode)
    while_written = []
    chmod = Path.chmod

    def watched(file, new_mode):
        while_written.append(stat.S_IMODE(file.stat().st_mode))
        chmod(file, new_mode)

    monkeypatch.setattr(Path, "chmod", watched)
    write_atomically(path, b"new")
    assert while_written == [mode & 0o700]
    assert stat.S_IMODE(path.stat().st_mode) == mode
    assert path.read_bytes() == b"new" and os.listdir() == ["out"]


@posix_only
def test_a_failed_write_to_the_cache_names_the_path():
    ROWS.to_csv("a.csv", index=False)
    code = (
        "import resource, sys; from stability.cli.main import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); sys.exit(main())"
    )
    arguments = ["audit", "a.csv", "--target", "y", "--keep", "x", "--cache", "cache_dir"]
    run = subprocess.run(
        [sys.executable, "-B", "-c", code, *arguments], capture_output=True, text=True, check=False
    )
    message = run.stderr.splitlines()[-1]
    assert run.returncode == 1 and os.strerror(errno.EFBIG) in message
    assert "cache_dir/v1/" in message and "change cache_dir (--cache)" in message


def assert_harmless(text):
    assert not set(text) & set("\x1b\x07\x7f\x9b\u202e\u2066")


@pytest.mark.parametrize(
    "line",
    [
        "update FILE --old old --new new --target y --by GROUP --max-group-flips 1 --rows OUT",
        "update FILE --old old --new new --target y --by GROUP --max-group-flips 1 --json",
        "audit FILE --target y --by GROUP --model tree --keep x old",
        "audit FILE --target absent --traceback",
        "audit FILE --target y GROUP",
        "audit OUT --target y",
    ],
)
def test_control_characters_are_shown_as_text(capsys, line):
    names = {"FILE": "a\x9b\u202e.csv", "OUT": "b\x9b\u202e.csv", "GROUP": f"g{ESCAPES}"}
    groups = np.where(ROWS["z"] > 0, f"a{ESCAPES}", "b")
    new = ROWS["y"].mask((ROWS["z"] > 0.7), 1)
    rows = ROWS.assign(old=ROWS["y"].mask(X > 2, 0), new=new, **{names["GROUP"]: groups})
    rows.to_csv(names["FILE"], index=False)
    try:
        main([names.get(word, word) for word in line.split()])
    except SystemExit as stop:
        assert stop.code == 2 and line.endswith("GROUP")
    printed = "".join(capsys.readouterr())
    assert_harmless(printed)
    assert r"\u202e" in printed


def test_a_results_words_have_no_control_characters():
    groups = pd.DataFrame({f"g{ESCAPES}": np.where(ROWS["z"] > 0, f"a{ESCAPES}", "b")})
    new = ROWS["y"].mask(ROWS["z"] > 0, 1)
    result = stability.audit_update(ROWS["y"], new, sensitive_features=groups)
    gate = result.gate(max_group_flips=0.01)
    for text in (repr(result), result.summary, repr(gate), gate.summary):
        assert_harmless(text)
        assert printable(ESCAPES) in text


def test_a_table_with_control_characters_stays_aligned():
    cells = pd.DataFrame({"a\x1b": ["x\x07", "y"]}, pd.Index([ESCAPES, "b\n"], name="g\x9b"))
    lines = table_as_text(cells).split("\n")
    assert_harmless("".join(lines))
    assert len(lines) == 4 and len(set(map(len, lines))) == 1


def test_a_long_pipeline_is_described_whole():
    steps = [(f"scaling step number {k}", StandardScaler(with_mean=False)) for k in range(25)]
    described = describe(Pipeline([*steps, ("last", LogisticRegression())]))
    assert described.count("StandardScaler(with_mean=False)") == 25 and "..." not in described
