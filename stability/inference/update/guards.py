"""The gross harms that every gate looks for, whatever its limits.

A guard fails if its estimate is gross and the harm *is real*, which is to say no fluke. That is
judged with the rows taken one by one, so nothing that widens an interval can excuse a harm.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from stability.asking.rules import Likeliest
from stability.checks.labels import HANDFUL
from stability.checks.privacy import count_people
from stability.inference.intervals import ALPHA, Z
from stability.inference.update import harms
from stability.inference.update.metrics import METRICS, gains
from stability.inference.update.pair import OldAndNew
from stability.inference.update.tables import on_known_rows

#: To lose so much AUC, balanced accuracy or precision is gross.
GROSS_LOSS = 0.05
#: So is a rise in cost by this share of the old cost.
GROSS_RISE = 0.1
#: And so, by default, is to lose this share of a class's old recall.
GROSS_SHARE = 0.25
#: The ``attribute`` of a guard on one class.
TRUE_CLASS = "true class"
#: That of a guard on a class which the new model never predicts.
VANISHED = "old decision"


def measure(pair: OldAndNew, units: np.ndarray, overall: pd.DataFrame) -> pd.DataFrame:
    """Return each guard's harm, shaped as `harms.of_groups` gives it, and whether it ``is_real``.

    A guard on all rows has what is ``allowed``, and one on a class has its ``old_recall``.
    """
    vanished = _of_vanished_classes(pair, units)
    if pair.y is None:
        return vanished
    units = units[pair.has_outcome]
    pair = pair.only(pair.has_outcome)
    by_rows = overall
    if pair.top or pd.Index(units).has_duplicates:
        by_rows = on_known_rows(pair, units=np.arange(len(units))).overall
    are_real, is_mean_real = _real_losses(pair)

    tables = []
    for metric, allowed in _gross_harms(overall, pair).items():
        harm = harms.everyone(overall, metric, len(units))
        is_real = harm["low"].item() > 0 or (metric == "balanced_accuracy_change" and is_mean_real)
        if metric in by_rows.index:
            is_real |= harms.everyone(by_rows, metric)["low"].item() > 0
        tables.append(harm.assign(limit=metric, allowed=allowed, is_real=is_real))
    return pd.concat([*tables, _of_classes(pair, units, are_real), vanished], ignore_index=True)


def _gross_harms(overall: pd.DataFrame, pair: OldAndNew) -> dict[str, float]:
    # Accuracy is left out, since it may be traded for a rare class on purpose.
    guarded = [name for name in harms.judged_by(overall) if name != "accuracy_change"]
    # A class that neither model gives cannot change, and must not dilute a mean over classes.
    counted = np.flatnonzero(pair.counted)
    is_given = np.isin(counted, pair.old) | np.isin(counted, pair.new)
    share = is_given.mean() if isinstance(pair.rule, Likeliest) else 1
    found = dict.fromkeys(guarded, GROSS_LOSS * share)
    if "cost_change" in found:
        found["cost_change"] = GROSS_RISE * overall.loc["old_cost", "value"]
    return found


def _of_classes(pair: OldAndNew, units: np.ndarray, are_real: np.ndarray) -> pd.DataFrame:
    """Take each class as a group, whose accuracy is its recall."""
    names = pd.Categorical.from_codes(pair.y, pair.classes.astype(str))
    metrics = [METRICS[name] for name in ("flip_rate", "old_accuracy", "accuracy_change")]
    decisions = replace(pair, scores=None)
    by_class = on_known_rows(decisions, units, pd.DataFrame({TRUE_CLASS: names}), metrics).by_group
    present = np.unique(pair.y)
    return harms.of_groups(by_class, "accuracy_change").assign(
        metric="tpr_change",
        # The user's own limit on recall takes the place of the positive class's guard.
        limit=np.where(present == pair.positive, "tpr_change", "class_loss"),
        old_recall=by_class.loc[by_class["metric"] == "old_accuracy", "value"].to_numpy(),
        is_real=are_real[present],
    )


def _of_vanished_classes(pair: OldAndNew, units: np.ndarray) -> pd.DataFrame:
    """Fail each class that is no longer predicted. It takes no outcomes to know its recall is 0."""
    sizes = np.bincount(pair.old)
    gone = np.setdiff1d(np.flatnonzero(sizes >= HANDFUL), pair.new)
    people = [count_people(units[pair.old == k]) for k in gone]
    table = pd.DataFrame({"group": pair.classes[gone].astype(str), "n": sizes[gone]})
    return table.assign(
        attribute=VANISHED,
        people=np.array(people, int),
        metric="flip_rate",
        limit="class_loss",
        is_real=True,
        allowed=np.nan,
        # Every one of these rows flips, and all of the class's recall goes.
        **dict.fromkeys(["value", "low", "high", "at_least", "old_recall"], 1.0),
    )


def _real_losses(pair: OldAndNew) -> tuple[np.ndarray, bool]:
    """Say of each class's recall, and of their mean, whether a loss is no fluke.

    This is McNemar's test: if neither model is better, a flip is as likely to mend a row as to
    spoil it. Rows that do not flip play no part, so a class without flips adds no doubt.
    """
    n_classes = len(pair.classes)
    spoilt = -gains(pair)
    net = np.bincount(pair.y, spoilt, n_classes)
    variance = np.bincount(pair.y, spoilt**2, n_classes)
    counted = pair.counted
    # Classes share the chance of a false alarm, but a handful of rows could never beat its share.
    chance = np.where(counted, ALPHA / 2 / counted.sum(), ALPHA)
    are_real = net > -ndtri(chance) * np.sqrt(variance)
    weights = counted / np.bincount(pair.y, minlength=n_classes).clip(1)
    return are_real, weights @ net > Z * np.sqrt(weights**2 @ variance)
