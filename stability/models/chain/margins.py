"""The default margin. Scores are rows × classes, for rows that it held out."""

import numpy as np

#: If every score sat at the edge of its band, the Brier score would rise by about this share.
STAKE = 0.03
#: A wider band would let a score stay high although its estimate is zero.
WIDEST = 0.5
#: However steady the drift, this share of the margin remains, since some noise does.
LEAST_KEPT = 0.25


def automatic(
    estimates: np.ndarray, y: np.ndarray, oldest: np.ndarray | None, weights: np.ndarray
) -> float:
    """Return the margin that puts `STAKE` at risk, narrowed by any drift since the oldest scores.

    ``y`` is positions among the classes.
    """
    errors = estimates - np.eye(estimates.shape[1])[y]
    brier = weights @ np.square(errors).sum(axis=1)
    reach = 2 * estimates * (1 - estimates)  # of the band, for each unit of margin
    risk = weights @ np.square(reach).sum(axis=1)
    if risk == 0:
        return WIDEST
    kept = 1.0 if oldest is None else max(1 - drift(estimates, oldest, weights), LEAST_KEPT)
    return float(min(kept * np.sqrt(STAKE * brier / risk), WIDEST))


def drift(estimates: np.ndarray, oldest: np.ndarray, weights: np.ndarray) -> float:
    """Return the share of the scores' movement that is one way. Noise cancels; drift does not."""
    moves = np.nan_to_num(estimates - oldest)  # a row with no old score has not moved
    net = np.abs(weights @ moves).sum()
    gross = (weights @ np.abs(moves)).sum()
    return float(net / gross) if gross else 0.0
