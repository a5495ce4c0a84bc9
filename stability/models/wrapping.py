"""What the estimators that wrap a user's model share. Its rows must reach it as they are."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags, check_array, column_or_1d, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from stability.asking.columns import fitted_columns
from stability.asking.own_rules import uncopied_threshold
from stability.asking.refitting import addressed
from stability.checks.tables import column_names, row_indexable
from stability.fitting.loop import FitError
from stability.fitting.problem import Problem, Refits, prepare
from stability.fitting.splits import Fit
from stability.fitting.store import Arrays
from stability.kinds import Column, Table


class Members(NamedTuple):
    """Fitted copies of a model, in the order of their plans."""

    models: list[Any]
    fits: list[Fit]
    #: The labels that each was trained on.
    classes: list[np.ndarray]
    warnings: list[str]


class Wrapper(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """An estimator that is made of refits of its ``estimator``."""

    estimator: Any
    threshold: float | None
    positive: Any
    n_jobs: int | None
    random_state: Any
    estimators_: list[Any]
    classes_: np.ndarray
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def get_metadata_routing(self) -> MetadataRouter:
        """Ask, under scikit-learn's metadata routing, for what the estimator's ``fit`` asks for."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_clone__(self) -> Self:
        copy = super().__sklearn_clone__()
        lost = uncopied_threshold(self.estimator)
        if lost is None or self.threshold is not None:
            return copy
        if self.positive in (None, lost.label):
            return copy.set_params(threshold=lost.value, positive=lost.label)
        return copy.set_params(threshold=1 - lost.value)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _problem(self, X: Table, y: Any, groups: Column | None) -> Problem:
        """Make scikit-learn's checks of a fit's input and our own, and record the columns."""
        X = _as_rows(X)
        y = _as_rows(y)
        validate_data(self, X, y, skip_check_array=True)
        if np.ndim(y) == 2:
            y = column_or_1d(y, warn=True)
        if np.asarray(y).dtype.kind in "fc":
            check_classification_targets(check_array(y, ensure_2d=False, input_name="y"))
        return prepare(
            [self.estimator],
            X,
            y,
            groups=groups,
            random_state=self.random_state,
            tests=False,
            n_jobs=self.n_jobs,
        )

    def _fit_members(
        self, problem: Problem, plan: Callable[[], list[Fit]], params: dict[str, Any]
    ) -> Members:
        """Fit the estimator by a plan, which is drawn again if a rare class makes a fit fail."""
        params = addressed(params, self)

        def plan_and_fit() -> tuple[list[Fit], Arrays]:
            fits = plan()
            jobs = {"members": Refits(self.estimator, fits, params)}
            return fits, problem.fit(jobs, keep_model=True)["members"]

        try:
            (fits, outputs), warnings = problem.despite_rare_classes(plan_and_fit)
        except FitError as error:  # callers of an estimator expect the model's own kind of error
            raise error.kind(str(error)) from error
        classes = [np.unique(problem.y[fit.train]) for fit in fits]
        return Members(list(outputs["model"]), fits, classes, warnings)

    def _own_columns(self, X: Table) -> Any:
        """Return rows to predict for, with the columns of ``fit`` in their order."""
        check_is_fitted(self, "classes_")
        name = type(self).__name__
        X = _as_rows(X)
        names = getattr(self, "feature_names_in_", None)
        if names is None or column_names(X) is None:
            _require_width(X, getattr(self, "n_features_in_", None), name)
        return fitted_columns(X, names, self.estimators_[0], name)


def _as_rows(X: Table) -> Any:
    """Return a container whose rows can be picked."""
    is_bare = hasattr(X, "__array__") and not hasattr(X, "shape")
    return np.asarray(X) if is_bare else row_indexable(X)


def _require_width(X: Any, expected: int | None, name: str) -> None:
    shape = np.shape(X[:1] if isinstance(X, list) else X)
    if expected is not None and len(shape) == 2 and shape[1] != expected:
        raise ValueError(
            f"X has {shape[1]} features, but {name} is expecting {expected} features as input."
        )
