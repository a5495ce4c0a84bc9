"""Audit predictions that were made somewhere else."""

from dataclasses import replace
from typing import Any

import numpy as np

from stability.asking.rules import Likeliest, given_rule
from stability.checks import cautions, supplied
from stability.checks.alignment import shared_index, unit_codes
from stability.checks.attributes import attribute_table
from stability.checks.labels import class_labels, encode
from stability.fitting.problem import EvaluationRows
from stability.inference.audit.predictions import Predictions, by_class
from stability.inference.decisions import about_top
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
    described = supplied.row_indexes(labels, "labels")
    described |= supplied.row_indexes(probabilities, "probabilities")
    described |= {"y": y, "reference": reference, "groups": groups}
    described["reference_probabilities"] = reference_probabilities
    labels = None if labels is None else supplied.stack_members(labels, "labels", (2,))
    p: Any = None if probabilities is None else supplied.check_probabilities(probabilities)
    shapes = [array.shape[:2] for array in (labels, p) if array is not None]
    if len(set(shapes)) > 1:
        raise ValueError(f"labels and probabilities differ in members × rows: {shapes}.")
    n_members, n_rows = shapes[0]
    each = "each member (predictions are members × rows)"
    index = shared_index(n_rows, each, sensitive_features=sensitive_features, **described)
    attributes, units = attribute_table(sensitive_features), unit_codes(groups, n_rows)

    columns = {"y": y, "reference": reference}
    seen = [(name, class_labels(v, name)) for name, v in columns.items() if v is not None]
    if labels is not None:
        seen.append(("labels", supplied.distinct_labels(labels)))
    if classes is None:
        classes = supplied.named_columns(probabilities, seen)
    classes = supplied.resolve_classes(classes, seen, p)
    known = {name: encode(column, classes) for name, column in seen}

    rule, shipped = given_rule(classes, positive, threshold, top), None
    if p is None and (not isinstance(rule, Likeliest) or reference_probabilities is not None):
        raise ValueError("threshold, top and reference_probabilities need probabilities too.")
    if reference_probabilities is not None:
        shipped = supplied.one_member(reference_probabilities, "reference_probabilities", p)
    if p is not None and p.ndim == 3 and len(classes) == 2:
        p, shipped = (None if each is None else each[..., rule.positive] for each in (p, shipped))

    def scores(member: np.ndarray) -> np.ndarray:
        return by_class(member, len(classes), rule.positive)

    if labels is None:
        votes = np.array([rule.decide(scores(member)) for member in p])
    else:
        votes = np.array([encode(member, classes) for member in labels])
    truth, theirs = known.get("y"), known.get("reference")
    predictions = Predictions(classes, rule, votes, p, truth, theirs, shipped).following_own_rule()
    if labels is not None and not isinstance(rule, Likeliest) and predictions.overruled():
        raise ValueError(
            f"Some of the labels are not what this rule gives. {rule.in_words(classes)} Leave out "
            "labels, or the rule."
        )
    if shipped is not None and theirs is None and not predictions.by_vote:
        predictions = replace(predictions, reference=rule.decide(scores(shipped)))

    messages = cautions.about_collapse(votes, classes, truth if top is None else None)
    messages += predictions.about_ties(supplied=True)
    if top is not None:
        messages += about_top(rule, (scores(member).T for member in p))
    if labels is not None and y is not None and not set(known["labels"]) <= set(known["y"]):
        messages += cautions.about_unmatched(known["y"], known["labels"], classes, "labels")
    run = AuditRun(None, n_members, n_rows, groups is not None)
    test_rows = EvaluationRows(classes, truth, attributes, units, index)
    return Audit._of(predictions, test_rows, run, cautions.announce(messages))
