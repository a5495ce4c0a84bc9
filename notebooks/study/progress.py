"""Long loops in a notebook. Each clears its bar at the end, since a report has no use for it."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from IPython.display import clear_output
from tqdm import tqdm

from stability.fitting import loop
from stability.fitting.tasks import Task
from study.results import fits_folder

Item = TypeVar("Item")


def run(tasks: Mapping[Any, Task], jobs: int, cache_dir: str | Path | None) -> loop.Run:
    """Make some fits, or read those that are stored."""
    fits = loop.run(tasks, n_jobs=jobs, cache_dir=fits_folder(cache_dir), progress=True)
    clear_output()
    return fits


def counted(items: Iterable[Item], total: int) -> Iterator[Item]:
    """Pass on some work as it finishes."""
    yield from tqdm(items, total=total, mininterval=20)
    clear_output()
