"""A limit never rests on a guess, and a gate's advice leads somewhere."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import BOOK, run
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from stability import AnchoredClassifier, audit_update

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
N = 10_000
LOGIT = RNG.normal(-1, 2, N)
P = expit(LOGIT)
Y = (RNG.random(N) < P).astype(int)
WORDS = np.array(["ok", "fraud"])


def words_of(gate):
    return " ".join(repr(gate).split())


@pytest.mark.parametrize("n_codes", [13, 50, 200])
def test_numbers_that_may_be_codes_are_not_cut_into_quarters_unasked(n_codes):
    region = RNG.integers(n_codes, size=N)
    frame = {"old": P, "new": np.where(region == 7, 1 - P, P), "region": region}
    line = "--by region --max-group-flips 40"
    status, text = run(frame, line)
    assert status == 1 and "--categories region" in text and "--quarters region" in text
    status, text = run(frame, f"{line} --categories region")
    assert status == 3 and "region = 7 " in text
    assert run(frame, f"{line} --quarters region")[0] == 0
    assert run(frame, "--by region --max-flips 40")[0] == 0


def test_a_plain_quantity_needs_no_option():
    for amount in (RNG.integers(10**6, size=N), LOGIT.round(1)):
        assert (
            run({"old": P, "new": P, "amount": amount}, "--by amount --max-group-flips 5")[0] == 0
        )


@pytest.mark.parametrize(
    "line",
    ["--limit tpr_change=1", "--limit ppv_change=1", "--threshold 0.1 --max-flips 50"],
)
def test_a_limit_asks_for_a_positive_class_that_the_labels_do_not_settle(line):
    old = P > 0.5
    new = old & (RNG.random(N) < 0.9)
    for names, is_settled in {("ok", "fraud"): False, ("No", "Yes"): True, (0, 1): True}.items():
        labels = np.array(names)
        frame = {"old": labels[1 * old], "new": labels[1 * new], "y": labels[Y]}
        status, text = run(frame, f"--target y {line}")
        assert (status == 1 and "--positive" in text) != is_settled
        named = run(frame, f"--target y {line} --positive {names[1]}")[0]
        assert named in (0, 3) and (named == 3 or "tpr" not in line)
        assert run(frame, "--target y --max-flips 50")[0] == 0


def test_a_threshold_on_models_needs_the_class_and_one_on_a_column_of_scores_does_not():
    model = LogisticRegression().fit(LOGIT[:, None], WORDS[Y])
    with pytest.raises(ValueError, match="'ok' merely sorts last"):
        audit_update(model, model, LOGIT[:, None], WORDS[Y], threshold=0.1).gate(max_flips=0.05)
    assert audit_update(1 - P, 1 - P, y=WORDS[Y], threshold=0.9).gate(max_flips=0.05)


def test_one_threshold_cannot_hide_that_the_new_model_has_another():
    X = LOGIT[:, None]
    old, new = (
        FixedThresholdClassifier(LogisticRegression(), threshold=t).fit(X, Y) for t in (0.15, 0.5)
    )
    with pytest.raises(ValueError, match=r"its own, 0.5.*threshold=\(old, new\)"):
        audit_update(old, new, X, Y, threshold=0.15).gate(max_flips=0.05)
    assert not audit_update(old, new, X, Y, threshold=(0.15, 0.5)).gate(max_flips=0.9)
    assert audit_update(old, new, X, Y, threshold=(0.15, 0.15)).gate(max_flips=0.05)
    assert audit_update(old, old, X, Y, threshold=0.15).gate(max_flips=0.05)


@pytest.mark.parametrize("name", ["customer_id", "ref"])
def test_an_update_asks_about_units_as_an_audit_does(name):
    people = pd.DataFrame({name: [f"C{k}" for k in range(60)], "old": P[:60], "new": P[:60]})
    frame = people.assign(y=Y[:60]).loc[people.index.repeat(30)]
    line = "--target y --max-flips 2"
    status, text = run(frame, line)
    assert status == 1 and f"--groups {name}" in text
    assert "cannot rule out" in run(frame, f"{line} --groups {name}")[1]
    assert "clearly within" in run(frame, f"{line} --independent-rows")[1]


@pytest.mark.parametrize("n_others", [0, 3])
def test_outcomes_of_one_class_judge_nothing(n_others):
    y = np.where(Y, 1, np.nan)
    y[np.flatnonzero(Y == 0)[:n_others]] = 0
    update = audit_update(1 * (LOGIT > 0), 1 * (LOGIT > -4), y=y)
    assert "blank outcome" in update.warnings[0]
    with pytest.raises(ValueError, match=r"of one class.*max_flips"):
        update.gate(max_accuracy_loss=0.01)
    assert not update.gate(max_flips=0.9, strict=True)


def test_a_threshold_that_nobody_reaches_gets_a_result_and_a_warning():
    update = audit_update(P / 3, P / 4, y=Y, threshold=0.5)
    assert update.overall.loc["flip_rate", "value"] == 0
    assert "for every row" in words_of(update.gate(max_flips=0.05))
    assert "ship it" not in words_of(update.gate(max_flips=0.05))


def test_an_inverted_old_model_can_be_repaired_but_two_are_a_misreading():
    with pytest.raises(ValueError, match="--positive"):
        audit_update(1 - P, P, y=Y)
    gate = audit_update(1 - P, P, y=Y, positive=1).gate(max_accuracy_loss=0.01)
    assert gate and "worse than chance" in words_of(gate) and "ship it" not in words_of(gate)
    with pytest.raises(ValueError, match="and so is the new"):
        audit_update(1 - P, expit(-LOGIT + RNG.normal(0, 3, N)), y=Y, positive=1)


def test_a_stray_outcome_beside_scores_points_to_the_option_that_mends_it():
    frame = {"old": P, "new": P, "y": ["pending", *np.array(["no", "yes"])[Y[1:]]]}
    status, text = run(frame, "--target y")
    assert status == 1 and "--missing" in text
    assert run(frame, "--target y --missing pending")[0] == 0


@pytest.mark.parametrize("line", ["", "--target y"])
@pytest.mark.parametrize(
    "last",
    [
        ["Total", P[:50].sum(), P[:50].sum(), Y[:50].sum()],
        ["", P[:50].sum(), P[:50].sum(), None],
        ["Average", P[:50].mean(), P[:50].mean(), None],
    ],
)
def test_a_row_of_totals_is_refused_by_its_line(last, line):
    frame = pd.DataFrame({"name": [f"P{k}" for k in range(50)], "old": P[:50], "new": P[:50]})
    frame["y"] = Y[:50]
    status, text = run(
        pd.DataFrame([*frame.to_numpy().tolist(), last], columns=frame.columns), line
    )
    assert status == 1 and "line 52: this looks like a row of totals" in text


@pytest.mark.parametrize("centre", [-7, -4, -1])
@pytest.mark.parametrize("factor", [0.05, 20])
def test_the_guides_command_stops_gross_harm_at_any_base_rate(centre, factor):
    guide = (BOOK / "retraining.md").read_text("utf-8")
    limits = re.search(r"--threshold 0.15 (.*)\n", guide)[1]
    rng = np.random.default_rng(0)
    logit = rng.normal(centre, 2, 40_000)
    frame = {"old": expit(logit), "y": 1 * (rng.random(40_000) < expit(logit))}
    frame["sex"] = rng.choice(["F", "M"], 40_000)
    line = f"--target y --by sex --threshold 0.15 {limits}"
    assert run(frame | {"new": expit(logit + np.log(factor))}, line)[0] == 3
    assert run(frame | {"new": expit(logit + rng.normal(0, 0.03, 40_000))}, line)[0] == 0


def test_obeying_the_gate_through_drift_catches_up():
    rng = np.random.default_rng(0)

    def month(weights):
        X = rng.normal(size=(8000, 3))
        return X, 1 * (rng.random(8000) < expit(X @ weights - 2))

    def gated(new, rows):
        update = audit_update(live, new, *rows, threshold=0.15, sensitive_features=sex)
        return update.gate(max_flips=0.05, max_group_flips=0.08)

    sex = rng.choice(["F", "M"], 8000)
    before, after = np.array([[2, 1, 0], [1, 1, 1.5]])
    first = LogisticRegression().fit(*month(before))
    live = AnchoredClassifier(LogisticRegression(), anchor=first, threshold=0.15, random_state=0)
    live.fit(*month(before))
    successor = AnchoredClassifier(LogisticRegression(), anchor=live, random_state=0)
    gate = gated(successor.fit(*month(after)), month(after))
    advice = gate._advice()
    assert not gate and "clearly better" in advice and "accept the flips once" in advice
    assert "AnchoredClassifier" not in advice

    budget = float(re.search(r"`flip_budget` set to ([\d.]+),", advice)[1])
    for _ in range(7):
        successor = AnchoredClassifier(
            LogisticRegression(), anchor=live, flip_budget=budget, max_history=None, random_state=0
        )
        assert gated(successor.fit(*month(after)), month(after))
        live = successor
    plain = LogisticRegression().fit(*month(after))
    costs = audit_update(plain, live, *month(after), threshold=0.15).overall["value"]
    assert costs["cost_change"] < 0.03 * costs["old_cost"]


def test_the_advice_names_the_largest_clear_harm():
    town = np.where(np.arange(N) < 400, "Bray", "Cork")
    old = np.where(RNG.random(N) < 0.9, Y, 1 - Y)
    new = np.where((town == "Bray") & (RNG.random(N) < 0.3), 1 - Y, old)
    update = audit_update(old, new, y=Y, sensitive_features={"town": town})
    assert update.overall.loc["accuracy_change", "high"] < 0
    lost = 100 * np.mean(1 * (old == Y)[:400] - (new == Y)[:400])
    for advice in (update._view().advice, update.gate(max_flips=0.05)._advice()):
        assert f"{lost:.1f} points of lost accuracy for town = Bray" in advice


def test_a_group_whose_recall_clearly_falls_is_named_though_its_cost_does_not_rise():
    town = np.where(np.arange(N) < 2000, "Bray", "Cork")
    old = np.where(town == "Bray", expit(LOGIT + 1.2), P)
    update = audit_update(old, P, y=Y, threshold=0.5, sensitive_features={"town": town})
    assert update.by_group.query("metric == 'cost_change'")["value"].max() <= 0
    advice = update.gate(max_flips=0.1)._advice()
    assert re.search("[0-9.]+ points of lost recall for town = Bray", advice)
    assert "ship it" not in advice


@pytest.mark.parametrize("strict", [False, True])
def test_a_group_over_its_limit_comes_before_those_with_no_flips(strict):
    town = np.repeat(range(21), [10] * 19 + [20, 5000])
    flips = np.isin(np.arange(len(town)), [190, 191]) | (np.arange(len(town)) >= len(town) - 100)
    old = np.arange(len(town)) % 2
    update = audit_update(old, old ^ flips, sensitive_features={"town": town})
    gate = update.gate(max_group_flips=0.05, strict=strict)
    assert "town = 19 " in gate.reasons[0] and gate._listed()["who"][0] == "town = 19"


def test_a_small_cost_gets_three_digits():
    rng = np.random.default_rng(0)
    logit = rng.normal(-7, 1.5, 50_000)
    y = 1 * (rng.random(50_000) < expit(logit))
    update = audit_update(expit(logit), expit(logit - 0.4), y=y, threshold=0.05)
    before, added = 100 * update.overall.loc[["old_cost", "cost_change"], "value"]
    assert f"from {before:.3f} to {before + added:.3f}" in update.summary
    assert f"{added:z.3f} (" in repr(update.gate(max_flips=0.05))
    assert f">{before:.3f}<" in update._html().decode()
