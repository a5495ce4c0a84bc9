"""An update that was saved before it held all that a gate needs."""

from typing import Any

import numpy as np
import pandas as pd

from stability.asking.rules import Likeliest, given_rule
from stability.checks.labels import positions
from stability.inference.update import guards
from stability.inference.update.outcomes import are_of_one_class
from stability.inference.update.pair import OldAndNew
from stability.inference.update.tables import tabulate


def complete(tables: dict[str, pd.DataFrame], settings: dict[str, Any]) -> None:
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
