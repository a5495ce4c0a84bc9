"""Models as people ship them: what a refit must reseed, pass on, survive and warn of."""

import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import PersonFold
from lightgbm import LGBMClassifier
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from stability import audit

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, y = make_classification(500, 8, n_informative=4, flip_y=0.15, random_state=1)
TREE = DecisionTreeClassifier(max_features=2)
SIGN = {"value": 1}


def overall(model, X=X, y=y, **keywords):
    return audit(model, X, y, **{"n_resamples": 5} | keywords).overall


def test_lightgbms_further_seeds_are_as_if_unset():
    sampled = {"n_estimators": 10, "subsample": 0.6, "subsample_freq": 1, "colsample_bytree": 0.5}
    plain, pinned = (
        overall(LGBMClassifier(**sampled, verbose=-1, **seeds), resampling="seeds")
        for seeds in ({}, {"bagging_seed": 1, "feature_fraction_seed": 2})
    )
    assert pinned.equals(plain) and plain.loc["disagreement", "value"] > 0


@pytest.mark.parametrize("search", [GridSearchCV, RandomizedSearchCV])
def test_a_seed_in_a_grid_is_as_if_unset(search):
    more = {"cv": 2} | ({"n_iter": 2} if search is RandomizedSearchCV else {})
    grid = {"decisiontreeclassifier__max_depth": [3, 5]}
    plain, pinned, several = (
        overall(search(make_pipeline(TREE), grid | seeds, **more), resampling="seeds")
        for seeds in ({}, *({"decisiontreeclassifier__random_state": v} for v in ([42], [1, 2])))
    )
    assert pinned.equals(plain) and several.loc["disagreement", "value"] > 0


def noisy(X):
    return X + np.random.normal(size=X.shape) * random.random() + torch.rand(1).item()  # noqa: NPY002


def global_states():
    return np.random.get_state()[1].tolist(), random.getstate(), torch.get_rng_state().tolist()  # noqa: NPY002


@pytest.mark.parametrize(
    "step", [FunctionTransformer(noisy), SelectKBest(mutual_info_classif, k=6)]
)
def test_global_generators_are_seeded_and_left_as_they_were(step):
    model, before = make_pipeline(step, LogisticRegression()), global_states()
    first = overall(model, X.round(), resampling="seeds")
    assert global_states() == before and first.loc["disagreement", "value"] > 0
    noisy(X)
    assert overall(model, X.round(), resampling="seeds").equals(first)


def test_a_trained_part_is_named_at_any_depth():
    frozen = CalibratedClassifierCV(FrozenEstimator(DecisionTreeClassifier().fit(X, y)))
    with pytest.warns(
        UserWarning, match=r"FrozenEstimator\(DecisionTreeClassifier\).*already trained"
    ):
        overall(make_pipeline(make_pipeline(frozen)), resampling="halves", X_test=X + 0.1)
    borrowed = FunctionTransformer(StandardScaler().fit(X).transform)
    with pytest.warns(UserWarning, match=r"StandardScaler.transform.*already trained"):
        overall(make_pipeline(borrowed, TREE), X_test=X + 0.1)
    for model in (frozen, make_pipeline(borrowed, TREE)):
        with pytest.raises(ValueError, match=r"already trained.*X_test"):
            overall(model)


def test_a_step_that_overwrites_its_rows_changes_nothing():
    rows = 3 * X + 5
    in_place, copying = (
        overall(make_pipeline(StandardScaler(copy=copy), LogisticRegression()), rows)
        for copy in (False, True)
    )
    pd.testing.assert_frame_equal(in_place, copying)
    np.testing.assert_array_equal(rows, 3 * X + 5)


def test_row_order_is_a_scheme_that_the_seeds_warning_names():
    model = SGDClassifier(shuffle=False)
    with pytest.warns(UserWarning, match='resampling="order"'):
        assert overall(model, resampling="seeds").loc["disagreement", "value"] == 0
    rng, rows = np.random.default_rng(0), {"X_test": X[350:], "n_resamples": 61}
    orders = [rng.permutation(350) for _ in range(61)]
    labels = np.array([model.fit(X[order], y[order]).predict(X[350:]) for order in orders])
    found = overall(model, X[:350], y[:350], resampling="order", **rows).loc["disagreement"]
    assert found["low"] < np.mean(labels[1:] != labels[:-1]) < found["high"]


def signed(X):
    return X[:, :1] if SIGN["value"] > 0 else X[:, 1:]


def test_the_cache_is_not_stale_after_a_global_changes(tmp_path, monkeypatch):
    model = make_pipeline(FunctionTransformer(signed), TREE)
    before = overall(model, cache_dir=tmp_path)
    monkeypatch.setitem(SIGN, "value", -1)
    after = overall(model, cache_dir=tmp_path)
    assert after.equals(overall(model)) and not after.equals(before)
    weighted = overall(TREE, cache_dir=tmp_path, params={"sample_weight": 1 + 5 * y})
    assert not weighted.equals(overall(TREE, cache_dir=tmp_path))


def test_scikit_learns_configuration_reaches_the_workers():
    frame = pd.DataFrame(X).add_prefix("x")
    by_name = make_column_transformer(("passthrough", ["x0", "x1"]))
    model = make_pipeline(StandardScaler(), by_name, TREE)
    with config_context(transform_output="pandas"):
        assert overall(model, frame, n_jobs=2).equals(overall(model, frame))


class Checks(ClassifierMixin, BaseEstimator):
    """Expects each row's weight to be its first feature."""

    def fit(self, X, y, sample_weight, tags, constant):
        assert (X[:, 0] == sample_weight).all() and tags == X[:, 1].tolist() and constant == [1, 2]
        return self

    def predict(self, X):
        return (X[:, 0] > 0).astype(int)


def test_values_for_each_row_follow_their_rows():
    params = {"sample_weight": pd.Series(X[:, 0]), "tags": X[:, 1].tolist(), "constant": [1, 2]}
    assert overall(Checks(), params=params).loc["disagreement", "value"] == 0
    with pytest.raises(ValueError, match=r"params\['sample_weight'\] has 350 rows, but X has 500"):
        overall(TREE, params={"sample_weight": np.ones(350)})
    with pytest.raises(ValueError, match="indexes of X and params"):
        overall(TREE, pd.DataFrame(X), params={"sample_weight": pd.Series(y)[::-1]})


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_groups_reach_an_inner_splitter(wrap, routing):
    person = np.arange(500) % 70
    search = GridSearchCV(TREE, {"max_depth": [2, 4]}, cv=PersonFold(2))
    with config_context(enable_metadata_routing=routing):
        found = overall(wrap(search), np.column_stack([X, person]), groups=person)
    assert found.loc["accuracy", "value"] > 0.5


def test_a_precomputed_kernel_is_refused():
    with pytest.raises(ValueError, match="precomputed kernel"):
        overall(make_pipeline(SVC(kernel="precomputed")), X @ X.T)


@pytest.mark.slow
def test_the_network_trains_when_numba_has_nowhere_to_write():
    code = """
import numpy as np
from numba.core import caching
caching.CacheImpl._locator_classes = []  # each would find its folder read-only
from stability import DropoutMLPClassifier
from stability.models.engines.simd import matmul
X = np.linspace(-1, 1, 200)[:, None]
assert DropoutMLPClassifier(random_state=0).fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.9
assert matmul.stats.cache_path is None
"""
    subprocess.run([sys.executable, "-c", code], check=True)
