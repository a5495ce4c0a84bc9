"""Auditing a model: the schemes, and the ordinary inputs that trip such tools."""

import pickle
import warnings
import weakref
from dataclasses import FrozenInstanceError
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from stability import DropoutMLPClassifier, audit, audit_predictions
from stability.fitting.schemes import SCHEMES

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, y = make_classification(200, 6, flip_y=0.1, random_state=0)
SEX = np.where(X[:, 0] > 0, "F", "M")
NUMBERED = np.column_stack([np.arange(len(X)), X])
TREE = DecisionTreeClassifier(max_features=2)


def quick(estimator=TREE, X=X, y=y, **keywords):
    return audit(estimator, X, y, **{"n_resamples": 6, **keywords})


class Spy(ClassifierMixin, BaseEstimator):
    """A tree that logs the rows, seed and predictions of each fit. Column 0 numbers the rows."""

    log: ClassVar[list] = []
    fail_after: ClassVar[float] = np.inf
    failure: ClassVar[type] = RuntimeError

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        if len(self.log) >= self.fail_after:
            raise self.failure("out of patience")
        self.tree_ = DecisionTreeClassifier(max_features=2, random_state=self.random_state)
        self.classes_ = self.tree_.fit(X[:, 1:], y).classes_
        alive = sum(entry["model"]() is not None for entry in self.log)
        entry = {"rows": X[:, 0].astype(int), "seed": self.random_state, "alive": alive}
        self.log.append(entry | {"model": weakref.ref(self)})
        return self

    def predict(self, X):
        self.log[-1] |= {"test": X[:, 0].astype(int), "labels": self.tree_.predict(X[:, 1:])}
        return self.log[-1]["labels"]


@pytest.fixture
def log(monkeypatch):
    monkeypatch.setattr(Spy, "log", [])
    return Spy.log


def spied(log, **keywords):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Every order")  # a tree does not depend on it
        result = quick(Spy(), NUMBERED, **keywords)
    reference, *members = log
    assert all(set(fit["rows"]).isdisjoint(fit["test"]) for fit in log)
    n_seeds = 1 if keywords.get("resampling") == "order" else len(log)
    assert len({fit["seed"] for fit in log}) == n_seeds
    return result, reference, members


def test_the_bootstrap_gives_the_tables_of_its_members_predictions(log):
    result, reference, members = spied(log, sensitive_features=SEX, bootstrap_fraction=0.8)
    assert len(set(reference["rows"])) == 140
    assert all(len(set(fit["rows"])) < len(fit["rows"]) == 112 for fit in members)
    test = reference["test"]
    with pytest.warns(UserWarning, match="vote is tied"):
        by_hand = audit_predictions(
            labels=[fit["labels"] for fit in members],
            reference=reference["labels"],
            y=y[test],
            sensitive_features=SEX[test],
        )
    assert_same(result, by_hand)
    assert result.by_row.index.tolist() == test.tolist()


def test_halves_are_complementary_and_only_partners_are_compared(log):
    result, reference, members = spied(log, resampling="halves")
    pairs = list(zip(members[::2], members[1::2], strict=True))
    assert len(pairs) == 6
    assert all(sorted([*a["rows"], *b["rows"]]) == sorted(reference["rows"]) for a, b in pairs)
    expected = np.mean([a["labels"] != b["labels"] for a, b in pairs])
    assert result.overall.loc["disagreement", "value"] == pytest.approx(expected)


def test_order_keeps_the_rows_and_the_seed(log):
    _, reference, members = spied(log, resampling="order")
    assert all(sorted(fit["rows"]) == list(reference["rows"]) for fit in members)
    assert len({tuple(fit["rows"]) for fit in log}) == 7


def test_seeds_keep_the_rows(log):
    result, reference, members = spied(log, resampling="seeds")
    assert all(np.array_equal(fit["rows"], reference["rows"]) for fit in members)
    assert result.overall.loc["disagreement", "value"] > 0


@pytest.mark.parametrize("share", [0.2, 0.5, 1])
def test_refresh_swaps_its_share_and_compares_with_the_unswapped_fit(log, share):
    result, reference, members = spied(log, resampling="refresh", refresh_share=share)
    size = len(reference["rows"])
    for fit in members:
        assert len(set(fit["rows"])) == size
        assert len(set(fit["rows"]) - set(reference["rows"])) == round(share * size)
    expected = np.mean([fit["labels"] != reference["labels"] for fit in members])
    assert result.overall.loc["disagreement", "value"] == pytest.approx(expected)


def test_fitted_members_are_not_kept(log):
    spied(log)
    assert [fit["alive"] for fit in log] == [0] * 7


def test_the_users_own_test_set_with_its_sensitive_features(log):
    features = pd.DataFrame({"sex": SEX[150:]}, index=np.arange(50) + 1000)
    given = {"X_test": NUMBERED[150:], "sensitive_features": features}
    result = quick(Spy(), NUMBERED[:150], y[:150], y_test=y[150:], **given)
    assert len(log[0]["rows"]) == 150 and result.by_row.index.equals(features.index)
    right = np.mean([fit["labels"] == y[150:] for fit in log[1:]], axis=0)
    found = result.by_group.query("metric == 'accuracy' and group == 'F'")["value"].item()
    assert found == pytest.approx(right[SEX[150:] == "F"].mean())
    assert "accuracy" not in quick(Spy(), NUMBERED[:150], y[:150], **given).overall.index


@pytest.mark.parametrize("resampling", SCHEMES)
def test_lightgbm_in_a_pipeline(resampling):
    frame = pd.DataFrame(X).add_prefix("x").assign(sex=pd.Categorical(SEX))
    model = make_pipeline(LGBMClassifier(n_estimators=10, colsample_bytree=0.5, verbose=-1))
    model.set_params(lgbmclassifier__subsample=0.7, lgbmclassifier__subsample_freq=1)
    result = quick(model, frame, np.array(["no", "yes"])[y], resampling=resampling)
    assert 0 < result.overall.loc["disagreement", "value"] < 0.3
    assert result.overall.loc["accuracy", "value"] > 0.7
    assert result.overall.notna().all(axis=None)


def test_lightgbm_gets_one_thread_unless_the_user_chose(monkeypatch):
    threads, fit = [], LGBMClassifier.fit
    monkeypatch.setattr(
        LGBMClassifier, "fit", lambda self, X, y: threads.append(self.n_jobs) or fit(self, X, y)
    )
    for n_jobs in (None, 2):
        quick(LGBMClassifier(n_estimators=3, n_jobs=n_jobs, verbose=-1), n_resamples=2)
    assert threads == [1, 1, 1, 2, 2, 2]


@pytest.mark.parametrize("names", [["no", "yes"], [1, 2], [False, True], [-1.0, 1.0]], ids=str)
@pytest.mark.parametrize("container", [np.array, list, pd.Series, pd.Categorical])
def test_the_spelling_of_labels_changes_nothing(names, container):
    result = quick(y=container([names[k] for k in y]), sensitive_features=SEX)
    assert_same(result, quick(sensitive_features=SEX))
    assert set(result.by_row["ensemble"]) == set(names)


def test_a_rare_class_absent_from_a_sample_keeps_the_columns_aligned():
    labels = np.array(["a"] + ["b"] * 20 + ["c"] * 20)
    x = np.array([[0]] + [[5]] * 20 + [[9]] * 20)
    rows = quick(DecisionTreeClassifier(), x, labels, X_test=[[0], [5], [9]], n_resamples=30).by_row
    p = rows.filter(like="mean_prediction").to_numpy()
    assert 0 < p[0, 0] < 1
    assert p == pytest.approx(np.array([[p[0, 0], 1 - p[0, 0], 0], [0, 1, 0], [0, 0, 1]]))


def test_a_sample_with_one_class_is_drawn_again_and_counted(log):
    rare = (np.arange(30) == 0).astype(int)
    with pytest.warns(UserWarning, match="collapsed"):
        result = quick(Spy(), NUMBERED[:30], rare, X_test=NUMBERED[[0]], n_resamples=40)
    assert len(log) == 41 and all(0 in fit["rows"] for fit in log)
    # A draw misses the rare row with probability 0.36, so 40 successes cost 23 ± 6 failures.
    assert 5 < result.settings["n_redrawn"] < 45


def test_frames_sparse_rows_and_nan_pass_through():
    frame = pd.DataFrame(X).add_prefix("x").assign(note="unused")
    by_name = make_column_transformer(("passthrough", [f"x{k}" for k in range(6)]))
    assert_same(quick(make_pipeline(by_name, TREE), frame), quick())
    for matrix in (sparse.csr_matrix, sparse.coo_array):
        found = quick(KNeighborsClassifier(), matrix(X))
        assert_same(found, quick(KNeighborsClassifier()))
    # Here the label shows only in what is missing, so filling or dropping NaN would lose it.
    holes = np.where(y[:, None], np.nan, X)
    assert quick(DecisionTreeClassifier(), holes).overall.loc["accuracy", "value"] == 1


@pytest.mark.slow
def test_nested_seeds_are_distinct_set_or_not_and_whatever_the_workers():
    unset, fixed = (
        make_pipeline(StandardScaler(), RandomForestClassifier(3, random_state=seed))
        for seed in (None, 1)
    )
    result = quick(unset, resampling="seeds")
    assert result.overall.loc["disagreement", "value"] > 0
    assert_same(result, quick(fixed, resampling="seeds", n_jobs=2))
    assert not result.overall.equals(quick(unset, resampling="seeds", random_state=1).overall)


def test_a_fitted_warm_start_estimator_is_as_a_fresh_one_and_untouched():
    fitted = RandomForestClassifier(3, warm_start=True).fit(X, 1 - y)
    before = pickle.dumps(fitted)
    assert_same(quick(fitted), quick(RandomForestClassifier(3)))
    assert pickle.dumps(fitted) == before


def test_no_predict_proba_gives_the_label_metrics():
    names = set(quick(RidgeClassifier()).overall.index)
    assert {"disagreement", "flip_rate", "label_stability", "kappa", "tpr"} <= names
    assert names.isdisjoint({"std", "iqr", "mean_prediction", "overall_uncertainty"})


def test_labels_come_from_predict():
    strict = FixedThresholdClassifier(LogisticRegression(), threshold=0.9)
    found, plain = (quick(model).overall["value"] for model in (strict, LogisticRegression()))
    assert found["mean_prediction"] == pytest.approx(plain["mean_prediction"])
    assert found["accuracy"] < plain["accuracy"]


@pytest.mark.parametrize("index", [np.arange(200)[::-1], [f"r{k}" for k in range(200)], [7] * 200])
def test_any_index_gives_the_plain_result(index):
    features = pd.Series(SEX, index, name="attribute")
    result = quick(TREE, pd.DataFrame(X, index), pd.Series(y, index), sensitive_features=features)
    plain = quick(sensitive_features=SEX)
    assert_same(result, plain)
    assert result.by_row.index.tolist() == [index[k] for k in plain.by_row.index]


@pytest.mark.parametrize("part", ["y", "sensitive_features", "groups"])
def test_indexes_that_disagree_are_refused(part):
    with pytest.raises(ValueError, match=f"indexes of X and {part} disagree"):
        quick(X=pd.DataFrame(X), **{part: pd.Series(y)[::-1]})


def test_missing_sensitive_values_are_a_group_and_counts_add_up():
    features = {
        "sex": [None if k % 5 == 0 else sex for k, sex in enumerate(SEX)],
        "band": np.where(np.arange(200) % 7, np.arange(200) % 2, np.nan),
    }
    result = quick(sensitive_features=features)
    sizes = result.by_group.query("metric == 'disagreement'").set_index(["attribute", "group"])["n"]
    assert sizes.groupby("attribute").sum().to_dict() == dict.fromkeys(
        ["sex", "band", "sex & band"], 60
    )
    assert sizes["sex", "(missing)"] == (result.by_row.index % 5 == 0).sum()
    assert sizes["band"].index.tolist() == ["0", "1", "(missing)"]


@pytest.mark.parametrize("resampling", SCHEMES)
def test_a_persons_rows_stay_together(log, resampling):
    spied(log, groups=[f"p{k % 50}" for k in range(200)], resampling=resampling)
    for fit in log:
        for rows in (fit["rows"], fit["test"]):
            assert np.ptp(np.bincount(rows, minlength=200).reshape(4, 50), axis=0).max() == 0


def test_groups_restore_the_churn_that_repeated_rows_hide():
    model, copies = KNeighborsClassifier(1), (X.repeat(6, axis=0), y.repeat(6))
    truth = quick(model, n_resamples=20).overall.loc["disagreement", "value"]
    grouped = quick(model, *copies, groups=np.arange(200).repeat(6), n_resamples=20)
    assert grouped.overall.loc["disagreement", "value"] == pytest.approx(truth)
    apart = quick(model, *copies, groups=np.arange(1200), n_resamples=20)
    assert apart.overall.loc["disagreement", "value"] < truth / 3
    with pytest.warns(UserWarning, match="1,000 rows are copies"):
        pd.testing.assert_frame_equal(
            quick(model, *copies, n_resamples=20).overall, grouped.overall
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 25]}, cv=2)),
        HistGradientBoostingClassifier(early_stopping=True, max_iter=3),
        DropoutMLPClassifier(max_epochs=10),
    ],
    ids=["search", "boosting", "network"],
)
def test_inner_validation_gets_the_bootstrap_only_by_name(model):
    with pytest.warns(UserWarning, match='copies leak.*resampling="halves"'):
        named = quick(model, n_resamples=2, resampling="bootstrap")
    assert len(named.warnings) == 1 and named.settings["resampling"] == "bootstrap"
    unnamed = quick(model, n_resamples=2)
    assert_same(unnamed, quick(model, n_resamples=2, resampling="random_halves"))
    assert unnamed.warnings == () and "random halves" in unnamed.summary
    assert "holds out some of its own training rows" in unnamed.settings["why_not_bootstrap"]
    with pytest.raises(ValueError, match="Leave out bootstrap_fraction"):
        quick(model, bootstrap_fraction=0.5)
    assert quick(model, n_resamples=2, resampling="halves").warnings == ()


def test_seeds_for_a_model_that_ignores_them_is_warned_of():
    with pytest.warns(UserWarning, match="same predictions"):
        result = quick(LogisticRegression(), resampling="seeds")
    assert result.overall.loc["disagreement", "value"] == 0


def test_a_test_set_with_other_spellings_or_shared_units_is_refused():
    with pytest.raises(ValueError, match=r"\[2\] never occur in the training set"):
        quick(X_test=X, y_test=2 * y)
    with pytest.raises(ValueError, match="both the training and the test set"):
        quick(X_test=X[:2], groups=np.arange(200), groups_test=[199, 200])
    with pytest.raises(ValueError, match="Pass groups_test"):
        quick(X_test=X[:2], groups=np.arange(200))
    words = np.array(["a", "b", "rare"])[np.where(np.arange(200) < 4, 2, y)]
    with pytest.raises(ValueError, match=r"\['Rare'\] never occur in the training set"):
        quick(y=words, X_test=X, y_test=np.char.replace(words, "rare", "Rare"))


def test_a_class_that_is_new_in_the_test_set_counts_as_an_error():
    with pytest.warns(UserWarning, match=r"\[2\] never occur in the training set"):
        result = quick(X_test=X, y_test=np.where(np.arange(200) < 50, 2, y))
    assert result.overall.loc["accuracy", "value"] <= 0.75


def test_an_unseen_category_names_the_member_and_the_cause():
    frame = pd.DataFrame({"town": ["rare", *SEX[1:]]})
    model = make_pipeline(OneHotEncoder(), LogisticRegression())
    with pytest.raises(RuntimeError, match=r"Fit \d+ of 'members'.*unknown categories \['rare'\]"):
        quick(model, frame, X_test=frame, n_resamples=30)


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_an_interrupted_audit_resumes(log, monkeypatch, tmp_path, failure):
    with monkeypatch.context() as patch:
        patch.setattr(Spy, "fail_after", 4)
        patch.setattr(Spy, "failure", failure)
        with pytest.raises(failure, match="out of patience"):
            quick(Spy(), NUMBERED, cache_dir=tmp_path)
    resumed = quick(Spy(), NUMBERED, cache_dir=tmp_path)
    assert len(log) == 7 + 1  # each later call repeats one fit, to see that the model is the same
    quick(Spy(), NUMBERED, cache_dir=tmp_path, n_resamples=8, sensitive_features=SEX)
    assert len(log) == 9 + 2
    assert_same(resumed, quick(Spy(), NUMBERED))


def test_a_model_that_predicts_one_class_is_reported_as_collapsed():
    with pytest.warns(UserWarning, match="has collapsed"):
        result = quick(DummyClassifier(strategy="constant", constant=1))
    value, _, high = result.overall.loc["disagreement"]
    assert value == 0 < high and "collapsed" in repr(result)


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"estimator": LinearRegression()}, ValueError, "is a regressor"),
        (
            {"estimator": make_pipeline(StandardScaler(), LinearRegression())},
            ValueError,
            "is a regressor",
        ),
        ({"estimator": LogisticRegression}, TypeError, "Pass an instance"),
        ({"y": X[:, 0]}, ValueError, "y is continuous"),
        ({"y": np.arange(200) * 1000}, ValueError, "looks continuous"),
        ({"y": np.ones(200)}, ValueError, "one class"),
        ({"y": [None, *y[1:]]}, ValueError, "missing values"),
        ({"y": y[:10]}, ValueError, "10 rows, but X has 200"),
        ({"X": X[:0], "y": y[:0]}, ValueError, "no rows"),
        ({"X_test": X[:0]}, ValueError, "no rows"),
        ({"X_test": X[:9], "sensitive_features": SEX}, ValueError, "200 rows, but X_test has 9"),
        ({"sensitive_features": ["sex", "race"]}, ValueError, "Pass the columns themselves"),
        ({"y_test": y}, ValueError, "X_test, which was not given"),
        ({"resampling": "jackknife"}, ValueError, "resampling must be one of"),
        ({"n_resamples": 1}, ValueError, "at least 2"),
        ({"test_size": 1.0}, ValueError, "leaves none"),
        ({"refresh_share": 20}, ValueError, "at most 1"),
        ({"positive": "yes"}, ValueError, "not one of the classes"),
        (
            {"X": NUMBERED[:3], "y": [0, 1, 1], "X_test": X, "resampling": "halves"},
            ValueError,
            "too few",
        ),
    ],
)
def test_bad_input_is_refused_before_any_fit(log, given, error, message):
    with pytest.raises(error, match=message):
        quick(**{"estimator": Spy(), "X": NUMBERED, **given})
    assert log == []


def test_a_result_is_frozen_and_says_what_it_is_conditional_on():
    result = quick()
    assert "conditional on this training set of 140 rows" in " ".join(repr(result).split())
    with pytest.raises(FrozenInstanceError):
        result.overall = None
