"""The band of scores to review, against hand-sized cases, brute force and chapter 8's law."""

from itertools import permutations

import numpy as np
import pytest
from helpers import DATA
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from stability import ApproximatingEnsemble, audit, audit_predictions, load
from stability.asking.rules import Likeliest
from stability.fitting.schemes import SCHEMES
from stability.inference.audit import review
from stability.inference.audit.predictions import Predictions

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
COLUMNS = ["rows", "score_low", "score_high"]
X, y = make_classification(600, flip_y=0.2, random_state=0)


def noisy_scores(seed, n_members=6, n_rows=200):
    rng = np.random.default_rng(seed)
    return np.clip(rng.random(n_rows) + rng.normal(0, 0.1, (n_members, n_rows)), 0, 1)


def test_a_hand_sized_case():
    # The first two rows flip, at the scores 0.3, 0.45, 0.55 and 0.6.
    found = audit_predictions(probabilities=[[0.45, 0.6, 0.1, 0.9], [0.55, 0.3, 0.35, 0.8]]).review
    assert found.index.tolist() == [0.5, 0.8, 0.9] and found.columns.tolist() == COLUMNS
    assert found.loc[0.5].tolist() == [4 / 8, 0.3, 0.55]
    assert found.loc[0.9].tolist() == [5 / 8, 0.3, 0.6]


@given(st.integers(0, 1000), st.sampled_from([{}, {"threshold": 0.2}, {"top": 0.1}]))
def test_each_band_just_holds_its_share_of_every_pairs_flips(seed, rule):
    p = noisy_scores(seed)
    cut = np.sort(p)[:, [-20]] if "top" in rule else rule.get("threshold", 0.5)
    says = p >= cut
    if "top" in rule and (says.sum(axis=1) != 20).any():  # ties at the cut
        p = p * 0.99 + 1e-6 * np.arange(200)
        says = p >= np.sort(p)[:, [-20]]
    at = np.concatenate([p[a, says[a] != says[b]] for a, b in permutations(range(6), 2)])
    for share, (rows, low, high) in audit_predictions(probabilities=p, **rule).review.iterrows():
        assert np.mean((low <= at) & (at <= high)) >= share >= np.mean((low < at) & (at < high))
        assert rows == np.mean((low <= p) & (p <= high))


def test_with_more_classes_the_band_is_on_the_lead():
    p = (
        np.random.default_rng(0).dirichlet([1, 1, 1], 300)
        + noisy_scores(1, 4, 900).reshape(4, 300, 3) / 4
    )
    p /= p.sum(axis=2, keepdims=True)
    lead = p.max(axis=2) - np.median(p, axis=2)
    says = p.argmax(axis=2)
    at = np.concatenate([lead[a, says[a] != says[b]] for a, b in permutations(range(4), 2)])
    result = audit_predictions(probabilities=p)
    for share, (rows, low, high) in result.review.iterrows():
        assert low == 0 and np.mean(at <= high) >= share >= np.mean(at < high)
        assert rows == np.mean(lead <= high)
    assert "likeliest class leads the next by at most" in result.summary
    assert audit_predictions(probabilities=p, positive=1, threshold=0.2).review.empty


def test_the_rows_to_review_follow_the_law():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.2, 0.8, 100_000) + rng.normal(0, 0.03, (4, 100_000))
    result = audit_predictions(probabilities=p)
    k = result.review["rows"] / result.overall.loc["disagreement", "value"] * norm.pdf(0)
    missed = (norm.pdf(k) - k * norm.cdf(-k)) / norm.pdf(0)
    assert missed.tolist() == pytest.approx([0.5, 0.2, 0.1], abs=0.01)


@pytest.mark.parametrize(
    ("pairing", "edges"), [("halves", [0.4, 0.6]), ("reference", [0.6, 0.9]), ("all", [0.4, 0.9])]
)
def test_only_the_schemes_own_pairs_count(pairing, edges):
    p = np.array([[0.4], [0.6], [0.8], [0.9]])
    known = {"probabilities": p, "reference": np.array([0]), "pairing": pairing}
    found = review.review_bands(Predictions(np.arange(2), Likeliest(1), 1 * (p > 0.5), **known))
    assert found.loc[0.9].tolist()[1:] == edges


@pytest.mark.parametrize("resampling", sorted(set(SCHEMES) - {"seeds", "order"}))
def test_the_advice_states_the_band_and_its_rows_are_the_references(resampling, tmp_path):
    result = audit(LogisticRegression(), X, y, resampling=resampling, threshold=0.3, n_resamples=8)
    rows, low, high = result.review.loc[0.9]
    assert low < 0.3 < high
    assert rows == result.by_row["reference_score"].between(low, high).mean()
    stated = f"review the {100 * rows:.2g}% of rows that score from {round(low, 2)} to "
    result.to_html(tmp_path / "page.html")
    assert stated in result.summary and stated in (tmp_path / "page.html").read_text("utf-8")


def test_a_narrow_band_keeps_its_digits():
    result = audit_predictions(probabilities=noisy_scores(0) / 100, threshold=0.005)
    _, low, high = result.review.loc[0.9]
    assert f"from {round(low, 4)} to {round(high, 4)}." in result.summary


def test_a_kept_ensemble_gives_a_band_for_new_rows():
    ensemble = ApproximatingEnsemble(LogisticRegression(), n_resamples=5).fit(X[:300], y[:300])
    assert ensemble.audit(X[300:]).review["rows"].is_monotonic_increasing
    assert len(ensemble.audit(X[300:]).review) == 3


def test_the_advice_says_why_there_is_no_band():
    unscored = audit(LinearSVC(), X, y, n_resamples=4)
    assert unscored.review.empty and "Without probabilities" in unscored.summary
    tree = audit(DecisionTreeClassifier(), X, y, n_resamples=4)
    assert tree.review.loc[0.9].tolist() == [1, 0, 1] and "No narrow band" in tree.summary
    assert audit_predictions(probabilities=[[0.1, 0.9], [0.2, 0.8]]).review.empty


@pytest.mark.parametrize("path", sorted(DATA.rglob("audit*.zip")), ids=lambda path: path.name)
def test_an_earlier_audit_opens_with_the_table_empty(path):
    earlier = load(path)
    assert earlier.review.empty and earlier.review.columns.tolist() == COLUMNS
    assert "To catch" not in earlier.summary
