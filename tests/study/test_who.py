"""The calculations behind the test of who bears the churn, against brute force."""

from itertools import permutations

import numpy as np
import pytest
from notebook_code import definitions
from scipy.integrate import cumulative_trapezoid
from scipy.stats import norm

from stability.metrics import disagreement
from study.reports.review import law

who = definitions("notebooks/who.ipynb")


@pytest.mark.parametrize("score", [[3, 1, 3, 2, 2, 2], [0] * 6, [5, 4, 0, 2, 1, 3]])
@pytest.mark.parametrize("places", range(7))
def test_referral_is_the_mean_over_every_way_to_break_ties(score, places):
    orders = list(permutations(range(len(score))))
    times = np.zeros(len(score))
    for order in orders:
        times[sorted(order, key=lambda row: -score[row])[:places]] += 1
    chances = who.referred(np.array(score), places / len(score))
    assert chances == pytest.approx(times / len(orders))


def test_part_of_a_place_goes_to_the_next_row():
    assert who.referred(np.array([1, 4, 3, 2]), 0.3) == pytest.approx([0, 1, 0.2, 0])


def test_each_fit_against_the_others_averages_to_disagreement():
    labels = np.random.default_rng(0).integers(2, size=(5, 30))
    differing = who.against_the_others(labels)
    assert differing[0] == pytest.approx((labels[1:] != labels[0]).mean(axis=0))
    assert differing.mean() == pytest.approx(disagreement(labels))


def test_the_rows_needed_share_a_tie_equally():
    lead = np.array([0.1, 0.2, 0.3, 0.3, 0.9])
    flipped = np.array([True, False, True, False, False])
    # Half the flips take one row. The rest of them take one more, and then the tied pair.
    found = who.rows_to_catch(np.array([0.25, 0.5, 0.75, 1]), lead, flipped)
    assert found == pytest.approx([0.1, 0.2, 0.6, 0.8])


def test_the_law_matches_a_numerical_integral():
    k = np.linspace(0, 10, 100_001)
    flips = cumulative_trapezoid(norm.cdf(-k), k, initial=0)
    for share in (0.5, 0.8, 0.9):
        assert law(share) == pytest.approx(np.interp(share, flips / flips[-1], k) / flips[-1], 1e-3)
