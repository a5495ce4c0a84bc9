"""The metrics and plots of probabilities, against scikit-learn and brute force."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import DATA
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, roc_auc_score

from stability import audit_predictions, load
from stability.checks.subgroups import attribute_table, subgroups
from stability.inference.auc import ranking
from stability.inference.audit import curves
from stability.results.risk_plots import KINDS

RNG = np.random.default_rng(0)
RISK = RNG.random(400).round(2)
Y = (RNG.random(400) < RISK).astype(int)
P = (RISK + RNG.normal(0, 0.1, (9, 400))).clip(0, 1).round(2)
WHO = {"a": RNG.choice(list("xyz"), 400, p=[0.7, 0.2, 0.1]), "b": RNG.choice(list("uv"), 400)}
FULL = audit_predictions(probabilities=P, y=Y, reference_probabilities=RISK, threshold=0.3)


def test_brier_mape_and_each_rows_range():
    found = FULL.overall["value"]
    assert found["brier"] == pytest.approx(np.mean([brier_score_loss(Y, p) for p in P]))
    assert found["mape"] == pytest.approx(abs(P - RISK).mean())
    expected = np.column_stack([RISK, *np.quantile(P, [0.025, 0.975], axis=0)])
    np.testing.assert_allclose(
        FULL.by_row[["reference_score", "score_low", "score_high"]], expected
    )
    assert (FULL.by_row["reference"] == (RISK >= 0.3)).all()


def test_more_classes():
    p, y = RNG.dirichlet([1, 1, 1], (4, 200)), RNG.integers(3, size=200)
    result = audit_predictions(probabilities=p[1:], y=y, reference_probabilities=p[0])
    expected = {
        "roc_auc": np.mean([roc_auc_score(y, each, multi_class="ovr") for each in p[1:]]),
        "brier": np.square(p[1:] - np.eye(3)[y]).sum(axis=-1).mean() / 2,
        "mape": abs(p[1:] - p[0]).sum(axis=-1).mean() / 2,
    }
    assert result.overall["value"][list(expected)].to_dict() == pytest.approx(expected)
    assert (result.by_row["reference_score[2]"] == p[0, :, 2]).all()


@given(st.integers(0, 10**6), st.integers(2, 20) | st.sampled_from([10**4, 10**12]))
def test_every_groups_auc_and_gap_is_scikit_learns(seed, levels):
    p = np.random.default_rng(seed).integers(levels, size=(2, 400)) / levels
    result = audit_predictions(probabilities=p, y=Y, sensitive_features=WHO)
    levels, gaps = (table.query("metric == 'roc_auc'") for table in (result.by_group, result.gaps))
    groups = list(subgroups(attribute_table(WHO)))
    k = seed % len(groups)
    inside = np.isin(np.arange(400), groups[k].rows)
    own, rest = (np.mean([roc_auc_score(Y[s], m[s]) for m in p]) for s in (inside, ~inside))
    assert levels.iloc[k]["group"] == gaps.iloc[k]["group"] == groups[k].name
    assert [levels.iloc[k]["value"], gaps.iloc[k]["difference"]] == pytest.approx([own, own - rest])


def test_aucs_variance_is_delongs_and_copies_of_a_unit_add_nothing():
    right = (np.sign(np.subtract.outer(RISK[Y == 1], RISK[Y == 0])) + 1) / 2
    expected = sum(right.mean(axis).var(ddof=1) / right.shape[1 - axis] for axis in (0, 1))
    for copies in (1, 3):
        one = ranking.Ranking("auc", {1: RISK.repeat(copies)[None]}, Y.repeat(copies), np.ones(1))
        found = ranking.rank_sets(one, [], np.arange(400).repeat(copies)).overall
        assert found.variance.item() == pytest.approx(expected, rel=0.002)


@pytest.mark.filterwarnings("error")
def test_a_group_with_one_class_has_no_auc():
    result = audit_predictions(probabilities=P, y=Y, sensitive_features={"y": Y, "same": 0 * Y})
    found = result.by_group.query("metric == 'roc_auc'").set_index("attribute")["value"]
    assert found["y"].isna().all() and found["same"] == result.overall.loc["roc_auc", "value"]
    assert not result.gaps.query("metric == 'roc_auc'")["significant"].any()


def test_the_curves_are_net_benefit_and_calibration():
    table = FULL._curves.set_index(["plot", "member"]).sort_index()
    for member, p in [(3, P[3]), (curves.REFERENCE, RISK), (curves.EVERYONE, np.ones(400))]:
        for t, benefit in table.loc["decision", member].to_numpy():
            hits, alarms = (np.mean((p >= t) & (k == Y)) for k in (1, 0))
            assert benefit == pytest.approx(hits - alarms * t / (1 - t))
    p = np.repeat([0.1, 0.8], 10)
    y = np.r_[[1] * 3, [0] * 7, [1] * 6, [0] * 4]
    found = curves.instability_curves(p[None], None, y == 1).query("plot == 'calibration'")
    np.testing.assert_allclose(found[["x", "y"]], [[0.1, 0.3], [0.8, 0.6]])


@pytest.mark.parametrize("kind", KINDS)
def test_each_plot_is_drawn_alike_after_saving(kind, tmp_path):
    FULL.save(tmp_path / "audit.zip")
    figures = [result.plot(kind) for result in (FULL, load(tmp_path / "audit.zip"))]
    for figure in figures:
        figure.canvas.draw()
    assert figures[0].axes[0].get_title("left") == KINDS[kind][0]
    np.testing.assert_array_equal(*(figure.canvas.buffer_rgba() for figure in figures))
    plt.close("all")


def test_a_plot_that_cannot_be_given_says_why():
    with pytest.raises(ValueError, match=r"\['prediction', 'classification'\].*reference model"):
        audit_predictions(probabilities=P, y=Y).plot("prediction")
    with pytest.raises(ValueError, match=r"'decision'\].*format version 1"):
        load(DATA / "audit_scores_v1.zip").plot("calibration")
    with pytest.raises(ValueError, match="kind must be one of"):
        FULL.plot("pie")
    assert b"How far a probability moves" in FULL._html()
