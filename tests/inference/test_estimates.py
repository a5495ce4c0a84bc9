"""The one function behind every interval, against its own equations and against SciPy."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from stability.checks.subgroups import attribute_table
from stability.inference.estimates import estimate
from stability.inference.row_sums import RowBlocks, RowSums
from stability.inference.terms import Term, row_mean
from stability.inference.variances import measure

RNG = np.random.default_rng(0)
SHARE = row_mean("share", "", lambda block: block.term)


def in_blocks(values):
    """Serve one value to a row, or of rows × resamples."""

    def block(rows):
        term = Term(values[rows]) if values.ndim == 1 else Term.mean_of(values[rows])
        return SimpleNamespace(sizes=np.ones(len(term.value)), term=term)

    return RowBlocks(block, [slice(50), slice(50, None)], np.arange(2), *values.shape[1:])


def estimated(values, **keywords):
    return estimate(in_blocks(values), [SHARE], np.arange(len(values)), **keywords)


def test_without_resamples_a_share_gets_the_binomial_interval():
    happened = RNG.random(3000) < 0.1
    found = estimated(happened).overall.loc["share"]
    exact = stats.binomtest(happened.sum(), 3000).proportion_ci()
    assert found.tolist() == pytest.approx([happened.mean(), *exact], abs=1e-4)


def test_without_resamples_a_gap_gets_about_welchs_interval():
    values, side = RNG.random(4000), RNG.random(4000) < 0.3
    gaps = estimated(values, attributes=attribute_table(pd.Series(side))).gaps
    expected = stats.ttest_ind(values[side], values[~side], equal_var=False).confidence_interval()
    found = gaps.set_index("group").loc["True", ["low", "high"]]
    assert found.tolist() == pytest.approx(expected, abs=3e-4)


def test_the_variance_is_that_of_the_docstring():
    values, units = RNG.random((200, 6)) / 2 + RNG.random(6) / 2, RNG.integers(40, size=200)
    sizes = np.bincount(units)
    n = sizes.sum() ** 2 / (sizes**2).sum()
    U = n / (n - 1) * (np.bincount(units, values.mean(axis=1) - values.mean()) ** 2).sum() / 200**2
    S = (values.mean(axis=0).var(ddof=1) - values.var(axis=1, ddof=1).sum() / 200**2) / 6 + 1e-4
    row_sums = RowSums(in_blocks(values), [SHARE], cells=np.zeros(200, int), units=units)
    moments = measure(row_sums, row_sums.everything, further_variance=1e-4).moments
    assert moments.variance.item() == pytest.approx(U + S)
    freedom = (U + S) ** 2 / (U**2 / (n - 1) + S**2 / 5)
    assert moments.degrees_of_freedom.item() == pytest.approx(freedom)
