"""Rung 5 of the ladder: pull a new model toward a deployed one, by distillation."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from stability.asking import anchors
from stability.asking.rules import Likeliest
from stability.checks.labels import positive_class
from stability.checks.misreadings import CLEARLY, lead_over_chance
from stability.checks.tables import foreign_frame
from stability.kinds import Deployed
from stability.models.panel import Model

N_SYNTHETIC, SWAPPED_SHARE = 4000, 0.2
#: Directions of the features with less variance than this are barely moved.
MIN_VARIANCE = 1e-6
#: The price of a change in the logits' mean square. It keeps the optimum finite.
PENALTY = 1e-4
MAX_STEPS = 60
#: An anchor is suspect if it is no better than a constant, and trails the model by this much.
FAR_WORSE = 0.1


def transfer_rows(X: Any, rng: np.random.Generator) -> Any:
    """Return the rows, then copies of them with some cells taken from another row.

    A deployed model may have memorised its training rows, so they alone say little about it.
    Cells are copied whole, which keeps the columns' types.
    """
    n_rows, n_columns = X.shape
    first = np.resize(rng.permutation(n_rows), N_SYNTHETIC)
    second = rng.integers(n_rows, size=N_SYNTHETIC)
    mixed = np.where(rng.random((n_columns, N_SYNTHETIC)) < SWAPPED_SHARE, second, first)
    sources = np.hstack([np.tile(np.arange(n_rows), (n_columns, 1)), mixed])
    if (frame := foreign_frame(X)) is not None:
        columns = [frame[name][rows] for name, rows in zip(frame.columns, sources, strict=True)]
        return columns[0].to_frame().with_columns(*columns[1:]).to_native()
    if not isinstance(X, pd.DataFrame):
        return np.take_along_axis(X, sources.T, axis=0)
    cells = [X.iloc[rows, k].reset_index(drop=True) for k, rows in enumerate(sources)]
    return pd.concat(cells, axis=1).set_axis(X.columns, axis=1)


def opinions(anchor: Deployed, rows: Any, y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the anchor's scores of these classes. ``y`` has the first rows' true positions."""
    rule = Likeliest(positive_class(classes, None))
    scores = anchors.opinion_of(anchor, rows, np.arange(len(rows)), y, classes, rule).scores
    if scores.sum(axis=1).mean() < 0.5:
        raise ValueError(f"Most of the anchor's labels are not classes of y, {classes.tolist()}.")
    return scores


def check_anchor(
    anchor: np.ndarray, own_logits: np.ndarray, y: np.ndarray, classes: np.ndarray
) -> None:
    """Refuse a misread anchor, and warn of a weak one. Its first opinions are the rows of y."""
    theirs = np.mean(anchor[: len(y)].argmax(axis=1) == y)
    ours = np.mean(own_logits.argmax(axis=1) == y)
    if theirs <= np.bincount(y).max() / len(y) and theirs < ours - FAR_WORSE:
        finding = (
            f"The anchor gets {theirs:.0%} of the training rows right, no more than a constant "
            "would. Does it expect other columns, scaling or labels?"
        )
        # A weak model or a low threshold can explain poor accuracy, but not a reversed ranking.
        if lead_over_chance(anchor[: len(y)], y) < -CLEARLY:
            raise ValueError(f"{finding} It is clearly worse than chance, so it has been misread.")
        warnings.warn(finding, stacklevel=3)
    elif (unknown := ~anchor.any(axis=0)).any():
        warnings.warn(
            f"The anchor never predicts {classes[unknown].tolist()}, so anchoring makes such "
            "predictions rarer. Lower anchor_weight to learn a new class.",
            stacklevel=3,
        )


def distil(model: Model, X: np.ndarray, anchor: np.ndarray, weight: float) -> Model:
    """Move a model's last layer to fit a mixture of its own probabilities and the anchor's."""
    features = model.features(X)
    start = model.logits(X)
    # What the anchor gives to classes that are gone falls back to the model.
    own_share = 1 - weight * anchor.sum(axis=1, keepdims=True)
    targets = weight * anchor + own_share * softmax(start, axis=1)
    centre = features.mean(axis=0)
    features -= centre
    variances, axes = np.linalg.eigh(features.T @ features / len(X))
    whiten = axes / np.sqrt(variances.clip(0) + MIN_VARIANCE)
    design = np.column_stack([features @ whiten, np.ones(len(X))])

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        change = flat.reshape(targets.shape[1], -1)
        log_p = log_softmax(start.T + change @ design.T, axis=0)
        loss = -(targets.T * log_p).sum() / len(X) + PENALTY * (flat @ flat) / 2
        return loss, ((np.exp(log_p) - targets.T) @ design / len(X) + PENALTY * change).ravel()

    unmoved = np.zeros(targets.shape[1] * design.shape[1])
    found = minimize(
        objective, unmoved, jac=True, method="L-BFGS-B", options={"maxiter": MAX_STEPS}
    )
    change = found.x.reshape(targets.shape[1], -1).T
    coef = whiten @ change[:-1]
    return model._replace(
        coef=model.coef + coef, intercept=model.intercept + change[-1] - centre @ coef
    )
