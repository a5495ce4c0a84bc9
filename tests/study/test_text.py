"""The fine-tuning experiment's parts, against the whole model and plain statements of each loss."""

from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from notebook_code import definitions
from torch.nn.functional import cross_entropy, kl_div, mse_loss
from transformers import BertForSequenceClassification, BertForTokenClassification

from stability import dct_loss
from study import results, wheels
from study.reports import transformer as report
from study.statistics.standard_errors import Estimate
from study.text import churn, corpora, encoder
from study.text.fine_tuning import FineTuned

MODEL = encoder.tiny()
RNG = np.random.default_rng(0)
IS_TOKEN = torch.tensor(np.arange(6) < RNG.integers(2, 7, (40, 1)))
TOKENS = {
    "input_ids": torch.tensor(RNG.integers(1, 20, (40, 6))),
    "attention_mask": IS_TOKEN.long(),
}
Y = TOKENS["input_ids"][:, 0].numpy() % 3
STATES = encoder.encode(MODEL, TOKENS).states
TOP = encoder.top_layers(MODEL)


@torch.no_grad()
def whole_model_probabilities(fitted):
    whole = encoder.tiny().eval()
    for layer, tuned in zip(whole.encoder.layer[-2:], fitted.module_.layers, strict=True):
        layer.load_state_dict(tuned.state_dict())
    output = whole(**TOKENS).last_hidden_state
    means = [text[is_token].mean(dim=0) for text, is_token in zip(output, IS_TOKEN, strict=True)]
    return fitted.module_.head(torch.stack(means)).softmax(dim=1).numpy()


def test_the_top_layers_on_cached_states_give_the_whole_models_output():
    fitted = FineTuned(TOP, learning_rate=0.02, epochs=8).fit(STATES, Y)
    np.testing.assert_allclose(
        fitted.predict_proba(STATES), whole_model_probabilities(fitted), atol=1e-5
    )
    assert fitted.score(STATES, Y) > FineTuned(TOP, learning_rate=0).fit(STATES, Y).score(STATES, Y)


def kl(p, q):
    return kl_div(q.log_softmax(1), p.softmax(1), reduction="batchmean")


@pytest.mark.parametrize(
    ("settings", "n_passes", "penalty"),
    [
        ({}, 1, lambda a, b: 0),
        ({"n_passes": 2}, 2, lambda a, b: 0),
        ({"n_passes": 2, "lam": 5}, 2, lambda a, b: 5 * mse_loss(a.softmax(1), b.softmax(1))),
        ({"alpha": 3}, 2, lambda a, b: 3 * (kl(a, b) + kl(b, a)) / 2),
    ],
)
def test_each_arms_loss(settings, n_passes, penalty):
    logits, y = torch.randn(2, 5, 3), torch.tensor([0, 1, 2, 1, 0])
    passes = iter(logits)
    found = FineTuned(TOP, **settings).loss(lambda: SimpleNamespace(logits=next(passes)), {}, y)
    entropy = sum(cross_entropy(z, y) for z in logits[:n_passes]) / n_passes
    torch.testing.assert_close(found, entropy + penalty(*logits))


def test_decay_shrinks_the_weights_or_only_their_change():
    name = "0.output.dense.weight"

    def weights(**settings):
        fitted = FineTuned(TOP, epochs=10, **settings).fit(STATES, Y)
        return fitted.module_.layers.state_dict()[name].numpy()

    pretrained = TOP.weights[name]
    shrunk = weights(learning_rate=0, decay=0.3)
    np.testing.assert_allclose(shrunk, pretrained * np.exp(-0.3), rtol=0.01)
    assert (weights(learning_rate=0, decay=3, toward_pretrained=True) == pretrained).all()
    free, pulled = (weights(decay=decay, toward_pretrained=True) - pretrained for decay in (0, 10))
    assert abs(pulled).mean() < abs(free).mean() / 2


@pytest.mark.parametrize("kind", [BertForSequenceClassification, BertForTokenClassification])
def test_dct_loss_takes_a_hugging_face_model_as_it_is(kind):
    model = kind(MODEL.config).train()
    by_token = torch.where(IS_TOKEN, TOKENS["input_ids"] % 2, -100)
    y = by_token if kind is BertForTokenClassification else by_token[:, 0]
    torch.manual_seed(0)
    found = dct_loss(model, TOKENS, y, n_passes=2, lam=7)
    torch.manual_seed(0)
    first, second = (model(**TOKENS, labels=y) for _ in range(2))
    spread = mse_loss(first.logits[y >= 0].softmax(1), second.logits[y >= 0].softmax(1))
    torch.testing.assert_close(found, (first.loss + second.loss) / 2 + 7 * spread)


def test_churn_counts_every_pair_and_the_jackknife_of_a_mean_is_its_standard_error():
    labels = RNG.integers(3, size=(4, 2, 30))
    pairs = list(combinations(product(range(4), range(2)), 2))
    across = [np.mean(labels[a] != labels[b]) for a, b in pairs if a[0] != b[0]]
    within = [np.mean(labels[a] != labels[b]) for a, b in pairs if a[0] == b[0]]
    assert churn.between_retrains(labels) == pytest.approx(np.mean(across))
    assert churn.between_seeds(labels) == pytest.approx(np.mean(within))
    assert churn.samples_part(labels) == pytest.approx(np.mean(across) - np.mean(within))
    changes = 100 * (labels - labels[::-1] ** 2).mean(axis=(1, 2))
    found = churn.jackknife(np.mean, labels, less=labels[::-1] ** 2)
    assert found == pytest.approx((changes.mean(), changes.std(ddof=1) / 2))


def test_a_change_in_churn_has_an_error_from_the_test_texts_too():
    plain = np.array([[[0, 0, 0, 0]], [[1, 1, 0, 0]], [[1, 1, 1, 1]]])
    remedy = np.array([[[0, 0, 0, 0]], [[0, 0, 0, 0]]])  # paired with the first two samples
    changes = [-100, -100, 0, 0]
    assert churn.change_by_text(remedy, plain) == pytest.approx((-50, np.std(changes, ddof=1) / 2))


def test_class_shares_force_the_churn_that_is_left_when_rows_are_matched_best():
    labels = RNG.integers(2, size=(4, 2, 30))
    forced = churn.forced_by_class_shares(labels)
    assert forced == pytest.approx(churn.between_retrains(np.sort(labels)))
    assert churn.forced_by_class_shares(np.array([[[0, 1, 2, 2]], [[2, 0, 0, 1]]])) == 0.25


def test_only_a_remedy_that_calms_the_sample_too_goes_beyond_the_forecast():
    rng = np.random.default_rng(0)
    shared, sample, seed = (rng.normal(size=(*shape, 20_000)) for shape in [(1, 1), (4, 1), (4, 2)])
    plain = shared + sample + seed > 0
    assert abs(churn.beyond_calming(shared + sample + seed / 3 > 0, plain)) < 0.01
    assert churn.beyond_calming(shared + sample / 2 + seed / 3 > 0, plain) < -0.05


def test_a_consistency_loss_must_beat_each_cheap_rival_that_wins(tmp_path):
    def arm(name, change, accuracy, lead=0):
        values = {"d_churn": change, "d_accuracy": accuracy, "churn_vs_more dropout": lead}
        values["beyond_calming"] = change / 2
        return "reviews", name, {key: Estimate(value, 0.4) for key, value in values.items()}

    arms = [arm("more dropout", -1, -0.4), arm("weight decay", -9, -0.6), arm("two seeds", -0.7, 1)]
    arms += [arm("DCT", -2, 0, lead=-1), arm("R-Drop", -1.5, 0, lead=-0.5)]
    results.save(tmp_path, "run", {"statistics.csv": results.tidy(arms)}, official=False)
    run = results.Results("run", tmp_path, official=False)
    assert report.winners(run, "reviews") == ["more dropout", "DCT", "R-Drop"]
    assert report.worth_their_cost(run, "reviews") == ["DCT"]
    assert report.doing_more(run, "reviews") == ["DCT"]


def test_a_missing_model_or_corpus_says_how_to_get_it(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="With a network, run: hf download"):
        encoder.pretrained(str(tmp_path))
    monkeypatch.setattr(wheels, "SCRATCH", tmp_path)
    with pytest.raises(FileNotFoundError, match="Run: make wheels"):
        corpora.load("reviews")


@pytest.mark.parametrize("shares", [[0.3, 0.7], [0.5, 0.3, 0.2]])
def test_a_shift_matches_the_mean_probabilities_or_the_labels_shares(shares):
    notebook = definitions("notebooks/transformer.ipynb")
    logits = np.random.default_rng(0).normal(size=(600, len(shares)))
    for_means, for_labels = (
        logits + notebook.matching_shift(logits, np.array(shares), temperature)
        for temperature in notebook.TEMPERATURES.values()
    )
    probabilities = torch.tensor(for_means).softmax(dim=1)
    assert probabilities.mean(dim=0).tolist() == pytest.approx(shares, abs=1e-4)
    assert np.bincount(for_labels.argmax(axis=1)) / 600 == pytest.approx(shares, abs=0.005)
