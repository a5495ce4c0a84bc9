"""Whether a model can be refitted, and what its refits need or cannot bear."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing

from stability.asking import libraries
from stability.asking.parts import (
    comes_from,
    flattened,
    is_fitted,
    parts_of,
    parts_with_parameters,
    traits_of,
)
from stability.asking.wrappers import last_step
from stability.kinds import Estimator

#: Histogram boosting stops early, unasked, with more rows than this.
AUTO_STOPPING_ROWS = 10_000
TO_RETRAIN = "To retrain it too, pass an unfitted estimator, or a torch module's class."


def require_classifier(estimator: Estimator) -> None:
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
    for part in parts_of(estimator):
        libraries.require_whole_settings(part)
    try:
        clone(estimator)
    except RuntimeError as error:
        if not any(comes_from(part, "catboost") for part in parts_of(estimator)):
            raise
        raise ValueError(
            "scikit-learn cannot copy a CatBoost model that has a list or a dict as a parameter. "
            'Write it as a tuple, as in cat_features=("shop",), or pass it as a keyword of fit. '
            f"An audit takes such keywords in params. The cause: {error}"
        ) from error


def has_anchor(estimators: object) -> bool:
    """Say whether any part of some models is anchored to a deployed one."""
    return any(
        getattr(part, name, None) is not None
        for part in parts_of(estimators)
        for name in traits_of(part).never_refitted
    )


def trained_parts(estimators: object) -> Iterator[str]:
    """Name the parts of some models that keep what they have learned when they are copied."""
    for value in flattened([parameters for _, parameters in parts_with_parameters(estimators)]):
        owner = getattr(value, "__self__", None)
        if isinstance(value, FrozenEstimator):
            yield f"FrozenEstimator({type(value.estimator).__name__})"
        elif hasattr(owner, "fit") and any(name.endswith("_") for name in vars(owner)):
            yield f"{type(owner).__name__}.{value.__name__}"
        elif (
            comes_from(value, "torch") and hasattr(value, "parameters") and list(value.parameters())
        ):
            yield f"the torch module {type(value).__name__}"


def self_validating_parts(estimator: Estimator, n_rows: int) -> Iterator[str]:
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


def groups_keywords(estimator: Estimator) -> list[str]:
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


def _splits_by_group(part: object) -> bool:
    splitter = getattr(part, "cv", None)
    if not hasattr(splitter, "get_metadata_routing"):
        return False
    return bool(get_routing_for_object(splitter).consumes("split", ["groups"]))


def require_own_test_rows(estimators: object, given: bool, option: str = "X_test") -> None:
    """Refuse to draw test rows from the training data, if part of a model may have seen them."""
    if given:
        return
    leak = (
        "If it was trained on any of these rows, it would leak their labels into the test. "
        f"Pass rows that it has not seen as {option}."
    )
    if has_anchor(estimators):
        raise ValueError(f"An anchor is never refitted. {leak}")
    for name in trained_parts(estimators):
        raise ValueError(
            f"The model holds {name}, which is taken to be already trained. {leak} {TO_RETRAIN}"
        )


def about_trained_parts(estimators: object) -> list[str]:
    """Say if a refit would keep some of what a model has learned."""
    return [
        f"The model holds {name}, which is taken to be already trained: every refit starts from "
        f"the same copy of it. These figures leave out the churn of retraining it. {TO_RETRAIN}"
        for name in dict.fromkeys(trained_parts(estimators))
    ]


def require_unfitted(estimators: dict[str, Any]) -> None:
    """Refuse a comparison of fitted models, which would discard what sets them apart."""
    names = [
        repr(name)
        for name, model in estimators.items()
        if is_fitted(model) and not is_fitted(clone(model))  # one that needs no fit loses nothing
    ]
    if len(names) > 1:
        raise ValueError(
            f"{' and '.join(names)} are already fitted, but compare refits copies of them. To "
            "compare two fitted models as they are, use audit_update. To compare their settings, "
            "pass sklearn.base.clone(model) for each."
        )


def addressed(params: dict[str, Any], wrapper: Any) -> dict[str, Any]:
    """Name the keywords of one of our wrappers' ``fit``, as its estimator takes them."""
    if not get_config()["enable_metadata_routing"]:
        prefix = last_step(wrapper.estimator).prefix
        return {prefix + k if k == "sample_weight" else k: value for k, value in params.items()}
    requested = get_routing_for_object(wrapper.estimator).consumes("fit", params)
    if requested and requested == set(params):  # perhaps under an alias
        return dict(process_routing(wrapper, "fit", **params).estimator.fit)
    return params


def require_all_labelled(estimators: object, y: np.ndarray) -> None:
    """Refuse labels of −1 that a model would take for none, and that we would take for a class."""
    if any(map(libraries.takes_unlabelled_rows, parts_of(estimators))) and (y == -1).any():
        raise ValueError(
            "This model takes the label -1 for no label, but here every label is a class. Pass "
            "only the labelled rows, and have the model add the others in its own fit."
        )
