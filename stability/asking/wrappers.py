"""Seeing through pipelines, searches and other wrappers, to the models inside."""

from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline


def last_step(model: Any) -> Any:
    """Return the classifier at the end of any pipelines."""
    while isinstance(model, Pipeline):
        model = model.steps[-1][1]
    return model


def decider(model: Any) -> Any:
    """Return the model whose decisions any wrappers pass on unchanged."""
    model = last_step(model)
    if isinstance(model, FrozenEstimator):
        return decider(model.estimator)
    if hasattr(model, "refit") and hasattr(model, "error_score"):  # a search, of any library
        return decider(getattr(model, "best_estimator_", model.estimator))
    return model


def receivers(model: Any) -> Iterator[Any]:
    """Yield a fitted model, and then each model inside it that gets its rows unchanged."""
    yield model
    for inner in _next_receivers(model):
        yield from receivers(inner)


def _next_receivers(model: Any) -> list[Any]:
    if isinstance(model, Pipeline):
        return [step for _, step in model.steps if step not in (None, "passthrough")][:1]
    if isinstance(model, FrozenEstimator):
        return [model.estimator]
    if isinstance(model, FixedThresholdClassifier):  # it may be given a fitted model
        return [getattr(model, "estimator_", model.estimator)]
    if hasattr(model, "named_estimators_"):  # voting and stacking
        return model.estimators_
    if hasattr(model, "calibrated_classifiers_"):
        return [model.calibrated_classifiers_[0].estimator]
    return [
        getattr(model, name) for name in ("best_estimator_", "estimator_") if hasattr(model, name)
    ]
