"""Checks on counts, numbers and seeds. Each error names the parameter and shows its value."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from stability.kinds import Seed


def check_count(name: str, value: object, minimum: int = 1) -> int:
    """Return a whole number."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number, at least {minimum}; got {value!r}.")
    return int(value)


def check_number(name: str, value: Any, *, zero: bool = True, below: float = math.inf) -> float:
    """Return a number between zero and ``below``."""
    if _is_number(value) and (0 < value < below or (zero and value == 0)):
        return float(value)
    lower = "at least" if zero else "above"
    upper = f"below {below:g}" if below < math.inf else "finite"
    raise ValueError(f"{name} must be a number {lower} 0 and {upper}; got {value!r}.")


def check_share(name: str, value: Any) -> float:
    """Return a share of the rows."""
    if _is_number(value) and 0 < value <= 1:
        return float(value)
    raise ValueError(f"{name} must be above 0 and at most 1; got {value!r}.")


def seed_from(random_state: Seed) -> int:
    """Return one integer that repeats the run. None draws on NumPy's global generator."""
    if isinstance(random_state, Real | str):
        return check_count("random_state", random_state, 0)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31 - 1))


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def check_passes(n_passes: object, weight: object, weight_name: str) -> tuple[int, float]:
    """Check the number of passes and the consistency penalty's weight, together."""
    count, number = check_count("n_passes", n_passes), check_number(weight_name, weight)
    if number > 0 and count == 1:
        raise ValueError(
            f"{weight_name}={weight!r} needs n_passes of at least 2, because the penalty "
            "compares passes with each other; got n_passes=1."
        )
    return count, number
