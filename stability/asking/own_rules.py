"""The rule that a model carries, and whether it can take another."""

from typing import Any

import numpy as np
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from stability.asking.parts import OwnThreshold, comes_from, traits_of
from stability.asking.rules import Likeliest, Rule, Threshold, given_rule
from stability.asking.wrappers import decider, last_step
from stability.checks.labels import positive_class
from stability.kinds import Estimator, Label


def scoring_method(model: object) -> str | None:
    """Name the method whose output ranks the rows, if there is one."""
    return next((m for m in ("predict_proba", "decision_function") if hasattr(model, m)), None)


def scores_pairs(model: object) -> bool:
    """Say whether a decision function sets each class against each other, and so ranks none."""
    return getattr(decider(model), "decision_function_shape", None) == "ovo"


def fixed_threshold(estimator: Estimator) -> OwnThreshold | None:
    """Return the threshold that every refit of a model is to have."""
    last = last_step(estimator).model  # not through a search, whose grid may change it
    if type(last) is FixedThresholdClassifier and _cuts_probabilities(last):
        value = 0.5 if last.threshold == "auto" else float(last.threshold)
        return OwnThreshold(value, _selected_class(last.estimator, last.pos_label))
    return uncopied_threshold(last) or traits_of(last).threshold


def uncopied_threshold(estimator: Estimator) -> OwnThreshold | None:
    """Return a threshold that ``clone`` would lose, since CatBoost sets it on a fitted model."""
    last = last_step(estimator).model
    if hasattr(last, "get_probability_threshold") and last.is_fitted():
        value = last.get_probability_threshold()
        if value != 0.5:
            return OwnThreshold(value, last.classes_.tolist()[1])
    return None


def threshold_in_use(fitted: object) -> OwnThreshold | None:
    """Return the threshold that a fitted model decides at, however it is wrapped."""
    inner = decider(fitted)
    if type(inner) is TunedThresholdClassifierCV and hasattr(inner, "best_threshold_"):
        if not _cuts_probabilities(inner):
            return None
        label = inner._curve_scorer._get_pos_label()  # it has no public name
        return OwnThreshold(float(inner.best_threshold_), _selected_class(inner, label))
    return fixed_threshold(inner)


def mean_threshold(fitted: list[Any]) -> OwnThreshold | None:
    """Average the thresholds that refits of one model have tuned, if they all have."""
    found = [own for own in map(threshold_in_use, fitted) if own is not None]
    if len(found) < len(fitted):
        return None
    return found[0]._replace(value=float(np.mean([own.value for own in found])))


def holds_scores(model: object) -> bool:
    """Say whether a model is an `AnchoredClassifier`, however it is wrapped."""
    return traits_of(decider(model)).holds_scores


def as_rule(own: OwnThreshold, classes: np.ndarray, positive: int | None) -> Threshold:
    """Return a model's own threshold as a rule on some classes."""
    selects = positive_class(classes, own.label)
    if selects is None:
        raise ValueError(f"A model's own threshold suits two classes, not {classes.tolist()}.")
    return Threshold(positive, own.value, selects)


def of_rule(rule: Rule, classes: np.ndarray) -> OwnThreshold | None:
    """Do the reverse, for a rule that is a threshold."""
    if not isinstance(rule, Threshold):
        return None
    return OwnThreshold(rule.threshold, classes.tolist()[rule.selects])


def rule_for(
    estimator: Estimator,
    classes: np.ndarray,
    positive: Label,
    threshold: float | None,
    top: float | None,
) -> Rule:
    """Return the rule to apply to a model's scores: the user's, or else the model's own."""
    rule = given_rule(classes, positive, threshold, top)
    name = type(estimator).__name__
    if threshold is not None and not hasattr(estimator, "predict_proba"):
        raise ValueError(
            f"threshold applies to probabilities, and {name} has no predict_proba. Use top, or "
            "wrap the model in CalibratedClassifierCV or FixedThresholdClassifier."
        )
    if top is not None and not scoring_method(estimator):
        raise ValueError(f"top ranks the rows, and {name} has no scores to rank them by.")
    own = fixed_threshold(estimator)
    if own and isinstance(rule, Likeliest) and len(classes) == 2:
        return as_rule(own, classes, rule.positive)
    return rule


def _cuts_probabilities(wrapper: Any) -> bool:
    has_probabilities = hasattr(wrapper.estimator, "predict_proba")
    return has_probabilities and wrapper.response_method != "decision_function"


def _selected_class(model: object, pos_label: Label) -> Any:
    """Without ``pos_label`` it is the model's second class, and CatBoost's need not be sorted."""
    if pos_label is not None:
        return pos_label
    inner = decider(model)
    if comes_from(inner, "catboost") and not inner.is_fitted():
        return (inner.get_param("class_names") or [None, None])[1]
    return list(getattr(model, "classes_", [None, None]))[1]
