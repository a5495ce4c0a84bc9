"""A comparison's tables, and their text, figure and page."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from stability.inference.compare.paired_changes import SHOWN
from stability.results import grouped
from stability.results.base import Result
from stability.results.comparison import frontier_chart, text
from stability.results.comparison.text import ComparisonRun
from stability.results.prose import View, in_points

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The page shows every model's figures for only so many groups.
MAX_GROUPS = 12


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """What `compare` returns.

    Rates are fractions. A ``change`` is the model's value minus the baseline's.

    Attributes
    ----------
    overall : DataFrame
        ``model``, ``metric``, ``value``, ``low``, ``high``, ``change``, ``change_low`` and
        ``change_high``, on all test rows. The metrics are ``disagreement``, ``kappa``,
        ``accuracy``, ``balanced_accuracy``, ``minority`` (the share of predictions outside the
        commonest class) and, for a model with scores, ``roc_auc``.
        ``kappa`` is NaN for a model that predicts one class.
    confirmation : DataFrame
        The same for the picked model, indexed by ``metric``, on the rows that it was not picked
        on. Quote these for a winner. It is empty if no model was picked.
    by_group : DataFrame
        As ``overall``, within each ``attribute`` and ``group`` of ``n`` rows and so many
        ``people``. Its intervals make no allowance for the number of groups or models.
    harms : DataFrame
        Each ``model``, ``attribute`` and ``group`` of ``n`` rows where accuracy clearly falls by
        more than the tolerance, allowing for the number of groups. Such a model does not win.
        ``change``, ``change_low`` and ``change_high`` are from the trials, unless ``at_full_size``.
    full_size : DataFrame
        The picked model against the baseline, both refitted near full size. It is indexed by
        ``metric``, with ``value``, ``low`` and ``high``; ``flip_rate`` is the one-time flips of
        switching. It is empty unless the model passed its confirmation.
    costs : DataFrame
        ``model``, ``step`` (``fit`` or ``predict``), the median ``seconds``, and its ``ratio`` to
        the baseline's with ``low`` and ``high``. Times vary from run to run.
    settings : dict
        What was run. ``picked`` names the model that was put to the test, ``failed`` the test that
        it failed, and ``collapsed`` lists those ruled out for retreating to the majority class.
        ``stopped`` gives the number of resamples behind each model that was stopped early.
        ``ruled_out_warnings`` repeats the warnings that are only about a ruled-out challenger.
    warnings : tuple of str
        Anything that changes how the result should be read.
    """

    overall: pd.DataFrame
    confirmation: pd.DataFrame
    costs: pd.DataFrame
    by_group: pd.DataFrame = field(default_factory=pd.DataFrame)
    full_size: pd.DataFrame = field(default_factory=pd.DataFrame)
    harms: pd.DataFrame
    _run: ComparisonRun
    _run_type = ComparisonRun
    _template = "comparison.html"

    @property
    def winner(self) -> str | None:
        """The name of the recommended model, or None if nothing clearly beats the baseline."""
        return self._run.winner

    @property
    def _cautions(self) -> tuple[str, ...]:
        # A challenger that collapsed is ruled out, and the verdict says so.
        notes = self._run.ruled_out_warnings
        return tuple(warning for warning in self.warnings if warning not in notes)

    def _view(self) -> View:
        run = self._run
        tables = []
        if not self.full_size.empty:
            title = "near full size, in points"
            tables.append(in_points(self.full_size).rename_axis(columns=title))
        metrics = list(self._titles)
        tables.append(text.changes_table(run, self._scores, self._costs, metrics))
        has_auc = "roc_auc" in metrics
        return View(
            finding=text.finding(run, self._scores, self.full_size, self.harms),
            advice=text.advice(run, self.confirmation, self.full_size),
            details=text.details(run, self.confirmation, self.full_size, self.harms, has_auc),
            tables=tables,
            scope=text.scope(run),
        )

    def _draw(self) -> "Figure":
        return frontier_chart.draw(self.overall, self._roles)

    def _page(self, code: str | None = None, code_note: str | None = None) -> dict[str, Any]:
        """``code`` is the Python that builds the winner."""
        run = self._run
        return self._groups() | {
            "method": text.method(run),
            "scores": self._scores,
            "costs": self._costs,
            "titles": self._titles,
            "stopped": run.stopped or {},
            "full_size": self.full_size,
            "roles": self._roles,
            "panels": frontier_chart.panels(self.overall, self._roles),
            "colours": frontier_chart.COLOURS,
            "off_scale": frontier_chart.OFF_SCALE,
            "code": code,
            "code_note": code_note,
        }

    def _groups(self) -> dict[str, Any]:
        """Return the harms, a table of models × metrics for some groups, and counts of the rest."""
        if self.by_group.empty:
            return {"harms": [], "harmful": [], "groups": [], "n_hidden": 0, "about_small": None}
        keys = ["model", "attribute", "group", "n"]
        in_trials = self.harms[self.harms["at_full_size"].eq(False)]
        harmed_keys = pd.MultiIndex.from_frame(in_trials[keys])
        is_harmed = pd.MultiIndex.from_frame(self.by_group[keys]).isin(harmed_keys)
        rows = self.by_group.assign(harmed=is_harmed).set_index(["model", "metric"], drop=False)
        # A collapsed model harms nearly every group, and would crowd out those that matter.
        rows["real"] = rows["harmed"] & ~rows["model"].isin(self._run.collapsed)
        # Two groups may share a name, so each is known by its place.
        place = rows.groupby(level=["model", "metric"]).cumcount().to_numpy()
        groups = rows.groupby(place)[["real", "n", "people"]].max()
        chosen = grouped.shown(groups, MAX_GROUPS)
        named = text.harms_to_name(self._run, self.harms)
        return {
            "harms": list(named.itertuples()),
            "harmful": set(self.harms["model"]),
            "groups": [rows[place == k] for k in chosen.index],
            "n_hidden": len(grouped.with_enough_people(groups)) - len(chosen),
            "about_small": grouped.about_small(groups["people"]),
        }

    @property
    def _roles(self) -> dict[str, str]:
        """Each model's part in the verdict, with the baseline first."""
        run = self._run
        roles = dict.fromkeys([run.baseline, *run.models], "other")
        if run.picked is not None:
            roles[run.picked] = "ruled out" if run.failed else "winner"
        roles |= dict.fromkeys(self.harms["model"], "ruled out")
        roles |= dict.fromkeys(run.collapsed, "collapsed")
        roles[run.baseline] = "baseline"
        return roles

    @property
    def _titles(self) -> dict[str, str]:
        """The metrics to show, and their headings."""
        titles = {metric.name: metric.title for metric in SHOWN}
        if "roc_auc" in set(self.overall["metric"]):
            titles["roc_auc"] = "AUC"
        return titles

    @property
    def _scores(self) -> pd.DataFrame:
        return self.overall.set_index(["model", "metric"])

    @property
    def _costs(self) -> pd.DataFrame:
        return self.costs.set_index(["model", "step"])
