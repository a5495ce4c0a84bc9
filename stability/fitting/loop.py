"""The fit loop: plans in, predictions out, in parallel and resumably.

Workers only fit and predict. The calling process alone reads and writes the store, so workers need
no shared disk.
"""

import multiprocessing
import os
import sys
import threading
import time
import traceback
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

import joblib
import numpy as np
from joblib.parallel import get_active_backend
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from stability.asking.seeding import global_generators
from stability.fitting.fingerprint import code_version, digest, object_digest, rows_digest
from stability.fitting.splits import Fit
from stability.fitting.store import Arrays, FitStore
from stability.fitting.tasks import Task, carry_out

Name = TypeVar("Name", bound=Hashable)


class FitError(RuntimeError):
    """A fit raised. The message names the task, the fit and the cause."""

    fit: Fit
    #: The nearest built-in class of what was raised.
    kind: type[Exception]


@dataclass(frozen=True)
class Run(Generic[Name]):
    """Each task's outputs, stacked with one leading entry per fit.

    ``labels`` is fits × test rows and indexes the sorted classes. ``probabilities`` has a last axis
    in that same order. Each probe's output goes under its name.
    """

    outputs: dict[Name, Arrays]
    n_computed: int
    n_reused: int


class _Place(NamedTuple):
    """One fit: its task's name, and its position in that task's plan."""

    task: Any
    position: int


def run(
    tasks: Mapping[Name, Task],
    *,
    n_jobs: int | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    progress: bool = False,
    verify: bool = False,
) -> Run[Name]:
    """Carry out every fit of every task. The result does not depend on ``n_jobs``.

    With ``cache_dir``, each fit is stored as it arrives and is not computed again. No digest sees
    all that a user's model may read, so ``verify`` always makes each estimator's first fit, and
    reuses only what was stored beside an identical one.
    """
    store = None if cache_dir is None else FitStore(cache_dir)
    outputs: dict[Name, Arrays] = {name: {} for name in tasks}

    def keep(name: Name, index: int, arrays: Arrays) -> None:
        for output, array in arrays.items():
            if output not in outputs[name]:
                shape = (len(tasks[name].plan), *array.shape)
                outputs[name][output] = np.empty(shape, array.dtype)
            outputs[name][output][index, ...] = array

    first_fits = _first_fits(tasks, n_jobs, cache_dir) if store and verify else {}
    keys = _keys(tasks, first_fits) if store else {}
    pending = []
    for name, task in tasks.items():
        names = task.outputs
        for index in range(len(task.plan)):
            if store and (stored := store.read(keys[name][index], names)):
                keep(name, index, stored)
            elif store and index == 0 and name in first_fits:
                store.write(keys[name][index], first_fits[name])
                keep(name, index, first_fits[name])
            else:
                pending.append(_Place(name, index))
    # Mixing cheap and dear tasks keeps the estimate of the time left honest.
    pending.sort(key=lambda place: place.position)

    total = sum(len(task.plan) for task in tasks.values())
    bar = tqdm(
        total=total,
        initial=total - len(pending),
        unit="fit",
        disable=not progress,
        mininterval=2,
        smoothing=0.1,
    )
    with _callers_state_kept(), bar:
        for (name, index), arrays in _compute(tasks, pending, n_jobs, cache_dir):
            if store:
                store.write(keys[name][index], arrays)
            keep(name, index, arrays)
            bar.update()
    n_computed = len(first_fits) + len(pending)
    return Run(outputs, n_computed, total - n_computed)


@contextmanager
def _callers_state_kept() -> Iterator[None]:
    """Put back the generators and thread pools, which fits in this process change."""
    with global_generators(0), _thread_pools(len(sys.modules)).limit(limits=1):
        yield


def _first_fits(
    tasks: Mapping[Name, Task], n_jobs: int | None, cache_dir: object
) -> dict[Name, Arrays]:
    """Make the first fit of each estimator, under the name of its first task."""
    places: dict[int, _Place] = {}
    for name, task in tasks.items():
        places.setdefault(id(task.estimator), _Place(name, 0))
    with _callers_state_kept():
        computed = _compute(tasks, list(places.values()), n_jobs, cache_dir)
        return {place.task: arrays for place, arrays in computed}


def _compute(
    tasks: Mapping[Name, Task], places: list[_Place], n_jobs: int | None, cache_dir: object
) -> Iterator[tuple[_Place, Arrays]]:
    """Yield some fits as they finish."""
    if not places:
        return
    backend, _ = get_active_backend()
    if not backend.supports_return_generator:
        raise ValueError(
            f"joblib's {type(backend).__name__} cannot hand over fits as they finish. Use the "
            'default backend, "loky", or else "threading" or "dask".'
        )
    # The plan stays behind: a worker needs only its own fit's rows. Arrays travel inside the task,
    # because a cluster would keep a bare one on a single worker, and lose it with that worker.
    shipped = {}
    for name, task in tasks.items():
        classes = np.unique(task.y) if task.classes is None else task.classes
        shipped[name] = replace(task, plan=(), classes=classes)
    parallel = Parallel(
        n_jobs=n_jobs,
        return_as="generator_unordered",
        initializer=_exit_with,
        initargs=(os.getpid(),),
    )
    finished = parallel(
        delayed(_attempt)(number, shipped[name], tasks[name].plan[index])
        for number, (name, index) in enumerate(places)
    )
    for number, result in finished:
        name, index = places[number]
        if isinstance(result, _Failure):
            error = FitError(f"Fit {index} of {name!r} failed. {result.cause}")
            error.fit = tasks[name].plan[index]
            error.kind = result.kind
            error.__cause__ = RuntimeError(result.traceback)
            kept = f"Finished fits are kept in {cache_dir}."
            error.add_note(kept if cache_dir else "Pass cache_dir (--cache) to keep finished fits.")
            finished.throw(error)  # stops the workers, then raises
        yield places[number], result


def _keys(
    tasks: Mapping[Name, Task], first_fits: Mapping[Name, Arrays] | None = None
) -> dict[Name, list[str]]:
    """Key each fit by its data, rows, parameters, seed, code and its estimator's first fit."""
    behaviour = {}
    for name, arrays in (first_fits or {}).items():
        predictions = (array.tobytes() for output, array in arrays.items() if output != "seconds")
        behaviour[id(tasks[name].estimator)] = digest(*predictions)
    inputs = {name: (task.X, task.y, task.X_test, task.classes) for name, task in tasks.items()}
    data = {id(part): part for parts in inputs.values() for part in parts}
    data_digests = {identity: joblib.hash(part) for identity, part in data.items()}

    @cache
    def fit_digest(fit: Fit) -> str:
        return digest(*map(rows_digest, (fit.train, fit.validation, fit.test)), str(fit.seed))

    keys = {}
    for name, task in tasks.items():
        shared = digest(
            code_version(),
            *(data_digests[id(part)] for part in inputs[name]),
            object_digest([clone(task.estimator), dict(task.probes), dict(task.params)]),
            behaviour.get(id(task.estimator), ""),
        )
        keys[name] = [digest(shared, fit_digest(fit)) for fit in task.plan]
    return keys


def _exit_with(parent: int) -> None:
    """End a local worker when its parent ends. A killed process cannot tell its workers so."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix" and multiprocessing.current_process().name.startswith("LokyProcess"):
        threading.Thread(target=watch, daemon=True).start()


@dataclass(frozen=True)
class _Failure:
    cause: str
    traceback: str
    kind: type[Exception]


@lru_cache(maxsize=1)
def _thread_pools(_n_modules: int) -> ThreadpoolController:
    # Finding the libraries takes as long as a fit, so look again only after a new import.
    return ThreadpoolController()


def _attempt(position: int, task: Task, fit: Fit) -> tuple[int, Arrays | _Failure]:
    # A failure travels as a value; raising would discard the fits batched with it.
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            return position, carry_out(task, fit)
    except Exception as error:
        kind = next((k for k in (ValueError, TypeError) if isinstance(error, k)), RuntimeError)
        cause = " ".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())])
        return position, _Failure(cause, traceback.format_exc(), kind)
