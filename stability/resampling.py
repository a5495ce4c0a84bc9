"""Plans: which rows and which seed each fit gets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split

TEST_SHARE, VALIDATION_SHARE = 0.3, 0.2
SEED_NAMES = ("random_state", "seed", "random_seed")


@dataclass(frozen=True, eq=False)
class Fit:
    """One fit's row positions and seed. ``validation`` rows reach the estimator as ``X_val``."""

    train: np.ndarray
    test: np.ndarray
    seed: int
    validation: np.ndarray | None = None


def spawn_seeds(count: int, *entropy: int) -> list[int]:
    """Derive seeds from some integers. Asking for more leaves the first ones unchanged."""
    return np.random.SeedSequence(entropy, spawn_key=(1,)).generate_state(count).tolist()


def parts_of(thing: Any) -> Iterator[Any]:
    """Yield the estimators and splitters that a refit makes anew, a search's grid included."""
    if isinstance(thing, FrozenEstimator):
        return
    if isinstance(thing, dict | list | tuple):
        for item in thing.values() if isinstance(thing, dict) else thing:
            yield from parts_of(item)
    elif hasattr(thing, "get_params") and not isinstance(thing, type):
        fixed = getattr(thing, "_never_refitted", ())
        yield from parts_of([v for k, v in thing.get_params(deep=False).items() if k not in fixed])
        yield thing
    elif hasattr(thing, "get_n_splits"):
        yield thing


def seed_slots(estimator: Any) -> list[tuple[Any, str]]:
    """List each part of a model that takes a seed, with the name of that parameter."""
    return [
        (part, name)
        for part in parts_of(estimator)
        for name in (part.get_params(deep=False) if hasattr(part, "get_params") else vars(part))
        if name in SEED_NAMES
    ]


def seeded_clone(estimator: Any, seed: int) -> Any:
    """Return an unfitted copy with every ``random_state`` set, nested ones included.

    The first takes ``seed`` itself, and any others take distinct seeds derived from it.
    """
    copy = clone(estimator)
    slots = seed_slots(copy)
    seeds = [seed, *spawn_seeds(len(slots) - 1, seed)] if len(slots) > 1 else [seed]
    for (part, name), value in zip(slots, seeds, strict=False):
        if hasattr(part, "set_params"):
            part.set_params(**{name: value})
        else:
            setattr(part, name, value)
    return copy


def crossed_fits(
    halves: tuple[np.ndarray, np.ndarray], test: np.ndarray, trial: int, seed: int, validate: bool
) -> list[Fit]:
    """Plan one trial's three fits: A (half 1, seed a), B (half 2, seed b), C (half 1, seed b).

    So A and B differ in sample and seed, A and C in seed alone, and C and B in sample alone.
    """
    first, second = (
        train_test_split(half, test_size=VALIDATION_SHARE, random_state=trial)
        if validate
        else (half, None)
        for half in halves
    )
    a, b = spawn_seeds(2, seed, trial)
    return [
        Fit(train, test, fit_seed, validation)
        for (train, validation), fit_seed in [(first, a), (second, b), (first, b)]
    ]


def paired_trials(n_rows: int, n_trials: int, *, seed: int = 0, validate: bool = True) -> list[Fit]:
    """Plan fits A, B and C for each trial in turn, on a test set and two disjoint halves.

    The splits depend on the trial's number alone, as the original study's do. ``seed`` moves the
    models' seeds.
    """
    plan = []
    for trial in range(n_trials):
        rest, test = train_test_split(np.arange(n_rows), test_size=TEST_SHARE, random_state=trial)
        first, second = train_test_split(rest, test_size=0.5, random_state=2 * trial)
        plan += crossed_fits((first, second), test, trial, seed, validate)
    return plan
