"""What the estimators that wrap a user's model share. Its rows must reach it as they are."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_array, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from stability.checks.alignment import row_indexable
from stability.fitting.loop import FitError
from stability.fitting.problem import Problem, Refits
from stability.fitting.splits import Fit
from stability.fitting.store import Arrays


def as_rows(X: Any) -> Any:
    """Return a container whose rows can be picked."""
    is_bare = hasattr(X, "__array__") and not hasattr(X, "shape")
    return np.asarray(X) if is_bare else row_indexable(X)


def checked_training_rows(wrapper: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """Make scikit-learn's own checks of a fit's input, and record the features' names."""
    X, y = as_rows(X), as_rows(y)
    validate_data(wrapper, X, y, skip_check_array=True)
    if np.ndim(y) == 2:
        y = column_or_1d(y, warn=True)
    if np.asarray(y).dtype.kind in "fc":
        check_classification_targets(check_array(y, ensure_2d=False, input_name="y"))
    return X, y


def with_input_of(estimator: Any, tags: Tags) -> Tags:
    """Declare that a wrapper takes whatever its model does."""
    if hasattr(estimator, "__sklearn_tags__"):
        tags.input_tags = get_tags(estimator).input_tags
    return tags


def fit_members(
    problem: Problem, jobs: Callable[[], dict[str, Refits]], n_jobs: int | None
) -> tuple[list[list[Fit]], list[Any], list[np.ndarray], list[str]]:
    """Return each job's plan, then all the fitted models, the classes of each, and any warnings."""

    def plan_and_fit() -> tuple[dict[str, Refits], dict[str, Arrays]]:
        planned = jobs()
        return planned, problem.fit(planned, n_jobs, None, False, keep_model=True)

    try:
        (planned, fitted), warnings = problem.despite_rare_classes(plan_and_fit)
    except FitError as error:  # callers of an estimator expect the model's own kind of error
        raise error.kind(str(error)) from error
    plans = [job.plan for job in planned.values()]
    models = [model for found in fitted.values() for model in found["model"]]
    seen = [
        np.asarray(model.classes_)
        if hasattr(model, "classes_")
        else np.unique(problem.y[fit.train])
        for model, fit in zip(models, itertools.chain(*plans), strict=True)
    ]
    return plans, models, seen, warnings
