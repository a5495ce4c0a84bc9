"""What a new version takes from its anchor: the earlier versions, and perhaps its threshold."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from stability.asking import own_rules
from stability.asking.model import AskedModel
from stability.asking.parts import OwnThreshold, traits_of
from stability.asking.rules import Likeliest, Rule
from stability.asking.wrappers import decider, last_step, receivers
from stability.checks.labels import positive_class
from stability.kinds import Deployed, Table
from stability.models.chain.serving import Versions


def threshold(model: Any, estimators_own: OwnThreshold | None) -> OwnThreshold | None:
    """Return the model's threshold, or else its estimator's, or else its anchor's."""
    carried = estimators_own or own_rules.threshold_in_use(model.anchor)
    if model.threshold is None:
        return carried
    if model.positive is None and carried is not None:
        return carried._replace(value=model.threshold)
    return OwnThreshold(model.threshold, model.positive)


def rule(model: Any, estimators_own: OwnThreshold | None, classes: np.ndarray) -> Rule:
    """Return the rule at that threshold, or the likeliest class if there is none."""
    own = threshold(model, estimators_own)
    if own is None:
        return own_rules.rule_for(model.estimator, classes, model.positive, None, None)
    at_threshold: Any = own_rules.rule_for(model.estimator, classes, own.label, own.value, None)
    if model.positive is None:
        return at_threshold
    return replace(at_threshold, positive=positive_class(classes, model.positive))


def require_no_hidden_rule(
    member: AskedModel, chosen: Rule, X: Table, rows: np.ndarray, classes: np.ndarray
) -> None:
    """Refuse a model whose own labels the chosen rule would overrule."""
    if not member.has_probabilities:
        return
    labels = member.decisions(X, rows, classes)
    scores = member.scores(X, rows, classes)
    if isinstance(chosen, Likeliest) and chosen.overrules(labels, scores.T):
        raise ValueError(
            "The estimator's labels are not its most probable classes, and its rule cannot "
            "be read. AnchoredClassifier decides by probabilities, so pass threshold, or "
            "wrap the estimator in CalibratedClassifierCV."
        )


def is_chain(model: object) -> bool:
    """Say whether a model is a fitted `AnchoredClassifier`."""
    return traits_of(model).held_by is not None


def require_no_nesting(plain: Deployed) -> None:
    """Refuse a model that hides a chain, which itself begins with such a model."""
    chain = _hidden_in(plain)
    if chain is not None and _hidden_in(chain._versions[-1].models[0]):
        raise ValueError(
            f"The anchor is a {type(plain).__name__} that changes the rows or the scores of an "
            "AnchoredClassifier, and so was its own anchor. Each must be kept whole, so the model "
            "would grow at every update. Put the preparation or the calibration inside the "
            "AnchoredClassifier, or pass max_history=None to allow the growth."
        )


def _hidden_in(model: object) -> Any:
    inside = map(decider, receivers(last_step(model).model))
    return next(filter(is_chain, inside), None)


def still_usable(history: Versions, X: Table, rows: np.ndarray) -> Versions:
    """Leave out the versions that can score none of some rows, with one warning."""
    causes = {}
    for version in history:
        try:
            if not version.estimates(X, rows).is_scored.any():
                causes[version.number] = "It refuses every row that was tried."
        except ValueError as error:
            causes[version.number] = str(error)
    if causes:
        warnings.warn(
            f"Each of the versions {sorted(causes)} is dropped, so the scores that it held will "
            f"move, once. {causes[max(causes)]} To keep it, go on supplying what it needs. "
            "Stored scores, passed as previous, are held without it.",
            stacklevel=4,
        )
    return [version for version in history if version.number not in causes]


def shortened(history: Versions, at_most: int | None) -> Versions:
    """Keep the latest versions and the first, of a history that is newest first.

    A window that slid would give every settled row a new oldest score at each update.
    """
    if at_most is None or len(history) <= at_most:
        return list(history)
    # Labels are no scores, so the version that first turned them into scores stays with them.
    n_first = 1 if getattr(history[-1], "gives_scores", True) else 2
    if at_most <= n_first:
        return list(history[:at_most])
    return [*history[: at_most - n_first], *history[-n_first:]]
