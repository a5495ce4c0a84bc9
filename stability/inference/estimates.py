"""From row terms, units and subgroups to estimates, gaps and intervals."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stability.inference.declaring import Metric
from stability.inference.intervals import (
    ALPHA,
    Moments,
    difference_interval,
    effective_count,
    interval,
)
from stability.inference.ranking import Ranking, rank_sets
from stability.inference.row_sums import RowBlocks, RowSums, Sums
from stability.inference.subgroups import Subgroup, cell_codes, subgroups

#: A variance or a value below this is what rounding leaves of zero.
ROUNDING = 1e-13
#: So many numbers are worked on at once, however many subgroups there are.
BATCH_SIZE = 2**17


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
    ``ranking``, an AUC joins the other tables; `ranking` has its equations.

    Notes
    -----
    Row i has a vector of terms tᵢ. On a set of rows a metric is θ = f(Σᵢ tᵢ), with gradient g.
    It has two errors: the test units are a sample, and so are the R resamples.

    Unit u, with nᵤ rows in the set, contributes cᵤ = g · Σ_{i in u} tᵢ. These sum to zero, since f
    is a ratio. With n = (Σ nᵤ)² / Σ nᵤ² effective units,

        U = n / (n − 1) · Σᵤ cᵤ².

    Resample r has the influence aᵢᵣ on row i's terms. Its spread includes the noise of single
    rows, which U has counted already, so that is taken off (j runs over the terms):

        S = max(0, varᵣ(g · Σᵢ aᵢᵣ) − Σⱼ gⱼ² Σᵢ varᵣ(aᵢᵣⱼ)) / R.

    Without resamples, S is left out. A change between two models, which often rests on a few rows,
    also gets the variance of two more rows that move it in opposite ways.
    The variance is U + S, and Satterthwaite's rule gives it

        (U + S)² / (U² / (n − 1) + S² / (R − 1))

    degrees of freedom. `intervals.interval` turns these into limits. A gap's two sides, A and B,
    have the covariance Σᵤ cᵤᴬ cᵤᴮ + covᵣ(gᴬ · Σ_A aᵢᵣ, gᴮ · Σ_B aᵢᵣ) / R, with the second part held
    within ±√(Sᴬ Sᴮ), and `intervals.difference_interval` combines them.
    """
    attributes = pd.DataFrame() if attributes is None else attributes
    cells = 2 * cell_codes(attributes, len(units))
    sums = RowSums(source, metrics, cells if correct is None else cells + ~correct, units)
    everyone, groups = Subgroup("overall", "all", np.arange(len(units))), [*subgroups(attributes)]
    parts, outcomes = _split([everyone, *groups], correct)
    overall = _frame(sums.names, [everyone], {}, _limits(_score(sums, sums.everything).moments))
    tables = [overall, _levels(sums, groups), _gaps(sums, groups)]
    if ranking is not None:
        tables = [*map(_interleaved, tables, _ranked_tables(ranking, everyone, groups, units))]
    overall, by_group, gaps = tables
    return Estimates(
        overall.set_index("metric")[["value", "low", "high"]],
        by_group,
        gaps,
        _levels(sums, parts, correct=np.array(outcomes, dtype=bool)),
        sums.by_row(),
    )


def overall_moments(
    source: RowBlocks, metrics: Iterable[Metric], units: np.ndarray, further_variance: Any = 0
) -> Moments:
    """Return what `estimate` makes its overall intervals from, with something added to S."""
    sums = RowSums(source, metrics, np.zeros(len(units), int), units)
    return Moments(*(field[0] for field in _score(sums, sums.everything, further_variance).moments))


class _Scored(NamedTuple):
    """The metrics on some sets of rows, and the pieces that a gap needs."""

    moments: Moments
    gradient: np.ndarray  # sets × terms × metrics
    #: Sets × resamples × metrics, centred, and scaled so that squares add up to a variance.
    influence: np.ndarray
    from_resamples: np.ndarray


def _score(rows: RowSums, sums: Sums, further_variance: Any = 0) -> _Scored:
    value, gradient = rows.evaluate(sums)
    n_rows, n_resamples = sums.totals[:, :1], sums.influence.shape[-1]
    n_units = effective_count(n_rows, sums.products[:, 0, :1])
    spare = np.maximum(n_units - 1, 1e-3)
    from_units = _dots(gradient, sums.products @ gradient) * n_units / spare

    influence, from_resamples = sums.influence.mT @ gradient, np.zeros(value.shape)
    if n_resamples:
        influence -= influence.mean(axis=1, keepdims=True)
        influence /= np.sqrt(n_resamples * (n_resamples - 1))
        spread = _dots(influence, influence) - _dots(sums.noise[..., None], gradient**2)
        from_resamples = np.maximum(spread, 0) + further_variance

    from_units, from_resamples = (
        np.where(v < ROUNDING, 0, v) for v in (from_units, from_resamples)
    )
    is_change = np.array([metric.is_change for metric, _ in rows.outputs])
    from_units += 2 * abs(gradient).max(axis=1) ** 2 * is_change
    variance = from_units + from_resamples
    weight = from_resamples / np.where(variance > 0, variance, 1)
    freedom = 1 / ((1 - weight) ** 2 / spare + weight**2 / max(n_resamples - 1, 1))

    most_bits = np.log2(max(len(rows.classes), 2))
    lowest = np.array([metric.lowest for metric, _ in rows.outputs])
    highest = np.array([most_bits if metric.in_bits else 1 for metric, _ in rows.outputs])
    # A ratio's steepest slope is one over its denominator, such as the positives under tpr.
    steepest = abs(gradient).max(axis=1) / (highest - lowest)
    support = n_units / np.maximum(n_rows * steepest, 1)
    support[_short_of_a_class(rows, sums.totals)] = 0
    several = n_units > 1  # one unit says nothing of the others
    fields = value, variance * several, freedom, support * several, lowest, highest
    return _Scored(Moments(*np.broadcast_arrays(*fields)), gradient, influence, from_resamples)


def _short_of_a_class(rows: RowSums, totals: np.ndarray) -> np.ndarray:
    """Mark the means over classes, in each set that lacks a class which other rows have.

    Such a mean is not comparable with theirs, and the class that it misses could do anything.
    """
    lacking = (totals == 0) & (rows.everything.totals > 0)
    short = np.zeros((len(totals), len(rows.outputs)), dtype=bool)
    for k, (metric, _) in enumerate(rows.outputs):
        if metric.over_classes:
            of_classes = lacking[:, rows.columns[metric.over_classes]]
            short[:, k] = of_classes.any(axis=1) & (of_classes.shape[1] > 1)
    return short


def _levels(rows: RowSums, groups: Sequence[Subgroup], **labels: Any) -> pd.DataFrame:
    found = [_limits(_score(rows, inside).moments) for inside, _ in _batches(rows, groups)]
    return _frame(rows.names, groups, labels | _sizes(groups), *found)


def _sizes(groups: Sequence[Subgroup]) -> dict[str, np.ndarray]:
    return {"n": np.array([len(group.rows) for group in groups], dtype=np.int64)}


def _limits(moments: Moments) -> dict[str, np.ndarray]:
    low, high = interval(moments)
    return {"value": moments.value, "low": low, "high": high}


def _gaps(rows: RowSums, groups: Sequence[Subgroup]) -> pd.DataFrame:
    groups = [group for group in groups if len(group.rows) < len(rows.units)]

    def gaps(within: Sums, across: np.ndarray) -> dict[str, np.ndarray]:
        own, rest = _score(rows, within), _score(rows, rows.outside(within, across))
        limit = np.sqrt(own.from_resamples * rest.from_resamples)
        covariance = _dots(own.gradient, across @ rest.gradient)
        covariance += np.clip(_dots(own.influence, rest.influence), -limit, limit)
        return _contrast(own.moments, rest.moments, covariance, groups)

    return _frame(rows.names, groups, {}, *(gaps(*batch) for batch in _batches(rows, groups)))


def _contrast(
    inside: Moments, outside: Moments, covariance: np.ndarray, groups: Sequence[Subgroup]
) -> dict[str, np.ndarray]:
    # Bonferroni's correction, for each metric. Two groups of one attribute make one comparison.
    sizes = Counter(group.attribute for group in groups).values()
    strict = ALPHA / max(sum(1 if size == 2 else size for size in sizes), 1)
    low, high = difference_interval(inside, outside, covariance)
    strict_low, strict_high = difference_interval(inside, outside, covariance, strict)
    testable = (inside.support > 0) & (outside.support > 0)
    return {
        "difference": inside.value - outside.value,
        "low": low,
        "high": high,
        "ratio": inside.value / np.where(abs(outside.value) > ROUNDING, outside.value, np.nan),
        "significant": testable & ((strict_low > 0) | (strict_high < 0)),
    }


def _ranked_tables(
    ranking: Ranking, everyone: Subgroup, groups: Sequence[Subgroup], units: np.ndarray
) -> list[pd.DataFrame]:
    whole, inside, outside = rank_sets(ranking, groups, units)
    partial = np.array([len(group.rows) < len(units) for group in groups], dtype=bool)
    compared, names = list(compress(groups, partial)), [ranking.name]
    covariance = _dots(inside.influence, outside.influence)
    gaps = _contrast(inside.moments, outside.moments, covariance, compared)
    return [
        _frame(names, [everyone], {}, _limits(whole.moments)),
        _frame(names, groups, _sizes(groups), _limits(inside.moments)),
        _frame(names, compared, {}, {name: column[partial] for name, column in gaps.items()}),
    ]


def _interleaved(table: pd.DataFrame, further: pd.DataFrame) -> pd.DataFrame:
    """Put one further row after each group's."""
    if further.empty:
        return table
    place = np.append(table.index // (len(table) // len(further)), further.index)
    both = pd.concat([table, further], ignore_index=True)
    return both.take(np.argsort(place, kind="stable")).reset_index(drop=True)


def _split(groups: list[Subgroup], correct: np.ndarray | None) -> tuple[list[Subgroup], list[bool]]:
    parts, outcomes = [], []
    if correct is not None:
        for group in groups:
            for outcome in (True, False):
                if len(chosen := group.rows[correct[group.rows] == outcome]):
                    parts.append(group._replace(rows=chosen))
                    outcomes.append(outcome)
    return parts, outcomes


def _batches(rows: RowSums, groups: Sequence[Subgroup]) -> Iterator[tuple[Sums, np.ndarray]]:
    """Yield the groups' sums. No groups make one empty batch, which gives a table its columns."""
    _, n_terms, n_resamples = rows.influence.shape
    step = max(BATCH_SIZE // (n_terms * max(n_terms, n_resamples)), 1)
    for start in range(0, max(len(groups), 1), step):
        yield rows.within([group.rows for group in groups[start : start + step]])


def _frame(
    names: list[str], groups: Sequence[Subgroup], labels: dict[str, Any], *batches: dict[str, Any]
) -> pd.DataFrame:
    """Lay out arrays of groups × metrics, with one row for each pair."""
    text = {"attribute": [g.attribute for g in groups], "group": [g.name for g in groups]}
    labels = {name: np.array(values, dtype=str) for name, values in text.items()} | labels
    return pd.DataFrame(
        {name: np.repeat(values, len(names)) for name, values in labels.items()}
        | {"metric": np.tile(names, len(groups))}
        | {name: np.concatenate([batch[name] for batch in batches]).ravel() for name in batches[0]}
    )


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(axis=1)
