"""An update's tables."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from stability.inference.auc.ranking import Ranking
from stability.inference.estimates import Estimates, estimate
from stability.inference.intervals import Z
from stability.inference.row_sums import RowBlocks
from stability.inference.terms import Metric
from stability.inference.update.metrics import METRICS, negative_flips, positive_flips
from stability.inference.update.pair import OldAndNew

BLOCK_ROWS = 2**16


def tabulate(
    pair: OldAndNew, units: np.ndarray, attributes: pd.DataFrame | None = None
) -> Estimates:
    """Estimate every metric that applies: on all rows, or if it needs outcomes, on theirs."""
    found = _with_fixed_cuts(pair, units, attributes)
    if pair.top is None or pair.scores is None:
        return found
    moved = [_with_fixed_cuts(each, units, attributes) for each in _moved_cuts(pair, units)]
    return _table_by_table(_widened, found, *moved)


def _moved_cuts(pair: OldAndNew, units: np.ndarray) -> list[OldAndNew]:
    """Cut the two lists as far off as a sample might: apart, each way, and then together.

    A cut is found from these rows. At the population's cut, the list's length would be off by the
    sampling error of the share that is selected.
    """
    top = pair.top
    old, new = ((side == pair.positive) - top for side in (pair.old, pair.new))
    errors = [np.linalg.norm(np.bincount(units, each)) for each in (old - new, old + new)]
    apart, together = Z * np.array(errors) / 2 / len(units)
    moved = []
    for moves in [(apart, -apart), (-apart, apart), (together, together), (-together, -together)]:
        old, new = (
            replace(pair.rule, top=top + move).decide(scores.T)
            for move, scores in zip(moves, pair.scores, strict=True)
        )
        moved.append(replace(pair, old=old, new=new, scores=None))
    return moved


def _widened(table: pd.DataFrame, *moved: pd.DataFrame) -> pd.DataFrame:
    """Add to each margin, as an independent error, how far those cuts move its estimate."""
    are_gaps = "difference" in table
    column = "difference" if are_gaps else "value"
    value = table[column].to_numpy()
    uses_cuts = table["metric"].isin(moved[0]["metric"])
    shifts = np.nan_to_num([abs(each[column] - value[uses_cuts]) for each in moved])
    reach = np.zeros(len(table))
    reach[uses_cuts] = np.hypot(shifts[:2].max(axis=0), shifts[2:].max(axis=0))

    lowest = np.array([METRICS[name].lowest for name in table["metric"]])
    ends = (lowest - 1, 1 - lowest) if are_gaps else (lowest, 1)
    table["low"] = (value - np.hypot(value - table["low"], reach)).clip(*ends)
    table["high"] = (value + np.hypot(table["high"] - value, reach)).clip(*ends)
    if are_gaps:
        table["significant"] &= table["low"] * table["high"] > 0
    return table


def _with_fixed_cuts(
    pair: OldAndNew, units: np.ndarray, attributes: pd.DataFrame | None
) -> Estimates:
    if pair.y is None or pair.has_outcome.all():
        return on_known_rows(pair, units, attributes)
    on_all = on_known_rows(replace(pair, y=None), units, attributes)
    known = np.flatnonzero(pair.has_outcome)
    if attributes is not None and not attributes.empty:
        attributes = attributes.iloc[known]
    on_known = on_known_rows(pair.only(known), units[known], attributes)
    return _table_by_table(_joined, on_all, on_known)


def on_known_rows(
    pair: OldAndNew,
    units: np.ndarray,
    attributes: pd.DataFrame | None = None,
    metrics: Iterable[Metric] = METRICS.values(),
) -> Estimates:
    """Estimate some metrics, on rows that all have an outcome or all lack one."""
    ranking = None
    if pair.y is not None and pair.scores is not None and not np.isnan(pair.scores).any():
        ranked = np.flatnonzero(pair.counted).tolist() if pair.positive is None else [pair.positive]
        scores = {k: pair.scores[..., k] for k in ranked}
        ranking = Ranking("roc_auc_change", scores, pair.y, weights=np.array([-1.0, 1.0]))
    if pair.scores is not None and not (pair.scores.min() >= 0 and pair.scores.max() <= 1):
        pair = replace(pair, scores=None)  # they only rank the rows
    slices = [slice(start, start + BLOCK_ROWS) for start in range(0, len(units), BLOCK_ROWS)]
    of_terms = [metric for metric in metrics if metric.terms]
    source = RowBlocks(pair.only, slices, pair.classes)
    return estimate(source, of_terms, units, attributes, ranking=ranking)


def _table_by_table(combine: Callable[..., pd.DataFrame], *several: Estimates) -> Estimates:
    """Combine several estimates' tables of each kind."""
    return several[0]._replace(
        overall=combine(*(each.overall.reset_index() for each in several)).set_index("metric"),
        by_group=combine(*(each.by_group for each in several)),
        gaps=combine(*(each.gaps for each in several)),
    )


def _joined(on_all: pd.DataFrame, on_known: pd.DataFrame) -> pd.DataFrame:
    """Add the metrics that only the second table has, in the usual order of groups and metrics."""
    both = pd.concat([on_all, on_known[~on_known["metric"].isin(on_all["metric"])]])
    group = np.zeros(len(both))
    if "group" in both:
        group = both.groupby(["attribute", "group"], sort=False).ngroup()
    metric = pd.Index(METRICS).get_indexer(both["metric"])
    return both.iloc[np.lexsort((metric, group))].reset_index(drop=True)


def by_row(pair: OldAndNew, index: pd.Index) -> pd.DataFrame:
    """Return each row's decisions, whether it flips, and its scores."""
    table = pd.DataFrame(
        {"old": pair.classes[pair.old], "new": pair.classes[pair.new], "flip": pair.old != pair.new}
    )
    if pair.y is not None:
        table.insert(0, "y", pair.classes[pair.y])
        table["negative_flip"] = negative_flips(pair)
        table["positive_flip"] = positive_flips(pair)
        if not pair.has_outcome.all():
            judged = {"y": object, "negative_flip": "boolean", "positive_flip": "boolean"}
            table = table.astype(judged)
            table.loc[~pair.has_outcome, list(judged)] = pd.NA
    if pair.scores is not None and pair.positive is not None:
        table["old_score"] = pair.scores[0, :, pair.positive]
        table["new_score"] = pair.scores[1, :, pair.positive]
    return table.set_axis(index.copy())


def transitions(pair: OldAndNew) -> pd.DataFrame:
    """Count the rows with each old and new decision that occurs."""
    n_classes = len(pair.classes)
    codes, counts = np.unique(pair.old.astype(int) * n_classes + pair.new, return_counts=True)
    return pd.DataFrame(
        {
            "old": pair.classes[codes // n_classes],
            "new": pair.classes[codes % n_classes],
            "n": counts,
            "share": counts / len(pair.old),
        }
    )


def against_reseed(flips: pd.Series, reseed: pd.Series | None) -> pd.DataFrame:
    """Divide two rates. Their intervals are combined on the log scale, as if independent."""
    if reseed is None:
        return pd.DataFrame()
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.divide(flips.value, reseed.value)
        down = np.hypot(np.log(flips.value / flips.low), np.log(reseed.high / reseed.value))
        up = np.hypot(np.log(flips.high / flips.value), np.log(reseed.value / reseed.low))
        limits = ratio * np.exp([-down, up]) if flips.value else [0, flips.high / reseed.low]
    rows = {"flip_rate": reseed.tolist(), "ratio": [ratio, *limits]}
    return pd.DataFrame(rows, ["value", "low", "high"]).T.rename_axis("metric")
