"""An update against limits: one row for each check, and how many rows would settle a doubt."""

import numpy as np
import pandas as pd

from stability.inference.intervals import angle
from stability.inference.update import harms
from stability.inference.update.limits import Limit
from stability.inference.update.metrics import METRICS

#: A value that equals its limit must pass, however each was rounded.
EQUALITY_SLACK = 1e-12


def check_all(
    overall: pd.DataFrame,
    by_group: pd.DataFrame,
    limits: list[Limit],
    *,
    n_rows: int,
    n_outcomes: int,
    outcomes_are_skewed: bool,
    strict: bool,
    min_rows: int,
) -> pd.DataFrame:
    """Check the user's limits, and then guard each metric that has none on all rows."""
    if not limits:
        raise ValueError("A gate needs at least one limit, such as max_flips=0.05.")
    tables = []
    for limit in limits:
        declared = METRICS[limit.metric]
        if limit.metric not in overall.index:
            lacking = declared.needs
            if "accuracy_change" in overall.index:
                lacking = lacking.removeprefix("true labels and ")
            raise ValueError(f"A limit on {limit.metric} cannot be checked without {lacking}.")
        if not limit.on_groups:
            n = n_outcomes if declared.uses_outcomes else n_rows
            table = _check_everyone(overall, limit, n, strict)
        elif by_group.empty:
            raise ValueError("A limit on groups cannot be checked without sensitive features.")
        else:
            table = _check_groups(overall, by_group, limit, strict, min_rows)
        if outcomes_are_skewed and declared.uses_outcomes:  # they cannot show that a limit is kept
            table["clear"] &= ~table["passed"]
            table["passed"] &= not strict
        tables.append(table)
    limited = {limit.metric for limit in limits if not limit.on_groups}
    for metric, allowed in harms.gross_harms(overall).items():
        if metric not in limited:
            tables.append(_check_guard(overall, Limit(metric, metric, allowed), n_outcomes))
    return pd.concat(tables, ignore_index=True)


def _check_everyone(overall: pd.DataFrame, limit: Limit, n_rows: int, strict: bool) -> pd.DataFrame:
    """Judge by the estimate, or under ``strict`` by the far end of its interval."""
    harm = harms.everyone(overall, limit.metric, n_rows)
    judged = harm["high" if strict else "value"]
    return _table(harm, limit, passed=judged <= limit.allowed + EQUALITY_SLACK)


def _check_groups(
    overall: pd.DataFrame, by_group: pd.DataFrame, limit: Limit, strict: bool, min_rows: int
) -> pd.DataFrame:
    """Judge each group in the same way, but without blaming it for the luck of being one of many.

    Among many groups, some estimates are over any limit by chance. So if all rows together are
    within the limit, a group that is over it fails only if it is also clearly worse than they are.
    """
    harm = harms.of_groups(by_group, limit.metric)
    most = limit.allowed + EQUALITY_SLACK
    if strict:
        return _table(harm, limit, passed=harm["high"] <= most)
    usual = harms.everyone(overall, limit.metric)["value"].item()
    is_no_fluke = (harm["at_least"] > usual) | (usual > most)
    is_over = (harm["value"] > most) & is_no_fluke
    is_clearly_over = harm["at_least"] > most
    return _table(harm, limit, passed=~is_over.where(harm["n"] >= min_rows, is_clearly_over))


def _check_guard(overall: pd.DataFrame, limit: Limit, n_rows: int) -> pd.DataFrame:
    """Fail only a harm that is both gross and clearly there."""
    harm = harms.everyone(overall, limit.metric, n_rows)
    is_gross = (harm["value"] > limit.allowed) & (harm["low"] > 0)
    return _table(harm, limit, passed=~is_gross).assign(guard=True)


def _table(harm: pd.DataFrame, limit: Limit, passed: pd.Series) -> pd.DataFrame:
    most = limit.allowed + EQUALITY_SLACK
    table = harm.assign(
        limit=limit.name,
        metric=limit.metric,
        allowed=limit.allowed,
        passed=passed,
        clear=(harm["high"] <= most) | (harm["at_least"] > most),
        guard=False,
    )
    first = ["limit", "attribute", "group", "n", "allowed", "value", "low", "high", "passed"]
    return table[[*first, "clear", "metric", "guard", "at_least"]]


def worst_first(checks: pd.DataFrame) -> pd.DataFrame:
    """Put clear failures first, then other failures, doubts and passes, each by how far over."""
    standing = np.select(
        [~checks["passed"] & checks["clear"], ~checks["passed"], ~checks["clear"]], [0, 1, 2], 3
    )
    excess = (checks["at_least"] - checks["allowed"]).fillna(-np.inf)
    return checks.iloc[np.lexsort((-excess, standing))]


def growth_to_settle(doubts: pd.DataFrame, any_will_do: bool) -> float:
    """Return how many times the rows would clear up some checks, if their estimates held.

    An interval's margin shrinks with the square root of the rows, and must come under the
    estimate's distance from its limit.
    """
    lowest = doubts["metric"].map(lambda name: METRICS[name].metric.lowest)
    facing_end = doubts["at_least"].where(doubts["value"] > doubts["allowed"], doubts["high"])
    centre = angle(doubts["value"], lowest)
    margin = angle(facing_end, lowest) - centre
    distance = angle(doubts["allowed"], lowest) - centre
    growth = ((margin / distance) ** 2).fillna(np.inf)
    return float(growth.min() if any_will_do else growth.max())
