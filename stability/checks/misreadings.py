"""Signs that an update's inputs do not mean what they were taken to. Each is refused."""

import numpy as np
import pandas as pd

from stability.checks.scores import CLEARLY

#: Among three or more classes, labels that no outcome has may be on this share of the rows.
STRAY_SHARE = 0.05
#: With no outcomes to go by, more distinct whole numbers than this are scores.
MOST_NUMBERED_CLASSES = 20


def require_labels_of_outcomes(name: str, labels: np.ndarray, y: np.ndarray | None) -> None:
    """Refuse predictions that were taken for labels, but are not those of the outcomes."""
    distinct = set(pd.unique(labels).tolist())
    are_numbers = labels.dtype.kind in "iuf"
    if y is None:
        if are_numbers and len(distinct) > MOST_NUMBERED_CLASSES:
            _refuse_numbers(name, f"{len(distinct):,} different whole numbers")
        return
    outcomes = set(pd.unique(y).tolist())
    strays = distinct - outcomes
    if not strays or distinct | outcomes <= {0, 1}:
        return
    if are_numbers and (len(outcomes) < 3 or np.isin(labels, list(strays)).mean() > STRAY_SHARE):
        shown = sorted(outcomes)[:5]
        _refuse_numbers(name, f"numbers such as {max(strays):g}, but the outcomes are {shown}")
    shares = pd.Series(y).value_counts(normalize=True)
    absent = [label for label in shares.index[shares >= STRAY_SHARE] if label not in distinct]
    if absent and not are_numbers and isinstance(absent[0], str):
        raise ValueError(
            f"{name} gives {min(strays)!r}, which no outcome is, and never {absent[0]!r}, which "
            "many are. Spell the classes alike. If they are so, declare them with classes "
            "(--categories)."
        )


def _refuse_numbers(name: str, found: str) -> None:
    raise ValueError(
        f"{name} holds {found}. If these are scores, put them on a scale from 0 to 1, or rank by "
        "them with top (--top). If they are labels, number them as the outcomes are. If they are "
        "classes of their own, declare them with classes (--categories)."
    )


def about_chance(
    old_lead: float, new_lead: float, assumed: object, names_positive: bool, class_is_a_guess: bool
) -> list[str]:
    """Refuse a deployed model that seems worse than chance, unless this update is its repair.

    The leads are over chance, in standard errors. ``assumed`` is the class that a single column of
    scores was taken to be of, if there is one. If that was a guess, any sign against it is enough.
    """
    if old_lead >= (0 if class_is_a_guess else -CLEARLY):
        return []
    if names_positive and new_lead > 0:
        return [
            "The old model is clearly worse than chance. If its classes are merely swapped in "
            "these rows, the gains are not real."
        ]
    if assumed is None:
        raise ValueError(
            "The old model is clearly worse than chance. Check that its classes and the outcomes "
            "are named alike, and that their rows line up. If it really is so, and the new one is "
            "not, confirm the positive class with positive (--positive)."
        )
    also = ", and so is the new" if new_lead <= 0 else ""
    raise ValueError(
        f"Read as scores of {assumed!r}, the old model is worse than chance{also}. Name the class "
        "that the scores are of, with positive (--positive)."
    )


def require_a_rule_that_divides(labels: np.ndarray, scores: np.ndarray) -> None:
    """Refuse an old rule that gives every row one decision, though its scores tell them apart."""
    if np.ptp(labels) == 0 and (scores != scores[0]).any():
        raise ValueError(
            "As read, the old model gives every row the same decision, so flips would mean "
            "nothing. Pass the rule that it is used with: threshold (--threshold) or top (--top)."
        )


def require_no_placeholder(y: np.ndarray, spoken: set[object]) -> None:
    """Refuse a common third outcome that neither model has. It stands for one that is not known."""
    shares = pd.Series(y).value_counts(normalize=True)
    unspoken = [label for label in shares.index[shares > STRAY_SHARE] if label not in spoken]
    if len(shares) > 2 and len(spoken) > 1 and unspoken:
        raise ValueError(
            f"{shares[unspoken[0]]:.0%} of the outcomes are {unspoken[0]!r}, which neither model "
            "ever gives. If it means that the outcome is not known, make it missing (--missing). "
            "If it is a real class, declare it with classes (--categories)."
        )
