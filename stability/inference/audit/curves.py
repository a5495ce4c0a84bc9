"""What the plots of unstable risks need, small enough to keep once the predictions are gone."""

from typing import NamedTuple

import numpy as np
import pandas as pd

MAX_MEMBERS = 50
MAX_ROWS = 300
#: Rows are counted in so many narrow bins of risk, and the curves read only the counts.
N_BINS = 1000
N_CALIBRATION_POINTS = 10
N_THRESHOLDS = 40
#: The ``member`` of the reference model, and of the policy that selects every row.
REFERENCE = -1
EVERYONE = -2


class _Curve(NamedTuple):
    plot: str
    member: int
    x: np.ndarray
    y: np.ndarray


class _Bins(NamedTuple):
    """One member's totals in each bin of risk."""

    rows: np.ndarray
    positives: np.ndarray
    risk: np.ndarray


def spread_over(scores: np.ndarray) -> np.ndarray:
    """Return the positions of at most `MAX_ROWS` rows, evenly spaced in rank."""
    ranks = np.linspace(0, len(scores) - 1, min(len(scores), MAX_ROWS)).round().astype(int)
    return np.argsort(scores, kind="stable")[ranks]


def instability_curves(
    p: np.ndarray, reference: np.ndarray | None, is_positive: np.ndarray | None
) -> pd.DataFrame:
    """Return ``plot``, ``member``, ``x`` and ``y``, from members × rows of one class's risks."""
    members = dict(enumerate(p[:MAX_MEMBERS]))
    curves = []
    if reference is not None:
        rows = spread_over(reference)
        for member, risks in members.items():
            curves.append(_Curve("prediction", member, reference[rows], risks[rows]))
        members[REFERENCE] = reference
    if is_positive is not None:
        curves += _against_labels(members, is_positive)
    if not curves:
        return pd.DataFrame()
    points = pd.DataFrame(curves).explode(["x", "y"], ignore_index=True)
    return points.astype({"plot": "category", "x": float, "y": float})


def _against_labels(members: dict[int, np.ndarray], is_positive: np.ndarray) -> list[_Curve]:
    """Return each member's calibration curve and decision curve."""
    binned = {member: _binned(risks, is_positive) for member, risks in members.items()}
    pooled = np.sum([bins.rows for bins in binned.values()], axis=0)
    share_below = (np.cumsum(pooled) - pooled) / pooled.sum()
    # All members share the calibration points, which hold about equal numbers of rows.
    point_of_bin = (share_below * N_CALIBRATION_POINTS).astype(int)
    # Thresholds run up to the 99th percentile of risk, but stop short of 1, where odds explode.
    last_bin = np.clip(np.searchsorted(share_below, 0.99), N_THRESHOLDS, 0.9 * N_BINS)
    threshold_bins = np.linspace(0, last_bin, N_THRESHOLDS + 1).round().astype(int)[1:]
    thresholds = threshold_bins / N_BINS

    def share_selected(counts: np.ndarray) -> np.ndarray:
        at_or_above = counts[::-1].cumsum()[::-1]
        return at_or_above[threshold_bins] / len(is_positive)

    def net_benefit(hits: np.ndarray, selected: np.ndarray | float) -> np.ndarray:
        return hits - (selected - hits) * thresholds / (1 - thresholds)

    curves = []
    for member, bins in binned.items():
        rows, positives, risk = (np.bincount(point_of_bin, totals) for totals in bins)
        used = rows > 0
        predicted = risk[used] / rows[used]
        observed = positives[used] / rows[used]
        curves.append(_Curve("calibration", member, predicted, observed))
        benefit = net_benefit(share_selected(bins.positives), share_selected(bins.rows))
        curves.append(_Curve("decision", member, thresholds, benefit))
    benefit = net_benefit(is_positive.mean(), selected=1)
    return [*curves, _Curve("decision", EVERYONE, thresholds, benefit)]


def _binned(risks: np.ndarray, is_positive: np.ndarray) -> _Bins:
    bins = (risks * N_BINS + 1e-9).astype(int)  # a risk on an edge must not round to under it
    return _Bins(
        rows=np.bincount(bins, minlength=N_BINS + 1),
        positives=np.bincount(bins, is_positive, minlength=N_BINS + 1),
        risk=np.bincount(bins, risks, minlength=N_BINS + 1),
    )
