"""The experiment as a user runs it: through papermill, in another process."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time

import nbformat
import pandas as pd
import psutil
import pytest
from bs4 import BeautifulSoup

from study import published
from study.arms import PRIMARY
from study.display import number, show
from study.results import BOOK_RESULTS, PROJECT, SMALL_RUN_VARIABLE, Results

SLICE = {"trials": 12, "datasets": "Small Sample"}
N_FITS = 12 * 3 * 21


def start(folder, environment=None, **parameters):
    """Run the bare command, which writes the executed notebook to stdout."""
    folder.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "papermill", "notebooks/mlp.ipynb"]
    for name, value in parameters.items():
        command += ["-p", name, str(value)]
    with (folder / "out.ipynb").open("w") as out, (folder / "log").open("w") as log:
        return subprocess.Popen(
            command, cwd=PROJECT, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=log
        )


def start_in(folder, **parameters):
    return start(folder, **{"output_dir": folder, "cache_dir": folder / "fits", **parameters})


def finish(process, folder):
    assert process.wait(timeout=900) == 0, (folder / "log").read_text()


def shown(folder, kind):
    """Return every output of one MIME type in a run's executed notebook."""
    cells = nbformat.read(folder / "out.ipynb", 4).cells
    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    return [data[kind] for data in outputs if kind in data]


def table(folder, caption):
    (html,) = (html for html in shown(folder, "text/html") if f">{caption}" in html)
    return html


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    finish(start_in(folder, jobs=1, **SLICE), folder)
    return folder


def test_a_small_run_reports_its_own_tables_figures_and_verdict(clean):
    run = Results("mlp_early_stopping", clean, official=False)
    for caption, quantity in [
        ("Table 1a.", "d_agreement"),
        ("Table 1b.", "d_accuracy"),
        ("Table 2.", "agreement_vs_frontier"),
        ("Table 3.", "d_seed_disagreement"),
    ]:
        ours = show(run["Small Sample", PRIMARY, quantity], sign=True)
        theirs = number(published.value("Small Sample", PRIMARY, quantity), sign=True)
        cell = f"<td>{re.escape(ours)}(<[^>]+>)+{re.escape(theirs)}"
        assert re.search(cell, table(clean, caption)), caption

    votes = table(clean, "Table 4.")
    assert show(run["Small Sample", PRIMARY, "vote_overconfidence"]) in votes
    assert "published" not in votes  # twelve trials give a row too few votes to compare
    assert len(shown(clean, "image/png")) == 3

    (verdict,) = shown(clean, "text/markdown")
    assert "too small to tell" in verdict and "needs every dataset." in verdict
    assert show(run["Small Sample", PRIMARY, "d_agreement"], sign=True) in verdict


def test_the_report_opens_as_a_page_with_no_progress_bar(clean):
    command = [sys.executable, "-m", "jupyter", "nbconvert", "--to", "html", "out.ipynb"]
    subprocess.run(command, cwd=clean, check=True, capture_output=True)
    page = BeautifulSoup((clean / "out.html").read_text("utf-8"), "html.parser")
    assert page.select(".result-table") and page.select(".jp-RenderedImage img")
    assert page.select("[data-mime-type='application/vnd.jupyter.stderr']") == []


def test_a_killed_run_resumes_to_the_tables_of_a_run_with_other_workers(clean, tmp_path):
    killed = tmp_path / "killed"
    process = start_in(killed, jobs=2, **SLICE)
    while len(list(killed.rglob("*.npz"))) < 60:
        assert process.poll() is None, (killed / "log").read_text()
        time.sleep(0.02)
    papermill = psutil.Process(process.pid)
    for member in [papermill, *papermill.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.send_signal(signal.SIGKILL)
    process.wait()
    assert not (killed / "tables.csv").exists()
    stored = list(killed.rglob("*.npz"))
    stored[0].write_bytes(stored[0].read_bytes()[:200])

    finish(start_in(killed, jobs=2, **SLICE), killed)
    first, second = (Results("mlp_early_stopping", f, official=False) for f in (clean, killed))
    assert second.provenance["fits"]["reused"] == len(stored) - 1 < N_FITS - 1
    assert second.provenance["checksums"] == first.provenance["checksums"]
    assert (killed / "tables.csv").read_bytes() == (clean / "tables.csv").read_bytes()


def test_the_torch_engine_and_the_fixed_budget_can_be_selected(tmp_path):
    choice = {"engine": "torch", "protocol": "fixed_budget", "arms": "wd=10"}
    finish(start_in(tmp_path, trials=2, datasets="Small Sample", jobs=1, **choice), tmp_path)
    run = Results("mlp_fixed_budget", tmp_path, official=False)
    assert run.provenance["settings"]["engine"] == "torch"
    assert run["Small Sample", "wd=10", "epochs"].value == 30
    assert "published" in table(tmp_path, "Table 6a.")
    assert "published" not in table(tmp_path, "Table 3.")  # the original's is under early stopping
    assert any("the frontier also needs" in text for text in shown(tmp_path, "text/plain"))
    assert "a DCT arm" in shown(tmp_path, "text/markdown")[0]


def test_a_small_run_aimed_at_the_books_results_stops_before_any_fit(tmp_path):
    assert start_in(tmp_path, output_dir="notebooks/results", trials=2).wait(timeout=300) != 0
    assert "is for full-size results" in (tmp_path / "log").read_text()
    assert not list(tmp_path.rglob("*.npz"))


@pytest.mark.full_size
def test_a_fresh_full_size_run_matches_the_published_and_the_stored_tables(tmp_path):
    environment = {k: v for k, v in os.environ.items() if k != SMALL_RUN_VARIABLE}
    finish(start_in(tmp_path, environment=environment), tmp_path)
    provenance = Results("mlp_early_stopping", tmp_path).provenance
    assert (provenance["networks"], provenance["fits"]["reused"]) == (21_750, 0)
    assert shown(tmp_path, "text/markdown")[0].startswith("**DCT does not win.**")

    fresh = pd.read_csv(tmp_path / "tables.csv")
    for reference in (published.tables(), pd.read_csv(BOOK_RESULTS / "tables.csv")):
        verdicts = published.verdicts(published.compare(fresh, reference))
        print(verdicts.round(2).to_string())
        assert verdicts["holds"].to_dict() == dict.fromkeys([1, 2, 3, 4], True)
