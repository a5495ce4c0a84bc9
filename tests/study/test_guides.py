"""The pages, as a reader meets them who copies their code into a script."""

import os
import re
import subprocess
import sys

import jupytext
import nbformat
import pytest

from study.results import PROJECT

GUIDES = ["tutorial", "retraining"]
UNSEEN = {"remove-input", "hide-input", "hide-cell"}
END_OF_CELL = "<end of cell>"


def tags(cell):
    return set(cell.metadata.get("tags", []))


def shows_text(cell):
    is_unstored = "nbval-ignore-output" in tags(cell)
    return is_unstored or any(output.output_type != "display_data" for output in cell.outputs)


def as_a_script(script, folder):
    (folder / "guide.py").write_text(script, "utf-8")
    return subprocess.run(
        [sys.executable, "guide.py"],
        cwd=folder,
        env=os.environ | {"MPLBACKEND": "agg", "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )


@pytest.mark.parametrize("guide", GUIDES)
def test_the_visible_code_runs_as_a_script_and_prints_what_the_page_shows(guide, tmp_path):
    cells = nbformat.read(PROJECT / f"book/{guide}.ipynb", 4).cells
    visible = [cell for cell in cells if cell.cell_type == "code" and not tags(cell) & UNSEEN]
    script = f"\nprint({END_OF_CELL!r})\n".join(cell.source for cell in visible)
    assert not re.search(r"(from|import) study", script)  # that is the book's own, and may change
    run = as_a_script(script, tmp_path)
    assert run.returncode == 0, run.stderr
    printed = [bool(text.strip()) for text in run.stdout.split(END_OF_CELL)]
    assert any(printed) and printed == [shows_text(cell) for cell in visible]


def code_on_show(page):
    """List what a reader can see or unfold: the cells, and the exercises' solutions."""
    blocks = []
    for cell in jupytext.read(page).cells:
        if cell.cell_type == "code" and "remove-input" not in tags(cell):
            blocks.append(cell.source)
        for solution in re.findall(r"\{dropdown\} Solution.*?\n:::", cell.source, re.DOTALL):
            blocks += re.findall(r"```python\n(.*?)```", solution, re.DOTALL)
    return blocks


PAGES = [
    page.with_suffix(".md")
    for page in sorted(PROJECT.glob("book/*.ipynb"))
    if page.stem not in GUIDES
]


@pytest.mark.parametrize("page", list(filter(code_on_show, PAGES)), ids=lambda page: page.stem)
def test_the_code_that_a_page_shows_runs_without_the_code_that_it_removes(page, tmp_path):
    run = as_a_script("\n".join(code_on_show(page)), tmp_path)
    assert run.returncode == 0, run.stderr
