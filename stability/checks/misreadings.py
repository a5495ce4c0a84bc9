"""Signs that labels are misspelt, or that scores are those of another class. Each is refused."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from stability.checks.labels import COMMON, require_one_kind, spelling
from stability.kinds import Label

#: With no outcomes to go by, more distinct whole numbers than this are scores.
MOST_NUMBERED_CLASSES = 20
#: Scores are reversed if they are worse than chance by so many standard errors.
CLEARLY = 3

#: So many rows show whether stored scores are another class's.
ENOUGH_ROWS = 30
#: Scores that are this far from the new ones on average, but whose complements are near, are.
FAR = 0.4


def require_one_spelling(two: dict[str, np.ndarray], real: Collection[Label] = ()) -> None:
    """Refuse two sets of labels that each have their own name for a class.

    Each is a column, or a model's list of its classes. Labels in ``real`` are known to be classes.
    """
    require_one_kind(two)
    ours, theirs = (pd.Series(each).value_counts(normalize=True).to_dict() for each in two.values())
    only_ours = ours.keys() - theirs.keys()
    only_theirs = theirs.keys() - ours.keys()
    both = ours.keys() | theirs.keys()
    if not only_ours or not only_theirs or both <= {0, 1} or both <= set(real):
        return

    # Among many classes, a rare one may be absent from each side by chance.
    are_columns = all(len(labels) > len(both) for labels in two.values())
    are_common = all(
        max(shares[label] for label in own) >= COMMON
        for shares, own in ((ours, only_ours), (theirs, only_theirs))
    )
    counts_from_zero = any(shares.keys() == set(range(len(shares))) for shares in (ours, theirs))
    signs = [
        len(only_ours) == len(ours),  # they have nothing in common
        len(ours) == len(theirs) == 2,
        len(set(map(spelling, both))) < len(both),
        are_columns and are_common,
        counts_from_zero and not (are_columns and 0 in ours and 0 in theirs),
    ]
    if any(signs):
        first, second = two
        raise ValueError(
            f"The label(s) {sorted(only_ours)[:5]} never occur in {second}, which has "
            f"{sorted(theirs)[:10]}. So {first} and {second} seem to be spelt or numbered "
            "differently; XGBoost, for one, always counts from 0. Spell the classes alike in both, "
            "or wrap a model in a function that renames its labels."
        )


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
    if are_numbers and (len(outcomes) < 3 or np.isin(labels, list(strays)).mean() > COMMON):
        shown = sorted(outcomes)[:5]
        _refuse_numbers(name, f"numbers such as {max(strays):g}, but the outcomes are {shown}")
    shares = pd.Series(y).value_counts(normalize=True)
    absent = [label for label in shares.index[shares >= COMMON] if label not in distinct]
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
    unspoken = [label for label in shares.index[shares > COMMON] if label not in spoken]
    if len(shares) > 2 and len(spoken) > 1 and unspoken:
        raise ValueError(
            f"{shares[unspoken[0]]:.0%} of the outcomes are {unspoken[0]!r}, which neither model "
            "ever gives. If it means that the outcome is not known, make it missing (--missing). "
            "If it is a real class, declare it with classes (--categories)."
        )


def lead_over_chance(scores: np.ndarray, y: np.ndarray) -> float:
    """Return how well scores, as rows × classes, go with the true classes, in standard errors.

    It is their correlation times the root of the rows, and 0 if either does not vary.
    """
    truth = y[:, None] == np.arange(scores.shape[1])
    truth = truth - truth.mean(axis=0)
    scores = scores - scores.mean(axis=0)
    spread = np.linalg.norm(scores) * np.linalg.norm(truth)
    if spread < 1e-9:
        return 0
    return float(np.vdot(scores, truth) / spread * np.sqrt(len(y) - 1))


def require_no_mirror(stored: np.ndarray, estimates: np.ndarray) -> None:
    """Refuse stored scores of two classes that are the complements of the new ones."""
    known = ~np.isnan(stored)
    if known.sum() < ENOUGH_ROWS:
        return
    gap = np.abs(stored - estimates)[known].mean()
    gap_if_swapped = np.abs(1 - stored - estimates)[known].mean()
    if gap > FAR and gap_if_swapped < gap / 3:
        raise ValueError(
            "previous mirrors the new scores, so it must be the other class's. Store the positive "
            "class's score, or a column for each class, named after it."
        )
