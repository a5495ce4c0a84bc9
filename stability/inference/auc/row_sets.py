"""The sets of rows that each get an AUC, arranged so that few partitions have to be ranked."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from stability.checks.subgroups import Subgroup

#: A group with at most this share of every class is small: without it, rows rank much as before.
SMALL_SHARE = 0.25


class Part(NamedTuple):
    """The part of a partition that a set's variance is taken from."""

    partition: int
    code: int
    #: How much of that part is in the set.
    share: float = 1


class RowSets:
    """All rows, then each group, then each group's rest. Arrays of sets keep this order.

    Every set's AUC is exact. Only the variance of a small group's rest is borrowed from all rows,
    which saves a partition for each such group.
    """

    def __init__(self, groups: Sequence[Subgroup], y: np.ndarray) -> None:
        #: Each row's part: in one of all rows, then by each attribute, then for the large rests.
        self.partitions = [np.zeros(len(y), int)]
        inside = []
        for _, of_attribute in groupby(groups, attrgetter("attribute")):
            codes = np.zeros(len(y), int)
            for code, group in enumerate(of_attribute):
                codes[group.rows] = code
                inside.append(Part(len(self.partitions), code))
            self.partitions.append(codes)
        self._by_attribute = self.partitions[1:]

        class_sizes = np.bincount(y).clip(1)
        outside = []
        for group, part in zip(groups, inside, strict=True):
            shares = np.bincount(y[group.rows], minlength=len(class_sizes)) / class_sizes
            outside.append(self._place_rest(part, shares.max()))
        #: One for each set.
        self.parts = [Part(partition=0, code=0), *inside, *outside]

    def count(self, chosen: np.ndarray) -> np.ndarray:
        """Count the chosen rows in each set."""
        overall = chosen.sum()
        inside = [np.bincount(codes, chosen) for codes in self._by_attribute]
        outside = [overall - counts for counts in inside]
        return np.hstack([overall, *inside, *outside])

    def pairs_won(self, wins: Sequence[np.ndarray]) -> np.ndarray:
        """Count the pairs won in each set, from the rows' wins in each partition."""
        overall = wins[0].sum() / 2  # both of a pair's rows count it
        inside = []
        outside = []
        for partition, codes in enumerate(self._by_attribute, start=1):
            within = np.bincount(codes, wins[partition]) / 2
            # Among all rows, a group's wins count the pairs within it twice.
            touching = np.bincount(codes, wins[0]) - within
            inside.append(within)
            outside.append(overall - touching)
        return np.hstack([overall, *inside, *outside])

    def _place_rest(self, group: Part, share: float) -> Part:
        """Find a part for the rows outside a group, adding a partition if none will serve."""
        codes = self.partitions[group.partition]
        if share <= SMALL_SHARE or not codes.any():  # an attribute's only group has no rest
            return Part(partition=0, code=0, share=1 - share)
        if codes.max() == 1:  # the rest is the attribute's other group
            return Part(group.partition, code=1 - group.code)
        self.partitions.append((codes == group.code).astype(int))
        return Part(len(self.partitions) - 1, code=0)
