"""Models whose rule, outputs or fit could be misread, each against the right answer."""

import importlib
import pickle
import sys

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import PersonFold
from lightgbm import LGBMClassifier
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info, threadpool_limits

from stability import (
    AnchoredClassifier,
    ApproximatingEnsemble,
    StableClassifier,
    audit,
    audit_update,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, y = make_classification(1500, 6, n_informative=4, flip_y=0.1, weights=[0.8], random_state=2)
WORDS = np.array(["stay", "churn"])[y]
LIVE = GaussianNB().fit(X[:150], y[:150])
TEST = X[900:]
SELECTED = LIVE.predict_proba(TEST)[:, 1] >= 0.15
WRAPPERS = [AnchoredClassifier, lambda model: ApproximatingEnsemble(model, n_resamples=2)]


def successor(anchor=LIVE, labels=y, model=None, **settings):
    model = AnchoredClassifier(model or GaussianNB(), anchor=anchor, random_state=0, **settings)
    return model.fit(X[:900], labels[:900])


def xgb(**settings):
    return pytest.importorskip("xgboost").XGBClassifier(**{"n_estimators": 5} | settings)


def cat(**settings):
    quiet = {"verbose": 0, "allow_writing_files": False}
    return pytest.importorskip("catboost").CatBoostClassifier(20, **quiet, **settings)


@pytest.mark.parametrize(
    "anchor",
    [LIVE, FrozenEstimator(LIVE), LIVE.predict_proba, lambda X: LIVE.predict_proba(X)[:, 1]],
)
def test_the_threshold_applies_to_a_plain_anchors_scores(anchor):
    model = successor(anchor, threshold=0.15, margin=0.4)
    p = model.estimate_proba(TEST)[:, 1]
    is_close = abs(p - 0.15) <= 0.4 * 2 * 0.15 * 0.85
    assert model.predict(TEST).tolist() == np.where(is_close, SELECTED, p >= 0.15).tolist()


def test_a_plain_model_beside_an_anchored_threshold_is_ambiguous():
    model = successor(threshold=0.15, flip_budget=0.02)
    for pair in [(LIVE, model), (model, LIVE), (LIVE.predict_proba(TEST), make_pipeline(model))]:
        for no_rule in (None, (None, None)):
            with pytest.raises(ValueError, match=r"pass threshold=0.15.*pass its labels"):
                audit_update(*pair, TEST, threshold=no_rule)
    found = audit_update(LIVE, model, TEST, threshold=0.15).overall.loc["flip_rate", "value"]
    assert found == np.mean(model.predict(TEST) != SELECTED) < 0.04


@pytest.mark.parametrize(
    "first",
    [
        AnchoredClassifier(GaussianNB(), threshold=0.15, positive="churn"),
        make_pipeline(AnchoredClassifier(GaussianNB(), threshold=0.15, positive="churn")),
        ApproximatingEnsemble(GaussianNB(), n_resamples=2, threshold=0.15, positive="churn"),
        FixedThresholdClassifier(GaussianNB(), threshold=0.15, pos_label="churn"),
    ],
)
def test_the_threshold_and_its_class_are_inherited(first):
    last = clone(first).fit(X[:300], WORDS[:300])
    for anchor, settings, cut in [(last, {}, 0.15), (last, {"threshold": 0.3}, 0.3)]:
        model = successor(successor(anchor, WORDS, **settings), WORDS, margin=0)
        selected = model.predict_proba(TEST)[:, 0] >= cut
        assert (model.predict(TEST) == "churn").tolist() == selected.tolist()


def test_a_tuned_threshold_is_kept_and_an_unreadable_rule_refused():
    scoring = make_scorer(f1_score, pos_label="churn")
    tuned = TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring, cv=3)
    model = successor(None, WORDS, make_pipeline(tuned))
    cut = np.mean([member[-1].best_threshold_ for member in model.estimators_])
    selected = model.predict_proba(TEST)[:, 0] >= cut
    assert cut < 0.45 and (model.predict(TEST) == "churn").tolist() == selected.tolist()
    with pytest.raises(ValueError, match="its rule cannot be read"):
        successor(None, WORDS, tuned.set_params(response_method="decision_function"))


def test_a_search_around_an_anchored_model_is_as_its_best():
    anchored = AnchoredClassifier(LogisticRegression(), anchor=LIVE, random_state=0)
    search = GridSearchCV(anchored, {"margin": [0.4]}, cv=2).fit(X[:900], y[:900])
    by_hand = np.mean(LIVE.predict(TEST) != search.predict(TEST))
    for model in (search, search.best_estimator_):
        found = audit_update(LIVE, model, TEST, threshold=0.5)
        assert found.overall.loc["flip_rate", "value"] == by_hand


def test_catboosts_threshold_is_that_of_its_second_class():
    model = cat(class_names=("stay", "churn")).fit(X[:900], WORDS[:900])
    model.set_probability_threshold(0.2)
    found = audit(model, X[:900], WORDS[:900], X_test=TEST, n_resamples=2, positive="churn").by_row
    assert (found["reference"] == "churn").tolist() == (found["reference_score"] >= 0.2).tolist()
    fixed = FixedThresholdClassifier(cat(class_names=("stay", "churn")), threshold=0.2)
    for wrap in WRAPPERS:
        for wrapper in (wrap(model), clone(wrap(model)), wrap(fixed)):
            selected = wrapper.fit(X[:900], WORDS[:900]).predict_proba(TEST)[:, 0] >= 0.2
            assert (wrapper.predict(TEST) == "churn").tolist() == selected.tolist()


def test_catboost_predicts_on_one_thread_inside_any_wrapper(monkeypatch):
    kind, threads = pytest.importorskip("catboost").CatBoost, set()
    predict = kind._base_predict

    def spy(self, pool, prediction_type, start, end, thread_count, *more):
        threads.add(thread_count)
        return predict(self, pool, prediction_type, start, end, thread_count, *more)

    monkeypatch.setattr(kind, "_base_predict", spy)
    audit(GridSearchCV(cat(), {"depth": [2]}, cv=2), X, y, resampling="halves", n_resamples=2)
    pickle.loads(pickle.dumps(successor(model=cat()))).predict(TEST)
    assert threads == {1}


def test_a_function_may_overwrite_its_rows():
    rows = 3 * X + 5
    model = make_pipeline(StandardScaler(copy=False), LogisticRegression()).fit(rows.copy(), y)
    found = audit_update(model.predict, model.predict, rows)
    assert not found.by_row["flip"].any() and (rows == 3 * X + 5).all()


@pytest.mark.parametrize("labels", [y, np.array(["no", "yes"])[y]])
def test_a_function_of_scores_is_an_anchor_though_some_are_certain(labels):
    tree = DecisionTreeClassifier(min_samples_leaf=9, random_state=0).fit(X[:300], labels[:300])
    assert {0, 1} < set(tree.predict_proba(TEST)[:, 1])

    def scores(rows):
        return tree.predict_proba(rows)[:, 1]

    model = successor(scores, labels, margin=9)
    assert model.predict(TEST).tolist() == tree.predict(TEST).tolist()
    assert [model.predict(row[None])[0] for row in TEST[:20]] == tree.predict(TEST[:20]).tolist()
    by_function, by_model = (
        StableClassifier(anchor=anchor, random_state=0).fit(X[:300], labels[:300])
        for anchor in (scores, tree)
    )
    np.testing.assert_allclose(by_function.predict_proba(X), by_model.predict_proba(X), atol=1e-6)


def test_an_anchors_scores_of_the_other_class_are_refused():
    def churn(rows):
        return LIVE.predict_proba(rows)[:, 1]

    with pytest.raises(ValueError, match=r"clearly worse than chance.*positive"):
        successor(churn, WORDS)
    model = successor(churn, WORDS, positive="churn", margin=9)
    assert (model.predict(TEST) == "churn").tolist() == LIVE.predict(TEST).tolist()


def test_the_wrapper_that_a_torch_module_is_told_of_runs():
    module = torch.nn.Linear(6, 2)
    with pytest.raises(TypeError, match="torch module") as refusal:
        audit_update(LIVE, module, TEST)
    names = {"module": module, "np": np, "torch": torch}
    exec("if True:\n" + str(refusal.value).split("\n", 1)[1], names)
    by_hand = module(torch.tensor(TEST).float()).argmax(dim=1)
    assert audit_update(LIVE, names["scores"], TEST).by_row["new"].tolist() == by_hand.tolist()


@pytest.mark.parametrize("labels", [y + 1, 2 * y - 1])
def test_classes_that_are_numbered_otherwise_are_refused(labels):
    old = xgb().fit(X[:300], y[:300])
    for anchor in (old, old.predict):
        with pytest.raises(ValueError, match="numbered differently"):
            successor(anchor, labels)
        with pytest.raises(ValueError, match="numbered differently"):
            StableClassifier(anchor=anchor).fit(X, labels)
        with pytest.raises(ValueError, match="numbered differently"):
            audit_update(anchor, labels, X)


def reference(model, labels, **keywords):
    rows = {"X_test": TEST, "resampling": "seeds", "n_resamples": 2}
    return audit(model, X[:900], labels[:900], **rows, **keywords).by_row["reference"].tolist()


@pytest.mark.parametrize(
    ("labels", "scoring"), [(y + 1, "recall"), (WORDS, make_scorer(f1_score, pos_label="churn"))]
)
def test_a_scorer_around_xgboost_sees_the_users_labels(labels, scoring):
    vote = VotingClassifier([("xgb", xgb()), ("linear", LogisticRegression())], voting="soft")
    model = TunedThresholdClassifierCV(vote, scoring=scoring, cv=2)
    assert reference(model, labels) == model.fit(X[:900], labels[:900]).predict(TEST).tolist()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: GridSearchCV(make_pipeline(model), {"xgbclassifier__max_depth": [1, 3]}),
        lambda model: make_pipeline(SelectFromModel(model), LogisticRegression()),
        lambda model: CalibratedClassifierCV(model, cv=2),
    ],
)
def test_xgboost_takes_any_labels_at_any_depth(wrap):
    by_hand = wrap(xgb()).fit(X[:900], y[:900]).predict(TEST)
    assert reference(wrap(xgb()), y + 1) == (by_hand + 1).tolist()


def test_xgboost_takes_text_labels_and_weights_for_its_eval_set():
    def found(labels):
        params = {"eval_set": [(TEST, labels[900:])], "sample_weight_eval_set": [1 + y[900:]]}
        return reference(xgb(early_stopping_rounds=2), labels, params=params | {"verbose": False})

    words = np.array(["no", "yes"])
    assert found(words[y]) == words[found(y)].tolist()


def logistic_loss(truth, raw):
    p = 1 / (1 + np.exp(-raw))
    return p - truth, p * (1 - p)


@pytest.mark.parametrize(
    "make",
    [
        lambda: xgb(objective="binary:logitraw"),
        lambda: LGBMClassifier(objective=logistic_loss, n_estimators=5, verbose=-1),
    ],
)
def test_raw_scores_are_named(make):
    with pytest.raises(RuntimeError, match="raw scores"):
        audit(make(), X, y, n_resamples=2)
    with pytest.raises(ValueError, match="raw scores"):
        audit_update(LIVE, make().fit(X, y), X)


def test_a_loaded_chain_decides_as_it_did_whatever_its_function_now_reads(tmp_path, monkeypatch):
    (tmp_path / "live_settings.py").write_text("COLUMN = 0")
    (tmp_path / "live_model.py").write_text(
        "import live_settings\nCUT = 0\n"
        "def side(X): return X[:, live_settings.COLUMN] > CUT\n"
        "def decide(X): return side(X).astype(int)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("live_model")
    model = successor(successor(module.decide, margin=0.5), margin=0.5)
    decided, saved = model.predict(TEST), pickle.dumps(model)
    module.CUT, module.live_settings.COLUMN = 1, 2
    assert (model.predict(TEST) != decided).any()
    for loaded in (pickle.loads(saved), pickle.loads(pickle.dumps(pickle.loads(saved)))):
        assert loaded.predict(TEST).tolist() == decided.tolist()
    monkeypatch.setattr("stability.asking.anchors.PYTHON", (3, 99))
    with pytest.raises(ValueError, match=f"saved under Python 3.{sys.version_info.minor}"):
        pickle.loads(saved).predict(TEST)


def test_a_numpy_integer_is_a_seed_too():
    sampled = {"n_estimators": 10, "subsample": 0.5, "subsample_freq": 1, "verbose": -1}
    plain, pinned = (
        audit(LGBMClassifier(**sampled, **seed), X, y, resampling="seeds", n_resamples=3).overall
        for seed in ({}, {"bagging_seed": np.int64(7)})
    )
    assert pinned.equals(plain) and plain.loc["disagreement", "value"] > 0


@pytest.mark.parametrize("request_", [True, "weight"])
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_routed_weights_reach_a_wrapped_model(wrap, request_):
    weights = 1 + 9 * y
    direct = wrap(GaussianNB()).set_params(random_state=0).fit(X, y, sample_weight=weights)
    with config_context(enable_metadata_routing=True):
        inner = GaussianNB().set_fit_request(sample_weight=request_)
        routed = clone(make_pipeline(wrap(inner).set_params(random_state=0)))
        routed.fit(X, y, **{"sample_weight" if request_ is True else request_: weights})
    np.testing.assert_allclose(routed.predict_proba(TEST), direct.predict_proba(TEST))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_groups_reach_a_splitter_inside_an_audited_wrapper(wrap, routing):
    person = np.arange(1500) % 200
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=PersonFold(2))
    rows = np.column_stack([X, person])
    with config_context(enable_metadata_routing=routing):
        found = audit(make_pipeline(wrap(search)), rows, y, groups=person, n_resamples=2)
    assert found.overall.loc["accuracy", "value"] > 0.7


def test_a_backend_that_cannot_serve_is_named():
    with joblib.parallel_config("multiprocessing"), pytest.raises(ValueError, match='"loky"'):
        audit(GaussianNB(), X, y, n_resamples=2, n_jobs=2)


def test_threads_leave_the_callers_pools_as_they_were():
    with threadpool_limits(2), joblib.parallel_config("threading"):
        before = threadpool_info()
        audit(LogisticRegression(), X, y, n_resamples=20, n_jobs=2)
        assert threadpool_info() == before


def test_an_arrow_table_is_as_a_pandas_frame():
    frame = pd.DataFrame(X).add_prefix("x")
    arrow, plain = (
        audit(GaussianNB(), rows, y, n_resamples=2) for rows in (pa.Table.from_pandas(frame), frame)
    )
    pd.testing.assert_frame_equal(arrow.overall, plain.overall)


def test_scores_for_pairs_of_three_classes_are_not_taken_for_a_ranking():
    three = np.digitize(X[:, 0], [-1, 1])
    model = make_pipeline(SVC(decision_function_shape="ovo")).fit(X, three)
    assert "roc_auc_change" not in audit_update(model, model, X, three).overall.index
