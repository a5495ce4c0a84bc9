"""Audit predictions that were made somewhere else."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stability.asking.rules import Likeliest, Rule, given_rule
from stability.checks import cautions
from stability.checks.answers import Answer, common_classes, read_scores
from stability.checks.labels import class_labels, encode
from stability.checks.subgroups import attribute_table
from stability.checks.tables import count_rows, shared_index, unit_codes
from stability.fitting.problem import EvaluationRows
from stability.inference.audit.predictions import Predictions, by_class
from stability.kinds import Column, Features, Label, Scores
from stability.results.audit_result import Audit, AuditRun


def audit_predictions(
    *,
    labels: Scores | None = None,
    probabilities: Scores | None = None,
    y: Column | None = None,
    sensitive_features: Features = None,
    groups: Column | None = None,
    reference: Column | None = None,
    classes: Column | None = None,
    positive: Label = None,
    threshold: float | None = None,
    top: float | None = None,
    reference_probabilities: Scores | None = None,
) -> Audit:
    """Give `audit`'s tables for models that you trained yourself, in any framework.

    The intervals take the members to be independent repeats of one training procedure.

    Read more in :doc:`the audit's method </auditing>`.

    Parameters
    ----------
    labels : array-like of shape (n_members, n_rows), optional
        Each member's predicted labels. By default, ``threshold`` or ``top`` gives them, or else
        its most probable class, where exactly 0.5 counts as negative.
    probabilities : array-like, optional
        Of shape (n_members, n_rows) for the positive one of two classes, or (n_members, n_rows,
        n_classes). At least one of ``labels`` and ``probabilities`` is needed.
    y : array-like of shape (n_rows,), optional
        The true labels.
    sensitive_features : Series, DataFrame, dict of columns or array, optional
        The attributes to compare.
    groups : array-like of shape (n_rows,), optional
        The unit, such as a person, behind each row.
    reference : array-like of shape (n_rows,), optional
        The shipped model's labels, for ``flip_rate``.
    classes : array-like, optional
        All classes, in the order of the probabilities' columns. By default they are the labels
        that occur, sorted. The columns of a DataFrame that is named after them go by name.
    positive : label, optional
        The positive class. By default, the second of two.
    threshold, top : float, optional
        The decision rule, as in `audit`. If ``labels`` follow a rule that is not given, the
        ensemble's label is the members' majority.
    reference_probabilities : array-like, optional
        The shipped model's probabilities, shaped as one member's, for ``mape`` and the plots.

    Returns
    -------
    Audit

    See Also
    --------
    audit : Makes the fits for you.
    audit_update : For one old and one new model.

    Examples
    --------
    >>> result = audit_predictions(
    ...     labels=[["yes", "no", "no", "no"], ["yes", "yes", "no", "no"]],
    ...     reference=["yes", "no", "no", "no"],
    ... )
    >>> result.overall.loc[["disagreement", "flip_rate"], "value"].tolist()
    [0.25, 0.125]
    """
    if labels is None and probabilities is None:
        raise ValueError("Pass labels, probabilities or both.")

    # The rows that everything must agree on.
    voters = _members(labels, "labels")
    scorers = _members(probabilities, "probabilities")
    if voters and scorers and len(voters) != len(scorers):
        raise ValueError("labels and probabilities differ in their number of members.")
    members = voters | scorers
    first = next(iter(members))
    n_rows = count_rows(members[first], first)
    index = shared_index(
        n_rows,
        "each member (predictions are members × rows)",
        sensitive_features=sensitive_features,
        **members,
        y=y,
        reference=reference,
        groups=groups,
        reference_probabilities=reference_probabilities,
    )
    attributes = attribute_table(sensitive_features)
    units = unit_codes(groups, n_rows)

    # Labels and scores, and their classes.
    outcomes = None if y is None else class_labels(y, "y")
    votes = [class_labels(member, "labels") for member in voters.values()]
    scored = [read_scores(member, "probabilities") for member in scorers.values()]
    answers = scored[:1]
    if votes:
        answers.append(Answer("labels", _as_one_column(votes)))
    if reference is not None:
        reference = class_labels(reference, "reference")
        answers.append(Answer("reference", reference))
    classes = common_classes(answers, outcomes, classes)
    rule = given_rule(classes, positive, threshold, top)

    # Each label as a position among the classes. The rule gives any that are missing.
    p: Any = None
    reference_p = None
    if scored:
        p = _stacked(scored, classes, rule, as_given=probabilities)
    elif not isinstance(rule, Likeliest) or reference_probabilities is not None:
        raise ValueError("threshold, top and reference_probabilities need probabilities too.")
    if reference_probabilities is not None:
        shipped = read_scores(reference_probabilities, "reference_probabilities")
        reference_p = _stacked([scored[0], shipped], classes, rule)[1]
    decided = [encode(member, classes) for member in votes]
    decided = decided or [rule.decide(by_class(each, len(classes), rule.positive)) for each in p]
    predictions = Predictions(
        classes=classes,
        rule=rule,
        labels=np.array(decided),
        probabilities=p,
        y=None if outcomes is None else encode(outcomes, classes),
        reference=None if reference is None else encode(reference, classes),
        reference_probabilities=reference_p,
    )
    if votes and predictions.overruled():
        predictions = _by_their_own_rule(predictions)
    elif reference_p is not None and reference is None:
        predictions = replace(predictions, reference=rule.decide(predictions.scores(reference_p)))

    scores = () if p is None else (predictions.scores(each).T for each in p)
    messages = predictions.warnings(predictions.y, scores)
    if votes and predictions.y is not None and np.setdiff1d(predictions.labels, predictions.y).size:
        messages += cautions.about_unmatched(predictions.y, predictions.labels, classes, "labels")
    run = AuditRun(
        resampling=None, n_resamples=len(decided), n_test=n_rows, grouped=groups is not None
    )
    test_rows = EvaluationRows(classes, predictions.y, attributes, units, index)
    return Audit._of(predictions, test_rows, run, cautions.announce(messages))


def _members(values: Any, name: str) -> dict[str, Any]:
    """Return each member's predictions by name, with any pandas index that they have."""
    if values is None:
        return {}
    if isinstance(values, pd.DataFrame) and not isinstance(values.columns, pd.RangeIndex):
        values = [row for _, row in values.iterrows()]
    elif not isinstance(values, list | tuple):
        values = np.atleast_1d(values)
    if len(values) < 2 or np.ndim(values[0]) == 0:
        raise ValueError(f"{name} must be members × rows, with at least two members.")
    return {f"{name}[{k}]": member for k, member in enumerate(values)}


def _as_one_column(votes: list[np.ndarray]) -> np.ndarray:
    """Return every label that any member gives, about as often as the first gives it."""
    distinct = pd.unique(np.concatenate([pd.unique(member) for member in votes]))
    return class_labels(np.append(votes[0], distinct), "labels")


def _stacked(
    scored: list[Answer], classes: np.ndarray, rule: Rule, as_given: object = None
) -> np.ndarray:
    """Return members × rows × classes, or with two classes only the positive one's scores."""
    first = scored[0]
    for other in scored:
        if other.scores.shape != first.scores.shape:
            raise ValueError(
                f"{other.name} must have one member's shape throughout, {first.scores.shape}; got "
                f"{other.scores.shape}."
            )
        if other.headings not in ((), first.headings) and not other.names_all(classes):
            raise ValueError("The members of probabilities differ in their columns or their order.")
    if isinstance(as_given, np.ndarray) and np.may_share_memory(as_given, first.scores):
        p = as_given.reshape(len(scored), *first.scores.shape)  # a copy might not fit in memory
    else:
        p = np.array([member.in_order(classes) for member in scored])
    return p[..., rule.positive] if p.ndim == 3 and len(classes) == 2 else p


def _by_their_own_rule(predictions: Predictions) -> Predictions:
    """Have members vote, whose labels do not follow from their scores, unless a rule was given."""
    rule = predictions.rule
    if not isinstance(rule, Likeliest):
        raise ValueError(
            "Some of the labels are not what this rule gives. "
            f"{rule.in_words(predictions.classes)} Leave out labels, or the rule."
        )
    return replace(predictions, by_vote=True)
