"""A fitted network's logits with dropout left on. Importing this loads numba."""

import numpy as np

from stability.models.engines.fused import Network
from stability.models.engines.training import Layers


def sample_logits(
    layers: Layers, X: np.ndarray, dropout: float, n_masks: int, seed: int
) -> np.ndarray:
    """Return logits under independent dropout masks, as masks × rows × classes."""
    X = np.array(X, dtype=np.float32, order="C")
    if X.ndim != 2 or X.shape[1] != len(layers[0][0]):
        raise ValueError(f"X has shape {X.shape}; the network takes {len(layers[0][0])} features.")
    network = Network(layers, scratch_rows=32)
    mask_seeds = np.random.default_rng(seed).integers(2**63, size=n_masks)
    return np.stack([network.logits(X, float(dropout), mask_seed) for mask_seed in mask_seeds])
