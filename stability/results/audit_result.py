"""An audit's tables, and their text, figure and page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from stability.checks import privacy
from stability.fitting.problem import EvaluationRows
from stability.fitting.schemes import SCHEMES
from stability.inference.audit.metrics import METRICS
from stability.inference.audit.predictions import Predictions
from stability.inference.audit.review import review_table
from stability.inference.audit.tables import audit_tables
from stability.kinds import Label
from stability.results import grouped, risk_plots
from stability.results.base import Result
from stability.results.prose import NEGLIGIBLE, View, in_points, paragraph, rate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HEADLINES = ["disagreement", "flip_rate", "accuracy", "balanced_accuracy", "kappa"]
SUPPLIED = "The predictions of {n_resamples:,} models were supplied, and compared in all pairs."
N_LEAST_STABLE = 10
#: A band that holds a larger share of the rows is no use for review.
MOST_ROWS = 0.8
#: Each band's highest disagreement. With two classes, an even split of the models gives about ½.
BANDS = {"Never": 0, "Up to 10%": 0.1, "10% to 25%": 0.25, "25% to 40%": 0.4, "Over 40%": 1}


class AuditRun(NamedTuple):
    """What was audited. ``resampling`` is None if the predictions were supplied."""

    resampling: str | None
    n_resamples: int
    n_test: int
    grouped: bool
    n_train: int | None = None
    n_reference_rows: int | None = None
    bootstrap_fraction: float | None = None
    refresh_share: float | None = None
    #: The decision rule in words, unless it is the default.
    rule: str | None = None
    threshold: float | None = None
    n_classes: int | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(Result):
    """What `audit` and `audit_predictions` return.

    Rates are fractions. ``low`` and ``high`` bound a 95% interval. A ratio of nothing to nothing,
    such as ``tpr`` in a group with no positives, is NaN.

    Attributes
    ----------
    overall : DataFrame
        Indexed by ``metric``, with ``value``, ``low`` and ``high``.
    by_group : DataFrame
        ``attribute``, ``group``, ``n``, ``metric``, ``value``, ``low``, ``high`` and ``people``,
        which counts its units. An intersection reads ``sex & race`` and ``F & Black``.
    gaps : DataFrame
        Each group against everyone else: ``attribute``, ``group``, ``metric``, ``difference``,
        ``low``, ``high``, ``ratio`` and ``significant``. Only ``significant`` allows for the
        number of groups, at 5% for each metric.
    error_analysis : DataFrame
        As ``by_group``, with each group split by whether the ensemble is ``correct``. It has no
        ``roc_auc``, which such a split would decide.
    by_row : DataFrame
        One row for each test row, under your own index. With probabilities it has the
        ``reference_score``, and ``score_low`` and ``score_high``, which hold 95% of the members'.
    review : DataFrame
        The band of scores to send for review. It is indexed by the share of flips to be ``caught``,
        and has ``score_low``, ``score_high``, and the share of ``rows`` from one to the other. The
        score is the positive class's probability, or with more classes the likeliest's lead over
        the next. It is empty if nothing flipped, if there are no probabilities, or if a threshold
        or top share selects one of over two classes. See :ref:`the manual <review-band>`.
    settings : dict
        What was run. ``n_redrawn`` counts the samples that were drawn again for lack of a class.
    warnings : tuple of str
        Anything that changes how the result should be read.
    """

    overall: pd.DataFrame
    by_group: pd.DataFrame
    gaps: pd.DataFrame
    error_analysis: pd.DataFrame
    by_row: pd.DataFrame
    review: pd.DataFrame = field(default_factory=review_table)
    _curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    _run: AuditRun
    _run_type = AuditRun
    _template = "audit.html"

    @classmethod
    def _of(
        cls,
        predictions: Predictions,
        test_rows: EvaluationRows,
        run: AuditRun,
        warnings: tuple[str, ...] = (),
        shared: Sequence[Label] = (),
        **recorded: Any,
    ) -> Self:
        """Tabulate some predictions. ``shared`` are classes known to be common in other rows."""
        classes = predictions.classes
        in_test = privacy.shared_classes(
            classes, test_rows.units, predictions.y, predictions.ensemble
        )
        shared = [*shared, *in_test]
        in_words = predictions.rule.in_words(privacy.shown_classes(classes, shared))
        if predictions.by_vote:
            in_words = "Each model decides by a rule of its own."
        run = run._replace(
            rule=in_words, threshold=predictions.rule.threshold, n_classes=len(classes)
        )
        # No resampling is itself a fact: the predictions were supplied.
        facts = {k: v for k, v in run._asdict().items() if v is not None or k == "resampling"}
        return cls(
            **audit_tables(predictions, test_rows),
            settings=recorded | predictions.settings | facts,
            warnings=warnings,
            _run=run,
            _shared=shared,
        )

    def plot(self, kind: str = "churn") -> "Figure":
        """Draw the result. This needs the ``plots`` extra.

        Parameters
        ----------
        kind : {"churn", "prediction", "classification", "calibration", "decision"}
            ``"churn"`` shows how flips spread over rows and groups. The others show unstable
            probabilities: each member's against the reference's; each row's flip rate; and each
            member's calibration curve and decision curve, for up to 50 members.

        Returns
        -------
        matplotlib.figure.Figure
        """
        if kind == "churn":
            return super().plot()
        if kind not in risk_plots.KINDS:
            raise ValueError(f"kind must be one of {['churn', *risk_plots.KINDS]}; got {kind!r}.")
        possible = risk_plots.available(self.by_row, self._curves)
        if kind in possible:
            return self._figure(
                lambda: risk_plots.draw(kind, self.by_row, self._curves, self._run.threshold)
            )
        cause = (
            "They need the probabilities of one positive class. Prediction and classification "
            "also need the reference model's, and calibration and decision the true labels."
        )
        if "std" in self.by_row and not any(k.startswith("score_low") for k in self.by_row):
            cause = "It was saved in format version 1, which keeps no scores. Run it again."
        lacking = [name for name in risk_plots.KINDS if name not in possible]
        raise ValueError(f"This audit cannot give the plots {lacking}. {cause}")

    def _view(self) -> View:
        run = self._run
        overall = self.overall
        units = "test units" if run.grouped else "test rows"
        scope = f"Intervals cover the sampling of {units} and of the {run.n_resamples:,} "
        if run.resampling is None:
            compared = "Two of these models"
            scope += (
                "members, taken as independent. They are conditional on whatever the members "
                "share, such as a training set, and on any reference model."
            )
        else:
            compared = SCHEMES[run.resampling].compared.format(**run._asdict())
            scope += (
                f"resamples. They are conditional on this training set of {run.n_train:,} rows "
                "and on the reference model: another training set would give other values."
            )
        finding = (
            f"{compared} disagree on {rate(overall.loc['disagreement'], '95% interval ')} of rows, "
            f"judging by {run.n_test:,} test rows."
        )
        right = None
        gaps = None
        if "accuracy" in overall.index:
            right = f"A single model is right on {rate(overall.loc['accuracy'])}."
        if len(self.by_group):
            gaps = grouped.about_gaps(self.by_group, self.gaps, "disagreement", "disagreement")
        tables = [in_points(self._headlines())]
        return View(
            paragraph(finding, right), self._advice(), paragraph(gaps, run.rule), tables, scope
        )

    def _advice(self) -> str:
        churn = self.overall.loc["disagreement"]
        if churn["high"] < NEGLIGIBLE:
            return "Flips of this kind are rare, so they need no remedy."
        if churn["value"] == 0:
            return "No decision flipped, but it takes more test rows to show that flips are rare."
        steady = (self.by_row["disagreement"] == 0).mean()
        where = f"The models all agree on {steady:.0%} of rows, so look at who bears the flips."
        return paragraph(
            where if 0.5 <= steady < 0.995 else None,
            self._about_review(),
            "If this many flips are too many, run `diagnose` to learn their cause, and `compare` "
            "to try simpler or averaged models on your data.",
        )

    def _about_review(self) -> str | None:
        if "std" not in self.by_row:
            return "Without probabilities, there is no band of scores to review."
        if self.review.empty:
            return None
        rows, low, high = self.review.loc[0.9]
        if rows > MOST_ROWS:
            return f"No narrow band of scores holds the flips: nine in ten take {rows:.0%} of rows."
        digits = 1 - math.floor(math.log10(high - low or 1))  # two of the band's width
        band = f"that score from {round(low, digits):g} to {round(high, digits):g}"
        if self._run.n_classes != 2:
            band = f"whose likeliest class leads the next by at most {round(high, digits):g}"
        return f"To catch about nine flips in ten, review the {100 * rows:.2g}% of rows {band}."

    def _draw(self) -> "Figure":
        from stability.results import theme

        everyone = self.overall.loc[["disagreement"]]
        fig = grouped.draw(everyone, self._groups(), "Disagreement", above=2)
        spread = fig.axes[0]
        churn = 100 * self.by_row["disagreement"]
        weights = np.full(len(churn), 100 / len(churn))
        edges = np.arange(0, churn.max() + 5.01, 5).tolist()
        spread.hist(churn, edges, weights=weights, color=theme.GREY)
        spread.set_title("How flips spread over rows")
        spread.set(xlabel="A row's disagreement (%)", ylabel="Test rows (%)")
        return fig

    def _page(self, lines: pd.Index | None = None) -> dict[str, Any]:
        """``lines`` has each test row's line, and their file's name. Else rows go by position.

        The index of ``by_row`` is never shown, since it may hold names or addresses.
        """
        scheme = SCHEMES.get(self._run.resampling or "")
        groups = self._groups()
        groups["spared"] = groups["gap"] < 0
        disagreement = self.by_row["disagreement"]
        bands = pd.cut(disagreement, [-1, *BANDS.values()], labels=list(BANDS))
        counts = bands.value_counts(sort=False)
        worst = _least_stable(self.by_row)
        return grouped.for_page(groups) | {
            "method": (scheme.method if scheme else SUPPLIED).format(**self._run._asdict()),
            "reference_saw_all": scheme and scheme.pairing != "reference",
            "headlines": [(METRICS[name], row) for name, row in self._headlines().iterrows()],
            "overall": self.overall,
            "has_accuracy": "accuracy" in self.overall.index,
            "risks": risk_plots.for_page(self.by_row),
            "threshold": self._run.threshold,
            "bands": [(name, n, n / len(disagreement)) for name, n in counts.items()],
            "tenth": _share_of_worst_tenth(disagreement),
            "rows": worst.head(N_LEAST_STABLE).to_dict("index"),
            "lines": lines,
            "n_tied": len(worst.iloc[N_LEAST_STABLE:]),
        }

    def _headlines(self) -> pd.DataFrame:
        return self.overall.loc[[name for name in HEADLINES if name in self.overall.index]]

    def _groups(self) -> pd.DataFrame:
        return grouped.with_gaps(self.by_group, self.gaps, "disagreement", beside=["accuracy"])


def _share_of_worst_tenth(disagreement: pd.Series) -> float | None:
    """Return how much of all disagreement the least stable tenth of rows bears, if there is any."""
    if not disagreement.any():
        return None
    return disagreement.nlargest(math.ceil(len(disagreement) / 10)).sum() / disagreement.sum()


def _least_stable(by_row: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that flip most, by position, and then any that tie with the last."""
    # Many rows split the vote evenly, and their scores' spread tells them apart.
    keys = [name for name in ("disagreement", "std", "flip_rate") if name in by_row]
    flipping = by_row.reset_index(drop=True).query("disagreement > 0")
    return flipping.nlargest(N_LEAST_STABLE, keys, keep="all")
