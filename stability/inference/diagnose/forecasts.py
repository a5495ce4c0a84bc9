"""Where churn comes from, and what more seeds or more rows would remove.

``both``, ``seed`` and ``sample`` are the disagreements, as fractions, between two fits that differ
in both seed and sample, in seed alone, and in sample alone.

The forecasts are clipped, and so have no slope to put an interval on. They are bootstrapped.
*Draws* of a quantity are its estimate, followed by its value in each of the bootstrap's samples.
"""

from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from stability.inference.intervals import Moments, effective_count, interval
from stability.inference.row_sums import summing_matrix

N_DRAWS = 1000
#: Doubling the rows at best divides churn by √2, as in a parametric model, and at worst keeps it.
FASTEST_FALL = 0.5**0.5
Rate = TypeVar("Rate", float, np.ndarray)


def churn_parts(both: Rate, seed: Rate, sample: Rate) -> dict[str, Rate]:
    """Split ``both`` into three parts, each twice a component of the vote's variance."""
    return {"sample": both - seed, "seed": both - sample, "interaction": seed + sample - both}


def forecast_with_seeds(both: Rate, seed: Rate, n_seeds: float) -> Rate:
    """Forecast ``both`` for an average of ``n_seeds`` seeds, if logits are centred Gaussians."""
    # Such logits differ in sign with chance arccos(correlation) / π. Averaging divides the seed's
    # share of their variance, and leaves what two fits have in common.
    seeds_share = 1 - np.cos(np.pi * seed)
    unshared = 1 - np.cos(np.pi * both)
    correlation = (1 - unshared) / (1 - seeds_share + seeds_share / n_seeds)
    return np.arccos(np.clip(correlation, -1, 1)) / np.pi


def fall_on_doubling(halves: ArrayLike, eighths: ArrayLike) -> np.ndarray:
    """Return the factor by which twice the rows multiply churn, from two sizes four times apart."""
    ratio = np.divide(halves, eighths, out=np.ones(np.shape(halves)), where=np.asarray(eighths) > 0)
    return np.clip(np.sqrt(ratio), FASTEST_FALL, 1)


def forecast_tables(
    flips: dict[str, np.ndarray], units: np.ndarray, n_seeds: int, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """Return a diagnosis's tables, from each kind of pair's flips, as splits × rows."""
    rates = _bootstrap(flips, units, rng)
    if "eighths" in rates:
        fall = fall_on_doubling(rates["halves"], rates["eighths"])
    else:  # the estimate is the middle of the usual range, and the other draws span it
        fall = np.append((FASTEST_FALL + 1) / 2, np.linspace(FASTEST_FALL, 1, N_DRAWS))
    churn = rates["halves"] * fall

    levels = _left_after_averaging(rates, n_seeds).mul(churn, axis="index")
    levels["doubled_data"] = churn * fall
    gains = levels.rsub(churn, axis="index")
    parts = churn_parts(rates["halves"], seed=rates["seed_only"], sample=rates["sample_only"])
    overall = rates.drop(columns=["single", "averaged"], errors="ignore")
    overall.insert(0, "disagreement", churn)

    n_splits = len(flips["halves"])
    n_units = effective_count(len(units), (np.bincount(units) ** 2).sum())
    forecasts = _rate_intervals(levels, n_units, n_splits)
    forecasts[["gain", "gain_low", "gain_high"]] = _percentile_intervals(gains).to_numpy()
    return {
        "overall": _rate_intervals(overall, n_units, n_splits).rename_axis("metric"),
        "parts": _percentile_intervals(pd.DataFrame(parts)).rename_axis("part"),
        "forecasts": forecasts.rename_axis("remedy"),
    }


def _left_after_averaging(rates: pd.DataFrame, n_seeds: int) -> pd.DataFrame:
    """Return draws of the share of churn that is left after averaging some seeds."""
    if "averaged" in rates:  # it was measured
        before = rates["single"]
        after = pd.DataFrame({"averaged_seeds": rates["averaged"]})
    else:
        before = rates["halves"]
        # A second sample cannot lower churn, so a seed rate above it is noise.
        seed = np.minimum(rates["seed_only"], before)
        after = pd.DataFrame(
            {
                "averaged_seeds": forecast_with_seeds(before, seed, n_seeds),
                "unlimited_seeds": forecast_with_seeds(before, seed, 1e9),
            }
        )
    left = after.div(before, axis="index").clip(upper=1)
    left.loc[(before == 0) | (rates["seed_only"] == 0)] = 1  # there is nothing to average away
    return left


def _bootstrap(
    flips: dict[str, np.ndarray], units: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Return draws of each rate, by Owen's (2007) bootstrap of both the splits and the units."""
    _, summing = summing_matrix(units)
    sizes = summing.sum(axis=1)
    totals = np.stack([(summing @ rate.T).T for rate in flips.values()])
    _, n_splits, n_units = totals.shape
    draws = [totals.mean(axis=1).sum(axis=1) / len(units)]
    for _ in range(N_DRAWS):
        split_counts = _times_drawn(n_splits, rng)
        unit_counts = _times_drawn(n_units, rng)
        draws.append(totals @ unit_counts @ split_counts / (n_splits * (sizes @ unit_counts)))
    return pd.DataFrame(draws, columns=list(flips))


def _times_drawn(n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw n of n things with replacement, and count each."""
    return np.bincount(rng.integers(n, size=n), minlength=n).astype(float)


def _rate_intervals(draws: pd.DataFrame, n_units: float, n_splits: int) -> pd.DataFrame:
    """Give rates the audit's kind of interval, which has a width even if nothing flipped."""
    moments = Moments(
        value=draws.iloc[0].to_numpy(),
        variance=draws.iloc[1:].var().to_numpy(),
        degrees_of_freedom=np.maximum(min(n_units, n_splits) - 1, 1),
        support=np.where(n_units > 1, n_units, 0),  # one unit says nothing of the others
        lowest=np.array(0),
        highest=np.array(1),
    )
    low, high = interval(moments)
    return pd.DataFrame({"value": moments.value, "low": low, "high": high}, index=draws.columns)


def _percentile_intervals(draws: pd.DataFrame) -> pd.DataFrame:
    """Give differences the bootstrap's own interval, stretched if need be to hold the estimate."""
    value = draws.iloc[0]
    low, high = np.quantile(draws.iloc[1:], [0.025, 0.975], axis=0)
    return pd.DataFrame(
        {"value": value, "low": np.minimum(value, low), "high": np.maximum(value, high)}
    )
