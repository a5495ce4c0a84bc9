"""The guides, as a reader meets them who copies their code into a script."""

import os
import re
import subprocess
import sys

import nbformat
import pytest

from study.results import PROJECT

UNSEEN = {"remove-input", "hide-input", "hide-cell"}
END_OF_CELL = "<end of cell>"


def tags(cell):
    return set(cell.metadata.get("tags", []))


def shows_text(cell):
    is_unstored = "nbval-ignore-output" in tags(cell)
    return is_unstored or any(output.output_type != "display_data" for output in cell.outputs)


@pytest.mark.parametrize("guide", ["tutorial", "retraining"])
def test_the_visible_code_runs_as_a_script_and_prints_what_the_page_shows(guide, tmp_path):
    cells = nbformat.read(PROJECT / f"book/{guide}.ipynb", 4).cells
    visible = [cell for cell in cells if cell.cell_type == "code" and not tags(cell) & UNSEEN]
    script = f"\nprint({END_OF_CELL!r})\n".join(cell.source for cell in visible)
    assert not re.search(r"(from|import) study", script)  # that is the book's own, and may change
    (tmp_path / "guide.py").write_text(script, "utf-8")

    run = subprocess.run(
        [sys.executable, "guide.py"],
        cwd=tmp_path,
        env=os.environ | {"MPLBACKEND": "agg", "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert run.returncode == 0, run.stderr
    printed = [bool(text.strip()) for text in run.stdout.split(END_OF_CELL)]
    assert any(printed) and printed == [shows_text(cell) for cell in visible]
