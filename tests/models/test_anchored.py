"""A chain of held scores, against `hold_scores` applied month by month."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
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

from stability import AnchoredClassifier, audit, audit_update, hold_scores
from stability.asking.rules import Likeliest, Threshold
from stability.models.chain import margins, old_decisions

X, y = make_classification(3000, 6, n_informative=4, n_classes=3, flip_y=0.3, random_state=0)
TWO, TEST = (y == 1).astype(int), X[1500:]
TREE = DecisionTreeClassifier(min_samples_leaf=20, max_features=3, random_state=0)


def chain(sizes, model=TREE, y=y, **keywords):
    versions = [clone(model).fit(X[: sizes[0]], y[: sizes[0]])]
    for k, n in enumerate(sizes[1:]):
        successor = AnchoredClassifier(model, anchor=versions[-1], random_state=k, **keywords)
        versions.append(successor.fit(X[:n], y[:n]))
    return versions


def by_hand(versions):
    """Return each month's scores, from only the members and the margins."""
    scores = None
    for version in versions:
        members = getattr(version, "estimators_", [version])
        p = np.mean([member.predict_proba(TEST) for member in members], axis=0)
        scores = p if scores is None else hold_scores(p, scores, margin=version.margin_)
    return scores


def labels_only(model):
    return lambda rows: model.predict(rows)


@pytest.mark.slow
@parametrize_with_checks([AnchoredClassifier(LogisticRegression())])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@settings(max_examples=15)
@given(st.sampled_from([y, TWO]), st.just("auto") | st.floats(0, 0.6), st.integers(1, 6))
def test_a_whole_chain_is_hold_scores_month_by_month(y, margin, n_updates):
    versions = chain(range(400, 1500, 150)[: n_updates + 1], y=y, margin=margin, max_history=None)
    last = versions[-1]
    np.testing.assert_allclose(last.predict_proba(TEST), by_hand(versions), atol=1e-12)
    stored = versions[-2].predict_proba(TEST)
    given_stored = last.predict_proba(TEST, previous=stored)
    np.testing.assert_allclose(given_stored, by_hand(versions), atol=1e-12)
    one_by_one = [last.predict_proba(row[None])[0] for row in TEST[:5]]
    np.testing.assert_allclose(one_by_one, by_hand(versions)[:5], atol=1e-12)


@settings(max_examples=20)
@given(
    st.sampled_from([y, TWO]),
    st.floats(0, 0.6),
    st.none() | st.floats(0.05, 0.95),
    st.sampled_from([lambda model: model, labels_only]),
    st.integers(1, 3),
)
def test_scores_are_in_their_band_and_predict_follows_them(y, margin, threshold, read, n_updates):
    model = read(clone(TREE).fit(X[:300], y[:300]))
    for k in range(n_updates):
        rule = {"threshold": threshold, "positive": 1}
        model = AnchoredClassifier(TREE, anchor=model, margin=margin, random_state=k, **rule)
        model.fit(X[: 500 + 200 * k], y[: 500 + 200 * k])
    held = model.predict_proba(TEST)
    assert (abs(model.estimate_proba(TEST) - held) <= margin * 2 * held * (1 - held) + 1e-9).all()
    np.testing.assert_allclose(held.sum(axis=1), 1)
    decided = model.predict(TEST)
    others = np.delete(held, 1, axis=1).max(axis=1)
    is_selected = held[:, 1] > others if threshold is None else held[:, 1] >= threshold
    assert ((decided == 1) == is_selected).all()
    assert (held[np.arange(1500), decided] == others)[~is_selected].all()


def test_by_default_it_keeps_the_first_version_and_the_latest_three():
    versions = chain([500] * 12, GaussianNB(), margin=0.3)
    assert list(versions[-1].versions_) == [0, 8, 9, 10, 11]
    sizes = [len(pickle.dumps(version)) for version in versions]
    assert sizes[-1] == pytest.approx(sizes[5], rel=0.01)
    noisy = chain(range(400, 1300, 100))
    np.testing.assert_allclose(noisy[-1].predict_proba(TEST), by_hand([noisy[0], *noisy[-4:]]))
    assert list(chain([500] * 4, max_history=1)[-1].versions_) == [2, 3]


def test_an_anchor_of_labels_moves_a_score_only_as_far_as_its_decision_needs():
    says_no = AnchoredClassifier(GaussianNB(), anchor=lambda rows: np.zeros(len(rows), int))
    model = says_no.set_params(margin=0.25, threshold=0.2).fit(X[:900], TWO[:900])
    p = model.estimate_proba(TEST)[:, 1]
    expected = np.where((p >= 0.2) & (p <= 0.28), 0.2, p)
    np.testing.assert_allclose(model.predict_proba(TEST)[:, 1], expected, atol=1e-6)
    assert (model.predict(TEST) == (p > 0.28)).all()
    for _ in range(5):
        model = AnchoredClassifier(GaussianNB(), anchor=model).fit(X[:900], TWO[:900])
    assert list(model.versions_) == [0, 1, 4, 5, 6]


def test_a_new_threshold_takes_full_effect_at_once():
    live = chain([600, 900], GaussianNB(), TWO, threshold=0.3)[-1]
    stricter = AnchoredClassifier(GaussianNB(), anchor=live, threshold=0.34, margin=9)
    stricter.fit(X[:900], TWO[:900])
    assert (stricter.predict(TEST) == (live.predict_proba(TEST)[:, 1] >= 0.34)).all()
    assert (stricter.predict(TEST) != live.predict(TEST)).any()


def test_earlier_versions_are_asked_only_about_rows_with_nothing_stored():
    asked = []

    def anchor(rows):
        asked.append(len(rows))
        return np.full(len(rows), 0.3)

    model = AnchoredClassifier(GaussianNB(), anchor=anchor, margin=0.2).fit(X[:900], TWO[:900])
    p = model.estimate_proba(TEST)[:, 1]
    asked.clear()
    close = abs(p - 0.5) <= 0.1
    assert (model.predict(TEST, previous=np.ones(1500, int))[close] == 1).all()
    half = model.predict(TEST, previous=pd.Series([1, None] * 750))
    assert half[close].tolist() == np.tile([1, 0], 750)[close].tolist()
    scores = model.predict_proba(TEST, previous=[0.55, None] * 750)[:, 1]
    np.testing.assert_allclose(scores, hold_scores(p, [0.55, 0.3] * 750, margin=0.2))
    assert (model.predict(TEST, previous=[0.55, None] * 750) == (scores > 0.5)).all()
    assert asked == [750] * 3


def test_a_threshold_has_a_band_around_it():
    for model, rule in [
        (GaussianNB(), {"threshold": 0.2}),
        (FixedThresholdClassifier(GaussianNB(), threshold=0.2), {}),
    ]:
        fitted = AnchoredClassifier(model, margin=0.25, **rule).fit(X[:900], TWO[:900])
        p = fitted.predict_proba(TEST)[:, 1]
        assert (fitted.predict(TEST) == (p >= 0.2)).all()
        for no, yes in [(0, 1), (0.19, 0.21)]:  # decisions, and then scores
            assert (fitted.predict(TEST, previous=np.full(1500, no)) == (p > 0.28)).all()
            assert (fitted.predict(TEST, previous=np.full(1500, yes)) == (p >= 0.12)).all()


@pytest.mark.parametrize("y", [TWO, y])
def test_explain_names_the_last_version_that_moved_each_score(y):
    versions = chain([400, 600, 800, 1000], y=y)
    monthly = [version.predict_proba(TEST) for version in versions]
    set_by = np.zeros(1500, int)
    for k in (1, 2, 3):
        set_by[(monthly[k] != monthly[k - 1]).any(axis=1)] = k
    found = versions[-1].explain(TEST)
    assert found["version"].tolist() == set_by.tolist() and len(set(set_by)) == 4
    assert (found["decision"] == versions[-1].predict(TEST)).all()
    shown = np.arange(1500), (1 if y is TWO else found["decision"])
    assert (found["score"] == monthly[-1][shown]).all()
    assert (found["estimate"] == versions[-1].estimate_proba(TEST)[shown]).all()
    assert versions[-1].versions_[2] is versions[2].estimators_
    assert (versions[-1].versions_[0][0].predict_proba(TEST) == monthly[0]).all()


@given(st.integers(0, 10**6), st.floats(0.05, 0.95))
def test_the_rules_own_choice_gains_nothing_by_a_flip(seed, threshold):
    p = np.random.default_rng(seed).dirichlet([1, 1, 1], 20)
    for rule in (Likeliest(), Threshold(1, threshold=threshold, selects=1)):
        gains = old_decisions.gains(p, rule)
        assert (gains >= 0).all() and (gains[np.arange(20), rule.decide(p.T)] == 0).all()


def test_the_automatic_margin_puts_its_stake_at_risk_and_narrows_under_drift():
    # At ½ the Brier score is ¼, and a score at the band's edge adds about (margin / 2)² to it.
    halves, outcomes, weights = np.full((4, 2), 0.5), np.array([0, 1, 0, 1]), np.ones(4)

    def margin(*old_scores):
        old = np.column_stack([old_scores, 1 - np.array(old_scores)])
        return margins.automatic(halves, outcomes, old, weights) / 0.03**0.5

    assert margin(0.4, 0.6, 0.4, 0.6) == pytest.approx(1)
    assert margin(0.4, 0.6, 0.6, 0.6) == pytest.approx(0.5)
    assert margin(0.6, 0.6, 0.6, np.nan) == pytest.approx(0.25)
    assert margins.automatic(np.eye(2)[outcomes], outcomes, None, weights) == margins.WIDEST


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
        np.mean(new.predict(TEST) == 2) > 0.7 * np.mean(new.estimate_proba(TEST).argmax(1) == 2) > 0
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
    last = chain(range(300, 401), GaussianNB(), margin=0.3, max_history=None)[-1]
    loaded = pickle.loads(pickle.dumps(last))
    np.testing.assert_array_equal(loaded.predict(TEST), last.predict(TEST))
    np.testing.assert_array_equal(loaded.anchor.predict(TEST), last.anchor.predict(TEST))
    np.testing.assert_array_equal(
        clone(loaded).fit(X[:400], y[:400]).predict(TEST), last.predict(TEST)
    )
    assert "anchor=<AnchoredClassifier>" in repr(last) and len(repr(last)) < 200


def test_audits_and_wrappers_apply_any_rule_to_its_scores():
    old = GaussianNB().fit(X[:50], TWO[:50])
    model = AnchoredClassifier(TREE, anchor=old, margin=1e9, threshold=0.3)
    with pytest.raises(ValueError, match="An anchor is never refitted"):
        audit(model, X[50:900], TWO[50:900])
    given = {"resampling": "halves", "n_resamples": 2, "threshold": 0.3}
    result = audit(model, X[50:650], TWO[50:650], X_test=X[650:900], **given)
    live = FixedThresholdClassifier(old, threshold=0.3)
    assert (result.by_row["ensemble"] == live.predict(X[650:900])).all()
    fitted = model.set_params(margin=0.2).fit(X[:900], TWO[:900])
    was, now = (each.predict_proba(TEST)[:, 1] for each in (old, fitted))
    for rule in ({"threshold": 0.3}, {"threshold": 0.6}, {"top": 0.1}):
        of_models = audit_update(old, fitted, TEST, **rule).overall
        pd.testing.assert_frame_equal(of_models, audit_update(was, now, **rule).overall)
    wrapped = FixedThresholdClassifier(fitted, threshold=0.6)
    assert (wrapped.predict(TEST) == (now >= 0.6)).all()


@pytest.mark.parametrize(
    ("previous", "message"),
    [
        (np.full(1500, 45.5), r"previous must lie in \[0, 1\]"),
        (np.full(10, 0.5), "previous has 10 rows, but X has 1,500"),
        (np.full((1500, 3), 1 / 3), "cannot be aligned"),
        (pd.DataFrame({"no": [0.5] * 1500, "yes": 0.5}), "cannot be aligned with the classes"),
        (np.zeros(1500, int), "Only predict takes decisions"),
        (GaussianNB().fit(X, TWO).predict_proba(TEST)[:, 0], "must be the other class's"),
    ],
)
def test_bad_stored_scores_are_named(previous, message):
    model = AnchoredClassifier(GaussianNB()).fit(X[:900], TWO[:900])
    with pytest.raises(ValueError, match=message):
        model.predict_proba(TEST, previous=previous)


def test_stored_scores_are_matched_by_name_and_one_column_is_the_positive_class():
    words = np.array(["legit", "fraud"])[TWO]
    old, new = chain([300, 900], y=words, positive="fraud")
    stored = pd.DataFrame(old.predict_proba(TEST), columns=old.classes_)
    for previous in (stored[["legit", "fraud"]], stored["fraud"], stored[["fraud"]]):
        found = new.predict_proba(TEST, previous=previous)
        np.testing.assert_allclose(found, new.predict_proba(TEST), atol=1e-12)
    with pytest.raises(ValueError, match="Store all of predict_proba's columns"):
        chain([300, 900])[-1].predict(TEST, previous=stored["fraud"])


def test_stored_scores_may_be_decimals_or_only_those_that_flipped_and_are_explained():
    old, new = chain([300, 900], y=TWO)
    stored = old.predict_proba(TEST)[:, 1]
    flipped = old.predict(TEST) != new.predict(TEST)
    as_decimals = [Decimal(score) for score in stored[flipped]]
    assert (new.predict(TEST[flipped], previous=as_decimals) == new.predict(TEST[flipped])).all()
    other = np.random.default_rng(0).random(1500)
    found = new.explain(TEST, previous=other)
    assert (found["score"] == new.predict_proba(TEST, previous=other)[:, 1]).all()
    assert (found["version"] == np.where(found["score"] == other, -1, 1)).all()


def test_a_one_that_could_be_a_label_or_a_score_is_refused():
    model = AnchoredClassifier(GaussianNB(), margin=1e9).fit(X[:900], TWO[:900] + 1)
    with pytest.raises(ValueError, match="could be a label or a score"):
        model.predict(TEST[:1], previous=[1.0])
    assert model.predict(TEST[:2], previous=[1, None])[0] == 1
    assert model.predict(TEST[:2], previous=[1.0, 0.4]).tolist() == [2, 1]


def test_positive_names_the_explained_class_under_an_inherited_threshold():
    live = chain([600, 900], GaussianNB(), TWO, threshold=0.3)[-1]
    model = AnchoredClassifier(GaussianNB(), anchor=live, positive=0).fit(X[:900], TWO[:900])
    found = model.explain(TEST)
    assert (found["decision"] == (found["score"] < 0.7)).all()


def test_a_budget_counts_the_flips_of_dropping_a_version():
    live = chain(range(300, 900, 100), y=TWO, margin=0.05)[-1]
    model = AnchoredClassifier(TREE, anchor=live, flip_budget=0.005, max_history=2, random_state=0)
    with pytest.warns(UserWarning, match="all 5 earlier versions are kept"):
        model.fit(X[:1500], TWO[:1500])
    assert np.mean(model.predict(TEST) != live.predict(TEST)) < 0.01


def broken(rows):
    raise KeyError("age")


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"anchor": GaussianNB()}, ValueError, "anchor must be fitted.*NotFittedError"),
        ({"anchor": AnchoredClassifier(TREE)}, ValueError, "anchor must be fitted.*NotFittedError"),
        ({"anchor": broken}, ValueError, "KeyError: 'age'"),
        ({"anchor": lambda rows: ["a"] * len(rows)}, ValueError, "mix text and numbers"),
        ({"anchor": lambda rows: np.ones((len(rows), 3))}, ValueError, "sum to 1"),
        ({"anchor": y}, TypeError, "Stored scores go to predict"),
        ({"margin": -1}, ValueError, "margin"),
        ({"flip_budget": 0.1}, ValueError, "needs an anchor"),
        ({"threshold": 0.2}, ValueError, "pass positive"),
        ({"max_history": 0}, ValueError, "max_history"),
    ],
)
def test_bad_input_is_named(keywords, error, message):
    with pytest.raises(error, match=message):
        AnchoredClassifier(TREE, **keywords).fit(X[:300], y[:300])
