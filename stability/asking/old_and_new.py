"""Two models' decisions on the same rows, from the models or from their predictions."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stability.asking import own_rules
from stability.asking.model import AskedModel, is_model
from stability.asking.rules import Likeliest, Rule, given_rule
from stability.checks import misreadings
from stability.checks.answers import Answer, common_classes, read_predictions, width
from stability.checks.labels import are_no_and_yes, encode
from stability.kinds import Column, Label, Table, Thresholds


class Decisions(NamedTuple):
    """What one model says of the rows."""

    #: Positions among the classes.
    labels: np.ndarray
    #: Rows × classes.
    scores: np.ndarray | None
    #: The rule that it was given, or else any threshold of its own.
    rule: Rule
    #: Whether it gave one column of scores, which were taken to be the positive class's.
    is_one_score: bool


class BothDecided(NamedTuple):
    """The two models' decisions, among the same classes."""

    classes: np.ndarray
    old: Decisions
    new: Decisions
    #: Whether the positive class is merely the one that sorts last.
    positive_is_guessed: bool

    @property
    def scores(self) -> np.ndarray | None:
        """Both models' scores, as 2 × rows × classes, if both have any."""
        if self.old.scores is None or self.new.scores is None:
            return None
        return np.array([self.old.scores, self.new.scores])

    @property
    def rule(self) -> Rule:
        """The rule to judge both by: the old model's, unless its labels do not show it."""
        if self.old.scores is None and isinstance(self.old.rule, Likeliest):
            return self.new.rule
        return self.old.rule


def decide_both(
    sides: dict[str, Any],
    X: Any,
    outcomes: np.ndarray | None,
    *,
    classes: Column | None,
    positive: Label,
    threshold: Thresholds,
    top: float | None,
) -> BothDecided:
    """Ask or read ``sides["old"]`` and ``sides["new"]``, and apply any rule to their scores.

    ``outcomes`` are the true labels of whichever rows have one.
    """
    thresholds = _each_sides(threshold)
    answers = {}
    for name, side in sides.items():
        has_rule = top is not None or thresholds[name] is not None
        answers[name] = _answer(name, side, X, outcomes, has_rule=has_rule, ranks=top is not None)
    # A threshold still prices the mistakes of labels that were made with it.
    if top is not None and all(answer.scores is None for answer in answers.values()):
        raise ValueError("top applies to scores, but old and new have only labels.")
    if classes is None:
        classes = _named_by_positive(answers, outcomes, positive)
        _require_one_set_of_classes(list(answers.values()), outcomes)
    classes = common_classes(list(answers.values()), outcomes, classes)
    if positive is None:
        positive = _selected_by_own_threshold(sides)

    decided = {}
    for name, answer in answers.items():
        keywords = {"positive": positive, "threshold": thresholds[name], "top": top}
        decided[name] = _decide(sides[name], answer, classes, keywords)
    if top is None and all(each is None for each in thresholds.values()):
        _require_one_reading(sides, decided, anchored="new", plain="old")
        _require_one_reading(sides, decided, anchored="old", plain="new")
    # A rule selects the class that a single score is of, which the outcomes then check.
    is_scored_class = decided["old"].is_one_score and not isinstance(decided["old"].rule, Likeliest)
    is_settled = positive is not None or is_scored_class or are_no_and_yes(classes)
    return BothDecided(classes, **decided, positive_is_guessed=len(classes) == 2 and not is_settled)


def _each_sides(threshold: Thresholds) -> dict[str, Any]:
    if not isinstance(threshold, tuple | list):
        return {"old": threshold, "new": threshold}
    if len(threshold) != 2:
        raise ValueError(f"threshold must be one number, or (old, new); got {threshold!r}.")
    return {"old": threshold[0], "new": threshold[1]}


def _answer(name: str, side: Any, X: Table, outcomes: np.ndarray | None, **hints: bool) -> Answer:
    if is_model(side):
        return AskedModel(side, name).answer(X, None, outcomes, **hints)
    return read_predictions(side, name, outcomes, **hints)


def _named_by_positive(answers: dict[str, Answer], outcomes: Any, positive: Label) -> Any:
    """Return two classes, if only ``positive`` names any."""
    are_bare = all(
        each.labels is None and not each.headings and width(each.scores) == 2
        for each in answers.values()
    )
    if outcomes is None and are_bare and isinstance(positive, str):
        return [f"not {positive}", positive]
    return None


def _require_one_set_of_classes(answers: list[Answer], outcomes: np.ndarray | None) -> None:
    spoken = set()
    for answer in answers:
        scored = answer.named(outcomes).classes
        if scored is not None:
            spoken |= set(scored.tolist())
        elif answer.labels is not None:
            misreadings.require_labels_of_outcomes(answer.name, answer.labels, outcomes)
            spoken |= set(pd.unique(answer.labels).tolist())
    if outcomes is not None:
        misreadings.require_no_placeholder(outcomes, spoken)


def _selected_by_own_threshold(sides: dict[str, Any]) -> Any:
    thresholds = map(own_rules.threshold_in_use, sides.values())
    return next((own.label for own in thresholds if own is not None), None)


def _decide(side: Any, answer: Answer, classes: np.ndarray, keywords: dict[str, Any]) -> Decisions:
    rule = given_rule(classes, **keywords)
    scores = None if answer.scores is None else answer.aligned(classes, rule.positive)
    uses_scores = answer.labels is None
    is_classifier = answer.labels is not None and answer.classes is not None
    if is_classifier and not isinstance(rule, Likeliest):
        own_rules.rule_for(side, classes, **keywords)  # refuses one that the model cannot take
        uses_scores = True
    if uses_scores and scores is not None:
        labels = rule.decide(scores.T)
    else:
        labels = encode(np.asarray(answer.labels), classes)
    own = own_rules.threshold_in_use(side)
    if own is not None and isinstance(rule, Likeliest):
        rule = own_rules.as_rule(own, classes, rule.positive)
    is_one_score = answer.scores is not None and answer.scores.ndim == 1
    if is_one_score and rule.top is None and np.isin(answer.scores, [0, 1]).all():
        scores = None  # they are decisions, whatever the classes are called
    return Decisions(labels, scores, rule, is_one_score)


def _require_one_reading(
    sides: dict[str, Any], decided: dict[str, Decisions], *, anchored: str, plain: str
) -> None:
    """Refuse scores with no rule beside an anchored threshold, which may or may not be theirs."""
    threshold = decided[anchored].rule.threshold
    if threshold in (None, 0.5) or not own_rules.holds_scores(sides[anchored]):
        return
    model = sides[plain]
    gives_probabilities = hasattr(model, "predict_proba") or not hasattr(model, "classes_")
    has_rule = own_rules.holds_scores(model) or decided[plain].rule.threshold
    if decided[plain].scores is not None and gives_probabilities and not has_rule:
        raise ValueError(
            f"{anchored} decides at a threshold of {threshold:g}, and {plain} has none of its own. "
            f"If {plain} is used at that threshold too, pass threshold={threshold!r}. If it "
            f"really picks its likeliest class, pass its labels as {plain}."
        )
