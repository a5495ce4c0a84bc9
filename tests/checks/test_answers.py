"""Each form of scores, through each door, gives one result or one refusal."""

from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB

from stability import (
    AnchoredClassifier,
    StableClassifier,
    audit_predictions,
    audit_update,
    hold_scores,
)
from stability.checks.misreadings import require_one_spelling

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = make_classification(200, 5, flip_y=0.1, random_state=0)
LIVE = GaussianNB().fit(X[:60], Y[:60])
CLASSES = {
    "0 and 1": np.array([0, 1]),
    "1 and 2": np.array([1, 2]),
    "words": np.array(["no", "yes"]),
    "booleans": np.array([False, True]),
}


def scores_of(rows):
    """In 1024ths, which single precision and text both hold exactly."""
    return (LIVE.predict_proba(rows)[:, 1] * 1022 + 1).round() / 1024


def both(p):
    return np.column_stack([1 - p, p])


def backwards(p, names):
    return pd.DataFrame({names[1]: p, names[0]: 1 - p})


FORMS = {
    "array": lambda p, classes: p,
    "list": lambda p, classes: p.tolist(),
    "Series": lambda p, classes: pd.Series(p),
    "nullable": lambda p, classes: pd.Series(p, dtype="Float64"),
    "decimals": lambda p, classes: [Decimal(score) for score in p],
    "single precision": lambda p, classes: p.astype(np.float32),
    "one column": lambda p, classes: p[:, None],
    "polars column": lambda p, classes: pl.Series(p),
    "a column for each class": lambda p, classes: both(p),
    "counted columns": lambda p, classes: pd.DataFrame(both(p)),
    "named": lambda p, classes: pd.DataFrame(both(p), columns=classes.tolist()),
    "named backwards": lambda p, classes: backwards(p, classes.tolist()),
    "named as a file has them": lambda p, classes: backwards(p, classes.astype(str).tolist()),
    "named in capitals": lambda p, classes: backwards(p, [f"{k} ".upper() for k in classes]),
    "polars": lambda p, classes: pl.DataFrame({str(classes[1]): p, str(classes[0]): 1 - p}),
}
FAULTS = {
    r"must lie in \[0, 1\]": lambda p, classes: 100 * p,
    "sum to 1": lambda p, classes: np.column_stack([p, p]),
    "must be numbers": lambda p, classes: pd.DataFrame({"a": "high", "b": p}),
    "name a class twice": lambda p, classes: backwards(p, [classes[1].item(), f"{classes[1]} "]),
    "cannot be aligned": lambda p, classes: np.column_stack([1 - p, p / 2, p / 2]),
}


@cache
def successor(kind):
    return AnchoredClassifier(GaussianNB(), margin=1e9, random_state=0).fit(X, CLASSES[kind][Y])


def as_an_updates_side(form, kind):
    return audit_update(scores_of(X), form(X), y=CLASSES[kind][Y]).by_row["new_score"]


def from_an_updates_function(form, kind):
    return audit_update(form, scores_of(X), X, CLASSES[kind][Y]).by_row["old_score"]


def as_an_audits_members(form, kind):
    found = audit_predictions(probabilities=[form(X), form(X)], y=CLASSES[kind][Y])
    return found.by_row["mean_prediction"]


def as_previous(form, kind):
    return successor(kind).predict_proba(X, previous=form(X))[:, 1]


def explained(form, kind):
    return successor(kind).explain(X, previous=form(X))["score"]


def from_an_anchor(form, kind):
    model = AnchoredClassifier(GaussianNB(), anchor=form, margin=1e9).fit(X, CLASSES[kind][Y])
    return model.predict_proba(X)[:, 1]


def to_hold_scores(form, kind):
    previous = form(X)
    new = successor(kind).estimate_proba(X)
    if np.shape(previous)[1:] in ((), (1,)):
        return hold_scores(new[:, 1], previous, margin=1e9)
    if list(getattr(previous, "columns", [0, 1])) != [0, 1]:
        new = pd.DataFrame(new, columns=CLASSES[kind].tolist())
    return np.asarray(hold_scores(new, previous, margin=1e9))[:, 1]


DOORS = [
    as_an_updates_side,
    from_an_updates_function,
    as_an_audits_members,
    as_previous,
    explained,
    from_an_anchor,
    to_hold_scores,
]


def written(write, kind):
    return lambda rows: write(scores_of(rows), CLASSES[kind])


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_scores_through_every_door(form, door):
    for kind in CLASSES:
        found = door(written(FORMS[form], kind), kind)
        np.testing.assert_allclose(found, scores_of(X), atol=1e-6, err_msg=kind)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_decisions_and_the_same_pull(form):
    given_form, plain = (written(FORMS[name], "words") for name in (form, "array"))
    decided = successor("words").predict(X, previous=given_form(X))
    assert decided.tolist() == CLASSES["words"][1 * (scores_of(X) > 0.5)].tolist()
    pulled, expected = (
        StableClassifier(anchor=anchor, random_state=0).fit(X[:60], CLASSES["words"][Y[:60]])
        for anchor in (given_form, plain)
    )
    np.testing.assert_allclose(pulled.predict_proba(X), expected.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize("message", FAULTS)
def test_every_fault_gives_the_same_refusal_at_every_door(message, door):
    with pytest.raises(ValueError, match=message):
        door(written(FAULTS[message], "words"), "words")


@pytest.mark.parametrize("door", DOORS[1:2] + DOORS[3:])
def test_the_other_classes_scores_are_refused_wherever_they_are_in_use(door):
    with pytest.raises(ValueError, match=r"other class|worse than chance"):
        door(written(lambda p, classes: 1 - p, "words"), "words")


def test_three_classes_are_matched_by_name_though_the_outcomes_lack_one():
    p = np.random.default_rng(0).dirichlet([1, 1, 1], 40)
    named = pd.DataFrame(p, columns=["0", "1", "2"])[["2", "0", "1"]]
    y = p[:, :2].argmax(axis=1)
    assert not audit_update(p, named, y=y).by_row["flip"].any()
    assert audit_predictions(probabilities=[named, p], y=y).by_row["std"].max() == 0
    np.testing.assert_array_equal(hold_scores(p, named, margin=1e9), p)


@pytest.mark.parametrize("kind", ["0 and 1", "words"])
def test_zeros_and_ones_are_decisions_whatever_the_classes_are_called(kind):
    decided = 1 * (scores_of(X) >= 0.3)
    update = audit_update(scores_of(X), decided, y=CLASSES[kind][Y], threshold=0.3)
    assert "roc_auc_change" not in update.overall.index and not update.by_row["flip"].any()


@given(st.floats(0.01, 0.99), st.lists(st.floats(0, 1), max_size=3), st.sampled_from([-1, 0, 1]))
def test_a_decision_never_depends_on_its_neighbours(threshold, neighbours, step):
    score = float(np.nextafter(np.float32(threshold), np.float32(threshold + step)))
    batches = [[score, 0.5], [score, 0.5, 0.1, *neighbours]]
    decided = {audit_update(p, p, threshold=threshold).by_row["new"][0] for p in batches}
    assert decided == {int(step >= 0)}


@pytest.mark.parametrize(
    ("ours", "theirs", "is_refused"),
    [
        (["a", "b"], ["c", "d"], True),
        (["no", "yes"], ["no", "Yes"], True),
        (["a", "b", "Rare"], ["a", "b", "rare"], True),
        ([0, 1, 2], [1, 2, 3], True),
        ([0, 1, 2], [-1, 0, 1], True),
        (["a", "b", "c"] * 9, ["a", "b", "d"] * 9, True),
        (["a", "b", "c"], ["a", "b", "d"], False),  # a model's classes, of which one came and went
        ([0, 1] * 30 + [2], [0, 1] * 30 + [3], False),
        (["a", "b"], ["a", "b", "c"], False),
        ([0, 0], [1, 1], False),
    ],
)
def test_one_rule_tells_a_misspelt_class_from_an_absent_one(ours, theirs, is_refused):
    for first, second in [(ours, theirs), (theirs, ours)]:
        two = {"one": np.array(first), "other": np.array(second)}
        if is_refused:
            with pytest.raises(ValueError, match="spelt or numbered differently"):
                require_one_spelling(two)
        else:
            assert require_one_spelling(two) is None
