"""Which rows and which seed each fit gets. A unit's rows stay together."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from stability.asking.seeding import spawn_seeds
from stability.checks.tables import as_pandas
from stability.kinds import Table

MAX_DRAWS = 100
#: A failed fit is blamed on a class only if its sample had fewer rows of it than this.
FEW_ROWS = 10

#: Copies are kept together if this share of the distinct rows have any...
MANY_COPIES = 0.05
#: ...and chance would give so many times fewer copies, and more conflicts between their labels.
BEYOND_CHANCE = 10
#: Returns samples, each as the units drawn.
Draw = Callable[[np.random.Generator], list[np.ndarray]]


@dataclass(frozen=True, eq=False)
class Fit:
    """One fit's row positions and seed. ``validation`` rows reach the estimator as ``X_val``."""

    train: np.ndarray
    test: np.ndarray
    seed: int
    validation: np.ndarray | None = None


class TooFewRows(ValueError):
    """The samples of a scheme keep coming out with one class."""


class Sampler:
    """Draws training samples that hold at least two classes, counting those that did not."""

    def __init__(
        self, train: np.ndarray, test: np.ndarray, y: np.ndarray, units: np.ndarray, seed: int
    ) -> None:
        self.train = train
        self.test = test
        self.seed = seed
        self.classes, self.y = np.unique(y[train], return_inverse=True)
        #: The fewest rows of each class that the model has been found to need.
        self.floor = np.zeros(len(self.classes), int)
        self.units = np.unique(units[train], return_inverse=True)[1]
        self.n_units = int(self.units.max()) + 1
        self.n_redrawn = self.n_draws = 0

    def fits(self, draw: Draw) -> list[Fit]:
        """Plan one fit for each sample of a draw, each with a seed of its own."""
        self.n_draws += 1
        rng = np.random.default_rng([self.seed, self.n_draws])
        for _ in range(MAX_DRAWS):
            samples = [self._rows(chosen) for chosen in draw(rng)]
            if all(map(self._will_do, samples)):
                seeds = spawn_seeds(len(samples), self.seed, self.n_draws)
                return [
                    Fit(self.train[rows], self.test, seed % 2**31)  # some libraries want an int32
                    for rows, seed in zip(samples, seeds, strict=True)
                ]
            self.n_redrawn += 1
        raise TooFewRows(
            f"{MAX_DRAWS} resamples in a row left a sample with fewer than two classes. The "
            f"training set has {self.n_units:,} unit(s), and {np.bincount(self.y).min():,} row(s) "
            "in its rarest class, which is too few for this kind of resampling."
        )

    def avoid(self, failed: Fit) -> bool:
        """Start again, to avoid samples as short of a class as this one; False if it was not."""
        counts = self._counts(np.searchsorted(self.train, failed.train))
        short = np.flatnonzero(counts < np.minimum(np.bincount(self.y), FEW_ROWS))
        if short.size:
            rarest = short[counts[short].argmin()]
            self.floor[rarest] = counts[rarest] + 1
            self.n_redrawn = self.n_draws = 0
        return bool(short.size)

    def _counts(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.y[rows], minlength=len(self.classes))

    def _will_do(self, rows: np.ndarray) -> bool:
        counts = self._counts(rows)
        return bool(np.count_nonzero(counts) > 1 and (counts >= self.floor).all())

    def _rows(self, chosen: np.ndarray) -> np.ndarray:
        # Rows keep the user's order, which an unshuffled inner split may rely on.
        copies = np.bincount(chosen, minlength=self.n_units)[self.units]
        return np.repeat(np.arange(len(copies)), copies)

    def everything(self) -> Fit:
        """Plan a fit on all training rows."""
        return self.fits(lambda _: [np.arange(self.n_units)])[0]

    def folds(self, n_folds: int) -> list[Fit]:
        """Cut the units into equal folds at random, and plan a fit without each."""

        def draw(rng: np.random.Generator) -> list[np.ndarray]:
            fold = rng.permutation(self.n_units) % n_folds
            return [np.flatnonzero(fold != k) for k in np.unique(fold)]

        return self.fits(draw)

    def disjoint(self, n_parts: int, n_kept: int) -> list[Fit]:
        """Cut the units into equal parts at random, and plan fits on the first few."""
        return self.fits(
            lambda rng: np.array_split(rng.permutation(self.n_units), n_parts)[:n_kept]
        )


def split_off(
    units: np.ndarray, test_size: float | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Split whole units at random. Labels play no part, so their spelling cannot matter."""
    n_units = units.max() + 1
    n_test = int(np.ceil(round(test_size * n_units, 9)))
    if n_test >= n_units:
        raise ValueError(f"test_size={test_size} leaves none of {n_units:,} unit(s) to train on.")
    is_test = (np.random.default_rng([seed, 0]).permutation(n_units) < n_test)[units]
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def copies_as_units(X: Table, y: np.ndarray) -> np.ndarray | None:
    """Number the distinct rows, if many are copies of each other, and not alike by chance."""
    if sparse.issparse(X):
        return None
    try:
        cells = pd.DataFrame(as_pandas(X))
        rows = _row_codes(cells)
    except (TypeError, ValueError):  # it is no table of plain cells
        return None
    # Distinct rows are counted, since one common row, such as all zeros, is no sign of copying.
    repeated = np.mean(np.bincount(rows) > 1)
    if repeated < MANY_COPIES:
        return None

    # Rows that match in a few categories also match once each column is shuffled apart.
    rng = np.random.default_rng(0)
    shuffled = cells.apply(lambda column: rng.permutation(column.to_numpy()))
    by_chance = np.mean(np.bincount(_row_codes(shuffled)) > 1)
    # And unlike copies, they often differ in their label.
    first = np.unique(rows, return_index=True)[1][rows]
    strangers = rng.permutation(y)
    conflicts = np.sum(y != y[first]) / max(np.sum(strangers != strangers[first]), 1)
    return rows if max(by_chance / repeated, conflicts) < 1 / BEYOND_CHANCE else None


def _row_codes(cells: pd.DataFrame) -> np.ndarray:
    return pd.factorize(pd.util.hash_pandas_object(cells, index=False))[0]
