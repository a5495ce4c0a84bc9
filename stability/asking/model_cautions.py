"""What a model's make-up gives cause to refuse, or to warn of."""

from typing import Any

from sklearn.base import clone

from stability.asking.parts import is_fitted
from stability.asking.refitting import has_anchor, trained_parts

TO_RETRAIN = "To retrain it too, pass an unfitted estimator, or a torch module's class."


def require_own_test_rows(estimators: Any, given: bool, option: str = "X_test") -> None:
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


def about_trained_parts(estimators: Any) -> list[str]:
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
