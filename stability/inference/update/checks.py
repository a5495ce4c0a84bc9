"""An update against limits: one row for each check, and how many rows would settle a doubt."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stability.checks.arguments import check_number
from stability.checks.privacy import are_enough
from stability.inference.intervals import angle
from stability.inference.update import harms
from stability.inference.update.metrics import METRICS, NEEDS

#: A value that equals its limit must pass, however each was rounded.
EQUALITY_SLACK = 1e-12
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


def check_limit(
    overall: pd.DataFrame,
    by_group: pd.DataFrame,
    limit: Limit,
    *,
    n_rows: int,
    min_rows: int,
) -> pd.DataFrame:
    """Return the harm on all rows or in each group, and whether its estimate ``is_over``."""
    if limit.metric not in overall.index:
        had = ["y"] if "accuracy_change" in overall.index else []
        needs = METRICS[limit.metric].needs
        lacking = " and ".join(NEEDS[name] for name in needs if name not in had)
        raise ValueError(f"A limit on {limit.metric} cannot be checked without {lacking}.")
    everyone = harms.everyone(overall, limit.metric, n_rows)
    most = limit.allowed + EQUALITY_SLACK
    if not limit.on_groups:
        harm = everyone
        is_over = ~(harm["value"] <= most)
    elif by_group.empty:
        raise ValueError("A limit on groups cannot be checked without sensitive features.")
    else:
        harm = harms.of_groups(by_group, limit.metric)
        is_over = _groups_over(harm, most, usual=everyone["value"].item(), min_rows=min_rows)
    return harm.assign(limit=limit.name, allowed=limit.allowed, guard=False, is_over=is_over)


def _groups_over(harm: pd.DataFrame, most: float, usual: float, min_rows: int) -> pd.Series:
    """Judge each group by its estimate, without blaming it for the luck of being one of many.

    Among many groups, some estimates are over any limit by chance. So if all rows together are
    within the limit, a group that is over it fails only if it is also clearly worse than they are.
    """
    is_no_fluke = (harm["at_least"] > usual) | (usual > most)
    is_over = (harm["value"] > most) & is_no_fluke
    return is_over.where(harm["n"] >= min_rows, harm["at_least"] > most)


def check_guards(guards: pd.DataFrame, limits: list[Limit], class_loss: float) -> pd.DataFrame:
    """Check each guard that no limit on all rows replaces. A class needs some recall to lose."""
    replaced = [limit.metric for limit in limits if not limit.on_groups]
    harm = guards[~guards["limit"].isin(replaced) & (guards["old_recall"] != 0)]
    harm = harm.assign(allowed=harm["allowed"].fillna(class_loss * harm["old_recall"]), guard=True)
    is_over = (harm["value"] > harm["allowed"] + EQUALITY_SLACK) & harm["is_real"]
    return harm.assign(is_over=is_over)


def judge(harm: pd.DataFrame, strict: bool) -> pd.DataFrame:
    """Pass each check by its estimate, or under ``strict`` by the far end of its interval."""
    most = harm["allowed"] + EQUALITY_SLACK
    is_within = harm["high"] <= most
    table = harm.assign(
        passed=is_within if strict else ~harm["is_over"],
        clear=is_within | (harm["at_least"] > most),
    )
    first = ["limit", "attribute", "group", "n", "allowed", "value", "low", "high", "passed"]
    return table[[*first, "clear", "metric", "guard", "at_least", "people"]]


def in_doubt_of_outcomes(checks: pd.DataFrame, strict: bool) -> pd.DataFrame:
    """Let outcomes that do not speak for all rows fail a check, but never show that it is kept."""
    uses_outcomes = checks["metric"].map(lambda name: METRICS[name].uses_outcomes)
    is_unproven = uses_outcomes & checks["passed"]
    return checks.assign(
        clear=checks["clear"] & ~is_unproven, passed=checks["passed"] & ~(is_unproven & strict)
    )


def worst_first(checks: pd.DataFrame) -> pd.DataFrame:
    """Put clear failures first, then other failures, doubts and passes.

    Among equals, what is surely over its limit comes first, and then the estimate furthest over.
    """
    keys = pd.DataFrame(
        {
            "failed": ~checks["passed"],
            "is_worse": checks["passed"] ^ checks["clear"],
            "sure_excess": (checks["at_least"] - checks["allowed"]).clip(lower=0),
            "has_figures": (checks["attribute"] == "") | are_enough(checks["people"]),
            "excess": checks["value"] / checks["allowed"],
        }
    )
    return checks.loc[keys.sort_values(list(keys), ascending=False).index]


def growth_to_settle(doubts: pd.DataFrame, any_will_do: bool) -> float:
    """Return how many times the rows would clear up some checks, if their estimates held.

    An interval's margin shrinks with the square root of the rows, and must come under the
    estimate's distance from its limit.
    """
    lowest = doubts["metric"].map(lambda name: METRICS[name].lowest)
    facing_end = doubts["at_least"].where(doubts["value"] > doubts["allowed"], doubts["high"])
    centre = angle(doubts["value"], lowest)
    margin = angle(facing_end, lowest) - centre
    distance = angle(doubts["allowed"], lowest) - centre
    growth = ((margin / distance) ** 2).fillna(np.inf)
    return float(growth.min() if any_will_do else growth.max())
