"""One pass over the rows, after which the terms can be summed over any set of them.

A *cell* is a set of rows that no subgroup divides. What is too large to keep for each row is kept
for each cell.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from stability.inference.terms import Metric, RowTerm, Term, rows

#: So small that its square is lost to rounding: see `RowSums.evaluate`.
COMPLEX_STEP = 1e-20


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
    #: Sets × terms × terms: the products of each unit's totals in the set with those outside it.
    across: np.ndarray


class Output(NamedTuple):
    """One column of what a metric's formula returns."""

    metric: Metric
    #: The metric's name, and the class if there is a column for each.
    name: str


def summing_matrix(codes: np.ndarray) -> tuple[np.ndarray, sparse.csc_array]:
    """Return the distinct codes, and a matrix that adds up the rows which share each."""
    distinct, position = np.unique(codes, return_inverse=True)
    return distinct, sparse.csc_array((np.ones(len(codes)), position, np.arange(len(codes) + 1)))


class RowSums:
    """The row terms of every metric that a source allows, and their sums."""

    def __init__(
        self, source: RowBlocks, metrics: Iterable[Metric], cells: np.ndarray, units: np.ndarray
    ) -> None:
        one_row = source.block(slice(1))
        self.metrics = [
            metric
            for metric in metrics
            if all(getattr(one_row, name) is not None for name in metric.needs)
        ]
        self.classes = source.classes
        #: Where each term lies among the columns of ``terms``.
        self.columns = _term_columns(self.metrics, one_row)
        n_terms = max(columns.stop for columns in self.columns.values())

        distinct_cells, self.cells = np.unique(cells, return_inverse=True)
        self.n_cells = len(distinct_cells)
        self.terms = np.empty((len(cells), n_terms))
        # These three are the fields of `Sums`, for each cell.
        self.influence = np.zeros((self.n_cells, n_terms, source.n_resamples))
        self.noise = np.zeros((self.n_cells, n_terms))
        for part in source.slices:
            self._add(source.block(part), part)
        self.totals = summing_matrix(cells)[1] @ self.terms

        distinct_units, self.units = np.unique(units, return_inverse=True)
        #: Units × terms, or None if every row is a unit of its own.
        self.by_unit = None
        if len(distinct_units) < len(units):
            self.by_unit = summing_matrix(units)[1] @ self.terms

        self.everything = self.within([np.arange(len(cells))])
        self.outputs = [output for metric in self.metrics for output in self._outputs_of(metric)]
        self.names = [output.name for output in self.outputs]

    def within(self, sets: Sequence[np.ndarray]) -> Sums:
        """Sum over some sets, each given as the positions of the rows in some whole cells."""
        n_terms = self.terms.shape[1]
        products, across = np.zeros((2, len(sets), n_terms, n_terms))
        has_cell = np.zeros((len(sets), self.n_cells), dtype=bool)
        for k, chosen in enumerate(sets):
            has_cell[k, self.cells[chosen]] = True
            inside = self.terms[chosen]
            if self.by_unit is not None:
                units, over_units = summing_matrix(self.units[chosen])
                inside = over_units @ inside
                across[k] = inside.T @ (self.by_unit[units] - inside)
            products[k] = inside.T @ inside
        over_cells = sparse.csr_array(has_cell, dtype=float)
        # A sparse product takes only two axes.
        influence = over_cells @ self.influence.reshape(self.n_cells, -1)
        return Sums(
            totals=over_cells @ self.totals,
            influence=influence.reshape(len(sets), n_terms, self.influence.shape[-1]),
            noise=over_cells @ self.noise,
            products=products,
            across=across,
        )

    def outside(self, inside: Sums) -> Sums:
        """Sum over the rows that each set leaves out."""
        whole = self.everything
        return Sums(
            totals=whole.totals - inside.totals,
            influence=whole.influence - inside.influence,
            noise=whole.noise - inside.noise,
            products=whole.products - inside.products - inside.across - inside.across.mT,
            across=inside.across.mT,
        )

    def evaluate(self, sums: Sums) -> tuple[np.ndarray, np.ndarray]:
        """Return the metrics, as sets × metrics, and their slopes, as sets × terms × metrics.

        No metric has to state its own slope. For a tiny h, f(x + ih) = f(x) + ih f′(x), so an
        imaginary step in each total in turn gives both to machine precision.
        """
        stepped = sums.totals[:, None] + 1j * COMPLEX_STEP * np.eye(self.terms.shape[1])
        by_resample = sums.influence.mT[:, None]
        results = [self._apply(metric, stepped, by_resample) for metric in self.metrics]
        joined = np.concatenate(results, axis=-1)
        return joined[:, 0].real, np.nan_to_num(joined.imag / COMPLEX_STEP)

    def by_row(self) -> dict[str, np.ndarray]:
        """Return the metrics that single rows have."""
        names = [output.name for output in self.outputs if output.metric.by_row]
        columns: list[np.ndarray] = []
        for metric in self.metrics:
            if metric.by_row:
                columns.extend(self._apply(metric, self.terms).T)
        return dict(zip(names, columns, strict=True))

    def _add(self, block: Any, part: slice) -> None:
        """Store a block's terms, and add its influence and noise to its cells'."""
        cells, over_cells = summing_matrix(self.cells[part])
        noise = np.zeros_like(self.terms[part])
        for term, columns in self.columns.items():
            computed = _computed(term, block)
            self.terms[part, columns] = np.atleast_2d(computed.value).T
            if computed.influence is None:
                continue
            by_column = np.array(computed.influence, dtype=float, ndmin=3, copy=None)
            n = by_column.shape[-1]
            for column, influence in enumerate(by_column, start=columns.start):
                self.influence[cells, column] += over_cells @ influence
                centred_squares = np.vecdot(influence, influence) - influence.sum(axis=1) ** 2 / n
                noise[:, column] = centred_squares / (n * (n - 1))
        self.noise[cells] += over_cells @ noise

    def _outputs_of(self, metric: Metric) -> list[Output]:
        value = self._apply(metric, self.everything.totals, self.everything.influence.mT)
        if value.shape[-1] == 1:
            return [Output(metric, metric.name)]
        return [Output(metric, f"{metric.name}[{label}]") for label in self.classes]

    def _apply(self, metric: Metric, totals: np.ndarray, by_resample: Any = None) -> np.ndarray:
        """Call a metric's formula on its own columns of some totals."""
        arguments = [totals[..., self.columns[term]] for term in metric.terms]
        arguments += [by_resample[..., self.columns[term]] for term in metric.by_resample]
        with np.errstate(invalid="ignore", divide="ignore"):  # 0/0 is NaN, and meant to be
            return metric.formula(*arguments)


def _term_columns(metrics: list[Metric], one_row: Any) -> dict[RowTerm, slice]:
    """Try each term on a block of one row, to learn how wide it is."""
    needed: list[RowTerm] = [rows]  # first, as `Sums` promises
    for metric in metrics:
        needed += metric.terms + metric.by_resample
    columns = {}
    start = 0
    for term in dict.fromkeys(needed):
        width = _computed(term, one_row).value.size
        columns[term] = slice(start, start + width)
        start += width
    return columns


def _computed(term: RowTerm, block: Any) -> Term:
    found = term(block)
    return found if isinstance(found, Term) else Term(found)
