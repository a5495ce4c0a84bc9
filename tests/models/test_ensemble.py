"""The ensemble that keeps its members."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from stability import ApproximatingEnsemble, audit
from stability.fitting import loop
from stability.fitting.schemes import SCHEMES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, y = make_classification(300, 6, flip_y=0.1, random_state=0)
FRAME = pd.DataFrame(X, index=[f"r{k}" for k in range(300)]).add_prefix("x")
WORDS = np.array(["no", "yes"])[y]
TREE = DecisionTreeClassifier(max_features=2, min_samples_leaf=5)


@parametrize_with_checks(
    [ApproximatingEnsemble(m, n_resamples=3) for m in (LogisticRegression(), TREE)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "settings", "later"),
    [
        *((TREE, {"resampling": name}, {}) for name in SCHEMES),
        (TREE, {"threshold": 0.3, "positive": "no", "random_state": 4}, {}),
        (TREE, {}, {"top": 0.2}),
        (RidgeClassifier(), {}, {}),
        (RidgeClassifier(), {}, {"top": 0.2}),
        (TREE, {}, {"y_test": np.where(np.arange(100) < 3, "maybe", WORDS[200:])}),
    ],
)
def test_its_audit_is_audits_and_needs_no_fit(model, settings, later, monkeypatch):
    person, weights = np.arange(300) // 2, {"sample_weight": 1 + y[:200]}
    later = {
        "X_test": FRAME[200:],
        "y_test": WORDS[200:],
        "sensitive_features": X[200:, 0] > 0,
    } | later
    rows = {"X": FRAME[:200], "y": WORDS[:200], "groups": person[:200]}
    given = settings | later | {"groups_test": person[200:], "params": weights}
    expected = audit(model, **rows, n_resamples=5, **given)
    fitted = ApproximatingEnsemble(model, n_resamples=5, **settings).fit(**rows, **weights)
    monkeypatch.setattr(loop, "_attempt", None)
    found = pickle.loads(pickle.dumps(fitted)).audit(**later, groups=person[200:])
    for name, table in expected._tables.items():
        pd.testing.assert_frame_equal(found._tables[name], table, check_exact=True)
    assert (found.settings, found.warnings) == (expected.settings, expected.warnings)


def test_one_row_gets_what_it_gets_among_many():
    ensemble = ApproximatingEnsemble(TREE, n_resamples=9, threshold=0.3).fit(
        FRAME[:200], WORDS[:200]
    )
    p = np.array([member.predict_proba(FRAME[200:]) for member in ensemble.estimators_])
    np.testing.assert_array_equal(ensemble.distribution(FRAME[200:]), p)
    assert (ensemble.predict(FRAME[200:]) == "yes").tolist() == (p[..., 1].mean(0) >= 0.3).tolist()
    many = ensemble.arbitrariness(FRAME[200:])
    pd.testing.assert_frame_equal(many, ensemble.audit(FRAME[200:]).by_row)
    worst = many["disagreement"].idxmax()
    pd.testing.assert_frame_equal(ensemble.arbitrariness(FRAME.loc[[worst]]), many.loc[[worst]])


def test_workers_change_nothing_and_labels_stand_in_for_probabilities():
    one, two = (
        ApproximatingEnsemble(RidgeClassifier(), n_resamples=4, n_jobs=n).fit(X, y) for n in (1, 2)
    )
    votes = [member.predict(X) for member in one.estimators_]
    np.testing.assert_array_equal(two.distribution(X), np.eye(2)[votes])
    assert not hasattr(one, "predict_proba")
