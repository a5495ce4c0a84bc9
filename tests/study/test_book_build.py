"""The built book: a strict build, and its pages as Chromium shows them."""

import functools
import http.server
import io
import pickle
import re
import shutil
import subprocess
import sys
import threading
from urllib.parse import unquote, urldefrag

import jupytext
import nbformat
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from PIL import Image
from playwright.sync_api import expect
from sklearn.naive_bayes import GaussianNB

import stability
from study.results import PROJECT

PAGES = sorted(page.stem for page in (PROJECT / "book").glob("*.md"))
CELL_PAGE = (
    "---\nkernelspec: {{name: python3, display_name: Python}}\n"
    "file_format: mystnb\n---\n# Title\n{}"
)

CLIPPED_FORMULAS = """() => [...document.querySelectorAll("article .math")].filter(formula => {
  const edge = formula.parentElement.closest("p, li, td, th, div, section").getBoundingClientRect();
  return [...formula.querySelectorAll("mjx-math")].some(
    drawn => drawn.getBoundingClientRect().right > edge.right + 1);
}).map(formula => formula.textContent)"""

PHONE = {"width": 390, "height": 700}
READABLE_PIXELS = 9
#: A screenshot cannot be measured. The report's smallest text there is 0.85 rem.
SCREENSHOT_LABELS = {"report.png": 0.85 * 16}
SVG_LABEL_SIZES = """() => [...document.querySelectorAll("article svg text")]
  .filter(label => label.getBoundingClientRect().width)
  .map(label => {
    const {a, b} = label.getScreenCTM();
    return parseFloat(getComputedStyle(label).fontSize) * Math.hypot(a, b);
  })"""


def copy_book(project, *left_out):
    shutil.copytree(PROJECT / "book", project / "book", ignore=shutil.ignore_patterns(*left_out))
    for name in ("_config.yml", "_toc.yml"):
        shutil.copy(PROJECT / name, project)


def build(project):
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run([*command, "build", "book"], cwd=project, text=True, **pipes)


@pytest.fixture
def one_page_book(tmp_path):
    copy_book(tmp_path, "*.md", "*.ipynb")
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: index\n")

    def build_with(body=None):
        if body:
            (tmp_path / "book/index.md").write_text(CELL_PAGE.format(body))
        return build(tmp_path)

    return build_with


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("```{code-cell}\nassert 1 == 2, 'a failing check'\n```", "a failing check"),
        ("{doc}`nowhere`", "unknown document"),
        ("{eval}`undefined_name`", "undefined_name"),
    ],
)
def test_a_fault_fails_the_build(one_page_book, body, message):
    result = one_page_book(body)
    assert result.returncode != 0 and message in result.stdout


def test_an_unchanged_page_never_shows_a_stale_result(one_page_book, tmp_path):
    (tmp_path / "book/result").write_text("first-value")
    assert one_page_book("```{code-cell}\nprint(open('result').read())\n```").returncode == 0
    (tmp_path / "book/result").write_text("second-value")
    assert one_page_book().returncode == 0
    assert "second-value" in (tmp_path / "_build/html/index.html").read_text()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = tmp_path_factory.mktemp("book")
    copy_book(project)
    result = build(project)
    assert result.returncode == 0, result.stdout
    return project / "_build"


def test_every_page_with_code_was_executed(built):
    environment = pickle.loads((built / ".doctrees/environment.pickle").read_bytes())
    executed = {name for name, data in environment.nb_metadata.items() if data.get("exec_data")}
    with_code = {p for p in PAGES if "{code-cell}" in (PROJECT / f"book/{p}.md").read_text("utf-8")}
    assert executed == with_code


@pytest.fixture(scope="module")
def site(built):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = functools.partial(Quiet, directory=built / "html")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize("name", PAGES)
def test_a_page_renders_whole_and_offline(browser, site, built, name):
    page, faults = browser.new_page(viewport={"width": 1366, "height": 900}), []

    def refuse(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    def matching(selector, test="true"):
        return page.eval_on_selector_all(
            selector, f"all => all.filter(e => {test}).map(e => e.outerHTML.slice(0, 200))"
        )

    page.route(lambda url: not url.startswith(site), refuse)
    page.on("response", lambda reply: reply.ok or faults.append(f"{reply.status}: {reply.url}"))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.goto(f"{site}{name}.html", wait_until="networkidle")
    page.evaluate("() => window.MathJax?.startup?.promise")

    assert faults == []
    assert matching("article .math", "!e.querySelector('mjx-container')") == []
    assert matching("mjx-merror, mjx-mtext[style*='red']") == []
    assert (
        matching("article img", "!e.naturalWidth || e.alt.length < 40 || /\\.png$/.test(e.alt)")
        == []
    )
    # The manual may quote such things as code. A computed value is never a literal.
    prose = "[...e.childNodes].filter(n => !n.matches?.('code.literal')).map(n => n.textContent)"
    debris = r"/\$|np\.float|\{eval\}|\bnan\b/"
    assert matching("article p", f"{debris}.test({prose}.join(' '))") == []
    too_wide = "e.scrollWidth > e.clientWidth + 1"
    assert matching(".result-table, .pst-scrollable-table-container, div.math", too_wide) == []

    for link in set(page.eval_on_selector_all("a[href]", "all => all.map(a => a.href)")):
        if link.startswith(site):
            address, anchor = urldefrag(link)
            target = (built / "html" / address.removeprefix(site)).read_bytes()
            assert not anchor or f'id="{unquote(anchor)}"'.encode() in target, link

    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_timeout(400)  # the theme animates its side bars
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.set_viewport_size(PHONE)
    page.eval_on_selector_all("details", "all => all.forEach(fold => fold.open = true)")
    assert page.evaluate(CLIPPED_FORMULAS) == []
    tables_of_prose = ".pst-scrollable-table-container:not(:has(td:nth-child(4), .math))"
    assert matching(tables_of_prose, too_wide) == []
    assert [size for size in page.evaluate(SVG_LABEL_SIZES) if size < READABLE_PIXELS] == []
    for image in page.locator("article img").all():
        check_readable_within_one_tap(page, image, built)
    page.close()


@pytest.mark.parametrize("name", ["flips", "arbitrariness", "updates", "transformer"])
def test_a_phone_shows_every_column_of_the_tables_behind_our_headlines(browser, site, name):
    page = browser.new_page(viewport=PHONE)
    page.goto(f"{site}{name}.html")
    overflows = [
        table.evaluate("e => e.scrollWidth - e.clientWidth")
        for table in page.locator(".result-table:visible").all()
    ]
    assert overflows and max(overflows) <= 1


def check_readable_within_one_tap(page, image, built):
    path = built / "html" / image.get_attribute("src")
    with Image.open(path) as picture:
        smallest = SCREENSHOT_LABELS.get(path.name) or float(picture.info["Smallest label"])
        share_of_width = smallest / picture.width

    if share_of_width * image.bounding_box()["width"] < READABLE_PIXELS:
        image.click()
    assert share_of_width * image.bounding_box()["width"] >= READABLE_PIXELS
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    # Its far edge can be brought into view.
    image.evaluate("e => e.closest('.figure-box').scrollTo({left: 1e4, behavior: 'instant'})")
    assert image.evaluate("e => e.getBoundingClientRect().right") <= PHONE["width"]


def test_a_figure_notes_the_size_of_its_smallest_label():
    script = (PROJECT / "book/_ext/measure_labels.py").read_text("utf-8")
    script += """
import sys
from matplotlib.figure import Figure

figure = Figure()
ax = figure.subplots()
ax.plot([0, 1], label="in the legend")
ax.legend(fontsize=4)
figure.savefig(sys.stdout.buffer, format="png", dpi=144, bbox_inches="tight")
"""
    png = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert float(Image.open(io.BytesIO(png)).info["Smallest label"]) == 8  # two pixels to a point


def test_a_phones_contents_close_on_the_chosen_section(browser, site):
    page = browser.new_page(viewport=PHONE)
    page.goto(f"{site}tutorial.html")
    page.click(".secondary-toggle")
    page.click("dialog[open] a[href='#keep-it']")
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("#keep-it h2")).to_be_in_viewport()


def test_a_slider_changes_its_picture_and_stands_still_in_print(browser, site):
    page = browser.new_page()
    page.goto(f"{site}opening.html")
    sliders = page.locator(".slider").all()
    for slider in sliders:
        picture, words = slider.locator("svg:visible"), slider.inner_text()
        before = picture.screenshot()
        slider.locator("input").press("ArrowLeft")
        assert picture.screenshot() != before and slider.inner_text() != words
        announced = slider.locator("input").get_attribute("aria-valuetext")
        assert slider.locator("b:visible").inner_text().endswith(f": {announced}.")
    assert sliders[0].locator(".slider-ends span").all_inner_texts() == ["25", "1,600"]
    page.emulate_media(media="print")
    assert page.locator(".slider svg:visible").count() == len(sliders) == 5
    assert page.locator(".slider input:visible").count() == 0


def test_a_downloaded_notebook_is_plain_and_runs(browser, site, built):
    page = browser.new_page()
    page.goto(f"{site}flattening.html")
    with page.expect_download() as download:
        page.click(".notebook-link a")
    notebook = nbformat.read(download.value.path(), 4)
    NotebookClient(notebook, resources={"metadata": {"path": PROJECT}}).execute()
    sentence = page.locator("p", has_text="Yet agreement").inner_text().split(". Yet")[0]
    assert sentence in " ".join(cell.source for cell in notebook.cells)

    for path in (built / "html/notebooks").glob("*.ipynb"):
        prose = [c.source for c in nbformat.read(path, 4).cells if c.cell_type == "markdown"]
        assert re.findall(r"\{[a-z:]+\}`|:::", " ".join(prose)) == [], path.name


def test_a_downloaded_notebooks_sliders_need_nothing_from_the_site(browser, built):
    notebook = nbformat.read(built / "html/notebooks/opening.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": PROJECT}}).execute()
    page = browser.new_page()
    page.route(re.compile("^http"), lambda route: route.abort())
    page.set_content(HTMLExporter().from_notebook_node(notebook)[0])
    sliders = page.locator(".slider").all()
    assert len(sliders) == 5
    for slider in sliders:
        before = slider.locator("b:visible").inner_text()
        slider.locator("input").press("ArrowLeft")
        assert slider.locator("b:visible").inner_text() != before


@pytest.mark.parametrize("name", PAGES)
def test_a_reference_has_words_of_its_own_which_a_notebook_can_show(name):
    assert re.findall(r"\{ref\}`[^`<]+`", (PROJECT / f"book/{name}.md").read_text("utf-8")) == []


def test_a_downloaded_notebook_keeps_its_captions(built):
    cells = jupytext.read(PROJECT / "book/tutorial.md").cells
    captions = [c.metadata["mystnb"]["figure"]["caption"] for c in cells if "mystnb" in c.metadata]
    downloaded = nbformat.read(built / "html/notebooks/tutorial.ipynb", 4)
    prose = " ".join(cell.source for cell in downloaded.cells if cell.cell_type == "markdown")
    assert captions and [caption for caption in captions if caption not in prose] == []


def test_search_skips_folded_code_and_lands_on_the_passage(browser, site):
    page = browser.new_page()

    def results(query):
        page.goto(f"{site}search.html?q={query}", wait_until="networkidle")
        return page.locator("ul.search li > a")

    assert results("pcolormesh").count() == 0  # only chapter 6's folded plot has it
    for query in ("weight decay", "cauchy noise"):
        results(query).first.click()
        page.wait_for_timeout(1000)
        in_view = """e => e.getBoundingClientRect().bottom > 0
            && e.getBoundingClientRect().top < innerHeight"""
        passages = page.locator("article :is(p, dt)", has_text=query).all()
        assert any(passage.evaluate(in_view) for passage in passages), query


def open_result(page, site, query, name):
    page.goto(f"{site}search.html?q={query}", wait_until="networkidle")
    page.locator(f"ul.search a[href*='{name}.html']").first.click()


@pytest.mark.parametrize(
    ("query", "name", "passage"),
    [
        ('"coin toss"', "tutorial", "prediction is a coin toss"),
        ("coins tossed", "tutorial", "prediction is a coin toss"),
        ("weight decay", "glossary", "weight decay"),
        ("logits", "glossary", "logit"),
        ("--by", "command", "--by"),
        ("--max-class-loss", "command", "--max-class-loss"),
        ("Cohen's κ", "flattening", "exposes it"),
    ],
)
def test_search_lands_on_a_quoted_phrase_another_form_or_a_term(
    browser, site, query, name, passage
):
    page = browser.new_page(viewport=PHONE)
    open_result(page, site, query, name)
    marked = page.locator("article :is(.highlighted:not(span), dt:target)")
    expect(marked).to_contain_text(passage)
    expect(marked).to_be_in_viewport()


def test_search_unfolds_a_solution(browser, site, built):
    chapter = BeautifulSoup((built / "html/variance.html").read_text("utf-8"), "html.parser")
    solution = chapter.select("details.sd-dropdown")[-1]
    phrase = max(re.findall(r"(?: [a-z]+)+", solution.p.text), key=len).strip()

    page = browser.new_page(viewport=PHONE)
    open_result(page, site, phrase, "variance")
    expect(page.locator("details[open] p.highlighted")).to_be_in_viewport()


def test_search_excerpts_have_no_latex(browser, site):
    page = browser.new_page()
    page.goto(f"{site}search.html?q=logit", wait_until="networkidle")
    results = page.locator("ul.search")
    expect(results).to_contain_text("raw score z")  # the glossary has "$z$"
    assert "\\" not in results.inner_text()


def luminance(colour):
    """As WCAG defines it, for a colour written rgb(r, g, b)."""
    channels = np.array(re.findall(r"\d+", colour), dtype=float) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_link_in_a_marked_passage_can_be_read(browser, site, scheme):
    page = browser.new_page(color_scheme=scheme)
    page.goto(f"{site}tutorial.html?passage=rules+for+winning")
    passage = page.locator("p.highlighted")
    mark = passage.evaluate("e => getComputedStyle(e).backgroundColor")
    ink = passage.locator("a, .xref").last.evaluate("e => getComputedStyle(e).color")
    darker, lighter = sorted([luminance(mark), luminance(ink)])
    assert (lighter + 0.05) / (darker + 0.05) >= 4.5


def tiny_objects():
    """One real object of each class that the reference describes."""
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), columns=["a", "b"])
    y = (X["a"] > 0).astype(int)
    model = GaussianNB()
    update = stability.audit_update(y, y, y=y)
    objects = [
        stability.audit(model, X, y, n_resamples=3),
        stability.diagnose(model, X, y, n_resamples=3),
        stability.compare({"one": model, "other": model}, X, y, n_resamples=3),
        update,
        update.gate(max_flips=0.1),
        stability.AnchoredClassifier(model).fit(X, y),
        stability.ApproximatingEnsemble(model, n_resamples=3).fit(X, y),
        stability.StableClassifier().fit(X, y),
        stability.DropoutMLPClassifier(max_epochs=1).fit(X, y),
    ]
    return {type(each).__name__: each for each in objects}


def test_every_attribute_in_the_reference_is_on_a_real_object(built):
    reference = BeautifulSoup((built / "html/api.html").read_text("utf-8"), "html.parser")
    classes = {
        entry.select_one(".descname").text: entry for entry in reference.select("dl.py.class")
    }
    objects = tiny_objects()
    assert classes.keys() == objects.keys()

    for name, entry in classes.items():
        listed = entry.select_one("dt:-soup-contains-own(Variables) + dd")
        attributes = [item.strong.text for item in listed.select("li") or [listed]]
        members = [member.text for member in entry.select("dd .descname")]
        assert [each for each in attributes + members if not hasattr(objects[name], each)] == []
        if hasattr(objects[name], "fit"):  # without its underscore, margin_ would pass as margin
            assert all(attribute.endswith("_") for attribute in attributes)


def test_the_bibliography_is_in_order_and_leads_back(browser, site):
    page = browser.new_page()
    page.goto(f"{site}related_work.html")
    labels = [text.strip("[]") for text in page.locator(".citation > .label").all_inner_texts()]
    assert labels == sorted(labels, key=str.casefold) and "Wager et al., 2013" in labels
    entry = page.locator(".citation", has_text="Sheppard, 1899")
    entry.locator(".cited-in a").first.click()
    page.wait_for_url("**/flattening.html#*")
    assert "Sheppard, 1899" in page.inner_text(":target")
