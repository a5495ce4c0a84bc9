from collections import UserDict
from itertools import combinations
from types import SimpleNamespace

import pytest
import torch
from torch.nn.functional import cross_entropy, mse_loss

from stability import dct_loss


class Replay(torch.nn.Module):
    """Returns given logits, one set per call."""

    def __init__(self, logits):
        super().__init__()
        self.passes = iter(logits)

    def forward(self, _):
        return next(self.passes)


def test_a_hand_sized_case():
    logits = torch.tensor([[[0.8, 0.2]], [[0.5, 0.5]]]).log()
    loss = dct_loss(Replay(logits), None, torch.tensor([0]), n_passes=2, lam=10)
    assert loss.item() == pytest.approx((0.22314 + 0.69315) / 2 + 10 * 0.09, abs=1e-5)


@pytest.mark.parametrize("n_passes", [2, 3, 5])
def test_value_and_gradient_match_the_sum_over_pairs(n_passes):
    torch.manual_seed(0)
    logits, y = torch.randn(n_passes, 6, 4, requires_grad=True), torch.randint(4, (6,))
    ours = dct_loss(Replay(logits), None, y, n_passes=n_passes, lam=3)
    pairs = [mse_loss(a.softmax(1), b.softmax(1)) for a, b in combinations(logits, 2)]
    expected = sum(cross_entropy(z, y) for z in logits) / n_passes + 3 * sum(pairs) / len(pairs)
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in (ours, expected)))

    doubled = dct_loss(Replay(logits.repeat(1, 2, 1)), None, y.repeat(2), n_passes=n_passes, lam=3)
    torch.testing.assert_close(doubled, ours)


def test_it_stays_on_the_modules_device_and_takes_per_pixel_logits():
    model = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Conv2d(1, 3, 1)).to("meta")
    x = torch.empty(2, 1, 4, 4, device="meta")
    loss = dct_loss(model, x, torch.empty(2, 4, 4, dtype=torch.long, device="meta"))
    assert (loss.device.type, loss.shape) == ("meta", ())


@pytest.mark.parametrize(
    ("n_outputs", "keywords", "message"),
    [
        (2, {"n_passes": 1}, "needs n_passes of at least 2"),
        (2, {"n_passes": 0, "lam": 0}, "n_passes must be"),
        (2, {"lam": -1}, "lam must be"),
    ],
)
def test_bad_input_is_named(n_outputs, keywords, message):
    with pytest.raises(ValueError, match=message):
        dct_loss(torch.nn.Linear(3, n_outputs), torch.ones(4, 3), torch.zeros(4).long(), **keywords)


def value_and_gradient(model, x, y, rows=slice(None)):
    """Draw the same masks whichever rows are kept."""
    torch.manual_seed(0)
    model.zero_grad()
    loss = dct_loss(lambda batch: model(batch)[rows], x, y[rows], lam=5)
    loss.backward()
    return torch.cat([loss.detach()[None], model[-1].weight.grad.ravel()])


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_ignored_positions_change_neither_loss_nor_gradient(n_outputs):
    model = torch.nn.Sequential(torch.nn.Dropout(0.5), torch.nn.Linear(4, n_outputs))
    x, y = torch.randn(6, 4), torch.tensor([0, -100, 1, 1, -100, 0])
    expected = value_and_gradient(model, x, y, y != -100)
    torch.testing.assert_close(value_and_gradient(model, x, y), expected)
    if n_outputs == 1:
        torch.testing.assert_close(value_and_gradient(model, x, y.float()[:, None]), expected)


@pytest.mark.parametrize("shape", [(6,), (6, 1)])
@pytest.mark.parametrize("dtype", [torch.long, torch.float])
def test_one_logit_takes_the_binary_form(shape, dtype):
    logits, y = torch.randn(3, 6), torch.tensor([0, 1, 1, 0, 1, 0])
    passes = iter(logits.reshape(3, *shape))
    found = dct_loss(lambda _: next(passes), None, y.to(dtype).reshape(shape), n_passes=3, lam=2)
    entropy = torch.nn.functional.binary_cross_entropy_with_logits(logits, y.float().expand(3, 6))
    p = logits.sigmoid()
    torch.testing.assert_close(found, entropy + 2 * (p - p.roll(1, 0)).square().mean())


@pytest.mark.parametrize("positions", [(4,), (4, 3)])
def test_a_mapping_is_passed_as_keywords_and_an_output_is_read_by_its_logits(positions):
    logits, y = torch.randn(2, *positions, 3), torch.randint(3, positions)
    passes = iter(logits)

    def model(*, input_ids, attention_mask):
        return SimpleNamespace(logits=next(passes))

    found = dct_loss(model, UserDict(input_ids=1, attention_mask=1), y, n_passes=2, lam=2)
    first, second = logits.reshape(2, -1, 3)
    entropy = (cross_entropy(first, y.ravel()) + cross_entropy(second, y.ravel())) / 2
    torch.testing.assert_close(found, entropy + 2 * mse_loss(first.softmax(1), second.softmax(1)))
    with pytest.raises(TypeError, match="needs a classification head"):
        dct_loss(lambda _: SimpleNamespace(last_hidden_state=logits), None, y)
