"""What in the data stops an audit, or changes how it should be read. Labels are positions."""

import warnings
from typing import Any

import numpy as np

from stability.checks.labels import COMMON, HANDFUL, counted_classes
from stability.checks.privacy import Note

#: A model has nearly collapsed if it leaves its favourite class this much less often than y does.
NEAR_COLLAPSE = 0.1


def announce(messages: list[str]) -> tuple[str, ...]:
    """Warn the caller of a public function, and return the messages for its result."""
    for message in messages:
        warnings.warn(message, UserWarning, stacklevel=3)
    return tuple(messages)


def require_separate_units(groups: Any, groups_test: Any) -> None:
    """Refuse test rows that ignore the training rows' units, or share them."""
    if groups is None:
        return
    if groups_test is None:
        raise ValueError(
            "groups says that rows belong to units, so the intervals need the units of X_test "
            "too. Pass groups_test."
        )
    shared = set(np.ravel(groups)) & set(np.ravel(groups_test))
    if shared:
        raise ValueError(
            f"{len(shared):,} unit(s) have rows in both the training and the test set, which makes "
            "a model look steadier and better than it is on new units. Split by unit. If you mean "
            "to test on returning units, give them new names in groups_test."
        )


def about_collapse(labels: np.ndarray, classes: np.ndarray, y: np.ndarray | None) -> list[str]:
    """Say if the members agree only because they predict one class."""
    votes = np.sum([np.bincount(member, minlength=len(classes)) for member in labels], axis=0)
    favourite = int(np.argmax(votes))
    name, others = classes.tolist()[favourite], 1 - votes[favourite] / labels.size
    expected = None if y is None else np.mean(y != favourite)
    if others == 0:
        finding = ["The model has collapsed: it predicts ", [name], " for every test row."]
    elif expected is not None and others < NEAR_COLLAPSE * expected:
        finding = [
            f"The model has nearly collapsed: {others:.2%} of its predictions are not ",
            [name],
            f", against {expected:.1%} of the true labels.",
        ]
    else:
        return []
    return [Note(*finding, " Its low disagreement is no sign of a good model.")]


def about_unmatched(y: np.ndarray, others: np.ndarray, classes: np.ndarray, what: str) -> list[str]:
    """Say if a common true label is absent from some others."""
    common = np.flatnonzero(np.bincount(y) >= COMMON * len(y))
    absent = np.setdiff1d(common, others)
    if not absent.size:
        return []
    return [
        Note(
            "The true label(s) [",
            classes[absent].tolist(),
            f"] never occur in {what}, which has [",
            classes[np.unique(others)].tolist(),
            "]. Check that both spell the classes alike.",
        )
    ]


def about_small_classes(y: np.ndarray | None, classes: np.ndarray) -> list[str]:
    """Count and name the classes that means over classes leave out."""
    if y is None or (counted := counted_classes(y, len(classes))).all():
        return []
    small = classes[~counted].tolist()
    return [
        Note(
            f"Under {HANDFUL} test rows have each of {len(small):,} class(es): ",
            small,
            ". Means over classes, such as balanced accuracy and AUC, leave them out. Check that "
            "none is a mistyped label.",
        )
    ]


def about_ties(tied: float, most: float) -> list[str]:
    """Say if the ensemble's label is a tie on more than some share of the rows."""
    if tied <= most:
        return []
    return [
        f"The members' vote is tied on {tied:.1%} of rows. Ties decide the ensemble's label there, "
        "and go against the positive class, which lowers selection_rate, tpr and the like. Use an "
        "odd number of members. To compare an old model with a new one, use audit_update."
    ]
