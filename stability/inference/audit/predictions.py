"""An audit's predictions on the test rows: whole, and in the blocks that row terms read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from stability.asking.rules import Likeliest, Rule
from stability.checks import cautions
from stability.checks.labels import counted_classes
from stability.fitting.problem import EvaluationRows
from stability.fitting.schemes import Pairing, Scheme
from stability.fitting.store import Arrays
from stability.fitting.tasks import about_top, labels_of
from stability.inference.auc.ranking import Ranking
from stability.inference.audit.summaries import entropy, quantile
from stability.inference.row_sums import RowBlocks

#: Members × rows × classes that stay in the processor's cache.
BLOCK_SIZE = 2**17
#: The share of rows on which a tied vote is taken as the ordinary luck of an even ensemble.
ORDINARY_TIES = 0.05


def by_class(p: np.ndarray, n_classes: int, positive: int | None) -> np.ndarray:
    """Return stored probabilities with their axes reversed, and every class along the first."""
    if n_classes > 2:
        return np.ascontiguousarray(p.T, dtype=float)
    at = positive or 0
    both = np.empty((2, *p.T.shape))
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
    probabilities: Any = None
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
        probabilities = None
        reference_probabilities = None
        if "probabilities" in members:
            kept = rule.positive if len(test_rows.classes) == 2 else slice(None)
            probabilities = members["probabilities"][..., kept]
            reference_probabilities = reference["probabilities"][0, :, kept]
        return cls(
            classes=test_rows.classes,
            rule=rule,
            labels=labels_of(members, rule),
            probabilities=probabilities,
            y=test_rows.y,
            reference=labels_of(reference, rule)[0],
            reference_probabilities=reference_probabilities,
            pairing=pairing,
        )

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
        classes = self.classes.tolist()
        return {
            "classes": classes,
            "positive": None if self.rule.positive is None else classes[self.rule.positive],
            "threshold": self.rule.threshold,
            "top": self.rule.top,
        }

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
        risks = self.risks(self.probabilities)
        return Ranking(
            name="roc_auc",
            scores={k: risks[k] for k in self.rated},
            y=self.y,
            weights=np.full(len(self.labels), 1 / len(self.labels)),
            n_resamples=self.n_resamples,
        )

    @cached_property
    def rated(self) -> np.ndarray:
        """The classes that AUC, recall and the like are of: the positive, or all that count."""
        if self.rule.positive is not None:
            return np.array([self.rule.positive])
        return np.flatnonzero(self.counted)

    @cached_property
    def counted(self) -> np.ndarray:
        """Whether each class counts in a mean over classes. This needs the true labels."""
        return counted_classes(np.asarray(self.y), len(self.classes))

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
        risks = self.risks(self.probabilities)
        for k, p in risks.items():
            suffix = f"[{self.classes[k]}]" if len(risks) > 1 else ""
            if self.reference_probabilities is not None:
                columns[f"reference_score{suffix}"] = self.risks(self.reference_probabilities)[k]
            low, high = np.empty((2, p.shape[1]))
            for rows in self.source.slices:
                ascending = np.sort(p[:, rows].T.astype(float, order="C"))
                low[rows] = quantile(ascending, 0.025).value
                high[rows] = quantile(ascending, 0.975).value
            columns[f"score_low{suffix}"] = low
            columns[f"score_high{suffix}"] = high
        return columns

    def overruled(self) -> bool:
        """Say if any member gives some row a label which the rule would not."""
        if self.probabilities is None:
            return False
        members = zip(self.labels, self.probabilities, strict=True)
        return any(self.rule.overrules(own, self.scores(p)) for own, p in members)

    def warnings(
        self, y: np.ndarray | None, scores: Iterable[np.ndarray], scheme: Scheme | None = None
    ) -> list[str]:
        """Say what these predictions give cause for. Without a scheme, they were supplied.

        ``y`` has the classes' true shares, and ``scores`` is members × rows × classes.
        """
        # With a top share, the user chose how few are selected, so those shares are no yardstick.
        found = cautions.about_collapse(self.labels, self.classes, None if self.rule.top else y)
        found += cautions.about_small_classes(self.y, self.classes)
        parts = (part for part in (self.labels, self.probabilities) if part is not None)
        if scheme and scheme.if_identical and all((part == part[0]).all() for part in parts):
            found.append(scheme.if_identical)
        if self.takes_a_vote:
            votes = np.hstack([Block(self, rows).votes for rows in self.source.slices])
            n_leaders = (votes == votes.max(axis=0)).sum(axis=0)
            usual = 4 * ORDINARY_TIES
            if scheme is None:
                usual = 0 if len(self.labels) == 2 else ORDINARY_TIES
            found += cautions.about_ties((n_leaders > 1).mean(), usual)
        return found + about_top(self.rule, scores)


class Block:
    """A slice of the rows. Arrays are classes × rows × members, less any axis that they lack."""

    def __init__(self, whole: Predictions, rows: slice) -> None:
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
