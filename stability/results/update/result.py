"""An update's tables, and their text, figure and page."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from stability.checks.arguments import check_count
from stability.inference.update import checks, harms
from stability.inference.update.limits import given_limits
from stability.inference.update.metrics import METRICS
from stability.results import grouped
from stability.results.base import Result
from stability.results.page import axis_end
from stability.results.prose import View, in_points
from stability.results.update import text
from stability.results.update.gate import Gate
from stability.results.update.text import UpdateRun

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_TRANSITIONS = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Update(Result):
    """What `audit_update` returns.

    Rates are fractions, and a change is the new model's value minus the old one's.

    Attributes
    ----------
    overall : DataFrame
        Shaped as an audit's, with :doc:`each metric </gate>` that the inputs allow. One that needs
        true labels rests on the rows that have one.
    by_group : DataFrame
        The same metrics within each group, shaped as an audit's. ``n`` counts the rows that a
        metric rests on.
    gaps : DataFrame
        Each group against everyone else, shaped as an audit's.
    transitions : DataFrame
        The number ``n`` and ``share`` of rows with each ``old`` and ``new`` decision that occurs.
    by_row : DataFrame
        ``old``, ``new`` and ``flip``, under your own index; with true labels, ``y``,
        ``negative_flip`` and ``positive_flip``; with scores, ``old_score`` and ``new_score``.
    reseed : DataFrame
        The ``flip_rate`` of a mere reseed, and the update's ``ratio`` to it, with ``value``,
        ``low`` and ``high``. It is empty unless ``seeds`` was given.
    settings : dict
        What was run.
    warnings : tuple of str
        Anything that changes how the result should be read.
    """

    overall: pd.DataFrame
    by_group: pd.DataFrame
    gaps: pd.DataFrame
    transitions: pd.DataFrame
    by_row: pd.DataFrame
    reseed: pd.DataFrame
    _run: UpdateRun
    #: A verdict for the advice and the page to follow.
    _gate: Gate | None = None
    _run_type = UpdateRun
    _template = "update.html"

    def gate(
        self,
        *,
        limits: dict[str, float] | None = None,
        group_limits: dict[str, float] | None = None,
        max_flips: float | None = None,
        max_negative_flips: float | None = None,
        max_accuracy_loss: float | None = None,
        max_group_flips: float | None = None,
        max_group_negative_flips: float | None = None,
        max_group_accuracy_loss: float | None = None,
        strict: bool = False,
        min_group_size: int = 1,
    ) -> Gate:
        """Say whether the update may ship. Limits are fractions: 0.05 is five points.

        Whatever the limits, it also fails an update that is clearly and grossly worse. Read more
        in :doc:`the gate's method </gate>`.

        Parameters
        ----------
        limits : dict, optional
            How much worse each named metric may get, as in ``{"roc_auc_change": 0.01}``.
        group_limits : dict, optional
            The same for every group of ``by_group``, with an allowance for their number.
        max_flips, max_negative_flips, max_accuracy_loss : float, optional
            Short for ``limits`` on ``flip_rate``, ``negative_flip_rate`` and ``accuracy_change``.
        max_group_flips, max_group_negative_flips, max_group_accuracy_loss : float, optional
            Short for ``group_limits`` on the same three.
        strict : bool
            Pass only if each whole 95% interval is within its limit, in every group however small.
        min_group_size : int
            Without ``strict``, a smaller group fails only if it is clearly over the limit.

        Returns
        -------
        Gate
        """
        min_rows = check_count("min_group_size", min_group_size)
        short = {
            "flips": max_flips,
            "negative_flips": max_negative_flips,
            "accuracy_loss": max_accuracy_loss,
        }
        short_for_groups = {
            "flips": max_group_flips,
            "negative_flips": max_group_negative_flips,
            "accuracy_loss": max_group_accuracy_loss,
        }
        given = given_limits(short, limits, on_groups=False)
        given += given_limits(short_for_groups, group_limits, on_groups=True)
        table = checks.check_all(
            self.overall,
            self.by_group,
            given,
            n_rows=self._run.n_test,
            n_outcomes=self._run.n_outcomes or self._run.n_test,
            outcomes_are_skewed=self._run.outcomes_are_skewed,
            strict=strict,
            min_rows=min_rows,
        )
        return Gate(table, self)

    def _view(self) -> View:
        if self._gate is None:
            advice = text.advice(self.overall, self.by_group, self._run)
        else:
            advice = self._gate._advice()
        return View(
            finding=text.finding(self.overall, self.by_group, self.gaps, self._run),
            advice=advice,
            details=text.details(self.by_group, self.gaps, self.reseed, self._run),
            tables=[in_points(self.overall)],
            scope=text.scope(self._run),
        )

    def _draw(self) -> "Figure":
        from stability.results import theme

        groups, n_groups = grouped.shown(
            self.by_group, self.gaps, "flip_rate", [], grouped.MAX_DRAWN
        )
        drawn = self.overall.loc[[name for name in self.overall.index if METRICS[name].worse]]
        heights = [0.9 + 0.21 * len(drawn), 1.1 + 0.21 * len(groups)]
        fig, (whole, compared) = theme.figure(2, 1, sum(heights), height_ratios=heights)
        titles = [METRICS[name].title for name in drawn.index]
        theme.dots(whole, drawn, titles, [theme.INK] * len(drawn))
        whole.axvline(0, color=theme.GREY, linewidth=0.8)
        whole.set(title="What the update changes", xlabel="Points, with 95% intervals")
        grouped.draw(compared, self.overall.loc[["flip_rate"]], groups, n_groups, "Flips")
        return fig

    def _page(self) -> dict[str, Any]:
        measures = harms.measures(self.overall)
        beside = [*measures[:1], *self.overall.index.intersection(["selection_rate_change"])]
        groups = self._listed_groups(beside)
        leading = [*self.overall.index.intersection(["turnover"]), "flip_rate", *measures]
        order = list(dict.fromkeys([*leading, *self.overall.index]))
        shown = groups[groups["n"] >= grouped.FEWEST_SHOWN]
        shown = shown.sort_values(["real", "n"], ascending=False).head(grouped.MAX_LISTED)
        by_attribute = shown.sort_index().groupby("attribute", sort=False)
        return {
            "method": "Both models decided on the same rows, and neither was refitted.",
            "gate": self._gate,
            "metrics": METRICS,
            "overall": self.overall,
            "leading": leading,
            "others": order[len(leading) :],
            "transitions": list(self.transitions.nlargest(MAX_TRANSITIONS, "n").itertuples()),
            "n_rarer": len(self.transitions) - MAX_TRANSITIONS,
            "attributes": [(name, list(part.itertuples())) for name, part in by_attribute],
            "beside": beside,
            "n_hidden": len(groups) - len(shown),
            "axis": axis_end(shown),
        }

    def _listed_groups(self, beside: list[str]) -> pd.DataFrame:
        """Return each group's flips, some other metrics, and as ``real`` whether it is harmed."""
        keys = grouped.KEYS
        groups = self.by_group[self.by_group["metric"] == "flip_rate"].set_index(keys)
        for metric in beside:
            rows = self.by_group[self.by_group["metric"] == metric].drop_duplicates(keys)
            rows = rows[rows["n"] >= grouped.FEWEST_SHOWN].set_index(keys)
            groups = groups.join(rows[["value", "low", "high"]].add_prefix(f"{metric}_"))
        harmed = [text.losing_groups(self.overall, self.by_group)]
        if self._gate is not None:
            harmed.append(self._gate.checks.query("not passed and value > allowed"))
        groups["real"] = groups.index.isin(pd.concat(harmed).set_index(keys).index)
        return groups.reset_index()
