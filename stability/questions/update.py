"""Compare a deployed model with its successor, on the same rows."""

from typing import Any

import numpy as np
import pandas as pd

from stability.asking.model import is_model
from stability.asking.old_and_new import decide_both
from stability.asking.parts import describe, libraries_of
from stability.checks import cautions
from stability.checks.alignment import count_rows, shared_index, unit_codes
from stability.checks.attributes import attribute_table
from stability.checks.labels import class_labels, encode
from stability.inference.decisions import about_top
from stability.inference.update import tables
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
        Each may be a model, a native Booster included, or its predictions: labels, probabilities
        of the positive class, or probabilities as rows × classes. A DataFrame's columns may be
        named after the classes.
    X : table or array, optional
        The rows to ask the models about. Neither should have been trained on them. A model that
        records its columns gets those, by name.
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
    sides = {"old": old, "new": new}
    index = _shared_rows(sides, X, y=y, groups=groups, sensitive_features=sensitive_features)
    y = None if y is None else class_labels(y, "y")
    decided = decide_both(
        sides, X, y, classes=classes, positive=positive, threshold=threshold, top=top
    )
    classes = decided.classes
    rule = decided.rule
    pair = OldAndNew(
        classes=classes,
        positive=rule.positive,
        old=decided.old.labels,
        new=decided.new.labels,
        y=None if y is None else encode(y, classes),
        scores=decided.scores,
    )
    estimates = pair.tabulate(unit_codes(groups, len(index)), attribute_table(sensitive_features))

    warnings = _about_decisions(pair)
    for side in (decided.old, decided.new):
        if side.scores is not None:
            warnings += about_top(rule, [side.scores])
    models = {name: side for name, side in sides.items() if hasattr(side, "predict")}
    run = UpdateRun(n_test=len(index), grouped=groups is not None, rule=rule.in_words(classes))
    settings = {
        "old": _described(models.get("old")),
        "new": _described(models.get("new")),
        "threshold": rule.threshold,
        "top": rule.top,
        "libraries": libraries_of(list(models.values())),
        "classes": classes.tolist(),
        "positive": None if rule.positive is None else classes.tolist()[rule.positive],
    }
    return Update(
        overall=estimates.overall,
        by_group=estimates.by_group,
        gaps=estimates.gaps,
        transitions=tables.transitions(pair),
        by_row=tables.by_row(pair, index),
        reseed=tables.against_reseed(estimates.overall.loc["flip_rate"], _reseed_flips(seeds)),
        settings=settings | run._asdict(),
        warnings=cautions.announce(list(dict.fromkeys(warnings))),
        _run=run,
    )


def _shared_rows(sides: dict[str, Any], X: Any, **described: Any) -> pd.Index:
    """Check that everything describes the same rows, and return their index."""
    arrays = {name: side for name, side in sides.items() if not is_model(side)}
    if X is None:
        if asked := [name for name in sides if name not in arrays]:
            raise ValueError(f"{asked[0]} is a model, so X is needed: the rows to compare them on.")
        return shared_index(count_rows(arrays["old"], "old"), "old", **arrays, **described)
    if len(arrays) == len(sides) and np.ndim(X) == 1:
        raise ValueError("old and new are predictions, so X is not used. Pass the labels as y=.")
    return shared_index(count_rows(X, "X"), "X", **arrays, **described, X=X)


def _about_decisions(pair: OldAndNew) -> list[str]:
    found = []
    for name, labels in {"old": pair.old, "new": pair.new}.items():
        if pair.y is not None and not np.isin(labels, pair.y).all():
            found += cautions.about_unmatched(pair.y, labels, pair.classes, name)
    if np.ptp(pair.new) == 0 < np.ptp(pair.old):
        found.append(
            f"The new model predicts {pair.classes.tolist()[pair.new[0]]!r} for every row."
        )
    return found


def _described(model: Any) -> str | None:
    return None if model is None else describe(model)


def _reseed_flips(seeds: Any) -> pd.Series | None:
    if seeds is None:
        return None
    if not isinstance(seeds, Audit) or seeds._run.resampling not in ("seeds", None):
        raise ValueError('seeds must be the result of an audit with resampling="seeds".')
    return seeds.overall.loc["disagreement"]
