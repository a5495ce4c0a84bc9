from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from notebook_code import definitions
from scipy import special, stats

from stability.inference.compare.winner import on_frontier
from stability.inference.diagnose import forecast_with_seeds
from study import mlp_statistics as mlp
from study.statistics import pooled
from study.statistics import standard_errors as estimate
from study.statistics.frontier_gaps import (
    frontier_arms,
    frontier_at,
    frontier_gaps,
    matched_gaps,
    sweep_at,
)
from study.statistics.trials import score_trials, soft_agreement, with_temperature

fair_test = definitions("notebooks/fair_test.ipynb")


def test_a_hand_sized_trial():
    labels = np.array([[1, 1, 0, 0], [1, 0, 0, 1], [1, 1, 1, 0]])
    probabilities = np.where(labels[..., None] == [0, 1], 0.8, 0.2)
    scores = score_trials(labels, probabilities, np.array([[1, 1, 1, 0]])).iloc[0]
    assert scores.to_dict() == pytest.approx(
        {
            "accuracy": 4 / 8,
            "balanced_accuracy": (3 / 6 + 1 / 2) / 2,
            "agreement": 2 / 4,
            "sample_disagreement": 2 / 4,
            "seed_disagreement": 1 / 4,
            "sample_only_disagreement": 3 / 4,
            "kappa": 0,
            "confidence": 0.8,
            "positive_rate": 4 / 8,
            "soft_agreement": np.exp(-0.6 * np.log(4) / 2),
        }
    )


def test_soft_agreement_and_temperature_match_scipy():
    a, b = np.random.default_rng(0).normal(size=(2, 9, 3))
    p, q = special.softmax(a, axis=1), special.softmax(b, axis=1)
    divergence = (stats.entropy(p, q, axis=1) + stats.entropy(q, p, axis=1)) / 2
    assert soft_agreement(p, q) == pytest.approx(np.exp(-divergence.mean()))
    np.testing.assert_allclose(with_temperature(p, 2), special.softmax(a / 2, axis=1))


def test_changes_are_paired():
    arm, baseline = pd.DataFrame({"x": [2, 14, 23]}), pd.DataFrame({"x": [1, 11, 21]})
    result = mlp.levels_and_changes(arm, baseline)
    assert result["d_x"] == pytest.approx((2, 1 / np.sqrt(3)))
    assert result["x"] == pytest.approx((13, stats.sem(arm["x"])))


@pytest.mark.parametrize("weights", [estimate.bootstrap_weights, estimate.half_sample_weights])
def test_resampled_errors_of_a_mean_match_the_formula(weights):
    values, w = np.random.default_rng(0).normal(size=50), weights(50)
    result = estimate.from_draws(w @ values / w.sum(axis=1))
    assert result.value == pytest.approx(values.mean())
    assert result.se == pytest.approx(stats.sem(values), rel=4 / np.sqrt(2 * len(w)))


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=9))
def test_the_frontier_is_the_unbeaten_points(points):
    unbeaten = {
        p for p in points if not any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in points)
    }
    assert [points[i] for i in on_frontier(*np.array(points, dtype=float).T)] == sorted(unbeaten)


def test_the_frontier_is_flat_below_linear_within_and_undefined_above():
    heights = frontier_at(np.array([60, 75, 81]), np.array([70, 74, 80]), np.array([90, 50, 80]))
    np.testing.assert_equal(heights, [90, 85, np.nan])


def test_a_gap_and_its_error_against_a_fixed_frontier():
    noise = np.random.default_rng(0).normal(size=50)
    accuracy = pd.DataFrame({"a": 70, "b": 80, "arm": 75, "past": 85}, index=range(50))
    agreement = pd.DataFrame({"a": 90, "b": 80, "arm": 83 + noise, "past": 1})
    gaps = frontier_gaps(accuracy, agreement, ["a", "b"])
    assert gaps["arm"].value == pytest.approx(-2 + noise.mean())
    assert gaps["arm"].se == pytest.approx(stats.sem(noise), rel=0.1)
    assert np.isnan(gaps["past"]).all()


def test_the_price_on_an_exact_line():
    agreement = pd.DataFrame({"quarter": 70, "half": 73, "all": 76, "arm": 82}, index=range(3))
    slope, prices = mlp.price_in_data(agreement, {"quarter": 0.25, "half": 0.5, "all": 1})
    assert slope.value == pytest.approx(3)
    assert [price.value for price in prices["arm"].values()] == pytest.approx([2, 2])


def test_pooled_statistics_match_a_loop_over_rows():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=30)
    test_rows = np.array([rng.permutation(29)[:12] for _ in range(8)])  # row 29 is never tested
    labels, values = rng.integers(3, size=(8, 2, 12)), rng.normal(size=(8, 2, 12))
    expected, variances = [], np.full(30, np.nan)
    for row in np.unique(test_rows):
        votes = labels.transpose(0, 2, 1)[test_rows == row].ravel()
        counts = np.bincount(votes)
        leaders = np.flatnonzero(counts == counts.max())
        overconfidence = counts.max() / len(votes) - np.mean(leaders == y[row])
        pairs = np.mean([a != b for a, b in combinations(votes, 2)])
        expected.append([pairs, np.mean(votes != y[row]), overconfidence])
        variances[row] = values.transpose(0, 2, 1)[test_rows == row].var(ddof=1)

    scores = pooled.vote_scores(mlp.pooled_votes(labels, test_rows, y)[0], y)
    names = ("vote_disagreement", "vote_error", "vote_overconfidence")
    assert [scores[name] for name in names] == pytest.approx(np.mean(expected, axis=0))
    means, variance = pooled.pooled_moments(values, test_rows, 30)
    np.testing.assert_allclose(variance[0], variances)
    rho = stats.spearmanr(means[0], variances, nan_policy="omit").statistic
    assert pooled.rank_correlation(means, variance).value == pytest.approx(rho)


def test_a_sweep_is_matched_at_the_same_accuracy_and_never_extended():
    accuracy, agreement = np.array([70, 80, 60]), np.array([70, 90, 90])  # up, then back
    heights = sweep_at(np.array([50, 65, 75, 81]), accuracy, agreement)
    np.testing.assert_equal(heights, [np.nan, 90, 90, np.nan])


def test_the_three_kinds_of_gap_on_one_hand_sized_case():
    accuracy = pd.DataFrame({"weak": 70, "strong": 80, "arm": 75}, index=range(2))
    agreement = pd.DataFrame({"weak": 70, "strong": 90, "arm": 81}, index=range(2))
    sweep = ["weak", "strong"]
    assert frontier_arms(accuracy, agreement) == ["strong"]
    assert frontier_gaps(accuracy, agreement, sweep)["arm"].value == -9
    assert matched_gaps(accuracy, agreement, [sweep])["arm"].value == 1
    assert fair_test.fixed_frontier_gaps(accuracy, agreement, sweep[::-1])["arm"].value == 1


@given(arrays(int, (6, 3), elements=st.integers(1, 9)), arrays(int, 6, elements=st.integers(0, 2)))
def test_error_minus_disagreement_is_weighted_overconfidence(votes, y):
    scores = pooled.vote_scores(votes, y)
    gap = scores["vote_error"] - scores["vote_disagreement"]
    assert scores["vote_weighted_overconfidence"] == pytest.approx(gap, abs=1e-12)


def test_false_overconfidence_matches_a_hand_calculation():
    # Two votes on a fair coin: the majority's share averages 3/4, and it is right half the time.
    result = mlp.calibrated_overconfidence(np.ones((100, 2)))
    assert result.value == pytest.approx(0.25, abs=4 * result.se)


@given(st.floats(0.01, 0.25), st.floats(0, 0.24))
def test_the_forecast_starts_at_one_seed_and_falls(seed, extra):
    forecasts = [forecast_with_seeds(seed + extra, seed, k) for k in (1, 2, 5, np.inf)]
    assert forecasts[0] == pytest.approx(seed + extra)
    assert (np.diff(forecasts) <= 1e-12).all()


def test_targeting_sees_which_rows_an_arm_calms():
    shake = np.arange(1.0, 6)  # each row's mask variance, and its deviation across models
    margins = np.array([[1, -1], [-1, 1]])[..., None] * shake
    arms = {"base": margins, "aimed": margins / shake, "backward": margins * shake / 9}
    probabilities = {k: special.expit(np.stack([-z, z], axis=-1)) for k, z in arms.items()}
    test_rows = np.tile(np.arange(5), (2, 1))
    found = pooled.targeting(probabilities, np.tile(shake, (2, 2, 1)), "base", test_rows)
    assert [rho.value for rho in found.values()] == pytest.approx([1, 1, -1])
