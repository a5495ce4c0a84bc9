"""Choosing a margin: by default, or within a budget of flips. Scores are of held-out rows."""

from typing import NamedTuple

import numpy as np

from stability.models.chain.serving import followed_by
from stability.models.chain.version import Served

#: If every score sat at the edge of its band, the Brier score would rise by about this share.
STAKE = 0.03
#: A wider band would let a score stay high although its estimate is zero.
WIDEST = 0.5
#: However steady the drift, this share of the margin remains, since some noise does.
LEAST_KEPT = 0.25
#: So many halvings find the margin.
N_HALVINGS = 20
#: A margin so wide that it holds every score that can be held.
UNLIMITED = 2.0**N_HALVINGS - 1


def automatic(
    estimates: np.ndarray, y: np.ndarray, oldest: np.ndarray | None, weights: np.ndarray
) -> float:
    """Return the margin that puts `STAKE` at risk, narrowed by any drift since the oldest scores.

    ``y`` is positions among the classes.
    """
    errors = estimates - np.eye(estimates.shape[1])[y]
    brier = weights @ np.square(errors).sum(axis=1)
    reach = 2 * estimates * (1 - estimates)  # of the band, for each unit of margin
    risk = weights @ np.square(reach).sum(axis=1)
    if risk == 0:
        return WIDEST
    kept = 1.0 if oldest is None else max(1 - drift(estimates, oldest, weights), LEAST_KEPT)
    return float(min(kept * np.sqrt(STAKE * brier / risk), WIDEST))


def drift(estimates: np.ndarray, oldest: np.ndarray, weights: np.ndarray) -> float:
    """Return the share of the scores' movement that is one way. Noise cancels; drift does not."""
    # An old change counts for as long as the oldest version is kept. Forgetting it would calm the
    # chain sooner, but costs accuracy where the drift is seasonal, so the user restarts instead.
    moves = np.nan_to_num(estimates - oldest)  # a row with no old score has not moved
    net = np.abs(weights @ moves).sum()
    gross = (weights @ np.abs(moves)).sum()
    return float(net / gross) if gross else 0.0


class Budgeted(NamedTuple):
    """How a budget is kept."""

    margin: float
    #: Whether dropping an old version would alone flip too many rows.
    needs_whole_history: bool


def within_budget(budget: float, own: Served, deployed: Served, shortened: Served) -> Budgeted:
    """Judge by held-out estimates, and what the whole and the shortened history serve there."""

    def decisions(old: Served, margin: float) -> np.ndarray:
        return followed_by(old, own, margin).decisions

    in_use = decisions(deployed, UNLIMITED)
    needs_whole_history = bool(np.mean(decisions(shortened, UNLIMITED) != in_use) > budget)
    old = deployed if needs_whole_history else shortened
    # A margin has no upper limit, so search for margin / (1 + margin), which is under 1.
    squashed = UNLIMITED / (1 + UNLIMITED)
    for step in 0.5 ** np.arange(1, N_HALVINGS + 1):
        narrower = squashed - step
        if np.mean(decisions(old, narrower / (1 - narrower)) != in_use) <= budget:
            squashed = narrower
    return Budgeted(float(squashed / (1 - squashed)), needs_whole_history)
