"""Held scores, against the margin that they stand for, an optimiser, and the guide's SQL."""

import re
import sqlite3
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import BOOK
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from stability import hold_scores
from stability.models.holding import band

SEEDS = st.integers(0, 10**6)
MARGINS = st.floats(0, 1)


@given(SEEDS, MARGINS, st.floats(0.01, 0.99))
def test_at_any_threshold_a_decision_changes_only_beyond_the_margin(seed, margin, t):
    new, previous = np.random.default_rng(seed).random((2, 500))
    stands = abs(new - t) <= margin * 2 * t * (1 - t)
    by_hand = np.where(stands, previous >= t, new >= t)
    assert ((hold_scores(new, previous, margin=margin) >= t) == by_hand).all()


@given(SEEDS, MARGINS, st.integers(2, 6))
def test_no_held_score_leaves_its_band_and_holding_twice_changes_nothing(seed, margin, n_classes):
    new, previous = np.random.default_rng(seed).dirichlet(np.full(n_classes, 0.5), (2, 200))
    held = hold_scores(new, previous, margin=margin)
    assert (abs(new - held) <= margin * 2 * held * (1 - held) + 1e-9).all()
    np.testing.assert_allclose(held.sum(axis=1), 1, atol=1e-7)
    assert (hold_scores(new, held, margin=margin) == held).all()
    assert (hold_scores(new, new, margin=margin) == new).all()


def test_several_classes_make_the_shortest_move():
    new, previous = np.random.default_rng(0).dirichlet(np.ones(4), (2, 15))
    for held, p, stored in zip(hold_scores(new, previous, margin=0.3), new, previous, strict=True):
        best = minimize(
            lambda s, stored=stored: np.square(s - stored).sum(),
            p,
            bounds=list(zip(*band(p, 0.3), strict=True)),
            constraints={"type": "eq", "fun": lambda s: s.sum() - 1},
            tol=1e-14,
        )
        np.testing.assert_allclose(held, best.x, atol=1e-6)


def test_pandas_objects_keep_their_labels_and_are_matched_by_name():
    new = pd.DataFrame({"yes": [0.52, 0.9, 0.3], "no": [0.48, 0.1, 0.7]}, list("abc"))
    previous = pd.DataFrame({"no": [0.52, 0.8, None], "yes": [0.48, 0.2, None]}, list("abc"))
    held = hold_scores(new, previous.astype("Float64"))
    assert held["yes"][["a", "c"]].tolist() == [0.48, 0.3]
    pd.testing.assert_series_equal(hold_scores(new["yes"], previous["yes"]), held["yes"])


def test_polars_columns_are_matched_by_name_too():
    new = pl.DataFrame({"no": [0.8], "yes": [0.2]})
    assert hold_scores(new, new.select("yes", "no")).tolist() == [[0.8, 0.2]]


@pytest.mark.parametrize(
    ("new", "previous", "message"),
    [
        ([0.2, 45], [0.2, 0.4], r"new must lie in \[0, 1\]"),
        ([0.2, 0.4], [-0.1, 0.4], r"previous must lie in \[0, 1\]"),
        ([0.2, np.nan], [0.2, 0.4], "new has missing values"),
        ([0.2, 0.4], ["yes", "no"], "previous must be numbers"),
        ([0.2, 0.4], [0.2], "previous has 1 rows, but new has 2"),
        (pd.Series([0.2, 0.4]), pd.Series([0.2, 0.4], [1, 0]), "indexes of new and previous"),
        ([[0.2, 0.8]], [0.2], "cannot be aligned"),
        ([[0.2, 0.8]], [[0.2, np.nan]], "lacks only some classes"),
        ([[0.2, 0.2]], [[0.2, 0.8]], "sum to 1"),
        (pd.DataFrame({"a": [1.0]}), pd.DataFrame({"b": [1.0]}), "columns of new"),
    ],
)
def test_bad_input_is_named(new, previous, message):
    with pytest.raises(ValueError, match=message):
        hold_scores(new, previous)


def test_the_guides_sql_holds_scores_alike():
    guide = (BOOK / "retraining.md").read_text("utf-8")
    query = re.search(r"```sql\n(.*?)```", guide, re.DOTALL)[1]
    scores = pd.DataFrame(np.random.default_rng(0).random((500, 2)), columns=["p", "previous"])
    scores.loc[:9, "previous"] = np.nan
    scores.loc[8:11, "p"] = [0, 1, 0, 1]
    with sqlite3.connect(":memory:") as database:
        scores.to_sql("scores", database)
        found = pd.read_sql(query, database)["held"]
    np.testing.assert_allclose(found, hold_scores(scores["p"], scores["previous"]), atol=1e-12)


def test_the_guides_sql_gives_no_score_where_scoring_failed_even_if_nulls_are_skipped():
    query = re.search(r"```sql\n(.*?)```", (BOOK / "retraining.md").read_text("utf-8"), re.DOTALL)[
        1
    ]

    def skipping_nulls(pick):  # as PostgreSQL's do
        return lambda *values: pick((each for each in values if each is not None), default=None)

    with sqlite3.connect(":memory:") as database:
        database.create_function("GREATEST", 2, skipping_nulls(max))
        database.create_function("LEAST", 2, skipping_nulls(min))
        pd.DataFrame({"p": [np.nan, 0.4], "previous": 0.4}).to_sql("scores", database)
        found = database.execute(query.replace("MAX", "GREATEST").replace("MIN", "LEAST"))
        assert found.fetchall() == [(None,), (0.4,)]


def test_many_rows_take_little_more_memory_than_the_result():
    new, previous = np.random.default_rng(0).dirichlet(np.ones(10), (2, 200_000))
    tracemalloc.start()
    held = hold_scores(new, previous)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3 * held.nbytes
    np.testing.assert_array_equal(held[-9:], hold_scores(new[-9:], previous[-9:]))
