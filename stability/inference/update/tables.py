"""An update's tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stability.inference.auc.ranking import Ranking
from stability.inference.estimates import Estimates, estimate
from stability.inference.row_sums import RowBlocks
from stability.inference.update.metrics import METRICS
from stability.inference.update.pair import UNKNOWN, OldAndNew

BLOCK_ROWS = 2**16


def tabulate(
    pair: OldAndNew, units: np.ndarray, attributes: pd.DataFrame | None = None
) -> Estimates:
    """Estimate every metric that applies: on all rows, or if it needs outcomes, on theirs."""
    if pair.y is None or (pair.y != UNKNOWN).all():
        return _estimates(pair, units, attributes)
    on_all = _estimates(replace(pair, y=None), units, attributes)
    known = np.flatnonzero(pair.y != UNKNOWN)
    if attributes is not None and not attributes.empty:
        attributes = attributes.iloc[known]
    on_known = _estimates(pair.only(known), pd.factorize(units[known])[0], attributes)
    overall = _joined(on_all.overall.reset_index(), on_known.overall.reset_index(), keys=[])
    return on_all._replace(
        overall=overall.set_index("metric"),
        by_group=_joined(on_all.by_group, on_known.by_group, keys=["attribute", "group"]),
        gaps=_joined(on_all.gaps, on_known.gaps, keys=["attribute", "group"]),
    )


def _estimates(pair: OldAndNew, units: np.ndarray, attributes: pd.DataFrame | None) -> Estimates:
    ranking = None
    if pair.y is not None and pair.scores is not None and not np.isnan(pair.scores).any():
        ranked = range(len(pair.classes)) if pair.positive is None else [pair.positive]
        scores = {k: pair.scores[..., k] for k in ranked}
        ranking = Ranking("roc_auc_change", scores, pair.y, weights=np.array([-1.0, 1.0]))
    if pair.scores is not None and not (pair.scores.min() >= 0 and pair.scores.max() <= 1):
        pair = replace(pair, scores=None)  # they only rank the rows
    slices = [slice(start, start + BLOCK_ROWS) for start in range(0, len(units), BLOCK_ROWS)]
    metrics = [declared.metric for declared in METRICS.values() if declared.metric.terms]
    source = RowBlocks(pair.only, slices, pair.classes)
    return estimate(source, metrics, units, attributes, ranking=ranking)


def _joined(on_all: pd.DataFrame, on_known: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Add the metrics that only the second table has, in the usual order of groups and metrics."""
    both = pd.concat([on_all, on_known[~on_known["metric"].isin(on_all["metric"])]])
    group = both.groupby(keys, sort=False).ngroup() if keys else np.zeros(len(both))
    metric = pd.Index(METRICS).get_indexer(both["metric"])
    return both.iloc[np.lexsort((metric, group))].reset_index(drop=True)


def by_row(pair: OldAndNew, index: pd.Index) -> pd.DataFrame:
    """Return each row's decisions, whether it flips, and its scores."""
    table = pd.DataFrame(
        {"old": pair.classes[pair.old], "new": pair.classes[pair.new], "flip": pair.old != pair.new}
    )
    if pair.y is not None:
        table.insert(0, "y", pair.classes[pair.y])
        table["negative_flip"] = (pair.old == pair.y) & (pair.new != pair.y)
        table["positive_flip"] = (pair.old != pair.y) & (pair.new == pair.y)
        if (pair.y == UNKNOWN).any():
            judged = {"y": object, "negative_flip": "boolean", "positive_flip": "boolean"}
            table = table.astype(judged)
            table.loc[pair.y == UNKNOWN, list(judged)] = pd.NA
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
