"""Whether the rows that have an outcome can speak for the others."""

import numpy as np
from scipy.special import bdtr

from stability.checks.labels import HANDFUL
from stability.inference.update.pair import OldAndNew

#: So few outcomes, against another kind of row's share, would be this rare by chance.
BY_CHANCE = 0.001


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
    n_outcomes = np.bincount(of_row, weights=pair.has_outcome)
    best_share = np.max(n_outcomes / n_rows, where=n_rows >= HANDFUL, initial=0)
    is_flip = kinds // n_classes != kinds % n_classes
    return bool((bdtr(n_outcomes, n_rows, best_share / 2)[is_flip] < BY_CHANCE).any())


def are_of_one_class(pair: OldAndNew) -> bool:
    """Say whether the outcomes have one class. Beside blanks, a handful is no second one."""
    if pair.y is None:
        return False
    sizes = np.bincount(pair.y[pair.has_outcome])
    fewest = 1 if pair.has_outcome.all() else HANDFUL
    return bool(np.sum(sizes >= fewest) == 1)
