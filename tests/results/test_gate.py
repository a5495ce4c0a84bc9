"""The gate: its measures against scikit-learn's, its verdicts, and ways to misread an update."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import assert_whole, run
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import beta
from sklearn import metrics
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB

from stability import AnchoredClassifier, audit_update, load
from stability.inference.intervals import widened
from stability.inference.update.metrics import METRICS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
N = 4000
LOGIT = RNG.normal(-0.8, 2, N)
GOOD, POOR = expit(LOGIT).round(4), expit(LOGIT / 2 + RNG.normal(-0.4, 1.8, N)).round(4)
Y = (RNG.random(N) < GOOD).astype(int)
REGION = RNG.choice(["East", "North", "South", "West"], N, p=[0.3, 0.3, 0.25, 0.15])
HAS_OUTCOME = RNG.random(N) < 0.6


def by_scikit_learn(old, new, y, cuts):
    before, after = old >= cuts[0], new >= cuts[1]

    def change(score, pair):
        return score(y, pair[1]) - score(y, pair[0])

    def cost(y, decided):
        _, false_yes, false_no, _ = metrics.confusion_matrix(y, decided).ravel()
        return (cuts[0] * false_yes + (1 - cuts[0]) * false_no) / len(y)

    return {
        "old_cost": cost(y, before),
        "cost_change": change(cost, (before, after)),
        "tpr_change": change(metrics.recall_score, (before, after)),
        "ppv_change": change(metrics.precision_score, (before, after)),
        "accuracy_change": change(metrics.accuracy_score, (before, after)),
        "brier_change": change(metrics.brier_score_loss, (old, new)),
        "roc_auc_change": change(metrics.roc_auc_score, (old, new)),
    }


@pytest.mark.parametrize("hole", [np.nan, None, pd.NA])
def test_flips_use_every_row_and_the_rest_those_with_an_outcome(hole, tmp_path):
    y = pd.Series(Y, dtype=object).where(HAS_OUTCOME & (REGION != "West"), hole)
    found = audit_update(GOOD, POOR, y=y, threshold=(0.15, 0.2), sensitive_features=REGION)
    in_east = found.by_group.query("group == 'East'").set_index("metric")
    for table, rows in [(found.overall, np.ones(N, bool)), (in_east, REGION == "East")]:
        known = rows & y.notna()
        expected = by_scikit_learn(GOOD[known], POOR[known], Y[known], (0.15, 0.2))
        expected["flip_rate"] = np.mean((GOOD >= 0.15) != (POOR >= 0.2), where=rows)
        expected["score_movement"] = np.mean(abs(GOOD - POOR), where=rows)
        assert table["value"][list(expected)].to_dict() == pytest.approx(expected)
    assert in_east.loc[["flip_rate", "cost_change"], "n"].tolist() == [rows.sum(), known.sum()]
    assert f"Only {y.notna().sum():,} of them" in found.summary
    assert found.by_row["negative_flip"].isna().tolist() == y.isna().tolist()

    limits = {"group_limits": {"cost_change": 0.9}, "limits": {"cost_change": 0.9}}
    limits["limits"]["roc_auc_change"] = 0.9
    assert found.gate(**limits).passed and not found.gate(**limits).conclusive
    assert "West" in found.gate(**limits, strict=True).reasons[0]
    found.save(tmp_path / "update.zip")
    assert_whole(load(tmp_path / "update.zip"), found)


def test_a_top_list_leads_with_its_turnover_and_names_a_shift():
    new = GOOD * np.where(REGION == "West", 0.9, 1)
    old_list, new_list = (set(np.argsort(-scores)[:400]) for scores in (GOOD, new))
    found = audit_update(GOOD, new, top=0.1, sensitive_features={"region": REGION})
    left = len(old_list - new_list) / 400
    assert found.overall.loc["turnover", "value"] == pytest.approx(left, abs=1 / 400)
    assert found.summary.startswith("The new model drops")
    assert re.search(r"clearly shifts, in points: region = West, -\d", found.summary)
    assert not found.gate(group_limits={"selection_rate_change": 0.05})


def test_three_classes_halve_the_summed_movement_and_brier_score():
    old, new = RNG.dirichlet([1, 1, 1], (2, 300))
    y = old.argmax(axis=1)
    found = audit_update(old, new, y=y).overall["value"]
    brier = [np.square(p - np.eye(3)[y]).sum(axis=1).mean() / 2 for p in (old, new)]
    assert found["brier_change"] == pytest.approx(brier[1] - brier[0])
    assert found["score_movement"] == pytest.approx(abs(new - old).sum(axis=1).mean() / 2)


@pytest.mark.parametrize("name", [name for name, declared in METRICS.items() if declared.worse])
def test_every_metric_is_printed_and_takes_a_limit_in_its_own_direction(name):
    rule = "--top 0.2" if name == "turnover" else "--threshold 0.3"
    line = f"--target y {rule} --limit {name}=0.5 --json"
    verdicts = []
    for old, new in [(GOOD, POOR), (POOR, GOOD)]:
        found = json.loads(run({"old": old, "new": new, "y": Y}, line)[1])
        (check,) = [check for check in found["gate"]["checks"] if not check["guard"]]
        assert abs(check["value"]) == abs(found["overall"][name]["value"])
        verdicts.append(check["passed"])
    is_symmetric = not name.endswith("_change") or name == "selection_rate_change"
    assert verdicts == [False, not is_symmetric]


def test_a_threshold_is_judged_by_its_cost_and_not_by_accuracy(tmp_path):
    shrunk = audit_update(GOOD, 0.3 * GOOD, y=Y, threshold=0.15)
    assert shrunk.overall.loc["accuracy_change", "low"] > 0
    assert "added cost" in shrunk.gate(max_accuracy_loss=0.01).reasons[0]
    assert shrunk.gate(limits={"cost_change": 0.2}, max_class_loss=0.5)
    repair = audit_update(0.3 * GOOD, GOOD, y=Y, threshold=0.15).gate(max_accuracy_loss=0.01)
    assert not repair and re.search("the cost fell.*cost_change", repair.summary)

    labels = audit_update(GOOD >= 0.15, 0.3 * GOOD >= 0.15, y=Y, threshold=0.15)
    assert labels.overall.loc["cost_change"].equals(shrunk.overall.loc["cost_change"])

    # An earlier release saved neither the cost nor the new model's threshold.
    del shrunk.settings["new_threshold"]
    shrunk.overall.drop(["old_cost", "cost_change"], inplace=True)
    shrunk.save(tmp_path / "earlier.zip")
    assert "added cost" in load(tmp_path / "earlier.zip").gate(max_accuracy_loss=0.01).reasons[0]


def test_a_models_own_threshold_sets_the_prices_and_the_positive_class():
    X, words = LOGIT[:, None], np.array(["legit", "fraud"])[Y]
    old = FixedThresholdClassifier(GaussianNB(), threshold=0.2, pos_label="fraud").fit(X, words)
    new = AnchoredClassifier(GaussianNB(), anchor=old).fit(X[:99], words[:99])
    found = audit_update(old, new, X, words)
    decided = [(model.predict(X) == "fraud") * 1.0 for model in (old, new)]
    expected = by_scikit_learn(*decided, Y, (0.2, 0.2))
    for name in ("cost_change", "tpr_change"):
        assert found.overall.loc[name, "value"] == pytest.approx(expected[name])
    assert audit_update(old, new, X, words, threshold=0.2).overall.equals(found.overall)
    assert "AnchoredClassifier" not in found.summary + repr(found.gate(max_flips=0))


def test_lost_recall_of_a_rare_class_fails_whatever_the_limits():
    y = np.arange(20_000) < 200
    gate = audit_update(y & (np.arange(20_000) >= 40), y & (np.arange(20_000) >= 185), y=y).gate(
        max_flips=0.05, max_accuracy_loss=0.01, strict=True
    )
    assert not gate and gate.conclusive and "lost balanced accuracy" in gate.summary


def flipping(rates, sizes):
    flips = np.concatenate([np.arange(n) < round(r * n) for r, n in zip(rates, sizes, strict=True)])
    old = np.arange(len(flips)) % 2
    return audit_update(old, old ^ flips, sensitive_features=np.repeat(range(len(sizes)), sizes))


def test_a_group_is_not_blamed_for_luck_and_strict_has_no_cliff():
    assert flipping([0.125] + [0.04] * 88, [56] * 89).gate(max_group_flips=0.08)
    assert not flipping([0.2] + [0.04] * 88, [200] + [55] * 88).gate(max_group_flips=0.08)
    assert not flipping([0.085, 0.04], [2500, 2500]).gate(max_group_flips=0.08)
    for size in (1, 29, 30):
        assert not flipping([0, 0.04], [size, 5000]).gate(max_group_flips=0.08, strict=True)


@pytest.mark.parametrize(("k", "n"), [(10, 50), (40, 200), (300, 2500)])
def test_a_widened_limit_is_a_little_more_cautious_than_the_exact_one(k, n):
    low, exact = beta.ppf([0.025, 0.025 / 89], k, n - k + 1)
    assert widened(k / n, low, 1, 0) == pytest.approx(low)
    assert exact - 0.01 < widened(k / n, low, 89, 0) <= exact


@pytest.mark.parametrize(("rate", "n_rows"), [(0.045, 1000), (0, 30)])
def test_the_rows_that_a_doubt_asks_for_do_settle_it(rate, n_rows):
    gate = flipping([rate], [n_rows]).gate(max_flips=0.05)
    n = int(
        re.search(r"about ([\d,]+) such rows", " ".join(repr(gate).split()))[1].replace(",", "")
    )
    assert flipping([rate], [n]).gate(max_flips=0.05).conclusive
    assert not flipping([rate], [n // 2]).gate(max_flips=0.05).conclusive


#: Each writes a column of scores in one way, given the names of the other class and of this one.
WRITINGS = {
    "fractions": lambda p, names: p,
    "of the other class": lambda p, names: (1 - p).round(4),
    "percent signs": lambda p, names: [f"{value:.2%}" for value in p],
    "whole percent signs": lambda p, names: [f"{value:.0%}" for value in p],
    "percentages": lambda p, names: (100 * p).round(2),
    "whole numbers": lambda p, names: (100 * p).round().astype(int),
    "deciles": lambda p, names: np.ceil(10 * p).clip(1),
    "labels": lambda p, names: np.array(names)[(p > 0.5) * 1],
    "booleans": lambda p, names: p > 0.5,
    "0 and 1": lambda p, names: (p > 0.5) * 1,
}
NAMES = [
    ("legit", "fraud"),
    ("no", "yes"),
    ("Stay", "churn"),
    (0, 1),
    (1, 0),
    (1, 2),
    (False, True),
]
WAYS = {
    "writing": st.sampled_from(list(WRITINGS)),
    "names": st.sampled_from(NAMES),
    "rule": st.sampled_from(["", "--threshold 0.3", "--threshold 0.6", "--top 0.25"]),
    "names_positive": st.booleans(),
    "has_holes": st.booleans(),
    "limit": st.sampled_from(["--max-flips 99", "--limit negative_flip_rate=50 --strict"]),
}


def gated(old, new, writing, names, rule, names_positive, has_holes, limit):
    y = pd.Series(np.array(names, object)[Y]).where(HAS_OUTCOME | (not has_holes))
    frame = {"old": WRITINGS[writing](old, names), "new": WRITINGS[writing](new, names), "y": y}
    positive = f"--positive {names[1]}" if names_positive else ""
    return run(frame, f"--target y {rule} {positive} {limit} --report out.html")


@pytest.mark.slow
@settings(max_examples=100)
@given(**WAYS)
def test_a_clearly_worse_update_never_passes_however_it_is_written(**way):
    status, text = gated(GOOD, POOR, **way)
    assert status in (1, 3) and "ship it" not in text
    if way["writing"] in ("fractions", "percent signs") and way["names_positive"]:
        assert status == 3


@pytest.mark.slow
@settings(max_examples=100)
@given(**WAYS)
def test_a_clearly_better_update_never_fails_however_it_is_written(**way):
    status, text = gated(POOR, GOOD, **way)
    assert status in (0, 1) and "fail" not in text.lower()
    if way["writing"] in ("fractions", "percent signs") and way["names_positive"]:
        assert status == 0 and "ship it" in text


def test_python_takes_no_whole_numbers_or_misspelt_labels_for_classes():
    words = np.array(["no", "yes"])
    for old, y, message in [
        ((100 * GOOD).astype(int), Y, "numbers such as"),
        ((100 * GOOD).astype(int), None, "different whole numbers"),
        (np.array(["no", "Yes"])[Y], words[Y], "gives 'Yes'.*never 'yes'"),
        (words[1 - Y], words[Y], "worse than chance"),
        (GOOD / 3, Y, "same decision"),
    ]:
        with pytest.raises(ValueError, match=message):
            audit_update(old, old, y=y)


def test_percentages_and_booleans_give_the_clean_files_figures():
    def figures(frame, rule=""):
        return json.loads(run(frame, f"--target y {rule} --json")[1])["overall"]

    small = {"old": (GOOD / 100).round(5), "new": (POOR / 100).round(5), "y": Y}
    signed = small | {k: [f"{value:.3%}" for value in small[k]] for k in ("old", "new")}
    assert figures(signed, "--threshold 0.0035") == figures(small, "--threshold 0.0035")
    plain = {"old": (GOOD > 0.5) * 1, "new": (POOR > 0.5) * 1, "y": Y}
    assert figures(plain | {"old": GOOD > 0.5}) == figures(plain | {"y": Y == 1}) == figures(plain)


@pytest.mark.parametrize(
    ("change", "line", "status", "message"),
    [
        ({}, "--new old", 1, "must each name something else"),
        ({}, "--new y --target y", 1, "must each name something else"),
        ({"g": ""}, "--by g", 1, "missing on every row"),
        ({"old": GOOD / 3}, "", 1, "--threshold"),
        ({"old": np.arange(N) % 10, "new": np.arange(N) % 9}, "", 1, "--categories"),
        ({"old": [f"c{k % 1500}" for k in range(N)]}, "", 1, "limit is 100"),
        ({"old": ["45%", *GOOD[1:]]}, "", 1, "line 3: 'old' has no percent sign"),
        ({}, "--limit auc=1", 2, "These can: flip_rate"),
        ({}, "--limit cost_change=1 --target y", 1, "without a threshold"),
        ({}, "--new-threshold 0.2", 2, "needs --threshold"),
    ],
)
def test_what_cannot_be_judged_is_refused(change, line, status, message):
    found = run({"old": GOOD, "new": POOR, "y": Y} | change, f"--max-flips 99 {line}")
    assert found[0] == status and message in found[1]


def test_one_row_is_refused():
    assert run({"old": [0.7], "new": [0.8]}, "--max-flips 5")[0] == 1


def test_the_command_takes_declared_classes_two_thresholds_and_a_name_for_the_class():
    digits = {"old": np.arange(N) % 10, "new": np.arange(N) % 5}
    found = json.loads(run(digits, "--categories old new --json")[1])
    assert found["overall"]["flip_rate"]["value"] == 0.5
    line = "--threshold 0.4 --new-threshold 0.2 --positive fraud --json"
    found = json.loads(run({"old": GOOD, "new": GOOD / 2}, line)[1])
    assert found["overall"]["flip_rate"]["value"] == 0 and found["settings"]["positive"] == "fraud"


def test_rows_keep_their_identifiers_and_the_page_does_not():
    frame = {"id": [f"{k:06}" for k in range(N)], "email": [f"p{k}@example.org" for k in range(N)]}
    frame |= {"old": GOOD, "new": POOR, "other": LOGIT}
    assert "line,id,email,old,new,flip" in (rows := run(frame, "--rows out.csv")[1])
    assert "\n2,000000,p0@example.org," in rows
    assert "example.org" not in run(frame, "--report out.html")[1]


@pytest.mark.parametrize("rule", [{}, {"top": 0.05}])
def test_outcomes_that_the_old_model_chose_cannot_show_that_a_limit_is_kept(rule):
    new = np.where(np.quantile(GOOD, 0.015) > GOOD, 1, GOOD)
    chosen = audit_update(GOOD, new, **rule).by_row["old"] == 1
    update = audit_update(GOOD, new, y=np.where(chosen, Y, np.nan), **rule)
    loose = {"limits": {"ppv_change": 0.5}, "max_class_loss": 0.5}
    gate = update.gate(**loose)
    assert gate.passed and not gate.conclusive and "may mislead" in update.summary
    assert not update.gate(**loose, strict=True)
    on_flips = update.gate(max_flips=0.1, max_class_loss=0.5)
    assert on_flips.passed and not on_flips.conclusive and "ship it" not in repr(on_flips)
    at_random = audit_update(GOOD, new, y=np.where(HAS_OUTCOME, Y, np.nan), **rule)
    assert at_random.gate(**loose, strict=True)


def test_a_pass_that_shows_nothing_does_not_say_to_ship():
    few = audit_update(GOOD, GOOD, y=np.where(np.arange(N) < 3, Y, np.nan)).gate(max_flips=0.05)
    assert few.passed and not few.conclusive and "accept the doubt" in few._advice()
    assert few.checks["n"].tolist()[:3] == [N, 3, 3]
    nobody = audit_update(GOOD, GOOD / 9, y=Y, threshold=0.99).gate(limits={"cost_change": 0.5})
    assert "ship it" not in repr(nobody) and "for every row" in repr(nobody)


@pytest.mark.parametrize("placeholder", [-1, 2])
def test_a_placeholder_for_unknown_outcomes_is_refused(placeholder):
    labels = (GOOD > 0.5) * 1, (POOR > 0.5) * 1
    y = np.where(HAS_OUTCOME, Y, placeholder)
    with pytest.raises(ValueError, match=f"outcomes are {placeholder}, which neither model"):
        audit_update(*labels, y=y)
    declared = audit_update(*labels, y=y, classes=[0, 1, placeholder])
    assert declared.overall.loc["old_accuracy", "value"] == np.mean(labels[0] == y)


@pytest.fixture(scope="module")
def west_loses():
    new = np.where(REGION == "West", 1 - GOOD, GOOD)
    tiny = np.where(np.arange(N) < 4, "Isles", REGION)
    return audit_update(
        np.where(REGION == "West", GOOD, 1 - GOOD[::-1] / 2 - 0.25),
        new,
        y=Y,
        sensitive_features=tiny,
    )


@pytest.mark.parametrize("width", [390, 1100])
def test_the_page_follows_the_verdict_and_shades_who_loses(west_loses, width, browser, tmp_path):
    assert west_loses.overall.loc["accuracy_change", "low"] > 0
    page = browser.new_page(viewport={"width": width, "height": 900})
    looks = set()
    flips = west_loses.overall.loc["flip_rate", "value"]
    gates = [west_loses.gate(max_flips=most) for most in (0.9, flips + 0.001, flips - 0.001)]
    for result in [west_loses, *gates, west_loses.gate(max_group_accuracy_loss=0.03)]:
        result.to_html(tmp_path / "page.html")
        page.goto((tmp_path / "page.html").as_uri())
        text = page.inner_text("body")
        assert "ship it" not in text + repr(result) and "attribute = West" in text
        assert {row.split()[0] for row in page.locator("tr.real:has(svg)").all_inner_texts()} == {
            "West"
        }
        for row in page.locator("tr", has_text="Isles").all_inner_texts():
            assert "too few rows to show" in row
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        banner = page.locator(".finding").first
        looks.add(banner.evaluate("e => (s => s.background + s.borderLeft)(getComputedStyle(e))"))
    assert len(looks) == 5
    assert "West" in page.locator(".checks tbody tr").first.inner_text()
