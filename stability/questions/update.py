"""Compare a deployed model with its successor, on the same rows."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from stability.asking.model import is_model
from stability.asking.old_and_new import BothDecided, decide_both
from stability.asking.own_rules import holds_scores, threshold_in_use
from stability.asking.parts import describe, libraries_of
from stability.asking.rules import Likeliest
from stability.checks import cautions, misreadings, privacy
from stability.checks.labels import encode, known_labels
from stability.checks.misreadings import lead_over_chance
from stability.checks.subgroups import MISSING, attribute_table
from stability.checks.tables import count_rows, shared_index, unit_codes
from stability.fitting.tasks import about_top
from stability.inference.update import guards, tables
from stability.inference.update.pair import UNKNOWN, OldAndNew, are_of_one_class, are_skewed
from stability.kinds import Column, Deployed, Features, Label, Scores, Table, Thresholds
from stability.results.audit_result import Audit
from stability.results.update.result import Update
from stability.results.update.text import UpdateRun


def audit_update(
    old: Deployed | Scores,
    new: Deployed | Scores,
    X: Table | None = None,
    y: Column | None = None,
    *,
    sensitive_features: Features = None,
    groups: Column | None = None,
    threshold: Thresholds = None,
    top: float | None = None,
    positive: Label = None,
    classes: Column | None = None,
    seeds: Audit | None = None,
) -> Update:
    """Find out whose decisions change if a new model replaces an old one, and if for the better.

    A *flip* is a row that the two decide differently. It is *negative* if the old model was right,
    and *positive* if the new one is. Neither model is refitted.

    Read more in :doc:`the guide to a monthly retrain </retraining>` and :doc:`the gate </gate>`.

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
        The true labels. Any may be missing: flips are counted on all rows, and called good or bad
        on those that have one.
    sensitive_features, groups
        As in `audit`.
    threshold : float or pair of floats, optional
        Select the positive class where its probability is at least this. It applies to each side
        that has scores, and a pair gives the old and the new their own. Without it, a model decides
        by its own ``predict``. The old model's threshold sets the prices in ``cost_change``.
    top : float, optional
        Or select this share of the rows, those with the highest scores.
    positive : label, optional
        The class that is selected, and that a single column of scores is of. By default it is the
        one that a model's own threshold selects, or else the second of two. A gate
        asks for it where that would be a guess.
    classes : array-like, optional
        All classes, in the order of any unnamed columns of probabilities. Pass it too if the
        predictions name classes that the true labels do not.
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
    units = unit_codes(groups, len(index))
    attributes = attribute_table(sensitive_features)
    _require_something_to_compare(units, attributes)
    has_outcome, outcomes = known_labels(y, "y")
    decided = decide_both(
        sides, X, outcomes, classes=classes, positive=positive, threshold=threshold, top=top
    )
    classes = decided.classes
    rule = decided.rule
    truth = None
    if outcomes is not None:
        truth = np.full(len(index), UNKNOWN)
        truth[has_outcome] = encode(outcomes, classes)
    warnings = _check_reading(decided, truth, names_positive=positive is not None)

    pair = OldAndNew(
        classes=classes,
        positive=rule.positive,
        old=decided.old.labels,
        new=decided.new.labels,
        y=truth,
        scores=decided.scores,
        rule=rule,
    )
    estimates = tables.tabulate(pair, units, attributes)
    shared = privacy.shared_classes(classes, units, pair.y, pair.old, pair.new)
    run = UpdateRun(
        n_test=len(index),
        grouped=groups is not None,
        rule=_rules_in_words(decided, privacy.shown_classes(classes, shared)),
        n_outcomes=None if outcomes is None or has_outcome.all() else len(outcomes),
        positive=None if rule.positive is None else classes.tolist()[rule.positive],
        threshold=rule.threshold,
        outcomes_are_skewed=are_skewed(pair),
        outcomes_are_of_one_class=are_of_one_class(pair),
        positive_is_guessed=decided.positive_is_guessed,
        overridden_threshold=_overridden(new, threshold),
        anchored=holds_scores(new),
    )
    models = {name: side for name, side in sides.items() if hasattr(side, "predict")}
    settings = {name: describe(models[name]) if name in models else None for name in sides} | {
        "new_threshold": decided.new.rule.threshold,
        "top": rule.top,
        "libraries": libraries_of(list(models.values())),
        "classes": classes.tolist(),
    }
    return Update(
        overall=estimates.overall,
        by_group=estimates.by_group,
        gaps=estimates.gaps,
        transitions=tables.transitions(pair),
        by_row=tables.by_row(pair, index),
        reseed=tables.against_reseed(estimates.overall.loc["flip_rate"], _reseed_flips(seeds)),
        settings=settings | run._asdict(),
        warnings=cautions.announce(warnings + _about_decisions(decided) + _about_outcomes(pair)),
        _guards=guards.measure(pair, units, estimates.overall),
        _shared=shared,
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


def _require_something_to_compare(units: np.ndarray, attributes: pd.DataFrame) -> None:
    if units.max() == 0:
        raise ValueError("An update cannot be judged on one row, or on the rows of one unit.")
    for name, column in attributes.items():
        if (column == MISSING).all():
            raise ValueError(f"{name!r} is missing on every row, so it has no groups to compare.")


def _check_reading(
    decided: BothDecided, truth: np.ndarray | None, names_positive: bool
) -> list[str]:
    """Refuse an old model that nobody would have deployed, unless the user vouches for it."""
    old = decided.old
    if old.scores is not None and isinstance(old.rule, Likeliest):
        misreadings.require_a_rule_that_divides(old.labels, old.scores)
    if truth is None:
        return []
    classes = decided.classes.tolist()
    known = truth != UNKNOWN
    leads = []
    for side in (old, decided.new):
        scores = side.scores
        if scores is None or not np.isfinite(scores).all():
            scores = np.eye(len(classes))[side.labels]
        leads.append(lead_over_chance(scores[known], truth[known]))
    return misreadings.about_chance(
        old_lead=leads[0],
        new_lead=leads[1],
        assumed=classes[old.rule.positive or 0] if old.is_one_score else None,
        names_positive=names_positive,
        class_is_a_guess=old.is_one_score and not names_positive and classes != [0, 1],
    )


def _overridden(new: object, threshold: Thresholds) -> float | None:
    own = threshold_in_use(new)
    is_for_both = isinstance(threshold, Real)
    return own.value if own and is_for_both and own.value != threshold else None


def _rules_in_words(decided: BothDecided, names: np.ndarray) -> str | None:
    old = decided.old.rule
    new = decided.new.rule
    if old == new:
        return old.in_words(names)
    cuts = [
        "its own labels or likeliest class" if each is None else f"a threshold of {each:g}"
        for each in (old.threshold, new.threshold)
    ]
    return f"The old model goes by {cuts[0]}, and the new by {cuts[1]}."


def _about_decisions(decided: BothDecided) -> list[str]:
    found = []
    for side in (decided.old, decided.new):
        if side.scores is not None:
            found += about_top(side.rule, [side.scores])
    if np.ptp(decided.new.labels) == 0:
        label = decided.classes[decided.new.labels[:1]].tolist()
        found.append(privacy.Note("The new model predicts ", label, " for every row."))
    return list(dict.fromkeys(found))


def _about_outcomes(pair: OldAndNew) -> list[str]:
    if pair.y is None:
        return []
    if are_of_one_class(pair):
        return [
            "The outcomes are of one class, bar a handful, so the figures that need outcomes may "
            "mislead. If a blank outcome means the other class, write that class in."
        ]
    return cautions.about_small_classes(pair.y[pair.has_outcome], pair.classes)


def _reseed_flips(seeds: object) -> pd.Series | None:
    if seeds is None:
        return None
    if not isinstance(seeds, Audit) or seeds._run.resampling not in ("seeds", None):
        raise ValueError('seeds must be the result of an audit with resampling="seeds".')
    return seeds.overall.loc["disagreement"]
