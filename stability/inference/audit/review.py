"""The band of scores to send for review, so as to catch a given share of a retrain's flips.

Each member stands in turn for the deployed model, and those that it is compared with for the
retrain. Flips against the reference would give too narrow a band, since the reference lies in the
middle of its bootstrap members.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from stability.asking.rules import Likeliest
from stability.inference.audit.predictions import Predictions

SHARES_CAUGHT = np.array([0.5, 0.8, 0.9])
#: So many members fix the band well enough, and more would slow a large audit.
MAX_MEMBERS = 20


def review_table(bands: Sequence[tuple[float, ...]] = ()) -> pd.DataFrame:
    """Lay out a band for each share caught, or none."""
    index = pd.Index(SHARES_CAUGHT[: len(bands)], name="caught")
    return pd.DataFrame(bands, index, ["rows", "score_low", "score_high"], dtype=float)


def review_bands(predictions: Predictions) -> pd.DataFrame:
    """Find the bands that hold each share of the flips, and how many rows fall in them."""
    has_two_classes = len(predictions.classes) == 2
    if predictions.probabilities is None:
        return review_table()
    if not (has_two_classes or isinstance(predictions.rule, Likeliest)):
        return review_table()  # a row can then flip in two ways, which no one score describes
    flips = _count_flips(predictions)
    if not flips.any():
        return review_table()

    scores = _own_scores(predictions.probabilities[:MAX_MEMBERS], has_two_classes)
    lows, highs = _edges(scores[flips > 0], flips[flips > 0], has_two_classes)
    if predictions.reference_probabilities is not None:  # it is the model that will be used
        scores = _own_scores(predictions.reference_probabilities, has_two_classes)
    bands = []
    for low, high in zip(lows, highs, strict=True):
        is_inside = (low <= scores) & (scores <= high)
        bands.append((is_inside.mean(), low, high))
    return review_table(bands)


def _edges(scores: np.ndarray, flips: np.ndarray, has_two_classes: bool) -> np.ndarray:
    """Return the low and the high edges. Two classes miss as many flips below as above."""
    quantiles = partial(np.quantile, scores, weights=flips, method="inverted_cdf")
    if has_two_classes:
        return quantiles([(1 - SHARES_CAUGHT) / 2, (1 + SHARES_CAUGHT) / 2])
    return np.array([np.zeros_like(SHARES_CAUGHT), quantiles(SHARES_CAUGHT)])


def _count_flips(predictions: Predictions) -> np.ndarray:
    """Count, as members × rows, those that a member is compared with and that decide otherwise."""
    labels = predictions.labels[:MAX_MEMBERS]
    if predictions.pairing == "reference":
        return labels != predictions.reference
    if predictions.pairing == "halves":
        return np.repeat(labels[::2] != labels[1::2], 2, axis=0)
    return np.array([(labels != own).sum(axis=0, dtype=np.uint8) for own in labels])


def _own_scores(p: np.ndarray, has_two_classes: bool) -> np.ndarray:
    """Return the positive class's probability, or else the likeliest's lead over the next."""
    if has_two_classes:
        return p
    ascending = np.sort(p)
    return ascending[..., -1] - ascending[..., -2]
