"""Thresholds, top shares and models' own rules, from scores to every table."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from stability import ApproximatingEnsemble, audit, audit_predictions, compare, diagnose
from stability.asking.rules import Threshold
from stability.inference.audit import predictions

X, y = make_classification(500, 8, n_informative=4, flip_y=0.15, weights=[0.8], random_state=1)
ROWS = {"X": X[:350], "y": y[:350], "X_test": X[350:], "y_test": y[350:]}
#: Its probabilities are multiples of a twentieth, so many land exactly on the threshold.
FOREST = RandomForestClassifier(20)
pytestmark = pytest.mark.filterwarnings("ignore:.*(tied|share the score|holds out)")


def test_a_threshold_is_scikit_learns_and_matches_a_hand_loop():
    given_, wrapped = (
        audit(model, **ROWS, n_resamples=7, **rule)
        for model, rule in [
            (FOREST, {"threshold": 0.15}),
            (make_pipeline(FixedThresholdClassifier(FOREST, threshold=0.15)), {}),
        ]
    )
    pd.testing.assert_frame_equal(given_.overall, wrapped.overall)
    pd.testing.assert_frame_equal(given_.by_row, wrapped.by_row)
    assert given_.summary == wrapped.summary and "at least 0.15" in given_.summary
    assert given_.warnings == () and wrapped.settings["threshold"] == 0.15

    members = ApproximatingEnsemble(FOREST, n_resamples=7).fit(X[:350], y[:350]).estimators_
    p, truth = np.array([member.predict_proba(X[350:])[:, 1] for member in members]), y[350:] == 1
    assert (p == 0.15).any()
    votes, selected = (p >= 0.15).sum(axis=0), (20 * p).round().sum(axis=0) >= 3 * 7
    expected = {
        "disagreement": np.mean(2 * votes * (7 - votes) / 42),
        "accuracy": np.mean((p >= 0.15) == truth),
        "selection_rate": selected.mean(),
        "tpr": selected[truth].mean(),
        "fpr": selected[~truth].mean(),
    }
    assert given_.overall["value"][list(expected)].to_dict() == pytest.approx(expected)


def test_a_wrappers_threshold_applies_to_its_own_class():
    wrapped = FixedThresholdClassifier(LogisticRegression(), threshold=0.9, pos_label=0)
    found = audit(wrapped, **ROWS, n_resamples=5)
    expected = clone(wrapped).fit(X[:350], y[:350]).predict(X[350:])
    assert (found.by_row["reference"] == expected).all() and found.settings["positive"] == 1
    assert (found.by_row["ensemble"] == (found.by_row["mean_prediction"] > 0.1)).all()


def test_diagnose_and_compare_take_the_same_rule():
    wrapped = FixedThresholdClassifier(FOREST, threshold=0.15)
    given_ = diagnose(FOREST, X, y, n_resamples=2, threshold=0.15)
    assert given_.overall.equals(diagnose(wrapped, X, y, n_resamples=2).overall)
    assert not given_.overall.equals(diagnose(FOREST, X, y, n_resamples=2).overall)
    each_its_own = compare({"plain": FOREST, "wrapped": wrapped}, X, y, n_resamples=2)
    one_for_all = compare(
        {"plain": FOREST, "wrapped": wrapped}, X, y, n_resamples=2, threshold=0.15
    )
    assert (
        one_for_all.overall["change"] == 0
    ).all() and "'wrapped' at 0.15" in each_its_own.summary
    assert one_for_all.overall["value"][6:].equals(each_its_own.overall["value"][6:])


@pytest.mark.slow
def test_a_rule_that_cannot_be_read_is_followed_by_a_vote():
    found = audit_predictions(labels=[[1, 0]] * 2, probabilities=[[0.3, 0.1]] * 2)
    assert found.overall.loc["selection_rate", "value"] == 0.5
    rare = np.zeros((3, 1000), int)
    rare[:, 0] = 1
    found = audit_predictions(labels=rare, probabilities=0.01 + 0.2 * rare)
    assert found.overall.loc["selection_rate", "value"] == 0.001

    tuned = TunedThresholdClassifierCV(LogisticRegression(), cv=3)
    ensemble = ApproximatingEnsemble(tuned, n_resamples=5).fit(X[:350], y[:350])
    majority = np.mean([member.predict(X[350:]) for member in ensemble.estimators_], axis=0) > 0.5
    result = audit(tuned, **ROWS, n_resamples=5)
    assert (result.by_row["ensemble"] == majority).all() and "rule of its own" in result.summary
    assert [ensemble.predict(row[None])[0] for row in X[350:380]] == majority[:30].tolist()


def test_tied_votes_are_warned_of():
    with pytest.warns(UserWarning, match="tied on 50.0% of rows.*audit_update"):
        audit_predictions(labels=[[1, 1, 0, 0], [1, 0, 1, 0]])


@given(st.integers(0, 10**6), st.floats(0.05, 0.95), st.integers(2, 30))
def test_top_is_unchanged_by_an_increasing_map(seed, top, levels):
    p = np.random.default_rng(seed).integers(levels, size=(3, 40)) / levels
    plain = audit_predictions(probabilities=p, top=top, reference_probabilities=p[0])
    mapped = [p[0] ** 3, np.sqrt(p[1]), 0.4 + p[2] / 10]
    again = audit_predictions(probabilities=mapped, top=top, reference_probabilities=mapped[0])
    columns = ["reference", "disagreement", "flip_rate"]
    assert plain.by_row[columns].equals(again.by_row[columns])
    chosen = plain.by_row["reference"] == 1
    assert chosen.sum() == round(40 * top) and p[0][chosen].min() >= p[0][~chosen].max()


def test_top_ranks_all_rows_together_however_they_are_blocked(monkeypatch):
    p = np.sort(np.random.default_rng(0).random((5, 400)), axis=1)
    whole = audit_predictions(probabilities=p, y=p[0] > 0.7, top=0.1)
    monkeypatch.setattr(predictions, "BLOCK_SIZE", 1)
    blocked = audit_predictions(probabilities=p, y=p[0] > 0.7, top=0.1)
    assert blocked.by_row["ensemble"].tolist() == [False] * 360 + [True] * 40
    pd.testing.assert_frame_equal(blocked.overall, whole.overall)


def test_top_needs_only_a_ranking_and_says_when_ties_decide():
    model = make_pipeline(StandardScaler(), RidgeClassifier())
    scores = clone(model).fit(X[:350], y[:350]).decision_function(X[350:])
    found = audit(model, **ROWS, n_resamples=5, top=0.02)
    assert found.by_row["reference"].tolist() == (scores >= np.sort(scores)[-3]).tolist()
    assert found.warnings == ()
    both = compare({"a": model, "b": LogisticRegression()}, X, y, n_resamples=2, top=0.02)
    assert both.overall.query("metric == 'minority'")["value"].tolist() == [0.018] * 2
    assert both.settings["collapsed"] == []
    with pytest.warns(UserWarning, match="share the score at which top stops"):
        audit(DecisionTreeClassifier(), **ROWS, n_resamples=3, top=0.05)


def test_with_more_classes_an_unselected_row_gets_the_best_of_the_rest():
    scores = np.array([[0.5, 0.3, 0.2], [0.1, 0.2, 0.7], [0.1, 0.8, 0.1]])
    assert Threshold(1, threshold=0.3, selects=1).decide(scores.T).tolist() == [1, 2, 1]
    assert Threshold(2, threshold=0.8, selects=2).decide(scores.T).tolist() == [0, 1, 1]


def test_single_precision_scores_meet_a_threshold_as_they_do_in_scikit_learn():
    p = np.float32([[0.7, 0.1], [0.7, 0.2], [0.7, 0.3]])
    found = audit_predictions(probabilities=p, threshold=0.7, y=[1, 0])
    assert found.overall.loc[["accuracy", "tpr"], "value"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("model", "keywords", "message"),
    [
        (FOREST, {"threshold": 0.2, "top": 0.1}, "not both"),
        (FOREST, {"threshold": 15}, "threshold must be above 0 and at most 1"),
        (FOREST, {"top": 1}, "top must be"),
        (FOREST, {"threshold": 0.2, "y": np.arange(500) % 3}, "pass positive"),
        (RidgeClassifier(), {"threshold": 0.2}, "has no predict_proba"),
    ],
)
def test_a_bad_rule_is_refused(model, keywords, message):
    with pytest.raises(ValueError, match=message):
        audit(model, **{"X": X, "y": y} | keywords)


def test_labels_that_contradict_a_given_rule_are_refused():
    given_ = {"labels": [[1, 0]] * 2, "probabilities": [[0.3, 0.1]] * 2}
    assert audit_predictions(**given_, threshold=0.3).overall.loc["selection_rate", "value"] == 0.5
    with pytest.raises(ValueError, match="not what this rule gives"):
        audit_predictions(**given_, threshold=0.4)
    with pytest.raises(ValueError, match="need probabilities"):
        audit_predictions(labels=[[1, 0]] * 2, top=0.5)
