"""The rule that a model carries."""

from typing import Any

import numpy as np

from stability.asking.parts import last_step, own_threshold
from stability.asking.rules import Likeliest, Rule, Threshold, given_rule
from stability.checks.labels import positive_class


def scoring_method(model: Any) -> str | None:
    """Name the method whose output ranks the rows, if there is one."""
    return next((m for m in ("predict_proba", "decision_function") if hasattr(model, m)), None)


def rule_for(estimator: Any, classes: np.ndarray, positive: Any, threshold: Any, top: Any) -> Rule:
    """Return the rule that the user gave, or else one that can be read from the model."""
    rule, name = given_rule(classes, positive, threshold, top), type(estimator).__name__
    last = last_step(estimator)
    if getattr(last, "_keeps_old_decisions", False) and not isinstance(rule, Likeliest):
        if threshold is None or threshold != last.threshold:
            raise ValueError(
                f"{type(last).__name__} does not decide by its scores alone, so a rule applied to "
                "them would ignore its anchor. Give it the threshold itself."
            )
        return Likeliest(rule.positive)
    if threshold is not None and not hasattr(estimator, "predict_proba"):
        raise ValueError(
            f"threshold applies to probabilities, and {name} has no predict_proba. Use top, or "
            "wrap the model in CalibratedClassifierCV or FixedThresholdClassifier."
        )
    if top is not None and not scoring_method(estimator):
        raise ValueError(f"top ranks the rows, and {name} has no scores to rank them by.")
    if isinstance(rule, Likeliest) and len(classes) == 2 and (own := own_threshold(estimator)):
        return Threshold(rule.positive, own[0], positive_class(classes, own[1]) or 0)
    return rule
