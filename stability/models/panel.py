"""`StableClassifier`'s recipe: average a panel of shrunken discriminants into one linear model."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from stability.models import basis, discriminants
from stability.models.discriminants import Discriminant

#: The factors by which the averaged scores may be rescaled.
SCALES = 2 ** np.arange(-3, 3.1, 0.5)
#: Added to a Brier score before its logarithm, so that near-perfect scores count as equal.
BRIER_FLOOR = 1e-3
#: So many rows' features fit in a processor's cache.
BLOCK_ROWS = 512
#: A prediction multiplies columns by centres, so a wide table gets fewer centres.
MAX_PRODUCTS = 6144
MIN_CENTRES = 48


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
    """Logits that are linear in the columns, the broad bumps and the narrow bumps.

    Pickles hold these fields by position.
    """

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
        n_columns = X.shape[1]
        n_centres = self.bumps.directions.shape[1]
        column_coef = self.coef[:n_columns]
        broad_coef = self.coef[n_columns : n_columns + n_centres]
        narrow_coef = self.coef[n_columns + n_centres :]
        logits = np.empty((len(X), len(self.intercept)))
        for start in range(0, len(X), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            Z = self.columns.transform(X[rows])
            broad = self.bumps.broad(Z)
            block = Z @ column_coef + broad @ broad_coef
            logits[rows] = block + basis.narrowed(broad) @ narrow_coef  # last: it overwrites broad
        return logits + self.intercept


def fit(X: np.ndarray, y: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> Model:
    """Fit the panel, and merge it. ``y`` holds class indices; the seed only picks the centres."""
    columns = basis.Columns.fit(X, recipe.reach)
    if recipe.weigh_columns:
        relevance = basis.relevance(columns.transform(X), y)
        columns = columns._replace(scale=columns.scale * relevance)
    Z = columns.transform(X)

    n_centres = min(recipe.n_centres, max(MAX_PRODUCTS // X.shape[1], MIN_CENTRES))
    centres = np.sort(rng.permutation(len(y))[:n_centres])
    mean_squared_distance = 2 * Z.var(axis=0).sum() or 1
    bumps = basis.Bumps.around(Z[centres], width=recipe.width * mean_squared_distance)

    # There is a path of discriminants for each kind of feature.
    paths = [list(discriminants.path(Z, y, recipe.strengths))]
    if n_centres:
        broad = bumps.broad(Z)
        narrow = basis.narrowed(broad.copy())
        paths.append(_kernel_path(broad, centres, y, recipe))
        paths.append(_kernel_path(narrow, centres, y, recipe))

    members = [member for path in paths for member in path]
    weights = _weights(members, y, recipe)
    coefs = [
        np.tensordot(path_weights, [member.coef for member in path], axes=1)
        for path, path_weights in zip(paths, weights.reshape(len(paths), -1), strict=True)
    ]
    intercept = weights @ [member.intercept for member in members] + np.log(np.bincount(y))
    return Model(columns, bumps, np.vstack(coefs), intercept)


def _kernel_path(
    kernel: np.ndarray, centres: np.ndarray, y: np.ndarray, recipe: Recipe
) -> list[Discriminant]:
    """Fit a path to a whitened kernel, and give its coefficients for the kernel as it is."""
    whiten = basis.whitener(kernel[centres])
    path = discriminants.path(kernel @ whiten, y, recipe.strengths)
    return [member._replace(coef=whiten @ member.coef) for member in path]


def _weights(members: list[Discriminant], y: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Weigh the members by their held-out scores. The weights add up to the scale, not to one."""
    held_out = np.array([member.held_out for member in members])
    freedom = np.array([member.degrees_of_freedom for member in members]) / len(y)
    losses = _log_brier(held_out, y) + recipe.charge * freedom
    weights = softmax(-recipe.sharpness * losses)

    # The scale is a weighted mean too, since the best one could jump from sample to sample.
    averaged = np.tensordot(weights, held_out, axes=1)
    scale_losses = _log_brier(SCALES[:, None, None] * averaged, y)
    scale_weights = softmax(-recipe.scale_sharpness * scale_losses)
    return weights * np.exp(scale_weights @ np.log(SCALES))


def _log_brier(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Score candidates × rows × classes, once the classes' shares are added."""
    # Classes go before rows, because NumPy is slow along a short last axis.
    logits = np.ascontiguousarray(scores.swapaxes(1, 2)) + np.log(np.bincount(y))[:, None]
    errors = softmax(logits, axis=1)
    errors[:, y, np.arange(len(y))] -= 1  # the probabilities, less the truth
    return np.log((errors**2).sum(axis=(1, 2)) / len(y) + BRIER_FLOOR)
