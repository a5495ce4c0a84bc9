"""From the sums of row terms to each metric's value and variance.

Row i has a vector of terms tᵢ. On a set of rows a metric is θ = f(Σᵢ tᵢ), with gradient g.
It has two errors: the test units are a sample, and so are the R resamples.

Unit u, with nᵤ rows in the set, contributes cᵤ = g · Σ_{i in u} tᵢ. These sum to zero, since f
is a ratio. With n = (Σ nᵤ)² / Σ nᵤ² effective units, the variance from units is

    U = n / (n − 1) · Σᵤ cᵤ².

Resample r has the influence aᵢᵣ on row i's terms. Its spread includes the noise of single rows,
which U has counted already, so that is taken off. With j running over the terms, the variance
from resamples is

    S = max(0, varᵣ(g · Σᵢ aᵢᵣ) − Σⱼ gⱼ² Σᵢ varᵣ(aᵢᵣⱼ)) / R.

A change between two models often rests on a few rows, and so U can be far too small. It also gets
the variance of two imagined rows that move it, in opposite ways, by as much as a row can. The
coverage notebook checks the result.

The variance is U + S, or U alone if nothing was resampled. Two sets, A and B, have the covariance

    Σᵤ cᵤᴬ cᵤᴮ + covᵣ(gᴬ · Σ_A aᵢᵣ, gᴮ · Σ_B aᵢᵣ) / R,

with the second part held within ±√(Sᴬ Sᴮ).
"""

from typing import NamedTuple

import numpy as np

from stability.inference.intervals import (
    Moments,
    effective_count,
    satterthwaite,
    scaled_deviations,
    unit_freedom,
)
from stability.inference.row_sums import RowSums, Sums

#: A variance or a value below this is what rounding leaves of zero.
NUMERICAL_ZERO = 1e-13


class Measured(NamedTuple):
    """The metrics on some sets of rows, and the pieces that a covariance needs."""

    moments: Moments  # sets × metrics
    gradient: np.ndarray  # sets × terms × metrics
    #: Sets × resamples × metrics, as `scaled_deviations`.
    influence: np.ndarray
    from_resamples: np.ndarray  # sets × metrics


def measure(row_sums: RowSums, sums: Sums, further_variance: np.ndarray | float = 0) -> Measured:
    """Find every metric on the sets that ``sums`` covers. S gets ``further_variance``."""
    value, gradient = row_sums.evaluate(sums)
    metrics = [output.metric for output in row_sums.outputs]
    steepest = abs(gradient).max(axis=1)

    # The first term is 1 on every row. So its total counts the rows, and its products with itself
    # add up the squares of the units' sizes.
    n_rows = sums.totals[:, :1]
    n_units = effective_count(n_rows, squared_sizes=sums.products[:, 0, :1])
    from_units = _dots(gradient, sums.products @ gradient) * n_units / unit_freedom(n_units)
    from_units[from_units < NUMERICAL_ZERO] = 0
    # The two imagined rows. A term is at most 1, so each moves it by its steepest slope.
    from_units += 2 * steepest**2 * [metric.is_change for metric in metrics]

    n_resamples = sums.influence.shape[-1]
    influence = sums.influence.mT @ gradient
    from_resamples = np.zeros(value.shape)
    if n_resamples:
        # Both this and `Sums.noise` are so scaled that they already hold the division by R.
        influence = scaled_deviations(influence)
        row_noise = _dots(sums.noise[..., None], gradient**2)
        from_resamples = np.maximum(_dots(influence, influence) - row_noise, 0) + further_variance
        from_resamples[from_resamples < NUMERICAL_ZERO] = 0

    most_bits = np.log2(max(len(row_sums.classes), 2))
    lowest = np.array([metric.lowest for metric in metrics])
    highest = np.array([most_bits if metric.in_bits else 1 for metric in metrics])
    # Only the units in a ratio's denominator support it, and its steepest slope, on a scale from 0
    # to 1, is one over that. With 40 positives in 1,000 rows, tpr's is 1/40, so its support is 40.
    support = n_units / np.maximum(n_rows * (steepest / (highest - lowest)), 1)
    support[_short_of_a_class(row_sums, sums.totals)] = 0
    several = n_units > 1  # one unit says nothing of the others
    moments = Moments(
        value=value,
        variance=(from_units + from_resamples) * several,
        degrees_of_freedom=satterthwaite(from_units, from_resamples, n_units, n_resamples),
        support=support * several,
        lowest=np.broadcast_to(lowest, value.shape),
        highest=np.broadcast_to(highest, value.shape),
    )
    return Measured(moments, gradient, influence, from_resamples)


def covariance(inside: Measured, outside: Measured, across: np.ndarray) -> np.ndarray:
    """Return each metric's covariance between a set and its rest, given `Sums.across`."""
    # It only sets a correlation, so it goes without the variances' small-sample correction.
    from_units = _dots(inside.gradient, across @ outside.gradient)
    limit = np.sqrt(inside.from_resamples * outside.from_resamples)
    return from_units + np.clip(_dots(inside.influence, outside.influence), -limit, limit)


def _short_of_a_class(row_sums: RowSums, totals: np.ndarray) -> np.ndarray:
    """Mark the means over classes, in each set that lacks a class which other rows have.

    Such a mean is not comparable with theirs, and the class that it misses could do anything.
    """
    lacking = (totals == 0) & (row_sums.everything.totals > 0)
    short = np.zeros((len(totals), len(row_sums.outputs)), dtype=bool)
    for k, output in enumerate(row_sums.outputs):
        class_sizes = output.metric.over_classes
        if class_sizes is not None:
            of_classes = lacking[:, row_sums.columns[class_sizes]]
            is_mean = of_classes.shape[1] > 1  # with a positive class, only that one is used
            short[:, k] = of_classes.any(axis=1) & is_mean
    return short


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Multiply two arrays of sets × anything × metrics, and sum over the middle axis."""
    return (a * b).sum(axis=1)
