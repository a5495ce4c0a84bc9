"""The ways of XGBoost, LightGBM and CatBoost. None of them is imported unless its model is here."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.base import is_classifier

from stability.asking.parts import comes_from


def is_native_booster(model: Any) -> bool:
    """Say whether a model is XGBoost's or LightGBM's own Booster."""
    return type(model).__name__ == "Booster" and (
        comes_from(model, "xgboost") or comes_from(model, "lightgbm")
    )


def predicting_function(model: Any) -> Callable[[Any], Any]:
    """Return what to call with some rows."""
    if is_native_booster(model) and comes_from(model, "xgboost"):
        # Unlike its classifier, a Booster uses the trees after its best iteration too.
        n_rounds = int(model.attr("best_iteration") or -1) + 1  # zero means all
        return partial(model.inplace_predict, iteration_range=(0, n_rounds))
    return getattr(model, "predict", model)


def column_names(model: Any) -> Any:
    """Return the names that a fitted model records for its columns, or None."""
    names = getattr(model, "feature_names_in_", None)  # LightGBM's takes time, so read it once
    if names is not None:
        return names
    if comes_from(model, "catboost"):
        return model.feature_names_
    if not is_native_booster(model):
        return None
    return model.feature_names if comes_from(model, "xgboost") else model.feature_name()


def category_columns(model: Any) -> dict[int, list[Any] | None]:
    """Map the position of each column that must be a pandas category to its values, if known."""
    if comes_from(model, "lightgbm"):
        booster: Any = getattr(model, "booster_", model)
        values = getattr(booster, "pandas_categorical", None) or []
        settings = booster.params if values else {}
        positions = settings.get("categorical_column", settings.get("categorical_feature", []))
        if len(positions) == len(values):
            return dict(zip(positions, values, strict=True))
    elif comes_from(model, "xgboost") and hasattr(model, "feature_types"):
        booster = model if is_native_booster(model) else getattr(model, "_Booster", None)
        # Before version 3.1 it kept no categories, so the codes of new ones might mean others.
        if hasattr(booster, "get_categories") and not booster.get_categories().empty():
            return {k: None for k, kind in enumerate(booster.feature_types) if kind == "c"}
    return {}


def needs_numbered_labels(part: Any) -> bool:
    """Say whether an estimator accepts only the labels 0, 1, 2…"""  # noqa: D400
    return comes_from(part, "xgboost") and is_classifier(part)


def keep_to_one_thread(part: Any) -> None:
    """Change an unfitted estimator, which would otherwise use every core in every worker."""
    if not hasattr(part, "get_params") or type(part).__module__.startswith("sklearn."):
        return
    parameters = part.get_params(deep=False)
    if parameters.get("n_jobs", 1) is None:
        part.set_params(n_jobs=1)
    if comes_from(part, "catboost"):
        from stability.asking import catboost_threads

        # Its fits would also share one folder of logs.
        part.set_params(**{"thread_count": 1, "allow_writing_files": False} | parameters)
        catboost_threads.limit_predictions(part)
