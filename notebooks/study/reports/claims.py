"""The rules by which an estimate supports a claim, contradicts it, or leaves it open."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from study.display import Table
from study.published import PRINTED_ROUNDING_ERROR
from study.statistics.standard_errors import Estimate

SIGN_Z = 2
MATCH_Z = 3  # wider, because dozens of figures are matched
#: A standard error from fewer trials or reruns is too rough for a notebook to rest a verdict on.
MIN_REPEATS = 10

HOLDS = "holds"
CORRECTED = "holds with a correction"
FAILS = "does not hold"
UNKNOWN = "cannot tell"

#: Supported, contradicted, or left open.
Outcome = bool | None


def is_positive(estimate: Estimate) -> Outcome:
    """Say whether an estimate is clearly above zero, clearly below, or neither."""
    if abs(estimate.value) > SIGN_Z * estimate.se:
        return bool(estimate.value > 0)
    return None


def is_negative(estimate: Estimate) -> Outcome:
    """Say the opposite of `is_positive`."""
    return is_positive(estimate.scaled(-1))


def matches(ours: Estimate, figure: float, *, rounding: float = PRINTED_ROUNDING_ERROR) -> bool:
    """Say whether ours could be a rerun of a published figure, taken to be as noisy."""
    allowed = MATCH_Z * np.sqrt(2 * ours.se**2 + rounding**2)
    return bool(abs(ours.value - figure) <= allowed)


def same_ends(
    ours: Collection[Estimate], low: float, high: float, *, rounding: float = PRINTED_ROUNDING_ERROR
) -> bool:
    """Say whether our lowest and highest could be reruns of a published range's two ends."""
    same_low = matches(min(ours), low, rounding=rounding)
    same_high = matches(max(ours), high, rounding=rounding)
    return same_low and same_high


def every(outcomes: Iterable[Outcome]) -> Outcome:
    """Combine outcomes: one contradiction sinks them, and one doubt leaves them open."""
    seen = list(outcomes)
    if False in seen:
        return False
    if None in seen:
        return None
    return True


def average(estimates: Iterable[Estimate]) -> Estimate:
    """Average independent estimates, such as one from each of some fixed datasets."""
    values, errors = np.array(list(estimates)).T
    return Estimate(float(values.mean()), float(np.linalg.norm(errors) / len(errors)))


@dataclass(frozen=True)
class Check:
    """One testable part of a claim."""

    what: str
    published: str
    ours: str
    outcome: Outcome


@dataclass(frozen=True)
class Claim:
    """A claim's main point, and the details stated with it."""

    title: str
    main: Sequence[Check]
    details: Sequence[Check] = ()

    @property
    def verdict(self) -> str:
        """The main point decides; a contradicted detail is a correction."""
        main = every(check.outcome for check in self.main)
        if main is None:
            return UNKNOWN
        if not main:
            return FAILS
        if every(check.outcome for check in self.details) is False:
            return CORRECTED
        return HOLDS

    def table(self, number: int) -> Table:
        """Lay the checks out under the claim's number and verdict."""
        words = {True: "consistent", False: "contradicted", None: "unclear"}
        rows = {}
        for kind, checks in {"Main": self.main, "Detail": self.details}.items():
            for position, check in enumerate(checks, 1):
                label = f"{kind} {position}" if len(checks) > 1 else kind
                rows[label] = {
                    "Check": check.what,
                    "Published": check.published,
                    "Ours": check.ours,
                    "Result": words[check.outcome],
                }
        caption = f"Claim {number}. {self.title}: {self.verdict}."
        return Table(rows, caption, words=["Check", "Published", "Ours", "Result"])
