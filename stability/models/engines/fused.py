"""The fused engine: lays a network out in memory for the kernel, and runs the epochs."""

import math
from itertools import pairwise

import numpy as np

from stability.models.engines import kernel
from stability.models.engines.simd import ROW_MULTIPLE
from stability.models.engines.training import EarlyStopping, Layers, Recipe, Rows, require_finite

CACHE_LINE = 64  # bytes; a vector load that straddles two lines costs double


def _aligned_zeros(*shape: int) -> np.ndarray:
    size = 4 * math.prod(shape)
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(np.float32).reshape(shape)


class Network:
    """A network's weights and optimiser state, as the kernel wants them.

    Hidden layers are padded with all-zero units, which get no gradient and so stay zero.
    """

    def __init__(self, layers: Layers, scratch_rows: int) -> None:
        (n_features, self.hidden_size), n_classes = layers[0][0].shape, len(layers[2][1])
        padded = ROW_MULTIPLE * math.ceil(self.hidden_size / ROW_MULTIPLE)
        self.widths = (n_features, padded, n_classes)
        size = (n_features + padded + n_classes + 2) * padded + n_classes
        self.state = _aligned_zeros(4, ROW_MULTIPLE * math.ceil(size / ROW_MULTIPLE))
        self.weights, self.gradient = self.state[:2]
        self.scratch = _aligned_zeros(3, scratch_rows, padded)
        self.n_steps = 0
        for (w, b), (w_start, b_start) in zip(self.as_layers(self.weights), layers, strict=True):
            w[:], b[:] = w_start, b_start

    def as_layers(self, flat: np.ndarray) -> Layers:
        """View the weights or their gradient layer by layer, without the padding."""
        w1, b1, w2, b2, w3, b3 = kernel.unpack(flat, kernel.Shape(*self.widths))
        h = self.hidden_size
        return [(w1[:, :h], b1[:h]), (w2[:h, :h], b2[:h]), (w3[:, :h].T, b3)]

    def train_epoch(self, rows: Rows, order: np.ndarray, recipe: Recipe, mask_seed: int) -> float:
        """Visit the rows in this order, and return the sum of the batches' losses."""
        batch_size = min(recipe.batch_size, len(order))
        loss = kernel.train_epoch(
            self.state,
            self.widths,
            self.scratch,
            *rows,
            order,
            batch_size,
            recipe.n_passes,
            recipe.dropout,
            recipe.consistency,
            recipe.learning_rate,
            recipe.weight_decay,
            mask_seed,
            self.n_steps,
        )
        self.n_steps += math.ceil(len(order) / batch_size)
        return loss

    def logits(self, X: np.ndarray, dropout: float = 0.0, mask_seed: int = 0) -> np.ndarray:
        """Return the logits of float32 rows, by default without dropout."""
        return kernel.predict_logits(self.weights, self.widths, self.scratch, X, dropout, mask_seed)


def initial_layers(widths: list[int], rng: np.random.Generator) -> Layers:
    """Draw weights and biases as ``torch.nn.Linear`` does: uniform within ±1/√inputs."""
    layers = []
    for n_in, n_out in pairwise(widths):
        values = (2 * rng.random((n_in + 1, n_out), np.float32) - 1) / math.sqrt(n_in)
        layers.append((values[:-1], values[-1]))
    return layers


def train(
    training: Rows, validation: Rows | None, n_classes: int, recipe: Recipe, seed: int
) -> tuple[Layers, int]:
    """Train a network, and return its layers and the number of epochs run."""
    n_rows, n_features = training[0].shape
    rng = np.random.default_rng(seed)
    layers = initial_layers([n_features, recipe.hidden_size, recipe.hidden_size, n_classes], rng)
    network = Network(layers, recipe.n_passes * min(recipe.batch_size, n_rows))
    mask_seed = int(rng.integers(2**63))
    stopping, best = EarlyStopping(recipe.patience), network.weights

    for epoch in range(1, recipe.max_epochs + 1):
        loss = network.train_epoch(training, rng.permutation(n_rows), recipe, mask_seed)
        require_finite(loss, epoch)
        if validation is not None:
            loss = kernel.softmax_cross_entropy(network.logits(validation[0]), validation[1])
            if stopping.improved(require_finite(loss, epoch)):
                best = network.weights.copy()
            if stopping.exhausted:
                break
    return network.as_layers(best), epoch
