"""What a user's model is made of, and whether it can be refitted."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_is_fitted


def require_classifier(estimator: Any) -> None:
    """Refuse anything that cannot be refitted to give labels."""
    if isinstance(estimator, type):
        raise TypeError(f"Pass an instance, such as {estimator.__name__}(), and not the class.")
    name = type(estimator).__name__
    for method in ("fit", "predict", "get_params"):
        if not hasattr(estimator, method):
            raise TypeError(
                f"{name} has no {method} method, so it is not a scikit-learn classifier. "
                "audit_predictions takes predictions made in any other way."
            )
    if hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator):
        raise ValueError(f"{name} is a regressor. Only a classifier has labels that can flip.")
    if isinstance(estimator, FrozenEstimator):
        raise ValueError("A FrozenEstimator is never refitted. Pass the estimator inside it.")
    if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            f"{name} takes a precomputed kernel or distances, whose columns are training rows and "
            "cannot be resampled. Pass the features, and give the model the kernel as a function."
        )
    try:
        clone(estimator)
    except RuntimeError as error:
        if not any(comes_from(part, "catboost") for part in parts_of(estimator)):
            raise
        raise ValueError(
            "scikit-learn cannot copy a CatBoost model that has a list or a dict as a parameter. "
            'Write it as a tuple, as in cat_features=("shop",), or pass it to fit, as in '
            f'params={{"cat_features": ["shop"]}}. The cause: {error}'
        ) from error


def comes_from(thing: Any, library: str) -> bool:
    """Say whether an object's class, or one that it extends, belongs to a library."""
    return any(kind.__module__.partition(".")[0] == library for kind in type(thing).__mro__)


def is_fitted(estimator: Any) -> bool:
    """Say whether a model has been fitted."""
    try:
        check_is_fitted(estimator)
    except (NotFittedError, TypeError, AttributeError):
        return False
    return True


def describe(estimator: Any) -> str:
    """Return a model's ``repr`` on one line."""
    return " ".join(repr(estimator).split())


def libraries_of(thing: Any) -> list[str]:
    """Name the libraries that some models are built from, with their versions."""
    kinds = {kind for part in parts_of(thing) for kind in type(part).__mro__}
    names = sorted({kind.__module__.partition(".")[0] for kind in kinds} - {"__main__"})
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in names}
    return [f"{name} {version}" for name, version in versions.items() if version]


def parts_of(thing: Any) -> Iterator[Any]:
    """Yield the estimators and splitters that a refit makes anew, a search's grid included."""
    return (part for part, _ in parts_with_parameters(thing))


def parts_with_parameters(thing: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield each of those with its own parameters, which are slow to read twice."""
    if isinstance(thing, dict | list | tuple):
        for item in thing.values() if isinstance(thing, dict) else thing:
            if item is not None and not isinstance(item, str | int | float):
                yield from parts_with_parameters(item)
    elif hasattr(thing, "get_params"):
        if not isinstance(thing, type | FrozenEstimator):
            settings, fixed = parameters(thing), getattr(thing, "_never_refitted", ())
            yield from parts_with_parameters([v for k, v in settings.items() if k not in fixed])
            yield thing, settings
    elif hasattr(thing, "get_n_splits"):
        yield thing, parameters(thing)


def parameters(part: Any) -> dict[str, Any]:
    """Return an estimator's or a splitter's own parameters."""
    return part.get_params(deep=False) if hasattr(part, "get_params") else vars(part)


def last_step(model: Any) -> Any:
    """Return the classifier at the end of any pipelines."""
    while isinstance(model, Pipeline):
        model = model.steps[-1][1]
    return model


def own_threshold(estimator: Any) -> tuple[float, Any] | None:
    """Return a model's fixed threshold on probabilities, and the label that it selects if named."""
    last = last_step(estimator)
    if type(last) is FixedThresholdClassifier:
        on_probabilities = last.response_method != "decision_function"
        if on_probabilities and hasattr(last.estimator, "predict_proba"):
            return 0.5 if last.threshold == "auto" else float(last.threshold), last.pos_label
    elif comes_from(last, "catboost") and last.is_fitted():  # a copy would lose its threshold
        if (threshold := last.get_probability_threshold()) != 0.5:
            return threshold, None
    elif getattr(last, "_decides_at_threshold", False) and last.threshold is not None:
        return last.threshold, last.positive
    return None


def has_anchor(estimators: Any) -> bool:
    """Say whether any part of some models is anchored to a deployed one."""
    return any(
        getattr(part, name) is not None
        for part in parts_of(estimators)
        for name in getattr(part, "_never_refitted", ())
    )


def trained_parts(estimator: Any) -> Iterator[str]:
    """Name the parts of a model that keep what they have learned when it is copied."""

    def within(value: Any) -> Iterator[str]:
        owner = getattr(value, "__self__", None)
        if isinstance(value, dict | list | tuple):
            for item in value.values() if isinstance(value, dict) else value:
                yield from within(item)
        elif isinstance(value, FrozenEstimator):
            yield f"FrozenEstimator({type(value.estimator).__name__})"
        elif hasattr(owner, "fit") and any(name.endswith("_") for name in vars(owner)):
            yield f"{type(owner).__name__}.{value.__name__}"
        elif comes_from(value, "torch") and any(True for _ in getattr(value, "parameters", list)()):
            yield f"the torch module {type(value).__name__}"

    for part in parts_of(estimator):
        anchors = getattr(part, "_never_refitted", ())
        yield from within([v for k, v in parameters(part).items() if k not in anchors])


def splits_by_group(part: Any) -> bool:
    """Say whether an estimator's own cross-validation keeps each unit's rows together."""
    splitter = getattr(part, "cv", None)
    return hasattr(splitter, "get_metadata_routing") and bool(
        get_routing_for_object(splitter).consumes("split", ["groups"])
    )


def validates_itself(part: Any, n_rows: int) -> bool:
    """Say whether an estimator scores itself on some of its own training rows."""
    settings = parameters(part) if hasattr(part, "get_params") else {}
    if "cv" in settings or getattr(part, "_leaves_rows_out", False):
        return True
    if "early_stopping" not in settings:
        patient = any(settings.get(name) for name in ("n_iter_no_change", "patience"))
        return patient and "validation_fraction" in settings
    if settings["early_stopping"] == "auto":  # histogram boosting's rule
        return n_rows > 10_000
    return bool(settings["early_stopping"])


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
