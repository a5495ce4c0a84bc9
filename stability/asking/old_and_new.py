"""Two models' decisions on the same rows, from the models or from their predictions."""

from typing import Any, NamedTuple

import numpy as np

from stability.asking import own_rules
from stability.asking.answers import Answer, read_predictions, shared_classes
from stability.asking.model import AskedModel, is_model
from stability.asking.rules import Likeliest, Rule, given_rule
from stability.checks.labels import encode


class Decisions(NamedTuple):
    """One model's labels, as positions among the classes, and any scores, as rows × classes."""

    labels: np.ndarray
    scores: np.ndarray | None


class BothDecided(NamedTuple):
    """The two models' decisions, and the classes and rule that they share."""

    classes: np.ndarray
    rule: Rule
    old: Decisions
    new: Decisions

    @property
    def scores(self) -> np.ndarray | None:
        """Both models' scores, as 2 × rows × classes, if both have any."""
        if self.old.scores is None or self.new.scores is None:
            return None
        return np.array([self.old.scores, self.new.scores])


def decide_both(
    sides: dict[str, Any],
    X: Any,
    y: np.ndarray | None,
    *,
    classes: Any,
    positive: Any,
    threshold: Any,
    top: Any,
) -> BothDecided:
    """Ask or read ``sides["old"]`` and ``sides["new"]``, and apply any rule to their scores."""
    ranks = top is not None
    has_rule = ranks or threshold is not None
    answers = {}
    for name, side in sides.items():
        if is_model(side):
            answers[name] = AskedModel(side, name).answer(X, y, has_rule=has_rule, ranks=ranks)
        else:
            answers[name] = read_predictions(side, name, y, has_rule=has_rule, ranks=ranks)
    if has_rule and all(answer.scores is None for answer in answers.values()):
        raise ValueError("threshold and top apply to scores, but old and new have only labels.")
    classes = shared_classes(list(answers.values()), y, classes)
    rule = given_rule(classes, positive, threshold, top)

    decided = {}
    for name, answer in answers.items():
        own = rule
        if has_rule and answer.labels is not None and answer.classes is not None:
            own = own_rules.rule_for(sides[name], classes, positive, threshold, top)
        decided[name] = _decide(answer, own, classes)
    if not has_rule:
        _require_one_reading(sides, decided, anchored="new", plain="old")
        _require_one_reading(sides, decided, anchored="old", plain="new")
    return BothDecided(classes, rule, **decided)


def _decide(answer: Answer, rule: Rule, classes: np.ndarray) -> Decisions:
    scores = answer.aligned(classes, rule.positive)
    if scores is not None and (answer.labels is None or not isinstance(rule, Likeliest)):
        return Decisions(rule.decide(scores.T), scores)
    return Decisions(encode(np.asarray(answer.labels), classes), scores)


def _require_one_reading(
    sides: dict[str, Any], decided: dict[str, Decisions], *, anchored: str, plain: str
) -> None:
    """Refuse scores with no rule beside an anchored threshold, which may or may not be theirs."""
    own = own_rules.threshold_in_use(sides[anchored])
    if own is None or own.value == 0.5 or not own_rules.keeps_old_decisions(sides[anchored]):
        return
    model = sides[plain]
    gives_probabilities = hasattr(model, "predict_proba") or not hasattr(model, "classes_")
    has_rule = own_rules.keeps_old_decisions(model) or own_rules.threshold_in_use(model)
    if decided[plain].scores is not None and gives_probabilities and not has_rule:
        raise ValueError(
            f"{anchored} decides at a threshold of {own.value:g}, and {plain} has none of its own. "
            f"If {plain} is used at that threshold too, pass threshold={own.value!r}. If it "
            f"really picks its likeliest class, pass its labels as {plain}."
        )
