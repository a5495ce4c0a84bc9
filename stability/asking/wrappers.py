"""The one way through pipelines, searches and other wrappers, to the models inside."""

from collections.abc import Iterator
from enum import Flag, auto
from typing import Any, NamedTuple

from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline


class Changes(Flag):
    """What a wrapper changes about the model inside it."""

    NOTHING = auto()
    #: A pipeline prepares them.
    ROWS = auto()
    #: A search chooses them.
    SETTINGS = auto()
    #: A threshold makes them.
    DECISIONS = auto()


class Step(NamedTuple):
    """A model inside some wrappers, and what comes before its parameters' names in theirs."""

    prefix: str
    model: Any


class _Inside(NamedTuple):
    changes: Changes
    name: str
    model: Any


def steps_into(model: object, allowed: Changes) -> list[Step]:
    """List a model and those within it, as far as the wrappers change only what is allowed."""
    steps = [Step("", model)]
    while (inside := _inside(steps[-1].model)) and inside.changes in allowed | Changes.NOTHING:
        steps.append(Step(f"{steps[-1].prefix}{inside.name}__", inside.model))
    return steps


def last_step(model: object) -> Step:
    """Return the classifier at the end of any pipelines."""
    return steps_into(model, Changes.ROWS)[-1]


def decider(model: object) -> Any:
    """Return the model whose decisions any wrappers pass on unchanged."""
    return steps_into(model, Changes.ROWS | Changes.SETTINGS)[-1].model


def scorer(model: object) -> Any:
    """Return the model whose rows and scores any wrappers pass on unchanged."""
    return steps_into(model, Changes.SETTINGS | Changes.DECISIONS)[-1].model


def is_threshold(model: object) -> bool:
    """Say whether a model is a wrapper that cuts another's scores."""
    return isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV)


def receivers(model: object) -> Iterator[Any]:
    """Yield a fitted model, and then each model inside it that gets its rows unchanged."""
    yield model
    for inner in _next_receivers(model):
        yield from receivers(inner)


def _inside(model: Any) -> _Inside | None:
    if isinstance(model, Pipeline):
        return _Inside(Changes.ROWS if len(model.steps) > 1 else Changes.NOTHING, *model.steps[-1])
    if isinstance(model, FrozenEstimator):
        return _Inside(Changes.NOTHING, "estimator", model.estimator)
    if is_threshold(model):  # it may have been given a fitted model
        return _Inside(
            Changes.DECISIONS, "estimator", getattr(model, "estimator_", model.estimator)
        )
    if hasattr(model, "refit") and hasattr(model, "error_score"):  # a search, of any library
        return _Inside(
            Changes.SETTINGS, "estimator", getattr(model, "best_estimator_", model.estimator)
        )
    return None


def _next_receivers(model: Any) -> list[Any]:
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps if step not in (None, "passthrough")]
        # A sampler acts only in fitting, so the step after it gets the rows.
        active = [step for step in steps if not hasattr(step, "fit_resample")]
        return active[:1]
    if inside := _inside(model):
        return [inside.model]
    if hasattr(model, "named_estimators_"):  # voting and stacking
        return model.estimators_
    if hasattr(model, "calibrated_classifiers_"):
        return [model.calibrated_classifiers_[0].estimator]
    return [model.estimator_] if hasattr(model, "estimator_") else []
