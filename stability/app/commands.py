"""What ``stability audit``, ``diagnose`` and ``compare`` do."""

import os
import sys
import warnings
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from inspect import signature
from typing import Any

import pandas as pd

from stability import audit, compare, diagnose
from stability.app import ladder, limits, models, outputs, table
from stability.auditing import report
from stability.store import write_atomically

#: A class with so few rows may be a slip of the keyboard, or a row of totals.
RARE_CLASS = 3
#: At most. A comparison has up to nine models, and fits each three times.
FITS_PER_RESAMPLE = {"audit": 1, "diagnose": 18, "compare": 27}


def run(options: Namespace, command: str) -> None:
    """Read, fit, write and print. Nothing is written unless all of it can be made."""
    with _stdout_kept_clear():
        result, data = _compute(options, command)
    _deliver(options, result, data)


@contextmanager
def _stdout_kept_clear() -> Iterator[None]:
    """Send whatever a model prints to stderr, from C code and from workers too."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def _compute(options: Namespace, command: str) -> tuple[Any, table.Table]:
    paths = [path for path in (options.file, options.test) if path]
    chosen = {"--report": options.report, "--rows": options.rows}
    outputs.check({flag: path for flag, path in chosen.items() if path}, paths)
    if (
        options.test
        and all(path.exists() for path in paths)
        and options.test.samefile(options.file)
    ):
        raise limits.Refusal("--test names the training file. Leave it out to hold rows back.")
    wanted = signature(table.load).parameters
    data = table.load(paths, **{k: v for k, v in vars(options).items() if k in wanted})
    choice = models.choose(options.model)
    model, described = models.for_table(choice.model, data.X, options.model)
    counts = data.y.value_counts()
    n_fits = options.resamples * FITS_PER_RESAMPLE[options.command]
    limits.at_most(
        limits.MAX_PREDICTIONS,
        n_fits * len(data.y) * len(counts),
        "fits × rows × classes",
        "Lower --resamples, or audit a sample.",
    )
    arguments = _arguments(options, data)
    rare = [
        f"The class {str(label)!r} has only {count} row(s). Check that it is not a mistyped label."
        for label, count in counts[counts <= RARE_CLASS].items()
    ]
    print(*data.notes, sep="\n", file=sys.stderr)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if options.command == "compare":
            result = _climb(options, choice, arguments)
        else:
            result = (audit if options.command == "audit" else diagnose)(model, **arguments)
    # A model may say the same thing in every fit.
    said = Counter(str(w.message).strip().split("\n")[0] for w in caught)
    for message in said.keys() - set(result.warnings):
        print(f"The model warned {said[message]} time(s): {message}", file=sys.stderr)

    about: dict[str, Any] = {"estimator": described, "command": command, "target": str(data.y.name)}
    about |= {"file": options.file.name, "model": options.model, "reading": data.notes}
    cautions = (*result.warnings, *data.warnings, *rare)
    return replace(result, settings=result.settings | about, warnings=cautions), data


def _climb(options: Namespace, choice: models.Choice, arguments: dict[str, Any]) -> Any:
    if "X_test" in arguments and arguments["y_test"] is None:
        raise limits.Refusal(f"{options.test} has no labels, and a comparison needs accuracy.")
    rungs, notes = ladder.build(options.model, choice, arguments["X"], arguments["y"])
    named = {name: rung.model for name, rung in rungs.items()}
    result = compare(named, tolerance=options.tolerance, **arguments)
    about: dict[str, Any] = {"models": {name: rung.code for name, rung in rungs.items()}}
    about |= {"winner": result.winner, "code": None, "code_note": None}
    if result.winner:
        about |= {"code": rungs[result.winner].code, "code_note": rungs[result.winner].note}
    return replace(result, settings=result.settings | about, warnings=(*result.warnings, *notes))


def _arguments(options: Namespace, data: table.Table) -> dict[str, Any]:
    train, test = ~data.is_test, data.is_test
    # Positions name the rows until they are delivered, since both files have a line 2.
    X, y, attributes = (part.reset_index(drop=True) for part in (data.X, data.y, data.attributes))
    groups = None if data.groups is None else data.groups.reset_index(drop=True)
    arguments = {
        "X": X[train],
        "y": y[train],
        "groups": None if groups is None else groups[train],
        "n_resamples": options.resamples,
        "n_jobs": options.jobs,
        "random_state": options.seed,
        "cache_dir": options.cache,
        "progress": True,
    }
    if test.any():
        arguments["X_test"] = X[test]
        arguments["y_test"] = y[test] if y[test].notna().any() else None
        arguments["groups_test"] = None if groups is None else groups[test]
    if options.command == "audit":
        labels = {str(label): label for label in sorted(y.dropna().unique().tolist(), key=_order)}
        name = options.positive and limits.find(options.positive, labels, "class")
        name = name or (list(labels)[1] if len(labels) == 2 else None)
        arguments |= {"resampling": options.resampling, "positive": labels[name] if name else None}
        if options.by:
            arguments["sensitive_features"] = attributes[test] if test.any() else attributes
    return arguments


def _order(label: Any) -> Any:
    return label.casefold() if isinstance(label, str) else label


def _deliver(options: Namespace, result: Any, data: table.Table) -> None:
    contents, known = {}, None
    if options.command == "audit":
        positions = result.by_row.index
        extra = data.attributes.drop(columns=data.identifiers.columns, errors="ignore")
        known = pd.concat([data.identifiers.iloc[positions], extra.iloc[positions]], axis=1)
        result = replace(result, by_row=result.by_row.set_axis(known.index))
        if options.rows:
            clashes = {name: f"{name} (input)" for name in ("line", *result.by_row)}
            rows = pd.concat([known.rename(columns=clashes), result.by_row], axis=1)
            contents[options.rows] = outputs.as_csv(rows)
    if options.report:
        contents[options.report] = report.render(result, known).encode()
    printed = outputs.as_json(result) if options.json else result._view().in_brief(result.warnings)
    if result.settings.get("code") and not options.json:
        printed += "\n\nTo build the winner:\n\n{code}\n\n{code_note}".format(**result.settings)
    for path, content in contents.items():
        write_atomically(path.resolve(), content)
        print(f"Wrote {path}", file=sys.stderr)
    print(printed)
