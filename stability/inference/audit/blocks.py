"""A block of an audit's rows, with the arrays that several row terms share."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from stability.asking.rules import Likeliest
from stability.inference.audit.summaries import entropy

if TYPE_CHECKING:
    from stability.inference.audit.predictions import Predictions


class Block:
    """A slice of the rows. Arrays are classes × rows × members, less any axis that they lack."""

    def __init__(self, whole: "Predictions", rows: slice) -> None:
        self.whole = whole
        self.rows = rows
        self.pairing = whole.pairing
        self.rule = whole.rule
        self.labels = np.ascontiguousarray(whole.labels[:, rows].T)
        self.sizes = np.ones(len(self.labels))
        self.y: Any = None if whole.y is None else whole.y[rows]
        self.reference: Any = None if whole.reference is None else whole.reference[rows]
        #: The probabilities of the members, and of the reference, or None.
        self.p: Any = None
        self.reference_p: Any = None
        if whole.probabilities is not None:
            self.p = whole.scores(whole.probabilities[:, rows])
        if whole.reference_probabilities is not None:
            self.reference_p = whole.scores(whole.reference_probabilities[rows])
        self.positions = np.arange(len(whole.classes))
        at = self.rule.positive
        #: The positive class, or else all of them.
        self.of_interest = slice(None) if at is None else slice(at, at + 1)

    def is_class(self, labels: np.ndarray) -> np.ndarray:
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
        return self.pairs(self.p, self.reference_p)

    @property
    def distinct_p(self) -> np.ndarray:
        """The probabilities, without the first of two classes, which only mirrors the second."""
        return self.p[1:] if len(self.p) == 2 else self.p

    @property
    def depends_on_other_rows(self) -> bool:
        """Whether a top share is selected, among more rows than this block's."""
        return self.rule.top is not None and self is not self.whole.all_rows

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
        if self.depends_on_other_rows:
            return self.whole.all_rows.ensemble[self.rows]
        return self.rule.decide_for_mean(self.mean)

    @cached_property
    def ensemble_without(self) -> np.ndarray:
        """The ensemble's label with each resample left out."""
        if self.whole.takes_a_vote:
            return Likeliest(self.rule.positive).decide(self._sum_of_others(self.voted))
        if self.depends_on_other_rows:
            return self.whole.all_rows.ensemble_without[self.rows]
        others = self._sum_of_others(self.p)
        if self.rule.threshold is not None:  # the other rules need only the order
            others /= others.shape[-1] - 1
        return self.rule.decide_for_mean(others)

    @cached_property
    def entropy(self) -> np.ndarray:
        """Each member's entropy."""
        return entropy(self.p)

    def _sum_of_others(self, values: np.ndarray) -> np.ndarray:
        by_resample = self.by_resample(values)
        return by_resample.sum(axis=-1, keepdims=True) - by_resample
