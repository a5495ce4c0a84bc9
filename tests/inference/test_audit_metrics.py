"""The audit's numbers, against Virny, brute force and hand-sized cases."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from helpers import DATA
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

from stability import audit_predictions
from stability.asking.rules import Likeliest
from stability.inference import estimates
from stability.inference.audit.metrics import METRICS
from stability.inference.audit.predictions import Predictions

pytestmark = pytest.mark.filterwarnings("ignore:The model has")

VIRNY = json.loads((DATA / "virny.json").read_text())
P = np.array(VIRNY["proba"])
RENAMED = {"Jitter": "disagreement", "Accuracy": "ensemble_accuracy"}
DISPARITIES = {
    "Disparate_Impact": "Selection-Rate_Ratio",
    "Statistical_Parity_Difference": "Selection-Rate_Difference",
    **{f"Equalized_Odds_{rate}": f"{rate}_Difference" for rate in ("TPR", "TNR", "FPR", "FNR")},
}


def ours(name):
    return RENAMED.get(name, name.lower().replace("-", "_"))


def fixture_audit(attribute, **predictions):
    """Audit with Virny's two sides as one attribute."""
    sensitive = pd.DataFrame(VIRNY["sensitive"])[attribute.split("&")]
    side = np.where(sensitive.all(axis=1), "dis", "priv")
    return audit_predictions(**predictions, y=VIRNY["y"], sensitive_features={attribute: side})


def assert_matches(rows, expected):
    values = rows.set_index("metric")["value"]
    for name, value in expected.items():
        if name == "Sample_Size":
            assert set(rows.get("n", [40])) == {value}
        else:
            value = np.nan if value is None else 1 - value if name == "Mean_Prediction" else value
            assert values[ours(name)] == pytest.approx(value, abs=1e-9, nan_ok=True), name


@pytest.mark.parametrize("attribute", ["a", "b", "a&b"])
@pytest.mark.parametrize("block", ["metrics", "labels_only"])
def test_metrics_match_virny(block, attribute):
    predictions = {"probabilities": P} if block == "metrics" else {"labels": (P > 0.5).astype(int)}
    result = fixture_audit(attribute, **predictions)
    assert_matches(result.overall.reset_index(), VIRNY[block]["overall"])
    for side in ("dis", "priv"):
        assert_matches(result.by_group.query("group == @side"), VIRNY[block][f"{attribute}_{side}"])


@pytest.mark.parametrize("attribute", ["a", "b", "a&b"])
def test_error_analysis_matches_virny(attribute):
    table = fixture_audit(attribute, probabilities=P).error_analysis
    for side in ("dis", "priv"):
        for correct, word in [(True, "correct"), (False, "incorrect")]:
            rows = table[(table["group"] == side) & (table["correct"] == correct)]
            assert_matches(rows, VIRNY["error_analysis"][f"{attribute}_{side}_{word}"])


@pytest.mark.parametrize(("attribute", "group"), [("a", "1"), ("b", "1"), ("a & b", "1 & 1")])
def test_disparities_match_virny(attribute, group):
    result = audit_predictions(probabilities=P, y=VIRNY["y"], sensitive_features=VIRNY["sensitive"])
    gaps = result.gaps.query("attribute == @attribute and group == @group").set_index("metric")
    for name, value in VIRNY["disparity"][attribute.replace(" ", "")].items():
        metric, kind = DISPARITIES.get(name, name).rsplit("_", 1)
        assert gaps.loc[ours(metric), kind.lower()] == pytest.approx(value, abs=1e-9), name


def random_case(seed, n_members=7, n_rows=60, n_classes=3):
    rng = np.random.default_rng(seed)
    p = rng.dirichlet(np.ones(n_classes), size=(n_members, n_rows))
    return p, *rng.integers(n_classes, size=(2, n_rows)), rng.integers(3, size=n_rows)


def test_three_classes_match_brute_force():
    p, y, reference, _ = random_case(0)
    labels, mean = p.argmax(axis=-1), p.mean(axis=0)
    ensemble, pairs = mean.argmax(axis=-1), list(combinations(labels, 2))
    votes = np.sort([np.bincount(row, minlength=3) for row in labels.T])
    churn = np.mean([a != b for a, b in pairs])
    own, overall = (stats.entropy(q, base=2, axis=-1).mean() for q in (p, mean))
    expected = {
        "disagreement": churn,
        "kappa": 1 - churn / np.mean([a[:, None] != b for a, b in pairs]),
        "flip_rate": (labels != reference).mean(),
        "label_stability": (votes[:, -1] - votes[:, -2]).mean() / len(p),
        "std": p.std(axis=0, ddof=1).mean(),
        "iqr": stats.iqr(p, axis=0).mean(),
        "statistical_bias": 1 - mean[np.arange(len(y)), y].mean(),
        "aleatoric_uncertainty": own,
        "overall_uncertainty": overall,
        "epistemic_uncertainty": overall - own,
        "mean_prediction[2]": mean[:, 2].mean(),
        "selection_rate[1]": (ensemble == 1).mean(),
        "accuracy": (labels == y).mean(),
        "balanced_accuracy": np.mean([sk.balanced_accuracy_score(y, m) for m in labels]),
        "ensemble_accuracy": (ensemble == y).mean(),
        "tpr": sk.recall_score(y, ensemble, average="macro"),
        "fpr": np.mean([(ensemble[y != k] == k).mean() for k in range(3)]),
        "ppv": sk.precision_score(y, ensemble, average="macro"),
        "f1": sk.f1_score(y, ensemble, average="macro"),
    }
    found = audit_predictions(probabilities=p, y=y, reference=reference).overall["value"]
    assert found[list(expected)].to_dict() == pytest.approx(expected, abs=1e-12)
    one_class = audit_predictions(probabilities=p, y=y, positive=1).overall["value"]
    assert one_class["f1"] == pytest.approx(sk.f1_score(y == 1, ensemble == 1))


def test_halves_compares_only_complementary_pairs():
    labels = np.array([[0, 0, 0, 1], [0, 0, 1, 1], [1, 1, 0, 0], [1, 1, 0, 0]])
    source = Predictions(np.arange(2), Likeliest(1), labels, pairing="halves").source
    overall = estimates.estimate(source, METRICS.values(), np.arange(4)).overall
    assert overall.loc["disagreement", "value"] == 1 / 8
    assert overall.loc["kappa", "value"] == pytest.approx(1 - (1 / 8) / 0.5)


def test_labels_need_not_be_the_most_probable_class():
    with pytest.warns(UserWarning, match="vote is tied"):
        result = audit_predictions(labels=[[1, 0], [0, 0]], probabilities=[[0.3, 0.1], [0.2, 0.1]])
    assert result.by_row["disagreement"].tolist() == [1, 0]
    assert result.by_row["mean_prediction"].tolist() == [0.25, 0.1]


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 25), st.integers(2, 4))
def test_order_is_irrelevant_and_groups_add_up(seed, n_members, n_rows, n_classes):
    p, y, _, group = random_case(seed, n_members, n_rows, n_classes)
    first, second = (
        audit_predictions(
            probabilities=p[::step, ::step],
            y=y[::step],
            sensitive_features=group[::step],
            classes=range(n_classes),
        )
        for step in (1, -1)
    )
    pd.testing.assert_frame_equal(first.overall, second.overall, atol=1e-7)
    pd.testing.assert_frame_equal(first.gaps, second.gaps, atol=1e-7)
    churn = first.by_group.query("metric == 'disagreement'")
    assert np.average(churn["value"], weights=churn["n"]) == pytest.approx(
        first.overall.loc["disagreement", "value"]
    )
    for table in (first.overall, first.by_group, first.error_analysis):
        defined = table[table["value"].notna()]
        assert defined["value"].between(defined["low"], defined["high"]).all()


def test_the_size_of_a_block_changes_nothing(monkeypatch):
    p, y, reference, group = random_case(1, n_rows=300)
    given = {"probabilities": p, "y": y, "reference": reference, "sensitive_features": group}
    whole = audit_predictions(**given)
    monkeypatch.setattr("stability.inference.audit.predictions.BLOCK_SIZE", 1)
    monkeypatch.setattr(estimates, "BATCH_SIZE", 1)
    for name in ("overall", "gaps", "error_analysis", "by_row"):
        pd.testing.assert_frame_equal(
            getattr(audit_predictions(**given), name), getattr(whole, name)
        )


def test_columns_follow_the_classes_that_are_given():
    p, y, *_ = random_case(2)
    names = np.array(["owl", "cat", "dog"])
    named = audit_predictions(probabilities=p, y=names[y], classes=names)
    plain = audit_predictions(probabilities=p, y=y)
    np.testing.assert_allclose(named.overall, plain.overall)
    assert named.by_row["ensemble"].tolist() == names[plain.by_row["ensemble"]].tolist()


def test_dataframes_name_their_own_columns():
    members = [pd.DataFrame({"yes": [0.9, 0.2], "no": [0.1, 0.8]})] * 2
    result = audit_predictions(probabilities=members, y=["yes", "no"])
    assert result.overall.loc["accuracy", "value"] == 1


def test_labels_spelled_unlike_y_are_refused():
    with pytest.raises(ValueError, match=r"\[0\] never occur in labels, which has \[-1, 1\]"):
        audit_predictions(labels=[[-1, 1], [1, -1]], y=[0, 1])
    with pytest.warns(UserWarning, match=r"\[0\] never occur in labels"):
        audit_predictions(labels=[[-1, 1], [1, -1]], y=[0, 1], classes=[-1, 0, 1])


def test_either_class_can_be_the_positive_one():
    y = np.array(["good", "bad"])[VIRNY["y"]]
    flipped = audit_predictions(probabilities=P, y=y, positive="bad")
    both_columns = audit_predictions(probabilities=np.stack([P, 1 - P], -1), y=y, positive="bad")
    for result in (flipped, both_columns):
        assert_matches(result.overall.reset_index(), VIRNY["metrics"]["overall"])


@pytest.mark.parametrize("label", ["no", 0, 1, 7, True])
def test_members_that_give_one_label(label):
    with pytest.warns(UserWarning, match="collapsed"):
        result = audit_predictions(labels=[[label] * 5] * 3)
    assert result.overall.loc["disagreement", "value"] == 0
    assert result.by_row["ensemble"].tolist() == [label] * 5


def test_rows_take_their_names_from_the_members():
    members = [pd.Series(votes, ["x", "y"]) for votes in ([0, 1], [1, 1])]
    for labels in (members, pd.DataFrame(members)):
        assert audit_predictions(labels=labels).by_row["disagreement"].to_dict() == {"x": 1, "y": 0}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "Pass labels, probabilities or both"),
        ({"labels": [[0, 1]]}, "at least two members"),
        ({"labels": [[], []]}, "has no rows"),
        ({"labels": [[0, 1], [0]]}, r"labels\[1\] has 1 rows"),
        ({"labels": [[0.2, 1], [0, 1]]}, "continuous"),
        ({"labels": [["a", np.nan], ["a", "b"]]}, "missing values"),
        ({"labels": [[0, 1], [1, 1]], "y": ["a", "b"]}, "mix text and numbers"),
        ({"labels": [[0, 1], [1, 1], [0, 0]], "y": [0, 1, 1]}, "members × rows"),
        ({"labels": [[0, 1], [1, 1]], "classes": [0, 2]}, "1 is not in classes"),
        ({"labels": [[0, 1], [1, 1]], "positive": "yes"}, "not one of the classes"),
        ({"labels": [pd.Series([0, 1]), pd.Series([0, 1], [1, 0])]}, "indexes .* disagree"),
        (
            {"labels": [[0, 1], [1, 1]], "probabilities": [[0.1], [0.2]]},
            r"probabilities\[0\] has 1 rows",
        ),
        ({"probabilities": [[0.1, 2], [0, 1]]}, r"lie in \[0, 1\]"),
        ({"probabilities": [[0.1, np.nan], [0, 1]]}, "missing values"),
        ({"probabilities": np.full((2, 2, 3), 0.5)}, "sum to 1"),
        ({"probabilities": np.full((2, 2, 4), 0.25), "y": [1, 2]}, "pass classes"),
    ],
)
def test_bad_predictions_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        audit_predictions(**given)
