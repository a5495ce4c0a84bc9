"""The pages' sources, their paired notebooks, and the README's figures."""

import re

import jupytext
import nbformat
import pytest

from study.chains import Chains
from study.display import Beside, Table, bounded, listing, number, show, span
from study.ladder import OURS, LadderResults
from study.reports.review import law, prices
from study.reports.updates import summary
from study.results import PROJECT, Results
from study.statistics.standard_errors import Estimate

PAGES = [p for p in sorted(PROJECT.glob("book/*.md")) if "{code-cell}" in p.read_text("utf-8")]
NOTEBOOKS = sorted([*PROJECT.glob("book/*.ipynb"), *PROJECT.glob("notebooks/*.ipynb")])


def name(path):
    return f"{path.parent.name}/{path.name}"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_a_page_and_its_notebook_are_in_step(page):
    text, paired = (
        [(cell.cell_type, cell.source, dict(cell.metadata)) for cell in jupytext.read(path).cells]
        for path in (page, page.with_suffix(".ipynb"))
    )
    assert text == paired, f"Run: make outputs FILES=book/{page.name}"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=name)
def test_a_notebook_stores_text_for_nbval_and_no_images(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in cells)  # nbval compares nothing for an unrun cell
    outputs = [output for cell in cells for output in cell.outputs]
    assert outputs and not any("image/png" in output.get("data", {}) for output in outputs)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_no_estimate_is_typed_into_prose(page):
    prose = [cell.source for cell in jupytext.read(page).cells if cell.cell_type == "markdown"]
    assert re.findall(r"\d\s*±\s*\d", " ".join(prose)) == []


def test_the_readmes_figures_are_the_stored_ones():
    readme = (PROJECT / "README.md").read_text("utf-8")
    runs = [Results("mlp_early_stopping"), Results("mlp_fixed_budget")]
    n_networks = sum(run.provenance["networks"] for run in runs)
    ladder, stage = LadderResults("ladder"), "confirmation"
    chains = Chains()
    text = Results("transformer_arms")
    costs = Results("review_confirmation").table("costs.csv.gz")
    for figure in [
        bounded(ladder.churn(OURS, stage), 2),
        bounded(ladder.churn(OURS, stage, against="logistic"), 2),
        bounded(ladder.churn(OURS, "development", stage, against="logistic"), 2),
        summary(chains.steady("anchored"), "flips"),
        summary(chains.steady("anchored"), "accuracy"),
        summary(chains.steady("less often", 6), "flips"),
        summary(chains.steady("less often", 6), "accuracy"),
        show(Results("transformer_shares")["reviews", "matched means", "d_churn"].scaled(-1)),
        span(prices(costs, 0.9).median()),
        f"review {number(law(0.9))} times",
        number(text["reviews", "plain", "churn"].value, 0) + "% of new ones",
        show(text["reviews", "DCT", "d_churn"].scaled(-1)),
        show(text["reviews", "weight decay", "d_churn"].scaled(-1)),
        show(text["reviews", "two seeds", "d_churn"].scaled(-1)),
    ]:
        assert figure.replace("\u00a0", " ") in readme
    levels = ladder.level("disagreement").loc[ladder.names("development", stage), "standard"]
    churn = span(levels, 0).replace(" to ", "% to ")
    fit = Results("benchmarks").table("fit.csv")
    ratios = fit["torch_seconds"] / fit["fused_seconds"]
    speed_up = span(ratios.groupby([fit["dataset"], fit["passes"], fit["decay"]]).median(), 0)
    for phrase in (f"{churn}%", f"{n_networks:,} networks", f"{speed_up} times"):
        assert phrase in " ".join(readme.split())


def test_the_readme_gives_the_heavy_loops_their_sizes():
    readme = (PROJECT / "README.md").read_text("utf-8")
    listed = re.findall(r"\((stability/\S+\.py)\) \| (\d+) \|", readme)
    assert len(listed) == 5
    for path, stated in listed:
        n_lines = len((PROJECT / path).read_text("utf-8").splitlines())
        assert n_lines == pytest.approx(int(stated), rel=0.1), path


def test_numbers_are_formatted_for_reading():
    assert show(Estimate(-1.26, 0.34), sign=True) == "−1.3\u00a0±\u00a00.3"
    assert show(Estimate(0.126, 0.04), sign=True) == "+0.13\u00a0±\u00a00.04"
    assert (number(-0.04, sign=True), number(float("nan")), span([2, -1])) == (
        "0.0",
        "—",
        "−1.0 to 2.0",
    )
    assert [listing("abc"[:n]) for n in range(4)] == ["none", "a", "a and b", "a, b and c"]


def test_text_in_a_table_stays_text():
    html = Table({"<i>": {"<b>": Beside("<u>", "<s>"), "x": "<q>"}}, "<em>")._repr_html_()
    assert not re.search("<(i|b|u|s|q|em)>", html) and html.count("&lt;") == 6


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_no_cell_escapes_the_build(page):
    # Inline execution runs a cell when it is rendered, so a removed one may run late or never.
    assert "remove-cell" not in page.read_text("utf-8")


def test_the_readmes_example_runs(capsys):
    readme = (PROJECT / "README.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], {})
    printed = capsys.readouterr().out
    assert (
        "bootstrap samples" in printed
        and "Averaging 5 seeds" in printed
        and "baseline, 'mine'" in printed
    )
