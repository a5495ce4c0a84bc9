"""A comparison's tables, and their text, figure and page."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from stability.inference.compare.paired_changes import SHOWN
from stability.results import frontier_chart
from stability.results.base import Result
from stability.results.prose import View, change, in_points, is_vague, paragraph, points, rate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FAILURES = {
    "collapse": "It leans toward the majority class, so its agreement is not earned.",
    "disagreement": "That is no clear fall in disagreement.",
    "kappa": "Its agreement beyond chance (kappa) is not clearly higher.",
    "accuracy": "That loses more accuracy than the {points:g} point(s) allowed.",
    "balanced_accuracy": "That loses more balanced accuracy than the {points:g} point(s) allowed.",
    "roc_auc": "It loses more AUC than the {points:g} point(s) allowed.",
}
CHANGE = ("change", "change_low", "change_high")
IN_WORDS = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "roc_auc": "AUC"}
MAX_GROUPS = 12


class ComparisonRun(NamedTuple):
    """What was compared, and what became of the model that was picked."""

    #: Each model's name, and its description.
    models: dict[str, str]
    baseline: str
    picked: str | None
    failed: str | None
    collapsed: list[str]
    tolerance: float
    n_resamples: int
    n_parts: int
    n_train: int
    n_test: int
    n_fit_rows: int
    n_confirming_rows: int
    grouped: bool
    auc_tolerance: float | None = None
    #: The models that were stopped early, and how many splits each had.
    stopped: dict[str, int] | None = None
    #: The decision rule in words, unless it is the default.
    rule: str | None = None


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
        As ``overall``, within each ``attribute`` and ``group`` of ``n`` rows. Its intervals make
        no allowance for the number of groups or models.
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
    warnings : tuple of str
        Anything that changes how the result should be read.
    """

    overall: pd.DataFrame
    confirmation: pd.DataFrame
    costs: pd.DataFrame
    by_group: pd.DataFrame = field(default_factory=pd.DataFrame)
    full_size: pd.DataFrame = field(default_factory=pd.DataFrame)
    _run: ComparisonRun
    _run_type = ComparisonRun
    _template = "comparison.html"

    @property
    def winner(self) -> str | None:
        """The name of the recommended model, or None if nothing clearly beats the baseline."""
        return None if self._run.failed else self._run.picked

    @property
    def _cautions(self) -> tuple[str, ...]:
        # A challenger that collapsed is ruled out, and the verdict says so.
        run = self._run
        ruled_out = tuple(f"{name!r} has " for name in run.collapsed if name != run.baseline)
        return tuple(text for text in self.warnings if not text.startswith(ruled_out))

    def _view(self) -> View:
        run = self._run
        scope = (
            f"Each fit had {run.n_fit_rows:,} of the {run.n_train:,} rows. With all of them, churn "
            "is usually lower and a more flexible model may do better. The 95% intervals cover the "
            f"sampling of test {'groups' if run.grouped else 'rows'}, the {run.n_resamples:,} "
            "splits and, roughly, the luck of these training rows. The tables use every test row "
            "and make no allowance for the number of models, so their best row is flattered; the "
            "verdict allows for that."
        )
        if run.stopped:
            scope += " A stopped model had no real chance of being picked, and has fewer splits."
        tables = (
            [in_points(self.full_size).rename_axis(columns="near full size, in points")]
            if len(self.full_size)
            else []
        )
        churn = self._scores.loc[run.baseline, "disagreement"]
        finding = (
            f"{self._opening()} Fitted to disjoint samples, the baseline, {run.baseline!r}, "
            f"disagrees with itself on {rate(churn, '95% interval ')} of rows."
        )
        details = paragraph(self._verdict(), run.rule)
        return View(finding, self._advice(), details, [*tables, self._changes()], scope)

    def _advice(self) -> str:
        run = self._run
        if run.baseline in run.collapsed:
            return (
                "Choose another baseline. The baseline has itself collapsed toward one class, so "
                "its low disagreement is no standard to beat."
            )
        if self.winner is None:
            return (
                f"Keep {run.baseline!r}. To flip fewer decisions at each retrain, keep the old "
                "decision on close calls, as `AnchoredClassifier` does."
            )
        fall = -self.confirmation.loc["disagreement", "change"]
        advice = f"Switch to {self.winner!r} if {points(fall)} points fewer flips are worth"
        if self.full_size.empty:
            return f"{advice} the change."
        once = self.full_size.loc["flip_rate", "value"]
        return f"{advice} flipping {once:.1%} of decisions once, on the day of the switch."

    def _opening(self) -> str:
        if self.winner is None:
            return "Nothing clearly wins."
        highs = self.full_size.get("high", {})
        for metric, words in IN_WORDS.items():
            if highs.get(f"{metric}_change", 0) < 0:
                loss = -100 * self.full_size.loc[f"{metric}_change", "value"]
                cost = "is less accurate: it loses" if metric == "accuracy" else "loses"
                caveat = f"near full size it {cost} {loss:.1f} points of {words}"
                return f"{self.winner!r} wins, but {caveat}."
        return f"{self.winner!r} wins."

    def _at_full_size(self) -> str | None:
        if self.full_size.empty:
            return None
        table, run = self.full_size, self._run
        how = "all the training rows" if run.n_parts == 2 else "four fifths of the rows in turn"
        found = (
            f"Refitted on {how}, it changes accuracy by {change(table.loc['accuracy_change'])} "
            f"points. Switching to it would flip {rate(table.loc['flip_rate'])} of decisions, once."
        )
        if run.failed is None:
            return found
        metric = run.failed.removeprefix("full_size_")
        loss = points(-table.loc[f"{metric}_change", "value"])
        return (
            f"{found} It is withdrawn, since it loses {loss} points of {IN_WORDS[metric]} there, "
            f"and {self._allowed(metric):g} is allowed."
        )

    def _allowed(self, metric: str) -> float:
        return 100 * (
            (self._run.auc_tolerance if metric == "roc_auc" else self._run.tolerance) or 0
        )

    def _verdict(self) -> str:
        run, allowed = self._run, 100 * self._run.tolerance
        sentences: list[str | None] = []
        if run.picked is None:
            sentences.append(
                "On the half of the rows used for picking, no other model had less disagreement "
                f"and more agreement beyond chance, without losing over {allowed:g} point(s) of "
                "accuracy or balanced accuracy"
                + (
                    f", or {self._allowed('roc_auc'):g} of AUC."
                    if "roc_auc" in self._titles
                    else "."
                )
            )
        else:
            flips, right, balanced = (
                change(self.confirmation.loc[name], CHANGE)
                for name in ("disagreement", "accuracy", "balanced_accuracy")
            )
            sentences.append(
                f"{run.picked!r} was picked on half of the rows. On the other "
                f"{run.n_confirming_rows:,}, it changes disagreement by {flips} points, "
                f"accuracy by {right} and balanced accuracy by {balanced}."
            )
        if run.failed in FAILURES:
            sentences.append(FAILURES[run.failed].format(points=self._allowed(run.failed)))
        sentences.append(self._at_full_size())
        if names := ", ".join(repr(name) for name in run.collapsed if name != run.baseline):
            sentences.append(f"Collapsing toward one class rules out {names}.")
        return paragraph(*sentences)

    def _changes(self) -> pd.DataFrame:
        baseline, scores = self._run.baseline, self._scores
        costs = self.costs.set_index(["model", "step"])["ratio"]

        def cell(model: str, metric: str) -> str:
            if (model, metric) not in scores.index:
                return "no scores"
            row = scores.loc[model, metric]
            if pd.isna(row["change"]):
                return "undefined"
            if model == baseline:
                return points(row["value"])
            if is_vague(row["change_low"], row["change_high"]):
                return "cannot tell"
            margin = max(row["change_high"] - row["change"], row["change"] - row["change_low"])
            return f"{points(row['change'], '+')} ±{points(margin)}"

        marks = dict.fromkeys(self._run.stopped or (), " (stopped)") | {baseline: " (level)"}
        rows = {
            model + marks.get(model, ""): {
                **{metric: cell(model, metric) for metric in self._titles},
                "fit time": f"{costs[model, 'fit']:.1f}x",
            }
            for model in self._roles
        }
        table = pd.DataFrame(rows).T.rename(
            columns={"balanced_accuracy": "balanced acc.", "roc_auc": "AUC"}
        )
        return table.rename_axis(columns="change, in points")

    def _draw(self) -> "Figure":
        return frontier_chart.draw(self.overall, self._roles)

    def _page(self, code: str | None = None, code_note: str | None = None) -> dict[str, Any]:
        """``code`` is the Python that builds the winner."""
        run = self._run
        return {
            "method": f"The training rows were cut into {run.n_parts} disjoint parts "
            f"{run.n_resamples:,} times, and every model was fitted to each part. Each test row "
            "was labelled by two fits that had not seen it. A winner is picked on half of the test "
            "rows. On the rest it must clearly lower disagreement and raise kappa, and keep "
            "accuracy, balanced accuracy and AUC within tolerance, there and near full size.",
            "scores": self._scores,
            "costs": self.costs.set_index(["model", "step"]),
            "titles": self._titles,
            "stopped": run.stopped or {},
            "full_size": self.full_size,
            **self._groups(),
            "roles": self._roles,
            "panels": frontier_chart.panels(self.overall, self._roles),
            "colours": frontier_chart.COLOURS,
            "off_scale": frontier_chart.OFF_SCALE,
            "code": code,
            "code_note": code_note,
        }

    def _groups(self) -> dict[str, Any]:
        """Return a table of models × metrics for each of the largest groups."""
        if self.by_group.empty:
            return {"groups": [], "n_hidden": 0}
        rows = self.by_group.set_index(["model", "metric"], drop=False)
        number = rows.groupby(level=["model", "metric"]).cumcount().to_numpy()
        sizes = rows.groupby(number)["n"].first()
        largest = sorted(sizes.nlargest(MAX_GROUPS).index)
        return {
            "groups": [rows[number == k] for k in largest],
            "n_hidden": len(sizes) - len(largest),
        }

    @property
    def _titles(self) -> dict[str, str]:
        titles = {metric.name: metric.title for metric in SHOWN}
        return titles | ({"roc_auc": "AUC"} if "roc_auc" in set(self.overall["metric"]) else {})

    @property
    def _scores(self) -> pd.DataFrame:
        return self.overall.set_index(["model", "metric"])

    @property
    def _roles(self) -> dict[str, str]:
        """Each model's part in the verdict, with the baseline first."""
        run = self._run
        special: dict[str | None, str] = dict.fromkeys(run.collapsed, "collapsed")
        special |= {run.baseline: "baseline", self.winner: "winner"}
        return {name: special.get(name, "other") for name in (run.baseline, *run.models)}
