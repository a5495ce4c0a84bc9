"""The limits that a user gives to a gate."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from stability.checks.arguments import check_number
from stability.inference.update.metrics import METRICS

#: The limits that have a keyword and a flag of their own, and their metrics.
SHORT_NAMES = {
    "flips": "flip_rate",
    "negative_flips": "negative_flip_rate",
    "accuracy_loss": "accuracy_change",
}


class Limit(NamedTuple):
    """How much worse one metric may get, on all rows or in each group."""

    #: What the table of checks calls it.
    name: str
    metric: str
    allowed: float
    on_groups: bool = False


def given_limits(short: dict[str, Any], by_metric: Any, *, on_groups: bool) -> list[Limit]:
    """Check the limits that came by their short names, and those that came by metric."""
    prefix = "max_group" if on_groups else "max"
    found = [
        Limit(name, SHORT_NAMES[name], check_number(f"{prefix}_{name}", most, below=1), on_groups)
        for name, most in short.items()
        if most is not None
    ]
    if not isinstance(by_metric, Mapping | None):
        raise TypeError(f"Limits must be a dict from metrics to fractions; got {by_metric!r}.")
    for metric, most in (by_metric or {}).items():
        require_limitable(metric)
        allowed = check_number(f"The limit on {metric}", most, below=1)
        found.append(Limit(metric, metric, allowed, on_groups))
    return found


def require_limitable(metric: str) -> None:
    """Refuse a name that is not that of a metric which can get worse."""
    names = [name for name, declared in METRICS.items() if declared.worse]
    if metric not in names:
        raise ValueError(f"{metric!r} cannot be given a limit. These can: {', '.join(names)}.")
