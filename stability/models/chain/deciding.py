"""The rule by which a new version decides. Its threshold has three possible sources."""

from typing import Any

import numpy as np

from stability.asking import own_rules
from stability.asking.model import AskedModel
from stability.asking.rules import Likeliest, Rule, stored_rule
from stability.asking.traits import OwnThreshold
from stability.checks.labels import positive_class


def threshold(version: Any, estimators_own: OwnThreshold | None) -> OwnThreshold | None:
    """Return the version's threshold, or else its estimator's, or else its anchor's."""
    carried = estimators_own or own_rules.threshold_in_use(version.anchor)
    if version.threshold is None:
        return carried
    if version.positive is None and carried is not None:
        return carried._replace(value=version.threshold)
    return OwnThreshold(version.threshold, version.positive)


def rule(version: Any, estimators_own: OwnThreshold | None, classes: np.ndarray) -> Rule:
    """Return the rule at that threshold, or the likeliest class if there is none."""
    own = threshold(version, estimators_own)
    if own is None:
        return own_rules.rule_for(version.estimator, classes, version.positive, None, None)
    at_threshold = own_rules.rule_for(version.estimator, classes, own.label, own.value, None)
    if version.positive is None:
        return at_threshold
    positive = positive_class(classes, version.positive)
    return stored_rule(vars(at_threshold) | {"positive": positive})


def require_no_hidden_rule(
    member: AskedModel, chosen: Rule, X: Any, rows: np.ndarray, classes: np.ndarray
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
