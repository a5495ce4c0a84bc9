import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import make_classification, make_moons
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from stability import StableClassifier, audit, compare
from stability.asking.seeding import seeded_clone
from stability.models import basis, discriminants, distilling, panel
from study.datasets import adult_rows


def rows(n=300, n_classes=3, seed=0):
    return make_classification(n, 8, n_informative=5, n_classes=n_classes, random_state=seed)


def fitted(X, y, **parameters):
    return StableClassifier(random_state=0, **parameters).fit(X, y)


@parametrize_with_checks([StableClassifier()])
def test_scikit_learns_conventions(estimator, check):
    check(estimator)


def test_an_unpenalised_discriminant_is_scikit_learns():
    X, y = rows()
    X = X + np.random.default_rng(0).normal(size=X.shape)  # two columns were redundant
    (ours,) = discriminants.path(X, y, [1e-9])
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).predict_proba(X)
    logits = X @ ours.coef + ours.intercept + np.log(np.bincount(y))
    np.testing.assert_allclose(softmax(logits, axis=1), theirs, atol=1e-8)
    assert ours.degrees_of_freedom == pytest.approx(8)


@pytest.mark.parametrize(("strength", "n_more_columns"), [(0.1, 0), (20, 0), (1, 40)])
def test_held_out_scores_equal_refitting_without_each_row(strength, n_more_columns):
    X, y = rows(30)
    X = np.hstack([X, np.random.default_rng(0).normal(size=(30, n_more_columns))])
    (ours,) = discriminants.path(X, y, [strength])

    def scatter(X, y):
        means = np.array([X[y == k].mean(axis=0) for k in range(3)])
        return means, (X - means[y]).T @ (X - means[y]) / 30

    penalty = strength * np.trace(scatter(X, y)[1]) / 30 * np.eye(X.shape[1])
    means, S = scatter(X, y)
    np.testing.assert_allclose(S @ ours.coef + penalty @ ours.coef, (means - X.mean(axis=0)).T)
    for i in range(30):
        means, S = scatter(np.delete(X, i, 0), np.delete(y, i))
        scores = np.array([-(X[i] - m) @ np.linalg.solve(S + penalty, X[i] - m) / 2 for m in means])
        np.testing.assert_allclose(ours.held_out[i], scores - scores.mean(), atol=1e-8)


def test_bumps_and_their_whitener_rebuild_the_kernel():
    Z = rows(20)[0]
    kernel = 1 / (1 + euclidean_distances(Z, squared=True) / 7)
    broad = basis.Bumps.around(Z, 7).broad(Z)
    np.testing.assert_allclose(broad, kernel)
    features = broad @ basis.whitener(broad)
    np.testing.assert_allclose(features @ features.T, kernel, atol=1e-9)
    np.testing.assert_allclose(basis.narrowed(broad), kernel**4)


def test_blocks_of_rows_give_the_linear_model():
    X, y = rows(panel.BLOCK_ROWS + 9)
    model = panel.fit(X, y, panel.Recipe(), np.random.default_rng(0))
    expected = model.features(X) @ model.coef + model.intercept
    np.testing.assert_allclose(model.logits(X), expected, atol=1e-7)


@settings(max_examples=10, deadline=None)
@given(st.floats(-30, 30), st.floats(-1e3, 1e3), st.permutations(range(8)), st.booleans())
def test_units_signs_column_order_and_class_names_do_not_matter(power, shift, order, negate):
    X, y = rows(60)
    changed = ((X + shift) * 10**power * (-1 if negate else 1))[:, order]
    after = fitted(changed, np.array(["c", "b", "a"])[y]).predict_proba(changed)
    np.testing.assert_allclose(after[:, ::-1], fitted(X, y).predict_proba(X), atol=1e-4)


def test_it_learns_a_curved_boundary_among_irrelevant_columns():
    X, y = make_moons(1400, noise=0.15, random_state=0)
    X = np.hstack([X, np.random.default_rng(0).normal(size=(1400, 2))])
    linear = LogisticRegression().fit(X[:400], y[:400]).score(X[400:], y[400:])
    assert fitted(X[:400], y[:400]).score(X[400:], y[400:]) > linear + 0.05


def test_its_size_does_not_grow_with_the_rows():
    small, large = (len(pickle.dumps(fitted(*rows(n)))) for n in (200, 2000))
    assert small == large < 25_000


@pytest.mark.parametrize(
    ("X", "y", "expected"),
    [
        ([[0], [1]], [0, 1], [0, 1]),
        (np.ones((5, 2)), [0, 1, 1, 1, 0], [1] * 5),
        ([[0, np.nan]] * 3 + [[1, np.nan]] * 3, [0] * 3 + [1] * 3, [0] * 3 + [1] * 3),
        ([[0], [0.1], [5], [5.1], [20]], [0, 0, 1, 1, 2], [0, 0, 1, 1, 2]),
    ],
    ids=["two rows", "constant", "empty column", "class of one"],
)
def test_degenerate_tables(X, y, expected):
    assert fitted(X, y).predict(X).tolist() == expected


def test_a_missing_number_is_the_median_and_a_wild_one_is_bounded():
    X, y = rows()
    model, probes = fitted(X, y), np.tile(X[:1], (4, 1))
    probes[:, 0] = [np.nan, np.median(X[:, 0]), 1e300, 1e6]
    p = model.predict_proba(probes)
    np.testing.assert_allclose(p[::2], p[1::2], atol=1e-6)


@pytest.mark.parametrize(("code", "count"), [(999, 1), (999999, 1), (-1e300, 1), (-9999, 60)])
def test_a_wild_training_value_does_not_flatten_its_column(code, count):
    X = np.random.default_rng(0).normal(size=(1300, 2))
    y = X[:, 0] > 0
    X[:count, 0] = code
    assert fitted(X[:300], y[:300]).score(X[300:], y[300:]) > 0.9


def test_only_a_minority_beyond_a_gap_is_wild():
    columns = np.array([[0, 1, 2, 3, 999], [0, 0, 0, 0, 999], [1e-9, 1, 2, 3, np.nan]]).T
    expected = np.where([[0] * 3] * 4 + [[1, 0, 0]], np.nan, columns)
    np.testing.assert_array_equal(basis._without_wild(columns), expected)


@pytest.mark.parametrize("kind", [Decimal, float])
@pytest.mark.parametrize("gap", [pd.NA, None])
def test_numbers_held_as_objects_are_numbers(kind, gap):
    X, y = rows()
    boxed = pd.DataFrame(X).map(kind).astype(object)
    X[0, 0], boxed.iloc[0, 0] = np.nan, gap
    model = fitted(boxed, y)
    np.testing.assert_allclose(model.predict_proba(boxed), fitted(X, y).predict_proba(X), atol=1e-6)
    boxed.iloc[0, 0] = "?"
    with pytest.raises(ValueError, match="Column 0 must hold numbers"):
        model.predict(boxed)
    with pytest.raises(ValueError, match="Column 0 is text, but mostly numbers"):
        fitted(boxed, y)
    with pytest.warns(UserWarning, match="Column 0 is read as text"):
        fitted(boxed.astype({0: str}).astype({0: "category"}), y)


def test_text_columns_are_flags_and_new_values_are_tolerated():
    X, y = rows()
    frame = pd.DataFrame(X).assign(kind=np.array(["a", "b", None])[y]).rename(columns=str)
    flags = np.hstack([X, np.eye(3)[y]])
    model = fitted(frame, y)
    expected = fitted(flags, y).predict_proba(flags)
    np.testing.assert_allclose(model.predict_proba(frame), expected, atol=1e-5)
    assert np.isfinite(model.predict_proba(frame.assign(kind="new"))).all()
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame.iloc[:, ::-1])
    for day in (pd.Timestamp("2020-01-01"), date(2020, 1, 1), pd.Period("2020-01")):
        with pytest.raises(ValueError, match="'day' holds dates"):
            fitted(frame.assign(day=day), y)


def test_a_gap_does_not_rename_numbered_categories():
    codes = pd.DataFrame({"code": pd.Categorical([1, 2, 3] * 10)})
    model = fitted(codes, [0, 1, 2] * 10)
    assert model.predict(pd.DataFrame({"code": [3, 2, 1, np.nan]}))[:3].tolist() == [2, 1, 0]


@pytest.fixture(scope="module")
def update():
    X, y = rows(1400, 2, seed=1)
    return X[:400], y[:400], X[400:]


def test_flips_fall_as_the_anchors_weight_rises(update):
    X, y, X_new = update
    old = LogisticRegression().fit(X[:40], y[:40])
    models = [fitted(X, y, anchor=old, anchor_weight=w) for w in (0, 0.5, 1)]
    flips = [(model.predict(X_new) != old.predict(X_new)).mean() for model in models]
    assert flips[0] > flips[1] > 0.02 > flips[2]
    assert (models[0].predict_proba(X_new) == fitted(X, y).predict_proba(X_new)).all()
    mixture = (models[0].predict_proba(X_new) + old.predict_proba(X_new)) / 2
    assert abs(models[1].predict_proba(X_new) - mixture).mean() < 0.03


def test_distilling_a_model_into_itself_changes_nothing(update):
    X, y, X_new = update
    alone = fitted(X, y)
    anchored = fitted(X, y, anchor=alone, anchor_weight=1)
    np.testing.assert_allclose(anchored.predict_proba(X_new), alone.predict_proba(X_new), atol=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda X, y: LinearSVC().fit(X[:40], y[:40]),
        lambda X, y: FixedThresholdClassifier(LogisticRegression(), threshold=0.9).fit(X, y),
        lambda X, y: lambda rows: (rows[:, 0] < 0).astype(int),
    ],
    ids=["no probabilities", "tuned threshold", "a rule"],
)
@pytest.mark.filterwarnings("ignore:The anchor gets")
def test_it_follows_the_labels_of_any_kind_of_anchor(update, make):
    X, y, X_new = update
    old = make(X, y)
    expected = getattr(old, "predict", old)(X_new)
    assert (fitted(X, y).predict(X_new) != expected).mean() > 0.1
    assert (fitted(X, y, anchor=old, anchor_weight=1).predict(X_new) != expected).mean() < 0.04


@pytest.mark.filterwarnings("ignore:The anchor gets")
def test_an_anchor_gets_the_users_own_columns():
    X = adult_rows().head(300).astype({"sex": "category", "age": "Int64"})
    y = X.pop("class")

    def rule(shown):
        pd.testing.assert_series_equal(shown.dtypes, X.dtypes)
        return np.where(shown["sex"] == "Male", ">50K", "<=50K")

    assert (fitted(X, y, anchor=rule, anchor_weight=1).predict(X) == rule(X)).all()


def test_classes_may_come_and_go():
    X, y = rows(n_classes=4)
    y = y + 1  # with a class 0 on one side only, the two might be numbered differently
    old = LogisticRegression().fit(X[y > 1], y[y > 1])
    opinions = distilling.opinions(old, X, y, np.array([1, 2, 3]))
    np.testing.assert_allclose(opinions, np.c_[np.zeros(300), old.predict_proba(X)[:, :2]])
    with pytest.warns(UserWarning, match=r"never predicts \[1\]"):
        assert set(fitted(X[y < 4], y[y < 4], anchor=old).predict(X)) == {1, 2, 3}


def test_an_anchor_that_misreads_the_rows_or_may_leak_is_refused(update):
    X, y, _ = update
    old = LogisticRegression().fit(X, y)
    with pytest.raises(ValueError, match="no more than a constant"):
        fitted(X, 1 - y, anchor=old)
    models = {"plain": StableClassifier(), "anchored": StableClassifier(anchor=old)}
    with pytest.raises(ValueError, match=r"An anchor is never refitted.*X_test"):
        compare(models, X, y, n_resamples=2)
    given = {"X_test": X[300:], "y_test": y[300:], "n_resamples": 2}
    assert compare(models, X[:300], y[:300], **given).warnings == ()
    with pytest.raises(ValueError, match="its own anchor"):
        models["plain"].set_params(anchor=models["plain"]).fit(X, y)


def test_refits_leave_an_anchor_or_a_frozen_step_as_it_is(update):
    X, y, _ = update
    old = RandomForestClassifier(3, random_state=7).fit(X, y)
    before, model = pickle.dumps(old), StableClassifier(anchor=old)
    assert clone(model).anchor is old
    assert seeded_clone(model, 5).random_state == 5
    seeded_clone(make_pipeline(StandardScaler(), FrozenEstimator(old)), 5)
    BaggingClassifier(model, 2, random_state=0).fit(X, y)
    assert audit(model, X, y, X_test=X + 0.1, n_resamples=2).warnings == ()
    assert pickle.dumps(old) == before


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({"anchor_weight": 1.5}, ValueError, "from 0 to 1; got 1.5"),
        ({"anchor_weight": "half"}, ValueError, "from 0 to 1"),
        ({"anchor": [0, 1]}, TypeError, "fitted model or a function"),
        ({"anchor": LogisticRegression()}, ValueError, "must be fitted.*NotFittedError"),
        ({"anchor": lambda X: np.full(len(X), "1")}, ValueError, "the anchor has '1'"),
        ({"anchor": lambda X: X[:, 0] / 99}, ValueError, r"must lie in \[0, 1\]"),
        ({"anchor": lambda X: X}, ValueError, r"must lie in \[0, 1\]"),
    ],
)
def test_a_bad_anchor_is_named(update, parameters, error, message):
    with pytest.raises(error, match=message):
        fitted(*update[:2], **parameters)
