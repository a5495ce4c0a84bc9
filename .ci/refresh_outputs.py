"""Rerun notebooks and store their text outputs, which ``pytest --nbval`` compares against.

    python .ci/refresh_outputs.py [book/PAGE.md | notebooks/NAME.ipynb ...]

A page's notebook is rebuilt from its Markdown. Experiments run at the tests' small size.
"""

import os
import sys
import tempfile
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient

from study.results import PROJECT, SMALL_RUN_VARIABLE


def refresh(source: Path) -> None:
    """Execute one page or notebook, and write its notebook without images or timings."""
    notebook = jupytext.read(source)
    resources = {"metadata": {"path": source.parent}}
    NotebookClient(
        notebook, resources=resources, record_timing=False, coalesce_streams=True
    ).execute()
    notebook.metadata.pop("language_info", None)
    for position, cell in enumerate(notebook.cells):
        cell.id = f"cell-{position}"
        if "nbval-ignore-output" in cell.metadata.get("tags", []):
            cell.outputs = []
        for output in cell.get("outputs", []):
            output.get("data", {}).pop("image/png", None)
    nbformat.write(notebook, source.with_suffix(".ipynb"))


if __name__ == "__main__":
    pages = [page for page in PROJECT.glob("book/*.md") if "{code-cell}" in page.read_text("utf-8")]
    sources = [Path(name) for name in sys.argv[1:]] or [*pages, *PROJECT.glob("notebooks/*.ipynb")]
    with tempfile.TemporaryDirectory() as folder:
        os.environ[SMALL_RUN_VARIABLE] = folder
        for source in sources:
            print(source)
            refresh(source.resolve())
