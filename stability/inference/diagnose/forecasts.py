"""Where churn comes from, and what more seeds or more rows would remove.

``both``, ``seed`` and ``sample`` are the disagreements, as fractions, between two fits that differ
in both seed and sample, in seed alone, and in sample alone.

The forecasts are clipped, and so have no slope to put an interval on. They are bootstrapped.
"""

from typing import Any, TypeVar

import numpy as np
import pandas as pd

from stability.inference.intervals import Moments, effective_count, interval
from stability.inference.row_sums import summing_matrix

N_DRAWS = 1000
#: Doubling the rows at best divides churn by √2, as in a parametric model, and at worst keeps it.
FASTEST_FALL = 0.5**0.5
Rate = TypeVar("Rate", float, np.ndarray)


def churn_parts(both: Rate, seed: Rate, sample: Rate) -> dict[str, Rate]:
    """Split ``both`` into three parts, each twice a component of the vote's variance."""
    return {"sample": both - seed, "seed": both - sample, "interaction": seed + sample - both}


def forecast_with_seeds(both: float, seed: float, n_seeds: float) -> float:
    """Forecast ``both`` for an average of ``n_seeds`` seeds, if logits are centred Gaussians."""
    a, b = 1 - np.cos(np.pi * seed), 1 - np.cos(np.pi * both)
    correlation = (1 - b) / (1 - a + a / n_seeds)
    return float(np.arccos(np.clip(correlation, -1, 1)) / np.pi)


def fall_on_doubling(halves: Any, eighths: Any) -> Any:
    """Return the factor by which twice the rows multiply churn, from two sizes four times apart."""
    ratio = np.divide(halves, eighths, out=np.ones(np.shape(halves)), where=np.asarray(eighths) > 0)
    return np.clip(np.sqrt(ratio), FASTEST_FALL, 1)


def forecast_tables(
    flips: dict[str, np.ndarray], units: np.ndarray, n_seeds: int, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """Return a diagnosis's tables, from each kind of pair's flips, as splits × rows."""
    rates, n_splits = _redraw(flips, units, rng), len(flips["halves"])
    halves, seed, sample = (rates[k].to_numpy() for k in ("halves", "seed_only", "sample_only"))
    if "eighths" in rates:
        fall = fall_on_doubling(halves, rates["eighths"].to_numpy())
    else:
        fall = np.append((FASTEST_FALL + 1) / 2, np.linspace(FASTEST_FALL, 1, N_DRAWS))
    churn = halves * fall

    def scaled(after: Any, before: np.ndarray) -> np.ndarray:
        share = np.divide(after, before, out=np.ones(len(before)), where=(before > 0) & (seed > 0))
        return churn * np.minimum(share, 1)

    def by_formula(count: float) -> np.ndarray:
        # A second sample cannot lower churn, so a seed rate above it is noise.
        pairs = zip(halves, np.minimum(seed, halves), strict=True)
        return scaled([forecast_with_seeds(*pair, count) for pair in pairs], halves)

    if "averaged" in rates:
        levels = {
            "averaged_seeds": scaled(*(rates.pop(k).to_numpy() for k in ("averaged", "single")))
        }
    else:
        levels = {"averaged_seeds": by_formula(n_seeds), "unlimited_seeds": by_formula(1e9)}
    levels["doubled_data"] = churn * fall
    n_units = effective_count(len(units), (np.bincount(units) ** 2).sum())
    forecasts = _rates(pd.DataFrame(levels), n_units, n_splits)
    gains = _percentiles(pd.DataFrame({name: churn - level for name, level in levels.items()}))
    forecasts[["gain", "gain_low", "gain_high"]] = gains.to_numpy()
    rates.insert(0, "disagreement", churn)
    return {
        "overall": _rates(rates, n_units, n_splits).rename_axis("metric"),
        "parts": _percentiles(pd.DataFrame(churn_parts(halves, seed, sample))).rename_axis("part"),
        "forecasts": forecasts.rename_axis("remedy"),
    }


def _redraw(flips: dict[str, np.ndarray], units: np.ndarray, rng: Any) -> pd.DataFrame:
    """Return the rates, and under them Owen's (2007) bootstrap of both the splits and the units."""
    summing = summing_matrix(units)[1]
    sizes = summing.sum(axis=1)
    totals = np.stack([(summing @ rate.T).T for rate in flips.values()])  # rates × splits × units
    rates = [totals.mean(axis=1).sum(axis=1) / len(units)]
    for _ in range(N_DRAWS):
        splits, drawn = (
            np.bincount(rng.integers(n, size=n), minlength=n).astype(float)
            for n in totals.shape[1:]
        )
        rates.append(totals @ drawn @ splits / (splits.sum() * (sizes @ drawn)))
    return pd.DataFrame(rates, columns=list(flips))


def _rates(draws: pd.DataFrame, n_units: float, n_splits: int) -> pd.DataFrame:
    value, variance = draws.iloc[0].to_numpy(), draws.iloc[1:].var().to_numpy()
    constants = max(min(n_units, n_splits) - 1, 1), n_units if n_units > 1 else 0, 0, 1
    low, high = interval(Moments(value, variance, *(np.full(len(value), c) for c in constants)))
    return pd.DataFrame({"value": value, "low": low, "high": high}, draws.columns)


def _percentiles(draws: pd.DataFrame) -> pd.DataFrame:
    value, (low, high) = draws.iloc[0], np.quantile(draws.iloc[1:], [0.025, 0.975], axis=0)
    return pd.DataFrame(
        {"value": value, "low": value.clip(upper=low), "high": value.clip(lower=high)}
    )
