"""The command, from its arguments to its outputs."""

import errno
import gzip
import io
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from hashlib import sha256
from importlib import metadata

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from stability import __version__, audit
from stability.cli import limits, model_choice, options, outputs, remedies
from stability.cli.main import main
from stability.cli.model_choice import table_encoder
from stability.fitting import loop
from stability.fitting.schemes import SCHEMES

RNG = np.random.default_rng(0)
LOANS = pd.DataFrame(
    {
        "name": [f"=1+{k}" for k in range(240)],
        "score": RNG.normal(size=240).round(2),
        "sex": RNG.choice(["F", "M", None], 240),
        "opened": pd.date_range("2024-01-01", periods=240),
        "branch": RNG.integers(40, size=240),
    }
)
LOANS["defaulted"] = np.where(LOANS["score"] + RNG.normal(0, 0.5, 240) > 0, "Yes", "no")
LOANS.loc[7, "score"] = np.nan
BASE = "loans.csv --target defaulted --resamples 4"
MINE = """
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from stability import StableClassifier

score = make_column_transformer(("passthrough", ["score"]))
by_name = make_pipeline(score, DecisionTreeClassifier())
words = make_column_selector(dtype_include=[object, "string"])
by_type = make_pipeline(make_column_transformer((OneHotEncoder(), words)), DecisionTreeClassifier())
spaced = Pipeline([("a", score), ("my tree", make_pipeline(DecisionTreeClassifier()))])
searched = GridSearchCV(by_name, {"decisiontreeclassifier__max_depth": [1, 2]}, cv=2)
low = FixedThresholdClassifier(LogisticRegression(max_iter=1000), threshold=0.2, pos_label="Yes")
broken = DecisionTreeClassifier(max_depth=-1)
rule = lambda rows: ["Yes" if score > 0 else "no" for score in rows["score"]]
anchored = StableClassifier(anchor=rule, anchor_weight=1)
class Odd(DecisionTreeClassifier):
    def fit(self, X, y):
        error = KeyError("column")
        error.add_note("A note for the user.")
        raise error
def stump():
    return DecisionTreeClassifier(max_depth=1)
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    LOANS.to_csv("loans.csv", index=False)
    (tmp_path / "mine.py").write_text(MINE)

    def command(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return command


def as_json(run, line):
    status, out, err = run(f"{line} --json")
    assert status == 0, err
    return json.loads(out, parse_constant=pytest.fail)


def test_the_command_gives_the_librarys_numbers(run):
    found = as_json(run, f"audit {BASE} --model mine:by_name --seed 3 --by sex --groups branch")
    given = {"groups": LOANS["branch"], "sensitive_features": LOANS["sex"], "positive": "Yes"}
    tree, X, y = DecisionTreeClassifier(), LOANS[["score"]], LOANS["defaulted"]
    expected = audit(tree, X, y, n_resamples=4, random_state=3, **given)
    assert found["overall"] == expected.overall.to_dict("index")
    pd.testing.assert_frame_equal(pd.DataFrame(found["gaps"]), expected.gaps)


@pytest.mark.parametrize("model", [*model_choice.BUILT_IN, "mine:stump", "sklearn.svm:SVC"])
def test_each_model_learns_from_text_dates_and_holes(run, model):
    found = as_json(run, f"audit {BASE} --model {model} --resamples 2")
    assert found["overall"]["accuracy"]["value"] > 0.65 and found["warnings"] == []


def test_a_pipeline_that_selects_text_by_type_finds_it(run):
    LOANS.assign(sex=LOANS["defaulted"]).to_csv("loans.csv", index=False)
    found = as_json(run, f"audit {BASE} --model mine:by_type --keep sex")
    assert found["overall"]["accuracy"]["value"] == 1


@pytest.mark.skipif(pd.__version__.startswith("2."), reason="pandas 2 parses no date after 2262")
def test_a_talkative_model_and_a_far_date_leave_the_json_whole(run):
    LOANS.astype({"opened": str}).replace("2024-01-09", "9999-12-31").to_csv("loans.csv")
    assert as_json(run, f"audit {BASE} --model lightgbm:LGBMClassifier")["overall"]


def test_the_sparse_encoding_gives_the_dense_ones_result(run, monkeypatch):
    dense = as_json(run, f"audit {BASE}")["overall"]
    monkeypatch.setattr(model_choice, "MAX_DENSE_CELLS", 0)
    assert as_json(run, f"audit {BASE}")["overall"]["std"] == pytest.approx(dense["std"], rel=1e-3)


def test_the_summary_is_sentences_and_one_table_and_progress_is_on_stderr(run):
    for command, corner in {"audit": "metric", "diagnose": "remedy"}.items():
        status, out, err = run(f"{command} {BASE} --report {command}.html")
        assert status == 0 and out.startswith("Two models") and out.count(", in points") == 1
        assert f"{corner}, in points" in out and "fit/s" in err and "'name'" in err


def test_diagnose_as_json(run):
    found = as_json(run, f"diagnose {BASE} --model tree --jobs 1")
    total = sum(part["value"] for part in found["parts"].values())
    assert total == pytest.approx(found["overall"]["halves"]["value"])


@pytest.mark.slow
def test_compare_climbs_the_ladder_and_prints_code_that_builds_the_winner(run):
    status, out, _ = run("compare loans.csv --target defaulted --model tree --report out.html")
    assert status == 0 and " wins." in out.splitlines()[0] and "Nothing" not in out
    for rung in ("min_samples_leaf=10", "seeds averaged", "bagged", "logistic, C=0.1"):
        assert f"\n{rung} " in out
    scope = {}
    exec(out.split("To build the winner:")[1].split("\n\n")[1], scope)
    assert scope["model"].fit([[0], [1]], [0, 1]).classes_.tolist() == [0, 1]


def test_compare_does_not_average_seeds_that_change_nothing(run):
    found = as_json(run, f"compare {BASE} --resamples 2")
    assert "seeds averaged" not in found["settings"]["models"]
    assert "bagged" in found["settings"]["models"]


def test_an_anchor_gets_the_columns_as_they_were_read(run):
    line = f"audit {BASE} --model mine:anchored --drop opened --resampling halves"
    status, _, err = run(line)
    assert status == 1 and "An anchor is never refitted" in err and "as --test" in err
    LOANS[:160].to_csv("loans.csv", index=False)
    LOANS[160:].to_csv("later.csv", index=False)
    found = as_json(run, f"{line} --test later.csv")
    assert found["overall"]["accuracy"]["value"] > 0.7


def test_compare_leaves_out_a_rung_that_cannot_be_fitted_and_needs_labels(run):
    found = as_json(run, f"compare {BASE} --model mine:searched --resamples 2")
    assert list(found["settings"]["models"]) == [
        "mine:searched",
        "logistic, C=0.1",
        "StableClassifier",
    ]
    assert any("Left out 'bagged'" in note for note in found["settings"]["reading"])
    assert found["warnings"] == []
    LOANS.drop(columns="defaulted").to_csv("new.csv", index=False)
    assert "has no labels, and a comparison" in run(f"compare {BASE} --test new.csv")[2]


@pytest.mark.parametrize(
    "name",
    [
        *model_choice.BUILT_IN,
        "mine:by_name",
        "mine:spaced",
        "mine:stump",
        "mine:low",
        "sklearn.svm:SVC",
    ],
)
def test_each_rungs_line_of_python_builds_that_rung(run, monkeypatch, name):
    monkeypatch.setattr(remedies, "trial", lambda *_: remedies.Trial())
    rungs, _ = remedies.build(model_choice.choose(name), LOANS[["score"]], LOANS["defaulted"])
    assert len({rung.code for rung in rungs.values()}) == len(rungs) >= 7
    for rung in rungs.values():
        exec(rung.code, scope := {})
        assert repr(scope["model"]) == repr(rung.model.steps[-1][1])


def test_positive_picks_the_class(run):
    yes, no = (as_json(run, f"audit {BASE} {flag}")["overall"] for flag in ("", "--positive NO"))
    assert yes["tpr"]["value"] == no["tnr"]["value"] != no["tpr"]["value"]


@pytest.mark.parametrize("labelled", [True, False])
def test_a_test_file_with_other_columns_order_and_a_new_category(run, labelled):
    test = LOANS[:30].assign(sex="X").iloc[:, ::-1]
    test.drop(columns=[] if labelled else "defaulted").to_csv("new.tsv", sep="\t", index=False)
    found = as_json(run, f"audit {BASE} --test new.tsv --by sex --rows rows.csv")
    assert (found["settings"]["n_train"], found["by_group"][0]["n"]) == (240, 30)
    assert ("accuracy" in found["overall"]) == labelled
    assert pd.read_csv("rows.csv")["line"].tolist() == list(range(2, 32))


def test_exported_rows_lead_back_to_the_file_and_hold_no_formula(run):
    LOANS.rename(columns={"name": "@who"}).to_csv("loans.csv", index=False)
    found = as_json(run, f"audit {BASE} --rows rows.csv")
    rows = pd.read_csv("rows.csv")
    source = LOANS.loc[rows["line"] - 2]
    assert rows["'@who"].tolist() == ("'" + source["name"]).tolist()
    assert rows["y"].tolist() == source["defaulted"].tolist()
    assert rows["disagreement"].mean() == pytest.approx(found["overall"]["disagreement"]["value"])


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("audit", 2, "name one file"),
        ("audit loans.csv", 2, "--target is needed"),
        ("audit loan.csv --target x", 1, "loan.csv does not exist"),
        ("audit loans.csv --target defualted", 1, "Did you mean 'defaulted'?"),
        ("audit loans.csv --target score", 1, "is continuous"),
        ("audit loans.csv --target branch", 1, "looks continuous"),
        (f"audit {BASE} --by name", 1, "Too many groups in 'name': 240"),
        (f"audit {BASE} --positive yse", 1, "Did you mean"),
        (f"audit {BASE} --model forrest", 1, "Did you mean 'forest'?"),
        (f"audit {BASE} --model mine:absent", 1, "cannot be loaded"),
        (f"audit {BASE} --model mine:LinearRegression", 1, "is a regressor"),
        (f"audit {BASE} --test loans.csv", 1, "names the training file"),
        (f"audit {BASE} --resamples 1", 2, "must be from 2"),
        (f"audit {BASE} --resamples 10000", 1, "Too many fits × rows × classes"),
        (f"audit {BASE} --report nowhere/out.html", 1, "cannot be written"),
        (f"compare {BASE} --tolerance nan", 2, "must be a number of points"),
        (f"diagnose {BASE} --by sex", 2, "unrecognized arguments"),
        (f"audit {BASE} --report .", 1, "cannot be written"),
        (f"audit {BASE} --rows ./loans.csv", 1, "would overwrite an input"),
        (f"audit {BASE} --report link.html", 1, "would overwrite an input"),
        (f"audit {BASE} --report out --rows out", 1, "would overwrite the output of --report"),
        (f"audit {BASE} --model mine:stump --report mine.py", 1, "would overwrite Python code"),
        (f"audit {BASE} --resamples 1500 --resampling halves", 1, "classes: 1,440,000"),
        (f"audit {BASE} --encoding klingon", 2, "must be an encoding"),
        (f"diagnose {BASE} --jobs 0", 2, "--jobs cannot be 0"),
    ],
)
def test_a_fault_gets_one_line_before_any_fit(run, monkeypatch, line, status, message):
    monkeypatch.setattr(loop, "_attempt", lambda *_: pytest.fail("a fit began"))
    monkeypatch.setattr(limits, "MAX_PREDICTIONS", 10**6)
    os.link("loans.csv", "link.html")
    found, out, err = run(line)
    assert found == status and out == "" and err.count("\n") == 1 and message in err


def test_a_failed_run_leaves_an_earlier_report_whole(run, tmp_path):
    (tmp_path / "out.html").write_text("earlier")
    status, _, err = run(f"audit {BASE} --model mine:broken --report out.html")
    assert status == 1 and "max_depth" in err.splitlines()[-1] and "Traceback" not in err
    assert (tmp_path / "out.html").read_text() == "earlier"


def test_an_errors_notes_are_shown_and_its_traceback_on_request(run):
    status, _, err = run(f"audit {BASE} --model mine:Odd --cache fits")
    assert status == 1 and "A note for the user." in err and "Traceback" not in err
    assert err.rstrip().endswith("Finished fits are kept in fits.")
    assert "raise error" in run(f"audit {BASE} --model mine:Odd --traceback")[2]


def test_a_failed_write_names_its_path_and_loses_nothing_else(run, monkeypatch, tmp_path):
    def full_for_pages(path, data):
        if path.suffix == ".html":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        path.write_bytes(data)

    monkeypatch.setattr(outputs, "write_atomically", full_for_pages)
    status, out, err = run(f"audit {BASE} --report out.html --rows rows.csv")
    assert status == 1 and out.startswith("Two models") and (tmp_path / "rows.csv").exists()
    assert "out.html could not be written: No space left" in err


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/stdout and any bytes in a name")
def test_a_redirected_log_and_an_odd_file_name_come_to_no_harm(run, tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as appending:
        line = [sys.executable, *f"-m stability audit {BASE} --report /dev/stdout".split()]
        done = subprocess.run(line, stdout=appending, stderr=appending)
    assert done.returncode == 1 and log.read_text().startswith("earlier\nstability: --report")

    LOANS.to_csv(name := os.fsdecode(b"caf\xe9.csv"), index=False)
    assert run(f"audit {name} --target defaulted --resamples 2 --report out.html")[0] == 0
    assert "caf\\udce9" in (tmp_path / "out.html").read_text()


def test_gzip_on_standard_input_gives_the_files_result_and_checksum(run, monkeypatch, tmp_path):
    data = (tmp_path / "loans.csv").read_bytes()
    piped = io.BufferedReader(io.BytesIO(gzip.compress(data)))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    found = as_json(run, "audit - --target defaulted --resamples 4 --model lightgbm:LGBMClassifier")
    assert (
        found["overall"] == as_json(run, f"audit {BASE} --model lightgbm:LGBMClassifier")["overall"]
    )
    assert found["settings"]["checksums"] == [f"{sha256(data).hexdigest()} (standard input)"]
    assert f"lightgbm {metadata.version('lightgbm')}" in found["settings"]["libraries"]


def test_a_test_file_needs_only_the_columns_that_are_used(run):
    LOANS.assign(defaulted=1.0 * (LOANS["defaulted"] == "Yes")).to_csv("loans.csv", index=False)
    LOANS.drop(columns=["name", "defaulted"]).to_csv("new.csv", index=False)
    assert as_json(run, f"audit {BASE} --test new.csv --positive 1.0")["settings"]["positive"] == 1
    LOANS.drop(columns=["score", "defaulted"]).to_csv("new.csv", index=False)
    assert "no column in new.csv named 'score'" in run(f"audit {BASE} --test new.csv")[2]


def test_a_remedy_that_collapses_is_a_note_and_no_warning(run, tmp_path):
    LOANS.assign(defaulted=LOANS["score"] > 1).to_csv("loans.csv", index=False)
    _, out, _ = run(f"compare {BASE} --model tree --drop score --resamples 2 --report out.html")
    page = (tmp_path / "out.html").read_text()
    assert "rules out" in " ".join(out.split()) and "Warning" not in out + page
    assert "collapsed toward one class" in page.partition("<h2>Method")[2]


@pytest.mark.parametrize("sparse", [False, True])
def test_the_encoding_is_scikit_learns(sparse):
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame({"a": rng.normal(size=400), "same": 3.0, "late": np.nan})
    numbers.loc[::7, "a"], numbers.loc[300:, "late"] = np.nan, 1
    codes = pd.DataFrame({n: rng.integers(-1, n, 400) for n in (3, 28, 29, 60)})
    codes.loc[390:, 3] = 3  # not seen in training
    kinds = {f"k{n}": pd.Categorical.from_codes(c, range(n + 1)) for n, c in codes.items()}
    filled = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    hot = OneHotEncoder(
        max_categories=30, handle_unknown="infrequent_if_exist", sparse_output=False
    )
    peers = [(make_pipeline(filled, StandardScaler()), numbers), (hot, codes.to_numpy())]
    expected = np.hstack([peer.fit(part[:300]).transform(part) for peer, part in peers])

    X = numbers.assign(**kinds)
    found = table_encoder(X, sparse).fit(X[:300]).transform(X)
    np.testing.assert_allclose(found.toarray() if sparse else found, expected, atol=1e-12)


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "stability", "audit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target" in done.stdout and "argparse" in done.stderr
    assert not any(name in done.stderr for name in ("sklearn", "pandas", "numpy"))


def test_an_interrupted_run_has_its_own_status(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_attempt", interrupt)
    status, out, err = run(f"audit {BASE}")
    assert (status, out, err.splitlines()[-1]) == (130, "", "stability: interrupted")


def test_the_version_is_the_installed_one(run):
    assert run("--version") == (0, f"{__version__}\n", "")
    assert metadata.version("stability-ladder") == __version__


def test_the_command_offers_every_scheme():
    assert list(SCHEMES) == options.SCHEMES


def test_a_threshold_flag_and_a_thresholded_model_agree(run):
    for command in ("audit", "diagnose"):
        flagged = as_json(run, f"{command} {BASE} --threshold 0.2")
        assert flagged["overall"] == as_json(run, f"{command} {BASE} --model mine:low")["overall"]
        assert flagged["overall"] != as_json(run, f"{command} {BASE}")["overall"]
        assert "predict 'Yes' where its probability is at least 0.2" in flagged["summary"]
    top = as_json(run, f"audit {BASE} --top 0.25")
    assert top["overall"]["selection_rate"]["value"] == 0.25


def test_challengers_inherit_a_models_threshold_and_the_sweep_reaches_inside(run):
    wrapped = as_json(run, f"compare {BASE} --model mine:low --all --by sex")
    flagged = as_json(run, f"compare {BASE} --threshold 0.2 --all")
    assert (
        "C=0.3" in wrapped["settings"]["models"]
        and "logistic, C=0.1" not in wrapped["settings"]["collapsed"]
    )
    assert wrapped["settings"]["rule"] == flagged["settings"]["rule"]
    ours, theirs = (
        {(r["model"], r["metric"]): r for r in x["overall"]} for x in (wrapped, flagged)
    )
    assert all(ours[key] == row for key, row in theirs.items() if key[0] in ("C=0.3", "bagged"))
    assert {row["group"] for row in wrapped["by_group"]} == {"F", "M", "(missing)"}


def test_compare_stops_hopeless_models_unless_told_not_to(run):
    early, every = (as_json(run, f"compare {BASE} --model tree {flag}") for flag in ("", "--all"))
    assert early["settings"]["stopped"] and not every["settings"]["stopped"]
    assert len(early["overall"]) == len(every["overall"])


@pytest.mark.parametrize("flags", ["--threshold 15", "--top 0", "--threshold 0.2 --top 0.1"])
def test_a_bad_rule_is_a_usage_error(run, flags):
    assert run(f"audit {BASE} {flags}")[0] == 2


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("how", ["terminate", "kill"])
def test_workers_exit_when_the_command_is_killed(run, how):
    line = (
        "-m stability audit loans.csv --target defaulted --model forest --resamples 5000 --jobs 2"
    )
    command = psutil.Popen([sys.executable, *line.split()], stderr=subprocess.DEVNULL)
    workers = []
    while len(workers) < 2 and command.poll() is None:
        time.sleep(0.2)
        workers = [p for p in command.children() if "LokyProcess" in " ".join(p.cmdline())]
    getattr(command, how)()
    command.wait()

    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 60
    while any(map(alive, workers)) and time.monotonic() < deadline:
        time.sleep(0.2)
    left = [worker for worker in workers if alive(worker)]
    for worker in left:
        worker.kill()
    assert len(workers) == 2 and left == []
