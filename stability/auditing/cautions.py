"""Things that do not stop an audit, but change how it should be read."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from stability.auditing.rows import Predictions
from stability.models.stable import StableClassifier
from stability.resampling import parts_of

#: A model has nearly collapsed if it leaves its favourite class this much less often than y does.
NEAR_COLLAPSE = 0.1
#: A label with this share of the rows is too common to be absent elsewhere by chance.
COMMON = 0.05


def announce(messages: list[str]) -> tuple[str, ...]:
    """Warn the caller of a public function, and return the messages for its result."""
    for message in messages:
        warnings.warn(message, UserWarning, stacklevel=3)
    return tuple(messages)


def about_the_model(estimator: Any, resampling: str, n_rows: int) -> list[str]:
    """Say where a scheme does not suit the model."""
    if resampling == "bootstrap" and (names := _inner_validation(estimator, n_rows)):
        return [
            f"{' and '.join(names)} holds out some of its own training rows. A bootstrap sample "
            "repeats rows, so copies leak into that validation and favour overfitting. Use "
            'resampling="halves" or "refresh", which repeat no row.'
        ]
    return []


def about_anchors(estimators: Any) -> list[str]:
    """Warn of a leak that cannot be seen from here, for test rows that are drawn from ``X``."""
    if not has_anchor(estimators):
        return []
    return [
        "An anchor is never refitted. If it was trained on any of these rows, it leaks their "
        "labels into the test and flatters the anchored model. Test on rows that it has not seen."
    ]


def has_anchor(estimators: Any) -> bool:
    """Say whether any part of some models is anchored to a deployed one."""
    parts = parts_of(estimators)
    return any(isinstance(part, StableClassifier) and part.anchor is not None for part in parts)


def _inner_validation(estimator: Any, n_rows: int) -> list[str]:
    names = []
    for part in parts_of(estimator):
        settings = part.get_params(deep=False) if hasattr(part, "get_params") else {}
        if "early_stopping" not in settings:
            patient = any(settings.get(name) for name in ("n_iter_no_change", "patience"))
            stops = patient and "validation_fraction" in settings
        elif settings["early_stopping"] == "auto":  # histogram boosting's rule
            stops = n_rows > 10_000
        else:
            stops = settings["early_stopping"]
        if stops or "cv" in settings or isinstance(part, StableClassifier):
            names.append(type(part).__name__)
    return list(dict.fromkeys(names))


def about_collapse(labels: np.ndarray, classes: np.ndarray, y: np.ndarray | None) -> list[str]:
    """Say if the members agree only because they predict one class. Labels are positions."""
    votes = np.sum([np.bincount(member, minlength=len(classes)) for member in labels], axis=0)
    favourite = int(np.argmax(votes))
    name, others = classes.tolist()[favourite], 1 - votes[favourite] / labels.size
    expected = None if y is None else np.mean(y != favourite)
    if others == 0:
        finding = f"The model has collapsed: it predicts {name!r} for every test row."
    elif expected is not None and others < NEAR_COLLAPSE * expected:
        finding = (
            f"The model has nearly collapsed: {others:.2%} of its predictions are not {name!r}, "
            f"against {expected:.1%} of the true labels."
        )
    else:
        return []
    return [f"{finding} Its low disagreement is no sign of a good model."]


def about_retreat(name: str, scores: pd.DataFrame, majority: Any, true_minority: float) -> str:
    """Describe a compared model that has collapsed, from its scores."""
    minority, balanced = scores.loc["minority", "value"], scores.loc["balanced_accuracy"]
    partly = "partly " * bool(NEAR_COLLAPSE * true_minority <= minority < 1)
    change = f", a change of {100 * balanced['change']:+z.1f} points" * bool(balanced["change"])
    return (
        f"{name!r} has {partly}collapsed toward one class. It predicts {majority!r} for "
        f"{1 - minority:.1%} of rows, where the true share is {1 - true_minority:.1%}. Its "
        f"balanced accuracy is {balanced['value']:.1%}{change}."
    )


def about_unmatched(y: np.ndarray, others: np.ndarray, classes: np.ndarray, what: str) -> list[str]:
    """Say if a common true label is absent from some others. Labels are positions."""
    common = np.flatnonzero(np.bincount(y) >= COMMON * len(y))
    if (absent := np.setdiff1d(common, others)).size:
        return [
            f"The true label(s) {classes[absent].tolist()} never occur in {what}, which has "
            f"{classes[np.unique(others)].tolist()}. Check that both spell the classes alike."
        ]
    return []


def about_the_members(predictions: Predictions, resampling: str | None) -> list[str]:
    """Say if the members are all alike, or if their labels are not their likeliest classes."""
    labels, p, messages = predictions.labels, predictions.probabilities, []
    if resampling == "seeds" and all(
        (each == each[0]).all() for each in (labels, p) if each is not None
    ):
        messages.append(
            "Every seed gave the same predictions, so the model may use no randomness. That does "
            "not make it stable under new rows: use the bootstrap for those."
        )
    if p is not None:
        first = (
            p[0]
            if p.ndim == 3
            else np.where(np.arange(2) == predictions.positive, p[0][:, None], 1 - p[0][:, None])
        )
        if (first[np.arange(len(first)), labels[0]] < first.max(axis=1)).mean() > 0.01:
            messages.append(
                "The model's labels are not its most probable classes, as with a tuned threshold. "
                "Disagreement and accuracy use its labels. But tpr, selection_rate and the other "
                "metrics of the ensemble use the highest mean probability, and so describe a "
                "different rule."
            )
    return messages
