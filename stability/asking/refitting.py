"""Whether a model can be refitted, and what its refits need or cannot bear."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from sklearn import get_config
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from stability.asking.parts import comes_from, parts_of, parts_with_parameters
from stability.asking.traits import traits_of

#: Histogram boosting stops early, unasked, with more rows than this.
AUTO_STOPPING_ROWS = 10_000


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
    has_tags = hasattr(estimator, "__sklearn_tags__")
    if has_tags and is_regressor(estimator):
        raise ValueError(f"{name} is a regressor. Only a classifier has labels that can flip.")
    if isinstance(estimator, FrozenEstimator):
        raise ValueError("A FrozenEstimator is never refitted. Pass the estimator inside it.")
    if has_tags and get_tags(estimator).input_tags.pairwise:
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


def has_anchor(estimators: Any) -> bool:
    """Say whether any part of some models is anchored to a deployed one."""
    return any(
        getattr(part, name, None) is not None
        for part in parts_of(estimators)
        for name in traits_of(part).never_refitted
    )


def trained_parts(estimators: Any) -> Iterator[str]:
    """Name the parts of some models that keep what they have learned when they are copied."""
    for _, parameters in parts_with_parameters(estimators):
        yield from _trained_within(parameters)


def _trained_within(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    owner = getattr(value, "__self__", None)
    if isinstance(value, list | tuple):
        for item in value:
            yield from _trained_within(item)
    elif isinstance(value, FrozenEstimator):
        yield f"FrozenEstimator({type(value.estimator).__name__})"
    elif hasattr(owner, "fit") and any(name.endswith("_") for name in vars(owner)):
        yield f"{type(owner).__name__}.{value.__name__}"
    elif comes_from(value, "torch") and hasattr(value, "parameters") and list(value.parameters()):
        yield f"the torch module {type(value).__name__}"


def self_validating_parts(estimator: Any, n_rows: int) -> Iterator[str]:
    """Name the parts that score themselves on some of their training rows, taken one by one."""
    for part, parameters in parts_with_parameters(estimator):
        if _splits_by_group(part):
            continue
        if (
            "cv" in parameters
            or traits_of(part).leaves_rows_out
            or _stops_early(parameters, n_rows)
            or _watches_validation(parameters)
            or parameters.get("eval_fraction")  # CatBoost
            or parameters.get("probability") is True  # SVC calibrates itself on folds
        ):
            yield type(part).__name__


def _stops_early(parameters: dict[str, Any], n_rows: int) -> bool:
    if parameters.get("early_stopping") == "auto":
        return n_rows > AUTO_STOPPING_ROWS
    if "early_stopping" in parameters:
        return bool(parameters["early_stopping"])
    patience = parameters.get("n_iter_no_change") or parameters.get("patience")
    return bool(patience) and "validation_fraction" in parameters


def _watches_validation(parameters: dict[str, Any]) -> bool:
    """Say whether a skorch net splits its rows, and has a callback that reads the result."""
    split = parameters.get("train_split")
    if not split or isinstance(split, partial):  # predefined_split brings rows of its own
        return False
    for callback in parameters.get("callbacks") or []:
        if isinstance(callback, tuple):  # it has a name
            callback = callback[1]
        # A bare class has no monitor until the net is fitted, so it may have any.
        if isinstance(callback, type) or "valid" in str(getattr(callback, "monitor", "")):
            return True
    return False


def groups_keywords(estimator: Any) -> list[str]:
    """Name the keywords of ``fit`` through which a model asks for ``groups``."""
    if get_config()["enable_metadata_routing"]:
        asking = parts_of(estimator)
    elif isinstance(estimator, Pipeline):
        return [f"{name}__{key}" for name, step in estimator.steps for key in groups_keywords(step)]
    else:
        asking = iter([estimator])
    if any(_splits_by_group(part) or traits_of(part).takes_groups for part in asking):
        return ["groups"]
    return []


def _splits_by_group(part: Any) -> bool:
    splitter = getattr(part, "cv", None)
    if not hasattr(splitter, "get_metadata_routing"):
        return False
    return bool(get_routing_for_object(splitter).consumes("split", ["groups"]))
