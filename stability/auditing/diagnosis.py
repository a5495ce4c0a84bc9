"""Why a model's predictions flip, and what more seeds or more data would buy."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stability.analysis.variance import churn_parts, forecast_with_seeds
from stability.auditing import cautions, inputs, plans
from stability.auditing.intervals import Moments, effective_count, interval
from stability.auditing.problem import Problem, prepare
from stability.auditing.results import Diagnosis
from stability.auditing.tally import summing_matrix
from stability.resampling import Fit, spawn_seeds
from stability.runner import FitError

N_EIGHTHS, N_DRAWS = 4, 1000
#: Doubling the rows at best divides churn by √2, as in a parametric model, and at worst keeps it.
FASTEST_FALL = 0.5**0.5
#: The fits that each rate compares, of a split's four: half 1 with seeds a and b, then half 2.
CROSSED_PAIRS = {
    "halves": [(0, 3), (1, 2)],
    "sample_only": [(0, 2), (1, 3)],
    "seed_only": [(0, 1), (2, 3)],
}


def diagnose(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    n_resamples: int = 20,
    n_seeds: int = 5,
    test_size: float = 0.3,
    X_test: Any = None,
    y_test: Any = None,
    groups: Any = None,
    groups_test: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    cache_dir: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> Diagnosis:
    """Split a classifier's churn into its causes, and forecast what would reduce it.

    Each resample takes eight fits: two disjoint halves crossed with two seeds, and four disjoint
    eighths. The fall in disagreement from eighths to halves is carried on to the full size and to
    twice that.

    Parameters
    ----------
    estimator, X, y
        As in `audit`.
    n_resamples : int
        How many times to split the training rows.
    n_seeds : int
        The number of averaged seeds to forecast for. With two classes a formula gives that. With
        more, and a model that its seed affects, each half is fitted this many more times.
    test_size, X_test, y_test, groups, groups_test, n_jobs, random_state, cache_dir, progress
        As in `audit`.

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> result = diagnose(GaussianNB(), *load_breast_cancer(return_X_y=True))
    >>> result.parts.loc[["seed", "interaction"], "value"].tolist()  # it uses no randomness
    [0.0, 0.0]
    """
    n_resamples = inputs.whole_number("n_resamples", n_resamples, 2)
    n_seeds = inputs.whole_number("n_seeds", n_seeds, 2)
    problem = prepare(
        estimator,
        X,
        y,
        test_size=test_size,
        X_test=X_test,
        y_test=y_test,
        groups=groups,
        groups_test=groups_test,
        random_state=random_state,
    )
    how = {"n_jobs": n_jobs, "cache_dir": cache_dir, "progress": progress}
    splits = plans.crossed(problem.sampler, n_resamples)
    crossed = _labels(problem, "halves", splits, n_resamples, how)
    flips = {name: _flips(crossed, pairs) for name, pairs in CROSSED_PAIRS.items()}
    members = crossed.reshape(-1, crossed.shape[-1])
    collapse = cautions.about_collapse(members, problem.classes, problem.y_for_shares)
    warnings = problem.warnings + collapse
    if len(problem.classes) > 2 and flips["seed_only"].any():
        flips |= _with_and_without_averaging(problem, splits[::2], n_seeds, how)
    try:
        plan = [fit for _ in range(n_resamples) for fit in problem.sampler.disjoint(8, N_EIGHTHS)]
        eighths = _labels(problem, "eighths", plan, n_resamples, how)
        flips["eighths"] = _flips(eighths, np.transpose(np.triu_indices(N_EIGHTHS, 1)))
    except (plans.TooFewRows, FitError) as error:
        warnings.append(
            "The model could not be fitted to an eighth of the training rows, so the fall of churn "
            "with size was not measured. Values use the middle of its usual range, and intervals "
            f"span that range. The cause: {error}"
        )

    rng = np.random.default_rng([problem.sampler.seed, 0, 1])
    tables = _tables(_redraw(flips, problem.test_units, rng), n_seeds, problem, n_resamples)
    settings = problem.settings | {
        "n_resamples": n_resamples,
        "n_seeds": n_seeds,
        "n_redrawn": problem.sampler.n_redrawn,
        "collapsed": bool(collapse),
    }
    return Diagnosis(**tables, settings=settings, warnings=cautions.announce(warnings))


def _labels(problem: Problem, name: str, plan: list, n_splits: int, how: dict) -> np.ndarray:
    labels = problem.fit({name: plan}, **how, probabilities=False)[name]["labels"]
    return labels.reshape(n_splits, -1, labels.shape[-1])


def _with_and_without_averaging(
    problem: Problem, halves: list[Fit], n_seeds: int, how: dict
) -> dict[str, np.ndarray]:
    """Measure what averaging buys, since the formula for it holds for two classes only."""
    plan = [
        replace(half, seed=seed % 2**31)
        for k, half in enumerate(halves)
        for seed in spawn_seeds(n_seeds, half.seed, k)
    ]
    outputs = problem.fit({"seeds": plan}, **how)["seeds"]
    labels = outputs["labels"].reshape(len(halves) // 2, 2, n_seeds, -1)
    scores = outputs.get("probabilities")
    if scores is None:
        scores = labels[..., None] == np.arange(len(problem.classes))
    averaged = scores.reshape(*labels.shape, -1).mean(axis=2).argmax(axis=-1)
    return {
        "single": (labels[:, 0] != labels[:, 1]).mean(axis=1),
        "averaged": _flips(averaged, [(0, 1)]),
    }


def _flips(labels: np.ndarray, pairs: Any) -> np.ndarray:
    return np.mean([labels[:, a] != labels[:, b] for a, b in pairs], axis=0)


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


def fall_on_doubling(halves: Any, eighths: Any) -> Any:
    """Return the factor by which twice the rows multiply churn, from two sizes four times apart."""
    ratio = np.divide(halves, eighths, out=np.ones(np.shape(halves)), where=np.asarray(eighths) > 0)
    return np.clip(np.sqrt(ratio), FASTEST_FALL, 1)


def _tables(
    rates: pd.DataFrame, n_seeds: int, problem: Problem, n_splits: int
) -> dict[str, pd.DataFrame]:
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
    n_units = effective_count(np.unique(problem.test_units, return_counts=True)[1])
    forecasts = _rates(pd.DataFrame(levels), n_units, n_splits)
    gains = _percentiles(pd.DataFrame({name: churn - level for name, level in levels.items()}))
    forecasts[["gain", "gain_low", "gain_high"]] = gains.to_numpy()
    rates.insert(0, "disagreement", churn)
    return {
        "overall": _rates(rates, n_units, n_splits).rename_axis("metric"),
        "parts": _percentiles(pd.DataFrame(churn_parts(halves, seed, sample))).rename_axis("part"),
        "forecasts": forecasts.rename_axis("remedy"),
    }


def _rates(draws: pd.DataFrame, n_units: float, n_splits: int) -> pd.DataFrame:
    value, variance = draws.iloc[0].to_numpy(), draws.iloc[1:].var().to_numpy()
    constants = max(min(n_units, n_splits) - 1, 1), n_units * (n_units > 1), 0, 1
    low, high = interval(Moments(value, variance, *(np.full(len(value), c) for c in constants)))
    return pd.DataFrame({"value": value, "low": low, "high": high}, draws.columns)


def _percentiles(draws: pd.DataFrame) -> pd.DataFrame:
    value, (low, high) = draws.iloc[0], np.quantile(draws.iloc[1:], [0.025, 0.975], axis=0)
    return pd.DataFrame(
        {"value": value, "low": value.clip(upper=low), "high": value.clip(lower=high)}
    )
