"""Things that do not stop an audit, but change how it should be read. Labels are positions."""

import warnings
from typing import Any

import numpy as np

#: A model has nearly collapsed if it leaves its favourite class this much less often than y does.
NEAR_COLLAPSE = 0.1
#: A label with this share of the rows is too common to be absent elsewhere by chance.
COMMON = 0.05


def announce(messages: list[str]) -> tuple[str, ...]:
    """Warn the caller of a public function, and return the messages for its result."""
    for message in messages:
        warnings.warn(message, UserWarning, stacklevel=3)
    return tuple(messages)


def about_units(groups: Any, groups_test: Any) -> list[str]:
    """Say if the user's own test rows ignore their units, or share them with the training rows."""
    if groups is not None and groups_test is None:
        return [
            "The intervals treat the rows of X_test as independent. If several belong to one "
            "unit, pass groups_test."
        ]
    if groups is not None and set(np.ravel(groups)) & set(np.ravel(groups_test)):
        return [
            "Some units have rows in both the training and the test set, which can make the "
            "model look steadier and better than it is on new units."
        ]
    return []


def about_collapse(labels: np.ndarray, classes: np.ndarray, y: np.ndarray | None) -> list[str]:
    """Say if the members agree only because they predict one class."""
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


def about_unmatched(y: np.ndarray, others: np.ndarray, classes: np.ndarray, what: str) -> list[str]:
    """Say if a common true label is absent from some others."""
    common = np.flatnonzero(np.bincount(y) >= COMMON * len(y))
    if (absent := np.setdiff1d(common, others)).size:
        return [
            f"The true label(s) {classes[absent].tolist()} never occur in {what}, which has "
            f"{classes[np.unique(others)].tolist()}. Check that both spell the classes alike."
        ]
    return []


def about_ties(tied: float, most: float) -> list[str]:
    """Say if the ensemble's label is a tie on more than some share of the rows."""
    if tied <= most:
        return []
    return [
        f"The members' vote is tied on {tied:.1%} of rows. Ties decide the ensemble's label there, "
        "and go against the positive class, which lowers selection_rate, tpr and the like. Use an "
        "odd number of members. To compare an old model with a new one, use audit_update."
    ]


def about_tied_scores(tied: float) -> list[str]:
    """Say if ``top`` often had to choose among rows with the same score."""
    if tied <= 0.01:
        return []
    return [
        f"On average {tied:.1%} of rows share the score at which top stops selecting. Every model "
        "breaks such ties in the same arbitrary order; a real tie-break may flip more."
    ]
