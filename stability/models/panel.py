"""`StableClassifier`'s recipe: average a panel of shrunken discriminants into one linear model."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from stability.models import basis, discriminants

#: The factors by which the averaged scores may be rescaled.
SCALES = 2 ** np.arange(-3, 3.1, 0.5)
#: Added to a Brier score before its logarithm, so that near-perfect scores count as equal.
BRIER_FLOOR = 1e-3
#: So many rows' features fit in a processor's cache.
BLOCK_ROWS = 512
#: A prediction multiplies columns by centres, so a wide table gets fewer centres.
MAX_PRODUCTS, MIN_CENTRES = 6144, 48


class Recipe(NamedTuple):
    """The recipe's constants, chosen on the development tables. The ladder varies them."""

    #: Where columns are bounded, in mean absolute deviations from the median.
    reach: float = 3.0
    weigh_columns: bool = True
    n_centres: int = 128
    #: The broad kernel's width, in mean squared distances between rows.
    width: float = 4.0
    strengths: tuple[float, ...] = (1 / 16, 1 / 4, 1, 4, 16, 64)
    #: A member's weight falls as its Brier score to this power...
    sharpness: float = 5.0
    #: ...after the score's logarithm is charged this much per degree of freedom per row.
    charge: float = 3.0
    #: The same power for the choice of a scale; zero leaves the scores as they are.
    scale_sharpness: float = 30.0


class Model(NamedTuple):
    """Logits that are linear in the columns, the broad bumps and the narrow bumps."""

    columns: basis.Columns
    bumps: basis.Bumps
    #: Features × classes, with the three kinds of feature in that order.
    coef: np.ndarray
    intercept: np.ndarray

    def features(self, X: np.ndarray) -> np.ndarray:
        """Return all that the logits are linear in."""
        Z = self.columns.transform(X)
        broad = self.bumps.broad(Z)
        return np.hstack([Z, broad, basis.narrowed(broad.copy())])

    def logits(self, X: np.ndarray) -> np.ndarray:
        """Return ``features(X) @ coef + intercept``, a block of rows at a time."""
        first, second = X.shape[1], X.shape[1] + self.bumps.directions.shape[1]
        logits = np.empty((len(X), len(self.intercept)))
        for start in range(0, len(X), BLOCK_ROWS):
            Z = self.columns.transform(X[start : start + BLOCK_ROWS])
            bumps = self.bumps.broad(Z)
            block = Z @ self.coef[:first] + bumps @ self.coef[first:second]
            logits[start : start + BLOCK_ROWS] = block + basis.narrowed(bumps) @ self.coef[second:]
        return logits + self.intercept


def fit(X: np.ndarray, y: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> Model:
    """Fit the panel, and merge it. ``y`` holds class indices; the seed only picks the centres."""
    columns = basis.Columns.fit(X, recipe.reach)
    if recipe.weigh_columns:
        columns = columns._replace(scale=columns.scale * basis.relevance(columns.transform(X), y))
    Z = columns.transform(X)
    n_centres = min(recipe.n_centres, max(MAX_PRODUCTS // X.shape[1], MIN_CENTRES))
    centres = np.sort(rng.permutation(len(y))[:n_centres])
    bumps = basis.Bumps.around(Z[centres], recipe.width * (2 * Z.var(axis=0).sum() or 1))

    panels = [list(discriminants.path(Z, y, recipe.strengths))]
    broad = bumps.broad(Z)
    for kernel in (broad, basis.narrowed(broad.copy())) if len(centres) else ():
        whiten = basis.whitener(kernel[centres])
        members = discriminants.path(kernel @ whiten, y, recipe.strengths)
        panels.append([member._replace(coef=whiten @ member.coef) for member in members])

    everyone = [member for panel in panels for member in panel]
    held_out = np.array([member.held_out for member in everyone])
    freedom = np.array([member.degrees_of_freedom for member in everyone]) / len(y)
    weights = softmax(-recipe.sharpness * (_log_brier(held_out, y) + recipe.charge * freedom))
    scaled = SCALES[:, None, None] * np.tensordot(weights, held_out, 1)
    weights *= np.exp(softmax(-recipe.scale_sharpness * _log_brier(scaled, y)) @ np.log(SCALES))

    by_panel = zip(weights.reshape(len(panels), -1), panels, strict=True)
    coef = np.vstack([np.tensordot(w, [m.coef for m in panel], 1) for w, panel in by_panel])
    intercept = weights @ [member.intercept for member in everyone] + np.log(np.bincount(y))
    return Model(columns, bumps, coef, intercept)


def _log_brier(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Score candidates × rows × classes, once the classes' shares are added."""
    # Classes go before rows, because NumPy is slow along a short last axis.
    logits = np.ascontiguousarray(scores.swapaxes(1, 2)) + np.log(np.bincount(y))[:, None]
    errors = softmax(logits, axis=1)
    errors[:, y, np.arange(len(y))] -= 1
    return np.log((errors**2).sum(axis=(1, 2)) / len(y) + BRIER_FLOOR)
