"""Estimate an AUC and its variance on all rows, on each group, and on each group's rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from stability.checks.subgroups import Subgroup
from stability.inference.auc.pairs import Partition, SortedScores
from stability.inference.auc.row_sets import RowSets
from stability.inference.intervals import (
    Moments,
    effective_count,
    satterthwaite,
    scaled_deviations,
    unit_freedom,
)


class Ranking(NamedTuple):
    """Some models' scores, and how their AUCs make one metric."""

    name: str
    #: For each class that is set against the rest, its position, and members × rows of scores.
    scores: dict[int, np.ndarray]
    y: np.ndarray
    #: The metric is this weighted sum over members: a mean, or the change from one to another.
    weights: np.ndarray
    #: How many independent draws the members come from, each in one run; 0 if they are fixed.
    n_resamples: int = 0


class Ranked(NamedTuple):
    """The metric on all rows, on each group, and on the rows outside each group."""

    overall: Moments
    inside: Moments
    outside: Moments
    #: Between each group and its rest, through the resamples that they share.
    covariance: np.ndarray


class _OneClass(NamedTuple):
    auc: np.ndarray  # sets × members
    #: Partitions × rows: how far each row moves the metric in its part.
    errors: np.ndarray


class _Spread(NamedTuple):
    """What each part of a partition knows of its error from the sampling of units."""

    #: The sum of the squares of the units' errors.
    squares: np.ndarray
    #: The effective number of units on the part's smallest side.
    n_units: np.ndarray


def rank_sets(ranking: Ranking, groups: Sequence[Subgroup], units: np.ndarray) -> Ranked:
    """Estimate the metric, as a mean over the classes that have an AUC in each set."""
    sets = RowSets(groups, ranking.y)
    with np.errstate(invalid="ignore", divide="ignore"):  # a set with one class has no AUC
        classes = [_one_class(ranking, k, sets) for k in ranking.scores]
        by_class = np.array([each.auc for each in classes])
        n_classes = np.sum(~np.isnan(by_class[..., 0]), axis=0)
        auc = np.nansum(by_class, axis=0) / n_classes[:, None]

        errors = np.nansum([each.errors for each in classes], axis=0)
        spreads = [
            _spread(own, codes, units, ranking)
            for own, codes in zip(errors, sets.partitions, strict=True)
        ]
        squares = [spreads[p.partition].squares[p.code] / p.share for p in sets.parts]
        support = np.array([spreads[p.partition].n_units[p.code] * p.share for p in sets.parts])
        testable = (support > 1) & (n_classes > 0)
        support = np.where(testable, support, 0)
        from_units = np.where(testable, squares / n_classes**2, 0) * support / unit_freedom(support)

    influence = np.zeros((len(auc), 0))
    if ranking.n_resamples:
        by_resample = np.nan_to_num(auc).reshape(len(auc), ranking.n_resamples, -1).mean(axis=2)
        influence = scaled_deviations(by_resample)
    from_resamples = np.vecdot(influence, influence) * testable

    moments = Moments(
        value=auc @ ranking.weights,
        variance=from_units + from_resamples,
        degrees_of_freedom=satterthwaite(from_units, from_resamples, support, ranking.n_resamples),
        support=support,
        lowest=np.full(len(auc), -1 if ranking.weights.min() < 0 else 0),
        highest=np.ones(len(auc)),
    )
    inside = slice(1, len(groups) + 1)
    outside = slice(len(groups) + 1, None)
    return Ranked(
        overall=moments.select(slice(1)),
        inside=moments.select(inside),
        outside=moments.select(outside),
        covariance=np.vecdot(influence[inside], influence[outside]),
    )


def _one_class(ranking: Ranking, k: int, sets: RowSets) -> _OneClass:
    """Set class k against the rest."""
    is_positive = ranking.y == k
    partitions = [Partition(codes, is_positive) for codes in sets.partitions]
    weighted_wins = np.zeros((len(partitions), len(is_positive)))
    pairs_won = []
    # One member at a time, so that the arrays stay in the processor's cache.
    for weight, scores in zip(ranking.weights, ranking.scores[k], strict=True):
        member = SortedScores(scores)
        wins = [partition.wins(member) for partition in partitions]
        pairs_won.append(sets.pairs_won(wins))
        for total, own in zip(weighted_wins, wins, strict=True):
            total += weight * own
    n_pairs = sets.count(is_positive) * sets.count(~is_positive)
    errors = [part.errors(total) for part, total in zip(partitions, weighted_wins, strict=True)]
    return _OneClass(auc=np.transpose(pairs_won / n_pairs), errors=np.array(errors))


def _spread(errors: np.ndarray, codes: np.ndarray, units: np.ndarray, ranking: Ranking) -> _Spread:
    # A piece is the rows of one unit in one part.
    n_units = units.max() + 1
    piece_of_row, pieces = pd.factorize(codes * n_units + units)
    part_of_piece = pieces // n_units
    counts = []
    for k in ranking.scores:
        for side in (ranking.y == k, ranking.y != k):
            if side.any():
                sizes = np.bincount(piece_of_row, side)
                n_rows = np.bincount(part_of_piece, sizes)
                counts.append(effective_count(n_rows, np.bincount(part_of_piece, sizes**2)))
    return _Spread(
        squares=np.bincount(part_of_piece, np.bincount(piece_of_row, errors) ** 2),
        n_units=np.nan_to_num(counts).min(axis=0),
    )
