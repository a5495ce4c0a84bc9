"""The audit's metrics. Each is declared here once, and its intervals, gaps and tables follow.

The row terms come first, and `METRICS`, at the end, combines them. A term that is a plain mean over
members uses `Term.mean_of`. Any other states its *influence*: how much each member moves it, which
is its derivative with respect to that member's weight, or the jackknife's stand-in for one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stability.inference.audit.predictions import Block
from stability.inference.audit.summaries import entropy, log2, quantile
from stability.inference.terms import Metric, Term, mean_ratio, row_mean, rows, with_slope_of
from stability.metrics import beyond_chance, chance_disagreement, row_disagreement

# The members' labels. Unless all are compared with all, each pair is an ensemble of two.


def _disagreement(block: Block) -> Term:
    if block.pairing != "all":
        first, second = block.pairs(block.labels, block.reference)
        return Term.mean_of(first != second)
    # The more members share its label, the more a member lowers the disagreement.
    allies = np.take_along_axis(block.votes.T, block.labels, axis=1)
    jackknife = allies * (-2 / max(block.labels.shape[1] - 2, 1))
    return Term(row_disagreement(block.votes.T), jackknife)


def _flips(block: Block) -> Term:
    return Term.mean_of(block.by_resample(block.labels != block.reference[:, None]))


def _lead(block: Block) -> Term:
    if block.pairing != "all":
        first, second = block.pairs(block.labels, block.reference)
        return Term.mean_of(first == second)
    runner_up, winner = np.argsort(block.votes, axis=0)[-2:]
    for_winner = block.labels == winner[:, None]
    for_runner_up = block.labels == runner_up[:, None]
    return Term.mean_of(np.subtract(for_winner, for_runner_up, dtype=float))


def _votes(block: Block) -> Term:
    return Term.mean_of(block.by_resample(block.voted))


def _paired_votes(block: Block) -> Term:
    """Count each member's votes, and then those of the members that it is compared with."""
    if block.pairing == "all":
        sides = block.voted, block.votes[..., None] - block.voted
    else:
        reference = None if block.reference is None else block.is_class(block.reference)
        sides = block.pairs(block.voted, reference)
    return Term.mean_of(np.concatenate(sides, dtype=float))


def _kappa(
    flips: np.ndarray, votes: np.ndarray, n: np.ndarray, paired_votes: np.ndarray
) -> np.ndarray:
    """Take chance from each pair's own labels, and its slope from the members' pooled votes."""
    own, partners = np.split(paired_votes, 2, axis=-1)
    within_pairs = chance_disagreement(own, partners).mean(axis=-1)
    pooled = chance_disagreement(votes, votes, n_pairs=n[..., 0] ** 2)
    by_chance = with_slope_of(pooled, value=within_pairs)  # the paired votes come as constants
    return beyond_chance(flips / n, by_chance[..., None])


def _actual(block: Block) -> np.ndarray:
    return block.is_class(block.y) & block.whole.counted[:, None]


def _right(block: Block) -> Term:
    return Term.mean_of(block.by_resample(block.voted & block.is_class(block.y)[..., None]))


# The members' probabilities.


def _probability(block: Block) -> Term:
    return Term(block.mean[block.of_interest], block.by_resample(block.p[block.of_interest]))


def _missed(block: Block) -> Term:
    of_true_class = block.p[block.y, np.arange(len(block.y))]
    return Term.mean_of(block.by_resample(1 - of_true_class))


def _std(block: Block) -> Term:
    if block.pairing != "all":
        return Term.mean_of(_distance(block) / np.sqrt(2))
    p = block.distinct_p
    squares = np.square(p - p.mean(axis=-1, keepdims=True))
    std = np.sqrt(squares.sum(axis=-1) / (p.shape[-1] - 1))
    # From the influence on a variance to that on its root, in place for speed.
    squares /= 2 * np.where(std > 0, std, 1)[..., None]
    return Term(std.mean(axis=0), squares.mean(axis=0))


def _iqr(block: Block) -> Term:
    if block.pairing != "all":
        return Term.mean_of(_distance(block) / 2)
    p = block.distinct_p
    ascending = np.sort(p, axis=-1)
    low, on_low = _quantile(p, ascending, 0.25)
    high, on_high = _quantile(p, ascending, 0.75)
    return Term((high - low).mean(axis=0), (on_high - on_low).mean(axis=0))


def _distance(block: Block) -> np.ndarray:
    first, second = block.paired_p
    return np.abs(first - second).mean(axis=0)


def _quantile(p: np.ndarray, ascending: np.ndarray, q: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a quantile over members, and each member's influence on it."""
    found = quantile(ascending, q)
    # Each member above it pulls it up, and further where the members are sparse.
    pull = (p.shape[-1] - 1) * found.step
    return found.value, (p > found.lower_neighbour[..., None]) * pull[..., None]


def _squared_error(block: Block) -> Term:
    return _over_classes(block, np.square, block.is_class(block.y))


def _from_reference(block: Block) -> Term:
    return _over_classes(block, np.abs, block.reference_p)


def _over_classes(block: Block, size: np.ufunc, target: np.ndarray) -> Term:
    """Halve a distance summed over classes, so that with two it is that of either one."""
    p = block.distinct_p
    same_classes = target[-len(p) :]
    total = size(p - same_classes[..., None]).sum(axis=0)
    return Term.mean_of(block.by_resample(total / min(len(p), 2)))


def _own_entropy(block: Block) -> Term:
    if block.pairing != "all":
        first, second = block.paired_p
        return Term.mean_of((entropy(first) + entropy(second)) / 2)
    return Term.mean_of(block.entropy)


def _entropy_of_mean(block: Block) -> Term:
    if block.pairing != "all":
        first, second = block.paired_p
        return Term.mean_of(entropy((first + second) / 2))
    cross_entropy = np.einsum("kr,krm->rm", -log2(block.mean), block.p)
    return Term(entropy(block.mean), cross_entropy)


def _surplus_entropy(block: Block) -> Term:
    overall = _entropy_of_mean(block)
    own = _own_entropy(block)
    surplus = np.maximum(overall.value - own.value, 0)  # negative only by rounding
    return Term(surplus, overall.influence - own.influence)


# The ensemble's label.


def _ensemble_says(block: Block, label: np.ndarray, applies: np.ndarray | bool = True) -> Term:
    """Mark the rows that get a label. It has no derivative, so influence is the jackknife's."""
    without = (block.ensemble_without == label[..., None]) & np.expand_dims(applies, -1)
    jackknife = without * (1.0 - block.whole.n_resamples)
    return Term((block.ensemble == label) & applies, jackknife)


def _ensemble_right(block: Block) -> Term:
    return _ensemble_says(block, block.y)


def _selected(block: Block) -> Term:
    return _ensemble_says(block, block.positions[block.of_interest, None])


def _positives(block: Block) -> np.ndarray:
    return block.is_class(block.y)[block.whole.rated]


def _hits(block: Block) -> Term:
    return _ensemble_says(block, block.whole.rated[:, None], _positives(block))


def _false_alarms(block: Block) -> Term:
    return _ensemble_says(block, block.whole.rated[:, None], ~_positives(block))


class _Counts(NamedTuple):
    """The totals that an error rate is a ratio of."""

    hits: np.ndarray
    false_alarms: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray


def _error_rate(name: str, meaning: str, ratio: Callable[[_Counts], tuple]) -> Metric:
    """Declare a rate, from a function that returns its numerator and its denominator."""

    def formula(
        hits: np.ndarray, false_alarms: np.ndarray, positives: np.ndarray, n: np.ndarray
    ) -> np.ndarray:
        counts = _Counts(hits, false_alarms, positives, negatives=n - positives)
        numerators, denominators = ratio(counts)
        return mean_ratio(numerators, denominators)

    terms = (_hits, _false_alarms, _positives, rows)
    return Metric(name, meaning, terms, formula, needs=("y",), over_classes=_positives)


_DECLARED = [
    row_mean("disagreement", "Two retrained models give a row different labels.", _disagreement),
    row_mean(
        "flip_rate", "A retrained model differs from the reference model.", _flips, "reference"
    ),
    row_mean("label_stability", "The commonest label's lead over the next.", _lead),
    row_mean("std", "The standard deviation of a row's probabilities.", _std, "p"),
    row_mean("iqr", "The range of the middle half of a row's probabilities.", _iqr, "p"),
    row_mean("statistical_bias", "The probability that goes to wrong classes.", _missed, "p", "y"),
    row_mean("aleatoric_uncertainty", "A single model's doubt.", _own_entropy, "p", in_bits=True),
    row_mean(
        "overall_uncertainty", "The average model's doubt.", _entropy_of_mean, "p", in_bits=True
    ),
    row_mean(
        "epistemic_uncertainty", "The doubt from retraining.", _surplus_entropy, "p", in_bits=True
    ),
    Metric(
        "kappa",
        "Agreement beyond chance: 100 is perfect, and 0 is chance.",
        (_disagreement, _votes, rows),
        _kappa,
        lowest=-1,
        by_resample=(_paired_votes,),
    ),
    row_mean("mean_prediction", "The mean probability of the positive class.", _probability, "p"),
    Metric("selection_rate", "The models together say positive.", (_selected, rows)),
    Metric(
        "accuracy",
        "A single retrained model is right.",
        (_right, rows),
        lambda right, n: right.sum(axis=-1, keepdims=True) / n,
        needs=("y",),
        by_row=True,
    ),
    Metric(
        "balanced_accuracy",
        "The same, with every class counted equally.",
        (_right, _actual),
        mean_ratio,
        needs=("y",),
        over_classes=_actual,
    ),
    Metric(
        "ensemble_accuracy", "The models together are right.", (_ensemble_right, rows), needs=("y",)
    ),
    _error_rate("tpr", "A positive row is selected.", lambda n: (n.hits, n.positives)),
    _error_rate(
        "tnr",
        "A negative row is not selected.",
        lambda n: (n.negatives - n.false_alarms, n.negatives),
    ),
    _error_rate("fpr", "A negative row is selected.", lambda n: (n.false_alarms, n.negatives)),
    _error_rate(
        "fnr", "A positive row is not selected.", lambda n: (n.positives - n.hits, n.positives)
    ),
    _error_rate("ppv", "A selected row is positive.", lambda n: (n.hits, n.hits + n.false_alarms)),
    _error_rate(
        "f1",
        "A mean of tpr and ppv.",
        lambda n: (2 * n.hits, n.positives + n.hits + n.false_alarms),
    ),
    row_mean(
        "brier", "The squared error of a single model's probability.", _squared_error, "p", "y"
    ),
    row_mean(
        "mape",
        "How far a probability moves from the reference model's.",
        _from_reference,
        "p",
        "reference_p",
    ),
]
#: In the order of an audit's tables.
METRICS = {metric.name: metric for metric in _DECLARED}
