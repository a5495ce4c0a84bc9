"""One pass over the rows, after which the terms can be summed over any set of them.

A *cell* is a set of rows that no subgroup divides. What is too large to keep for each row is kept
for each cell.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from stability.inference.declaring import Metric, rows

STEP = 1e-20


class RowBlocks(NamedTuple):
    """Test rows, in blocks that only the row terms look into."""

    #: Returns the block of some rows, which has their weights in ``sizes``.
    block: Callable[[slice], Any]
    slices: Sequence[slice]
    #: What a term's or a metric's several columns stand for.
    classes: np.ndarray
    #: The length of a term's influence; 0 if nothing was resampled.
    n_resamples: int = 0


class Sums(NamedTuple):
    """Sums over each of some sets of rows, with sets first. The first term counts the rows."""

    totals: np.ndarray  # sets × terms
    influence: np.ndarray  # sets × terms × resamples
    #: Sets × terms: the variance that the resamples give to single rows.
    noise: np.ndarray
    #: Sets × terms × terms: the products of each unit's totals.
    products: np.ndarray


def summing_matrix(codes: np.ndarray) -> tuple[np.ndarray, sparse.csc_array]:
    """Return the distinct codes, and a matrix that adds up the rows which share each."""
    distinct, position = np.unique(codes, return_inverse=True)
    return distinct, sparse.csc_array((np.ones(len(codes)), position, np.arange(len(codes) + 1)))


class RowSums:
    """The row terms of every metric that a source allows, and their sums."""

    def __init__(
        self, source: RowBlocks, metrics: Iterable[Metric], cells: np.ndarray, units: np.ndarray
    ) -> None:
        metrics, first = list(metrics), source.block(slice(1))
        needed = dict.fromkeys([rows, *(t for m in metrics for t in m.terms + m.by_resample)])
        self.columns: dict[Any, slice] = {}
        width = 0
        for term in needed:
            if found := term(first):
                self.columns[term] = slice(width, width + found.value.size)
                width += found.value.size
        self.metrics = [m for m in metrics if {*m.terms, *m.by_resample} <= set(self.columns)]
        self.classes = source.classes
        present, self.cells = np.unique(cells, return_inverse=True)
        self.n_cells = len(present)

        self.terms = np.empty((len(cells), width))
        self.influence = np.zeros((self.n_cells, width, source.n_resamples))
        self.noise = np.zeros((self.n_cells, width))
        for part in source.slices:
            self._add(source.block(part), part)
        self.totals = summing_matrix(cells)[1] @ self.terms

        self.units = np.unique(units, return_inverse=True)[1]
        self.alone = self.units.max() + 1 == len(units)
        self.by_unit = self.terms if self.alone else summing_matrix(self.units)[1] @ self.terms
        self.everything = self.within([np.arange(len(cells))])[0]
        #: The metric behind each column of a formula's output, and that column's name.
        self.outputs = [
            (metric, metric.name if n == 1 else f"{metric.name}[{source.classes[k]}]")
            for metric, n in zip(self.metrics, self._widths(), strict=True)
            for k in range(n)
        ]
        self.names = [name for _, name in self.outputs]

    def _add(self, block: Any, part: slice) -> None:
        present, summing = summing_matrix(self.cells[part])
        for term, columns in self.columns.items():
            value, influence = term(block)
            self.terms[part, columns] = np.atleast_2d(value).T
            if influence is None:
                continue
            n = influence.shape[-1]
            by_column = np.asarray(influence, dtype=float).reshape(-1, *influence.shape[-2:])
            for column, each in enumerate(by_column, columns.start):
                self.influence[present, column] += summing @ each
                squares = np.vecdot(each, each) - each.sum(axis=1) ** 2 / n
                self.noise[present, column] += summing @ squares / (n * (n - 1))

    def within(self, sets: Sequence[np.ndarray]) -> tuple[Sums, np.ndarray]:
        """Sum over sets of whole cells.

        Also returns the products of the units' totals inside each set with their totals outside.
        """
        width = self.terms.shape[1]
        products, across = np.zeros((2, len(sets), width, width))
        member = np.zeros((len(sets), self.n_cells), dtype=bool)
        for k, chosen in enumerate(sets):
            member[k, self.cells[chosen]] = True
            inside = self.terms[chosen]
            if not self.alone:
                touched, summing = summing_matrix(self.units[chosen])
                inside = summing @ inside
                across[k] = inside.T @ (self.by_unit[touched] - inside)
            products[k] = inside.T @ inside
        summing = sparse.csr_array(member, dtype=float)
        influence = summing @ self.influence.reshape(self.n_cells, -1)
        influence = influence.reshape(len(sets), *self.influence.shape[1:])
        return Sums(summing @ self.totals, influence, summing @ self.noise, products), across

    def outside(self, inside: Sums, across: np.ndarray) -> Sums:
        """Sum over the rows that each set leaves out, from what `within` returned."""
        rest = Sums(*(whole - part for whole, part in zip(self.everything, inside, strict=True)))
        return rest._replace(products=rest.products - across - across.mT)

    def evaluate(self, sums: Sums) -> tuple[np.ndarray, np.ndarray]:
        """Return the metrics, as sets × metrics, and their slopes, as sets × terms × metrics.

        An imaginary step in each total gives the slope to machine precision, so that no metric
        has to state its own.
        """
        stepped = sums.totals[:, None] + 1j * STEP * np.eye(self.terms.shape[1])
        by_resample = sums.influence.mT[:, None]
        found = np.concatenate([self._apply(m, stepped, by_resample) for m in self.metrics], -1)
        return found[:, 0].real, np.nan_to_num(found.imag / STEP)

    def by_row(self) -> dict[str, np.ndarray]:
        """Return the metrics that single rows have."""
        found = [
            column for m in self.metrics if m.by_row for column in self._apply(m, self.terms).T
        ]
        return dict(zip((name for m, name in self.outputs if m.by_row), found, strict=True))

    def _widths(self) -> list[int]:
        totals, by_resample = self.everything.totals, self.everything.influence.mT
        return [self._apply(metric, totals, by_resample).shape[-1] for metric in self.metrics]

    def _apply(self, metric: Metric, totals: np.ndarray, by_resample: Any = None) -> np.ndarray:
        arguments = [totals[..., self.columns[term]] for term in metric.terms]
        arguments += [by_resample[..., self.columns[term]] for term in metric.by_resample]
        with np.errstate(invalid="ignore", divide="ignore"):  # 0/0 is NaN, and meant to be
            return metric.formula(*arguments)
