import numpy as np
import pytest
import torch
from notebook_code import definitions
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import binary_cross_entropy_with_logits

from stability import dct_loss
from stability.models.engines import kernel
from study import linear_simulation as simulation
from study.learners import dropout_logistic as linear
from study.learners.dropout_logistic import DropoutLogistic

X, y = simulation.population("top").draw(120, np.random.default_rng(0))
THETA = np.random.default_rng(1).normal(size=31)


def penalty_and_loss(theta, q, lam, rows=slice(None)):
    x = torch.tensor(X[rows])
    logit = x @ theta[:-1] + theta[-1]
    v, s, c = logit.sigmoid() * (-logit).sigmoid(), ((x * theta[:-1]) ** 2).sum(1), q / (1 - q)
    penalty = c / 2 * (v * s).mean() + 2 * lam * c * (v**2 * s).mean()
    return penalty, penalty + binary_cross_entropy_with_logits(
        logit, torch.tensor(y[rows]).double()
    )


@pytest.mark.parametrize(("q", "lam"), [(0, 0), (0.3, 0), (0.3, 5), (0.9, 50)])
def test_the_objective_and_its_gradient_match_autograd(q, lam):
    theta = torch.tensor(THETA, requires_grad=True)
    _, expected = penalty_and_loss(theta, q, lam)
    value, gradient = linear.objective(THETA, X, y, q, lam)
    assert value == pytest.approx(expected.item())
    np.testing.assert_allclose(gradient, torch.autograd.grad(expected, theta)[0], atol=1e-10)


def test_no_dropout_is_plain_logistic_regression():
    peer = LogisticRegression(C=np.inf, tol=1e-10, max_iter=1000).fit(X[:, :5], y)
    ours = DropoutLogistic(dropout=0).fit(X[:, :5], y)
    np.testing.assert_allclose(
        ours.predict_proba(X[:, :5]), peer.predict_proba(X[:, :5]), atol=1e-5
    )
    np.testing.assert_array_equal(ours.predict(X[:, :5]), peer.predict(X[:, :5]))


def test_the_equivalent_rates_match_the_penalty_or_its_slope():
    def value_and_slope(q, lam):
        scale = torch.ones((), dtype=torch.float64, requires_grad=True)
        theta = torch.cat([scale * torch.tensor(THETA[:-1]), torch.tensor(THETA[-1:])])
        penalty, _ = penalty_and_loss(theta, q, lam)
        return {"value": penalty.item(), "gradient": torch.autograd.grad(penalty, scale)[0].item()}

    for match, expected in value_and_slope(0.3, 5).items():
        rate = linear.equivalent_dropout(THETA, X, 0.3, 5, match=match)
        assert value_and_slope(rate, 0)[match] == pytest.approx(expected)


def test_the_sandwich_matches_one_built_by_autograd():
    theta = DropoutLogistic(consistency=5).fit(X, y).theta_
    at = torch.tensor(theta)
    H = torch.autograd.functional.hessian(lambda t: penalty_and_loss(t, 0.3, 5)[1], at).numpy()
    scores = np.array(
        [
            torch.func.grad(lambda t, i=i: penalty_and_loss(t, 0.3, 5, [i])[1])(at).numpy()
            for i in range(len(y))
        ]
    )
    influence = np.linalg.solve(H, scores.T)
    expected = influence @ influence.T / len(y) ** 2
    page = definitions("book/covariances.md")
    np.testing.assert_allclose(page.sample_covariance(theta, X, y, 0.3, 5), expected, atol=1e-7)


@pytest.mark.parametrize(("n_passes", "lam"), [(1, 0), (2, 5), (5, 15)])
def test_sampled_masks_match_torch_given_the_same_masks(n_passes, lam):
    theta = torch.zeros(31, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.Adam([theta], lr=0.05)
    for step in range(1, 11):
        masks = np.empty((n_passes, 30, len(y)), np.float32)
        for p, mask in enumerate(masks):
            key = np.uint64(kernel.mask_key(7, step, p, 0))
            kernel.relu_dropout(mask, np.ones_like(mask), 0.3, key)

        def model(x, remaining=iter(masks)):  # noqa: B008
            margin = (x * torch.tensor(next(remaining).T)) @ theta[:-1] + theta[-1]
            return torch.stack([0 * margin, margin], dim=1)

        optimiser.zero_grad()
        dct_loss(model, torch.tensor(X), torch.tensor(y), n_passes=n_passes, lam=lam).backward()
        optimiser.step()
    ours = DropoutLogistic(n_passes=n_passes, consistency=lam, n_steps=10, random_state=7).fit(X, y)
    np.testing.assert_allclose(ours.theta_, theta.detach(), atol=1e-4)


@pytest.mark.parametrize("signal", ["top", "bottom"])
def test_the_population_has_the_stated_spectrum_and_bayes_accuracy(signal):
    population = simulation.population(signal)
    values, vectors = np.linalg.eigh(population.covariance)
    np.testing.assert_allclose(values, 1 / np.arange(30, 0, -1))
    carrying = np.flatnonzero(np.abs(population.beta @ vectors) > 1e-6)
    assert carrying.tolist() == list(range(25, 30) if signal == "top" else range(5))
    rows, labels = population.draw(200_000, np.random.default_rng(0))
    accuracy = np.mean((expit(rows @ population.beta) > 0.5) == labels)
    assert accuracy == pytest.approx(0.8, abs=4 * np.sqrt(0.8 * 0.2 / len(labels)))


def test_a_trial_is_drawn_from_the_originals_seed():
    rows, _, plan = simulation.simulate("top n=100", n_trials=3)
    rng = np.random.default_rng(20_101)
    for part in (plan[4].train, plan[5].train, plan[5].test):
        np.testing.assert_array_equal(
            rows[part], simulation.population("top").draw(len(part), rng)[0]
        )
