"""Decision rules: the three ways in which scores become labels.

Here, scores are classes × rows × any other axes, and a class is named by its position.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from stability.checks.arguments import check_number, check_share
from stability.checks.labels import positive_class
from stability.kinds import Label

#: A mean may lie this far under a threshold that all its terms reach, if only in single precision.
MEAN_SLACK = 1e-7
#: Scores this close are tied, since a model may have compared them in single precision.
NEAR_TIE = 1e-6


@dataclass(frozen=True)
class Likeliest:
    """The highest score wins. A tie goes to the first class that is not the positive one."""

    positive: int | None = None
    threshold: ClassVar[None] = None
    top: ClassVar[None] = None

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """Return the class of each row."""
        return _best_class(scores, self.positive)

    decide_for_mean = decide

    def overrules(self, labels: np.ndarray, scores: np.ndarray) -> bool:
        """Say if a model gives any label that this rule would not, however a tie were broken."""
        shortfall = scores.max(axis=0) - scores[labels, np.arange(len(labels))]
        return bool((shortfall > NEAR_TIE).any())

    def in_words(self, classes: np.ndarray) -> None:
        """Say nothing, since this is the default."""


@dataclass(frozen=True)
class Threshold:
    """Select a row whose probability reaches a threshold. Any other gets its next best class."""

    positive: int | None
    threshold: float
    #: The class that the threshold applies to. A model's own may not be the positive one.
    selects: int
    top: ClassVar[None] = None

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """Decide from one model's scores. The threshold in single precision reaches it too."""
        _require_numbers(scores)
        labels = self._cut_at(self.threshold, scores)
        labels[scores[self.selects] == np.float32(self.threshold)] = self.selects
        return labels

    def decide_for_mean(self, scores: np.ndarray) -> np.ndarray:
        """Decide from the mean of several models' scores."""
        return self._cut_at(self.threshold - MEAN_SLACK, scores)

    def overrules(self, labels: np.ndarray, scores: np.ndarray) -> bool:
        """Say if a model gives any label that this rule would not, however a tie were broken."""
        disputed = scores[self.selects, self.decide(scores) != labels]
        return bool((abs(disputed - self.threshold) > NEAR_TIE).any())

    def in_words(self, classes: np.ndarray) -> str:
        """State the rule."""
        name = classes.tolist()[self.selects]
        return f"Models predict {name!r} where its probability is at least {self.threshold:g}."

    def _cut_at(self, cut: float, scores: np.ndarray) -> np.ndarray:
        labels = _best_class(scores, self.positive, apart_from=self.selects)
        labels[scores[self.selects] >= cut] = self.selects
        return labels


@dataclass(frozen=True)
class TopShare:
    """Select the share of rows with the highest scores. Any other gets its next best class."""

    positive: int
    top: float
    threshold: ClassVar[None] = None

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """Return the class of each row."""
        _require_numbers(scores)
        labels = _best_class(scores, self.positive, apart_from=self.positive)
        # Ties go by one shuffled order, since the user's may be sorted by group or by label.
        shuffled = np.random.default_rng(0).permutation(len(labels))
        ranked = shuffled[np.argsort(-scores[self.positive][shuffled], axis=0, kind="stable")]
        np.put_along_axis(labels, ranked[: self.n_selected(len(labels))], self.positive, axis=0)
        return labels

    decide_for_mean = decide

    def overrules(self, labels: np.ndarray, scores: np.ndarray) -> bool:
        """Say if a model gives any label that this rule would not, however a tie were broken."""
        disputed = scores[self.positive, self.decide(scores) != labels]
        return bool((abs(disputed - self._lowest_selected(scores)) > NEAR_TIE).any())

    def in_words(self, classes: np.ndarray) -> str:
        """State the rule."""
        name = classes.tolist()[self.positive]
        return f"Each model gives {name!r} to the {100 * self.top:g}% of rows it scores highest."

    def n_selected(self, n_rows: int) -> int:
        """Count the rows that are selected."""
        return max(round(self.top * n_rows), 1)

    def tied_at_the_cut(self, scores: np.ndarray) -> float:
        """Return the share of a model's rows that can be separated only arbitrarily."""
        ranking = scores[self.positive]
        cut = self._lowest_selected(scores)
        if np.sum(ranking >= cut) == self.n_selected(len(ranking)):
            return 0
        return float(np.mean(ranking == cut))

    def _lowest_selected(self, scores: np.ndarray) -> float:
        return np.sort(scores[self.positive])[-self.n_selected(scores.shape[1])]


Rule = Likeliest | Threshold | TopShare


def given_rule(
    classes: np.ndarray, positive: Label, threshold: float | None, top: float | None
) -> Rule:
    """Check the user's keywords, and return their rule."""
    position = positive_class(classes, positive)
    if threshold is None and top is None:
        return Likeliest(position)
    if threshold is not None and top is not None:
        raise ValueError("Pass threshold or top, not both.")
    if position is None:
        raise ValueError(
            f"With {len(classes)} classes, pass positive to name the one that threshold or top "
            f"selects: one of {classes.tolist()}."
        )
    if top is not None:
        return TopShare(position, check_number("top", top, zero=False, below=1))
    return Threshold(position, check_share("threshold", threshold), selects=position)


def stored_rule(fields: dict[str, Any]) -> Likeliest | Threshold:
    """Rebuild an estimator's rule from its fields, which is how pickles hold it."""
    if fields.get("threshold") is None:
        return Likeliest(fields["positive"])
    return Threshold(fields["positive"], fields["threshold"], fields["selects"])


def _best_class(
    scores: np.ndarray, positive: int | None, apart_from: int | None = None
) -> np.ndarray:
    candidates = [k for k in range(len(scores)) if k != apart_from]
    candidates.sort(key=lambda k: k == positive)  # so that it loses a tie
    best = np.full(scores.shape[1:], candidates[0], np.min_scalar_type(len(scores)))
    highest = scores[candidates[0]]
    for k in candidates[1:]:
        best[scores[k] > highest] = k
        highest = np.maximum(highest, scores[k])
    return best


def _require_numbers(scores: np.ndarray) -> None:
    if np.isnan(scores).any():
        raise ValueError("The model's scores hold NaN, so no threshold or top can be applied.")
