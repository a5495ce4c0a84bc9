"""An update that was saved before it held the measure which its rule is judged by."""

from typing import Any

import numpy as np
import pandas as pd

from stability.asking.rules import Likeliest, given_rule
from stability.checks.labels import encode
from stability.inference.update.pair import OldAndNew
from stability.inference.update.tables import tabulate


def with_rules_measure(
    overall: pd.DataFrame, by_row: pd.DataFrame, settings: dict[str, Any]
) -> pd.DataFrame:
    """Add the cost, or the turnover and precision, from the saved rows, so that a gate can use it.

    The rows' units were not saved. If there were any, nothing is added, and the guard against
    gross harm goes by balanced accuracy.
    """
    classes = np.array(settings["classes"])
    rule = given_rule(classes, settings["positive"], settings["threshold"], settings["top"])
    if isinstance(rule, Likeliest) or settings["grouped"]:
        return overall
    labels = by_row.columns.intersection(["old", "new", "y"])
    positions = {name: encode(by_row[name].to_numpy(), classes) for name in labels}
    pair = OldAndNew(classes, rule.positive, **positions, rule=rule)
    found = tabulate(pair, units=np.arange(len(by_row))).overall
    return pd.concat([overall, found.drop(overall.index, errors="ignore")])
