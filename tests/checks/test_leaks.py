"""Ways for a test row's answer to reach a model. Each gets the right figure, or a refusal."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline

from stability import ApproximatingEnsemble, StableClassifier, audit, compare, diagnose
from stability.cli.main import main
from stability.cli.reading import table
from stability.fitting.schemes import SCHEMES
from stability.fitting.splits import Sampler

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1200, 4))
y = (X[:, 0] + RNG.normal(size=1200) > 0).astype(int)
ROWS = pd.DataFrame(X).add_prefix("x").assign(y=y)
#: Each of 200 people has six rows that are nearly alike.
PERSON = np.arange(1200) // 6
PEOPLE = pd.DataFrame(X[PERSON] + RNG.normal(0, 0.02, X.shape)).add_prefix("x").assign(y=y[PERSON])
SEARCH = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 25]}, cv=KFold(3, shuffle=True))


def test_a_search_keeps_its_accuracy_unless_the_bootstrap_is_named():
    given = {"X": X[:600], "y": y[:600], "X_test": X[600:], "y_test": y[600:], "n_resamples": 6}
    shipped = KNeighborsClassifier(25).fit(X[:600], y[:600]).score(X[600:], y[600:])
    accuracy = audit(SEARCH, **given).overall.loc["accuracy", "value"]
    assert accuracy == pytest.approx(shipped, abs=0.02)
    with pytest.warns(UserWarning, match="copies leak"):
        leaky = audit(SEARCH, **given, resampling="bootstrap")
    assert leaky.overall.loc["accuracy", "value"] < shipped - 0.05


def test_random_halves_repeat_no_row_and_keep_units_whole():
    rows = np.arange(1200)
    plan = SCHEMES["random_halves"].plan(Sampler(rows, rows, y, PERSON, seed=0), 20)
    for fit in plan.members:
        assert len(set(fit.train)) == len(fit.train) == 600
        assert len(set(PERSON[fit.train])) == 100
    first, second = plan.members[:2]
    assert 200 < len(np.intersect1d(first.train, second.train)) < 400


def test_random_halves_agree_with_the_bootstrap_for_a_smooth_learner():
    churn = {}
    for scheme in ("bootstrap", "random_halves"):
        result = audit(NearestCentroid(), X, y, resampling=scheme, n_resamples=150)
        churn[scheme] = result.overall.loc["disagreement", "value"]
    assert churn["random_halves"] == pytest.approx(churn["bootstrap"], rel=0.15)


def test_an_ensemble_chooses_its_scheme_as_an_audit_does():
    ensemble = ApproximatingEnsemble(SEARCH, n_resamples=2).fit(X[:300], y[:300])
    settings = ensemble.audit(X[300:]).settings
    assert settings["resampling"] == "random_halves"
    assert "GridSearchCV" in settings["why_not_bootstrap"]

    by_person = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [5]}, cv=GroupKFold(2))
    ensemble = ApproximatingEnsemble(by_person, n_resamples=2)
    ensemble.fit(X[:300], y[:300], groups=PERSON[:300])
    assert ensemble.audit(X[300:], groups=PERSON[300:]).settings["resampling"] == "bootstrap"
    with pytest.raises(ValueError, match="need these rows' groups"):
        ensemble.audit(X[300:])


def test_an_anchor_needs_test_rows_only_where_there_is_a_test():
    model = make_pipeline(StableClassifier(anchor=LogisticRegression().fit(X, y)))
    for question in (audit, diagnose):
        with pytest.raises(ValueError, match=r"An anchor is never refitted.*X_test"):
            question(model, X, y)
    with pytest.raises(ValueError, match=r"An anchor is never refitted.*X_test"):
        compare({"constant": DummyClassifier(), "anchored": model}, X, y)
    assert len(ApproximatingEnsemble(model, n_resamples=2).fit(X[:99], y[:99]).estimators_) == 2


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(frame, options=""):
        frame.to_csv("rows.csv", index=False)
        line = f"audit rows.csv --target y --model tree --resamples 6 --json {options}"
        status = main(line.split())
        out, err = capsys.readouterr()
        return json.loads(out)["overall"] if status == 0 else err

    return command


def seeming_unit(frame, folder, **options):
    frame.to_csv(folder / "rows.csv", index=False)
    return table.load([folder / "rows.csv"], target="y", **options).seeming_unit


@pytest.mark.parametrize("name", ["customer_id", "patient", "ID", "who"])
@pytest.mark.parametrize("values", [PERSON, [f"P{k}" for k in PERSON]], ids=["numbers", "text"])
def test_a_unit_is_found_even_if_it_is_dropped_or_kept(name, values, tmp_path):
    frame = PEOPLE.assign(**{name: values})
    for options in ({}, {"drop": [name]}, {"keep": [name]}):
        assert seeming_unit(frame, tmp_path, **options) == name


@pytest.mark.parametrize("name", ["shop", "product_id", "age", "customers"])
@pytest.mark.parametrize("n_values", [5, 40, 200])
def test_an_ordinary_category_is_no_unit(name, n_values, tmp_path):
    rng = np.random.default_rng(1)
    category = rng.integers(n_values, size=1200)
    effect = rng.normal(size=n_values)[category]
    outcome = X[:, 0] + effect + rng.normal(size=1200) > 0
    frame = ROWS.assign(**{name: category}, price=effect, y=outcome).sort_values("y")
    assert seeming_unit(frame, tmp_path) is None


def test_missing_names_join_no_rows(tmp_path):
    frame = ROWS.assign(email=[f"{k}@example.org" if k % 2 else None for k in range(1200)])
    assert seeming_unit(frame, tmp_path) is None
    assert seeming_unit(frame, tmp_path, drop=["email"]) is None


def test_the_command_asks_whether_repeated_rows_belong_together(run):
    frame = PEOPLE.assign(patient=PERSON)
    assert "Pass --groups patient" in run(frame)
    assert run(frame, "--groups patient")["accuracy"]["value"] < 0.8
    assert run(frame, "--independent-rows")["accuracy"]["value"] > 0.9


def test_the_command_refuses_units_that_are_in_both_files(run):
    frame = PEOPLE.assign(patient=PERSON)
    frame[::2].to_csv("test.csv", index=False)
    options = "--groups patient --test test.csv"
    assert "200 value(s) of 'patient' are in both files" in run(frame[1::2], options)
    assert run(frame[1::2], f"{options} --returning-units")["accuracy"]["value"] > 0.8


def test_the_command_asks_about_a_column_that_gives_the_answer(run):
    frame = ROWS.assign(refund=y * np.exp(X[:, 1]))
    assert "all but gives 'y': 'refund'" in run(frame)
    assert run(frame, "--drop refund")["accuracy"]["value"] < 0.8
    assert run(frame, "--keep refund")["accuracy"]["value"] == 1
