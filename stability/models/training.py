"""What the estimators and engines share: checks on their inputs, and when to stop."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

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


def check_count(name: str, value: object) -> int:
    """Return a positive whole number, or raise an error that names the parameter."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name} must be a whole number, at least 1; got {value!r}.")
    return int(value)


def check_number(name: str, value: object, *, zero: bool = True, below: float = math.inf) -> float:
    """Return a number between zero and ``below``, or raise an error that names the parameter."""
    if isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool):
        number = float(value)
        if 0 < number < below or (zero and number == 0):
            return number
    lower, upper = "at least" if zero else "above", f"below {below:g}"
    raise ValueError(
        f"{name} must be a number {lower} 0 and {upper if below < math.inf else 'finite'}; "
        f"got {value!r}."
    )


def check_passes(n_passes: object, weight: object, weight_name: str) -> tuple[int, float]:
    """Check the number of passes and the consistency penalty's weight, together."""
    count, number = check_count("n_passes", n_passes), check_number(weight_name, weight)
    if number > 0 and count == 1:
        raise ValueError(
            f"{weight_name}={weight!r} needs n_passes of at least 2, because the penalty "
            "compares passes with each other; got n_passes=1."
        )
    return count, number


def as_seed(random_state: int | np.random.RandomState | None) -> int:
    """Return one integer, whatever form ``random_state`` took."""
    if isinstance(random_state, int | np.integer):
        if not 0 <= random_state < 2**32:
            raise ValueError(f"random_state must be in [0, 2**32); got {random_state}.")
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def needs_no_checks(model: Any, X: Any) -> bool:
    """Say if rows can skip scikit-learn's validation, which takes longer than most predictions."""
    return (
        type(X) is np.ndarray
        and X.dtype == np.float64
        and X.shape[1:] == (model.n_features_in_,)
        and len(X) > 0
        and not hasattr(model, "feature_names_in_")
        and bool(np.isfinite(X).all())
    )
