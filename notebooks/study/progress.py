"""Long loops in a notebook. Each clears its bar at the end, since a report has no use for it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import joblib
import pandas as pd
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


def in_parallel(work: Callable[..., list[dict]], cases: Sequence[tuple], jobs: int) -> pd.DataFrame:
    """Call a function with each case's arguments, and tabulate the rows that it returns."""
    tasks = (joblib.delayed(work)(*case) for case in cases)
    done = joblib.Parallel(jobs, return_as="generator")(tasks)
    return pd.DataFrame(row for rows in counted(done, len(cases)) for row in rows)
