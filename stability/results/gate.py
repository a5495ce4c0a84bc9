"""An update held against limits: pass or fail, why, and whether the data could tell."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stability.fitting.store import write_atomically
from stability.results.grouped import outermost
from stability.results.prose import points, wrap

#: Each limit's metric, the sign that makes more of it worse, and its name in a sentence.
LIMITS = {
    "flips": ("flip_rate", 1, "flips"),
    "negative_flips": ("negative_flip_rate", 1, "negative flips"),
    "accuracy_loss": ("accuracy_change", -1, "lost accuracy"),
}
MAX_REASONS = 8
#: A value that equals its limit must pass, however each was rounded.
EQUALITY_SLACK = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Gate:
    """What an update's ``gate`` returns. It is true if the update passed.

    Attributes
    ----------
    checks : DataFrame
        One row for each limit and group: ``limit``, ``attribute``, ``group``, ``n``, ``allowed``,
        ``value``, ``low``, ``high``, ``passed`` and ``clear``. A check is clear if its whole 95%
        interval is on one side of what is allowed.
    """

    checks: pd.DataFrame
    _update: Any = field(compare=False)

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return bool(self.checks["passed"].all())

    @property
    def conclusive(self) -> bool:
        """Whether the data could tell: every check clearly passed, or one clearly failed."""
        clear = self.checks["clear"]
        return bool(clear.all() if self.passed else clear[~self.checks["passed"]].any())

    @property
    def reasons(self) -> tuple[str, ...]:
        """A sentence for each check that failed, or else for each that did not clearly pass."""
        return tuple(map(_reason, self._named.itertuples()))

    @property
    def _named(self) -> pd.DataFrame:
        named = self.checks[~self.checks["clear" if self.passed else "passed"]]
        return named.sort_values("clear", ascending=False, kind="stable")

    @property
    def summary(self) -> str:
        """The verdict and its reasons, in plain sentences."""
        verdict = {
            (True, True): "Pass. The update is clearly within every limit.",
            (True, False): "Pass, but these rows cannot rule out a breach.",
            (False, True): "Fail. The update is clearly over a limit.",
            (False, False): "Fail, though these rows cannot show for sure that it is over a limit.",
        }[self.passed, self.conclusive]
        alike = self._named.groupby(["clear", "limit"], sort=False)
        reasons = [_reason(check) for _, part in alike for check in outermost(part).itertuples()]
        more = len(self._named) - len(reasons[:MAX_REASONS])
        rest = [f"The same goes for {more:,} more group(s)."] if more else []
        return " ".join([verdict, *reasons[:MAX_REASONS], *rest])

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the update's report, with this verdict at its top."""
        write_atomically(Path(path).expanduser(), self._update._html(gate=self))

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return wrap(self.summary)


def check(
    rows: pd.DataFrame, limit: str, allowed: float, strict: bool, min_rows: int
) -> pd.DataFrame:
    """Hold one metric of some groups against its limit."""
    metric, sign, _ = LIMITS[limit]
    rows = rows[rows["metric"] == metric]
    low, high = np.sort(sign * rows[["low", "high"]].to_numpy(), axis=1).T
    value, most = sign * rows["value"], allowed + EQUALITY_SLACK
    # A handful of rows is over any limit now and then, so a small group fails only clearly.
    judged: Any = np.where(rows["n"] < min_rows, low, high if strict else value)
    found = {"allowed": allowed, "value": value, "low": low, "high": high, "passed": judged <= most}
    table = rows[["attribute", "group", "n"]].assign(**found, clear=(high <= most) | (low > most))
    table.insert(0, "limit", limit)
    return table


def _reason(check: Any) -> str:
    who = (
        "Overall"
        if check.attribute == ""
        else f"For {check.attribute} = {check.group} ({check.n:,} rows)"
    )
    return (
        f"{who}, {LIMITS[check.limit][2]}: {points(check.value)} points ({points(check.low)} to "
        f"{points(check.high)}), where {100 * check.allowed:g} is allowed."
    )
