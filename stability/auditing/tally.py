"""One pass over the predictions, after which any set of rows can be scored with its variance.

An estimate has two errors: the test units are a sample, and so are the resamples. The first comes
from the spread of the units' contributions. The second comes from the spread of the resamples'
influences, less the noise of single rows, which the first has already counted.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from stability.auditing.intervals import Moments, effective_count
from stability.auditing.rows import Block, Predictions
from stability.auditing.scores import Scorer, chance_offset

BLOCK_SIZE = 2**17  # members × rows × classes
#: A variance below this is what rounding leaves of zero.
ROUNDING = 1e-13


def summing_matrix(codes: np.ndarray) -> tuple[np.ndarray, sparse.csc_array]:
    """Return the distinct codes, and a matrix that adds up the rows which share each."""
    distinct, position = np.unique(codes, return_inverse=True)
    return distinct, sparse.csc_array((np.ones(len(codes)), position, np.arange(len(codes) + 1)))


@dataclass(frozen=True, eq=False)
class Scored:
    """The metrics on one set of rows, and the pieces that a comparison needs."""

    moments: Moments
    gradient: np.ndarray  # terms × metrics
    influence: np.ndarray  # resamples × metrics, centred
    #: The part of the resamples' variance that is common to rows, and so adds to the error.
    common: np.ndarray


class Tally:
    """Row terms, with their sums over cells: rows alike in attributes and in being right."""

    def __init__(self, predictions: Predictions, cells: np.ndarray, units: np.ndarray) -> None:
        self.predictions, self.units = predictions, np.unique(units, return_inverse=True)[1]
        (n_members, n_rows), n_classes = predictions.labels.shape, len(predictions.classes)
        self.keys = [key for key, *_ in Block(predictions, slice(1)).terms()]
        self.score = Scorer(self.keys, predictions)
        self.n_cells = n_cells = 2 * (cells.max() + 1)

        self.terms = np.empty((n_rows, len(self.keys)))
        self.ensemble, self.cells = np.empty(n_rows, dtype=int), 2 * cells
        self.influence = np.zeros((n_cells, len(self.keys), predictions.n_resamples))
        self.noise = np.zeros((n_cells, len(self.keys)))
        self.member_votes = np.zeros((n_cells, n_members, n_classes))
        self.reference_votes = np.zeros((n_cells, n_classes))
        step = max(BLOCK_SIZE // (n_members * n_classes), 64)
        for start in range(0, n_rows, step):
            self._add(Block(predictions, slice(start, start + step)))
        if predictions.reference is not None:
            np.add.at(self.reference_votes, (self.cells, predictions.reference), 1)

        self.totals = np.zeros_like(self.noise)
        present, summing = summing_matrix(self.cells)
        self.totals[present] = summing @ self.terms
        alone = self.units.max() + 1 == n_rows
        if alone:
            self.units = np.arange(n_rows)
        self.by_unit = self.terms if alone else summing_matrix(self.units)[1] @ self.terms
        self.products = self.by_unit.T @ self.by_unit

    def _add(self, block: Block) -> None:
        self.ensemble[block.rows] = block.ensemble
        if block.y is not None:
            self.cells[block.rows] += block.ensemble != block.y
        present, summing = summing_matrix(self.cells[block.rows])
        n = self.predictions.n_resamples
        for k, voted in enumerate(block.voted):
            self.member_votes[present, :, k] += summing @ voted
        for column, (_, value, influence) in enumerate(block.terms()):
            self.terms[block.rows, column] = value
            if influence is not None:
                influence = np.asarray(influence, dtype=float)
                self.influence[present, column] += summing @ influence
                squares = np.vecdot(influence, influence) - influence.sum(axis=1) ** 2 / n
                self.noise[present, column] += summing @ squares / (n * (n - 1))

    def within(self, rows: np.ndarray) -> Scored:
        """Score some rows, which must make up whole cells."""
        _, inside = self._unit_totals(rows)
        return self._score(self._has(rows), inside.T @ inside, inside[:, 0])

    def against_the_rest(self, rows: np.ndarray, scored: Scored) -> tuple[Moments, np.ndarray]:
        """Score all other rows, and return the covariance with ``scored``, that of ``rows``."""
        touched, inside = self._unit_totals(rows)
        whole = self.by_unit[touched]
        outside = whole - inside
        sizes = self.by_unit[:, 0].copy()
        sizes[touched] = outside[:, 0]
        products = self.products - whole.T @ whole + outside.T @ outside
        rest = self._score(~self._has(rows), products, sizes[sizes > 0])

        n = self.predictions.n_resamples
        shared_units = _dots(scored.gradient, inside.T @ outside @ rest.gradient)
        shared_resamples = _dots(scored.influence, rest.influence) / (n * (n - 1))
        # Noise in the estimate must not make this larger than the common variances allow.
        limit = np.sqrt(scored.common * rest.common)
        return rest.moments, shared_units + np.clip(shared_resamples, -limit, limit)

    def _has(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.cells[rows], minlength=self.n_cells) > 0

    def _unit_totals(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.by_unit is self.terms:
            return rows, self.terms[rows]
        touched, summing = summing_matrix(self.units[rows])
        return touched, summing @ self.terms[rows]

    def _score(self, cells: np.ndarray, products: np.ndarray, sizes: np.ndarray) -> Scored:
        n_rows, n = sizes.sum(), self.predictions.n_resamples
        shares = (
            votes[cells].sum(axis=0) / n_rows for votes in (self.member_votes, self.reference_votes)
        )
        offset = chance_offset(next(shares), next(shares), self.predictions)
        totals = self.totals[cells].sum(axis=0)
        value, gradient = self.score(totals, offset)

        # Metrics are ratios, so the units' contributions already sum to zero.
        n_units = effective_count(sizes)
        spare = max(n_units - 1, 1e-3)
        from_units = np.maximum(_dots(gradient, products @ gradient), 0) * n_units / spare
        influence = self.influence[cells].sum(axis=0).T @ gradient
        influence -= influence.mean(axis=0)
        from_resamples = _dots(influence, influence) / (n * (n - 1))
        common = np.maximum(from_resamples - self.noise[cells].sum(axis=0) @ gradient**2, 0)

        from_units, common = (np.where(part < ROUNDING, 0, part) for part in (from_units, common))
        variance = from_units + common
        weight = common / np.where(variance > 0, variance, 1)
        freedom = 1 / ((1 - weight) ** 2 / spare + weight**2 / (n - 1))  # Satterthwaite's
        # A ratio's steepest slope is one over its denominator, such as the positives under tpr.
        steepest = abs(gradient).max(axis=0) / (self.score.highest - self.score.lowest)
        support = n_units / np.maximum(n_rows * steepest, 1)
        support[self.score.short_of_a_class(totals, self.totals.sum(axis=0))] = 0
        if len(sizes) == 1:
            support, variance = np.zeros((2, len(value)))
        moments = Moments(value, variance, freedom, support, self.score.lowest, self.score.highest)
        return Scored(moments, gradient, influence, common)


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(axis=0)
