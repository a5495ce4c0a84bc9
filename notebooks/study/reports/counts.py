"""The uncertainty of a share of independent simulations."""

from scipy.stats import binomtest


def percent_interval(count: float, total: float) -> tuple[float, float, float]:
    """Return a count as a percentage, and the ends of its exact 95% interval."""
    low, high = binomtest(round(count), round(total)).proportion_ci()
    return 100 * count / total, 100 * low, 100 * high


def coverage_error(n_simulations: float) -> float:
    """Return the standard error, in points, of a measured coverage that is truly 95%."""
    return 100 * (0.95 * 0.05 / n_simulations) ** 0.5
