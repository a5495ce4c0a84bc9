import numpy as np
import pytest

from study.arms import PRIMARY
from study.reports import fair_test, overlap, reseed
from study.reports.claims import (
    Check,
    Claim,
    is_negative,
    is_positive,
    matches,
    same_ends,
)
from study.results import Results
from study.statistics.standard_errors import Estimate


def test_a_sign_needs_two_standard_errors():
    estimates = [Estimate(value, 1) for value in (2.1, 1.9, -2.1, np.nan)]
    assert [is_positive(e) for e in estimates] == [True, None, False, None]
    assert [is_negative(e) for e in estimates] == [False, None, True, None]


def test_a_match_allows_for_the_noise_of_both_studies():
    assert matches(Estimate(14.2, 1), 10) and not matches(Estimate(14.3, 1), 10)
    assert not matches(Estimate(np.nan, np.nan), 10)


def test_a_range_must_match_at_both_ends():
    ours = [Estimate(value, 0.02) for value in (0.87, 0.74, 0.96)]
    assert same_ends(ours, 0.72, 0.94, rounding=0.005)
    assert not same_ends(ours, 0.54, 0.94, rounding=0.005)  # which merely contains them


@pytest.mark.parametrize(
    ("main", "details", "verdict"),
    [
        ([True, True], [True, None], "holds"),
        ([True], [None, False], "holds with a correction"),
        ([None, False], [True], "does not hold"),
        ([True, None], [False], "cannot tell"),
    ],
)
def test_verdicts(main, details, verdict):
    checks = ([Check("", "", "", outcome) for outcome in part] for part in (main, details))
    assert Claim("", *checks).verdict == verdict


def alter(run, key, value):
    """Change one estimate of a run, in memory."""
    run.statistics.loc[run.statistics.index.isin([key]), "value"] = value


def test_the_fair_tests_verdict_follows_its_run():
    run = Results("fair_test")
    assert "above the frontier: none." in fair_test.verdict(run)
    assert "below it: Small Sample and High Dim." in fair_test.verdict(run)
    # On High Noise DCT is past the frontier's end, where a win must count too.
    alter(run, ("High Noise", PRIMARY, "agreement_vs_end"), 5)
    assert f"above the frontier: {PRIMARY} on High Noise." in fair_test.verdict(run)
    run.provenance["settings"].update(studies=2, redraws=2)
    assert fair_test.verdict(run).count("too few") == 2


def test_the_verdict_on_overlap_follows_its_run():
    run = Results("overlap")
    main = Results("mlp_early_stopping")
    assert overlap.verdict(run, main).count("on 5 of 5 datasets.") == 3
    alter(run, ("High Dim", overlap.POOLED, "drop"), 10)
    assert overlap.verdict(run, main).endswith("on 4 of 5 datasets; not on High Dim.")


def test_the_verdict_on_other_seeds_follows_its_run():
    run = Results("reseed")
    assert reseed.verdict(run).startswith("DCT calms seeds more")
    assert f"{PRIMARY} on Adult (3k), between retrains" in reseed.verdict(run)
    alter(run, ("High Dim", PRIMARY, "d_seed_minus_d_sample"), 10)
    assert reseed.verdict(run).startswith("DCT calms retrains more")
    run.provenance["settings"]["trials"] = 10
    assert "not compared" in reseed.verdict(run)
    assert "published" not in reseed.changes_table(run).caption
