"""A chain goes on when the rows change: a new category, or a column that is gone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from stability import AnchoredClassifier
from stability.models.chain.refusals import where_accepted

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.normal(size=(1200, 2)), columns=["a", "b"])
ROWS["shop"] = [*RNG.choice(["north", "south"], 400), *RNG.choice(["north", "south", "web"], 800)]
Y = (ROWS["a"] + ROWS["b"] + RNG.normal(size=1200) > 0).to_numpy(int)
LATER = ROWS[900:]
STRICT = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough"),
    LogisticRegression(),
)


def successor(anchor, rows, model=STRICT, **keywords):
    model = AnchoredClassifier(model, anchor=anchor, random_state=0, **keywords)
    return model.fit(rows, Y[: len(rows)])


@pytest.mark.parametrize("n_before", [0, 2])
def test_a_version_is_passed_over_only_for_rows_of_a_category_that_it_refuses(n_before):
    live = clone(STRICT).fit(ROWS[:100], Y[:100])
    for _ in range(n_before):
        live = successor(live, ROWS[:400])
    new = successor(live, ROWS[:900], margin=1e9)
    with pytest.warns(UserWarning, match="refuses some of these rows"):
        scores = new.predict_proba(LATER)
    is_web = (LATER["shop"] == "web").to_numpy()
    assert (scores[is_web] == new.estimate_proba(LATER)[is_web]).all()
    np.testing.assert_allclose(scores[~is_web], live.predict_proba(LATER[~is_web]))


def test_a_category_that_one_member_missed_is_scored_and_one_that_all_missed_is_refused():
    rows = ROWS[:400].copy()
    rows.loc[0, "shop"] = "web"
    model = successor(None, rows)
    knowing = [
        each for each in model.estimators_ if "web" in each[0].transformers_[0][1].categories_[0]
    ]
    expected = np.mean([member.predict_proba(rows[:1]) for member in knowing], axis=0)
    assert len(knowing) == 2
    np.testing.assert_allclose(model.predict_proba(rows)[:1], expected)
    with pytest.raises(ValueError, match=r"unknown categories.*'moon'"):
        model.predict(rows.replace("web", "moon"))


def test_versions_that_need_a_lost_column_are_dropped_and_the_rest_still_hold():
    first = LogisticRegression().fit(ROWS[["a"]][:50], Y[:50])
    second = successor(first, ROWS[["a", "b"]][:400], LogisticRegression())
    with pytest.warns(UserWarning, match=r"versions \[1\] is dropped.*column\(s\) \['b'\]"):
        third = successor(second, ROWS[["a"]][:900], LogisticRegression(), margin=1e9)
    assert list(third.versions_) == [0, 2]
    np.testing.assert_allclose(third.predict_proba(LATER), first.predict_proba(LATER[["a"]]))


def test_a_failure_that_is_no_objection_to_the_rows_is_raised():
    is_down = []

    def service(rows):
        if is_down:
            raise TimeoutError("no answer")
        return np.full(len(rows), 0.4)

    model = successor(service, ROWS[:900])
    is_down.append(True)
    with pytest.raises(ValueError, match="TimeoutError: no answer"):
        model.predict(LATER)


@pytest.mark.parametrize("share", [0.001, 0.3, 1])
def test_refused_rows_are_found_exactly_in_few_calls(share):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"amount": rng.random(20_000), "kind": rng.integers(0, 20, 20_000)})
    table["is_new"] = np.sort(rng.random(20_000) < share)
    table["companion"] = table["is_new"] | (table.index < 3)  # which must not be blamed
    calls = []

    def score(rows):
        calls.append(len(rows))
        if table["is_new"].to_numpy()[rows].any():
            raise ValueError("unknown")
        return rows[:, None] * 1.0

    found = where_accepted(score, table, np.arange(20_000), 1)[:, 0]
    np.testing.assert_array_equal(found, np.where(table["is_new"], np.nan, table.index))
    assert len(calls) < 500


def test_too_many_refusals_to_find_one_by_one_are_an_error():
    def score(rows):
        raise ValueError("unknown customer")

    with pytest.raises(ValueError, match=r"refuses over 1,000 of these rows.*unknown customer"):
        where_accepted(score, pd.DataFrame({"id": range(5000)}), np.arange(5000), 1)


@pytest.mark.parametrize(
    "wrap", [make_pipeline, lambda model: FixedThresholdClassifier(model, threshold=0.3)]
)
def test_a_chain_that_is_wrapped_each_month_still_stops_growing(wrap):
    rows = ROWS[["a", "b"]]
    live = GaussianNB().fit(rows[:100], Y[:100])
    sizes = []
    for month in range(9):
        model = wrap(AnchoredClassifier(GaussianNB(), anchor=live, random_state=month))
        saved = pickle.dumps(model.fit(rows, Y))
        sizes.append(len(saved))
        live = pickle.loads(saved)
    assert sizes[-1] == pytest.approx(sizes[-3], rel=0.02)
    bare = successor(live, rows, GaussianNB(), margin=1e9)
    assert list(bare.versions_) == [0, 7, 8, 9, 10]
    assert (pickle.loads(pickle.dumps(bare)).anchor.predict(rows) == live.predict(rows)).all()


def test_a_chain_that_is_calibrated_each_month_is_refused():
    rows = ROWS[["a", "b"]]

    def calibrated(anchor):
        model = FrozenEstimator(successor(anchor, rows, GaussianNB()))
        return CalibratedClassifierCV(model, cv=2).fit(rows, Y)

    twice = calibrated(calibrated(None))
    with pytest.raises(ValueError, match="would grow at every update"):
        successor(twice, rows, GaussianNB())
    assert successor(twice, rows, GaussianNB(), max_history=None).version_ == 1
