"""From row terms, units and subgroups to tables of estimates, gaps and intervals.

`row_sums` adds up the terms, `variances` turns the sums into values and variances, and `intervals`
turns those into limits. This module chooses the sets of rows, and lays out the tables.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd

from stability.checks.privacy import count_people
from stability.checks.subgroups import Subgroup, cell_codes, subgroups
from stability.inference.auc.ranking import Ranking, rank_sets
from stability.inference.intervals import ALPHA, Moments, difference_interval, with_limits
from stability.inference.row_sums import RowBlocks, RowSums, Sums, summing_matrix
from stability.inference.terms import Metric, Term, row_mean
from stability.inference.variances import NUMERICAL_ZERO, covariance, measure

#: So many numbers are worked on at once, however many subgroups there are.
BATCH_SIZE = 2**17

#: Some of a table's columns, each as an array of groups × metrics.
Columns = dict[str, np.ndarray]


class Estimates(NamedTuple):
    """Tables shaped as an audit's."""

    overall: pd.DataFrame
    by_group: pd.DataFrame
    gaps: pd.DataFrame
    error_analysis: pd.DataFrame
    by_row: dict[str, np.ndarray]


def estimate(
    source: RowBlocks,
    metrics: Iterable[Metric],
    units: np.ndarray,
    attributes: pd.DataFrame | None = None,
    *,
    correct: np.ndarray | None = None,
    ranking: Ranking | None = None,
) -> Estimates:
    """Estimate each metric on all rows, on each subgroup, and on each against the rest.

    With ``correct``, each subgroup is also split into its right and its wrong rows. With
    ``ranking``, an AUC joins every table but that one.
    """
    if attributes is None:
        attributes = pd.DataFrame()
    cells = cell_codes(attributes, len(units))
    if correct is not None:
        cells = 2 * cells + ~correct
    row_sums = RowSums(source, metrics, cells, units)

    everyone = Subgroup("overall", "all", np.arange(len(units)))
    groups = list(subgroups(attributes))
    has_rest = np.array([len(group.rows) < len(units) for group in groups], dtype=bool)
    compared = list(compress(groups, has_rest))

    on_all_rows = measure(row_sums, row_sums.everything).moments
    overall = _table([everyone], row_sums.names, [with_limits(on_all_rows)])
    by_group = _levels(row_sums, groups)
    gaps = _gaps(row_sums, compared)
    if ranking is not None:
        auc = rank_sets(ranking, groups, units)
        auc_gaps = _contrast(
            inside=auc.inside.select(has_rest),
            outside=auc.outside.select(has_rest),
            between=auc.covariance[has_rest],
            groups=compared,
        )
        overall = _with_metric(overall, ranking.name, with_limits(auc.overall))
        by_group = _with_metric(by_group, ranking.name, with_limits(auc.inside))
        gaps = _with_metric(gaps, ranking.name, auc_gaps)
    return Estimates(
        overall=overall.set_index("metric")[["value", "low", "high"]],
        by_group=by_group,
        gaps=gaps,
        error_analysis=_error_analysis(row_sums, [everyone, *groups], correct),
        by_row=row_sums.by_row(),
    )


def moments_of_means(
    values: np.ndarray, units: np.ndarray, further_variance: np.ndarray
) -> Moments:
    """Return the moments of the means of some plain values, as quantities × rows × resamples.

    ``further_variance`` is added to the variance from resamples.
    """
    # A unit's rows are added up first, so that the noise that they share counts as the unit's.
    _, summing = summing_matrix(units)
    sizes = summing.sum(axis=1)
    totals = np.array([summing @ quantity for quantity in values])
    source = RowBlocks(
        block=lambda part: SimpleNamespace(sizes=sizes[part], totals=totals[:, part]),
        slices=[slice(None)],
        classes=np.arange(len(values)),  # a column for each quantity
        n_resamples=values.shape[-1],
    )
    mean = row_mean("mean", "A quantity's mean.", lambda block: Term.mean_of(block.totals))
    row_sums = RowSums(source, [mean], cells=np.zeros(len(sizes), int), units=np.arange(len(sizes)))
    return measure(row_sums, row_sums.everything, further_variance).moments.select(0)


def _levels(row_sums: RowSums, groups: Sequence[Subgroup], **labels: np.ndarray) -> pd.DataFrame:
    """Tabulate each metric on each group."""
    batches = [with_limits(measure(row_sums, sums).moments) for sums in _batches(row_sums, groups)]
    sizes = np.array([len(group.rows) for group in groups], dtype=np.int64)
    people = np.array([count_people(row_sums.units[group.rows]) for group in groups], np.int64)
    return _table(groups, row_sums.names, batches, **labels, n=sizes).assign(
        people=np.repeat(people, len(row_sums.names))
    )


def _error_analysis(
    row_sums: RowSums, groups: Sequence[Subgroup], correct: np.ndarray | None
) -> pd.DataFrame:
    """Tabulate each metric on each group's right rows, and on its wrong ones."""
    parts = []
    outcomes = []
    if correct is not None:
        for group in groups:
            for outcome in (True, False):
                chosen = group.rows[correct[group.rows] == outcome]
                if len(chosen):
                    parts.append(group._replace(rows=chosen))
                    outcomes.append(outcome)
    return _levels(row_sums, parts, correct=np.array(outcomes, dtype=bool))


def _gaps(row_sums: RowSums, groups: Sequence[Subgroup]) -> pd.DataFrame:
    """Tabulate each metric's difference between each group and everyone else."""
    batches = []
    for sums in _batches(row_sums, groups):
        inside = measure(row_sums, sums)
        outside = measure(row_sums, row_sums.outside(sums))
        between = covariance(inside, outside, sums.across)
        batches.append(_contrast(inside.moments, outside.moments, between, groups))
    return _table(groups, row_sums.names, batches)


def _contrast(
    inside: Moments, outside: Moments, between: np.ndarray, groups: Sequence[Subgroup]
) -> Columns:
    """Compare groups with their rests, given the covariance between them and all the groups."""
    low, high = difference_interval(inside, outside, between)
    # Bonferroni's correction, for each metric. Two groups of one attribute make one comparison.
    group_counts = Counter(group.attribute for group in groups).values()
    n_comparisons = sum(1 if count == 2 else count for count in group_counts)
    strict = difference_interval(inside, outside, between, alpha=ALPHA / max(n_comparisons, 1))
    testable = (inside.support > 0) & (outside.support > 0)
    divisor = np.where(abs(outside.value) > NUMERICAL_ZERO, outside.value, np.nan)
    return {
        "difference": inside.value - outside.value,
        "low": low,
        "high": high,
        "ratio": inside.value / divisor,
        "significant": testable & ((strict.low > 0) | (strict.high < 0)),
    }


def _batches(row_sums: RowSums, groups: Sequence[Subgroup]) -> Iterator[Sums]:
    """Yield the groups' sums. No groups make one empty batch, which gives a table its columns."""
    _, n_terms, n_resamples = row_sums.influence.shape
    step = max(BATCH_SIZE // (n_terms * max(n_terms, n_resamples)), 1)
    for start in range(0, max(len(groups), 1), step):
        yield row_sums.within([group.rows for group in groups[start : start + step]])


def _table(
    groups: Sequence[Subgroup], metrics: list[str], batches: list[Columns], **labels: np.ndarray
) -> pd.DataFrame:
    """Lay out one row for each group and metric. ``labels`` have one value for each group."""
    of_groups = {
        "attribute": np.array([group.attribute for group in groups], dtype=str),
        "group": np.array([group.name for group in groups], dtype=str),
        **labels,
    }
    columns = {name: np.repeat(values, len(metrics)) for name, values in of_groups.items()}
    columns["metric"] = np.tile(metrics, len(groups))
    for name in batches[0]:
        columns[name] = np.concatenate([batch[name] for batch in batches]).ravel()
    return pd.DataFrame(columns)


def _with_metric(table: pd.DataFrame, name: str, columns: Columns) -> pd.DataFrame:
    """Add one more metric to a `_table`, after each group's others."""
    if table.empty:
        return table
    last_of_each_group = table[table["metric"] == table["metric"].iloc[-1]]
    added = last_of_each_group.assign(metric=name, **columns)
    return pd.concat([table, added]).sort_index(kind="stable", ignore_index=True)
