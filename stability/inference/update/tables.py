"""An update's tables, other than its metrics."""

import numpy as np
import pandas as pd

from stability.inference.update.metrics import OldAndNew


def by_row(pair: OldAndNew, index: pd.Index) -> pd.DataFrame:
    """Return each row's decisions, whether it flips, and its scores."""
    table = pd.DataFrame(index=index.copy())
    table["old"] = pair.classes[pair.old]
    table["new"] = pair.classes[pair.new]
    table["flip"] = pair.old != pair.new
    if pair.y is not None:
        table.insert(0, "y", pair.classes[pair.y])
        table["negative_flip"] = (pair.old == pair.y) & (pair.new != pair.y)
        table["positive_flip"] = (pair.old != pair.y) & (pair.new == pair.y)
    if pair.scores is not None and pair.positive is not None:
        table["old_score"] = pair.scores[0, :, pair.positive]
        table["new_score"] = pair.scores[1, :, pair.positive]
    return table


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
