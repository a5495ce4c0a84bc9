"""An update's tables, and their text, figure and page."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from stability.checks.arguments import check_count, check_share
from stability.inference.update import checks, harms
from stability.inference.update.checks import Limit, given_limits
from stability.inference.update.guards import GROSS_SHARE
from stability.inference.update.metrics import METRICS
from stability.results import grouped
from stability.results.base import Result
from stability.results.prose import View, in_points, points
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
    _guards: pd.DataFrame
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
        max_class_loss: float = GROSS_SHARE,
    ) -> Gate:
        """Say whether the update may ship. Limits are fractions: 0.05 is five points.

        Whatever the limits, its *guards* fail an update that is grossly worse. Read more in
        :doc:`the gate's method </gate>`.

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
            Pass only if each whole 95% interval is within its limit, in every group however small,
            and for every guard.
        min_group_size : int
            Without ``strict``, a smaller group fails only if it is clearly over the limit.
        max_class_loss : float
            The guards' limit on the share of its old recall that any class may lose.

        Returns
        -------
        Gate
        """
        min_rows = check_count("min_group_size", min_group_size)
        class_loss = check_share("max_class_loss", max_class_loss)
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
        if not given:
            raise ValueError("A gate needs at least one limit, such as max_flips=0.05.")

        run = self._run
        n_outcomes = run.n_outcomes or run.n_test
        tables = []
        for limit in given:
            _require_no_guess(limit, run)
            n_rows = n_outcomes if METRICS[limit.metric].uses_outcomes else run.n_test
            tables.append(
                checks.check_limit(
                    self.overall, self.by_group, limit, n_rows=n_rows, min_rows=min_rows
                )
            )
        if len(self._guards):
            tables.append(checks.check_guards(self._guards, given, class_loss))
        table = checks.judge(pd.concat(tables, ignore_index=True), strict)
        if run.outcomes_mislead:
            table = checks.in_doubt_of_outcomes(table, strict)
        return Gate(table, self, strict)

    def _view(self) -> View:
        if self._gate is None:
            advice = text.advice(self.overall, self.by_group, self._run)
        else:
            advice = self._gate._advice()
        table = in_points(self.overall)
        for name, digits in text.digits(self.overall).items():
            if digits > 1:
                table.loc[name] = self.overall.loc[name].map(partial(points, digits=digits))
        return View(
            finding=text.finding(self.overall, self.by_group, self.gaps, self._run),
            advice=advice,
            details=text.details(self.by_group, self.gaps, self.reseed, self._run, self._shared),
            tables=[table],
            scope=text.scope(self._run),
        )

    def _draw(self) -> "Figure":
        from stability.results import theme

        groups = grouped.with_gaps(self.by_group, self.gaps, "flip_rate", beside=[])
        drawn = self.overall.loc[[name for name in self.overall.index if METRICS[name].worse]]
        height = 0.9 + 0.21 * len(drawn)
        fig = grouped.draw(self.overall.loc[["flip_rate"]], groups, "Flips", above=height)
        whole = fig.axes[0]
        titles = [METRICS[name].title for name in drawn.index]
        theme.dots(whole, drawn, titles, [theme.INK] * len(drawn))
        whole.axvline(0, color=theme.GREY, linewidth=0.8)
        whole.set(title="What the update changes", xlabel="Points, with 95% intervals")
        return fig

    def _page(self) -> dict[str, Any]:
        measures = harms.measures(self.overall)
        beside = [*measures[:1], *self.overall.index.intersection(["selection_rate_change"])]
        groups = grouped.of_metric(self.by_group, "flip_rate", beside)
        harmed = [text.clear_harms(self.overall, self.by_group)]
        if self._gate is not None:
            harmed.append(self._gate.checks.query("not passed and not guard and value > allowed"))
        harmed_groups = pd.concat(harmed).set_index(grouped.KEYS).index
        groups["real"] = groups.index.droplevel(-1).isin(harmed_groups)
        leading = [*self.overall.index.intersection(["turnover"]), "flip_rate", *measures]
        return grouped.for_page(groups) | {
            "method": "Both models decided on the same rows, and neither was refitted.",
            "gate": self._gate,
            "metrics": METRICS,
            "digits": text.digits(self.overall),
            "overall": self.overall,
            "leading": leading,
            "others": self.overall.index.drop(leading),
            "transitions": list(self.transitions.nlargest(MAX_TRANSITIONS, "n").itertuples()),
            "n_rarer": len(self.transitions) - MAX_TRANSITIONS,
            "beside": beside,
        }


def _require_no_guess(limit: Limit, run: UpdateRun) -> None:
    """Refuse a limit whose meaning would rest on a guess about the input."""
    if run.outcomes_are_of_one_class and METRICS[limit.metric].uses_outcomes:
        raise ValueError(
            f"A limit on {limit.metric} cannot be checked, since the outcomes are of one class, "
            "bar a handful. If a blank outcome means the other class, write that class in. "
            "Otherwise limit only the flips, with max_flips (--max-flips)."
        )
    if run.overridden_threshold is not None:
        raise ValueError(
            f"The new model decides at a threshold of its own, {run.overridden_threshold:g}, but "
            "was judged at the one that you gave. Say which it will be used at, with "
            "threshold=(old, new), or --new-threshold."
        )
    if run.positive_is_guessed and (run.rule or limit.metric in ("tpr_change", "ppv_change")):
        raise ValueError(
            f"A limit on {limit.metric} depends here on which class is the positive one, and "
            f"{run.positive!r} merely sorts last. Name the class, with positive (--positive)."
        )
