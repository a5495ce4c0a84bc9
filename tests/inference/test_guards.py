"""The four properties of a gate's guards, over simulated updates."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from stability import audit, audit_predictions, audit_update, compare, diagnose, load
from stability.checks.labels import counted_classes
from stability.inference.update.metrics import METRICS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ANY_FLIPS = {"max_flips": 0.99}
SEEDS = st.integers(0, 10**6)
RULES = st.sampled_from([{}, {"threshold": 0.2}, {"top": 0.15}])


@dataclass(frozen=True)
class Simulated:
    """An update. Scores are rows × classes, and the rule selects the class at position 1."""

    old: np.ndarray
    new: np.ndarray
    y: np.ndarray
    rule: dict
    names: tuple
    groups: np.ndarray | None = None

    def update(self):
        names = np.array(self.names)
        old, new = (pd.DataFrame(p, columns=names[: p.shape[1]]) for p in (self.old, self.new))
        rule = self.rule | {"positive": names[1].item()} if self.rule else {}
        return audit_update(old, new, y=names[self.y], groups=self.groups, **rule)


def simulate(seed, rule, n_rows=3000, shift=0.0, noise=0.0):
    """The new model's logits are noisier, and one class's are shifted down."""
    rng = np.random.default_rng(seed)
    n_classes = rng.integers(2, 5)
    shares = 0.03 + rng.dirichlet(np.ones(n_classes))
    y = rng.choice(n_classes, n_rows, p=shares / shares.sum())
    logits = rng.normal(size=(n_rows, n_classes)) + 2.5 * np.eye(n_classes)[y]
    changed = logits + noise * rng.normal(size=logits.shape)
    changed[:, rng.integers(n_classes)] -= shift
    names = tuple("bcdae"[:n_classes] + "z")
    return Simulated(softmax(logits, axis=1), softmax(changed, axis=1), y, rule, names)


def with_strays(case, rng):
    """Add a few rows, whose outcome neither model knows."""
    rows = rng.integers(len(case.y), size=rng.integers(1, 25))
    old, new = (np.vstack([p, p[rows]]) for p in (case.old, case.new))
    y = np.append(case.y, [case.old.shape[1]] * len(rows))
    return replace(case, old=old, new=new, y=y)


def with_tiny_class(case, rng):
    """Add a class of a few rows, which each model knows and sometimes gets right."""
    n_rows, n_classes = rng.integers(1, 10), case.old.shape[1] + 1
    old, new = (
        np.vstack([np.pad(p, [(0, 0), (0, 1)]), np.eye(n_classes)[rng.choice([0, -1], n_rows)]])
        for p in (case.old, case.new)
    )
    return replace(case, old=old, new=new, y=np.append(case.y, [n_classes - 1] * n_rows))


DOUBTS = {
    "strays": with_strays,
    "a tiny class": with_tiny_class,
    "clusters": lambda case, rng: replace(
        case, groups=rng.integers(rng.choice([2, 3, 10, 300]), size=len(case.y))
    ),
    "clusters by class": lambda case, rng: replace(case, groups=case.y),
    "other names": lambda case, rng: replace(case, names=tuple(rng.permutation(case.names))),
    "codes": lambda case, rng: replace(case, names=tuple(7 * rng.permutation(len(case.names)) + 3)),
}
HARMS = {"shift": st.sampled_from([0, 1, 2, 4]), "noise": st.sampled_from([0.3, 1, 2])}


@pytest.mark.parametrize("doubt", DOUBTS)
@given(seed=SEEDS, rule=RULES, n_rows=st.sampled_from([600, 3000]), **HARMS)
def test_doubt_never_helps(doubt, seed, rule, n_rows, shift, noise):
    case = simulate(seed, rule, n_rows, shift, noise)
    checks = case.update().gate(**ANY_FLIPS).checks
    failed = checks[~checks["passed"]]
    # New rows move an estimate a little, so one that is only just gross may cease to be.
    room = 1.15 if doubt in ("strays", "a tiny class") else 1
    assume((failed["value"] > room * failed["allowed"]).any())
    doubted = DOUBTS[doubt](case, np.random.default_rng(seed))
    assert not doubted.update().gate(**ANY_FLIPS)


@given(seed=SEEDS, rule=RULES, **HARMS)
def test_a_limit_on_another_metric_never_helps(seed, rule, shift, noise):
    case = simulate(seed, rule, shift=shift, noise=noise)
    update = replace(case, names=tuple(range(5))).update()
    checks = update.gate(**ANY_FLIPS).checks
    assume(not checks["passed"].all())
    harmed = checks.loc[~checks["passed"], "metric"].iloc[0]
    others = [name for name in update.overall.index if name != harmed and METRICS[name].worse]
    assert not update.gate(limits=dict.fromkeys(others, 0.99))


@given(
    seed=SEEDS,
    rule=RULES,
    n_rare=st.sampled_from([30, 100, 1000]),
    lost=st.floats(0.4, 1),
    victim=st.integers(0, 2),
)
def test_no_class_is_sacrificed(seed, rule, n_rare, lost, victim):
    rng = np.random.default_rng(seed)
    y = np.repeat(range(3), np.where(np.arange(3) == victim, n_rare, 10_000))
    old = np.where(rng.random(len(y)) < 0.9, y, rng.integers(3, size=len(y)))
    caught = np.flatnonzero((y == victim) & (old == victim))
    new = old.copy()
    new[caught[: int(np.ceil(lost * len(caught)))]] = (victim + 1) % 3
    if rule:  # scores that give these decisions, which is all that the guard sees
        rule = {"top": np.mean(old == 1)} if "top" in rule else rule
        old, new = 0.9 * np.eye(3)[old] + 0.1 / 3, 0.9 * np.eye(3)[new] + 0.1 / 3
    update = audit_update(old, new, y=y, **rule, positive=1)
    before, after = (
        recall_score(y, update.by_row[side], average=None)[victim] for side in ("old", "new")
    )
    assume(after < 0.65 * before)  # a top share makes up some of its losses
    others = update.overall.index.intersection(["cost_change", "ppv_change", "roc_auc_change"])
    loose = dict.fromkeys([*others, "balanced_accuracy_change"], 0.99)
    checks = update.gate(limits=loose).checks.query("attribute == 'true class'").set_index("group")
    assert not checks.loc[str(victim), "passed"]
    assert checks.loc[str(victim), "value"] == pytest.approx(before - after)
    assert checks.loc[str(victim), "allowed"] == pytest.approx(before / 4)
    assert update.gate(limits=loose, max_class_loss=1)


def test_a_class_that_is_no_longer_predicted_fails_however_few_the_outcomes():
    y = np.arange(5000) < 40
    old = (np.arange(5000) >= 38) & (np.arange(5000) < 70)
    for outcomes in (y, np.where(y, None, y), None):
        update = audit_update(old, np.zeros(5000, bool), y=outcomes)
        gate = update.gate(**ANY_FLIPS)
        assert not gate and gate.conclusive and "never gives that class" in gate.summary
        assert "flip_budget" not in gate._advice() and "clearly gain" not in gate._advice()
        assert update.gate(**ANY_FLIPS, max_class_loss=1)


@pytest.mark.parametrize(("n_classes", "size", "lost"), [(3, 4, 4), (4, 7, 4), (8, 3, 3)])
def test_a_class_that_no_mean_counts_still_has_its_guard(n_classes, size, lost):
    y = np.repeat(range(n_classes), [size] + [500] * (n_classes - 1))
    new = np.where(np.arange(len(y)) < lost, 1, y)
    assert not audit_update(y, new, y=y).gate(**ANY_FLIPS)


@settings(max_examples=60)
@given(
    seed=SEEDS,
    rule=RULES,
    n_rows=st.sampled_from([60, 600, 20_000]),
    n_units=st.sampled_from([None, 3, 300]),
    noise=st.sampled_from([0, 0.1, 0.6]),
)
def test_clear_means_clear(seed, rule, n_rows, n_units, noise):
    case = simulate(seed, rule, n_rows, noise=noise)
    update = replace(case, groups=n_units and np.arange(n_rows) % n_units).update()
    gate = update.gate(**ANY_FLIPS)
    assert gate.checks["guard"].sum() >= 3
    is_clear = bool((gate.checks["high"] <= gate.checks["allowed"]).all())
    assert (gate.passed and gate.conclusive) == is_clear
    assert update.gate(**ANY_FLIPS, strict=True).passed == is_clear
    assert is_clear or "ship it" not in repr(gate)


def test_a_clear_pass_can_be_earned_and_says_what_was_checked():
    gate = simulate(0, {"threshold": 0.2}, 20_000).update().gate(**ANY_FLIPS, strict=True)
    assert "no clear added cost or lost AUC: ship it" in gate._advice()


MEANS = ["balanced_accuracy", "tpr", "roc_auc"]


@given(seed=SEEDS)
def test_a_handful_of_rows_cannot_move_a_mean_over_classes(seed):
    clean = simulate(seed, {}, noise=1)
    assume(clean.old.shape[1] > 2)
    case = with_tiny_class(clean, np.random.default_rng(seed))
    changes = ["balanced_accuracy_change", "roc_auc_change"]
    before, after = (each.update() for each in (clean, case))
    assert "each of 1 class(es)" in after.warnings[0] and not before.warnings
    pd.testing.assert_frame_equal(
        after.overall.loc[changes], before.overall.loc[changes], atol=3e-3
    )

    found = audit_predictions(probabilities=[case.old, case.old], y=case.y).overall["value"]
    decided = clean.old.argmax(axis=1)
    assert found["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(clean.y, decided))
    assert found["tpr"] == pytest.approx(recall_score(clean.y, decided, average="macro"))
    auc = roc_auc_score(clean.y, clean.old, multi_class="ovr")
    assert found["roc_auc"] == pytest.approx(auc, abs=3e-3)


@settings(max_examples=5)
@given(seed=SEEDS, n_typos=st.integers(1, 9))
def test_typos_move_no_mean_of_a_question_that_refits_and_are_counted(seed, n_typos):
    rng = np.random.default_rng(seed)
    y = rng.choice(["a", "b", "c"], 2400)
    X = rng.normal(size=(2400, 3)) + 2 * (y[:, None] == ["a", "b", "c"])
    models = {"bayes": GaussianNB(), "tree": DecisionTreeClassifier(max_depth=4)}
    found = []
    for y_test in (y[600:], np.where(np.arange(1800) < n_typos, "typo", y[600:])):
        rows = {"X": X[:600], "y": y[:600], "X_test": X[600:], "y_test": y_test, "n_resamples": 2}
        audited, compared = audit(GaussianNB(), **rows), compare(models, **rows)
        in_comparison = compared.overall.query("metric in @MEANS")["value"]
        found.append([*audited.overall.loc[MEANS, "value"], *in_comparison])
    assert found[1] == pytest.approx(found[0], abs=0.006)
    for result in (audited, compared, diagnose(GaussianNB(), **rows)):
        assert any("each of 1 class(es): 'typo'" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("sizes", "counted"),
    [
        ([1000, 1000, 9], [True, True, False]),
        ([1000, 1000, 10], [True, True, True]),
        ([1000, 3], [True, True]),
        ([1000, 8, 1], [True, True, False]),
        ([7, 8, 6, 5], [True] * 4),
    ],
)
def test_the_classes_that_count(sizes, counted):
    assert counted_classes(np.repeat(range(len(sizes)), sizes), len(sizes)).tolist() == counted


def test_a_saved_update_keeps_its_guards(tmp_path):
    case = simulate(1, {"threshold": 0.2}, shift=4)
    update = replace(case, groups=np.arange(3000) % 3).update()
    update.save(tmp_path / "update.zip")
    gates = [each.gate(**ANY_FLIPS) for each in (update, load(tmp_path / "update.zip"))]
    assert not gates[0]
    pd.testing.assert_frame_equal(gates[1].checks, gates[0].checks)


@pytest.mark.parametrize("levels", [2, 6, 10**6])
def test_a_top_shares_interval_covers_even_if_scores_are_tied(levels):
    def draw(n_rows):
        logit = rng.normal(0, 1.5, n_rows)
        scores = 1 / (1 + np.exp(-logit - rng.normal(0, 0.6, (2, n_rows))))
        old, new = np.floor(levels * scores) / levels + 0.1 / levels
        return audit_update(old, new, top=0.3).overall.loc["flip_rate"]

    rng = np.random.default_rng(0)
    target = draw(400_000)["value"]
    found = pd.DataFrame(draw(1000) for _ in range(100))
    assert ((found["low"] <= target) & (target <= found["high"])).mean() >= 0.92
    assert (found["high"] - found["low"]).mean() < 8 * found["value"].std()
