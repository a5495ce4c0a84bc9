"""What a user's model needs before it can be refitted many times, side by side."""

from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from stability.asking.parts import comes_from, parameters, parts_of, splits_by_group
from stability.checks.labels import encode


def adapted(estimator: Any, y: np.ndarray) -> Any:
    """Return a copy that runs on one thread, and takes these training labels."""
    copy = on_one_thread(estimator)
    if any(comes_from(part, "xgboost") for part in parts_of(copy)):
        classes = np.unique(y)
        if classes.tolist() != list(range(len(classes))):
            return NumberedLabels(copy, classes)
    return copy


def on_one_thread(estimator: Any) -> Any:
    """Copy a model. Boosting libraries use every core unless told, in every worker at once."""
    copy = clone(estimator)
    for part in parts_of(copy):
        if comes_from(part, "catboost"):  # its fits would also share one folder of logs
            part.set_params(**{"thread_count": 1, "allow_writing_files": False} | parameters(part))
        foreign = hasattr(part, "get_params") and not type(part).__module__.startswith("sklearn.")
        if foreign and parameters(part).get("n_jobs", 1) is None:
            part.set_params(n_jobs=1)
    return copy


def groups_keywords(estimator: Any) -> list[str]:
    """Name the keywords of ``fit`` through which a model's splitters ask for ``groups``."""
    if get_config()["enable_metadata_routing"]:
        return ["groups"] if any(map(splits_by_group, parts_of(estimator))) else []
    if isinstance(estimator, Pipeline):
        return [f"{name}__{key}" for name, step in estimator.steps for key in groups_keywords(step)]
    return ["groups"] if splits_by_group(estimator) else []


class NumberedLabels(ClassifierMixin, BaseEstimator):
    """Lets a model that accepts only the labels 0, 1, 2… take any."""

    def __init__(self, estimator: Any, classes: np.ndarray) -> None:
        self.estimator, self.classes = estimator, classes

    def fit(self, X: Any, y: np.ndarray, **params: Any) -> Self:
        """Fit the model to the labels' positions."""
        for name in [name for name in params if name.endswith("eval_set")]:
            params[name] = [(a, encode(np.asarray(b), self.classes)) for a, b in params[name]]
        self.estimator_ = clone(self.estimator).fit(X, encode(y, self.classes), **params)
        self.classes_ = self.classes[self.estimator_.classes_]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return labels as the user spells them."""
        return self.classes[self.estimator_.predict(X)]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the model's probabilities."""
        return self.estimator_.predict_proba(X)
