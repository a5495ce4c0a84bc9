"""Fine-tuning an encoder's top layers on the cached output of the rest, as an estimator."""

from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch.nn.functional import cross_entropy
from transformers import BertConfig
from transformers.models.bert.modeling_bert import BertLayer

from stability.models.loss import dct_loss
from study.text.encoder import BATCH, N_TUNED_LAYERS, TopLayers

TRAINING_BATCH = 16
#: The learning rate rises over this share of the steps, and then falls in a straight line.
WARM_UP = 0.1


class Top(torch.nn.Module):
    """The tuned layers, a mean over tokens, and a linear head."""

    def __init__(self, pretrained: TopLayers, n_classes: int, dropout: float) -> None:
        super().__init__()
        rates = {"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
        config = BertConfig(**pretrained.config | rates | {"attn_implementation": "eager"})
        self.layers: Any = torch.nn.ModuleList(BertLayer(config) for _ in range(N_TUNED_LAYERS))
        self.layers.load_state_dict({k: torch.tensor(v) for k, v in pretrained.weights.items()})
        self.dropout = torch.nn.Dropout(dropout)
        self.head = torch.nn.Linear(config.hidden_size, n_classes)

    def forward(self, states: torch.Tensor, is_token: torch.Tensor) -> SimpleNamespace:
        """Return the logits, as a Hugging Face classifier does."""
        penalty = torch.where(is_token, 0, torch.finfo(states.dtype).min)[:, None, None]
        for layer in self.layers:
            attended, _ = layer.attention(states, penalty)
            states = torch.zeros_like(attended)
            states[is_token] = layer.feed_forward_chunk(attended[is_token])  # padding is skipped
        pooled = states.sum(dim=1) / is_token.sum(dim=1, keepdim=True)
        return SimpleNamespace(logits=self.head(self.dropout(pooled)))


def as_batch(states: np.ndarray) -> dict[str, torch.Tensor]:
    """Turn cached states into `Top`'s keywords, with no more padding than they need."""
    is_token = ~np.isnan(states[..., 0])
    length = is_token.sum(axis=1).max()
    return {
        "states": torch.tensor(states[:, :length]).nan_to_num(),
        "is_token": torch.tensor(is_token[:, :length]),
    }


def r_drop_loss(model: Any, batch: dict[str, Any], y: torch.Tensor, alpha: float) -> torch.Tensor:
    """Return two passes' mean cross-entropy, plus alpha times the mean of their two KLs."""
    first = model(**batch).logits.log_softmax(dim=1)
    second = model(**batch).logits.log_softmax(dim=1)
    both_ways = ((first.exp() - second.exp()) * (first - second)).sum(dim=1).mean()
    return (cross_entropy(first, y) + cross_entropy(second, y) + alpha * both_ways) / 2


class FineTuned(ClassifierMixin, BaseEstimator):
    """A classifier of cached states, trained by Adam.

    ``lam`` weighs DCT's penalty over ``n_passes``, and ``alpha`` R-Drop's. ``decay`` is decoupled
    weight decay of the layers' matrices, summed over all the steps: without gradients they would
    shrink by about exp(−decay). With ``toward_pretrained`` it shrinks their change instead.
    """

    def __init__(
        self,
        pretrained: TopLayers,
        *,
        learning_rate: float = 3e-4,
        epochs: int = 4,
        dropout: float = 0.1,
        decay: float = 0,
        toward_pretrained: bool = False,
        n_passes: int = 1,
        lam: float = 0,
        alpha: float = 0,
        random_state: int = 0,
    ) -> None:
        self.pretrained = pretrained
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.dropout = dropout
        self.decay = decay
        self.toward_pretrained = toward_pretrained
        self.n_passes = n_passes
        self.lam = lam
        self.alpha = alpha
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Train on texts × tokens × width. Every arm with one seed gets one head and one order."""
        self.classes_, positions = np.unique(y, return_inverse=True)
        torch.manual_seed(self.random_state)
        self.module_ = Top(self.pretrained, len(self.classes_), self.dropout).train()
        batches = self._batches(len(y))
        pace = _pace(len(batches))
        matrices = [weights for weights in self.module_.layers.parameters() if weights.ndim == 2]
        targets = [self.toward_pretrained * weights.detach() for weights in matrices]
        optimizer = torch.optim.Adam(self.module_.parameters(), fused=True)
        for rows, share in zip(batches, pace, strict=True):
            optimizer.zero_grad()
            self.loss(self.module_, as_batch(X[rows]), torch.tensor(positions[rows])).backward()
            if self.decay:
                for weights, target in zip(matrices, targets, strict=True):
                    weights.data.lerp_(target, self.decay * share / pace.sum())
            optimizer.param_groups[0]["lr"] = self.learning_rate * share
            optimizer.step()
        self.module_.eval()
        return self

    def loss(self, model: Any, batch: dict[str, Any], y: torch.Tensor) -> torch.Tensor:
        """Return this arm's loss for one batch."""
        if self.alpha:
            return r_drop_loss(model, batch, y, self.alpha)
        return dct_loss(model, batch, y, n_passes=self.n_passes, lam=self.lam)

    @torch.no_grad()
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return texts × classes."""
        probabilities = np.empty((len(X), len(self.classes_)))
        by_length = np.argsort(np.isnan(X[..., 0]).sum(axis=1), kind="stable")
        for start in range(0, len(X), BATCH):
            rows = by_length[start : start + BATCH]
            probabilities[rows] = self.module_(**as_batch(X[rows])).logits.softmax(dim=1).numpy()
        return probabilities

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the likeliest classes."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _batches(self, n_texts: int) -> list[np.ndarray]:
        rng = np.random.default_rng(self.random_state)
        cuts = np.arange(TRAINING_BATCH, n_texts, TRAINING_BATCH)
        epochs = (np.split(rng.permutation(n_texts), cuts) for _ in range(self.epochs))
        return [rows for epoch in epochs for rows in epoch]


def _pace(n_steps: int) -> np.ndarray:
    """Return each step's share of the peak learning rate."""
    progress = (np.arange(n_steps) + 0.5) / n_steps
    return np.minimum(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
