"""Compare a deployed model with its successor, on the same rows."""

from typing import Any

import numpy as np
import pandas as pd

from stability.asking.own_rules import rule_for, scoring_method
from stability.asking.parts import describe, libraries_of
from stability.asking.rules import Likeliest, given_rule
from stability.checks import cautions, sides
from stability.checks.alignment import count_rows, shared_index, unit_codes
from stability.checks.attributes import attribute_table
from stability.checks.labels import class_labels, encode
from stability.fitting.problem import EvaluationRows
from stability.inference.decisions import about_top
from stability.inference.update.metrics import OldAndNew
from stability.results.audit_result import Audit
from stability.results.update_result import Update, UpdateRun


def audit_update(
    old: Any,
    new: Any,
    X: Any = None,
    y: Any = None,
    *,
    sensitive_features: Any = None,
    groups: Any = None,
    threshold: float | None = None,
    top: float | None = None,
    positive: Any = None,
    classes: Any = None,
    seeds: Audit | None = None,
) -> Update:
    """Find out whose decisions change if a new model replaces an old one, and if for the better.

    A *flip* is a row that the two decide differently. It is *negative* if the old model was right,
    and *positive* if the new one is. Neither model is refitted.

    Read more in :doc:`the guide to a monthly retrain </retraining>`.

    Parameters
    ----------
    old, new : fitted classifier, function of ``X``, or array-like
        Each may be a model, or its predictions: labels, probabilities of the positive class, or
        probabilities as rows × classes. A DataFrame's columns may be named after the classes.
    X : table or array, optional
        The rows to ask the models about. Neither should have been trained on them.
    y : array-like, optional
        The true labels. Without them, flips are counted but cannot be called good or bad.
    sensitive_features, groups, threshold, top, positive
        As in `audit`. A ``threshold`` or ``top`` applies to each side that has scores; without
        one, a model decides by its own ``predict``.
    classes : array-like, optional
        All classes, in the order of any unnamed columns of probabilities.
    seeds : Audit, optional
        An audit with ``resampling="seeds"``, to set these flips against those of a mere reseed.

    Returns
    -------
    Update
        Its ``gate`` method holds it against your limits.

    See Also
    --------
    AnchoredClassifier : Retrains with fewer flips.
    compare : Compares ways of training, and not two fitted models.

    Examples
    --------
    >>> result = audit_update([1, 1, 0, 0], [1, 0, 1, 0], y=[1, 1, 1, 0])
    >>> result.overall.loc[["flip_rate", "negative_flip_rate"], "value"].tolist()
    [0.5, 0.25]
    >>> result.gate(max_flips=0.05).passed
    False
    """
    given = {"old": old, "new": new}
    models = {name: side for name, side in given.items() if hasattr(side, "predict")}
    for name, side in given.items():
        if isinstance(side, type):
            raise TypeError(f"{name} must be a fitted model, and not the class {side.__name__}.")
        if X is None and (name in models or callable(side)):
            raise ValueError(f"{name} is a model, so X is needed: the rows to compare them on.")
    if X is not None and not models and not any(map(callable, given.values())) and np.ndim(X) == 1:
        raise ValueError("old and new are predictions, so X is not used. Pass the labels as y=.")
    arrays = {
        k: side(X) if callable(side) else side for k, side in given.items() if k not in models
    }
    first, rows = ("old", arrays["old"]) if X is None else ("X", X)
    n_rows, described = count_rows(rows, first), {"y": y, "groups": groups, "X": X}
    index = shared_index(
        n_rows, first, **arrays, **described, sensitive_features=sensitive_features
    )
    y = None if y is None else class_labels(y, "y")

    has_rule = threshold is not None or top is not None
    before, after = (
        sides.from_model(name, side, X, scoring_method(side))
        if name in models
        else sides.from_array(name, arrays[name], y, has_rule, top is not None)
        for name, side in given.items()
    )
    if has_rule and before.scores is None and after.scores is None:
        raise ValueError("threshold and top apply to scores, but old and new have only labels.")
    classes = sides.shared_classes(before, after, y, classes)
    rule, decisions, scores, messages = given_rule(classes, positive, threshold, top), [], [], []
    for side in (before, after):
        found, own = sides.aligned(side, classes, rule.positive), rule
        if has_rule and side.name in models:
            own = rule_for(models[side.name], classes, positive, threshold, top)
        if found is not None and (side.labels is None or not isinstance(own, Likeliest)):
            decisions.append(own.decide(found.T))
            messages += about_top(own, [found])
        else:
            decisions.append(encode(np.asarray(side.labels), classes))
        scores.append(found)

    truth = None if y is None else encode(y, classes)
    both = None if any(each is None for each in scores) else np.array(scores)
    switch = OldAndNew(classes, rule.positive, decisions[0], decisions[1], truth, both)
    for side, decided in zip((before, after), decisions, strict=True):
        if truth is not None and not set(np.unique(decided)) <= set(np.unique(truth)):
            messages += cautions.about_unmatched(truth, decided, classes, side.name)
    if np.ptp(switch.new) == 0 < np.ptp(switch.old):
        messages.append(
            f"The new model predicts {classes.tolist()[switch.new[0]]!r} for every row."
        )
    test_rows = EvaluationRows(
        classes, truth, attribute_table(sensitive_features), unit_codes(groups, n_rows), index
    )
    run = UpdateRun(n_rows, groups is not None, rule.in_words(classes))
    recorded: dict[str, Any] = {
        name: describe(models[name]) if name in models else None for name in given
    }
    recorded |= {"threshold": rule.threshold, "top": rule.top, "libraries": libraries_of(models)}
    warnings = cautions.announce(list(dict.fromkeys(messages)))
    return Update._of(switch, test_rows, run, _reseed_flips(seeds), warnings, **recorded)


def _reseed_flips(seeds: Any) -> pd.Series | None:
    if seeds is None:
        return None
    if not isinstance(seeds, Audit) or seeds._run.resampling not in ("seeds", None):
        raise ValueError('seeds must be the result of an audit with resampling="seeds".')
    return seeds.overall.loc["disagreement"]
