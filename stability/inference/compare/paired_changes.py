"""Models' metrics in paired trials, and their changes from a baseline, with intervals.

A metric's variance has the audit's two parts, from the test units and from the splits, and a third
from the luck of the training rows.
"""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from stability.inference.audit.metrics import METRICS as AUDITED
from stability.inference.compare.linearised import ClassScores, Linearised, TrialRows, linearise
from stability.inference.estimates import moments_of_means
from stability.inference.intervals import ALPHA, Moments, bonferroni_stretch, with_limits

#: What a comparison shows of the audit's metrics. A model with scores also has ``roc_auc``.
SHOWN = [AUDITED[name] for name in ("disagreement", "kappa", "accuracy", "balanced_accuracy")]
#: Each metric's lowest value; the highest is 1.
LOWEST = {metric.name: metric.lowest for metric in SHOWN} | {"minority": 0}


def tabulate(
    labels: dict[str, np.ndarray],
    baseline: str,
    rows: TrialRows,
    n_candidates: int = 1,
    scores: dict[str, ClassScores] | None = None,
) -> pd.DataFrame:
    """Return each model's level and change on each metric. ``se`` is that of the change.

    Fresh test rows do not undo the luck that made a model the best of ``n_candidates`` on the same
    training rows, so that part of a change's interval gets Bonferroni's allowance.
    """
    scores = scores or {}
    allowance = bonferroni_stretch(n_candidates) ** 2
    # A model that was stopped early is set against the baseline on the splits that it had.
    baseline_after = {
        n_splits: linearise(labels[baseline][:n_splits], rows, scores.get(baseline))
        for n_splits in set(map(len, labels.values()))
    }
    tables = {}
    for model, predicted in labels.items():
        theirs = baseline_after[len(predicted)]
        is_baseline = model == baseline
        own = theirs if is_baseline else linearise(predicted, rows, scores.get(model))
        if "roc_auc" in own and "roc_auc" not in theirs:  # so the change is unknown
            theirs = theirs | {"roc_auc": own["roc_auc"]._replace(value=np.nan)}
        changes = {name: own[name].minus(theirs[name]) for name in own}
        columns = with_limits(_moments(own, rows.units))
        columns |= _change_columns(_moments(changes, rows.units, allowance), is_baseline)
        tables[model] = pd.DataFrame(columns, index=list(own))
    return pd.concat(tables, names=["model", "metric"])


def training_luck(effects: np.ndarray) -> float:
    """Estimate how much a metric would vary between training sets, from one set's parts.

    The whole set strays from its population as its P parts stray from it, with 1/P of the variance.
    Only the part of an effect that is linear in the rows carries over, and that cancels within a
    split. So what remains between splits measures the rest, taken to be quadratic.
    """
    n_parts = effects.shape[1]
    within = effects.var(axis=1, ddof=1).mean()
    between = n_parts * effects.mean(axis=1).var(ddof=1)
    return max(within - between * (n_parts - 2) / (n_parts - 1), 0) / n_parts


def _change_columns(change: Moments, is_baseline: bool) -> dict[str, np.ndarray]:
    variance = change.variance
    if not is_baseline:
        # One imaginary unit on which they differ gives a width to models that never do.
        variance = variance + 1 / change.support.clip(min=1e-3) ** 2
    se = np.sqrt(variance)
    se[np.isnan(change.value)] = np.nan
    margin = -stdtrit(change.degrees_of_freedom.clip(min=1), ALPHA / 2) * se
    widest = 1 - change.lowest
    return {
        "change": change.value,
        "change_low": np.clip(change.value - margin, -widest, widest),
        "change_high": np.clip(change.value + margin, -widest, widest),
        "se": se,
    }


def _moments(metrics: dict[str, Linearised], units: np.ndarray, allowance: float = 1) -> Moments:
    """Return some metrics' variances, with the luck of the training rows counted so many times."""
    luck = np.array([training_luck(metric.effects) for metric in metrics.values()])
    errors = np.nan_to_num([metric.terms.T for metric in metrics.values()])
    # A linearised metric varies as the mean of its terms does, but has its own value and range.
    return moments_of_means(errors, units, further_variance=allowance * luck)._replace(
        value=np.array([metric.value for metric in metrics.values()]),
        lowest=np.array([LOWEST.get(name, 0) for name in metrics]),
    )
