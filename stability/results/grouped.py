"""How a result shows one metric by group: which groups, their figure, and their gaps in words."""

from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stability.checks.privacy import FEWEST_PEOPLE, are_enough
from stability.results.page import axis_end
from stability.results.prose import paragraph

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_NAMED = 3
MAX_DRAWN = 30
MAX_LISTED = 150
KEYS = ["attribute", "group"]


def of_metric(by_group: pd.DataFrame, metric: str, beside: list[str]) -> pd.DataFrame:
    """Return each group's figures for one metric, and for others under their names as a prefix."""
    groups = _of_metric(by_group, metric)
    for name in beside:
        figures = with_enough_people(_of_metric(by_group, name))[["value", "low", "high"]]
        groups = groups.join(figures.add_prefix(f"{name}_"))
    return groups


def with_gaps(
    by_group: pd.DataFrame, gaps: pd.DataFrame, metric: str, beside: list[str]
) -> pd.DataFrame:
    """Add to those each group's gap from everyone else, and whether it is ``real``."""
    groups = of_metric(by_group, metric, beside)
    own_gaps = _gaps_to_show(by_group, gaps, metric).reindex(groups.index)
    return groups.assign(
        gap=own_gaps["difference"],
        gap_low=own_gaps["low"],
        gap_high=own_gaps["high"],
        real=own_gaps["significant"].eq(True),
    )


def shown(groups: pd.DataFrame, at_most: int) -> pd.DataFrame:
    """Choose some groups to show, preferring those marked ``real``, and then the large."""
    groups = with_enough_people(groups.reset_index())
    return groups.sort_values(["real", "n"], ascending=False).head(at_most).sort_index()


def for_page(groups: pd.DataFrame) -> dict[str, Any]:
    """Return what a template's table of groups needs."""
    chosen = shown(groups, MAX_LISTED)
    by_attribute = chosen.groupby("attribute", sort=False)
    return {
        "attributes": [(name, list(part.itertuples())) for name, part in by_attribute],
        "n_hidden": len(groups) - len(chosen),
        "axis": axis_end(chosen),
    }


def with_enough_people(groups: pd.DataFrame) -> pd.DataFrame:
    """Keep the groups whose names and figures may be printed."""
    return groups[are_enough(groups["people"])]


def _of_metric(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return one metric's rows, indexed by group."""
    rows = table[table["metric"] == metric]
    # Two intersections can share a name, if a value itself holds " & ".
    return rows.set_index([*KEYS, rows.groupby(KEYS).cumcount()])


def _gaps_to_show(by_group: pd.DataFrame, gaps: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Keep the gaps with enough people on both sides, since a gap gives away either side's rate."""
    inside = _of_metric(by_group, metric)["people"]
    by_attribute = inside.groupby(level="attribute")
    outside = by_attribute.transform("sum") - inside
    own_gaps = _of_metric(gaps, metric).reindex(inside.index)
    own_gaps["mirrored"] = by_attribute.transform("size") == 2
    return own_gaps[are_enough(inside) & are_enough(outside)]


def draw(everyone: pd.DataFrame, every_group: pd.DataFrame, what: str, above: float) -> "Figure":
    """Draw a rate for everyone and some groups. The first axes, ``above`` inches high, are free."""
    from stability.results import theme

    groups = shown(every_group, MAX_DRAWN)
    heights = [above, 1.1 + 0.21 * len(groups)]
    fig, (_, ax) = theme.figure(2, 1, sum(heights), height_ratios=heights)
    names = [
        f"{'◆ ' if g.real else ''}{theme.short(f'{g.attribute}: {g.group}')} (n = {g.n:,})"
        for g in groups.itertuples()
    ]
    colours = [theme.SKY, *np.where(groups["real"], theme.INK, theme.GREY)]
    theme.dots(ax, pd.concat([everyone, groups]), ["Everyone", *names], colours)
    ax.axvline(100 * everyone["value"].item(), color=theme.SKY, linewidth=0.8)
    title, label = "Who bears them", f"{what} (%), with 95% intervals"
    if len(every_group) > len(groups):
        title += f" ({len(groups)} of {len(every_group)} groups)"
    if groups["real"].any():
        label += "\n◆ differs from everyone else, allowing for the number of groups"
    ax.set(title=title, xlabel=label)
    end = axis_end(groups, everyone["high"].item())
    ax.set_xlim(0, 100 * end)
    for place in 1 + np.flatnonzero(groups["high"] > end):  # an interval that is cut off
        ax.plot(100 * end, place, ">", color=colours[place], markersize=4, clip_on=False)
    return fig


def outermost(groups: pd.DataFrame, alike: str = "metric") -> pd.DataFrame:
    """Leave out each intersection that lies inside another group that is ``alike`` in a column."""
    keys = [
        (kind, frozenset(zip(attribute.split(" & "), group.split(" & "), strict=False)))
        for kind, attribute, group in groups[[alike, *KEYS]].to_numpy()
    ]
    listed = set(keys)

    def is_inside(kind: str, key: frozenset[tuple[str, str]]) -> bool:
        wider = (part for size in (1, 2) if size < len(key) for part in combinations(key, size))
        return any((kind, frozenset(part)) in listed for part in wider)

    return groups.loc[[not is_inside(*key) for key in keys]]


def about_small(people: pd.Series) -> str | None:
    """Say how many groups are too small to be shown, if any are."""
    if people.isna().any():
        return "No group is shown, since this result was saved without their numbers of people."
    n_small = (~are_enough(people)).sum()
    if not n_small:
        return None
    return (
        f"No figures are given for {n_small:,} group(s) of under {FEWEST_PEOPLE} rows or people, "
        "since they could describe one person."
    )


def about_gaps(by_group: pd.DataFrame, gaps: pd.DataFrame, metric: str, what: str) -> str:
    """Name the groups that clearly differ from everyone else, and count those too small to name."""
    to_show = _gaps_to_show(by_group, gaps, metric)
    any_real = _of_metric(gaps, metric)["significant"].any()
    small = about_small(_of_metric(by_group, metric)["people"])
    if any_real and not to_show["significant"].any():
        return paragraph(f"The only clear gaps in {what} concern groups that are not shown.", small)
    return paragraph(_named_gaps(to_show.reset_index(), what), small)


def _named_gaps(gaps: pd.DataFrame, what: str) -> str:
    real = gaps[gaps["significant"]]
    if real.empty:
        return (
            f"No group's {what} differs clearly from everyone else's, allowing for the number "
            "of groups; a small group may still hide a large gap."
        )
    real = outermost(real)
    # Two groups of one attribute are one comparison, so only the higher is named.
    real = real[~real["mirrored"] | (real["difference"] > 0)]
    # The gaps that are surely large come first, ahead of a small group's lucky extreme.
    largest = real.loc[real[["low", "high"]].abs().min(axis=1).nlargest(MAX_NAMED).index]
    named = "; ".join(
        f"{gap.attribute} = {gap.group}, {100 * gap.difference:+.1f} points "
        f"({100 * gap.low:+.1f} to {100 * gap.high:+.1f})"
        for gap in largest.itertuples()
    )
    more = f"; and {len(real) - len(largest)} more" if len(real) > len(largest) else ""
    return (
        f"Allowing for the number of groups, {what} differs from everyone else's for {named}{more}."
    )
