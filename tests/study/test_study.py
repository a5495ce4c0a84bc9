"""The study's design: datasets, splits, arms and settings."""

import numpy as np
import pytest
from notebook_code import definitions
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

from study import arms, datasets, published
from study import mlp_settings as mlp
from study.statistics.trials import paired_trials

fair_test = definitions("notebooks/fair_test.ipynb")


@pytest.mark.parametrize(
    ("name", "shape", "positives"),
    [
        ("High Noise", (700, 15), 353),
        ("Small Sample", (400, 12), 197),
        ("High Dim", (600, 40), 299),
        ("Breast Cancer", (569, 30), 357),
        ("Adult (3k)", (3000, 59), 674),
    ],
)
def test_datasets(name, shape, positives):
    X, y = datasets.load(name)
    assert (X.shape, y.sum()) == (shape, positives)


def test_a_trial_is_split_as_the_original_splits_it():
    a, b, c = paired_trials(400, 4)[9:]
    rest, test = train_test_split(np.arange(400), test_size=0.3, random_state=3)
    halves = train_test_split(rest, test_size=0.5, random_state=6)
    for fit, half in zip((a, b, c), (*halves, halves[0]), strict=True):
        expected = [*train_test_split(half, test_size=0.2, random_state=3), test]
        np.testing.assert_equal([fit.train, fit.validation, fit.test], expected)
    assert a.seed != b.seed == c.seed
    whole = paired_trials(400, 4, validate=False)[9]
    assert whole.validation is None and (whole.train == halves[0]).all()


def test_seeds_are_new_in_each_trial():
    assert len({fit.seed for seed in (0, 1) for fit in paired_trials(50, 50, seed=seed)}) == 200


def test_the_study_has_the_published_size_and_labels():
    settings = mlp.checked_settings()
    assert (len(settings.arms), settings.n_networks) == (21, 21_750)
    assert set(published.tables()["arm"]) <= set(settings.arms)


class Recorder(BaseEstimator):
    def fit(self, X, y, X_val, y_val):
        self.X_, self.X_val_, self.classes_ = X, X_val, np.unique(y)
        return self


def test_a_data_arm_cuts_only_training_rows_and_scales_by_the_whole_half():
    half = np.column_stack([np.arange(10.0), np.full(10, 0.1)])
    y = np.arange(10) % 2
    arm = arms.OnStandardisedHalf(Recorder(), share=0.5)
    seen = arm.fit(half[:8], y[:8], X_val=half[8:], y_val=y[8:]).model_
    expected = np.column_stack([(np.arange(10) - 4.5) / np.sqrt(8.25), np.zeros(10)])
    np.testing.assert_allclose(seen.X_, expected[:4], atol=1e-12)
    np.testing.assert_allclose(seen.X_val_, expected[8:], atol=1e-12)


@pytest.mark.parametrize(
    "selection",
    ["wd=10, DCT lam=5, 2 passes", "DCT lam=5, 2 passes;wd=10", ["wd=10", "DCT lam=5, 2 passes"]],
)
def test_arms_can_be_named_in_several_ways(selection):
    assert mlp.checked_settings(arms=selection).arms == ("standard", "wd=10", "DCT lam=5, 2 passes")


@pytest.mark.parametrize(
    "change",
    [{"trials": 49}, {"arms": "wd=10"}, {"datasets": "High Dim"}, {"seed": 1}, {"engine": "torch"}],
)
def test_only_the_books_runs_are_official(change):
    assert (
        mlp.checked_settings().is_official
        and mlp.checked_settings(protocol="fixed_budget").is_official
    )
    assert not mlp.checked_settings(**change).is_official


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arms": "wd=100"}, "Unknown arm 'wd=100'. Did you mean 'wd=10'"),
        ({"datasets": "Adult"}, "Unknown dataset 'Adult'"),
        ({"datasets": ""}, "No dataset"),
        ({"protocol": "fixed"}, "Unknown protocol"),
        ({"engine": "jax"}, "Unknown engine"),
        ({"trials": 1}, "trials must be a whole number, at least 2"),
        ({"trials": "many"}, "trials must be"),
    ],
)
def test_bad_settings_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        mlp.checked_settings(**change)


@pytest.mark.parametrize("name", datasets.SYNTHETIC)
def test_fresh_rows_are_new_and_come_from_the_datasets_own_population(name):
    problem = datasets.SYNTHETIC[name]
    X, y = make_classification(**problem, shuffle=False)  # the dataset itself, in column order
    np.testing.assert_array_equal(np.sort(X, None), np.sort(datasets.load(name)[0], None))
    fresh_X, fresh_y = fair_test.fresh_rows(name, 50_000, np.random.default_rng(0))
    assert len(np.unique(np.vstack([X, fresh_X])[:, 0])) == len(X) + len(fresh_X)

    def moments(X, y):
        """Products of the informative columns with each other and with the label."""
        columns = np.column_stack([X[:, :8], np.ones(len(y))])
        i, j = np.triu_indices(8)
        return np.hstack([columns[:, i] * columns[:, j], columns * (2 * y[:, None] - 1)])

    z = stats.ttest_ind(moments(X, y), moments(fresh_X, fresh_y)).statistic
    assert np.abs(z).max() < 4
    another = make_classification(**problem | {"n_samples": 50_000}, shuffle=False)
    assert np.abs(stats.ttest_ind(moments(X, y), moments(*another)).statistic).max() > 4
