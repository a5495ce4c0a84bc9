"""What the plots of unstable risks need, small enough to keep once the predictions are gone."""

import numpy as np
import pandas as pd

MAX_MEMBERS, MAX_ROWS, N_BINS, N_POINTS, N_THRESHOLDS = 50, 300, 1000, 10, 40
#: The ``member`` of the reference model, and of the policy that selects every row.
REFERENCE, EVERYONE = -1, -2


def spread_over(scores: np.ndarray) -> np.ndarray:
    """Return the positions of at most `MAX_ROWS` rows, evenly spaced in rank."""
    ranks = np.linspace(0, len(scores) - 1, min(len(scores), MAX_ROWS)).round().astype(int)
    return np.argsort(scores, kind="stable")[ranks]


def instability_curves(
    p: np.ndarray, reference: np.ndarray | None, is_positive: np.ndarray | None
) -> pd.DataFrame:
    """Return ``plot``, ``member``, ``x`` and ``y``, from members × rows of one class's risks."""
    members, found = dict(enumerate(p[:MAX_MEMBERS])), []
    if reference is not None:
        rows = spread_over(reference)
        found += [("prediction", k, reference[rows], risks[rows]) for k, risks in members.items()]
        members[REFERENCE] = reference
    if is_positive is not None:
        # Rows are counted in narrow bins of risk once, and both kinds of curve read the counts.
        bins = {k: (risks * N_BINS + 1e-9).astype(int) for k, risks in members.items()}
        counts = {
            k: np.array([np.bincount(at, w, N_BINS + 1) for w in (None, is_positive, members[k])])
            for k, at in bins.items()
        }
        pooled = np.sum([rows for rows, _, _ in counts.values()], axis=0)
        below = (np.cumsum(pooled) - pooled) / pooled.sum()
        tenth = (below * N_POINTS).astype(int)
        last = np.clip(np.searchsorted(below, 0.99), N_THRESHOLDS, 0.9 * N_BINS)
        steps = np.linspace(0, last, N_THRESHOLDS + 1).round().astype(int)[1:]
        t = steps / N_BINS
        for k, table in counts.items():
            n, events, risk = (np.bincount(tenth, column) for column in table)
            found.append(("calibration", k, risk[n > 0] / n[n > 0], events[n > 0] / n[n > 0]))
            selected, hits, _ = table[:, ::-1].cumsum(axis=1)[:, ::-1][:, steps] / len(is_positive)
            found.append(("decision", k, t, hits - (selected - hits) * t / (1 - t)))
        rate = is_positive.mean()
        found.append(("decision", EVERYONE, t, rate - (1 - rate) * t / (1 - t)))
    if not found:
        return pd.DataFrame()
    plots, numbers, x, y = zip(*found, strict=True)
    sizes = [len(each) for each in x]
    plot = pd.Categorical(plots).repeat(sizes)
    points = {"x": np.concatenate(x, dtype=float), "y": np.concatenate(y, dtype=float)}
    return pd.DataFrame({"plot": plot, "member": np.repeat(numbers, sizes), **points})
