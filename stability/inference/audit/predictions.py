"""An audit's predictions, and the blocks of rows that its row terms are computed from."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from stability.asking.rules import Likeliest, Rule
from stability.checks import cautions
from stability.fitting.problem import EvaluationRows
from stability.fitting.schemes import Pairing
from stability.fitting.store import Arrays
from stability.inference.auc.ranking import Ranking
from stability.inference.decisions import labels_of
from stability.inference.row_sums import RowBlocks

#: Members × rows × classes that stay in the processor's cache.
BLOCK_SIZE = 2**17
#: The share of rows on which a tied vote is taken as the ordinary luck of an even ensemble.
ORDINARY_TIES = 0.05


def by_class(p: np.ndarray, n_classes: int, positive: int | None) -> np.ndarray:
    """Return stored probabilities with their axes reversed, and every class along the first."""
    if n_classes > 2:
        return np.ascontiguousarray(p.T, dtype=float)
    both, at = np.empty((2, *p.T.shape)), positive or 0
    both[at] = p.T
    np.subtract(1, both[at], out=both[1 - at])
    return both


@dataclass(frozen=True, eq=False)
class Predictions:
    """Members' predictions on the test rows. Labels are positions in ``classes``."""

    classes: np.ndarray
    rule: Rule
    labels: np.ndarray  # members × rows
    #: Members × rows × classes. With two classes: members × rows, of the positive one.
    probabilities: np.ndarray | None = None
    y: np.ndarray | None = None
    reference: np.ndarray | None = None
    reference_probabilities: np.ndarray | None = None
    pairing: Pairing = "all"
    #: The members follow a rule that is not known, so their ensemble can only take a vote.
    by_vote: bool = False

    @classmethod
    def of_fits(
        cls,
        test_rows: EvaluationRows,
        rule: Rule,
        members: Arrays,
        reference: Arrays,
        pairing: Pairing,
    ) -> Self:
        """Gather the fit loop's outputs for the members, and for the one reference fit."""
        classes, y, p, reference_p = test_rows.classes, test_rows.y, None, None
        if "probabilities" in members:
            kept = rule.positive if len(classes) == 2 else slice(None)
            p, reference_p = (
                members["probabilities"][..., kept],
                reference["probabilities"][0, :, kept],
            )
        labels, (theirs,) = labels_of(members, rule), labels_of(reference, rule)
        return cls(classes, rule, labels, p, y, theirs, reference_p, pairing)

    def following_own_rule(self) -> Self:
        """Have the ensemble vote, if no rule was given and the labels are not the likeliest."""
        if isinstance(self.rule, Likeliest) and self.overruled():
            return replace(self, by_vote=True)
        return self

    @property
    def n_resamples(self) -> int:
        """How many independent draws the members come from."""
        return len(self.labels) // (2 if self.pairing == "halves" else 1)

    @property
    def settings(self) -> dict[str, Any]:
        """What a result records of the classes."""
        classes, at = self.classes.tolist(), self.rule.positive
        rule = {"threshold": self.rule.threshold, "top": self.rule.top}
        return {"classes": classes, "positive": None if at is None else classes[at], **rule}

    @property
    def takes_a_vote(self) -> bool:
        """Whether the ensemble's label is the members' majority."""
        return self.probabilities is None or self.by_vote

    @property
    def source(self) -> RowBlocks:
        """The rows, in blocks."""
        n_members, n_rows = self.labels.shape
        step = max(BLOCK_SIZE // (n_members * len(self.classes)), 64)
        slices = [slice(start, start + step) for start in range(0, n_rows, step)]
        return RowBlocks(partial(Block, self), slices, self.classes, self.n_resamples)

    @property
    def ranking(self) -> Ranking | None:
        """What the members' mean AUC is computed from."""
        if self.probabilities is None or self.y is None:
            return None
        weights = np.full(len(self.labels), 1 / len(self.labels))
        risks = self.risks(self.probabilities)
        return Ranking("roc_auc", risks, self.y, weights, self.n_resamples)

    @cached_property
    def all_rows(self) -> "Block":
        """One block of every row, for a rule that ranks them."""
        return Block(self, slice(None))

    @cached_property
    def ensemble(self) -> np.ndarray:
        """The ensemble's label."""
        return np.concatenate([Block(self, rows).ensemble for rows in self.source.slices])

    def scores(self, p: np.ndarray) -> np.ndarray:
        """Lay out some of these probabilities as the rule takes them."""
        return by_class(p, len(self.classes), self.rule.positive)

    def risks(self, p: np.ndarray) -> dict[int, np.ndarray]:
        """Pick the positive class from some of these probabilities, or else each class."""
        at = self.rule.positive
        if len(self.classes) == 2:
            return {at or 0: p}
        return {k: p[..., k] for k in range(len(self.classes)) if at in (k, None)}

    def score_columns(self) -> dict[str, np.ndarray]:
        """Return the reference's score for each row, and the middle 95% of the members'."""
        columns: dict[str, np.ndarray] = {}
        if self.probabilities is None:
            return columns
        for k, p in (risks := self.risks(self.probabilities)).items():
            suffix = f"[{self.classes[k]}]" if len(risks) > 1 else ""
            if self.reference_probabilities is not None:
                columns[f"reference_score{suffix}"] = self.risks(self.reference_probabilities)[k]
            ordered = (
                np.sort(p[:, rows].T.astype(float, order="C")) for rows in self.source.slices
            )
            limits = [[quantile(each, q)[0] for q in (0.025, 0.975)] for each in ordered]
            columns[f"score_low{suffix}"], columns[f"score_high{suffix}"] = np.hstack(limits)
        return columns

    def overruled(self) -> bool:
        """Say if any member gives some row a label which the rule would not."""
        if self.probabilities is None:
            return False
        members = zip(self.labels, self.probabilities, strict=True)
        return any(self.rule.overrules(own, self.scores(p)) for own, p in members)

    def about_ties(self, supplied: bool = False) -> list[str]:
        """Say if ties decide many of the ensemble's labels."""
        if not self.takes_a_vote:
            return []
        votes = np.hstack([Block(self, rows).votes for rows in self.source.slices])
        tied = ((votes == votes.max(axis=0)).sum(axis=0) > 1).mean()
        if supplied:
            return cautions.about_ties(tied, 0 if len(self.labels) == 2 else ORDINARY_TIES)
        return cautions.about_ties(tied, 4 * ORDINARY_TIES)

    def are_identical(self) -> bool:
        """Say whether all members predict exactly alike."""
        parts = (part for part in (self.labels, self.probabilities) if part is not None)
        return all((part == part[0]).all() for part in parts)


class Block:
    """A slice of the rows. Arrays are classes × rows × members, less any axis that they lack."""

    def __init__(self, whole: Predictions, rows: slice) -> None:
        self.whole, self.rows, self.pairing, self.rule = whole, rows, whole.pairing, whole.rule
        self.labels = np.ascontiguousarray(whole.labels[:, rows].T)
        self.sizes = np.ones(len(self.labels))
        self.y, self.reference, self.reference_p = (
            None if part is None else part[rows]
            for part in (whole.y, whole.reference, whole.reference_probabilities)
        )
        p = whole.probabilities
        self.p: Any = None if p is None else whole.scores(p[:, rows])
        self.positions = np.arange(len(whole.classes))
        #: The positive class, or else all of them.
        at = self.rule.positive
        self.of_interest = slice(None) if at is None else slice(at, at + 1)

    def is_class(self, labels: Any) -> np.ndarray:
        """Say of each class, along a new first axis, where the labels name it."""
        return np.equal.outer(self.positions.astype(labels.dtype), labels)

    def by_resample(self, values: np.ndarray) -> np.ndarray:
        """Average the members that come from one resample."""
        if self.pairing == "halves":
            return np.add(values[..., ::2], values[..., 1::2], dtype=float) / 2
        return values

    def pairs(self, members: np.ndarray, reference: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the two sides of the compared pairs, unless all are compared with all."""
        if self.pairing == "halves":
            return members[..., ::2], members[..., 1::2]
        return members, np.broadcast_to(reference[..., None], members.shape)

    @cached_property
    def paired_p(self) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities of the two sides."""
        theirs = self.reference_p
        return self.pairs(self.p, None if theirs is None else self.whole.scores(theirs))

    @cached_property
    def voted(self) -> np.ndarray:
        """Whether each member votes for each class."""
        return self.is_class(self.labels)

    @cached_property
    def votes(self) -> np.ndarray:
        """Each class's number of votes."""
        return self.voted.sum(axis=-1)

    @cached_property
    def mean(self) -> np.ndarray:
        """Each class's mean probability, or else its share of the votes."""
        if self.p is None:
            return self.votes / self.labels.shape[1]
        if len(self.p) > 2:
            return self.p.mean(axis=-1)
        # From one class's mean, so that exactly ½ is a tie whatever the rounding.
        return self.whole.scores(self.p[self.rule.positive].mean(axis=-1))

    @cached_property
    def ensemble(self) -> np.ndarray:
        """The rule's label for the members' mean probability, or else their majority."""
        if self.whole.takes_a_vote:
            return Likeliest(self.rule.positive).decide(self.votes)
        if self.rule.top is not None and self is not self.whole.all_rows:
            return self.whole.all_rows.ensemble[self.rows]
        return self.rule.decide_for_mean(self.mean)

    @cached_property
    def ensemble_without(self) -> np.ndarray:
        """The ensemble's label with each resample left out."""
        by_vote = self.whole.takes_a_vote
        if not by_vote and self.rule.top is not None and self is not self.whole.all_rows:
            return self.whole.all_rows.ensemble_without[self.rows]
        scores = self.by_resample(self.voted if by_vote else self.p)
        others = scores.sum(axis=-1, keepdims=True) - scores
        if by_vote:
            return Likeliest(self.rule.positive).decide(others)
        if self.rule.threshold is not None:  # the other rules need only the order
            others /= others.shape[-1] - 1
        return self.rule.decide_for_mean(others)

    @cached_property
    def entropy(self) -> np.ndarray:
        """Each member's entropy."""
        return entropy(self.p)


def quantile(ordered: np.ndarray, q: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a linear quantile along a sorted last axis, the value below it, and the next step."""
    below, fraction = divmod(q * (ordered.shape[-1] - 1), 1)
    floor = ordered[..., int(below)]
    step = ordered[..., int(below) + 1] - floor
    return floor + fraction * step, floor, step


def log2(p: np.ndarray) -> np.ndarray:
    """Return a logarithm for which 0 log 0 is 0."""
    return np.log2(np.maximum(p, np.finfo(float).tiny))


def entropy(p: np.ndarray) -> np.ndarray:
    """Return the entropy over the first axis, in bits."""
    return 0 - np.einsum("k...,k...->...", p, log2(p))  # a plain minus would give −0.0
