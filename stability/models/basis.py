"""The features that `StableClassifier` is linear in: bounded columns, and bumps around centres."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtri

from stability.models.discriminants import class_means

#: Centres that nearly coincide add nothing but rounding error.
MIN_EIGENVALUE = 1e-6
#: However wide the table, about so many irrelevant columns pass for relevant, and the rest
#: together weigh what so many would by chance.
N_LUCKY, N_FLOORED = 4, 20
#: Values this many times further out than any other are codes or slips, such as 999999.
WILD_GAP = 100


class Columns(NamedTuple):
    """Centres each column on its median, bends its tails in, and scales it."""

    median: np.ndarray
    reach: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, reach: float) -> Self:
        """Bound values at ``reach`` mean absolute deviations, and give columns unit variance."""
        seen = np.where(np.isnan(X).all(axis=0), 0, X)
        median = np.nanmedian(seen, axis=0) if np.isnan(seen).any() else np.median(seen, axis=0)
        deviation = np.nanmean(_without_wild(abs(seen - median)), axis=0)
        unscaled = cls(median, np.where(deviation > 0, reach * deviation, 1), np.ones(len(median)))
        bent = unscaled.transform(X)
        lowest, highest = bent.min(axis=0), bent.max(axis=0)
        # Unit variance would blow a rare flag up, so two values always lie two apart.
        is_flag = ((bent == lowest) | (bent == highest)).all(axis=0)
        spread = np.where(is_flag, (highest - lowest) / 2, bent.std(axis=0))
        return unscaled._replace(scale=1 / np.where(highest > lowest, spread, np.inf))

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the new columns. A missing value becomes the median."""
        with np.errstate(over="ignore"):
            offsets = X - self.median
            offsets *= 1 / self.reach
            values = offsets.astype(np.float32)  # twice as fast, and precise enough once centred
            lengths = values * values
        if not np.isfinite(lengths.max()):
            values = np.nan_to_num(values).clip(-1e9, 1e9)
            lengths = values * values
        lengths += 1
        values /= np.sqrt(lengths, out=lengths)
        return np.multiply(values, self.scale, out=offsets)


def _without_wild(deviations: np.ndarray) -> np.ndarray:
    """Blank the minority of a column that lies beyond a wild gap, or it would flatten the rest."""
    ordered = np.sort(deviations, axis=0)
    n_within = np.cumsum(ordered > 0, axis=0)
    is_gap = (ordered[1:] / WILD_GAP > ordered[:-1]) & (2 * n_within[:-1] > n_within[-1])
    limit = np.where(is_gap, ordered[:-1], np.inf).min(axis=0, initial=np.inf)
    return np.where(deviations > limit, np.nan, deviations)


def relevance(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Weigh each column by how much better than chance it separates the classes' means.

    Every column keeps some weight, since it may matter only together with others.
    """
    counts, variance, n_columns = np.bincount(y), Z.var(axis=0), Z.shape[1]
    between = counts @ (class_means(Z, y) - Z.mean(axis=0)) ** 2
    # For an irrelevant column this is about chi-squared, with one degree per class but one.
    statistic, degrees = between / np.where(variance > 0, variance, 1), len(counts) - 1
    by_chance = chdtri(degrees, min(1 / 3, N_LUCKY / n_columns))
    shares = (statistic - by_chance).clip(0) + degrees * min(1, N_FLOORED / n_columns)
    return np.sqrt(shares / shares.mean())


class Bumps(NamedTuple):
    """The rational quadratic kernel 1 / (1 + distance² / width) between rows and some centres."""

    #: Takes a row, its squared length and a one to width + distance², for each centre.
    directions: np.ndarray
    width: float

    @classmethod
    def around(cls, centres: np.ndarray, width: float) -> Self:
        """Store the centres as one matrix product needs them."""
        lengths = (centres**2).sum(axis=1)
        return cls(np.vstack([-2 * centres.T, np.ones(len(centres)), width + lengths]), width)

    def broad(self, Z: np.ndarray) -> np.ndarray:
        """Return the kernel, as rows × centres."""
        extended = np.ones((len(Z), Z.shape[1] + 2))
        extended[:, :-2], extended[:, -2] = Z, np.einsum("ij,ij->i", Z, Z)
        values = extended @ self.directions
        return np.divide(self.width, values, out=values)


def narrowed(broad: np.ndarray) -> np.ndarray:
    """Raise a kernel to the fourth power, in place, which gives one of about half the radius."""
    return np.square(np.square(broad, out=broad), out=broad)


def whitener(among_centres: np.ndarray) -> np.ndarray:
    """Return Nyström's map, after which a ridge penalty is the kernel's own norm."""
    values, vectors = np.linalg.eigh(among_centres)
    kept = values > MIN_EIGENVALUE
    return vectors[:, kept] / np.sqrt(values[kept])
