"""The experiment on a fine-tuned transformer: its tables, its figure and its verdict."""

from itertools import product

from study import plots
from study.display import Table, listing, number, show
from study.reports.claims import is_negative, is_positive
from study.results import Results

CHEAP_RIVALS = ["more dropout", "weight decay", "decay to pretrained"]
CONSISTENCY = ["DCT", "R-Drop"]
#: An arm that wins may lose so many points of accuracy.
ALLOWED_LOSS = 0.5
MATCHED = ["matched means", "matched shares"]
#: In the order of the tables and the figure.
ARMS = ["plain", *CHEAP_RIVALS, "two passes", *CONSISTENCY, "two seeds", "twice the data"]
ARMS += ["frozen embeddings", *MATCHED]


def pilot_table(pilot: Results, corpus: str) -> Table:
    """Tabulate every setting that the pilot tried."""
    tried = pilot.table("pilot.csv")
    rows = {}
    for row in tried[tried["dataset"] == corpus].itertuples():
        name = f"{row.arm}, {row.strength:g}"
        if row.arm == "plain":
            name += f", {row.epochs} epochs"
        rows[name] = {
            "Accuracy": show((row.accuracy, row.accuracy_se)),
            "Churn": show((row.churn, row.churn_se)),
            "Chosen": "yes" if row.chosen else "",
        }
    caption = (
        f"The {corpus}' pilot, in percent ± SE. The plain arm's strength is its learning rate, "
        "and a decay is the total over all steps."
    )
    return Table(rows, caption)


def forecast_table(forecast: Results) -> Table:
    """Tabulate the plain arm, and what chapter 5 forecasts from it."""
    titles = {
        "accuracy": "Accuracy",
        "churn": "Churn between retrains",
        "seed_churn": "Churn between seeds",
        "forecast_two_seeds": "Forecast change, from two seeds",
        "forecast_endless_seeds": "The most that calmer seeds could give",
    }
    corpora = _corpora(forecast)
    rows = {
        title: {corpus: show(forecast[corpus, "plain", quantity]) for corpus in corpora}
        for quantity, title in titles.items()
    }
    return Table(rows, "The plain arm, in points, ± one standard error.")


def plain_table(run: Results) -> Table:
    """Tabulate the plain arm's accuracy, and the sources of its churn."""
    sources = {
        "Accuracy": ("plain", "accuracy"),
        "Accuracy of always guessing the commonest class": ("commonest class", "accuracy"),
        "Churn between retrains": ("plain", "churn"),
        "Churn between seeds": ("plain", "seed_churn"),
        "The rest, which is the sample's part": ("plain", "sample_part"),
        "Churn forced by predicting a class more or less often": ("plain", "forced_churn"),
    }
    rows = {
        title: {corpus.capitalize(): show(run[corpus, arm, quantity]) for corpus in _corpora(run)}
        for title, (arm, quantity) in sources.items()
    }
    return Table(rows, "Plain fine-tuning, in percent ± SE.")


def outcomes_table(forecast: Results, run: Results) -> Table:
    """Set the forecasts beside what happened."""
    sources = {
        "Two seeds: forecast": (forecast, "plain", "forecast_two_seeds"),
        "Two seeds: observed": (run, "two seeds", "d_churn"),
        "Observed − forecast": (run, "two seeds", "beyond_forecast_two_seeds"),
        "DCT: limit, if it only calms seeds": (forecast, "plain", "forecast_endless_seeds"),
        "DCT: observed": (run, "DCT", "d_churn"),
    }
    rows = {}
    for title, (stored, arm, quantity) in sources.items():
        rows[title] = {
            corpus.capitalize(): show(stored[corpus, arm, quantity], sign=True)
            for corpus in _corpora(run)
        }
    return Table(rows, "Changes in churn between retrains, in points ± SE.")


def calming_table(run: Results) -> Table:
    """Tabulate how far an arm's change in churn lies from what its calmer seeds explain."""
    titles = {"d_seed_churn": "Seeds", "d_churn": "Retrains", "beyond_calming": "Unexplained"}
    rows = {}
    for corpus, loss in product(_corpora(run), [*CONSISTENCY, "weight decay"]):
        changes = {title: show(run[corpus, loss, q], sign=True) for q, title in titles.items()}
        rows[f"{corpus.capitalize()}, {loss}"] = changes
    caption = (
        "Changes in churn between seeds and between retrains, in points ± SE. The last column is "
        "the change between retrains that calmer seeds do not explain."
    )
    return Table(rows, caption)


def arms_table(run: Results, corpus: str) -> Table:
    """Tabulate each arm's changes from the plain one, and its cost."""
    times = {arm: run[corpus, arm, "relative_time"] for arm in _arms(run, corpus)[1:]}
    rows = {
        arm: _changes(run, corpus, arm) | {"Time to fit": number(time.value) + "×"}
        for arm, time in times.items()
    }
    widest = max(time.se for time in times.values())
    caption = (
        f"The {corpus}: changes from plain fine-tuning, in points ± SE. "
        f"Times leave out the frozen layers, and have SEs of up to {number(widest, 2)}×."
    )
    return Table(rows, caption)


def stronger_table(stronger: Results, corpus: str) -> Table:
    """Tabulate each arm's changes from the plain one, a step beyond the pilot's choice."""
    rows = {arm: _changes(stronger, corpus, arm) for arm in _arms(stronger, corpus)[1:]}
    return Table(rows, f"The {corpus}, one step stronger: changes in points ± SE.")


def shares_table(shares: Results) -> Table:
    """Tabulate what matching the classes' shares changes."""
    rows = {}
    for corpus, arm in product(_corpora(shares), MATCHED):
        forced = {"Forced churn": show(shares[corpus, arm, "d_forced_churn"], sign=True)}
        rows[f"{corpus.capitalize()}, {arm}"] = forced | _changes(shares, corpus, arm)
    return Table(rows, "Changes from plain fine-tuning, in points ± SE.")


def trade_figure(run: Results) -> None:
    """Draw each arm's changes in churn and in accuracy, with a line for each arm."""
    arms = _arms(run, "reviews")[1:]
    fig, axes = plots.figure(1, 2, height=4, sharey=True)
    looks = {"reviews": (-0.15, plots.INK, "o"), "tweets": (0.15, "#D55E00", "s")}
    for ax, measure in zip(axes, ("churn", "accuracy"), strict=True):
        for corpus, (offset, colour, marker) in looks.items():
            own = _arms(run, corpus)[1:]
            values, errors = zip(*(run[corpus, arm, f"d_{measure}"] for arm in own), strict=True)
            places = [arms.index(arm) + offset for arm in own]
            look = {"color": colour, "marker": marker, "label": corpus.capitalize()}
            plots.interval(
                ax, values, places, x_se=errors, n=run.provenance["settings"]["samples"], **look
            )
        ax.axvline(0, color=plots.GREY, linewidth=0.8)
        ax.set_xlabel(f"Change in {measure}\n(points)")
    axes[0].set_yticks(range(len(arms)), arms)
    axes[0].invert_yaxis()
    fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)


def winners(run: Results, corpus: str) -> list[str]:
    """List the arms that win at equal accuracy."""
    return [
        arm
        for arm in _arms(run, corpus)
        if is_negative(run[corpus, arm, "d_churn"])
        and run[corpus, arm, "d_accuracy"].value >= -ALLOWED_LOSS
    ]


def worth_their_cost(run: Results, corpus: str) -> list[str]:
    """List the consistency losses that win, and clearly beat each cheap rival that does."""
    won = winners(run, corpus)
    rivals = [arm for arm in CHEAP_RIVALS if arm in won]
    return [
        arm
        for arm in CONSISTENCY
        if arm in won
        and all(is_negative(run[corpus, arm, f"churn_vs_{rival}"]) for rival in rivals)
    ]


def doing_more(run: Results, corpus: str) -> list[str]:
    """List the consistency losses that remove clearly more churn than calmer seeds explain."""
    return [arm for arm in CONSISTENCY if is_negative(run[corpus, arm, "beyond_calming"])]


def verdict(run: Results, corpus: str) -> str:
    """Apply the rules that were fixed in advance."""
    miss = run[corpus, "two seeds", "beyond_forecast_two_seeds"]
    forecast = "holds" if is_positive(miss) is None else "fails"
    is_beyond = is_negative(run[corpus, "DCT", "beyond_forecast_endless_seeds"])
    return (
        f"On the {corpus}, these win at equal accuracy: {listing(winners(run, corpus))}. "
        f"Losses shown to be worth their cost: {listing(worth_their_cost(run, corpus))}. "
        f"The forecast for two seeds {forecast}, and the bound on DCT "
        f"{'fails' if is_beyond else 'holds'}. "
        f"Losses that do more than calm seeds: {listing(doing_more(run, corpus))}."
    )


def _changes(run: Results, corpus: str, arm: str) -> dict[str, str]:
    return {
        "Churn": show(run[corpus, arm, "d_churn"], sign=True),
        "Accuracy": show(run[corpus, arm, "d_accuracy"], sign=True),
    }


def _corpora(run: Results) -> list[str]:
    return list(run.statistics.index.unique("dataset"))


def _arms(run: Results, corpus: str) -> list[str]:
    present = run.statistics.loc[corpus].index.unique("arm")
    return [arm for arm in ARMS if arm in present]
