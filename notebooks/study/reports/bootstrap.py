"""Estimates of churn from one training set, beside true churn. A run is one stage."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from study import plots
from study.display import Table, number, show, span
from study.results import Results
from study.statistics.standard_errors import Estimate, from_draws, mean

CELL = ["population", "learner"]
N_DRAWS = 500
GEOMETRIC = "√(bootstrap · halves)"
#: For each interval, the stored estimate that has it, and the true value to look for in it.
INTERVALS = {
    "bootstrap": ("bootstrap", "full"),
    "halves": ("halves", "full"),
    "halves, against D(n/2)": ("halves", "half"),
    "seeds": ("seeds", "full"),
    "refresh": ("refresh", "full"),
    "diagnose": ("diagnose disagreement", "full"),
}
#: For each remedy, its forecast, and the true churn after and before it.
FORECASTS = {
    "Five seeds": ("diagnose averaged_seeds", "five_seeds", "one_seed"),
    "Twice the data": ("diagnose doubled_data", "double", "full"),
}
UNSEEDED = ("logistic", "25 neighbours", "1 neighbour")


def stage_of(run: Results) -> str:
    """Return a run's stage, which its name ends with."""
    return run.name.removeprefix("bootstrap_")


def learners(run: Results) -> list[str]:
    """Return the learners, in the order in which they were run."""
    return list(run.table("truths.csv")["learner"].unique())


def truths(run: Results, column: str = "value") -> pd.DataFrame:
    """Return the true values, or their ``se``, by population and learner."""
    return run.table("truths.csv").pivot(index=CELL, columns="quantity", values=column)


def estimates(run: Results) -> pd.DataFrame:
    """Return what was estimated from each training set, by population and learner."""
    found = run.table("estimates.csv.gz")
    return found.pivot(index=[*CELL, "dataset"], columns="quantity", values="value")


def candidates(run: Results) -> pd.DataFrame:
    """Return each way of estimating true churn, for each training set."""
    values = estimates(run)
    halves = values["diagnose halves"]
    return pd.DataFrame(
        {
            "bootstrap": values["bootstrap"],
            "halves": values["halves"],
            "halves ÷ √2": halves / np.sqrt(2),
            GEOMETRIC: np.sqrt(values["bootstrap"] * halves),
            "extrapolated": values["diagnose disagreement"],
            "seeds": values["seeds"],
            "refresh": values["refresh"],
        }
    )


def ratio_draws(run: Results) -> dict[str, np.ndarray]:
    """Return each candidate ÷ true churn, as draws × populations × learners × training sets.

    The first draw is the observed one. The others redraw each true value within its error, and
    each population's training sets. Populations and learners are in alphabetical order.
    """
    truth = truths(run)["full"].unstack().to_numpy()
    truth_se = truths(run, "se")["full"].unstack().to_numpy()
    n_populations, n_learners = truth.shape
    n_sets = run.provenance["settings"]["datasets"]

    rng = np.random.default_rng(0)
    drawn_truth = rng.normal(truth, truth_se, size=(1 + N_DRAWS, *truth.shape))
    drawn_truth[0] = truth
    # The learners share a population's training sets, so they share each draw of them.
    drawn_sets = rng.integers(n_sets, size=(1 + N_DRAWS, n_populations, 1, n_sets))
    drawn_sets[0] = np.arange(n_sets)

    ratios = {}
    for name, column in candidates(run).items():
        values = column.to_numpy().reshape(1, n_populations, n_learners, n_sets)
        ratios[name] = np.take_along_axis(values, drawn_sets, axis=3) / drawn_truth[..., None]
    return ratios


def bias_draws(run: Results) -> pd.DataFrame:
    """Return the absolute bias, averaged over populations and learners, as draws × candidates."""
    bias = {}
    for name, ratios in ratio_draws(run).items():
        bias[name] = abs(ratios.mean(axis=3) - 1).mean(axis=(1, 2))
    return pd.DataFrame(bias)


def error_draws(run: Results) -> pd.DataFrame:
    """Return the root-mean-square error of one training set's estimate, as draws × candidates."""
    error = {}
    for name, ratios in ratio_draws(run).items():
        error[name] = np.sqrt(((ratios - 1) ** 2).mean(axis=(1, 2, 3)))
    return pd.DataFrame(error)


def lead_over(rival: str, draws: pd.DataFrame) -> Estimate:
    """Return how much smaller extrapolation's bias or error is than a rival's."""
    return from_draws((draws[rival] - draws["extrapolated"]).to_numpy())


def coverage(run: Results, label: str) -> Estimate:
    """Return how often one of `INTERVALS` holds its true value, in percent."""
    # The learners share their training sets, so a training set is the unit.
    return mean(_intervals(run, label).groupby(["population", "dataset"])["holds"].mean())


def churn_removed(run: Results, remedy: str) -> pd.DataFrame:
    """Return the ``forecast`` and the ``true`` share of churn that a remedy removes, in percent."""
    forecast, after, before = FORECASTS[remedy]
    means = estimates(run).groupby(CELL).mean()
    truth = truths(run)
    left = {
        "forecast": means[forecast] / means["diagnose disagreement"],
        "true": truth[after] / truth[before],
    }
    return 100 * (1 - pd.DataFrame(left))


def masks_and_refits(runs: Sequence[Results]) -> pd.DataFrame:
    """Return the test of Monte Carlo dropout, by method, dropout rate and population."""
    found = pd.concat(run.table("dropout.csv.gz") for run in runs)
    found["ratio"] = found["value"] / found["truth"]
    return found.groupby(["method", "dropout", "population"])[["ratio", "rho", "truth"]].mean()


def refresh_curves(runs: Sequence[Results]) -> pd.DataFrame:
    """Return churn as a percentage of true churn. A column is a percentage of rows replaced."""
    truth = pd.concat(truths(run) for run in runs)
    curves = 100 * truth.filter(like="refreshed").div(truth["full"], axis=0)
    curves.columns = [100 * float(name.removeprefix("refreshed ")) for name in curves]
    return curves.sort_index(axis=1)


def error_table(runs: Sequence[Results]) -> Table:
    """Tabulate each candidate's bias and error."""
    rows: dict[str, dict[str, str]] = {}
    for measure, draws_of in {"Bias": bias_draws, "Error": error_draws}.items():
        for run in runs:
            for name, draws in draws_of(run).items():
                cell = show(from_draws(draws.to_numpy()), 2)
                rows.setdefault(name, {})[f"{measure}, {stage_of(run)}"] = cell
    return Table(
        rows,
        "As shares of true churn, ± SE. Bias is the absolute bias, averaged over learners and "
        "populations. Error is the root-mean-square error of one training set's estimate.",
    )


def coverage_table(run: Results) -> Table:
    """Tabulate how often each interval holds true churn, and how wide it is."""
    rows = {}
    for label in INTERVALS:
        intervals = _intervals(run, label)
        width = (intervals["high"] - intervals["low"]) / intervals["full"]
        rows[label] = {
            "Holds true churn, %": show(coverage(run, label), 0),
            "By learner, %": span(intervals.groupby("learner")["holds"].mean(), 0),
            "Median width ÷ truth": number(width.median(), 2),
        }
    caption = f"95% intervals against true churn, on the {stage_of(run)} populations, ± SE."
    return Table(rows, caption)


def forecast_table(run: Results) -> Table:
    """Tabulate the forecasts of `diagnose` beside what the remedies truly remove."""
    rows: dict[str, dict[str, str]] = {name: {} for name in learners(run)}
    for remedy in FORECASTS:
        for source, shares in churn_removed(run, remedy).items():
            for name, row in rows.items():
                row[f"{remedy}: {source}"] = show(mean(shares.xs(name, level="learner")), 0)
    return Table(
        rows,
        f"The share of churn removed, in percent: the mean ± SE over the {stage_of(run)} "
        "populations.",
    )


def dropout_table(runs: Sequence[Results]) -> Table:
    """Tabulate disagreement across masks and across bootstrap fits, against true churn."""
    found = masks_and_refits(runs)
    rows: dict[str, dict[str, str]] = {}
    for rate in found.index.unique("dropout"):
        row = rows[f"{rate:g}"] = {}
        for column, label in {"ratio": "ratio to truth", "rho": "rank correlation"}.items():
            for method in ("masks", "bootstrap"):
                values = found.loc[(method, rate), column]
                row[f"{method.capitalize()}: {label}"] = show(mean(values), 2)
    return Table(
        rows,
        "Disagreement across masks and across bootstrap fits of the MLP, against true churn: "
        "overall, and in how they rank rows. Mean ± SE over the populations.",
        corner="Dropout",
    )


def draw_against_truth(runs: Sequence[Results]) -> None:
    """Draw three estimates ÷ true churn for each learner, with a panel for each run."""
    looks = {
        "bootstrap": {"color": plots.NEUTRALS[1], "marker": "s"},
        "halves": {"color": plots.GREY, "marker": "^"},
        "extrapolated": {"color": plots.INK, "marker": "o"},
    }
    names = learners(runs[0])
    places = np.array([names.index(name) for name in sorted(names)])
    figure, (axes,) = plots.figure(1, len(runs), 4.2, sharex=True, sharey=True, squeeze=False)
    for ax, run in zip(axes, runs, strict=True):
        ratios = ratio_draws(run)
        n_datasets = len(truths(run).groupby("population")) * run.provenance["settings"]["datasets"]
        for shift, (name, look) in zip((-0.22, 0, 0.22), looks.items(), strict=True):
            draws = ratios[name].mean(axis=(1, 3))
            se = draws[1:].std(axis=0, ddof=1)
            plots.interval(ax, draws[0], places + shift, x_se=se, n=n_datasets, label=name, **look)
        ax.axvline(1, color=plots.GREY, zorder=1)
        ax.set(title=stage_of(run).capitalize(), xlabel="Estimate ÷ true churn")
    axes[0].set_yticks(range(len(names)), names)
    axes[0].invert_yaxis()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


def draw_refresh(runs: Sequence[Results]) -> None:
    """Draw churn against the share of training rows replaced, for each learner."""
    curves = refresh_curves(runs)
    seeded = [name for name in learners(runs[0]) if name not in UNSEEDED]
    panels = {"No randomness": UNSEEDED, "With a seed": seeded}
    looks = [
        {"color": plots.INK, "marker": "o", "linestyle": "-"},
        {"color": plots.NEUTRALS[1], "marker": "s", "linestyle": "-"},
        {"color": plots.GREY, "marker": "^", "linestyle": "-"},
        {"color": plots.INK, "marker": "v", "linestyle": "--"},
    ]
    _, axes = plots.figure(1, 2, height=3.1, sharey=True)
    for ax, (title, names) in zip(axes, panels.items(), strict=True):
        for name, look in zip(names, looks, strict=False):
            part = curves.xs(name, level="learner")
            se = part.sem().fillna(0)  # one population gives no bar
            plots.interval(ax, part.columns, part.mean(), y_se=se, n=len(part), label=name, **look)
        ax.set(title=title, xlabel="Training rows replaced (%)")
        ax.legend(loc="lower right")
    axes[0].set(ylabel="Churn (% of true churn)", ylim=(0, None))


def _intervals(run: Results, label: str) -> pd.DataFrame:
    quantity, target = INTERVALS[label]
    found = run.table("estimates.csv.gz")
    intervals = found[found["quantity"] == quantity].join(truths(run), on=CELL)
    intervals["holds"] = 100.0 * intervals[target].between(intervals["low"], intervals["high"])
    return intervals
