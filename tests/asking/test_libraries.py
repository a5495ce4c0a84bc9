"""Other libraries' models and frames, each against a loop that reseeds it by hand."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from catboost import CatBoostClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier, early_stopping
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from skorch import NeuralNetClassifier
from skorch.callbacks import EarlyStopping
from skorch.dataset import ValidSplit
from xgboost import XGBClassifier

from stability import ApproximatingEnsemble, StableClassifier, audit, compare, diagnose, metrics
from stability.asking.adapting import on_one_thread

X, y = make_classification(500, 8, n_informative=4, flip_y=0.15, weights=[0.7], random_state=1)
X = X.astype(np.float32)
N_SEEDS = 15
QUIET_CAT = {"iterations": 20, "verbose": 0}


def net(module=torch.nn.Linear, **more):
    shape = (
        {"module__in_features": 8, "module__out_features": 2} if isinstance(module, type) else {}
    )
    settings = {"criterion": torch.nn.CrossEntropyLoss, "train_split": None, "verbose": 0}
    return NeuralNetClassifier(module, max_epochs=3, lr=0.1, **shape, **settings, **more)


def seeded_net(seed):
    if seed is not None:
        torch.manual_seed(seed)
    return net()


MODELS = {
    "XGBoost": lambda seed: XGBClassifier(n_estimators=15, subsample=0.6, random_state=seed),
    "CatBoost": lambda seed: CatBoostClassifier(**QUIET_CAT, random_seed=seed),
    "LightGBM": lambda seed: LGBMClassifier(
        n_estimators=15, colsample_bytree=0.5, verbose=-1, random_state=seed
    ),
    "skorch": seeded_net,
    "imbalanced-learn": lambda seed: make_pipeline(SMOTE(random_state=seed), LogisticRegression()),
    "polars": lambda seed: DecisionTreeClassifier(max_features=2, random_state=seed),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_seed_churn_is_that_of_a_hand_loop_for_any_number_of_workers(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, test = (pl.DataFrame(part) if name == "polars" else part for part in (X[:350], X[350:]))
    given = {"X_test": test, "y_test": y[350:], "resampling": "seeds", "n_resamples": N_SEEDS}
    one, two = (audit(MODELS[name](None), train, y[:350], **given, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one.by_row, two.by_row, check_exact=True)
    assert one.warnings == () and list(tmp_path.iterdir()) == []

    by_hand = [
        on_one_thread(MODELS[name](k)).fit(train, y[:350]).predict(test) for k in range(N_SEEDS)
    ]
    _, low, high = one.overall.loc["disagreement"]
    assert 0 < low < metrics.disagreement(by_hand) < high


def test_catboost_is_reseeded_in_a_diagnosis_and_keeps_to_one_thread():
    model = CatBoostClassifier(**QUIET_CAT)
    assert diagnose(model, X, y, n_resamples=2).overall.loc["seed_only", "value"] > 0
    assert on_one_thread(model).get_params()["thread_count"] == 1
    assert model.get_params() == QUIET_CAT


def test_catboosts_categories_and_threshold():
    frame = pd.DataFrame(X).add_prefix("x").assign(shop=np.where(X[:, 0] > 0, "a", "b"))
    with pytest.raises(ValueError, match=r'cat_features=\("shop",\)'):
        audit(CatBoostClassifier(**QUIET_CAT, cat_features=["shop"]), frame, y)
    as_tuple = audit(
        CatBoostClassifier(**QUIET_CAT, cat_features=("shop",)), frame, y, n_resamples=3
    )
    params = {"cat_features": ["shop"]}
    at_fit = audit(CatBoostClassifier(**QUIET_CAT), frame, y, n_resamples=3, params=params)
    assert as_tuple.overall.equals(at_fit.overall)

    fitted = CatBoostClassifier(**QUIET_CAT, allow_writing_files=False).fit(X, y)
    given = audit(fitted, X, y, n_resamples=3, threshold=0.25)
    fitted.set_probability_threshold(0.25)
    assert audit(fitted, X, y, n_resamples=3).overall.equals(given.overall)


def test_xgboost_takes_any_labels_and_an_eval_set():
    model, words = XGBClassifier(n_estimators=30, early_stopping_rounds=2), np.array(["no", "yes"])

    def found(labels):
        params = {"eval_set": [(X[400:], labels[400:])], "verbose": False}
        return audit(model, X[:400], labels[:400], n_resamples=3, params=params).overall

    assert found(y).equals(found(words[y])) and found(y).equals(found(y + 1))
    ensemble = ApproximatingEnsemble(XGBClassifier(n_estimators=5), n_resamples=3).fit(X, words[y])
    assert ensemble.score(X, words[y]) > 0.8
    callbacks = [early_stopping(2, verbose=False)]
    params = {"eval_set": [(X[400:], y[400:])], "callbacks": callbacks}
    light = ApproximatingEnsemble(LGBMClassifier(verbose=-1), n_resamples=2)
    assert light.fit(X[:400], y[:400], **params).reference_.best_iteration_ < 100


@pytest.mark.slow
@pytest.mark.parametrize("name", ["XGBoost", "imbalanced-learn"])
def test_a_sample_with_too_few_rare_rows_is_drawn_again(name):
    rare = np.where(y == 1, 2, 0)
    rare[: 4 if name == "XGBoost" else 9] = 1
    model = XGBClassifier(n_estimators=2) if name == "XGBoost" else MODELS[name](None)
    given = {
        "X_test": X[350:],
        "y_test": rare[350:],
        "n_resamples": 100 if name == "XGBoost" else 30,
    }
    with pytest.warns(UserWarning, match=r"very few rows of the class\(es\) \[1\].*drawn again"):
        one, two = (audit(model, X[:350], rare[:350], **given, n_jobs=n) for n in (1, 2))
    assert one.settings["n_redrawn"] > 0 and one.overall.equals(two.overall)
    assert (one.settings, one.warnings) == (two.settings, two.warnings)


def test_a_model_that_no_sample_suits_fails_with_its_own_cause():
    rare = (np.arange(500) < 9).astype(int)
    models = {"a": MODELS["imbalanced-learn"](None), "b": LogisticRegression()}
    with pytest.raises(RuntimeError, match=r"of 'a' failed.*n_neighbors"):
        compare(models, X, rare, n_resamples=2)


def test_a_net_that_holds_a_module_is_warned_of():
    model = make_pipeline(net(torch.nn.Linear(8, 2)))
    with pytest.raises(ValueError, match=r"torch module Linear.*already trained.*X_test"):
        audit(model, X, y, n_resamples=3)
    with pytest.warns(UserWarning, match="torch module Linear.*already trained"):
        audit(model, X[:400], y[:400], X_test=X[400:], n_resamples=3)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (net(callbacks=[EarlyStopping()]).set_params(train_split=ValidSplit(5)), "random_halves"),
        (
            net(callbacks=[("a", EarlyStopping)]).set_params(train_split=ValidSplit(5)),
            "random_halves",
        ),
        (net(callbacks=[EarlyStopping("train_loss")]), "bootstrap"),
        (net().set_params(train_split=ValidSplit(5)), "bootstrap"),
        (CatBoostClassifier(**QUIET_CAT, eval_fraction=0.2), "random_halves"),
        (CatBoostClassifier(**QUIET_CAT), "bootstrap"),
    ],
)
def test_a_library_that_validates_on_its_own_rows_gets_no_copies(model, expected):
    assert audit(make_pipeline(model), X, y, n_resamples=2).settings["resampling"] == expected


def test_a_polars_frame_is_as_a_pandas_one():
    columns = {"x": X[:, 0].tolist(), "z": X[:, 1].tolist()}
    columns |= {"sex": ["F", "M", None, "F"] * 125, "band": [1, 2, 2, None, 1] * 100}
    found = []
    for library in (pl, pd):
        frame = library.DataFrame(columns)
        given = {"sensitive_features": frame[["sex", "band"]], "resampling": "halves"}
        result = audit(StableClassifier(), frame, library.Series(y), n_resamples=2, **given)
        deployed = StableClassifier(random_state=0).fit(frame[:200], y[:200])

        def anchor(rows, deployed=deployed, frame=frame):
            assert type(rows) is type(frame)
            return deployed.predict(rows)

        successor = StableClassifier(anchor=anchor, random_state=0).fit(frame, y)
        found.append((result.by_group, successor.predict_proba(frame)))
    pd.testing.assert_frame_equal(found[0][0], found[1][0])
    np.testing.assert_allclose(found[0][1], found[1][1])
    named = audit(
        LogisticRegression(), X, y, n_resamples=2, sensitive_features=pl.DataFrame(columns)["sex"]
    )
    assert set(named.by_group["attribute"]) == {"sex"}
