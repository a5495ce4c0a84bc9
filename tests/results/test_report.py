"""The report, as Chromium shows and prints it."""

import re
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from stability import audit_predictions, audit_update, compare
from stability.cli.main import main
from stability.results import grouped
from stability.results.comparison import frontier_chart

SCRIPT = "<script>alert(1)</script>"

HARM = "rgb(253, 238, 228)"
UNSHADED = "rgba(0, 0, 0, 0)"


def shade_of(page, text):
    row = page.locator("tr", has_text=text).first
    return row.evaluate("row => getComputedStyle(row).backgroundColor")


@pytest.fixture
def show(browser):
    page, faults = browser.new_page(viewport={"width": 390, "height": 700}), []
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request))
    page.on("console", lambda message: faults.append(message.text))

    def open_file(path):
        page.goto(path.as_uri())
        assert faults == [] and page.locator("script, img, link, iframe").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert "nan" not in page.inner_text("body").split()
        return page

    yield open_file
    page.close()


@pytest.mark.parametrize("command", ["audit", "diagnose", "compare"])
def test_a_users_text_stays_text_and_the_page_fits_paper(show, tmp_path, command):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            f"id {SCRIPT}": [f"<img src=x>{k}" for k in range(200)],
            f"by {SCRIPT}": rng.choice([SCRIPT, '"><b>{{ 7*7 }}', "long" * 40], 200),
            "x": rng.normal(size=200),
            SCRIPT: rng.choice([f"a{SCRIPT}", "</td>b"], 200),
        }
    )
    table.to_csv(data := tmp_path / "<i>.csv", index=False)
    by = ["--by", f"by {SCRIPT}"] * (command != "diagnose")
    line = [command, str(data), "--target", SCRIPT, *by, "--model", "tree", "--resamples", "3"]
    assert main([*line, "--report", str(tmp_path / "out.html")]) == 0

    page = show(tmp_path / "out.html")
    text = page.inner_text("body")
    assert f"Predicting “{SCRIPT}” in <i>.csv" in text and page.title().endswith("<i>.csv")
    if command == "audit":
        assert '"><b>{{ 7*7 }}' in text and "</td>b" in text and "<img src=x>" not in text
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 672, "height": 1000})  # A4, less the margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 672


#: Lists what is off the page, each word or number that is broken, and each squeezed column.
LAYOUT_FAULTS = r"""() => {
  const faults = [], width = document.documentElement.clientWidth;
  for (const cell of document.querySelectorAll("td, .whisker circle"))
    if (cell.getBoundingClientRect().right > width + 1) faults.push("off: " + cell.outerHTML);
  for (const cell of document.querySelectorAll(".settings td.name"))
    if (cell.clientWidth < width / 2) faults.push("squeezed: " + cell.textContent);
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode())
    for (const word of walker.currentNode.data.matchAll(/--[a-z-]+|\b[A-Za-z0-9]{2,30}\b/g)) {
      const range = new Range();
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      if (range.getClientRects().length > 1) faults.push("broken: " + word[0]);
    }
  return faults;
}"""


@pytest.mark.parametrize("command", ["audit", "diagnose", "compare", "update"])
def test_long_names_fit_a_phone_and_paper(show, tmp_path, command):
    rng = np.random.default_rng(0)
    by = "applicant_self_reported_sex_at_time_of_application"
    names = ["White, including European and Middle Eastern folks", by.upper()]
    table = pd.DataFrame(rng.random((1700, 3)), columns=["x", "live", "next"]).assign(
        **{
            f"{by[:47]}_id": [f"APP-{k:09}-LONDON" for k in range(1700)],
            by: rng.choice(names, 1700),
        },
        y=lambda rows: np.where(rows["x"] > rng.random(1700), *names),
    )
    table.to_csv(data := tmp_path / "data.csv", index=False)
    sides = "--old live --new next --max-group-flips 90"
    line = f"{command} {data} --target y --report {tmp_path / 'out.html'} "
    line += sides if command == "update" else "--model tree --resamples 3"
    assert main([*line.split(), *["--by", by] * (command != "diagnose")]) == 0

    page = show(tmp_path / "out.html")
    text = page.inner_text("body")
    assert page.evaluate(LAYOUT_FAULTS) == []
    assert sha256(data.read_bytes()).hexdigest() in text and "rung" not in text
    for width in (320, 700, 768, 900):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert "`" not in text
    assert command == "update" or f"Left out as identifiers or free text: '{by[:47]}_id'" in text
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 672, "height": 1000})
    assert page.evaluate(LAYOUT_FAULTS) == []


def test_tied_rows_are_ranked_by_their_scores_and_a_vague_kappa_is_not_printed(show, tmp_path):
    spread = np.array([0.1, 0.4, 0.2])
    result = audit_predictions(probabilities=[0.5 - spread, 0.5 + spread] * 2)
    result.to_html(tmp_path / "out.html")
    page = show(tmp_path / "out.html")
    assert page.locator(".rows td.name").all_inner_texts() == ["Row 1", "Row 2", "Row 0"]
    assert "10.0 to 90.0" in page.locator(".rows tbody tr").first.inner_text()
    assert "Kappa\ncannot tell" in page.inner_text(".tiles") and "cannot tell" in repr(result)


def test_the_finding_comes_first_and_only_real_gaps_are_highlighted(show, tmp_path):
    rng = np.random.default_rng(0)
    kind, coin = np.repeat(["shaky", "steady"], 150), rng.choice(["heads", "tails"], 300)
    labels = rng.random((20, 300)) < np.where(kind == "shaky", 0.5, 0.02)
    result = audit_predictions(labels=labels, sensitive_features={"kind": kind, "coin": coin})
    result.to_html(tmp_path / "out.html")

    page = show(tmp_path / "out.html")
    assert result.summary.startswith(f"{page.inner_text('.finding')} ")
    assert "run diagnose to learn" in page.inner_text(".advice")
    assert "kind = shaky" in result.summary and "shaky & " not in result.summary
    assert page.inner_text(".tiles .value") == f"{result.overall.iloc[0]['value']:.1%}"
    marked = [
        name.removesuffix("\u00a0◆")
        for name in page.locator(".real td:first-child").all_inner_texts()
    ]
    real = result.gaps.query("metric == 'disagreement' and significant")["group"].tolist()
    assert marked == real and "shaky" in real and "heads" not in real
    assert shade_of(page, "shaky") == HARM and shade_of(page, "steady") == UNSHADED
    assert page.locator("td.chart .scale").first.is_visible()


def test_a_collapsed_model_is_warned_of_at_the_top(show, tmp_path):
    with pytest.warns(UserWarning, match="collapsed"):
        result = audit_predictions(labels=[[0, 0]] * 2, y=[0, 1], sensitive_features=["a", "a"])
    result.to_html(tmp_path / "out.html")
    page = show(tmp_path / "out.html")
    assert "has collapsed" in page.inner_text(".finding + .warning")
    assert "No test row flipped" in page.inner_text("body")


def test_a_comparison_marks_its_winner_and_draws_each_model_where_it_belongs(show, tmp_path):
    models = {"tree": DecisionTreeClassifier(), SCRIPT: GaussianNB(), "constant": DummyClassifier()}
    with pytest.warns(UserWarning, match="collapsed"):
        compare(models, *load_breast_cancer(return_X_y=True)).to_html(tmp_path / "out.html")

    page = show(tmp_path / "out.html")
    assert SCRIPT in page.inner_text("tr.winner") and "constant" in page.inner_text("tr.collapsed")
    dots = page.locator(".frontier").first.locator("circle[r='2']").all()
    (x1, y1), (x2, y2), (x3, y3) = ([float(d.get_attribute(k)) for k in ("cx", "cy")] for d in dots)
    assert x3 < x1 < x2 and y3 < y2 < y1  # in SVG, y runs downward


def test_a_page_names_rows_by_line_and_quotes_no_cell(show, tmp_path, capsys):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "x": rng.normal(size=300),
            "email": [f"p{k}@example.org" for k in range(300)],
            "name": [f"Zoë{k} O'Néill" for k in range(300)],
            "visits": ["ask Smith's doctor", *rng.integers(5, size=299)],
            "y": rng.choice(["ill", "well"], 300),
        }
    )
    data = tmp_path / "patients_seen_in_the_northern_clinics_since_last_january.csv"
    table.to_csv(data, index=False, encoding="cp1252")
    line = f"audit {data} --target y --model tree --resamples 4"
    line += f" --report {tmp_path / 'out.html'} --rows {tmp_path / 'rows.csv'}"
    assert main(line.split()) == 0
    notes = capsys.readouterr().err
    assert "Zoë" in notes and "Smith" in notes

    assert not re.search("example.org|Zoë|Néill|Smith", (tmp_path / "out.html").read_text())
    page = show(tmp_path / "out.html")
    assert "Windows-1252" in page.inner_text("ul") and "True label" not in page.content()
    assert page.inner_text("pre") == f"stability {line}"
    assert page.evaluate(LAYOUT_FAULTS) == []
    rows = pd.read_csv(tmp_path / "rows.csv", index_col="line")
    lines = [
        int(name.removeprefix("Line ")) for name in page.locator(".rows td.name").all_inner_texts()
    ]
    assert rows.loc[lines, "email"].tolist() == [f"p{k - 2}@example.org" for k in lines]
    assert rows.loc[lines, "disagreement"].tolist() == rows["disagreement"].nlargest(10).tolist()


def test_a_page_from_python_does_not_show_the_index_and_says_what_its_sd_is(show, tmp_path):
    rng = np.random.default_rng(0)
    y = pd.Series(rng.integers(3, size=60), index=[f"p{k}@example.org" for k in range(60)])
    result = audit_predictions(probabilities=rng.dirichlet([1, 1, 1], size=(5, 60)), y=y)
    assert result.by_row.index.equals(y.index)
    result.to_html(tmp_path / "out.html")
    page = show(tmp_path / "out.html")
    assert "example.org" not in page.content() and "Its SD" not in page.content()
    assert "averaged over the classes" in page.inner_text("body")


@pytest.mark.parametrize("n_rows", [9, 10])
@pytest.mark.parametrize("kind", ["audit", "update"])
def test_a_group_of_under_ten_rows_gets_no_figures_even_through_a_gap(kind, n_rows):
    in_hamlet = np.arange(400) < n_rows
    town = {"town": np.where(in_hamlet, "Hamlet", "City")}
    old = np.arange(400) % 2
    new = old ^ in_hamlet
    if kind == "audit":
        result = audit_predictions(labels=[old, new] * 10, sensitive_features=town)
    else:
        result = audit_update(old, new, sensitive_features=town)
    assert result.gaps["significant"].any()
    page = result._html().decode()
    is_small = n_rows < 10
    assert ("Hamlet" not in page) == is_small
    assert ("1 group(s) of under 10 rows" in page) == is_small
    assert ("City" in page) and ("−100.0" not in page or not is_small)


def test_a_harmed_group_is_shaded_and_never_crowded_out_by_intersections(show, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    in_west = np.arange(2000) < 40
    X[in_west] += [0, 50]
    y = ((X[:, 0] > 0) ^ in_west) ^ (rng.random(2000) < 0.1)
    groups = {
        "region": np.where(in_west, "West", "East"),
        "sex": rng.choice(["F", "M"], 2000),
        "age": rng.choice(["young", "middle", "old"], 2000),
    }
    models = {"tree": DecisionTreeClassifier(), "stump": DecisionTreeClassifier(max_depth=1)}
    result = compare(models, X, y, sensitive_features=groups, n_resamples=3)
    result.to_html(tmp_path / "out.html")

    page = show(tmp_path / "out.html")
    assert "region = West" in page.inner_text(".finding") and page.locator(".winner").count() == 0
    assert page.locator(".frontier").first.locator("circle[fill='#fff']").count() == 1
    assert page.locator(".harms td.name").all_inner_texts() == ["region: West"]
    west = page.locator(".groups table", has_text="region: West")
    east = page.locator(".groups table", has_text="region: East")
    assert shade_of(west, "stump") == HARM and shade_of(east, "stump") == UNSHADED
    assert page.evaluate(LAYOUT_FAULTS) == []


def test_a_figure_marks_an_interval_that_runs_past_its_edge():
    rates = {"value": [0.1, 0.1], "low": [0.08, 0.0], "high": [0.12, 0.95]}
    about = {"attribute": "town", "group": ["City", "Hamlet"], "n": [5000, 10], "real": False}
    groups = pd.DataFrame(rates | about).assign(people=about["n"])
    _, ax = grouped.draw(groups[:1], groups, "Flips", above=1).axes
    (arrow,) = [line for line in ax.lines if line.get_marker() == ">"]
    assert arrow.get_xydata().tolist() == [[ax.get_xlim()[1], 2]] and ax.get_xlim()[1] < 95


def test_a_vast_interval_does_not_stretch_the_frontier_and_a_barred_model_is_not_on_it():
    roles = {"mine": "baseline", "stopped": "other", "good": "winner", "unfair": "ruled out"}
    changes = pd.DataFrame({"model": list(roles), "change": [0, -0.01, -0.07, -0.08]})
    reach = np.array([0, 1, 0.01, 0.01])
    overall = pd.concat(
        changes.assign(metric=metric, change=sign * changes["change"])
        for metric, sign in {"disagreement": 1, "accuracy": -0.1, "balanced_accuracy": -0.1}.items()
    )
    overall["change_low"] = overall["change"] - np.tile(reach, 3)
    overall["change_high"] = overall["change"] + np.tile(reach, 3)
    for panel in frontier_chart.panels(overall, roles):
        assert np.ptp(panel.y_ticks) <= 20 and np.ptp(panel.x_ticks) <= 5
        assert (abs(panel.points["label_y"] - panel.points["y"]) < 1.6).all()
        assert panel.frontier.index.tolist() == ["good"]


def test_the_method_names_a_fitted_model_a_strict_gate_and_the_file_of_a_line(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    table = X.iloc[:, :2].assign(y=y, live=y)
    table[:300].to_csv("train.csv", index=False)
    table[300:].to_csv("later.csv", index=False)
    (tmp_path / "candidate.py").write_text(
        "import pandas, sklearn.tree\n"
        "rows = pandas.read_csv('train.csv')\n"
        "model = sklearn.tree.DecisionTreeClassifier(max_depth=2).fit(rows.iloc[:, :2], rows.y)"
    )

    def page_of(line):
        assert main([*line.split(), "--target", "y", "--report", "out.html"]) == 0
        return (tmp_path / "out.html").read_text("utf-8").replace("<wbr>", "")

    update = page_of("update later.csv --old live --new candidate:model")
    assert "DecisionTreeClassifier(max_depth=2)" in update and "candidate:model" in update
    audit = page_of("audit train.csv --test later.csv --drop live --model tree --resamples 3")
    assert "its line in later.csv" in audit
    for strict, word in {True: "yes", False: "no"}.items():
        audit_update(y, y).gate(max_flips=0.05, strict=strict).to_html("out.html")
        assert f'strict</td><td class="name">{word}<' in (tmp_path / "out.html").read_text("utf-8")
