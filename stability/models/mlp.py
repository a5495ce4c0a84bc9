"""The dropout network as a scikit-learn classifier."""

import math
from importlib import import_module
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from stability.checks.arguments import check_count, check_number, check_passes, seed_from
from stability.checks.labels import require_two
from stability.checks.misreadings import require_one_spelling
from stability.checks.tables import needs_no_checks
from stability.kinds import Column, Table
from stability.models.engines.training import Recipe, Rows

#: Each engine's module, which is imported only when it is used.
ENGINES = {"fused": "stability.models.engines.fused", "torch": "stability.models.engines.twin"}


class DropoutMLPClassifier(ClassifierMixin, BaseEstimator):
    """A network with two hidden layers, trained with dropout and, optionally, a consistency loss.

    Each hidden layer is followed by ReLU and dropout. Training minimises `dct_loss` with AdamW,
    in single precision. Features are used as given, so standardise them first.

    Read more in :doc:`the MLP experiment </mlp>`.

    Parameters
    ----------
    hidden_size : int, default=64
        Units in each hidden layer.
    dropout : float, default=0.3
        The chance that a hidden unit is dropped, in [0, 1).
    weight_decay : float, default=0.0
        AdamW's decay, on every parameter. Each step shrinks them by the share
        ``learning_rate * weight_decay``, so values from 1 to 10 are the ones that matter.
    consistency : float, default=0.0
        λ, the weight of the penalty on disagreement between passes. Needs ``n_passes >= 2``.
    n_passes : int, default=1
        Forward passes per batch, each with its own masks.
    learning_rate : float, default=0.002
        AdamW's step size.
    batch_size : int, default=32
        Rows per step. Rows are reshuffled each epoch, and the last batch may be short.
    max_epochs : int, default=100
        The most epochs to run.
    patience : int or None, default=5
        Stop after this many epochs in which validation cross-entropy fails to beat its best by
        1e-4, and restore the best weights. None trains on all rows for ``max_epochs``.
    validation_fraction : float, default=0.2
        The share of each class held out for early stopping, unless `fit` is given ``X_val``.
    engine : {"fused", "torch"}, default="fused"
        A compiled kernel, or a plain torch loop. They do the same computation on different
        random numbers. The kernel compiles on first use, which takes some seconds, once.
    random_state : int, RandomState or None, default=None
        Seeds the initial weights, the batches, the masks and the validation split.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.
    coefs_ : list of ndarray
        Each layer's weights, as inputs × outputs.
    intercepts_ : list of ndarray
        Each layer's biases.
    n_epochs_ : int
        Epochs run, counting those after the best one.
    n_features_in_ : int
        The number of features seen by `fit`.
    feature_names_in_ : ndarray
        Their names, if ``X`` had any.

    See Also
    --------
    dct_loss : The same loss, for any torch module.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.preprocessing import scale
    >>> from stability import DropoutMLPClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = DropoutMLPClassifier(consistency=5, n_passes=5, random_state=0).fit(scale(X), y)
    >>> model.predict(scale(X)[[0, -50]])
    array([0, 2])
    """

    def __init__(
        self,
        *,
        hidden_size: int = 64,
        dropout: float = 0.3,
        weight_decay: float = 0.0,
        consistency: float = 0.0,
        n_passes: int = 1,
        learning_rate: float = 0.002,
        batch_size: int = 32,
        max_epochs: int = 100,
        patience: int | None = 5,
        validation_fraction: float = 0.2,
        engine: str = "fused",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.hidden_size = hidden_size
        self.dropout = dropout
        self.weight_decay = weight_decay
        self.consistency = consistency
        self.n_passes = n_passes
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.engine = engine
        self.random_state = random_state

    def fit(
        self,
        X: Table,
        y: Column,
        *,
        X_val: Table | None = None,
        y_val: Column | None = None,
    ) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Finite, dense features.
        y : array-like of shape (n_rows,)
            Labels of any type, from at least two classes.
        X_val, y_val : array-like, optional
            Rows for early stopping. With them, all of ``X`` is trained on. A class that only
            ``y_val`` has still gets a column.

        Returns
        -------
        self
            The fitted classifier.

        Raises
        ------
        FloatingPointError
            If training diverges.
        """
        recipe = self._recipe()
        seed = seed_from(self.random_state)
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        if X_val is not None and recipe.patience is None:
            raise ValueError("X_val serves early stopping, which patience=None turns off.")

        features, labels = self._checked_rows(X, y, reset=True)
        classes = np.unique(labels)
        require_two(classes)

        validation = None
        if X_val is not None:
            val_features, val_labels = self._checked_rows(X_val, y_val, reset=False)
            if not set(val_labels.tolist()) <= set(classes.tolist()):
                require_one_spelling({"y_val": val_labels, "y": labels})
            classes = np.union1d(classes, val_labels)
            validation = val_features, np.searchsorted(classes, val_labels)
        training = features, np.searchsorted(classes, labels)
        if validation is None and recipe.patience is not None:
            training, validation = _hold_out(training, self.validation_fraction, seed)

        engine = import_module(ENGINES[self.engine])
        layers, self.n_epochs_ = engine.train(training, validation, len(classes), recipe, seed)
        self.coefs_ = [weights.copy() for weights, _ in layers]
        self.intercepts_ = [biases.copy() for _, biases in layers]
        self.classes_ = classes
        return self

    def predict_proba(self, X: Table) -> np.ndarray:
        """Return each class's probability, as rows × classes, with dropout off."""
        check_is_fitted(self, "coefs_")
        values: Any = X
        if not needs_no_checks(self, X):
            values = validate_data(self, X, dtype=np.float64, reset=False)
        for hidden_layer in (0, 1):
            values = values @ self.coefs_[hidden_layer]
            values += self.intercepts_[hidden_layer]
            np.maximum(values, 0, out=values)  # ReLU
        logits = values @ self.coefs_[2] + self.intercepts_[2]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, X: Table) -> np.ndarray:
        """Return the most probable label for each row."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def _checked_rows(self, X: Table, y: Any, *, reset: bool) -> Rows:
        X, y = validate_data(self, X, y, dtype=np.float32, order="C", reset=reset)
        if y.dtype.kind not in "biu":  # whole numbers are always classes, and the check is slow
            check_classification_targets(y)
        # A read-only array would make numba compile the kernel a second time.
        return np.require(X, requirements="W"), y

    def _recipe(self) -> Recipe:
        if not isinstance(self.engine, str) or self.engine not in ENGINES:
            raise ValueError(f"engine must be one of {list(ENGINES)}; got {self.engine!r}.")
        check_number("validation_fraction", self.validation_fraction, zero=False, below=1)
        n_passes, consistency = check_passes(self.n_passes, self.consistency, "consistency")
        recipe = Recipe(
            hidden_size=check_count("hidden_size", self.hidden_size),
            dropout=check_number("dropout", self.dropout, below=1),
            weight_decay=check_number("weight_decay", self.weight_decay),
            consistency=consistency,
            n_passes=n_passes,
            learning_rate=check_number("learning_rate", self.learning_rate, zero=False),
            batch_size=check_count("batch_size", self.batch_size),
            max_epochs=check_count("max_epochs", self.max_epochs),
            patience=None if self.patience is None else check_count("patience", self.patience),
        )
        if recipe.learning_rate * recipe.weight_decay >= 1:
            raise ValueError(
                "learning_rate * weight_decay is the share of each weight removed per step, and "
                f"must be below 1; got {self.learning_rate!r} * {self.weight_decay!r}."
            )
        return recipe


def _hold_out(rows: Rows, fraction: float, seed: int) -> tuple[Rows, Rows]:
    """Split off about ``fraction`` of each class, leaving every class a training row."""
    X, y = rows
    rng = np.random.default_rng([seed, 1])  # a stream apart from the engine's
    held = np.zeros(len(y), dtype=bool)
    for label in range(y.max() + 1):
        members = rng.permutation(np.flatnonzero(y == label))
        n_held = min(math.ceil(fraction * len(members)), len(members) - 1)
        held[members[:n_held]] = True
    if not held.any():
        raise ValueError("Every class has one row, so none can be held out. Set patience=None.")
    training = X[~held], y[~held]
    validation = X[held], y[held]
    return training, validation
