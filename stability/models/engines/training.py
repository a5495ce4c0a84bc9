"""What the engines share: the training parameters, and when to stop."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

#: Features as float32 and labels as class indices.
Rows = tuple[np.ndarray, np.ndarray]
#: Each layer's weights (inputs × outputs) and biases.
Layers = list[tuple[np.ndarray, np.ndarray]]

MIN_IMPROVEMENT = 1e-4


class Recipe(NamedTuple):
    """The training parameters of `DropoutMLPClassifier`, already checked."""

    hidden_size: int
    dropout: float
    weight_decay: float
    consistency: float
    n_passes: int
    learning_rate: float
    batch_size: int
    max_epochs: int
    patience: int | None


@dataclass
class EarlyStopping:
    """Tracks the validation loss, and says when it has stalled for ``patience`` epochs."""

    patience: int | None
    best_loss: float = math.inf
    stalled_epochs: int = 0

    def improved(self, loss: float) -> bool:
        """Record an epoch's validation loss, and say whether it is the new best."""
        if loss < self.best_loss - MIN_IMPROVEMENT:
            self.best_loss, self.stalled_epochs = loss, 0
            return True
        self.stalled_epochs += 1
        return False

    @property
    def exhausted(self) -> bool:
        """Whether training should stop."""
        return self.stalled_epochs == self.patience


def require_finite(loss: float, epoch: int) -> float:
    """Return the loss, or raise if the fit has diverged."""
    if not math.isfinite(loss):
        raise FloatingPointError(
            f"Training diverged in epoch {epoch}: the loss or its gradient overflowed. "
            "Standardise the features, or lower learning_rate."
        )
    return loss
