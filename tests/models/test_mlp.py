import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

from stability import DropoutMLPClassifier
from stability.models.engines import twin
from stability.models.engines.training import EarlyStopping
from stability.models.mlp import _hold_out
from study.learners.averaging import AveragingClassifier

X, y = make_classification(160, 8, n_informative=5, n_classes=3, flip_y=0.2, random_state=0)
both_engines = pytest.mark.parametrize("engine", ["fused", "torch"])


@pytest.mark.slow
@parametrize_with_checks(
    [
        DropoutMLPClassifier(),
        DropoutMLPClassifier(n_passes=2, consistency=1.5, patience=None, hidden_size=10),
        DropoutMLPClassifier(engine="torch", max_epochs=6, learning_rate=0.01),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@both_engines
def test_early_stopping_restores_the_best_epoch(engine):
    def fit(**settings):
        model = DropoutMLPClassifier(engine=engine, random_state=0, learning_rate=0.01, **settings)
        held_out = {"X_val": X[100:], "y_val": y[100:]} if model.patience else {}
        return model.fit(X[:100], y[:100], **held_out)

    stopped = fit()
    epochs = [fit(patience=None, max_epochs=n) for n in range(1, stopped.n_epochs_ + 1)]
    best = np.argmin([log_loss(y[100:], model.predict_proba(X[100:])) for model in epochs])
    assert stopped.n_epochs_ == best + 1 + 5
    np.testing.assert_array_equal(stopped.predict_proba(X), epochs[best].predict_proba(X))


def test_a_gain_below_the_threshold_is_no_improvement():
    stopping = EarlyStopping(patience=2)
    assert [stopping.improved(loss) for loss in (1, 0.99995, 0.9998, 0.99975)] == [1, 0, 1, 0]
    assert not stopping.exhausted
    stopping.improved(2)
    assert stopping.exhausted


def test_probabilities_match_a_torch_network_with_the_same_weights():
    model = DropoutMLPClassifier(random_state=0, hidden_size=20).fit(X, y)
    network = twin.build(8, 20, 3, dropout=0.3).eval()
    for layer, w, b in zip(network[::3], model.coefs_, model.intercepts_, strict=True):
        layer.weight.data, layer.bias.data = torch.tensor(w.T).double(), torch.tensor(b).double()
    expected = network(torch.tensor(X)).softmax(1).detach()
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-12)
    np.testing.assert_allclose(model.predict_proba(X.tolist()), expected, atol=1e-12)


@both_engines
def test_the_seed_decides_the_fit_and_nothing_global_moves(engine):
    state, n_threads = torch.get_rng_state(), torch.get_num_threads()
    first, again, other = (
        DropoutMLPClassifier(engine=engine, max_epochs=2, random_state=seed).fit(X, y).coefs_[0]
        for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()
    assert torch.equal(state, torch.get_rng_state()) and torch.get_num_threads() == n_threads


def test_text_labels_in_a_frame_give_the_same_model():
    names = np.array(["a", "b", "c"])
    plain = DropoutMLPClassifier(random_state=0).fit(X[:99], y[:99], X_val=X[99:], y_val=y[99:])
    frame, text = pd.DataFrame(X).add_prefix("x"), pd.Series(names[y])
    named = DropoutMLPClassifier(random_state=0)
    named.fit(frame[:99], text[:99], X_val=frame[99:], y_val=text[99:])
    np.testing.assert_array_equal(named.predict(frame), names[plain.predict(X)])


def test_a_class_seen_only_in_validation_gets_a_column():
    model = DropoutMLPClassifier(random_state=0).fit(X[y != 1], y[y != 1], X_val=X, y_val=y)
    assert model.classes_.tolist() == [0, 1, 2]
    assert 1 not in model.predict(X)


def test_the_validation_split_is_stratified_and_spares_a_lone_row():
    labels = np.repeat([0, 1, 2], [50, 10, 1])
    (rows, _), (held_rows, held) = _hold_out((np.arange(61), labels), 0.2, seed=0)
    assert np.bincount(held, minlength=3).tolist() == [10, 2, 0]
    assert sorted([*rows, *held_rows]) == list(range(61))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dropout": 1}, "dropout must be a number at least 0 and below 1; got 1"),
        ({"dropout": "0.3"}, "dropout must be"),
        ({"consistency": 5}, "consistency=5 needs n_passes of at least 2"),
        ({"weight_decay": np.nan}, "weight_decay must be"),
        ({"weight_decay": 500}, "share of each weight removed"),
        ({"learning_rate": 0}, "learning_rate must be"),
        ({"batch_size": 2.5}, "batch_size must be"),
        ({"patience": 0}, "patience must be"),
        ({"validation_fraction": 1}, "validation_fraction must be"),
        ({"engine": "jax"}, "engine must be one of"),
        ({"random_state": -1}, "random_state must be"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        DropoutMLPClassifier(**settings).fit(X, y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": np.where(X > 3, np.nan, X)}, "contains NaN"),
        ({"X": np.where(X > 3, np.inf, X)}, "contains infinity"),
        ({"y": np.ones_like(y)}, "y has one class, 1"),
        ({"y": X[:, 0]}, "continuous"),
        ({"X_val": X}, "given together"),
        ({"X_val": X * np.nan, "y_val": y}, "contains NaN"),
        ({"X_val": X[:, :3], "y_val": y}, "3 features"),
        ({"X_val": X, "y_val": y.astype(str)}, "mix text and numbers"),
        ({"X": X[:2], "y": [0, 1]}, "patience=None"),
    ],
)
def test_bad_data_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        DropoutMLPClassifier().fit(**{"X": X, "y": y, **arguments})


@both_engines
@pytest.mark.parametrize(("scale", "learning_rate"), [(1, 1e20), (1e30, 0.002)])
@pytest.mark.parametrize("patience", [5, None])
def test_a_diverged_fit_raises(engine, scale, learning_rate, patience):
    model = DropoutMLPClassifier(
        engine=engine, learning_rate=learning_rate, patience=patience, random_state=0
    )
    with pytest.raises(FloatingPointError, match="diverged in epoch"):
        model.fit(X * scale, y)


@pytest.mark.parametrize("bootstrap", [False, True])
def test_averaging_is_the_mean_of_distinct_members(bootstrap):
    network = DropoutMLPClassifier(random_state=7)
    ensemble = AveragingClassifier(network, bootstrap=bootstrap, random_state=7).fit(X, y)
    members = np.array([member.predict_proba(X) for member in ensemble.members_])
    np.testing.assert_allclose(ensemble.predict_proba(X), members.mean(axis=0))
    assert len(np.unique(members, axis=0)) == 5
    assert (members[0] == network.fit(X, y).predict_proba(X)).all() == (not bootstrap)
