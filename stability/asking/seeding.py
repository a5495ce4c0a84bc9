"""Every source of randomness in a fit: the seeds of a model's parts, and the global generators."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy as shallow_copy
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from stability.asking.parts import comes_from, parts_with_parameters
from stability.kinds import Estimator

SEED_NAMES = ("random_state", "seed", "random_seed")
GRID_NAMES = ("param_grid", "param_distributions")
#: It only sets an attribute, after a check that takes a hundred times as long.
PLAIN_SETTER = BaseEstimator.set_params


def spawn_seeds(count: int, *entropy: int) -> list[int]:
    """Derive seeds from some integers. Asking for more leaves the first ones unchanged."""
    return np.random.SeedSequence(entropy, spawn_key=(1,)).generate_state(count).tolist()


def seed_slots(estimator: Estimator) -> list[tuple[Any, str]]:
    """List each part of a model that takes a seed, with the name of the parameter that holds it."""
    main, further = [], []
    for part, settings in parts_with_parameters(estimator):
        own = [(part, name) for name in settings if name in SEED_NAMES]
        main += own
        if not own and comes_from(part, "catboost"):  # it lists only the parameters that were set
            further.append((part, "random_seed"))
        further += [
            (part, name)
            for name, value in settings.items()
            if name not in SEED_NAMES and _names_a_seed(name) and _is_whole(value)
        ]
        further += [(part, name) for name in GRID_NAMES if _seeds_in(settings.get(name))]
    return main + further


def seeded_clone(estimator: Estimator, seed: int) -> Any:
    """Return an unfitted copy with every seed set, nested ones included.

    The first takes ``seed`` itself, and any others take distinct seeds derived from it.
    """
    copy = shallow_copy(estimator) if _is_plain(estimator) else clone(estimator)
    slots = seed_slots(copy)
    seeds = [seed, *spawn_seeds(len(slots) - 1, seed)] if len(slots) > 1 else [seed]
    for (part, name), value in zip(slots, seeds, strict=False):
        if name in GRID_NAMES:
            _reseed_grids(getattr(part, name), value)
        elif name not in SEED_NAMES and comes_from(part, "lightgbm"):
            part.set_params(**{name: None})  # it then derives this one from its main seed
        elif getattr(type(part), "set_params", PLAIN_SETTER) is PLAIN_SETTER:
            setattr(part, name, value)
        else:
            part.set_params(**{name: value})
    return copy


def _is_plain(estimator: object) -> bool:
    """Say whether a shallow copy is a clone, which takes a twentieth as long as a tree's fit."""
    return type(estimator).__module__.startswith("sklearn.") and all(
        isinstance(value, str | float | int | None) and not name.endswith("_")
        for name, value in vars(estimator).items()
    )


def seed_global_generators(seed: int) -> None:
    """Seed the generators of NumPy, ``random`` and torch, for a model that draws on them."""
    seed = (seed + 2**31) % 2**32  # not the stream that the model's own seed gives
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
    if torch := _torch_generator():
        torch.manual_seed(seed)


@contextmanager
def global_generators(seed: int) -> Iterator[None]:
    """Seed those generators, and afterwards put them back as they were."""
    numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
    torch = _torch_generator()
    torch_state = torch and torch.get_state()
    seed_global_generators(seed)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)
        if torch:
            torch.set_state(torch_state)


def _torch_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _names_a_seed(name: str) -> bool:
    return name == "seed" or name.endswith(("_seed", "random_state"))


def _seeds_in(grids: Any) -> list[tuple[dict[str, Any], str]]:
    """List the entries of a search's grids that would overwrite a seed."""
    listed = [grids] if isinstance(grids, dict) else grids or ()
    return [(g, k) for g in listed for k in g if _names_a_seed(k) and hasattr(g[k], "__len__")]


def _reseed_grids(grids: Any, seed: int) -> None:
    """Drop a grid's one seed. A search that tries several gets as many new ones."""
    for grid, name in _seeds_in(grids):
        if (count := len(grid.pop(name))) > 1:
            grid[name] = [value % 2**31 for value in spawn_seeds(count, seed)]
