"""Every kind of model through every door, against decisions that are counted by hand."""

import json
import pickle
import sys
from functools import cache
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from stability import AnchoredClassifier, ApproximatingEnsemble, audit, audit_update
from stability.cli.main import main

catboost, lightgbm, xgboost = map(pytest.importorskip, ["catboost", "lightgbm", "xgboost"])
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
PLAIN = pd.DataFrame(
    {
        "mean a": RNG.normal(size=900).round(3),
        "b": RNG.normal(size=900).round(3),
        "shop": RNG.choice([10, 20, 30], 900),
        "plan": RNG.choice(["a", "A", " a", "?"], 900),
    }
)
X = PLAIN.astype({"shop": "category", "plan": "category"})
RISK = X["mean a"] - X["b"] / 2 + (X["shop"] == 20) + 2 * X["plan"].isin(["A", "?"])
NUMBERED = (RISK + RNG.normal(size=900) > 2).to_numpy(int)
WORDS = np.array(["keeps", "leaves"])
y = WORDS[NUMBERED]
TRAIN, TEST = slice(600), slice(600, None)
SHUFFLED = ["plan", "b", "shop", "mean a"]


def one_hot():
    encoder = OneHotEncoder(handle_unknown="ignore")
    encode = make_column_transformer((encoder, ["shop", "plan"]), remainder="passthrough")
    return make_pipeline(encode, LogisticRegression())


def light():
    return lightgbm.LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1)


def extreme():
    return xgboost.XGBClassifier(n_estimators=10, max_depth=3, enable_categorical=True, n_jobs=1)


def cat(**more):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return catboost.CatBoostClassifier(10, cat_features=("shop", "plan"), **quiet, **more)


#: None of these draws on its seed here, so that a refit can be repeated by hand. CatBoost does.
ESTIMATORS = {
    "scikit-learn": lambda: HistGradientBoostingClassifier(max_iter=10),
    "pipeline": one_hot,
    "search": lambda: GridSearchCV(light(), {"num_leaves": [4, 8]}, cv=2),
    "fixed threshold": lambda: FixedThresholdClassifier(light(), threshold=0.2),
    "tuned threshold": lambda: TunedThresholdClassifierCV(one_hot(), scoring="balanced_accuracy"),
    "LightGBM": light,
    "XGBoost": extreme,
    "CatBoost": cat,
}
KINDS = [*ESTIMATORS, "LightGBM Booster", "XGBoost Booster", "function", "anchored"]


@cache
def fitted(kind):
    """Return a model, and its decisions on the test rows by its own library's plainest call."""
    if kind == "LightGBM Booster":
        model, decided = fitted("LightGBM")
        return lightgbm.Booster(model_str=model.booster_.model_to_string()), decided
    if kind == "XGBoost Booster":
        model, decided = fitted("XGBoost")
        return model.get_booster(), decided
    if kind == "function":
        model, decided = fitted("pipeline")
        return (lambda rows: model.predict_proba(rows[list(X)])[:, 1]), decided
    if kind == "XGBoost":
        model = extreme().fit(X[TRAIN], NUMBERED[TRAIN])
        return model, WORDS[model.predict(X[TEST])]
    if kind == "anchored":
        model = AnchoredClassifier(light(), anchor=fitted("XGBoost Booster")[0], random_state=0)
    else:
        model = ESTIMATORS[kind]()
    return model.fit(X[TRAIN], y[TRAIN]), model.predict(X[TEST])


def through_audit_update(model, command):
    return audit_update(y[TEST], model, X[SHUFFLED][TEST], y[TEST]).by_row["new"]


def through_an_anchor(model, command):
    wider = X[SHUFFLED].assign(extra=np.arange(900) % 7)
    successor = AnchoredClassifier(light(), anchor=model, margin=99).fit(wider[TRAIN], y[TRAIN])
    return successor.predict(wider[TEST].iloc[:, ::-1])


def through_the_command(model, command):
    rows = PLAIN[SHUFFLED].assign(outcome=y, said=y[::-1])[TEST]
    status, error = command(rows, "--old said --new shipped:model --target outcome", model=model)
    if status:
        raise ValueError(error)
    return pd.read_csv("out.csv")["new"]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setitem(sys.modules, "shipped", ModuleType("shipped"))

    def run(rows, line, to_csv=None, **models):
        vars(sys.modules["shipped"]).update(models)
        rows.to_csv("rows.csv", index=False, **to_csv or {})
        status = main(f"update rows.csv {line} --rows out.csv".split())
        return status, capsys.readouterr().err

    return run


@pytest.mark.parametrize("door", [through_audit_update, through_an_anchor, through_the_command])
@pytest.mark.parametrize("kind", KINDS)
def test_every_fitted_model_decides_alike_through_every_door(kind, door, command):
    model, by_hand = fitted(kind)
    if kind == "XGBoost":  # it knows only 0 and 1, and cannot say which word is which
        with pytest.raises(ValueError, match="mix text and numbers"):
            door(model, command)
    else:
        assert list(door(model, command)) == by_hand.tolist()
        assert 0.1 < np.mean(by_hand == "leaves") < 0.9


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_estimator_is_refitted_as_by_hand(kind):
    model = ESTIMATORS[kind]()
    rows = {"X_test": X[SHUFFLED][TEST], "y_test": y[TEST]}
    found = audit(model, X[TRAIN], y[TRAIN], **rows, resampling="seeds", n_resamples=2)
    ensemble = ApproximatingEnsemble(model, resampling="seeds", n_resamples=2)
    ensemble.fit(X[TRAIN], y[TRAIN])
    by_hand = fitted(kind)[1]
    if kind == "CatBoost":
        seed = ensemble.reference_.get_param("random_seed")
        by_hand = cat(random_seed=seed).fit(X[TRAIN], y[TRAIN]).predict(X[TEST])
    assert found.by_row["reference"].tolist() == by_hand.tolist()
    assert ensemble.arbitrariness(X[SHUFFLED][TEST])["reference"].tolist() == by_hand.tolist()


@pytest.mark.parametrize(
    "kind", ["LightGBM", "CatBoost", "XGBoost Booster", "pipeline", "anchored"]
)
def test_a_missing_column_is_named(kind):
    with pytest.raises(ValueError, match=r"(needs the column|are missing).*'b'"):
        audit_update(y, fitted(kind)[0], X.drop(columns="b"), y)


def test_a_pipeline_needs_no_column_that_it_drops():
    model = make_pipeline(make_column_transformer(("passthrough", ["b"])), LogisticRegression())
    found = audit_update(y, model.fit(X, y), X[["b"]], y)
    assert found.by_row["new"].tolist() == model.predict(X).tolist()


def test_test_rows_that_lack_a_column_are_refused_before_any_fit():
    with pytest.raises(ValueError, match=r"fitted to X needs the column\(s\) \['b'\]"):
        audit(light(), X, y, X_test=X.rename(columns={"b": "c"}))


@pytest.mark.parametrize("to_csv", [{"sep": ";", "decimal": ","}, {"sep": "\t"}])
def test_the_command_reads_a_models_rows_in_any_dialect(to_csv, command):
    model, by_hand = fitted("pipeline")
    rows = PLAIN.rename(columns={"b": "B"}).assign(said=y)[TEST]
    assert command(rows, "--old said --new shipped:model", to_csv, model=model)[0] == 0
    assert pd.read_csv("out.csv")["new"].tolist() == by_hand.tolist()


def test_the_command_keeps_a_value_that_is_not_missing(command):
    rows = PLAIN.replace({"plan": {"A": "NA"}})
    model = one_hot().fit(rows, y)
    line = "--old said --new shipped:model --not-missing NA"
    assert command(rows.assign(said=y), line, model=model)[0] == 0
    assert pd.read_csv("out.csv")["new"].tolist() == model.predict(rows).tolist()


def test_codes_that_a_booster_knows_as_text_are_matched_with_a_files_numbers(command):
    rows = X.assign(shop=X["shop"].cat.rename_categories(["01", "02", "30"]))
    model = light().fit(rows, y)
    assert command(rows.assign(said=y), "--old said --new shipped:model", model=model)[0] == 0
    assert pd.read_csv("out.csv")["new"].tolist() == model.predict(rows).tolist()


def test_a_model_that_names_no_columns_never_sees_a_hidden_one(command):
    named = LogisticRegression().fit(PLAIN[["b", "shop"]], y)
    bare = LogisticRegression().fit(PLAIN[["mean a", "b"]].to_numpy(), y)
    line = "--old shipped:named --new shipped:bare --drop shop plan"
    assert command(PLAIN, line, named=named, bare=bare)[0] == 0
    found = pd.read_csv("out.csv")
    assert found["old"].tolist() == named.predict(PLAIN[["b", "shop"]]).tolist()
    assert found["new"].tolist() == bare.predict(PLAIN[["mean a", "b"]].to_numpy()).tolist()


@pytest.mark.parametrize("kind", ["LightGBM", "pipeline"])
def test_the_command_gives_an_anchor_its_rows_as_it_knows_them(kind, command, capsys):
    anchor, by_hand = fitted(kind)
    sys.modules["shipped"].model = AnchoredClassifier(clone(anchor), anchor=anchor, margin=99)
    PLAIN[SHUFFLED].assign(y=y)[TRAIN].to_csv("train.csv", index=False)
    PLAIN.assign(y=y)[TEST].to_csv("test.csv", index=False)
    line = "train.csv --test test.csv --target y --model shipped:model --resampling halves"
    assert main(f"audit {line} --resamples 2 --rows out.csv --json".split()) == 0
    assert json.loads(capsys.readouterr().out)["overall"]["disagreement"]["value"] == 0
    assert pd.read_csv("out.csv")["reference"].tolist() == by_hand.tolist()


def test_a_booster_stops_at_its_best_iteration():
    numbers = X[["mean a", "b"]]
    train, test = (xgboost.DMatrix(numbers[part], NUMBERED[part]) for part in (TRAIN, TEST))
    stopping = {"evals": [(test, "test")], "early_stopping_rounds": 30, "verbose_eval": False}
    booster = xgboost.train({"objective": "binary:logistic", "eta": 1}, train, 99, **stopping)
    best = booster.predict(test, iteration_range=(0, booster.best_iteration + 1))
    assert ((best > 0.5) != (booster.predict(test) > 0.5)).any()
    for positive in (0, 1):
        found = audit_update(NUMBERED[TEST], booster, numbers[TEST], positive=positive)
        assert found.by_row["new"].tolist() == (best > 0.5).tolist()
    held = AnchoredClassifier(LogisticRegression(), anchor=booster, margin=9).fit(numbers, NUMBERED)
    assert pickle.loads(pickle.dumps(held)).predict(numbers[TEST]).tolist() == (best > 0.5).tolist()
