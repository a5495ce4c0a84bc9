"""The ladder's datasets, its plans and its report."""

import numpy as np
import pandas as pd
import pytest
from notebook_code import definitions

from stability.fitting.loop import run
from study import public_tables as tables
from study import results
from study.ladder import LadderResults
from study.reports import ladder as report
from study.statistics.trials import paired_trials

ladder = definitions("notebooks/ladder.ipynb")
# Rows (at most 3,000), features and classes, from each dataset's own documentation.
DOCUMENTED = {
    "bupa": (345, 6, 2),
    "haberman": (306, 3, 2),
    "kc1": (2109, 21, 2),
    "ecoli": (336, 7, 8),
    "vehicle": (846, 18, 4),
    "cm1": (498, 21, 2),
    "sylva": (3000, 216, 2),
    "movement_libras": (360, 90, 15),
    "satimage": (3000, 36, 6),
    "vowel": (990, 11, 11),  # ten measurements, and the speaker's sex
    "yeast": (1484, 8, 10),
}


@pytest.mark.parametrize("name", tables.TABLES)
def test_a_dataset_is_finite_numbers_with_its_documented_shape(name):
    X, y = tables.load(name)
    assert np.isfinite(X).all() and len(X) == len(y) <= 3000 and 2 <= len(set(y)) <= 15
    if name in DOCUMENTED:
        assert (*X.shape, len(set(y))) == DOCUMENTED[name]


def test_the_label_is_the_right_column():
    assert np.bincount(tables.load("german")[1]).tolist() == [700, 300]
    assert np.bincount(tables.load("ecoli")[1]).min() == 2
    assert np.mean(tables.load("hypothyroid")[1] == 0) == pytest.approx(151 / 3163, abs=0.005)


def test_every_arm_gets_the_studys_halves_and_test_rows():
    study = paired_trials(336, 2, validate=False)
    for arm, task in ladder.churn_tasks("ecoli", 2).items():
        for fit, expected in zip(task.plan, [*study[:2], *study[3:5]], strict=True):
            rows = {*fit.train, *([] if fit.validation is None else fit.validation)}
            assert (fit.test == expected.test).all() and fit.seed == expected.seed
            assert rows <= set(expected.train)
            assert (rows == set(expected.train)) == (arm != ladder.FEWER_ROWS)


def test_each_ablation_changes_the_model():
    X, y = tables.load("ecoli")
    models = ladder.estimators()
    found = [
        models[arm].set_params(random_state=0).fit(X[::3], y[::3]).predict_proba(X).round(6)
        for arm in (ladder.OURS, *ladder.ABLATIONS)
    ]
    assert len(np.unique(found, axis=0)) == len(found)


@pytest.mark.parametrize("name", ["saheart", "ecoli", "kc1"])
def test_the_books_results_are_those_of_the_shipped_recipe(name):
    task = ladder.churn_tasks(name, 30)[ladder.OURS]
    pairs = run({"ours": task}).outputs["ours"]["labels"].reshape(30, 2, -1)
    stored = LadderResults("ladder").trials.loc[(name, ladder.OURS), "disagreement"]
    # Another processor's rounding may flip a row that lies on the boundary.
    assert abs((pairs[:, 0] != pairs[:, 1]).mean(axis=1) - stored).mean() < 5e-4


def test_a_dataset_counts_once_and_its_trials_are_averaged_first(tmp_path):
    churn = {
        "a": ([0.1, 0.3], [0.1, 0.1]),
        "b": ([0.4] * 2, [0.4] * 2),
        "c": ([0.1] * 2, [0.9] * 2),
    }
    trials = pd.DataFrame(
        {"dataset": name, "arm": arm, "trial": trial, "disagreement": value}
        for name, arms in churn.items()
        for arm, values in zip(("standard", "other"), arms, strict=True)
        for trial, value in enumerate(values)
    )
    described = pd.DataFrame({"dataset": list("abc"), "stage": ["x", "x", "y"]})
    results.save(tmp_path, "r", {"tables.csv": described, "trials.csv.gz": trials}, official=False)
    found = LadderResults("r", tmp_path, official=False)
    assert found.churn("other", "x", "y") == pytest.approx((1, 0.5, 9))
    assert found.change("other", "disagreement", "x")[0] == pytest.approx(-5)
    assert found.churn("standard", "x", against="other")[0] == pytest.approx(1.5)


def save_run(folder, scores, *, name="ladder", n_datasets=1, **settings):
    """Store a run whose datasets are alike. ``scores`` has each arm's churn and two accuracies."""
    names = [f"d{number}" for number in range(n_datasets)]
    trials = pd.DataFrame(
        [(dataset, arm, 0, *values) for dataset in names for arm, values in scores.items()],
        columns=["dataset", "arm", "trial", "disagreement", "accuracy", "balanced_accuracy"],
    )
    described = pd.DataFrame({"dataset": names, "stage": "confirmation"})
    files = {"tables.csv": described, "trials.csv.gz": trials}
    results.save(folder, name, files, official=False, settings=settings)
    return LadderResults(name, folder, official=False)


@pytest.mark.parametrize(
    ("ours", "logistic", "met"),
    [
        ((0.1, 0.8, 0.8), (0.05, 0.7, 0.7), [True, True, True]),
        ((0.16, 0.8, 0.8), (0.2, 0.9, 0.9), [False, True, True]),
        ((0.1, 0.8, 0.7), (0.2, 0.7, 0.7), [True, False, True]),
        ((0.1, 0.7, 0.8), (0.2, 0.7, 0.7), [True, False, True]),
        ((0.1, 0.8, 0.8), (0.05, 0.9, 0.7), [True, True, False]),
    ],
)
def test_each_of_the_recipes_conditions_can_fail_alone(tmp_path, ours, logistic, met):
    scores = {"standard": (0.2, 0.75, 0.75), ladder.OURS: ours, "logistic": logistic}
    assert list(report.conditions(save_run(tmp_path, scores)).values()) == met


@pytest.mark.parametrize(("n_datasets", "has_interval"), [(5, False), (6, True)])
def test_an_interval_across_datasets_needs_six(tmp_path, n_datasets, has_interval):
    found = save_run(tmp_path, {"standard": (0.2, 0.8, 0.8)}, n_datasets=n_datasets)
    row = report.scores(found, "standard", "confirmation")
    assert {"(" in cell for cell in row.values()} == {has_interval}


@pytest.mark.parametrize(("trials", "arms"), [(2, {"standard", "SVC"}), (3, {"standard"})])
def test_the_rivals_join_only_a_run_of_the_same_size(tmp_path, trials, arms):
    save_run(tmp_path, {"SVC": (0.1, 0.8, 0.8)}, name="ladder_rivals", trials=trials)
    found = save_run(tmp_path, {"standard": (0.2, 0.8, 0.8)}, trials=2)
    assert set(found.trials.index.unique("arm")) == arms
