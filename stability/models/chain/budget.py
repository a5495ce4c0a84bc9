"""The narrowest margin that keeps an update within a budget of flips."""

from typing import NamedTuple

import numpy as np

from stability.models.chain.versions import Served, followed_by

#: So many halvings find the margin.
N_HALVINGS = 20
#: A margin so wide that it holds every score that can be held.
UNLIMITED = 2.0**N_HALVINGS - 1


class Spending(NamedTuple):
    """How a budget is kept."""

    margin: float
    #: Whether dropping an old version would alone flip too many rows.
    needs_whole_history: bool


def spend(budget: float, own: Served, deployed: Served, shortened: Served) -> Spending:
    """Judge by held-out estimates, and what the whole and the shortened history serve there."""

    def decisions(old: Served, margin: float) -> np.ndarray:
        return own.rule.decide(followed_by(old, own, margin).scores.T)

    in_use = decisions(deployed, UNLIMITED)
    needs_whole_history = bool(np.mean(decisions(shortened, UNLIMITED) != in_use) > budget)
    old = deployed if needs_whole_history else shortened
    # A margin has no upper limit, so search for margin / (1 + margin), which is under 1.
    squashed = UNLIMITED / (1 + UNLIMITED)
    for step in 0.5 ** np.arange(1, N_HALVINGS + 1):
        narrower = squashed - step
        if np.mean(decisions(old, narrower / (1 - narrower)) != in_use) <= budget:
            squashed = narrower
    return Spending(float(squashed / (1 - squashed)), needs_whole_history)
