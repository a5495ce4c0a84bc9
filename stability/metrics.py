"""Pure functions on predictions.

``labels`` is always an array of members × rows: each member is one trained model, and all were
tested on the same rows. Labels may be of any type, from any number of classes. Rates are fractions.
Only the names in ``__all__`` are public.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

__all__ = ["accuracy", "balanced_accuracy", "disagreement", "kappa"]


def disagreement(labels: ArrayLike) -> float:
    """Compute the share of rows on which two members differ, averaged over all pairs.

    Read more in :doc:`the chapter on disagreement </variance>`.

    Parameters
    ----------
    labels : array-like of shape (n_members, n_rows)
        The predictions of at least two members.

    Returns
    -------
    float
        Disagreement, also called churn. Agreement is one minus this.

    See Also
    --------
    kappa : Allows for agreement by chance.

    Examples
    --------
    >>> disagreement([["yes", "no", "no", "no"], ["yes", "yes", "no", "no"]])
    0.25
    """
    votes = vote_counts(_as_labels(labels, min_members=2))
    return float(row_disagreement(votes).mean())


def kappa(labels: ArrayLike) -> float:
    """Compute agreement beyond what the members' label frequencies give by chance.

    For two members this is Cohen's κ. For more, the observed and the chance disagreement are
    each averaged over pairs before they are compared.

    Read more in :doc:`the chapter on false agreement </flattening>`.

    Parameters
    ----------
    labels : array-like of shape (n_members, n_rows)
        The predictions of at least two members.

    Returns
    -------
    float
        1 for full agreement and 0 for chance; NaN if every prediction is the same label.

    See Also
    --------
    disagreement : The rate that it is made from.

    Examples
    --------
    >>> kappa([[1, 0, 0, 0], [1, 1, 0, 0]])
    0.5
    """
    array = _as_labels(labels, min_members=2)
    counts = vote_counts(array.T)  # members × classes
    by_chance = chance_disagreement(counts, counts.sum(axis=0) - counts).mean()
    return float(beyond_chance(disagreement(array), by_chance))


def accuracy(labels: ArrayLike, y: ArrayLike) -> float:
    """Compute the mean accuracy of the members, each on its own.

    Read more in :doc:`the audit's metrics </auditing>`.

    Parameters
    ----------
    labels : array-like of shape (n_members, n_rows)
        The members' predictions.
    y : array-like of shape (n_rows,)
        The true labels.

    Returns
    -------
    float
        The share of all predictions that are right.

    See Also
    --------
    balanced_accuracy : Counts every class equally.

    Examples
    --------
    >>> accuracy([[1, 0, 0, 0], [1, 1, 0, 0]], y=[1, 0, 0, 0])
    0.875
    """
    return float(_share_right(labels, y).mean())


def balanced_accuracy(labels: ArrayLike, y: ArrayLike) -> float:
    """Compute the members' mean recall, with every class in ``y`` counted equally.

    Read more in :doc:`the audit's metrics </auditing>`.

    Parameters
    ----------
    labels : array-like of shape (n_members, n_rows)
        The members' predictions.
    y : array-like of shape (n_rows,)
        The true labels.

    Returns
    -------
    float
        1/K for a model that always predicts one of K classes, however common that class is.

    See Also
    --------
    accuracy : Counts every row equally.

    Examples
    --------
    >>> balanced_accuracy([[0, 0, 0, 0]], y=[1, 0, 0, 0])
    0.5
    """
    right = _share_right(labels, y)
    _, classes = np.unique(np.asarray(y), return_inverse=True)
    return float((np.bincount(classes, weights=right) / np.bincount(classes)).mean())


def vote_counts(labels: np.ndarray) -> np.ndarray:
    """Count each row's votes, as rows × the classes that occur."""
    return np.stack([(labels == label).sum(axis=0) for label in np.unique(labels)], axis=-1)


def row_disagreement(votes: np.ndarray) -> np.ndarray:
    """Turn vote counts, with classes last, into the share of pairs that differ on each row."""
    n_members = votes.sum(axis=-1)
    return (n_members**2 - (votes**2).sum(axis=-1)) / (n_members * (n_members - 1))


def chance_disagreement(
    first: np.ndarray, second: np.ndarray, n_pairs: np.ndarray | None = None
) -> np.ndarray:
    """Turn two counts of labels, with classes last, into the chance that one from each differ.

    ``n_pairs`` is the number of ways to take one from each. By default the counts give it.
    """
    if n_pairs is None:
        n_pairs = first.sum(axis=-1) * second.sum(axis=-1)
    return 1 - (first * second).sum(axis=-1) / n_pairs


def beyond_chance(disagreement: np.ndarray | float, by_chance: np.ndarray | float) -> np.ndarray:
    """Return κ, the share of chance disagreement that is avoided; NaN if there is none to avoid."""
    possible = np.real(by_chance) > 1e-12  # an audit passes complex numbers, to find the slope
    return 1 - disagreement / np.where(possible, by_chance, np.nan)


def _as_labels(labels: ArrayLike, min_members: int) -> np.ndarray:
    array = np.asarray(labels)
    if array.ndim != 2 or len(array) < min_members or array.shape[1] == 0:
        raise ValueError(
            f"labels must be members × rows, with at least {min_members} member(s) and one row; "
            f"got shape {array.shape}."
        )
    _require_labels(array, "labels")
    return array


def _require_labels(array: np.ndarray, name: str) -> None:
    if pd.isna(array).any():
        raise ValueError(f"{name} has missing values.")
    if array.dtype.kind == "f" and (array != np.floor(array)).any():
        raise ValueError(f"{name} has fractions. Pass class labels, not probabilities.")


def _share_right(labels: ArrayLike, y: ArrayLike) -> np.ndarray:
    array = _as_labels(labels, min_members=1)
    truth = np.asarray(y)
    if truth.shape != array.shape[1:]:
        raise ValueError(f"y must have shape {array.shape[1:]}, like a member; got {truth.shape}.")
    _require_labels(truth, "y")
    predicted = array.item(0)
    true = truth.item(0)
    if isinstance(predicted, str) != isinstance(true, str):
        raise ValueError(f"labels and y mix text and numbers, such as {predicted!r} and {true!r}.")
    return (array == truth).mean(axis=0)
