"""The small summaries that the experiments write and the book reads.

A results folder has one subfolder per run, holding CSV files and a ``provenance.json`` with the
format version, the settings, the software and each file's checksum. Its ``tables.csv`` gathers
the cells of the published tables from those runs.
"""

import gzip
import json
import os
import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from importlib import metadata
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from stability.checks.arguments import check_count
from stability.fitting.fingerprint import code_digest, code_version, digest, library_versions
from stability.fitting.store import write_atomically
from study import published, reruns
from study.statistics.standard_errors import Estimate

FORMAT_VERSION = 1
STUDY = Path(__file__).resolve().parent
PROJECT = STUDY.parents[1]
BOOK_RESULTS = PROJECT / "notebooks" / "results"
SCRATCH = PROJECT / "runs"
#: The tests set this to a temporary folder, which makes every notebook run small, and there.
SMALL_RUN_VARIABLE = "STABILITY_SMALL_RUN"
LEARNERS_LIBRARIES = ("lightgbm", "transformers")
PROVENANCE = "provenance.json"
KEYS = ["dataset", "arm", "quantity"]


def is_small_run() -> bool:
    """Say whether the notebooks should shrink themselves."""
    return bool(os.environ.get(SMALL_RUN_VARIABLE))


def require_trials(trials: object) -> None:
    """Check a notebook's number of trials. A standard error needs two."""
    check_count("trials", trials, 2)


def scratch_folder() -> Path:
    """Return the folder, outside git, for stored fits and for runs that the book does not read."""
    return Path(os.environ.get(SMALL_RUN_VARIABLE) or SCRATCH)


def fits_folder(cache_dir: str | Path | None) -> Path:
    """Return where a notebook keeps its finished fits.

    A fit's key covers the package's code. The folder's name covers the study's own learners.
    """
    root = Path(str(cache_dir)).expanduser() if cache_dir else scratch_folder() / "fits"
    files = [*STUDY.glob("learners/*.py"), *STUDY.glob("text/*.py")]
    return root / digest(code_digest(files), *map(metadata.version, LEARNERS_LIBRARIES))


def destination(output_dir: str | Path | None, *, official: bool) -> Path:
    """Choose a run's results folder, refusing one where it would displace full-size results."""
    default = BOOK_RESULTS if official and not is_small_run() else scratch_folder() / "results"
    folder = Path(str(output_dir)).expanduser().resolve() if output_dir else default
    if not official and (folder.is_relative_to(BOOK_RESULTS) or any(_runs(folder).values())):
        raise ValueError(
            f"{folder} is for full-size results, and this run is partial, small or otherwise "
            "not one that the book reads. Choose another output_dir."
        )
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def tidy(records: Iterable[tuple[str, str, Mapping[str, Estimate]]]) -> pd.DataFrame:
    """Turn (dataset, arm, {quantity: estimate}) records into a table with ``value`` and ``se``."""
    rows = [
        (dataset, arm, quantity, *estimate)
        for dataset, arm, estimates in records
        for quantity, estimate in estimates.items()
    ]
    return pd.DataFrame(rows, columns=[*KEYS, "value", "se"])


def save(
    folder: Path, name: str, files: Mapping[str, pd.DataFrame], *, official: bool, **about: Any
) -> None:
    """Write a run's tables and provenance, then gather the folder's ``tables.csv`` afresh.

    A full-size run that only repeats the stored one leaves it as it is. Any other run first moves
    a different one of its name out of the way. Both say so.
    """
    destination(folder, official=official)
    contents = {file: _encode(file, table) for file, table in files.items()}
    provenance = {
        "format_version": FORMAT_VERSION,
        "official": official,
        **about,
        "date": datetime.now(UTC).date().isoformat(),
        "code_version": code_version(),
        "software": {"python": platform.python_version(), **library_versions()},
        "machine": {"processor": _processor(), "cores": os.cpu_count()},
        "checksums": {file: digest(data) for file, data in contents.items()},
    }
    agreement = _agreement(Results(name, folder, official), contents, about.get("settings"))
    if official and agreement:
        print(f"{name} is left as it was. {agreement}")
    else:
        if not official and not agreement:
            _set_aside(folder / name)
        # The provenance goes last: until it lands, the checksums expose a half-replaced run.
        contents[PROVENANCE] = (json.dumps(provenance, indent=2) + "\n").encode()
        for file, data in contents.items():
            write_atomically(folder / name / file, data)

    cells = [
        published.our_cells(other, Results(other, folder, official=False).table("statistics.csv"))
        for other, is_official in _runs(folder).items()
        if is_official == official and other in published.SOURCES.values()
    ]
    if cells:
        tables = pd.concat(cells).sort_values("table", kind="stable")
        write_atomically(folder / "tables.csv", _encode("tables.csv", tables))


@dataclass(frozen=True)
class Results:
    """One stored run. ``results[dataset, arm, quantity]`` looks an estimate up."""

    name: str
    folder: Path = BOOK_RESULTS
    #: Whether to insist on a full-size run, as every page of the book does.
    official: bool = True

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What produced the run."""
        provenance = json.loads((self.folder / self.name / PROVENANCE).read_bytes())
        if (version := provenance["format_version"]) != FORMAT_VERSION:
            raise ValueError(
                f"{self.name} has format version {version}; this reads {FORMAT_VERSION}."
            )
        if self.official and not provenance["official"]:
            raise ValueError(f"{self.name} is not a full-size run.")
        return provenance

    @property
    def n_trials(self) -> int:
        """How many trials the standard errors come from."""
        return self.provenance["settings"]["trials"]

    def table(self, file: str) -> pd.DataFrame:
        """Read one of the run's files, checked against its provenance."""
        data = (self.folder / self.name / file).read_bytes()
        if digest(data) != self.provenance["checksums"][file]:
            raise ValueError(f"{self.name}/{file} does not match its checksum. Rerun its notebook.")
        return _decode(file, data)

    @cached_property
    def statistics(self) -> pd.DataFrame:
        """Every ``value`` and ``se``, indexed by dataset, arm and quantity. Rates are in points."""
        return self.table("statistics.csv").set_index(KEYS)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Each trial's scores, indexed by dataset, arm and trial. Rates are fractions."""
        return self.table("trials.csv.gz").set_index(["dataset", "arm", "trial"]).sort_index()

    def grid(self, quantity: str, column: str = "value") -> pd.DataFrame:
        """Return one quantity as arms × datasets."""
        values = self.statistics[column].xs(quantity, level="quantity")
        return values.unstack("dataset").reindex(
            index=values.index.unique("arm"), columns=values.index.unique("dataset")
        )

    def __getitem__(self, key: tuple[str, str, str]) -> Estimate:
        row = self.statistics.loc[key]
        return Estimate(value=float(row["value"]), se=float(row["se"]))


def _agreement(stored: Results, contents: dict[str, bytes], settings: Any) -> str | None:
    """Say how well some files repeat the stored results, or return None if they do not."""
    try:
        tables = {file: stored.table(file) for file in stored.provenance["checksums"]}
    except (OSError, ValueError):  # absent or damaged
        return None
    if json.dumps(settings) != json.dumps(stored.provenance.get("settings")):
        return None
    return reruns.agreement(tables, {file: _decode(file, data) for file, data in contents.items()})


def _set_aside(run: Path) -> None:
    """Keep a run that git does not hold, under a numbered name."""
    if run.exists():
        names = (run.with_name(f"{run.name}.{k}") for k in count(1))
        kept = run.rename(next(name for name in names if not name.exists()))
        print(f"An earlier run had the same name. It is kept as {kept.name}, beside this one.")


def _runs(folder: Path) -> dict[str, bool]:
    """List a folder's runs, and whether each is official."""
    paths = sorted(folder.glob(f"*/{PROVENANCE}"))
    return {path.parent.name: json.loads(path.read_bytes())["official"] for path in paths}


def _encode(file: str, table: pd.DataFrame) -> bytes:
    data = table.to_csv(index=False, float_format="%.6g", lineterminator="\n").encode()
    return gzip.compress(data, mtime=0) if file.endswith(".gz") else data


def _decode(file: str, data: bytes) -> pd.DataFrame:
    return pd.read_csv(BytesIO(data), compression="gzip" if file.endswith(".gz") else None)


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor() or platform.machine()
