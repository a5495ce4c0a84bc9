"""Retraining with a margin, against a version-by-version loop."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from stability import AnchoredClassifier, audit, audit_update
from stability.asking.rules import Likeliest, Threshold
from stability.models import margins

X, y = make_classification(3000, 6, n_informative=4, n_classes=3, flip_y=0.3, random_state=0)
TWO, TEST = (y == 1).astype(int), X[1500:]
TREE = DecisionTreeClassifier(min_samples_leaf=20, max_features=3, random_state=0)


def chain(sizes, model=TREE, y=y, **settings):
    versions = [clone(model).fit(X[: sizes[0]], y[: sizes[0]])]
    for k, n in enumerate(sizes[1:]):
        successor = AnchoredClassifier(model, anchor=versions[-1], random_state=k, **settings)
        versions.append(successor.fit(X[:n], y[:n]))
    return versions


def by_hand(versions):
    decided = versions[0].predict(TEST)
    for version in versions[1:]:
        p = np.mean([member.predict_proba(TEST) for member in version.estimators_], axis=0)
        gain = p.max(axis=1) - p[np.arange(len(p)), decided]
        decided = np.where(gain > version.margin_, p.argmax(axis=1), decided)
    return decided


@pytest.mark.slow
@parametrize_with_checks([AnchoredClassifier(LogisticRegression())])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("margin", ["auto", 0.2])
def test_a_chain_decides_as_a_loop_over_all_its_versions(margin):
    versions = chain([400, 600, 800, 1000, 1200], margin=margin)
    np.testing.assert_array_equal(versions[-1].predict(TEST), by_hand(versions))
    stored = versions[-2].predict(TEST)
    np.testing.assert_array_equal(versions[-1].predict(TEST, previous=stored), by_hand(versions))
    assert [versions[-1].predict(row[None])[0] for row in TEST[:30]] == by_hand(versions)[
        :30
    ].tolist()


def test_the_anchor_is_asked_only_about_close_calls_with_no_stored_decision():
    asked = []

    def anchor(rows):
        asked.append(len(rows))
        return np.zeros(len(rows), int)

    model = AnchoredClassifier(GaussianNB(), anchor=anchor, margin=0.2).fit(X[:900], TWO[:900])
    close = abs(model.predict_proba(TEST)[:, 1] - 0.5) <= 0.1
    assert (model.predict(TEST)[close] == 0).all() and asked[-1] == close.sum()
    asked.clear()
    assert (model.predict(TEST, previous=np.ones(1500, int))[close] == 1).all() and asked == []
    half = model.predict(TEST, previous=pd.Series([1, None] * 750))
    assert half[close].tolist() == np.tile([1, 0], 750)[close].tolist() and asked == [
        close[1::2].sum()
    ]


def test_a_threshold_has_a_band_around_it():
    for model, rule in [
        (GaussianNB(), {"threshold": 0.2}),
        (FixedThresholdClassifier(GaussianNB(), threshold=0.2), {}),
    ]:
        fitted = AnchoredClassifier(model, margin=0.25, **rule).fit(X[:900], TWO[:900])
        p = fitted.predict_proba(TEST)[:, 1]
        assert (fitted.predict(TEST) == (p >= 0.2)).all()
        assert (fitted.predict(TEST, previous=np.zeros(1500)) == (p > 0.28)).all()
        assert (fitted.predict(TEST, previous=np.ones(1500)) == (p >= 0.12)).all()


@given(st.integers(0, 10**6), st.floats(0.05, 0.95))
def test_the_rules_own_choice_gains_nothing_by_a_flip(seed, threshold):
    p = np.random.default_rng(seed).dirichlet([1, 1, 1], 20)
    for rule in (Likeliest(), Threshold(1, threshold=threshold, selects=1)):
        gains = margins.gains(p, rule)
        assert (gains >= 0).all() and (gains[np.arange(20), rule.decide(p.T)] == 0).all()


def test_the_automatic_margin_puts_its_stake_at_risk():
    # Gaps that are even on [0, 1] put τ² / 2 at stake inside a margin τ.
    gaps = np.column_stack([np.zeros(10**5), np.linspace(0, 1, 10**5)])
    assert margins.automatic(gaps, np.ones(10**5)) == pytest.approx(
        (2 * margins.STAKE) ** 0.5, abs=1e-3
    )
    assert margins.automatic(gaps[-10:], np.ones(10)) == margins.WIDEST


@pytest.mark.parametrize("is_new", [None, np.arange(1500) >= 500])
def test_a_budget_of_flips_is_kept_and_mostly_spent(is_new):
    old = GaussianNB().fit(X[:500, :], y[:500])
    model = AnchoredClassifier(LogisticRegression(), anchor=old, flip_budget=0.05, random_state=0)
    flips = audit_update(old, model.fit(X[:1500], y[:1500], is_new=is_new), TEST).overall
    assert flips.loc["flip_rate", "low"] < 0.05 and flips.loc["flip_rate", "value"] > 0.025


def test_a_class_that_the_anchor_never_knew_is_learned():
    old = GaussianNB().fit(X[y < 2][:300], y[y < 2][:300])
    new = AnchoredClassifier(GaussianNB(), anchor=old).fit(X[:1500], y[:1500])
    assert (
        np.mean(new.predict(TEST) == 2) > 0.7 * np.mean(new.predict_proba(TEST).argmax(1) == 2) > 0
    )
    narrower = AnchoredClassifier(GaussianNB(), anchor=new, margin=1).fit(X[y < 2], y[y < 2])
    assert set(narrower.predict(TEST)) == {0, 1}


def test_frames_text_labels_and_weights():
    frame = pd.DataFrame({"x": X[:, 0], "shop": np.where(X[:, 1] > 0, "a", "b")})[::-1]
    words = pd.Series(np.array(["no", "yes"])[TWO[::-1]], frame.index)
    encode = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    model = make_pipeline(encode, LogisticRegression())
    successor = AnchoredClassifier(model, anchor=clone(model).fit(frame[:200], words[:200]))
    plain = clone(successor).fit(frame, words)
    weighted = successor.fit(frame, words, sample_weight=np.where(words == "yes", 5, 1))
    assert np.mean(weighted.predict(frame) == "yes") > 2 * np.mean(plain.predict(frame) == "yes")
    with pytest.raises(ValueError, match="indexes of X and previous"):
        plain.predict(frame, previous=words.sort_index())
    with pytest.raises(ValueError, match="previous holds 'YES', which is not one of the classes"):
        plain.predict(frame, previous=["YES", "no"] * 1500)


def test_the_anchor_survives_a_search_and_a_later_refit_of_its_own():
    old = GaussianNB().fit(X[:100], y[:100])
    before = pickle.dumps(old)
    search = GridSearchCV(
        AnchoredClassifier(RidgeClassifier(), anchor=old), {"estimator__alpha": [1, 9]}, cv=2
    )
    best = search.fit(X[:600], y[:600]).best_estimator_
    assert best.anchor is old and pickle.dumps(old) == before
    decided = best.set_params(margin=0.9).fit(X[:600], y[:600]).predict(TEST)
    old.fit(X[:100], 2 - y[:100])
    assert (best.predict(TEST) == decided).all()


@pytest.mark.slow
def test_a_chain_of_a_hundred_pickles_and_prints():
    last = chain(range(300, 401), GaussianNB(), margin=0.3)[-1]
    loaded = pickle.loads(pickle.dumps(last))
    np.testing.assert_array_equal(loaded.predict(TEST), last.predict(TEST))
    np.testing.assert_array_equal(loaded.anchor.predict(TEST), last.anchor.predict(TEST))
    np.testing.assert_array_equal(
        clone(loaded).fit(X[:400], y[:400]).predict(TEST), last.predict(TEST)
    )
    assert "anchor=<AnchoredClassifier>" in repr(last) and len(repr(last)) < 200


def test_a_short_history_bounds_the_saved_size():
    versions = chain([500] * 9, GaussianNB(), margin=0.3, max_history=2)
    sizes = [len(pickle.dumps(version)) for version in versions]
    assert sizes[-1] == pytest.approx(sizes[4], rel=0.01)
    oldest = pickle.loads(pickle.dumps(versions[-3]))._alone([])
    np.testing.assert_array_equal(versions[-1].predict(TEST), by_hand([oldest, *versions[-2:]]))


def test_audits_follow_its_decisions_and_need_rows_that_its_anchor_has_not_seen():
    old = GaussianNB().fit(X[:50], TWO[:50])
    model = AnchoredClassifier(TREE, anchor=old, margin=9, threshold=0.3)
    with pytest.raises(ValueError, match="An anchor is never refitted"):
        audit(model, X[50:900], TWO[50:900])
    given = {"resampling": "halves", "n_resamples": 2, "threshold": 0.3}
    result = audit(model, X[50:650], TWO[50:650], X_test=X[650:900], **given)
    live = FixedThresholdClassifier(old, threshold=0.3)
    assert (result.by_row["ensemble"] == live.predict(X[650:900])).all()
    fitted = model.fit(X[:900], TWO[:900])
    kept = audit_update(live.predict(TEST), fitted, TEST, threshold=0.3)
    assert kept.overall.loc["flip_rate", "value"] == 0
    with pytest.raises(ValueError, match="would ignore its anchor"):
        audit_update(old, fitted, TEST, threshold=0.5)


def broken(rows):
    raise KeyError("age")


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"anchor": GaussianNB()}, ValueError, "anchor must be fitted.*NotFittedError"),
        ({"anchor": AnchoredClassifier(TREE)}, ValueError, "anchor must be fitted.*NotFittedError"),
        ({"anchor": broken}, ValueError, "KeyError: 'age'"),
        ({"anchor": lambda rows: ["a"] * len(rows)}, ValueError, "mix text and numbers"),
        ({"anchor": lambda rows: np.ones((len(rows), 3))}, ValueError, "sum to 1"),
        ({"anchor": y}, TypeError, "Stored decisions go to predict"),
        ({"margin": -1}, ValueError, "margin"),
        ({"flip_budget": 0.1}, ValueError, "needs an anchor"),
        ({"threshold": 0.2}, ValueError, "pass positive"),
        ({"max_history": 0}, ValueError, "max_history"),
    ],
)
def test_bad_input_is_named(settings, error, message):
    with pytest.raises(error, match=message):
        AnchoredClassifier(TREE, **settings).fit(X[:300], y[:300])
