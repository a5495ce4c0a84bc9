"""The ways of particular libraries. XGBoost, LightGBM and CatBoost are never imported unasked."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.model_selection import PredefinedSplit

from stability.asking.parts import comes_from, is_fitted
from stability.kinds import Label


def is_native_booster(model: object) -> bool:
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


def category_columns(model: object, X: pd.DataFrame) -> dict[int, list[Label] | None]:
    """Map the position of each column that must be a pandas category to its values, if known."""
    if comes_from(model, "lightgbm"):
        return _lightgbm_categories(getattr(model, "booster_", model), X)
    if not comes_from(model, "xgboost") or not hasattr(model, "feature_types"):
        return {}
    booster: Any = model if is_native_booster(model) else getattr(model, "_Booster", None)
    kinds = getattr(booster, "feature_types", None) or []
    # Before version 3.1 it kept no categories, so the codes of new ones might mean others.
    if "c" in kinds and hasattr(booster, "get_categories") and not booster.get_categories().empty():
        return {k: None for k, kind in enumerate(kinds) if kind == "c"}
    return {}


def _lightgbm_categories(booster: Any, X: pd.DataFrame) -> dict[int, list[Label] | None]:
    """Find the columns behind LightGBM's lists of categories. It records only their order."""
    lists = getattr(booster, "pandas_categorical", None)
    if not lists:
        return {}
    for is_category in _signs_of_category(booster, X):
        if is_category.sum() == len(lists):
            return dict(zip(np.flatnonzero(is_category), lists, strict=True))
    raise ValueError(
        f"LightGBM was fitted with {len(lists)} column(s) of the type category, and it is unclear "
        "which of these they are. Give them that type, or name them in --categories."
    )


def _signs_of_category(booster: Any, X: pd.DataFrame) -> Iterator[np.ndarray]:
    """Mark the columns that may be categories: as its owner gives them, and then as a file does."""
    yield np.array(X.dtypes == "category")
    is_text = np.array([dtype.kind == "O" for dtype in X.dtypes])
    yield is_text

    # A category's values reached the booster as codes from 0, and it records each column's range.
    recorded = booster.dump_model(num_iteration=1)["feature_infos"]
    ranges = pd.DataFrame(recorded).T.reindex(booster.feature_name())
    last_codes = [len(values) - 1 for values in booster.pandas_categorical]
    settings = booster.params
    declared = settings.get("categorical_column", settings.get("categorical_feature", []))
    is_unordered = np.isin(range(X.shape[1]), declared) & ~(ranges["max_value"] > max(last_codes))
    yield is_text | is_unordered
    yield (
        is_text | is_unordered | (ranges["min_value"].eq(0) & ranges["max_value"].isin(last_codes))
    )


def needs_numbered_labels(part: object) -> bool:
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


def require_whole_settings(part: Any) -> None:
    """Refuse to refit a model whose copy would not be the model that its owner trained."""
    if comes_from(part, "xgboost"):
        settings = part.get_params()
        # Loading sets these two, and forgets the rest.
        is_loaded = settings["booster"] and settings["base_score"] is not None
        is_loaded = is_loaded and (is_fitted(part) or isinstance(settings["base_score"], list))
        if is_loaded and not (settings["n_estimators"] or settings["max_depth"]):
            raise ValueError(
                "This XGBoost model came from load_model, which loses its settings, so a refit "
                "would have the defaults. Pass a new one with the settings that you train with. "
                "The loaded one can still be an anchor, or either side of an update."
            )
        for callback in settings["callbacks"] or ():
            is_custom = not type(callback).__module__.startswith("xgboost.")
            if getattr(callback, "stopping_history", None) or (is_custom and is_fitted(part)):
                raise ValueError(
                    f"The callback {type(callback).__name__} has been used in a fit, and XGBoost "
                    "would carry its state into every refit. Pass a new model, with new callbacks."
                )
    folds = getattr(part, "cv", None)
    if isinstance(folds, PredefinedSplit | Iterable) and not isinstance(folds, str):
        raise ValueError(
            f"The cv of {type(part).__name__} lists fixed rows, but each refit has other rows. "
            "Give cv a number, or a splitter such as TimeSeriesSplit or GroupKFold."
        )


def takes_unlabelled_rows(part: object) -> bool:
    """Say whether a model reads the label −1 as no label."""
    return type(part).__module__.startswith("sklearn.semi_supervised.")


def is_encoder(part: object) -> bool:
    """Say whether a step turns a table's text into numbers."""
    return type(part).__name__.endswith(("ColumnTransformer", "Encoder", "TableVectorizer"))


def import_line(model: object) -> str:
    """Import the class of one of scikit-learn's models, or of ours, from its public home."""
    package, *modules = type(model).__module__.split(".")
    home = f"sklearn.{modules[0]}" if package == "sklearn" else package
    return f"from {home} import {type(model).__name__}"
