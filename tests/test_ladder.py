"""The ladder's tables and plans."""

import numpy as np
import pytest

from stability.resampling import paired_trials
from stability.study import ladder, tables

# Rows (at most 3,000), features and classes, from each table's own documentation.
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
def test_a_table_is_finite_numbers_with_its_documented_shape(name):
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
    for arm, task in ladder.tasks("ecoli", 2).items():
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
