"""Statistics of each row, pooled over the models of every trial that tested it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from stability.metrics import row_disagreement
from study.statistics.standard_errors import Estimate, from_draws, half_sample_weights


def pool(values: np.ndarray, test_rows: np.ndarray, n_rows: int) -> np.ndarray:
    """Sum values over trials, for each row of the dataset.

    ``values`` is trials × test rows (× anything), and ``test_rows`` says which row each is. The
    result has one leading entry per row of `half_sample_weights`, the first for all trials.
    """
    scattered = np.zeros((len(values), n_rows, *values.shape[2:]))
    scattered[np.arange(len(values))[:, None], test_rows] = values
    return np.tensordot(half_sample_weights(len(values)), scattered, axes=1)


def vote_scores(votes: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Score one table of vote counts, rows × classes, over the rows with two votes or more.

    Overconfidence is the majority's share of the votes minus its accuracy. A tie counts as a fair
    draw among the leaders. Weighted overconfidence is Σₖ πₖ(πₖ − [y = k]) for vote shares π, less
    the bias that a finite number of votes gives it.
    """
    counts = np.ascontiguousarray(votes.T)  # classes first: NumPy reduces that axis fastest
    voted = counts.sum(axis=0) >= 2
    counts = counts.compress(voted, axis=1)
    y = y[voted]
    total = counts.sum(axis=0)
    most = counts.max(axis=0)
    right = counts[y, np.arange(len(y))]
    majority_right = (right == most) / (counts == most).sum(axis=0)
    shares = counts / total
    disagreement = row_disagreement(counts.T)
    weighted = (shares * (shares - (np.arange(len(counts))[:, None] == y))).sum(axis=0)
    return {
        "vote_disagreement": disagreement.mean(),
        "vote_error": 1 - (right / total).mean(),
        "vote_overconfidence": (most / total - majority_right).mean(),
        "vote_weighted_overconfidence": (weighted - disagreement / total).mean(),
    }


def pooled_moments(
    values: np.ndarray, test_rows: np.ndarray, n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's mean and unbiased variance, from trials × members × test rows.

    Both are draws × rows, and NaN where a row was never tested.
    """
    centre = values.mean()  # keeps the variance of a nearly constant model from cancelling away
    n, total, squares = (
        pool(((values - centre) ** power).sum(axis=1), test_rows, n_rows) for power in range(3)
    )
    n[n < 2] = np.nan
    return centre + total / n, np.maximum(squares - total**2 / n, 0) / (n - 1)


def rank_correlation(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Return Spearman's ρ over rows for two arrays of draws × rows, skipping undefined rows."""
    undefined = np.isnan(first + second)
    first_ranks = pd.DataFrame(first).mask(undefined).rank(axis="columns")
    second_ranks = pd.DataFrame(second).mask(undefined).rank(axis="columns")
    return from_draws(first_ranks.corrwith(second_ranks, axis="columns").to_numpy())


def row_variances(
    probabilities: Mapping[str, np.ndarray],
    mask_variance: np.ndarray,
    baseline: str,
    test_rows: np.ndarray,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the baseline's variance across masks, and what each arm does across retrains.

    For the baseline, that is the variance of the two-class logit margin. For another arm it is the
    log of the baseline's variance over the arm's. Trials × members × test rows become draws × rows.
    """

    def across_models(arm: str) -> np.ndarray:
        log_p = np.log(np.maximum(probabilities[arm], np.finfo(float).tiny))
        return pooled_moments(log_p[..., 1] - log_p[..., 0], test_rows, n_rows)[1]

    n_rows = test_rows.max() + 1
    reference = across_models(baseline)
    with np.errstate(divide="ignore", invalid="ignore"):  # a collapsed arm has no variance
        by_arm = {
            arm: reference if arm == baseline else np.log(reference / across_models(arm))
            for arm in probabilities
        }
    return pooled_moments(mask_variance, test_rows, n_rows)[0], by_arm


def targeting(
    probabilities: Mapping[str, np.ndarray],
    mask_variance: np.ndarray,
    baseline: str,
    test_rows: np.ndarray,
) -> dict[str, Estimate]:
    """Correlate the two results of `row_variances`, for each arm."""
    across_masks, by_arm = row_variances(probabilities, mask_variance, baseline, test_rows)
    return {arm: rank_correlation(values, across_masks) for arm, values in by_arm.items()}
