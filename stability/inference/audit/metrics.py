"""The audit's metrics. Each is declared here once, and its intervals, gaps and tables follow.

The row terms come first, and `METRICS`, at the end, combines them.
"""

from typing import Any

import numpy as np

from stability.inference.audit.predictions import Block, entropy, log2, quantile
from stability.inference.declaring import Metric, Term, mean_ratio, row_mean, rows
from stability.metrics import beyond_chance, chance_disagreement, row_disagreement

# The members' labels. Unless all are compared with all, each pair is an ensemble of two.


def _disagreement(block: Block) -> Term:
    if block.pairing != "all":
        return Term.mean_of(np.not_equal(*block.pairs(block.labels, block.reference)))
    allies = np.take_along_axis(block.votes.T, block.labels, axis=1)
    jackknife = allies * (-2 / max(block.labels.shape[1] - 2, 1))
    return Term(row_disagreement(block.votes.T), jackknife)


def _flips(block: Block) -> Term | None:
    if block.reference is None:
        return None
    return Term.mean_of(block.by_resample(block.labels != block.reference[:, None]))


def _lead(block: Block) -> Term:
    if block.pairing != "all":
        return Term.mean_of(np.equal(*block.pairs(block.labels, block.reference)))
    second, first = np.argsort(block.votes, axis=0)[-2:, :, None]
    return Term.mean_of(np.subtract(block.labels == first, block.labels == second, dtype=float))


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


def _kappa(flips: Any, votes: Any, n: Any, paired_votes: Any) -> np.ndarray:
    """Take chance from each pair's own labels, and its slope from the members' mean shares."""
    within_pairs = chance_disagreement(*np.split(paired_votes, 2, axis=-1)).mean(axis=-1)
    pooled = 1 - ((votes / n) ** 2).sum(axis=-1)
    return beyond_chance(flips / n, (within_pairs + pooled - pooled.real)[..., None])


def _actual(block: Block) -> Term | None:
    return None if block.y is None else Term(block.is_class(block.y))


def _right(block: Block) -> Term | None:
    if block.y is None:
        return None
    return Term.mean_of(block.by_resample(block.voted & block.is_class(block.y)[..., None]))


# The members' probabilities.


def _probability(block: Block) -> Term | None:
    if block.p is None:
        return None
    return Term(block.mean[block.of_interest], block.by_resample(block.p[block.of_interest]))


def _missed(block: Block) -> Term | None:
    if block.p is None or block.y is None:
        return None
    return Term.mean_of(block.by_resample(1 - block.p[block.y, np.arange(len(block.y))]))


def _std(block: Block) -> Term | None:
    if block.p is None:
        return None
    if block.pairing != "all":
        return Term.mean_of(_distance(block) / np.sqrt(2))
    p = _spread_of(block)
    squares = np.square(p - p.mean(axis=-1, keepdims=True))
    std = np.sqrt(squares.sum(axis=-1) / (p.shape[-1] - 1))
    squares /= 2 * np.where(std > 0, std, 1)[..., None]
    return Term(std.mean(axis=0), squares.mean(axis=0))


def _iqr(block: Block) -> Term | None:
    if block.p is None:
        return None
    if block.pairing != "all":
        return Term.mean_of(_distance(block) / 2)
    p = _spread_of(block)
    ordered = np.sort(p, axis=-1)
    (low, on_low), (high, on_high) = (_quantile(p, ordered, q) for q in (0.25, 0.75))
    return Term((high - low).mean(axis=0), (on_high - on_low).mean(axis=0))


def _distance(block: Block) -> np.ndarray:
    return np.abs(np.subtract(*block.paired_p)).mean(axis=0)


def _spread_of(block: Block) -> np.ndarray:
    return block.p[1:] if len(block.p) == 2 else block.p  # two classes have the same spread


def _quantile(p: np.ndarray, ordered: np.ndarray, q: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a linear quantile over members, and each member's influence on it."""
    value, floor, step = quantile(ordered, q)
    return value, (p > floor[..., None]) * ((p.shape[-1] - 1) * step)[..., None]


def _squared_error(block: Block) -> Term | None:
    if block.p is None or block.y is None:
        return None
    return _over_classes(block, np.square, block.is_class(block.y))


def _from_reference(block: Block) -> Term | None:
    if block.p is None or block.reference_p is None:
        return None
    return _over_classes(block, np.abs, block.whole.scores(block.reference_p))


def _over_classes(block: Block, size: Any, target: np.ndarray) -> Term:
    """Halve a distance summed over classes, so that with two it is that of either one."""
    p = _spread_of(block)
    total = size(p - target[-len(p) :, :, None]).sum(axis=0)
    return Term.mean_of(block.by_resample(total / min(len(p), 2)))


def _own_entropy(block: Block) -> Any:
    if block.p is None:
        return None
    if block.pairing != "all":
        first, second = block.paired_p
        return Term.mean_of((entropy(first) + entropy(second)) / 2)
    return Term.mean_of(block.entropy)


def _entropy_of_mean(block: Block) -> Any:
    if block.p is None:
        return None
    if block.pairing != "all":
        return Term.mean_of(entropy(np.add(*block.paired_p) / 2))
    return Term(entropy(block.mean), -np.einsum("kr,krm->rm", log2(block.mean), block.p))


def _surplus_entropy(block: Block) -> Term | None:
    if block.p is None:
        return None
    overall, own = _entropy_of_mean(block), _own_entropy(block)
    surplus = np.maximum(overall.value - own.value, 0)  # negative only by rounding
    return Term(surplus, overall.influence - own.influence)


# The ensemble's label.


def _ensemble_says(block: Block, label: np.ndarray, applies: Any = True) -> Term:
    """Mark the rows that get a label. It has no derivative, so influence is the jackknife's."""
    without = (block.ensemble_without == label[..., None]) & np.expand_dims(applies, -1)
    return Term((block.ensemble == label) & applies, without * (1.0 - block.whole.n_resamples))


def _ensemble_right(block: Block) -> Term | None:
    return None if block.y is None else _ensemble_says(block, block.y)


def _selected(block: Block, applies: Any = True) -> Term:
    return _ensemble_says(block, block.positions[block.of_interest, None], applies)


def _positives(block: Block) -> Any:
    return None if block.y is None else Term(block.is_class(block.y)[block.of_interest])


def _hits(block: Block) -> Term | None:
    return None if block.y is None else _selected(block, _positives(block).value)


def _false_alarms(block: Block) -> Term | None:
    return None if block.y is None else _selected(block, ~_positives(block).value)


def _error_rate(name: str, meaning: str, ratio: Any) -> Metric:
    """Declare a ratio of the hits, the false alarms, the positive rows and the negative rows."""

    def formula(hits: Any, alarms: Any, positives: Any, n: Any) -> np.ndarray:
        return mean_ratio(*ratio(hits, alarms, positives, n - positives))

    terms = (_hits, _false_alarms, _positives, rows)
    return Metric(name, meaning, terms, formula, over_classes=_positives)


_DECLARED = [
    row_mean("disagreement", "Two retrained models give a row different labels.", _disagreement),
    row_mean("flip_rate", "A retrained model differs from the reference model.", _flips),
    row_mean("label_stability", "The commonest label's lead over the next.", _lead),
    row_mean("std", "The standard deviation of a row's probabilities.", _std),
    row_mean("iqr", "The range of the middle half of a row's probabilities.", _iqr),
    row_mean("statistical_bias", "The probability that goes to wrong classes.", _missed),
    row_mean("aleatoric_uncertainty", "A single model's doubt.", _own_entropy, in_bits=True),
    row_mean("overall_uncertainty", "The average model's doubt.", _entropy_of_mean, in_bits=True),
    row_mean("epistemic_uncertainty", "The doubt from retraining.", _surplus_entropy, in_bits=True),
    Metric(
        "kappa",
        "Agreement beyond chance: 100 is perfect, and 0 is chance.",
        (_disagreement, _votes, rows),
        _kappa,
        lowest=-1,
        by_resample=(_paired_votes,),
    ),
    row_mean("mean_prediction", "The mean probability of the positive class.", _probability),
    Metric("selection_rate", "The models together say positive.", (_selected, rows)),
    Metric(
        "accuracy",
        "A single retrained model is right.",
        (_right, rows),
        lambda right, n: right.sum(axis=-1, keepdims=True) / n,
        by_row=True,
    ),
    Metric(
        "balanced_accuracy",
        "The same, with every class counted equally.",
        (_right, _actual),
        mean_ratio,
        over_classes=_actual,
    ),
    Metric("ensemble_accuracy", "The models together are right.", (_ensemble_right, rows)),
    _error_rate("tpr", "A positive row is selected.", lambda tp, fp, p, n: (tp, p)),
    _error_rate("tnr", "A negative row is not selected.", lambda tp, fp, p, n: (n - fp, n)),
    _error_rate("fpr", "A negative row is selected.", lambda tp, fp, p, n: (fp, n)),
    _error_rate("fnr", "A positive row is not selected.", lambda tp, fp, p, n: (p - tp, p)),
    _error_rate("ppv", "A selected row is positive.", lambda tp, fp, p, n: (tp, tp + fp)),
    _error_rate("f1", "A mean of tpr and ppv.", lambda tp, fp, p, n: (2 * tp, p + tp + fp)),
    row_mean("brier", "The squared error of a single model's probability.", _squared_error),
    row_mean("mape", "How far a probability moves from the reference model's.", _from_reference),
]
#: In the order of an audit's tables.
METRICS = {metric.name: metric for metric in _DECLARED}
