"""The fits behind `diagnose`, and how often each kind of pair of them differs.

*Flips* are splits × test rows: the share of a split's pairs that differ on each row.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from stability.asking.rules import Likeliest, Rule
from stability.asking.seeding import spawn_seeds
from stability.fitting.problem import Problem, Refits
from stability.fitting.splits import Fit
from stability.fitting.store import Arrays
from stability.fitting.tasks import labels_of

#: So many of a split's eighths are fitted.
N_EIGHTHS = 4
#: The fits that each rate compares, of a split's four: half 1 with seeds a and b, then half 2.
CROSSED_PAIRS = {
    "halves": [(0, 3), (1, 2)],
    "sample_only": [(0, 2), (1, 3)],
    "seed_only": [(0, 1), (2, 3)],
}


class Halves(NamedTuple):
    """Each split's two halves, crossed with two seeds."""

    plan: list[Fit]
    outputs: Arrays
    flips: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Experiments:
    """One model, and the three ways in which it is refitted."""

    problem: Problem
    estimator: Any
    params: dict[str, Any] | None
    rule: Rule
    n_splits: int

    def halves(self) -> Halves:
        """Fit each half of each split with its own seed, and with the other half's."""
        plan = []
        for _ in range(self.n_splits):
            split = self.problem.sampler.disjoint(n_parts=2, n_kept=2)
            plan += [replace(half, seed=other.seed) for half in split for other in split]
        outputs = self._decide("halves", plan)
        flips = {name: self._flips(outputs, pairs) for name, pairs in CROSSED_PAIRS.items()}
        return Halves(plan, outputs, flips)

    def eighths(self) -> np.ndarray:
        """Return the flips between fits to disjoint eighths."""
        plan = []
        for _ in range(self.n_splits):
            plan += self.problem.sampler.disjoint(n_parts=8, n_kept=N_EIGHTHS)
        return self._flips(self._decide("eighths", plan), combinations(range(N_EIGHTHS), 2))

    def averaging(self, crossed: list[Fit], n_seeds: int) -> dict[str, np.ndarray]:
        """Refit the halves with more seeds; return the flips of single fits, and of their means."""
        plan = [
            replace(half, seed=seed % 2**31)
            for k, half in enumerate(crossed[::2])  # the crossed plan has each half twice
            for seed in spawn_seeds(n_seeds, half.seed, k)
        ]
        outputs = self._decide("seeds", plan, keep_probabilities=True)
        labels = outputs["labels"].reshape(self.n_splits, 2, n_seeds, -1)  # the 2 are the halves
        n_classes = len(self.problem.test_rows.classes)

        # A mean's ties go to the first class, whichever is the positive one.
        rule = Likeliest() if isinstance(self.rule, Likeliest) else self.rule
        scores = outputs.get("probabilities")
        if scores is None or any(map(rule.overrules, outputs["labels"], scores.mT)):
            # No probabilities explain the model's labels, so the seeds vote.
            scores = labels[..., None] == np.arange(n_classes)
            rule = Likeliest()
        mean_scores = scores.reshape(*labels.shape, n_classes).mean(axis=2)
        averaged = rule.decide_for_mean(mean_scores.T).T
        return {
            "single": (labels[:, 0] != labels[:, 1]).mean(axis=1),
            "averaged": (averaged[:, 0] != averaged[:, 1]).astype(float),
        }

    def _decide(self, name: str, plan: list[Fit], keep_probabilities: bool = False) -> Arrays:
        """Make some fits, and return their outputs with the labels that the rule gives."""
        outputs = self.problem.fit(
            {name: Refits(self.estimator, plan, self.params)},
            keep_probabilities=keep_probabilities or not isinstance(self.rule, Likeliest),
            keep_scores=self.rule.top is not None,
        )[name]
        return outputs | {"labels": labels_of(outputs, self.rule)}

    def _flips(self, outputs: Arrays, pairs: Iterable[tuple[int, int]]) -> np.ndarray:
        labels = outputs["labels"]
        by_split = labels.reshape(self.n_splits, -1, labels.shape[-1])
        return np.mean([by_split[:, a] != by_split[:, b] for a, b in pairs], axis=0)
