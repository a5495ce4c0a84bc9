"""The linear simulation's tables and figures, from a run of ``notebooks/linear.ipynb``."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from study import plots, published
from study.display import Table, beside_published, show
from study.linear_simulation import DCT_SWEEP, DROPOUT_SWEEP, RIDGE_SWEEP, SETTINGS
from study.results import Results
from study.statistics.standard_errors import Estimate

#: The arm that the original study tests.
PRIMARY = "DCT lam=5"
SWEEPS = {"ridge": list(RIDGE_SWEEP), "dropout": list(DROPOUT_SWEEP), "DCT": list(DCT_SWEEP)}
CONTRAST_LABELS = {
    "DCT lam=0.5, masks": "Masks − closed form, λ = 0.5",
    "DCT lam=1.5, masks": "Masks − closed form, λ = 1.5",
    "DCT lam=5, masks": "Masks − closed form, λ = 5",
    "DCT lam=15, masks": "Masks − closed form, λ = 15",
    "DCT lam=5, masks, 2 passes": "Two passes − five",
    "bagging-5 of dropout=0.3": "Bagged − single, dropout",
    "bagging-5 of DCT lam=5": "Bagged − single, λ = 5",
}
#: The settings in the order of a figure's panels, so that `top` is the top row.
PANELS = sorted(SETTINGS, key=lambda setting: setting.startswith("bottom"))


def dataset_name(setting: str, rotation: int, n_rotations: int) -> str:
    """Name a setting as a run stores it."""
    return setting if n_rotations == 1 else f"{setting}, rotation {rotation}"


def matched_gap(run: Results, setting: str, sweep: str = "dropout", rotation: int = 0) -> Estimate:
    """Return the primary arm's agreement minus a sweep's, at exactly the same accuracy."""
    return run[_dataset(run, setting, rotation), PRIMARY, f"agreement_vs_matched_{sweep}"]


def gaps_by_rotation(run: Results, setting: str) -> pd.DataFrame:
    """Return the ``value`` and ``se`` of the gap to dropout's sweep, under each rotation."""
    rotations = range(_n_rotations(run))
    return pd.DataFrame([matched_gap(run, setting, rotation=each) for each in rotations])


def against_published(run: Results) -> pd.DataFrame:
    """Set the run's cells of Table 5 beside the published ones, under the original's rotation."""
    statistics = run.statistics.reset_index()
    settings = {_dataset(run, setting): setting for setting in SETTINGS}
    statistics["dataset"] = statistics["dataset"].replace(settings)
    return published.compare(published.our_cells("linear", statistics))


def sweeps_figure(run: Results) -> Figure:
    """Draw agreement against accuracy, as each penalty grows."""
    figure, axes = plots.figure(2, 2, height=6.2)
    for ax, setting in zip(axes.flat, PANELS, strict=True):
        for label, arms in SWEEPS.items():
            x, x_se = _along(run, setting, arms, "accuracy")
            y, y_se = _along(run, setting, arms, "agreement")
            look = plots.style(arms[0]) | {"markersize": 3.5, "linestyle": "-", "linewidth": 1}
            colour = look["color"]
            plots.interval(
                ax,
                x,
                y,
                x_se=x_se,
                y_se=y_se,
                n=run.n_trials,
                ecolor=(colour, 0.3),
                label=label,
                **look,
            )
            ax.plot(x[0], y[0], "o", markersize=10, fillstyle="none", color=colour)
        ax.set(title=setting, xlabel="Accuracy (%)", ylabel="Agreement (%)")
    axes[0, 0].legend()
    return figure


def matched_table(run: Results) -> Table:
    """Tabulate the primary arm's distance from each sweep, at equal accuracy."""
    rows = {}
    for sweep in ("dropout", "ridge"):
        rows[f"DCT − {sweep}"] = {
            setting: show(matched_gap(run, setting, sweep), 2, sign=True) for setting in SETTINGS
        }
    return Table(rows, "Difference in agreement at equal accuracy, for λ = 5, in points ± SE.")


def published_table(run: Results) -> Table:
    """Lay out the original's Table 5, with the run's values above the published ones."""
    labels = {
        "agreement_vs_dropout_sweep": "Gap to dropout's frontier",
        "agreement_vs_ridge_sweep": "Gap to ridge's frontier",
        "equivalent_q": "Rate with equal agreement",
        "accuracy_gap": "Accuracy gap at that rate",
    }
    caption = "The original's Table 5: DCT with λ = 5, ± SE. Under each value is the published one."
    return beside_published(against_published(run), caption, labels=labels, by_arm=False)


def rates_figure(run: Results) -> Figure:
    """Draw the dropout rate that each λ imitates: predicted, and measured in two ways."""
    figure, axes = plots.figure(2, 2, height=5, sharex=True, sharey=True)
    lams = np.array(list(DCT_SWEEP.values()))
    for ax, setting in zip(axes.flat, PANELS, strict=True):
        predicted, _ = _along(run, setting, DCT_SWEEP, "q_gradient")
        ax.plot(lams, predicted, color=plots.INK, linewidth=1, label="predicted")
        rate, se = _along(run, setting, DCT_SWEEP, "q_nearest")
        plots.interval(
            ax, lams, rate, y_se=se, n=run.n_trials, label="nearest weights", **plots.style("DCT")
        )
        rate, se = _along(run, setting, DCT_SWEEP, "equivalent_q")
        beside = 1.15 * lams  # so that the two measurements do not hide each other
        plots.interval(
            ax,
            beside,
            rate,
            y_se=se,
            n=run.n_trials,
            label="equal agreement",
            marker="x",
            color=plots.GREY,
        )
        ax.set(title=setting, xscale="log", xlabel="λ", ylabel="Dropout rate", ylim=(0, 1))
        ax.set_xticks(lams, [f"{lam:g}" for lam in lams])
        ax.minorticks_off()
        ax.label_outer()
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def rates_table(run: Results) -> Table:
    """Tabulate the predicted rates, and those with the nearest weights."""
    rows = {}
    for arm, lam in DCT_SWEEP.items():
        for label, quantity in {"predicted": "q_gradient", "measured": "q_nearest"}.items():
            rows[f"λ = {lam}, {label}"] = {
                setting: show(run[setting, arm, quantity], 3) for setting in SETTINGS
            }
    caption = "The dropout rate, predicted by matching slopes and measured by the nearest weights"
    return Table(rows, f"{caption}, ± SE.")


def largest(run: Results, quantity: str, arms: Iterable[str]) -> Estimate:
    """Return the estimate that is furthest from zero, over some arms and every setting."""
    estimates = [run[setting, arm, quantity] for arm in arms for setting in SETTINGS]
    return max(estimates, key=lambda estimate: abs(estimate.value))


def contrasts_table(run: Results, score: str) -> Table:
    """Tabulate what masks, passes and bagging do to ``accuracy`` or ``agreement``."""
    rows = {}
    for arm, label in CONTRAST_LABELS.items():
        rows[label] = {
            setting: show(run[setting, arm, f"d_{score}"], 2, sign=True) for setting in SETTINGS
        }
    return Table(rows, f"Paired differences in {score}, in points ± SE.")


def rotations_figure(run: Results) -> Figure:
    """Draw the gap to dropout's sweep under each rotation of the features."""
    figure, axes = plots.figure(2, 2, height=4.4, sharex=True, sharey=True)
    for ax, setting in zip(axes.flat, PANELS, strict=True):
        gaps = gaps_by_rotation(run, setting)
        ax.axhline(0, color=plots.GREY, linewidth=0.8)
        plots.interval(
            ax, gaps.index, gaps["value"], y_se=gaps["se"], n=run.n_trials, **plots.style("DCT")
        )
        ax.set(title=setting, xlabel="Rotation", ylabel="DCT − dropout", xticks=gaps.index)
        ax.label_outer()
    return figure


def _n_rotations(run: Results) -> int:
    return run.provenance["settings"]["rotations"]


def _dataset(run: Results, setting: str, rotation: int = 0) -> str:
    return dataset_name(setting, rotation, _n_rotations(run))


def _along(run: Results, setting: str, arms: Iterable[str], quantity: str) -> np.ndarray:
    """Return a row of values and a row of standard errors, with a column for each arm."""
    return np.array([run[_dataset(run, setting), arm, quantity] for arm in arms]).T
