"""What an arm does to each row's variance across retrains, with and without the logits' scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from study import results
from study.arms import BASELINE, PRIMARY
from study.mlp_statistics import DatasetFits
from study.statistics import pooled
from study.statistics.standard_errors import from_draws
from study.statistics.trials import TINY

#: The arms that are compared with the baseline, row by row.
ROW_ARMS = (PRIMARY, "wd=10")
SCALES = ("raw", "rescaled")


class RowEffects(NamedTuple):
    """How many times an arm halves the variance of a row's logit across retrains."""

    #: One line for each dataset and row: ``mask_variance``, and a column "ARM, SCALE" of halvings.
    rows: pd.DataFrame
    #: ``halvings_SCALE`` is the median over rows, and ``rho_SCALE`` the rank correlation with the
    #: variance across masks.
    statistics: pd.DataFrame


def rescaled(probabilities: np.ndarray) -> np.ndarray:
    """Give each model the temperature at which its logits have a root mean square of 1.

    The last two axes are rows and the two classes. No label changes, and the result is the same
    whatever temperature the model had before.
    """
    log_p = np.log(np.maximum(probabilities, TINY, dtype=float))
    logits = log_p[..., 1:] - log_p[..., :1]
    size = np.sqrt(np.mean(logits**2, axis=-2, keepdims=True))
    return softmax(log_p / size, axis=-1)


def row_effects(datasets: Sequence[DatasetFits]) -> RowEffects:
    """Compare with the baseline those of `ROW_ARMS` that were fitted."""
    tables = []
    records = []
    for fits in datasets:
        arms = [arm for arm in ROW_ARMS if arm in fits.arms]
        raw = {arm: fits.pair(arm, "probabilities") for arm in [BASELINE, *arms]}
        versions = {"raw": raw, "rescaled": {arm: rescaled(raw[arm]) for arm in raw}}
        columns = {}
        for scale, probabilities in versions.items():
            across_masks, log_ratios = pooled.row_variances(
                probabilities, fits.pair(BASELINE, "mask_variance"), BASELINE, fits.test_rows
            )
            columns["mask_variance"] = across_masks[0]
            for arm in arms:
                halvings = log_ratios[arm] / np.log(2)
                columns[f"{arm}, {scale}"] = halvings[0]
                estimates = {
                    f"halvings_{scale}": from_draws(np.nanmedian(halvings, axis=1)),
                    f"rho_{scale}": pooled.rank_correlation(halvings, across_masks),
                }
                records.append((fits.name, arm, estimates))
        tables.append(pd.DataFrame({"dataset": fits.name, **columns}).round(4))
    return RowEffects(rows=pd.concat(tables, ignore_index=True), statistics=results.tidy(records))
