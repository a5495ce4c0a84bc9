"""The fused kernel against torch autograd and AdamW."""

from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torch.nn.functional import cross_entropy, mse_loss

from stability.models.engines import fused, kernel, simd
from stability.models.engines.training import Recipe
from study.learners.masked_logits import sample_logits

MASK_SEED = 12345


def recipe(**changes):
    return Recipe(64, 0.3, 0.0, 0.0, 1, 0.002, 32, 100, None)._replace(**changes)


def mask(shape, rate=0.3, seed=MASK_SEED, step=1, n_pass=0, layer=0):
    """The kernel's scaled mask, read off by dropping out a matrix of ones."""
    out = np.empty(shape, np.float32)
    key = np.uint64(kernel.mask_key(seed, step, n_pass, layer))
    kernel.relu_dropout(out, np.ones(shape, np.float32), rate, key)
    return out


def problem(n_rows, n_classes, hidden_size, n_features=7):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features)).astype(np.float32)
    layers = fused.initial_layers([n_features, hidden_size, hidden_size, n_classes], rng)
    # Larger output weights make the passes differ, so the penalty is a real part of the loss.
    layers[2] = (8 * layers[2][0], layers[2][1])
    return X, rng.integers(n_classes, size=n_rows), layers


def loss_by_definition(parameters, x, y, settings, step, padded_width):
    w1, b1, w2, b2, w3, b3 = parameters
    passes = []
    for p in range(settings.n_passes):
        m1, m2 = (
            torch.tensor(mask((len(x), padded_width), settings.dropout, MASK_SEED, step, p, layer))
            for layer in (0, 1)
        )
        hidden = (x @ w1 + b1).relu() * m1[:, : len(b1)]
        passes.append(((hidden @ w2 + b2).relu() * m2[:, : len(b1)]) @ w3 + b3)
    loss = sum(cross_entropy(z, y) for z in passes) / len(passes)
    pairs = [mse_loss(a.softmax(1), b.softmax(1)) for a, b in combinations(passes, 2)]
    return loss + settings.consistency * sum(pairs) / max(len(pairs), 1)


def flatten(layers):
    return [array for layer in layers for array in layer]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("n_passes", "consistency"), [(1, 0.0), (2, 5.0), (5, 5.0), (5, 0.0)])
@pytest.mark.parametrize(("hidden_size", "weight_decay"), [(64, 0.0), (64, 30.0), (70, 10.0)])
def test_steps_match_torch(n_classes, n_passes, consistency, hidden_size, weight_decay):
    settings = recipe(n_passes=n_passes, consistency=consistency, weight_decay=weight_decay)
    X, y, layers = problem(77, n_classes, hidden_size)  # batches of 32, 32 and 13
    stepwise, whole = (fused.Network(layers, 32 * n_passes) for _ in range(2))
    parameters = [torch.tensor(a, dtype=torch.float64, requires_grad=True) for a in flatten(layers)]
    optimiser = torch.optim.AdamW(parameters, lr=0.002, weight_decay=weight_decay)

    for epoch in range(2):
        order = np.random.default_rng(epoch).permutation(len(y))
        for batch in np.split(order, [32, 64]):
            loss = stepwise.train_epoch((X, y), batch, settings, MASK_SEED)
            x_batch, y_batch = torch.tensor(X[batch]).double(), torch.tensor(y[batch])
            expected = loss_by_definition(
                parameters, x_batch, y_batch, settings, stepwise.n_steps, stepwise.widths[1]
            )
            optimiser.zero_grad()
            expected.backward()
            optimiser.step()
            assert loss == pytest.approx(expected.item(), rel=1e-5)
            gradients = flatten(stepwise.as_layers(stepwise.gradient))
            for ours, theirs in zip(gradients, parameters, strict=True):
                np.testing.assert_allclose(ours, theirs.grad, atol=2e-6)
        whole.train_epoch((X, y), order, settings, MASK_SEED)

    np.testing.assert_array_equal(whole.weights, stepwise.weights)
    for ours, theirs in zip(flatten(whole.as_layers(whole.weights)), parameters, strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), atol=1e-5)  # one step is 2e-3


@given(
    st.integers(1, 9), st.integers(2, 5), st.integers(2, 5), st.floats(0, 20), st.integers(0, 99)
)
def test_duplicating_a_batch_leaves_the_loss_unchanged(n_rows, n_passes, n_classes, lam, seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(scale=3, size=(n_passes, n_rows, n_classes)).astype(np.float32)
    y = rng.integers(n_classes, size=n_rows)
    once = kernel.loss_backward(z.reshape(-1, n_classes).copy(), y, lam)
    twice = kernel.loss_backward(np.tile(z, (1, 2, 1)).reshape(-1, n_classes), np.tile(y, 2), lam)
    assert twice == pytest.approx(once, rel=1e-5)


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.7])
def test_every_unit_is_dropped_at_the_rate_and_rescaled(rate):
    masks = np.array([mask((32, 64), rate, step=step) for step in range(1000)])
    assert set(np.unique(masks)) == {0, np.float32(1 / (1 - rate))}
    z = ((masks == 0).mean(axis=0) - rate) / np.sqrt(rate * (1 - rate) / len(masks))
    assert abs(z.mean()) < 4 / np.sqrt(z.size)
    assert z.std() == pytest.approx(1, abs=4 / np.sqrt(2 * z.size))


def test_a_rate_of_zero_drops_nothing():
    assert (mask((500, 64), 0.0) == 1).all()


@pytest.mark.parametrize("coordinate", ["seed", "step", "n_pass", "layer"])
def test_masks_are_independent_along_each_coordinate(coordinate):
    first, second = (mask((8000, 64), **{coordinate: value}).ravel() for value in (0, 1))
    assert abs(np.corrcoef(first, second)[0, 1]) < 4 / np.sqrt(first.size)


def test_all_pairs_of_units_in_a_batch_are_uncorrelated():
    masks = np.array([mask((8, 64), step=step).ravel() for step in range(4000)])
    z = np.corrcoef(masks.T)[np.triu_indices(masks.shape[1], 1)] * np.sqrt(len(masks))
    assert np.abs(z).max() < stats.norm.isf(1e-3 / (2 * len(z)))
    assert z.std() == pytest.approx(1, abs=4 / np.sqrt(2 * len(z)))


@given(st.integers(1, 11), st.integers(1, 70), st.sampled_from([64, 128]), st.booleans())
def test_matmul_matches_numpy(n_rows, n_inner, n_columns, transposed):
    rng = np.random.default_rng(0)
    a, b, bias = (
        rng.normal(size=shape).astype(np.float32)
        for shape in [(n_rows, n_inner), (n_inner, n_columns), n_columns]
    )
    out = np.zeros((n_rows + 1, n_columns), np.float32)
    simd.matmul(out[:-1], np.asfortranarray(a) if transposed else a, b, bias)
    np.testing.assert_allclose(out[:-1], a @ b + bias, atol=1e-4)
    assert not out[-1].any()


def test_training_leaves_denormals_working_for_the_caller():
    X, y, layers = problem(40, 2, 64)
    network = fused.Network(layers, 32)
    network.train_epoch((X, y), np.arange(40), recipe(), MASK_SEED)
    network.logits(X)
    assert (np.float32(1e-38) / np.float32(100)).view(np.uint32) != 0


def test_initial_weights_are_distributed_as_torch_draws_them():
    torch.manual_seed(0)
    theirs = torch.nn.Linear(20, 2000)
    weights, biases = fused.initial_layers([20, 2000], np.random.default_rng(0))[0]
    assert stats.ks_2samp(weights.ravel(), theirs.weight.detach().ravel()).pvalue > 1e-3
    assert stats.ks_2samp(biases, theirs.bias.detach()).pvalue > 1e-3


def test_sampled_logits_have_the_spread_that_torch_dropout_gives():
    X, _, layers = problem(3, 2, 64)
    n_masks = 20_000
    ours = sample_logits(layers, X, 0.3, n_masks, seed=0)
    torch.manual_seed(0)
    w1, b1, w2, b2, w3, b3 = map(torch.tensor, flatten(layers))
    drop = torch.nn.Dropout(0.3)
    hidden = drop((torch.tensor(X).expand(n_masks, -1, -1) @ w1 + b1).relu())
    theirs = (drop((hidden @ w2 + b2).relu()) @ w3 + b3).numpy()
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 1e-3 / 6
