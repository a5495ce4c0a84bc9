"""From an audit's predictions to its tables."""

from copy import copy

import numpy as np
import pandas as pd

from stability.fitting.problem import EvaluationRows
from stability.inference.audit.curves import instability_curves
from stability.inference.audit.metrics import METRICS
from stability.inference.audit.predictions import Predictions
from stability.inference.audit.review import review_bands
from stability.inference.estimates import estimate
from stability.inference.row_sums import RowSums


def audit_tables(predictions: Predictions, test_rows: EvaluationRows) -> dict[str, pd.DataFrame]:
    """Return the tables that `Audit` describes, and the points of its plots, by their names."""
    correct = None
    if predictions.y is not None:
        correct = predictions.ensemble == predictions.y
    estimates = estimate(
        predictions.source,
        METRICS.values(),
        units=test_rows.units,
        attributes=test_rows.attributes,
        correct=correct,
        ranking=predictions.ranking,
    )
    by_row = _with_labels_and_scores(estimates.by_row, predictions, test_rows.index)
    others = {
        "by_row": by_row,
        "review": review_bands(predictions),
        "_curves": _curves(predictions),
    }
    return estimates._asdict() | others


def row_table(predictions: Predictions, index: pd.Index | None) -> pd.DataFrame:
    """Return an audit's ``by_row`` alone: each row's labels, metrics and scores."""
    units = np.arange(predictions.labels.shape[1])
    sums = RowSums(predictions.source, METRICS.values(), cells=np.zeros_like(units), units=units)
    return _with_labels_and_scores(sums.by_row(), predictions, index)


def _with_labels_and_scores(
    metrics: dict[str, np.ndarray], predictions: Predictions, index: pd.Index | None
) -> pd.DataFrame:
    positions = {
        "y": predictions.y,
        "reference": predictions.reference,
        "ensemble": predictions.ensemble,
    }
    labels = {name: predictions.classes[at] for name, at in positions.items() if at is not None}
    return pd.DataFrame(labels | metrics | predictions.score_columns(), index=copy(index))


def _curves(predictions: Predictions) -> pd.DataFrame:
    positive = predictions.rule.positive
    if predictions.probabilities is None or positive is None:
        return pd.DataFrame()
    reference = None
    if predictions.reference_probabilities is not None:
        reference = predictions.risks(predictions.reference_probabilities)[positive]
    is_positive = None if predictions.y is None else predictions.y == positive
    members = predictions.risks(predictions.probabilities)[positive]
    return instability_curves(members, reference, is_positive)
