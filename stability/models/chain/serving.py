"""What a chain serves. Each version holds the scores of the one before it, or stored ones."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from stability.asking.rules import Rule
from stability.checks import answers
from stability.checks.labels import positions
from stability.checks.misreadings import ENOUGH_ROWS, require_no_mirror
from stability.kinds import Column, Scores, Table
from stability.models.chain import old_decisions
from stability.models.chain.plain import PlainVersion
from stability.models.chain.version import Served, Version
from stability.models.holding import band, moved_into_band

#: The version that stands for a stored score.
STORED = -1
#: Newest first. Only the last may be plain.
Versions = Sequence[Version | PlainVersion]


def served(versions: Versions, X: Table, rows: np.ndarray, own: Served | None = None) -> Served:
    """Return what the newest version serves. ``own`` are its estimates, if they are at hand."""
    each = [version.estimates(X, rows) for version in versions[own is not None :]]
    if own is not None:
        each.insert(0, own.at(rows))
    refusing = [
        version.number
        for version, estimates in zip(versions, each, strict=True)
        if not estimates.is_scored.all()
    ]
    if refusing:
        warnings.warn(
            f"Each of the versions {sorted(refusing)} refuses some of these rows, perhaps for a "
            "category that it never saw. It is passed over for them, so their scores may "
            "move more.",
            stacklevel=2,
        )
    before = each[-1]._replace(scores=np.full_like(each[-1].scores, np.nan))
    if versions[-1].holds_scores:  # it has nothing to hold
        before = each.pop()
    for k in reversed(range(len(each))):
        before = followed_by(
            before, each[k], versions[k].margin, holds_scores=versions[k].holds_scores
        )
    return before


def held_scores(versions: Versions, X: Table, own: Served, previous: Scores | None) -> Served:
    """Hold the newest version's estimates: to a row's stored score, or else to the chain's."""
    if previous is None:
        return served(versions, X, np.arange(len(own.scores)), own)
    old = own._replace(
        scores=_stored_scores(previous, own), set_by=np.full(len(own.scores), STORED)
    )
    held = followed_by(old, own, versions[0].margin, holds_scores=versions[0].holds_scores)
    new_rows = np.flatnonzero(~old.is_scored)
    if len(new_rows):
        by_chain = served(versions, X, new_rows, own)
        held.scores[new_rows] = by_chain.scores
        held.set_by[new_rows] = by_chain.set_by
    return held


def held_decisions(versions: Versions, X: Table, own: Served, previous: Column) -> np.ndarray:
    """Keep each stored decision that is within the margin. Ask the chain where there is none."""
    labels = _stored_labels(previous, versions, own)
    old = positions(labels, own.classes)
    decided = old_decisions.kept_or_best(own.scores, old, own.rule, versions[0].margin)
    new_rows = np.flatnonzero(pd.isna(labels))
    if len(new_rows):
        decided[new_rows] = served(versions, X, new_rows, own).decisions
    return decided


def _stored_scores(previous: Scores, own: Served) -> np.ndarray:
    answer = answers.read_scores(previous, "previous", may_have_holes=True)
    if answer.scores.ndim == 1 and np.asarray(previous).dtype.kind in "biu":
        raise ValueError("previous holds whole numbers, not scores. Only predict takes decisions.")
    if answer.headings and not answer.names_all(own.classes):  # no outcomes could check their order
        raise ValueError(
            f"The columns of previous, {list(answer.headings)}, cannot be aligned with the "
            f"classes, {own.classes.tolist()}. Name them after the classes. One that had no score "
            "takes 0."
        )
    scores = answer.aligned(own.classes, own.rule.positive).astype(float)
    if len(own.classes) == 2:
        require_no_mirror(scores[:, 1], own.scores[:, 1])
    return scores


def _stored_labels(previous: Column, versions: Versions, own: Served) -> np.ndarray:
    """Refuse a label that no version could have given, or a few that could be scores."""
    labels = np.asarray(previous, dtype=object).ravel()
    present = labels[~pd.isna(labels)]
    known = {label for version in versions for label in version.classes_}
    for label in set(present) - known:
        raise ValueError(
            f"previous holds {label!r}, which is not one of the classes, {own.classes.tolist()}. "
            "Spell it as they do, or make it missing."
        )
    if len(present) < ENOUGH_ROWS and len(own.classes) == 2 and answers.are_fractional(present):
        # A score of 1 holds the positive class, and a score of 0 the other, as their labels may.
        is_positive = present == own.classes[own.rule.positive]
        if set(present) <= {0, 1} and (is_positive != present).any():
            raise ValueError(
                f"previous holds {present[0]}, which could be a label or a score. Pass labels as "
                "integers, with None for a missing one, or scores as a column for each class."
            )
    return labels


def followed_by(old: Served, new: Served, margin: float, *, holds_scores: bool = True) -> Served:
    """Hold a version's own estimates to what was served before. Either may lack some rows."""
    before = old.scores_of(new.classes)
    rows = new.is_scored
    estimates = new.scores[rows]
    if holds_scores and not old.are_labels:
        held = moved_into_band(before[rows], estimates, margin)
        is_kept = (held == before[rows]).all(axis=1)
    else:
        labels = old.labels_among(new.classes)[rows]
        held = _holding_labels(estimates, labels, new.rule, margin, in_band=holds_scores)
        is_kept = (held != estimates).any(axis=1)  # the old decision set the score
    scores = before.copy()
    scores[rows] = held
    set_by = old.set_by.copy()
    set_by[rows] = np.where(is_kept, old.set_by[rows], new.set_by[rows])
    return new._replace(scores=scores, set_by=set_by)


def _holding_labels(
    estimates: np.ndarray, labels: np.ndarray, rule: Rule, margin: float, *, in_band: bool
) -> np.ndarray:
    labels = old_decisions.kept_or_best(estimates, labels, rule, margin)
    held = old_decisions.moved_to_decide(estimates, labels, rule)
    if not in_band:
        return held
    # With over two classes, a gain within the margin may still need a move beyond a band.
    low, high = band(estimates, margin)
    is_inside = ((low <= held) & (held <= high)).all(axis=1, keepdims=True)
    return np.where(is_inside, held, estimates)
