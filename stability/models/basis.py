"""The features that `StableClassifier` is linear in: bounded columns, and bumps around centres."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtri

from stability.models.discriminants import class_means

#: Centres that nearly coincide add nothing but rounding error.
MIN_EIGENVALUE = 1e-6
#: However wide the table, about so many irrelevant columns pass for relevant...
N_LUCKY = 4
#: ...and the rest together weigh what so many would by chance.
N_FLOORED = 20
#: Values this many times further out than any other are codes or slips, such as 999999.
WILD_GAP = 100


class Columns(NamedTuple):
    """Centres each column on its median, bends its tails in, and scales it.

    Pickles hold these fields by position, as they do those of `Bumps`.
    """

    median: np.ndarray
    #: The distance from the median that a value is bent toward, and never passes.
    reach: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, reach: float) -> Self:
        """Bound values at ``reach`` mean absolute deviations, and give columns unit variance."""
        seen = np.where(np.isnan(X).all(axis=0), 0, X)  # an empty column counts as zeros
        # The plain median is the faster.
        median = np.nanmedian(seen, axis=0) if np.isnan(seen).any() else np.median(seen, axis=0)
        deviation = np.nanmean(_without_wild(abs(seen - median)), axis=0)
        unscaled = cls(
            median, reach=np.where(deviation > 0, reach * deviation, 1), scale=np.ones_like(median)
        )
        bent = unscaled.transform(X)
        lowest = bent.min(axis=0)
        highest = bent.max(axis=0)
        # Unit variance would blow a rare flag up, so two values always lie two apart.
        is_flag = ((bent == lowest) | (bent == highest)).all(axis=0)
        spread = np.where(is_flag, (highest - lowest) / 2, bent.std(axis=0))
        spread[highest == lowest] = np.inf  # a constant column becomes zeros
        return unscaled._replace(scale=1 / spread)

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return scale × v / √(1 + v²), where v = (X − median) / reach, and is 0 if missing.

        The steps work in place, since this is much of the time that a prediction takes.
        """
        with np.errstate(over="ignore"):
            offsets = X - self.median
            offsets *= 1 / self.reach
            values = offsets.astype(np.float32)  # twice as fast, and precise enough once centred
            squares = values * values
        if not np.isfinite(squares.max()):  # some value is missing or huge
            values = np.nan_to_num(values).clip(-1e9, 1e9)
            squares = values * values
        squares += 1
        values /= np.sqrt(squares, out=squares)
        return np.multiply(values, self.scale, out=offsets)


def _without_wild(deviations: np.ndarray) -> np.ndarray:
    """Blank the minority of a column that lies beyond a wild gap, or it would flatten the rest."""
    ordered = np.sort(deviations, axis=0)
    below = ordered[:-1]
    is_gap = ordered[1:] / WILD_GAP > below
    # Only values off the median are counted, so that a sparse column keeps its few.
    n_within = np.cumsum(ordered > 0, axis=0)
    most_are_below = 2 * n_within[:-1] > n_within[-1]
    limit = below.min(axis=0, where=is_gap & most_are_below, initial=np.inf)
    return np.where(deviations > limit, np.nan, deviations)


def relevance(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Weigh each column by how much better than chance it separates the classes' means.

    Every column keeps some weight, since it may matter only together with others.
    """
    n_columns = Z.shape[1]
    counts = np.bincount(y)
    variance = Z.var(axis=0)
    between = counts @ (class_means(Z, y) - Z.mean(axis=0)) ** 2
    # For an irrelevant column this is about chi-squared, with one degree per class but one.
    statistic = between / np.where(variance > 0, variance, 1)
    degrees = len(counts) - 1
    by_chance = chdtri(degrees, min(1 / 3, N_LUCKY / n_columns))
    floor = degrees * min(1, N_FLOORED / n_columns)
    shares = (statistic - by_chance).clip(min=0) + floor
    return np.sqrt(shares / shares.mean())


class Bumps(NamedTuple):
    """The rational quadratic kernel 1 / (1 + distance² / width) between rows and some centres."""

    #: Takes a row, its squared length and a one to width + distance², for each centre.
    directions: np.ndarray
    width: float

    @classmethod
    def around(cls, centres: np.ndarray, width: float) -> Self:
        """Store the centres as one matrix product needs them."""
        squared_lengths = (centres**2).sum(axis=1)
        directions = np.vstack([-2 * centres.T, np.ones(len(centres)), width + squared_lengths])
        return cls(directions, width)

    def broad(self, Z: np.ndarray) -> np.ndarray:
        """Return the kernel, as rows × centres."""
        extended = np.ones((len(Z), Z.shape[1] + 2))
        extended[:, :-2] = Z
        extended[:, -2] = np.einsum("ij,ij->i", Z, Z)  # each row's squared length
        values = extended @ self.directions
        return np.divide(self.width, values, out=values)


def narrowed(broad: np.ndarray) -> np.ndarray:
    """Raise a kernel to the fourth power, in place, which gives one of about half the radius."""
    np.square(broad, out=broad)
    return np.square(broad, out=broad)


def whitener(among_centres: np.ndarray) -> np.ndarray:
    """Return Nyström's map, after which a ridge penalty is the kernel's own norm."""
    values, vectors = np.linalg.eigh(among_centres)
    kept = values > MIN_EIGENVALUE
    return vectors[:, kept] / np.sqrt(values[kept])
