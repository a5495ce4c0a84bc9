"""A model that works for its owner gives the right result here, or a refusal that says why."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, PredefinedSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.tree import DecisionTreeClassifier

from stability import (
    AnchoredClassifier,
    ApproximatingEnsemble,
    StableClassifier,
    audit,
    audit_update,
    compare,
    diagnose,
)
from stability.asking.shrinking import stronger_settings

catboost, lightgbm, xgboost = map(pytest.importorskip, ["catboost", "lightgbm", "xgboost"])
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NUMBERS, y = make_classification(600, 4, flip_y=0.1, random_state=1)
X = pd.DataFrame(NUMBERS, columns=list("abcd"))
RNG = np.random.default_rng(0)
REFITTERS = [
    lambda model, y: audit(model, X, y, n_resamples=2),
    lambda model, y: diagnose(model, X, y, n_resamples=2),
    lambda model, y: compare({"mine": model, "tree": DecisionTreeClassifier()}, X, y),
    lambda model, y: AnchoredClassifier(model).fit(X, y),
    lambda model, y: ApproximatingEnsemble(model, n_resamples=2).fit(X, y),
]


def assert_no_refit(model, message, labels=y):
    for refit in REFITTERS:
        for wrapped in (model, make_pipeline(model)):
            with pytest.raises(ValueError, match=message):
                refit(wrapped, labels)


def test_a_spent_callback_is_refused_and_a_new_one_is_not():
    stop = {"eval_set": [(X[400:], y[400:])], "verbose": False}
    new = xgboost.XGBClassifier(callbacks=[xgboost.callback.EarlyStopping(rounds=5)])
    used = clone(new).fit(X[:400], y[:400], **stop)
    for model in (used, clone(used)):
        assert_no_refit(model, "callback EarlyStopping has been used")
    copies = AnchoredClassifier(new, anchor=used).fit(X[:390], y[:390], **stop).estimators_
    assert min(copy.get_booster().num_boosted_rounds() for copy in copies) > 5


def test_a_loaded_booster_is_not_refitted_but_still_serves(tmp_path):
    settings = {"n_estimators": 5, "max_depth": 1}
    xgboost.XGBClassifier(**settings).fit(X, y).save_model(tmp_path / "model.json")
    bare, told = xgboost.XGBClassifier(), xgboost.XGBClassifier(**settings)
    for model in (bare, told):
        model.load_model(tmp_path / "model.json")
    for model in (bare, clone(bare)):
        assert_no_refit(model, "came from load_model")
    held = AnchoredClassifier(told, anchor=bare, margin=1e9).fit(X, y)
    assert not audit_update(bare, held, X).by_row["flip"].any()


@pytest.mark.parametrize("grades", [[0, 1, 2], [5, 6, 7], ["low", "mid", "top"]])
@pytest.mark.parametrize("is_ordered", [False, True])
@pytest.mark.parametrize("declared", [["shop"], "auto"])
@pytest.mark.parametrize("has_sampler", [False, True])
def test_lightgbm_decides_alike_on_its_frame_and_its_file(
    grades, is_ordered, declared, has_sampler
):
    grade = pd.Categorical.from_codes(y + RNG.integers(2, size=600), grades, is_ordered)
    rows = X[["a"]].assign(shop=10 + 3 * y + RNG.integers(0, 4, 600), grade=grade)
    model = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1)
    if has_sampler:
        pipeline = pytest.importorskip("imblearn.pipeline")
        sampler = pytest.importorskip("imblearn.under_sampling").RandomUnderSampler()
        model = pipeline.make_pipeline(sampler, model)
        model.fit(rows, y, lgbmclassifier__categorical_feature=declared)
    else:
        model.fit(rows, y, categorical_feature=declared)
    for given in (rows, pd.read_csv(io.StringIO(rows.to_csv(index=False)))):
        found = audit_update(model.predict_proba(rows), model, given).by_row
        np.testing.assert_allclose(found["new_score"], found["old_score"])


def test_categories_that_lightgbm_cannot_place_are_asked_for():
    rows = X[["a"]].assign(count=y, grade=pd.Categorical(5 + y, ordered=True))
    model = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1).fit(rows, y)
    with pytest.raises(ValueError, match="name them in --categories"):
        audit_update(y, model, rows.astype({"grade": int}))


def test_a_linear_booster_is_asked_as_its_owner_asks_it():
    model = xgboost.XGBClassifier(booster="gblinear", n_estimators=5, n_jobs=1)
    found = audit(model, X[:400], y[:400], X_test=X[400:], n_resamples=2).by_row["reference"]
    assert found.tolist() == model.fit(X[:400], y[:400]).predict(X[400:]).tolist()


def test_a_native_catboost_model_gets_one_refusal_at_both_doors():
    quiet = {"verbose": 0, "allow_writing_files": False}
    native = catboost.train(
        catboost.Pool(X, y), {"iterations": 5, "loss_function": "Logloss"} | quiet
    )
    with pytest.raises(ValueError, match="raw scores"):
        audit_update(native, y, X)
    with pytest.raises(ValueError, match=r"The anchor gives .* raw scores"):
        AnchoredClassifier(LogisticRegression(), anchor=native).fit(X, y)


def audited_with(step, rows):
    model = make_pipeline(FunctionTransformer(step), LogisticRegression())
    return audit(model, rows, y, n_resamples=3).overall


def test_a_step_may_join_on_the_index_or_look_up_by_it_but_is_never_misled():
    rows = X.set_axis(RNG.permutation(600))
    side = pd.Series(y + RNG.normal(size=600), rows.index, name="side")
    joined = audited_with(lambda rows: rows.join((rows.a * rows.b).rename("ab")), rows)
    assert joined.equals(audited_with(lambda rows: rows.assign(ab=rows.a * rows.b), rows))
    looked_up = audited_with(lambda rows: rows.join(side), rows)
    assert looked_up.equals(audited_with(lambda rows: rows, rows.join(side)))
    with pytest.raises(RuntimeError, match="inconsistent numbers of samples"):
        audited_with(lambda rows: rows.join(side).join((rows.a * rows.b).rename("ab")), rows)


@pytest.mark.parametrize(
    "cv", [PredefinedSplit([-1] * 400 + [0] * 200), [(range(9), range(9, 99))]]
)
def test_folds_of_fixed_rows_are_refused(cv):
    search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 2]}, cv=cv)
    for model in (search, LogisticRegressionCV(cv=cv)):
        assert_no_refit(model, "cv of .* lists fixed rows")
    found = audit(search.set_params(cv=TimeSeriesSplit(2)), X, y, n_resamples=2)
    assert found.overall.loc["accuracy", "value"] > 0.7


def test_minus_one_is_refused_only_where_it_means_unlabelled():
    partial = np.where(RNG.random(600) < 0.5, -1, y)
    assert_no_refit(SelfTrainingClassifier(LogisticRegression()), "label -1", partial)
    assert audit(LogisticRegression(), X, 2 * y - 1, n_resamples=2).settings["classes"] == [-1, 1]


def test_numbers_as_text_are_refused_unless_they_are_few_or_declared_codes():
    amounts = X["a"].round(2).astype(str)
    for column in (amounts, amounts.mask(X.index == 0, "?")):
        with pytest.raises(ValueError, match="Column 'a' is text, but mostly numbers"):
            StableClassifier().fit(X.assign(a=column), y)
    for codes in (amounts.astype("category"), pd.Series(y).astype(str)):
        assert StableClassifier().fit(X.assign(a=codes), y).score(X.assign(a=codes), y) > 0.7


def test_copies_stay_together_in_every_question():
    noisy = y ^ (RNG.random(600) < 0.3)
    rows, labels = pd.concat([X] * 3, ignore_index=True), np.tile(noisy, 3)
    tree, by_hand = DecisionTreeClassifier(), {"groups": np.tile(np.arange(600), 3)}
    for ask, model in [(audit, tree), (diagnose, tree), (compare, {"a": tree, "b": clone(tree)})]:
        found = ask(model, rows, labels, n_resamples=2)
        assert found.overall.equals(ask(model, rows, labels, n_resamples=2, **by_hand).overall)
        assert "1,200 rows are copies" in found.warnings[0]


@pytest.mark.parametrize(
    "encode", [lambda rows: rows, lambda rows: pd.get_dummies(rows.astype(str))]
)
@pytest.mark.parametrize("n_values", [3, 12])
def test_rows_that_match_by_chance_are_no_copies(n_values, encode):
    rows = pd.DataFrame(RNG.integers(n_values, size=(600, 3)))
    labels = rows.sum(axis=1) + RNG.normal(size=600) * n_values / 2 > 1.5 * n_values
    found = audit(DecisionTreeClassifier(), encode(rows), labels, n_resamples=2)
    assert rows.duplicated().mean() > 0.1 and found.warnings == ()


def test_rows_of_the_wrong_width_are_refused_at_once():
    asked = []
    spy = FunctionTransformer(lambda rows: asked.append(len(rows)) or rows)
    for wrapper in (AnchoredClassifier, ApproximatingEnsemble):
        model = wrapper(make_pipeline(spy, DecisionTreeClassifier(max_depth=1))).fit(NUMBERS, y)
        asked.clear()
        with pytest.raises(ValueError, match=r"X has 3 features, but \w+ is expecting 4"):
            model.predict(NUMBERS[:, :3])
        assert asked == []


def test_an_update_runs_a_chain_once():
    asked = []

    def anchor(rows):
        asked.append(len(rows))
        return np.full(len(rows), 0.4)

    model = AnchoredClassifier(LogisticRegression(), anchor=anchor).fit(X, y)
    decided = model.predict(X).tolist()
    for wrapped in (model, make_pipeline(model)):
        asked.clear()
        assert audit_update(y, wrapped, X).by_row["new"].tolist() == decided and asked == [600]


def test_one_lost_column_gives_one_warning():
    model = None
    for _ in range(3):
        model = AnchoredClassifier(LogisticRegression(), anchor=model).fit(X, y)
    with pytest.warns(UserWarning, match=r"versions \[0, 1, 2\] is dropped.*Add them") as caught:
        model = AnchoredClassifier(LogisticRegression(), anchor=model).fit(X[["a"]], y)
    assert len(caught) == 1 and list(pickle.loads(pickle.dumps(model)).versions_) == [3]


def test_logistic_regression_is_shrunk_alike_whichever_way_it_names_its_penalty():
    ((name, _), *_) = stronger = stronger_settings(LogisticRegression())
    penalties = [value if name == "alpha" else 1 / value for _, value in stronger]
    assert penalties == pytest.approx([3, 10, 30, 100], rel=0.12)
