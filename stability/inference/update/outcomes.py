"""Whether the rows that have an outcome can speak for the rows that flip."""

import numpy as np
from scipy.special import bdtr

from stability.inference.update.pair import UNKNOWN, OldAndNew

#: So few outcomes, against another kind of row's share, would be this rare by chance.
BY_CHANCE = 0.001
#: A kind of row with fewer rows than this sets no standard for the others.
FEWEST_ROWS = 10


def are_skewed(pair: OldAndNew) -> bool:
    """Say whether some kind of flip clearly has outcomes under half as often as other rows do.

    A kind of row is a pair of an old and a new decision. If only approved loans have outcomes, the
    rows that go from "no" to "yes" have none, and no metric sees what the new model does with them.
    """
    if pair.y is None:
        return False
    n_classes = len(pair.classes)
    kinds, of_row = np.unique(pair.old.astype(int) * n_classes + pair.new, return_inverse=True)
    n_rows = np.bincount(of_row)
    n_outcomes = np.bincount(of_row, weights=pair.y != UNKNOWN)
    best_share = np.max(n_outcomes / n_rows, where=n_rows >= FEWEST_ROWS, initial=0)
    is_flip = kinds // n_classes != kinds % n_classes
    return bool((bdtr(n_outcomes, n_rows, best_share / 2)[is_flip] < BY_CHANCE).any())
