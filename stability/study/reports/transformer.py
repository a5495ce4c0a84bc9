"""The experiment on a fine-tuned transformer: its tables, its figure and its verdict."""

from stability.study import plots
from stability.study.display import Table, listing, number, show
from stability.study.results import Results

CHEAP_RIVALS = ["more dropout", "weight decay", "decay to pretrained"]
CONSISTENCY = ["DCT", "R-Drop"]
#: An arm that wins may lose so many points of accuracy.
ALLOWED_LOSS = 0.5
#: Each arm's colour and marker.
LOOKS = {
    "plain": (plots.INK, "*"),
    "more dropout": ("#E69F00", "s"),
    "weight decay": ("#0072B2", "o"),
    "decay to pretrained": ("#56B4E9", "o"),
    "two passes": (plots.GREY, "D"),
    "DCT": ("#D55E00", "D"),
    "R-Drop": ("#5D3A9B", "D"),
    "two seeds": ("#009E73", "^"),
    "twice the data": ("#CC79A7", "v"),
    "frozen embeddings": (plots.GREY, "s"),
}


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
    caption = f"The {corpus}' pilot, in points. The plain arm's strength is its learning rate."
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
    corpora = forecast.statistics.index.unique("dataset")
    rows = {
        title: {corpus: show(forecast[corpus, "plain", quantity]) for corpus in corpora}
        for quantity, title in titles.items()
    }
    return Table(rows, "The plain arm, in points, ± one standard error.")


def arms_table(run: Results, corpus: str) -> Table:
    """Tabulate each arm's changes from the plain one, and its cost."""
    titles = {"d_churn": "Retrains", "d_seed_churn": "Seeds", "d_accuracy": "Accuracy"}
    rows: dict[str, dict[str, str]] = {}
    for arm in _arms(run, corpus)[1:]:
        rows[arm] = {title: show(run[corpus, arm, q], sign=True) for q, title in titles.items()}
        rows[arm]["Time to fit"] = number(run[corpus, arm, "relative_time"].value) + "×"
    caption = f"The {corpus}: changes in churn and accuracy, in points, ± one standard error."
    return Table(rows, caption)


def trade_figure(run: Results) -> None:
    """Draw each arm's change in accuracy against its change in churn."""
    corpora = run.statistics.index.unique("dataset")
    fig, axes = plots.figure(1, len(corpora), height=4)
    for ax, corpus in zip(axes, corpora, strict=True):
        for arm in _arms(run, corpus):
            x = run[corpus, arm, "d_churn"]
            y = run[corpus, arm, "d_accuracy"]
            colour, marker = LOOKS[arm]
            look = {"color": colour, "marker": marker, "markersize": 6, "label": arm}
            plots.interval(ax, x.value, y.value, x_se=x.se, y_se=y.se, **look)
        ax.set(title=corpus.capitalize(), xlabel="Change in churn (points)")
    axes[0].set_ylabel("Change in accuracy (points)")
    fig.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)


def winners(run: Results, corpus: str) -> list[str]:
    """List the arms that win at equal accuracy."""
    return [
        arm
        for arm in _arms(run, corpus)
        if _is_clearly_negative(run, corpus, arm, "d_churn")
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
        and all(_is_clearly_negative(run, corpus, arm, f"churn_vs_{rival}") for rival in rivals)
    ]


def doing_more(run: Results, corpus: str) -> list[str]:
    """List the consistency losses that remove clearly more churn than calmer seeds explain."""
    return [arm for arm in CONSISTENCY if _is_clearly_negative(run, corpus, arm, "beyond_calming")]


def verdict(run: Results, corpus: str) -> str:
    """Apply the rules that were fixed in advance."""
    miss = run[corpus, "two seeds", "beyond_forecast_two_seeds"]
    forecast = "holds" if abs(miss.value) <= 2 * miss.se else "fails"
    is_beyond = _is_clearly_negative(run, corpus, "DCT", "beyond_forecast_endless_seeds")
    return (
        f"On the {corpus}, these win at equal accuracy: {listing(winners(run, corpus))}. "
        f"Of the consistency losses, worth their cost: {listing(worth_their_cost(run, corpus))}. "
        f"The forecast for two seeds {forecast}, and the bound on DCT "
        f"{'fails' if is_beyond else 'holds'}. "
        f"Losses that do more than calm seeds: {listing(doing_more(run, corpus))}."
    )


def _arms(run: Results, corpus: str) -> list[str]:
    present = run.statistics.loc[corpus].index.unique("arm")
    return [arm for arm in LOOKS if arm in present]


def _is_clearly_negative(run: Results, corpus: str, arm: str, quantity: str) -> bool:
    estimate = run[corpus, arm, quantity]
    return estimate.value < -2 * estimate.se
