"""Audit predictions that were made somewhere else."""

from dataclasses import replace
from typing import Any

import numpy as np

from stability.asking.rules import Likeliest, Rule, given_rule
from stability.checks import cautions, supplied
from stability.checks.alignment import shared_index, unit_codes
from stability.checks.attributes import attribute_table
from stability.checks.labels import class_labels, encode
from stability.fitting.problem import EvaluationRows
from stability.inference.audit.predictions import Predictions, by_class
from stability.results.audit_result import Audit, AuditRun


def audit_predictions(
    *,
    labels: Any = None,
    probabilities: Any = None,
    y: Any = None,
    sensitive_features: Any = None,
    groups: Any = None,
    reference: Any = None,
    classes: Any = None,
    positive: Any = None,
    threshold: float | None = None,
    top: float | None = None,
    reference_probabilities: Any = None,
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
        All classes, in the order of the probabilities' columns. By default, those columns' names if
        the members are DataFrames, or else the labels that occur, sorted.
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
    # The shapes, and the rows that everything must agree on.
    of_rows = supplied.row_indexes(labels, "labels")
    of_rows |= supplied.row_indexes(probabilities, "probabilities")
    if labels is not None:
        labels = supplied.stack_members(labels, "labels", dimensions=(2,))
    p = None if probabilities is None else supplied.check_probabilities(probabilities)
    shapes = [array.shape[:2] for array in (labels, p) if array is not None]
    if len(set(shapes)) > 1:
        raise ValueError(f"labels and probabilities differ in members × rows: {shapes}.")
    n_members, n_rows = shapes[0]
    index = shared_index(
        n_rows,
        "each member (predictions are members × rows)",
        sensitive_features=sensitive_features,
        **of_rows,
        y=y,
        reference=reference,
        groups=groups,
        reference_probabilities=reference_probabilities,
    )
    attributes = attribute_table(sensitive_features)
    units = unit_codes(groups, n_rows)

    # The classes, and each label as a position among them.
    columns = {"y": y, "reference": reference}
    seen = [(name, class_labels(v, name)) for name, v in columns.items() if v is not None]
    if labels is not None:
        seen.append(("labels", supplied.distinct_labels(labels)))
    lists_classes = classes is not None
    if classes is None:
        classes = supplied.named_columns(probabilities, seen)
    n_scored = None
    if p is not None:
        n_scored = 2 if p.ndim == 2 else p.shape[2]
    classes = supplied.resolve_classes(classes, seen, n_scored)
    encoded = {name: encode(column, classes) for name, column in seen}

    rule = given_rule(classes, positive, threshold, top)
    predictions = _decided(classes, rule, labels, p, reference_probabilities, encoded)
    scores = () if p is None else (predictions.scores(each).T for each in predictions.probabilities)
    messages = predictions.warnings(predictions.y, scores)
    if labels is not None and y is not None and not set(encoded["labels"]) <= set(encoded["y"]):
        if not lists_classes:
            voted = predictions.labels.ravel()
            cautions.require_same_spelling(encoded["y"], voted, classes, "labels")
        messages += cautions.about_unmatched(encoded["y"], encoded["labels"], classes, "labels")

    run = AuditRun(
        resampling=None, n_resamples=n_members, n_test=n_rows, grouped=groups is not None
    )
    test_rows = EvaluationRows(classes, predictions.y, attributes, units, index)
    return Audit._of(predictions, test_rows, run, cautions.announce(messages))


def _decided(
    classes: np.ndarray,
    rule: Rule,
    labels: np.ndarray | None,
    p: Any,
    reference_p: Any,
    encoded: dict[str, np.ndarray],
) -> Predictions:
    """Gather the predictions. The rule gives any labels that are missing, and checks the rest."""
    if p is None and (not isinstance(rule, Likeliest) or reference_p is not None):
        raise ValueError("threshold, top and reference_probabilities need probabilities too.")
    if reference_p is not None:
        reference_p = supplied.one_member(reference_p, "reference_probabilities", p)
    if p is not None and p.ndim == 3 and len(classes) == 2:  # only the positive class is kept
        p = p[..., rule.positive]
        if reference_p is not None:
            reference_p = reference_p[..., rule.positive]

    if labels is None:
        votes = [rule.decide(by_class(member, len(classes), rule.positive)) for member in p]
    else:
        votes = [encode(member, classes) for member in labels]
    predictions = Predictions(
        classes=classes,
        rule=rule,
        labels=np.array(votes),
        probabilities=p,
        y=encoded.get("y"),
        reference=encoded.get("reference"),
        reference_probabilities=reference_p,
    )
    if labels is not None and predictions.overruled():
        if not isinstance(rule, Likeliest):
            raise ValueError(
                f"Some of the labels are not what this rule gives. {rule.in_words(classes)} Leave "
                "out labels, or the rule."
            )
        # The members follow a rule that is not known, so the reference's labels cannot be derived.
        return replace(predictions, by_vote=True)
    if reference_p is not None and predictions.reference is None:
        return replace(predictions, reference=rule.decide(predictions.scores(reference_p)))
    return predictions
