"""What helps a reader around the site: notebooks to download, search, and the bibliography."""

import re
from pathlib import Path
from typing import Any

import jupytext
import nbformat
from docutils import nodes
from nbformat.v4 import new_markdown_cell
from pybtex.plugin import register_plugin
from pybtex.style.formatting.plain import Style
from pybtex.style.labels import BaseLabelStyle
from pybtex.style.sorting import BaseSortingStyle
from sphinx.application import Sphinx

FOLDED = {"tag_hide-input", "tag_hide-cell"}
EVAL = re.compile(r"\{eval\}`[^`]+`")
TO_RUN = (
    "To run it, use <code>pip install -r requirements.txt</code> in a clone of the project. "
    "The package alone has no stored results."
)
#: MyST's own markup, and the plain Markdown that stands for it.
PLAIN = {
    r"\{(?:doc|ref|term)\}`([^`<]+?)(?: <[^`]+>)?`": r"\1",
    r"\{numref\}`[^`]+`": "the figure",
    r"(?m)^:::+\{(?:admonition|dropdown)\} (.+)$": r"**\1.**",
    r"(?m)^(?::::+.*|\([\w-]+\)=)\n?": "",
}


def label_of(entry: Any) -> str:
    """Name a work as the text cites it."""
    names = [
        " ".join(
            part.render_as("text")
            for part in person.rich_prelast_names + person.rich_last_names
        )
        for person in entry.persons["author"]
    ]
    authors = " and ".join(names) if len(names) < 3 else f"{names[0]} et al."
    return f"{authors}, {entry.fields.get('year', 'n.d.')}"


class _AsCited(BaseLabelStyle):
    def format_labels(self, sorted_entries: Any) -> Any:
        labels = [*map(label_of, sorted_entries)]
        for label, entry in zip(labels, sorted_entries, strict=True):
            given = entry.persons["author"][0].first_names
            yield label if labels.count(label) == 1 else f"{label} ({given[0][0]}.)"


class _ByLabel(BaseSortingStyle):
    def sorting_key(self, entry: Any) -> tuple[str, str]:
        return label_of(entry).casefold(), entry.key


class _AuthorYear(Style):
    default_label_style = _AsCited
    default_sorting_style = _ByLabel


def link_back(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Follow each reference with the pages that cite it. Sphinx links back within a page only."""
    domain: Any = app.env.get_domain("cite")
    keys = {citation.citation_id: citation.key for citation in domain.citations}
    for citation in doctree.findall(nodes.citation):
        key, citation["backrefs"] = keys[citation["ids"][0]], []
        citing = [
            ref for ref in domain.citation_refs if key in [t.key for t in ref.targets]
        ]
        line = nodes.paragraph("", "Cited in: ", classes=["cited-in"])
        for k, (page, ref) in enumerate(
            sorted({r.docname: r for r in reversed(citing)}.items())
        ):
            address = (
                f"{app.builder.get_relative_uri(docname, page)}#{ref.citation_ref_id}"
            )
            line += nodes.Text("; " if k else "")
            line += nodes.reference("", app.env.titles[page].astext(), refuri=address)
        citation += line


def with_captions(cells: list[Any]) -> list[Any]:
    """Follow each figure's cell with its caption, which only MyST would read in the metadata."""
    captioned = []
    for cell in cells:
        captioned.append(cell)
        figure = cell.metadata.get("mystnb", {}).get("figure", {})
        if "caption" in figure:
            captioned.append(new_markdown_cell(f"**Figure.** {figure['caption']}"))
    return captioned


def offer_notebook(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Write a page with code as a plain notebook, with its computed values in the prose."""
    source = Path(app.env.doc2path(docname))
    if "{code-cell}" not in source.read_text("utf-8"):
        return
    values = [
        node.astext()
        for node in doctree.findall(nodes.Inline)
        if isinstance(node, nodes.Element) and "text_plain" in node["classes"]
    ]
    domain: Any = app.env.get_domain("cite")
    notebook = jupytext.read(source)
    notebook.metadata.pop("jupytext", None)
    notebook.cells = with_captions(notebook.cells)
    prose = [cell for cell in notebook.cells if cell.cell_type == "markdown"]
    if len(values) != sum(len(EVAL.findall(cell.source)) for cell in prose):
        raise RuntimeError(f"The computed values in {docname} do not match its text.")
    for cell in notebook.cells:
        cell.metadata = {}
    for cell in prose:
        cell.source = EVAL.sub(lambda _: values.pop(0), cell.source)
        cell.source = re.sub(
            r"\{cite:[pt]\}`(\w+)`",
            lambda cited: f"[{label_of(domain.bibdata.data.entries[cited[1]])}]",
            cell.source,
        )
        for pattern, plain in PLAIN.items():
            cell.source = re.sub(pattern, plain, cell.source)
    (folder := Path(app.outdir) / "notebooks").mkdir(exist_ok=True)
    nbformat.write(notebook, folder / f"{docname}.ipynb")
    link = f'<a href="notebooks/{docname}.ipynb" download>Download this page as a notebook</a>'
    text = f'<p class="notebook-link">{link}. {TO_RUN}</p>'
    next(doctree.findall(nodes.section)).append(nodes.raw("", text, format="html"))


def as_searched(text: str) -> str:
    """Add a word for each command-line option, as ``passages.js`` spells it in a query.

    Sphinx would read the dashes of ``--by`` as "without", and skip "by" as too common.
    """
    options = re.findall(r"--[a-z][a-z-]*", text)
    return " ".join([text, *(option.replace("-", "_") for option in options)])


def search_only_what_shows(app: Sphinx) -> None:
    """Keep folded code and LaTeX out of the search index."""
    builder: Any = app.builder
    index_page = getattr(builder, "index_page", None)

    def without_folds(docname: str, doctree: nodes.document, title: str) -> None:
        shown = doctree.deepcopy()
        for cell in [
            c for c in shown.findall(nodes.container) if FOLDED & set(c["classes"])
        ]:
            for code in [
                c for c in cell.findall(nodes.container) if "cell_input" in c["classes"]
            ]:
                code.clear()
        for formula in [*shown.findall(nodes.math), *shown.findall(nodes.math_block)]:
            formula.clear()
        for text in [*shown.findall(nodes.Text)]:
            text.parent.replace(text, nodes.Text(as_searched(text)))
        index_page(docname, shown, title)  # type: ignore[misc]

    builder.index_page = without_folds


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the hooks."""
    register_plugin("pybtex.style.formatting", "as_cited", _AuthorYear, force=True)
    app.connect("builder-inited", search_only_what_shows)
    app.connect("doctree-resolved", link_back)
    app.connect("doctree-resolved", offer_notebook)
    return {"parallel_read_safe": True}
