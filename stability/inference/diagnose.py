"""The fits behind `diagnose`, where churn comes from, and what more seeds or rows would remove.

*Flips* are splits × test rows: the share of a split's pairs of fits that differ on each row.
``both``, ``seed`` and ``sample`` are the disagreements, as fractions, between two fits that differ
in both seed and sample, in seed alone, and in sample alone.

The forecasts are clipped, and so have no slope to put an interval on. They are bootstrapped.
*Draws* of a quantity are its estimate, followed by its value in each of the bootstrap's samples.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from stability.asking.rules import Likeliest, Rule
from stability.asking.seeding import spawn_seeds
from stability.fitting.problem import Problem, Refits
from stability.fitting.splits import Fit
from stability.fitting.store import Arrays
from stability.fitting.tasks import labels_of
from stability.inference.intervals import Moments, effective_count, with_limits
from stability.inference.row_sums import summing_matrix

#: So many of a split's eighths are fitted.
N_EIGHTHS = 4
#: The fits that each rate compares, of a split's four: half 1 with seeds a and b, then half 2.
CROSSED_PAIRS = {
    "halves": [(0, 3), (1, 2)],
    "sample_only": [(0, 2), (1, 3)],
    "seed_only": [(0, 1), (2, 3)],
}
N_DRAWS = 1000
#: Doubling the rows at best divides churn by √2, as in a parametric model, and at worst keeps it.
FASTEST_FALL = 0.5**0.5
Rate = TypeVar("Rate", float, np.ndarray)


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


def churn_parts(both: Rate, seed: Rate, sample: Rate) -> dict[str, Rate]:
    """Split ``both`` into three parts, each twice a component of the vote's variance."""
    return {"sample": both - seed, "seed": both - sample, "interaction": seed + sample - both}


def forecast_with_seeds(both: Rate, seed: Rate, n_seeds: float) -> Rate:
    """Forecast ``both`` for an average of ``n_seeds`` seeds, if logits are centred Gaussians."""
    # Such logits differ in sign with chance arccos(correlation) / π. Averaging divides the seed's
    # share of their variance, and leaves what two fits have in common.
    seeds_share = 1 - np.cos(np.pi * seed)
    unshared = 1 - np.cos(np.pi * both)
    correlation = (1 - unshared) / (1 - seeds_share + seeds_share / n_seeds)
    return np.arccos(np.clip(correlation, -1, 1)) / np.pi


def fall_on_doubling(halves: ArrayLike, eighths: ArrayLike) -> np.ndarray:
    """Return the factor by which twice the rows multiply churn, from two sizes four times apart."""
    ratio = np.divide(halves, eighths, out=np.ones(np.shape(halves)), where=np.asarray(eighths) > 0)
    return np.clip(np.sqrt(ratio), FASTEST_FALL, 1)


def forecast_tables(
    flips: dict[str, np.ndarray], units: np.ndarray, n_seeds: int, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """Return a diagnosis's tables, from each kind of pair's flips, as splits × rows."""
    rates = _bootstrap(flips, units, rng)
    if "eighths" in rates:
        fall = fall_on_doubling(rates["halves"], rates["eighths"])
    else:  # the estimate is the middle of the usual range, and the other draws span it
        fall = np.append((FASTEST_FALL + 1) / 2, np.linspace(FASTEST_FALL, 1, N_DRAWS))
    churn = rates["halves"] * fall

    levels = _left_after_averaging(rates, n_seeds).mul(churn, axis="index")
    levels["doubled_data"] = churn * fall
    gains = levels.rsub(churn, axis="index")
    parts = churn_parts(rates["halves"], seed=rates["seed_only"], sample=rates["sample_only"])
    overall = rates.drop(columns=["single", "averaged"], errors="ignore")
    overall.insert(0, "disagreement", churn)

    n_splits = len(flips["halves"])
    n_units = effective_count(len(units), (np.bincount(units) ** 2).sum())
    forecasts = _rate_intervals(levels, n_units, n_splits)
    forecasts[["gain", "gain_low", "gain_high"]] = _percentile_intervals(gains).to_numpy()
    return {
        "overall": _rate_intervals(overall, n_units, n_splits).rename_axis("metric"),
        "parts": _percentile_intervals(pd.DataFrame(parts)).rename_axis("part"),
        "forecasts": forecasts.rename_axis("remedy"),
    }


def _left_after_averaging(rates: pd.DataFrame, n_seeds: int) -> pd.DataFrame:
    """Return draws of the share of churn that is left after averaging some seeds."""
    if "averaged" in rates:  # it was measured
        before = rates["single"]
        after = pd.DataFrame({"averaged_seeds": rates["averaged"]})
    else:
        before = rates["halves"]
        # A second sample cannot lower churn, so a seed rate above it is noise.
        seed = np.minimum(rates["seed_only"], before)
        after = pd.DataFrame(
            {
                "averaged_seeds": forecast_with_seeds(before, seed, n_seeds),
                "unlimited_seeds": forecast_with_seeds(before, seed, 1e9),
            }
        )
    left = after.div(before, axis="index").clip(upper=1)
    left.loc[(before == 0) | (rates["seed_only"] == 0)] = 1  # there is nothing to average away
    return left


def _bootstrap(
    flips: dict[str, np.ndarray], units: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Return draws of each rate, by Owen's (2007) bootstrap of both the splits and the units."""
    _, summing = summing_matrix(units)
    sizes = summing.sum(axis=1)
    totals = np.stack([(summing @ rate.T).T for rate in flips.values()])
    _, n_splits, n_units = totals.shape
    draws = [totals.mean(axis=1).sum(axis=1) / len(units)]
    for _ in range(N_DRAWS):
        split_counts = _times_drawn(n_splits, rng)
        unit_counts = _times_drawn(n_units, rng)
        draws.append(totals @ unit_counts @ split_counts / (n_splits * (sizes @ unit_counts)))
    return pd.DataFrame(draws, columns=list(flips))


def _times_drawn(n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw n of n things with replacement, and count each."""
    return np.bincount(rng.integers(n, size=n), minlength=n).astype(float)


def _rate_intervals(draws: pd.DataFrame, n_units: float, n_splits: int) -> pd.DataFrame:
    """Give rates the audit's kind of interval, which has a width even if nothing flipped."""
    moments = Moments(
        value=draws.iloc[0].to_numpy(),
        variance=draws.iloc[1:].var().to_numpy(),
        degrees_of_freedom=np.maximum(min(n_units, n_splits) - 1, 1),
        support=np.where(n_units > 1, n_units, 0),  # one unit says nothing of the others
        lowest=np.array(0),
        highest=np.array(1),
    )
    return pd.DataFrame(with_limits(moments), index=draws.columns)


def _percentile_intervals(draws: pd.DataFrame) -> pd.DataFrame:
    """Give differences the bootstrap's own interval, stretched if need be to hold the estimate."""
    value = draws.iloc[0]
    low, high = np.quantile(draws.iloc[1:], [0.025, 0.975], axis=0)
    return pd.DataFrame(
        {"value": value, "low": np.minimum(value, low), "high": np.maximum(value, high)}
    )
