"""A decision rule, applied to what the fit loop returns."""

from typing import Any

import numpy as np

from stability.asking.rules import Likeliest, Rule, TopShare
from stability.checks import cautions
from stability.fitting.store import Arrays


def labels_of(fits: Arrays, rule: Rule) -> np.ndarray:
    """Return some fits' labels: their own, unless a threshold or a top share is given."""
    if isinstance(rule, Likeliest):
        return fits["labels"]
    return np.array([rule.decide(scores.T) for scores in scores_of(fits)])


def scores_of(fits: Arrays) -> Any:
    """Return whichever scores some fits gave, as fits × rows × classes, or None."""
    return fits.get("probabilities", fits.get("scores"))


def about_top(rule: Rule, scores: Any) -> list[str]:
    """Say if a top share cuts through many tied scores, given as fits × rows × classes."""
    if not isinstance(rule, TopShare):
        return []
    tied = np.mean([rule.tied_at_the_cut(each.T) for each in scores])
    return cautions.about_tied_scores(float(tied))
