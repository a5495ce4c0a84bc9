"""A page prints only what ten people share, and a pickle takes no table along."""

import copy
import pickle
import re
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import DATA
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import stability
from stability.checks.privacy import Note, shown_message
from stability.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore")

N = 600
#: Every planted cell has one of these, however it is formatted.
PLANTED = re.compile(r"(?i)zebedee|zébé|4,?817,?263|1903|0\.7654321")
COMMANDS = {
    "audit": "--model tree --resamples 3",
    "diagnose": "--model tree --resamples 2",
    "compare": "--model tree --resamples 2",
    "update": "--old live --new next --max-group-flips 10 --strict",
}


def people():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 2, N)
    words = np.array(["no", "yes"], object)
    return pd.DataFrame(
        {
            "person": [f"P{k}" for k in range(N)],
            "x": x,
            "job": rng.choice(["clerk", "cook"], N).astype(object),
            "income": rng.integers(20_000, 90_000, N),
            "born": pd.Timestamp("1960-01-01") + pd.to_timedelta(rng.integers(9999, size=N), "D"),
            "visits": rng.integers(5, size=N).astype(object),
            "live": words[1 * (x > 0.5)],
            "next": words[1 * (x > 0)],
            "y": words[1 * (rng.random(N) < expit(x))],
        }
    )


def report(command, table, options, folder):
    table.to_csv(folder / "rows.csv", index=False, encoding="cp1252")
    line = f"{command} {folder / 'rows.csv'} --target y {COMMANDS[command]} {options}"
    assert main([*line.split(), "--report", str(folder / "out.html")]) in (0, 3)
    return (folder / "out.html").read_text("utf-8").replace("<wbr>", "")


@pytest.mark.slow
@pytest.mark.parametrize("n_rows", [1, 25])
@pytest.mark.parametrize("command", COMMANDS)
def test_no_report_prints_a_cell_of_one_person(command, n_rows, tmp_path):
    """That person has one row, or many, which are declared."""
    table = people()
    cells = {
        "person": "Zebedee",
        "x": 0.7654321,
        "job": "Zébé's groom",
        "income": 4817263,
        "born": pd.Timestamp("1903-02-03"),
        "visits": "ask Zebedee",
        "live": "Zebedee's case",
        "next": "Zebedee's appeal",
        "y": "ring Zebedee",
    }
    table.loc[: n_rows - 1, list(cells)] = list(cells.values())
    options = "--groups person " * (n_rows > 1) + "--by job income born" * (command != "diagnose")
    if command == "update":
        options += " --categories live next"
    page = report(command, table, options, tmp_path)
    assert not PLANTED.search(re.sub("[0-9a-f]{64}", "", page))
    assert "(withheld)" in page and (command == "diagnose" or "clerk" in page)


@pytest.mark.parametrize("command", ["audit", "update"])
def test_an_option_that_quotes_a_cell_is_printed_only_if_it_is_shared(command, tmp_path):
    table = people()
    table.loc[0, "y"] = "Zebedee"
    table.loc[1:10, "y"] = "pending"
    for flag in ("--missing Zebedee pending", "--missing=Zebedee --missing pending"):
        page = report(command, table, f"{flag} --by job --positive yes", tmp_path)
        assert not PLANTED.search(page) and ">pending<" in page and ">yes<" in page


@pytest.mark.parametrize("n_people", [9, 10])
def test_ten_people_make_a_group_a_class_and_an_edge_printable(n_people, tmp_path):
    table = people().assign(income=np.arange(N))
    table.loc[140 : 140 + 2 * n_people - 1, "income"] = 140
    table.loc[140 : 140 + 2 * n_people - 1, ["job", "y"]] = "pilot", "maybe"
    table["person"] = np.arange(N) // 2
    page = report("update", table, "--groups person --by job income", tmp_path)
    for value in ("pilot", "maybe", "up to 140"):
        assert (value in page) == (n_people == 10)


def test_a_rare_positive_class_is_withheld_from_every_page_even_once_saved(tmp_path):
    table = people()
    X, y = table[["x"]], np.where(np.arange(N) < 8, "zebedee", "ok")
    rule = {"threshold": 0.9, "n_resamples": 2}
    models = {"linear": LogisticRegression(), "stump": DecisionTreeClassifier(max_depth=1)}
    scores = np.where(y == "ok", 0.1, 0.95)
    for result in (
        stability.audit(models["linear"], X, y, **rule),
        stability.audit_predictions(probabilities=[scores, scores], y=y, threshold=0.9),
        stability.diagnose(models["linear"], X, y, **rule),
        stability.compare(models, X, y, **rule),
        stability.audit_update(scores, scores, y=y, threshold=0.9),
    ):
        result.save(tmp_path / "result.zip")
        for each in (result, stability.load(tmp_path / "result.zip")):
            assert not PLANTED.search(each._html().decode() + each.summary)


def test_a_models_description_withholds_the_categories_that_it_was_given():
    table = people()
    table.loc[0, "job"] = "zebedee"
    X, y = table[["job"]], table["y"]
    encoder = OrdinalEncoder(categories=[sorted(set(table["job"]))])
    model = make_pipeline(encoder, LogisticRegression(max_iter=77)).fit(X, y)
    for result in (
        stability.audit(model, X, y, n_resamples=2),
        stability.audit_update(model, model, X, threshold=0.5),
    ):
        page = result._html().decode()
        assert not PLANTED.search(page) and "iter=77" in page
    assert "zebedee" in encoder.categories[0]


def test_a_note_is_whole_for_its_owner_and_survives_a_pickle():
    note = pickle.loads(pickle.dumps(Note("It has {", ["ann", 7, "bo", "yes"], "}.")))
    assert note == "It has {'ann', 7, 'bo', 'yes'}."
    assert shown_message(note, shared=["yes"]) == "It has {'(withheld)', 'yes'}."


def test_an_earlier_file_names_its_groups_unless_their_people_are_unknown():
    assert (
        "F &amp; 0"
        in stability.load(DATA / "release_082c5e0" / "update_of_top.zip")._html().decode()
    )
    for name in ("audit_of_people", "update_of_people"):
        page = stability.load(DATA / "release_082c5e0" / f"{name}.zip")._html().decode()
        assert "F &amp; 0" not in page and "without their numbers of people" in page


TRAIN = people()
LIVE = KNeighborsClassifier().fit(TRAIN[["x"]], TRAIN["y"])


def ask(rows, unused):
    return LIVE.predict_proba(rows)


class Holder:
    def __init__(self, table):
        self.table = table

    def predict(self, rows):
        return ask(rows, self.table)


def anchored(function):
    model = stability.AnchoredClassifier(LogisticRegression(), anchor=function)
    return model.fit(TRAIN[["x"]], TRAIN["y"])


@pytest.mark.parametrize(
    "table",
    [
        TRAIN,
        TRAIN[:5],
        TRAIN["person"],
        TRAIN.to_numpy(),
        {"nested": [TRAIN]},
        pl.DataFrame({"person": list(TRAIN["person"])}),
    ],
    ids=lambda table: type(table).__name__,
)
def test_a_function_anchor_that_reads_a_table_works_but_is_not_pickled(table):
    for function in (lambda rows: ask(rows, table), partial(ask, unused=table), Holder(table)):
        model = anchored(function)
        assert len(copy.deepcopy(model).predict(TRAIN[["x"]])) == N
        for holder in (model, anchored(model)):
            with pytest.raises(pickle.PicklingError, match=r"anchor.*rows.*list\(train.columns\)"):
                pickle.dumps(holder)


def test_a_function_anchor_may_read_models_names_and_coefficients():
    needed = [list(TRAIN.columns), TRAIN.columns, np.ones((30, 2)), TRAIN[["x", "income"]].mean()]
    model = anchored(lambda rows: ask(rows, needed))
    stored = pickle.dumps(model)
    assert b"P599" not in stored
    assert (pickle.loads(stored).predict(TRAIN[["x"]]) == model.predict(TRAIN[["x"]])).all()
