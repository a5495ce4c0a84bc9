"""Results that an earlier release saved, brought up to today's format."""

from typing import Any

import numpy as np
import pandas as pd

from stability.asking.rules import Likeliest, given_rule
from stability.checks.labels import positions
from stability.checks.privacy import are_enough
from stability.inference.compare.winner import HARMS_A_GROUP, harms_in_trials
from stability.inference.update import guards
from stability.inference.update.pair import OldAndNew, are_of_one_class
from stability.inference.update.tables import tabulate


def to_version_3(about: dict[str, Any], tables: dict[str, pd.DataFrame]) -> None:
    """Add what version 3 added. The units were not saved, so their number is not known."""
    is_grouped = about["settings"]["grouped"]
    for table in tables.values():
        if {"group", "n"} <= set(table):
            table["people"] = np.nan if is_grouped else table["n"]
    about["warnings"] = [[warning] for warning in about["warnings"]]
    about["shared_classes"] = []
    if "by_row" in tables and not is_grouped:
        for _, labels in tables["by_row"].filter(["y", "ensemble", "old", "new"]).items():
            counts = labels.value_counts()
            about["shared_classes"] += counts.index[are_enough(counts)].tolist()
    if about["kind"] == "Update":
        _complete_update(tables, about["settings"])
    if about["kind"] == "Comparison":
        _complete_comparison(tables, about["settings"], [text for (text,) in about["warnings"]])


def _complete_comparison(
    tables: dict[str, pd.DataFrame], settings: dict[str, Any], warnings: list[str]
) -> None:
    """Add what release 0.1 did not judge or record. Its winner may turn out to harm a group."""
    by_group = tables.get("by_group", pd.DataFrame())
    tables.setdefault("harms", harms_in_trials(by_group, settings["tolerance"]))
    if not settings["failed"] and settings["picked"] in set(tables["harms"]["model"]):
        settings["failed"] = HARMS_A_GROUP
    # That release's wording can no longer change.
    challengers = set(settings["collapsed"]) - {settings["baseline"]}
    openings = tuple(f"{name!r} has " for name in challengers)
    about_them = [text for text in warnings if text.startswith(openings)]
    settings.setdefault("ruled_out_warnings", about_them)


def _complete_update(tables: dict[str, pd.DataFrame], settings: dict[str, Any]) -> None:
    """Add, from the saved rows, the guards and any measure that the rule is judged by.

    The rows' units were not saved. If there were any, the rows count as one unit: a guard on a
    class can then fail but never be clear, and no measure is added.
    """
    classes = np.array(settings["classes"])
    rule = given_rule(classes, settings["positive"], settings["threshold"], settings["top"])
    rows = tables["by_row"]
    labels = rows.columns.intersection(["old", "new", "y"])
    columns = {name: positions(rows[name].to_numpy(), classes) for name in labels}
    pair = OldAndNew(classes, rule.positive, **columns, rule=rule)
    units = np.zeros(len(rows), int) if settings["grouped"] else np.arange(len(rows))
    overall = tables["overall"]
    if not (isinstance(rule, Likeliest) or settings["grouped"] or "new_threshold" in settings):
        found = tabulate(pair, units).overall
        tables["overall"] = pd.concat([overall, found.drop(overall.index, errors="ignore")])
    tables["_guards"] = guards.measure(pair, units, tables["overall"])
    settings["outcomes_are_of_one_class"] = are_of_one_class(pair)
