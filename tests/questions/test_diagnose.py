"""`diagnose`, on learners whose churn is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import ExtraTreeClassifier

from stability import diagnose
from stability.inference.diagnose import fall_on_doubling
from study.learners.averaging import AveragingClassifier

RNG = np.random.default_rng(0)
TRAIN, TEST = RNG.normal(size=(1600, 100)), RNG.normal(size=(1500, 100))
Y = np.arange(1600) % 2
SIGNAL = np.linspace(-4, 4, 1500)


class Noisy(ClassifierMixin, BaseEstimator):
    """Its logit is a signal, plus independent normal noise from its rows and from its seed."""

    def __init__(self, from_rows=0.0, from_seed=0.0, random_state=None):
        self.from_rows, self.from_seed, self.random_state = from_rows, from_seed, random_state

    def fit(self, X, y):
        noise = np.random.default_rng(self.random_state).normal(size=X.shape[1])
        self.weights_ = self.from_rows * 40 * X.mean(axis=0) + self.from_seed * noise
        return self

    def predict(self, X):
        return (SIGNAL + X @ self.weights_ / 10 > 0).astype(int)


def true_churn(sd):
    """Disagreement of two fits whose logits have independent noise of this size."""
    share = stats.norm.cdf(SIGNAL / sd)
    return (2 * share * (1 - share)).mean()


def assert_inside(row, truth):
    assert row["low"] < truth < row["high"] < row["low"] + 0.7 * truth


def test_churn_from_the_sample_alone():
    result = diagnose(Noisy(from_rows=0.4), TRAIN, Y, X_test=TEST)
    assert result.parts["value"].tolist() == [result.overall.loc["halves", "value"], 0, 0]
    assert_inside(result.overall.loc["halves"], true_churn(0.4 * 2**0.5))
    assert_inside(result.overall.loc["disagreement"], true_churn(0.4))
    assert_inside(result.forecasts.loc["doubled_data"], true_churn(0.4 / 2**0.5))
    assert result.forecasts.loc["averaged_seeds", "gain"] == 0
    assert "More rows would help most" in result.summary


def test_churn_from_the_seed_alone():
    result = diagnose(Noisy(from_seed=0.4), TRAIN, Y, X_test=TEST, n_seeds=4)
    assert result.parts["value"].tolist() == [0, result.overall.loc["halves", "value"], 0]
    assert_inside(result.overall.loc["disagreement"], true_churn(0.4))
    assert result.forecasts.loc["doubled_data", "gain_low"] == 0
    assert "Averaging 4 seeds" in result.summary and "Average several seeds" in result.summary


def test_the_forecast_for_seeds_when_both_matter():
    result = diagnose(Noisy(from_rows=0.2, from_seed=0.4), TRAIN, Y, X_test=TEST)
    assert result.parts["value"].sum() == pytest.approx(result.overall.loc["halves", "value"])
    assert result.parts.loc["interaction", "low"] > 0
    # At half size the rows' noise has variance 0.08, and the seed's has 0.16.
    share = result.forecasts.loc["averaged_seeds", "value"] / result.overall.iloc[0, 0]
    assert share == pytest.approx(np.sqrt((0.08 + 0.16 / 5) / 0.24), abs=0.1)


def test_with_many_classes_the_forecast_for_seeds_matches_a_real_average():
    X, y = make_classification(1500, 12, n_classes=10, n_informative=8, random_state=0)
    tree = ExtraTreeClassifier(min_samples_leaf=3)
    result, real = (diagnose(m, X, y, n_resamples=6) for m in (tree, AveragingClassifier(tree)))
    share = result.forecasts.loc["averaged_seeds", "value"] / result.overall.iloc[0, 0]
    expected = real.overall.loc["halves", "value"] / result.overall.loc["halves", "value"]
    assert share == pytest.approx(expected, abs=0.04) and share < 1


def test_the_fall_is_held_between_no_gain_and_the_parametric_rate():
    found = fall_on_doubling(np.array([0.081, 0.01, 0.3, 0.1, 0]), np.array([0.1, 0.1, 0.1, 0, 0]))
    assert found == pytest.approx([0.9, 0.5**0.5, 1, 1, 1])


def test_a_model_that_cannot_be_fitted_to_an_eighth_is_still_diagnosed():
    X, y = make_classification(200, random_state=0)
    with pytest.warns(UserWarning, match="could not be fitted to an eighth.*n_neighbors"):
        result = diagnose(KNeighborsClassifier(25), X, y, n_resamples=4)
    assert "eighths" not in result.overall.index and result.forecasts.notna().all(axis=None)


def test_a_collapsed_model_is_not_called_stable():
    with pytest.warns(UserWarning, match="collapsed"):
        result = diagnose(DummyClassifier(strategy="constant", constant=0), TRAIN, Y, n_resamples=2)
    assert "one class" in result.summary and result.overall.loc["disagreement", "high"] > 0


def test_groups_and_workers():
    X, y = make_classification(160, random_state=0)
    plain = diagnose(KNeighborsClassifier(1), X, y, n_resamples=3)
    copies = X.repeat(3, axis=0), y.repeat(3)
    people = np.arange(160).repeat(3)
    grouped = diagnose(KNeighborsClassifier(1), *copies, groups=people, n_resamples=3, n_jobs=2)
    pd.testing.assert_frame_equal(grouped.overall, plain.overall)
