"""What a user's model needs before it can be refitted many times. Pickles name this file."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from stability.asking import libraries
from stability.asking.parts import parts_of, with_parts_replaced
from stability.checks.labels import encode
from stability.kinds import Column, Estimator, Table


def adapted(estimator: Estimator, classes: np.ndarray) -> Any:
    """Return a copy that runs on one thread, and takes these labels."""
    copy = on_one_thread(estimator)
    are_numbered = classes.tolist() == list(range(len(classes)))
    if are_numbered or any(isinstance(part, NumberedLabels) for part in parts_of(copy)):
        return copy

    # Only the part that needs it is wrapped, so that a scorer around it sees the user's labels.
    def numbered(part: Estimator) -> Any:
        return NumberedLabels(part) if libraries.needs_numbered_labels(part) else part

    return with_parts_replaced(copy, numbered)


def on_one_thread(estimator: Estimator) -> Any:
    """Return a copy that leaves the other cores to the other workers."""
    copy = clone(estimator)
    for part in parts_of(copy):
        libraries.keep_to_one_thread(part)
    return copy


class NumberedLabels(ClassifierMixin, BaseEstimator):
    """Lets a model that accepts only the labels 0, 1, 2… take any. It stands in for that model."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def fit(self, X: Table, y: Column, sample_weight: Any = None, **params: Any) -> Self:
        """Fit the model to the labels' positions."""
        self.classes_, numbers = np.unique(np.asarray(y), return_inverse=True)
        if params.get("eval_set"):
            params["eval_set"] = [
                (rows, encode(np.asarray(labels), self.classes_))
                for rows, labels in params["eval_set"]
            ]
        self.estimator_ = clone(self.estimator)
        self.estimator_.fit(X, numbers, sample_weight=sample_weight, **params)
        return self

    def predict(self, X: Table) -> np.ndarray:
        """Return labels as the user spells them."""
        return self.classes_[self.estimator_.predict(X)]

    def predict_proba(self, X: Table) -> np.ndarray:
        """Return the model's probabilities."""
        return self.estimator_.predict_proba(X)

    def set_params(self, **params: Any) -> Self:
        """Set the model's parameters, under the names that a search's grid has for them."""
        self.estimator.set_params(**{k.removeprefix("estimator__"): v for k, v in params.items()})
        return self

    def get_metadata_routing(self) -> Any:
        """Ask for what the model asks for."""
        return get_routing_for_object(self.estimator)

    def __getattr__(self, name: str) -> Any:
        is_learned = name.endswith("_") and not name.startswith("_")
        if is_learned and "estimator_" in vars(self):
            return getattr(self.estimator_, name)
        raise AttributeError(name)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)
