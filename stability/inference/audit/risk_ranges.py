"""The range of each row's probability over retrained models, summarised from ``by_row``."""

import pandas as pd

from stability.inference.audit.curves import spread_over

COLUMNS = {"reference_score": "value", "score_low": "low", "score_high": "high"}


def sample_ranges(by_row: pd.DataFrame) -> pd.DataFrame:
    """Return ``value``, ``low`` and ``high`` for few enough rows to draw, by rising ``value``."""
    rows = by_row.iloc[spread_over(by_row["reference_score"].to_numpy())]
    return rows[list(COLUMNS)].rename(columns=COLUMNS).reset_index(drop=True)


def smoothed(limits: pd.Series) -> pd.Series:
    """Take a running median over about a twentieth of the rows."""
    window = len(limits) // 20 | 1  # odd, so that it has a centre
    return limits.rolling(window, center=True, min_periods=1).median()


def median_width(by_row: pd.DataFrame) -> float:
    """Return the width of a typical row's range."""
    return (by_row["score_high"] - by_row["score_low"]).median()
