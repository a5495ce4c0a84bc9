"""One fitted model against another, the gate, and their command."""

import json
import pickle
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import assert_whole
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.tree import DecisionTreeClassifier

from stability import audit, audit_predictions, audit_update, load
from stability.cli.main import main

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, y = make_classification(900, 6, flip_y=0.15, random_state=0)
WORDS = np.array(["no", "yes"])[y]
OLD, NEW = (LogisticRegression().fit(X[:n], WORDS[:n]) for n in (40, 300))
TEST, TRUTH, SEX = X[300:], WORDS[300:], np.where(X[300:, 0] > 0, "F", "M")
P_OLD, P_NEW = (model.predict_proba(TEST)[:, 1] for model in (OLD, NEW))
RESULT = audit_update(OLD, NEW, TEST, TRUTH, sensitive_features={"sex": SEX})


def test_hand_counts():
    old, new, truth = list("aabbccab"), list("abbacaac"), list("aaabcabc")
    result = audit_update(old, new, y=truth)
    expected = {
        "flip_rate": 4 / 8,
        "negative_flip_rate": 2 / 8,
        "positive_flip_rate": 2 / 8,
        "old_accuracy": 4 / 8,
        "new_accuracy": 4 / 8,
    }
    assert result.overall["value"][list(expected)].to_dict() == pytest.approx(expected)
    change = balanced_accuracy_score(truth, new) - balanced_accuracy_score(truth, old)
    assert result.overall.loc["balanced_accuracy_change", "value"] == pytest.approx(change)
    counts = result.transitions.set_index(["old", "new"])["n"].to_dict()
    assert counts == pd.Series(list(zip(old, new, strict=True))).value_counts().to_dict()
    assert result.by_row["negative_flip"].to_numpy().nonzero()[0].tolist() == [1, 3]


@given(st.integers(0, 10**6))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_with_two_classes_negative_flips_are_half_of_flips_less_the_gain(seed):
    old, new, truth = np.random.default_rng(seed).integers(2, size=(3, 30))
    found, back = (audit_update(*pair, y=truth).overall for pair in ((old, new), (new, old)))
    flips, gain = found.loc[["flip_rate", "accuracy_change"], "value"]
    assert found.loc["negative_flip_rate", "value"] == pytest.approx((flips - gain) / 2)
    assert found.loc["accuracy_change", "low"] == pytest.approx(
        -back.loc["accuracy_change", "high"]
    )


def test_models_scores_and_named_columns_agree():
    named = [
        pd.DataFrame({"yes": P_OLD, "no": 1 - P_OLD}),
        pd.DataFrame({"no": 1 - P_NEW, "yes": P_NEW}),
    ]
    for old, new in [
        (P_OLD, P_NEW),
        named,
        (OLD, NEW.predict_proba(TEST)),
        (OLD.predict_proba, NEW),
    ]:
        found = audit_update(old, new, TEST, TRUTH, sensitive_features={"sex": SEX})
        pd.testing.assert_frame_equal(found.gaps, RESULT.gaps)
    women = SEX == "F"
    change = roc_auc_score(TRUTH[women], P_NEW[women]) - roc_auc_score(TRUTH[women], P_OLD[women])
    by_group = RESULT.by_group.set_index(["group", "metric"])["value"]
    assert by_group["F", "roc_auc_change"] == pytest.approx(change)
    assert by_group["F", "flip_rate"] == pytest.approx(
        np.mean((P_OLD > 0.5) != (P_NEW > 0.5), where=women)
    )


def test_a_rule_applies_to_each_side_that_has_scores():
    flips = (P_OLD >= 0.2) != (P_NEW >= 0.2)
    own = FixedThresholdClassifier(LogisticRegression(), threshold=0.2).fit(X[:40], WORDS[:40])
    for old in (OLD, P_OLD, own, own.predict(TEST)):
        assert (
            audit_update(old, NEW, TEST, TRUTH, threshold=0.2).by_row["flip"].tolist()
            == flips.tolist()
        )
    ridge = RidgeClassifier().fit(X[:300], WORDS[:300])
    top = audit_update((1000 * P_OLD).astype(int) + 300, ridge, TEST, TRUTH, top=0.5)
    assert top.overall.loc["selection_rate_change", "value"] == 0
    assert top.overall.loc["flip_rate", "value"] < 0.2


def test_without_labels_and_with_units():
    bare = audit_update(P_OLD, P_NEW)
    assert list(bare.overall.index) == ["flip_rate", "selection_rate_change", "score_movement"]
    copies = [part.repeat(3) for part in (P_OLD, P_NEW, TRUTH, np.arange(600))]
    grouped = audit_update(*copies[:2], y=copies[2], groups=copies[3]).overall
    # A change's interval allows for two imagined rows, which weigh more among the selected rows.
    of_some = ["tpr_change", "ppv_change", "brier_change"]
    pd.testing.assert_frame_equal(grouped.drop(of_some), RESULT.overall.drop(of_some), atol=1e-3)
    pd.testing.assert_frame_equal(grouped, RESULT.overall, atol=5e-3)


def test_the_models_may_know_different_classes():
    three = np.where(X[:, 1] > 1, "maybe", WORDS)
    wider = LogisticRegression().fit(X[:300], three[:300])
    result = audit_update(OLD, wider, TEST, three[300:])
    assert result.overall.loc["flip_rate", "value"] == pytest.approx(
        np.mean(OLD.predict(TEST) != wider.predict(TEST))
    )
    assert "maybe" in set(result.transitions["new"]) - set(result.transitions["old"])


def test_flips_are_set_against_a_reseed():
    seeds = audit(DecisionTreeClassifier(max_features=1), X, y, resampling="seeds", n_resamples=5)
    found = audit_update(P_OLD, P_NEW, seeds=seeds)
    ratio = RESULT.overall.loc["flip_rate", "value"] / seeds.overall.loc["disagreement", "value"]
    value, low, high = found.reseed.loc["ratio"]
    assert low < value == pytest.approx(ratio) and value < high
    assert f"this update {ratio:.1f} times" in found.summary
    same = audit_predictions(labels=[[0, 1]] * 3)
    assert "reseed flipped no decision" in audit_update(P_OLD, P_NEW, seeds=same).summary
    with pytest.raises(ValueError, match='resampling="seeds"'):
        audit_update(P_OLD, P_NEW, seeds=audit(LogisticRegression(), X, y, n_resamples=2))


@pytest.mark.parametrize(
    ("old", "new", "more", "message"),
    [
        (["a", "b"], ["c", "d"], {}, "old and new seem to be spelt or numbered differently"),
        (["a", "b"], [0, 1], {}, "mix text and numbers"),
        ([0, 1], [1, 0], {"y": [2, 3]}, r"numbers such as 1, but the outcomes are \[2, 3\]"),
        (np.full((2, 3), 1 / 3), np.full((2, 4), 1 / 4), {}, "cannot be aligned"),
        (np.full((2, 3), 1 / 3), ["a", "b"], {}, "cannot be aligned"),
        ([0, 1, 1], [0, 1], {}, "new has 2 rows, but old has 3"),
        (pd.Series([0, 1]), pd.Series([0, 1], [1, 0]), {}, "indexes of old and new disagree"),
        (LogisticRegression(), NEW, {"X": TEST}, "old must be fitted.*NotFittedError"),
        (OLD, NEW, {}, "X is needed"),
        (P_OLD, P_NEW, {"X": TRUTH}, "Pass the labels as y="),
        ([0.5, 1.5], [0.1, 0.2], {}, r"old must lie in \[0, 1\]"),
        ([0.5, np.nan], [0.1, 0.2], {}, "old has missing values"),
        ([0, 1], [1, 1], {"top": 0.3}, "have only labels"),
    ],
)
def test_bad_input_is_named(old, new, more, message):
    with pytest.raises(ValueError, match=message):
        audit_update(old, new, **more)


def test_it_is_saved_drawn_and_printed(tmp_path):
    RESULT.save(tmp_path / "update.zip")
    assert_whole(load(tmp_path / "update.zip"), RESULT)
    assert load(tmp_path / "update.zip").gate(max_flips=0.5).passed
    assert len(RESULT.plot().axes) == 2 and "negative_flip_rate" in repr(RESULT)
    plt.close("all")


def flipping(n_flips, n_rows, **more):
    truth = np.arange(n_rows) % 2
    return audit_update(
        truth, np.where(np.arange(n_rows) < n_flips, 1 - truth, truth), y=truth, **more
    )


@pytest.mark.parametrize(
    ("n_flips", "passed", "conclusive"),
    [(10, True, True), (50, True, False), (51, False, False), (90, False, True)],
)
@pytest.mark.parametrize("limit", ["max_flips", "max_negative_flips", "max_accuracy_loss"])
def test_a_gate_passes_or_fails_and_says_if_the_data_could_tell(limit, n_flips, passed, conclusive):
    result = flipping(n_flips, 1000)
    gate = result.gate(**{limit: 0.05})
    assert (gate.passed, bool(gate), gate.conclusive) == (passed, passed, conclusive)
    assert (f"{n_flips / 10:.1f} points" in gate.summary) == (not (passed and conclusive))
    assert result.gate(**{limit: 0.05}, strict=True).passed == (passed and conclusive)


def test_a_gate_on_groups_names_the_group_and_spares_a_tiny_one():
    who = np.array(["one", *["few"] * 99, *["many"] * 900])
    result = flipping(21, 1000, sensitive_features={"size": who})
    gate = result.gate(max_flips=0.05, max_group_flips=0.1)
    assert not gate and len(gate.reasons) == 1 and "size = few (99 rows)" in gate.reasons[0]
    assert result.gate(max_group_flips=0.3) and not result.gate(max_group_flips=0.18)
    assert result.gate(max_group_flips=0.18, min_group_size=100)
    for limits, message in [
        ({}, "at least one"),
        ({"max_flips": 5}, "below 1"),
        ({"max_group_flips": 0.1}, "sensitive"),
    ]:
        with pytest.raises(ValueError, match=message):
            flipping(1, 10).gate(**limits)
    with pytest.raises(ValueError, match="without true labels"):
        audit_update(P_OLD, P_NEW).gate(max_accuracy_loss=0.01)


@pytest.fixture
def update(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    table = pd.DataFrame({"live": P_OLD, "next": P_NEW, "outcome": TRUTH, "sex": SEX})
    table.assign(said=np.char.upper(OLD.predict(TEST))).to_csv("scores.csv", index=False)

    def command(line):
        try:
            return main(f"update {line}".split()), *capsys.readouterr()
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()

    return command


def test_a_failed_gate_exits_with_3_and_still_writes_its_report(update, tmp_path):
    line = "scores.csv --old live --new next --target outcome --by sex --report r.html"
    status, out, _ = update(f"{line} --max-flips 1 --rows rows.csv")
    assert status == 3 and "Fail. The update is clearly over" in out
    assert "Fail. The update" in (tmp_path / "r.html").read_text()
    assert (
        pd.read_csv("rows.csv", index_col="line")["flip"].tolist() == RESULT.by_row["flip"].tolist()
    )
    status, out, _ = update(f"{line} --max-group-accuracy-loss 30 --json")
    assert status == 0 and json.loads(out)["gate"]["passed"]
    assert json.loads(out)["overall"] == {
        k: pytest.approx(v) for k, v in RESULT.overall.to_dict("index").items()
    }


def test_a_column_of_labels_may_be_spelt_in_another_case(update):
    found = json.loads(update("scores.csv --old said --new next --target outcome --json")[1])
    assert (
        found["overall"]["negative_flip_rate"] == RESULT.overall.loc["negative_flip_rate"].to_dict()
    )
    other = json.loads(update("scores.csv --old live --new next --positive 0 --json")[1])
    assert other["settings"]["positive"] == 0


def test_two_models_get_their_own_columns(update, tmp_path):
    frame = (
        pd.DataFrame(X.round(4))
        .add_prefix("x")
        .assign(shop=pd.Categorical(np.where(y, "a", "b")[::-1]))
    )
    labels = y == 1
    old = LogisticRegression().fit(frame[["x3", "x1"]][:300], labels[:300])
    new = LGBMClassifier(n_estimators=10, verbose=-1).fit(frame[:300], labels[:300])
    (tmp_path / "pair.pickle").write_bytes(pickle.dumps((old, new)))
    (tmp_path / "shipped.py").write_text(
        "import pickle\nold, new = pickle.load(open('pair.pickle', 'rb'))"
    )
    frame[300:].assign(outcome=labels[300:], id=range(600)).to_csv("rows.csv", index=False, sep=";")
    expected = audit_update(
        old.predict_proba(frame[["x3", "x1"]][300:]), new, frame[300:], labels[300:]
    )
    for target in ("--target outcome", ""):
        status, out, err = update(f"rows.csv --old shipped:old --new shipped:new {target} --json")
        assert status == 0, err
        for metric, row in json.loads(out)["overall"].items():
            assert row == pytest.approx(expected.overall.loc[metric].to_dict())


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("--old liv --new next", 1, "Did you mean 'live'"),
        ("--old nowhere:model --new next", 1, "--old nowhere:model cannot be loaded"),
        ("--old live --new next --max-negative-flips 1", 2, "needs --target"),
        ("--old live --new next --max-group-flips 1", 2, "needs --by"),
        ("--old live --new next --report scores.csv", 1, "would overwrite an input"),
        ("--old said --new sex", 1, "spelt or numbered differently"),
    ],
)
def test_a_fault_is_not_a_failed_gate(update, line, status, message):
    found = update(f"scores.csv {line}")
    assert found[0] == status and message in found[2]
