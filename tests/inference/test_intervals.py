"""Quick checks of the intervals. notebooks/coverage.ipynb measures them on real learners."""

import numpy as np
import pytest
from scipy import stats

from stability import audit_predictions

pytestmark = pytest.mark.filterwarnings("ignore:The model has")
N_AUDITS = 200


def threshold_members(rng, n_members, n_rows):
    """Members cut a uniform score at uniform points of [0.35, 0.65]: churn is 0.3 / 3."""
    return rng.random(n_rows) > rng.uniform(0.35, 0.65, (n_members, 1))


def churn(table):
    return table.query("metric == 'disagreement'")


@pytest.mark.slow
@pytest.mark.parametrize(("n_members", "n_rows"), [(100, 100), (15, 3000)], ids=["rows", "members"])
def test_an_interval_covers_whichever_error_is_larger(n_members, n_rows):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(N_AUDITS):
        overall = audit_predictions(labels=threshold_members(rng, n_members, n_rows)).overall
        covered += overall.loc["disagreement", "low"] <= 0.1 <= overall.loc["disagreement", "high"]
    assert stats.binom.ppf(0.001, N_AUDITS, 0.95) <= covered < N_AUDITS


@pytest.mark.slow
def test_groups_assigned_at_random_are_rarely_flagged():
    rng, flagged = np.random.default_rng(0), 0
    for _ in range(N_AUDITS):
        features = {"a": rng.integers(2, size=600), "b": rng.integers(4, size=600)}
        result = audit_predictions(
            labels=threshold_members(rng, 20, 600), sensitive_features=features
        )
        flagged += churn(result.gaps)["significant"].any()
    assert flagged <= stats.binom.ppf(0.99, N_AUDITS, 0.05)


def test_a_real_gap_is_flagged_and_named():
    rng = np.random.default_rng(0)
    group = np.repeat(["shaky", "steady"], 200)
    labels = rng.random((20, 400)) < np.where(group == "shaky", 0.5, 0.02)
    result = audit_predictions(labels=labels, sensitive_features={"kind": group})
    assert churn(result.gaps)["significant"].all()
    assert "kind = shaky, +4" in result.summary and "steady" not in result.summary


def test_no_flips_give_the_exact_binomial_limit():
    labels = np.tile(np.arange(5000) % 2, (10, 1))
    result = audit_predictions(labels=labels, sensitive_features=np.arange(5000) < 2000)
    limits = [stats.binomtest(0, n).proportion_ci().high for n in (3000, 2000)]
    assert churn(result.by_group)["high"].tolist() == pytest.approx(limits, rel=0.01)
    gaps = churn(result.gaps)
    assert (gaps["low"] < 0).all() and (gaps["high"] > 0).all()


def test_a_group_of_one_row_is_reported_and_never_significant():
    labels = np.tile(np.arange(500) % 2, (20, 1))
    labels[::2, 0] = 1
    result = audit_predictions(labels=labels, y=labels[1], sensitive_features=np.arange(500) == 0)
    alone = churn(result.by_group).set_index("group").loc["True"]
    assert (alone["n"], alone["low"], alone["high"]) == (1, 0, 1)
    assert alone["value"] == pytest.approx(10 / 19)
    assert not result.gaps["significant"].any()


def test_copies_of_a_units_row_add_no_information():
    labels = threshold_members(np.random.default_rng(0), 200, 150)
    once = audit_predictions(labels=labels).overall.loc["disagreement"]
    copies, person = labels.repeat(6, axis=1), np.arange(150).repeat(6)
    grouped = audit_predictions(labels=copies, groups=person).overall.loc["disagreement"]
    assert grouped.tolist() == pytest.approx(once.tolist(), rel=0.02)
    assert audit_predictions(labels=copies).overall.loc["disagreement", "high"] < 0.9 * once["high"]


def test_balanced_accuracy_claims_nothing_for_a_group_that_lacks_a_class():
    y = (np.arange(400) >= 300).astype(int)
    labels = np.tile(y * (np.arange(400) % 2), (5, 1))  # finds half of the positives
    result = audit_predictions(labels=labels, y=y, sensitive_features=np.arange(400) < 200)
    rows = result.by_group.query("metric == 'balanced_accuracy'").set_index("group")
    assert rows.loc["True", ["value", "low", "high"]].tolist() == [1, 0, 1]
    assert 0.6 < rows.loc["False", "low"] < rows.loc["False", "value"] == 0.75
    assert not result.gaps.query("metric == 'balanced_accuracy'")["significant"].any()
