"""The built book: a strict build, and its pages as Chromium shows them."""

import functools
import http.server
import pickle
import re
import shutil
import subprocess
import sys
import threading
from urllib.parse import unquote, urldefrag

import nbformat
import pytest
from nbclient import NotebookClient

from stability.study.results import PROJECT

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
    page.set_viewport_size({"width": 390, "height": 700})
    page.eval_on_selector_all("details", "all => all.forEach(fold => fold.open = true)")
    assert page.evaluate(CLIPPED_FORMULAS) == []
    assert matching("article img", "e.closest('a')?.href != e.src") == []
    page.close()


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


def test_the_bibliography_is_in_order_and_leads_back(browser, site):
    page = browser.new_page()
    page.goto(f"{site}related_work.html")
    labels = [text.strip("[]") for text in page.locator(".citation > .label").all_inner_texts()]
    assert labels == sorted(labels, key=str.casefold) and "Wager et al., 2013" in labels
    entry = page.locator(".citation", has_text="Sheppard, 1899")
    entry.locator(".cited-in a").first.click()
    page.wait_for_url("**/flattening.html#*")
    assert "Sheppard, 1899" in page.inner_text(":target")
