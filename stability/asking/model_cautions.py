"""What a model's make-up gives cause to warn of."""

from typing import Any

from stability.asking.parts import is_fitted
from stability.asking.refitting import has_anchor, self_validating_parts, trained_parts


def about_repeated_rows(estimator: Any, n_rows: int) -> list[str]:
    """Say if a sample with copies of a row would mislead the model."""
    names = list(self_validating_parts(estimator, n_rows))
    if not names:
        return []
    return [
        f"{' and '.join(dict.fromkeys(names))} holds out some of its own training rows. A "
        "bootstrap sample repeats rows, so copies leak into that validation and favour "
        'overfitting. Use resampling="halves" or "refresh", which repeat no row.'
    ]


def about_anchors(estimators: Any) -> list[str]:
    """Warn of a leak that cannot be seen from here, for test rows that are drawn from ``X``."""
    if not has_anchor(estimators):
        return []
    return [
        "An anchor is never refitted. If it was trained on any of these rows, it leaks their "
        "labels into the test and flatters the anchored model. Test on rows that it has not seen."
    ]


def about_trained_parts(estimators: Any) -> list[str]:
    """Say if a refit would keep some of what a model has learned."""
    return [
        f"The model holds {name}, which is taken to be already trained: every refit starts from "
        "the same copy of it. That hides churn, and flatters accuracy if it has seen the test "
        "rows. To retrain it too, pass an unfitted estimator, or a torch module's class."
        for name in dict.fromkeys(trained_parts(estimators))
    ]


def about_fitted(estimators: dict[str, Any]) -> list[str]:
    """Say if a comparison was given fitted models, which it would silently refit."""
    names = [repr(name) for name, model in estimators.items() if is_fitted(model)]
    if len(names) < 2:
        return []
    return [
        f"{' and '.join(names)} are already fitted, but compare refits copies of them, so only "
        "their settings count. To compare two fitted models as they are, use audit_update."
    ]
