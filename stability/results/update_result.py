"""An update's tables, and their text, figure and page."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from stability.checks.arguments import check_count, check_number
from stability.inference.update.metrics import METRICS
from stability.results import gate, grouped
from stability.results.base import Result
from stability.results.page import axis_end
from stability.results.prose import View, change, in_points, paragraph, rate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HEADLINES = {
    "flip_rate": "Flips",
    "negative_flip_rate": "Negative flips",
    "positive_flip_rate": "Positive flips",
    "accuracy_change": "Change in accuracy",
    "balanced_accuracy_change": "Change in balanced accuracy",
    "roc_auc_change": "Change in AUC",
}
MEANINGS = {name: metric.meaning for name, metric in METRICS.items()}
MEANINGS["roc_auc_change"] = "How much more often a positive row scores above a negative one."
MAX_TRANSITIONS = 20


class UpdateRun(NamedTuple):
    """What was compared."""

    n_test: int
    grouped: bool
    #: The decision rule in words, unless it is the default.
    rule: str | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Update(Result):
    """What `audit_update` returns.

    Rates are fractions of all rows, and a change is the new model's value minus the old one's.

    Attributes
    ----------
    overall, by_group, gaps : DataFrame
        Shaped as an audit's. The metrics are ``flip_rate`` and, with a positive class,
        ``selection_rate_change``. True labels add ``negative_flip_rate``, ``positive_flip_rate``,
        ``old_accuracy``, ``new_accuracy``, ``accuracy_change``, ``balanced_accuracy_change`` and,
        if both sides have scores, ``roc_auc_change``.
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
    _run_type = UpdateRun
    _template = "update.html"

    def gate(
        self,
        *,
        max_flips: float | None = None,
        max_negative_flips: float | None = None,
        max_accuracy_loss: float | None = None,
        max_group_flips: float | None = None,
        max_group_negative_flips: float | None = None,
        max_group_accuracy_loss: float | None = None,
        strict: bool = False,
        min_group_size: int = 30,
    ) -> gate.Gate:
        """Say whether the update may ship. Limits are fractions: 0.05 is five points.

        Parameters
        ----------
        max_flips, max_negative_flips, max_accuracy_loss : float, optional
            Limits on all rows.
        max_group_flips, max_group_negative_flips, max_group_accuracy_loss : float, optional
            Limits on every group of ``by_group``.
        strict : bool
            Pass only if each whole 95% interval is within its limit, and not just the estimate.
        min_group_size : int
            A smaller group fails only if its whole interval is over the limit.

        Returns
        -------
        Gate
        """
        everyone = self.overall.reset_index().assign(attribute="", group="all", n=self._run.n_test)
        smallest = check_count("min_group_size", min_group_size)
        scopes = {
            "max": (everyone, 0, (max_flips, max_negative_flips, max_accuracy_loss)),
            "max_group": (
                self.by_group,
                smallest,
                (max_group_flips, max_group_negative_flips, max_group_accuracy_loss),
            ),
        }
        checks = []
        for prefix, (rows, min_rows, values) in scopes.items():
            for limit, allowed in zip(gate.LIMITS, values, strict=True):
                if allowed is None:
                    continue
                allowed = check_number(name := f"{prefix}_{limit}", allowed, below=1)
                checks.append(gate.check(rows, limit, allowed, strict, min_rows))
                if checks[-1].empty:
                    lacking = "sensitive features" if rows.empty else "true labels"
                    raise ValueError(f"{name} cannot be checked without {lacking}.")
        if not checks:
            raise ValueError("A gate needs at least one limit, such as max_flips=0.05.")
        return gate.Gate(pd.concat(checks, ignore_index=True), self)

    def _view(self) -> View:
        run, overall = self._run, self.overall
        sentences: list[str | None] = [
            f"The new model changes {rate(overall.loc['flip_rate'], '95% interval ')} of the "
            f"decisions on {run.n_test:,} rows."
        ]
        if "accuracy_change" in overall.index:
            worse, better = overall.loc[["negative_flip_rate", "positive_flip_rate"], "value"]
            sentences.append(
                f"Of all rows, {worse:.1%} go from right to wrong and {better:.1%} from wrong to "
                f"right, so accuracy changes by {change(overall.loc['accuracy_change'])} points."
            )
        else:
            sentences.append("Without true labels, there is no telling which are for the better.")
        finding, sentences = paragraph(*sentences), []
        if len(self.reseed):
            flips, ratio = self.reseed.loc["flip_rate"], self.reseed.loc["ratio"]
            sentences.append(
                f"A mere reseed flips {flips.value:.1%}, and this update {ratio.value:.1f} times "
                f"as many ({ratio.low:.1f} to {ratio.high:.1f})."
                if flips.value
                else "A mere reseed flipped no decision."
            )
        if len(self.by_group):
            sentences.append(grouped.about_gaps(self.by_group, self.gaps, "flip_rate", "flip rate"))
        scope = (
            f"Intervals cover the sampling of {'units' if run.grouped else 'rows'}, and hold both "
            "models fixed. They assume that neither was trained on these rows."
        )
        details, tables = paragraph(*sentences, run.rule), [in_points(self._headlines())]
        return View(finding, self._advice(), details, tables, scope)

    def _advice(self) -> str:
        overall = self.overall
        if overall.loc["flip_rate", "value"] == 0:
            return "On these rows, nobody would notice the switch."
        if "accuracy_change" not in overall.index:
            return "Check some of the flipped rows, or run this again once the outcomes are known."
        fewer = "`AnchoredClassifier` retrains with fewer flips."
        if self._run.rule:  # a threshold trades accuracy away on purpose
            return f"Weigh the new mistakes against the mended ones, at your own costs. {fewer}"
        if overall.loc["accuracy_change", "high"] < 0:
            return "The new model is clearly less accurate. Find out why before you ship it."
        if overall.loc["accuracy_change", "low"] > 0:
            return f"The gain is clear: ship it if you can accept the new mistakes. {fewer}"
        return f"These rows show no clear gain for the flips, so ask if they are needed. {fewer}"

    def _draw(self) -> "Figure":
        from stability.results import theme

        groups, n_groups = self._groups(grouped.MAX_DRAWN)
        headlines = self._headlines()
        heights = [0.9 + 0.21 * len(headlines), 1.1 + 0.21 * len(groups)]
        fig, (whole, compared) = theme.figure(2, 1, sum(heights), height_ratios=heights)
        theme.dots(
            whole, headlines, [*headlines.index.map(HEADLINES)], [theme.INK] * len(headlines)
        )
        whole.axvline(0, color=theme.GREY, linewidth=0.8)
        whole.set(title="What the update changes", xlabel="Points, with 95% intervals")
        grouped.draw(compared, self.overall.loc[["flip_rate"]], groups, n_groups, "Flips")
        return fig

    def _page(self, gate: Any = None) -> dict[str, Any]:
        groups, n_groups = self._groups(grouped.MAX_LISTED)
        by_attribute = groups.groupby("attribute", sort=False)
        return {
            "method": "Both models decided on the same rows, and neither was refitted.",
            "gate": gate,
            "headlines": [
                (k, HEADLINES[k], MEANINGS[k], row) for k, row in self._headlines().iterrows()
            ],
            "overall": self.overall,
            "transitions": list(self.transitions.nlargest(MAX_TRANSITIONS, "n").itertuples()),
            "n_rarer": len(self.transitions) - MAX_TRANSITIONS,
            "attributes": [(name, list(part.itertuples())) for name, part in by_attribute],
            "n_hidden": n_groups - len(groups),
            "axis": axis_end(groups),
        }

    def _headlines(self) -> pd.DataFrame:
        return self.overall.loc[[name for name in HEADLINES if name in self.overall.index]]

    def _groups(self, at_most: int) -> tuple[pd.DataFrame, int]:
        beside = ["negative_flip_rate", "accuracy_change"]
        return grouped.shown(self.by_group, self.gaps, "flip_rate", beside, at_most)
