"""The commands that refit a model: ``audit``, ``diagnose`` and ``compare``."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

import stability
from stability.cli.limits import Refusal
from stability.cli.options import COLUMNS, Command, add_shared, path, points

if TYPE_CHECKING:
    from stability.cli.outputs import Output

#: The names of `fitting.schemes.SCHEMES`, which is too slow to import for ``--help``.
SCHEMES = ["bootstrap", "random_halves", "halves", "seeds", "order", "refresh"]


def _audit_options(parser: ArgumentParser) -> None:
    add = add_shared(parser, resamples=50)
    add.data("--by", **COLUMNS, help="compare these groups, and their intersections")
    auto = "default: auto, the bootstrap, or random halves for a model that holds out its own rows"
    add.fits("--resampling", choices=["auto", *SCHEMES], default="auto", help=auto)
    add.output("--rows", type=path, metavar="OUT.csv", help="write each test row's results")


def _audit(options: Namespace) -> "Output":
    from stability.cli.outputs import Output, as_csv
    from stability.cli.reading.files import name_of
    from stability.cli.refitting import Refitting

    by = options.by
    if options.example and not by:
        by = ["sex", "race"]
    fits = 2 if options.resampling == "halves" else 1
    job = Refitting(options, fits_per_resample=fits, by=by, other_outputs={"--rows": options.rows})
    result = job.ask(
        stability.audit,
        job.model,
        resampling=options.resampling,
        sensitive_features=job.sensitive_features,
    )
    # From here on, a row goes by its line in the file.
    known = job.data.recognisable(result.by_row.index)
    result = replace(result, by_row=result.by_row.set_axis(known.index))
    files = {options.rows: as_csv(known, result.by_row)} if options.rows else {}
    lines = known.index.rename(name_of(options.test) if options.test else job.origin.file)
    return Output(result, job.origin, for_page={"lines": lines}, files=files)


def _diagnose_options(parser: ArgumentParser) -> None:
    add_shared(parser, resamples=20)


def _diagnose(options: Namespace) -> "Output":
    from stability.cli.outputs import Output
    from stability.cli.refitting import Refitting

    job = Refitting(options, fits_per_resample=18)  # at most
    return Output(job.ask(stability.diagnose, job.model), job.origin)


def _compare_options(parser: ArgumentParser) -> None:
    add = add_shared(parser, resamples=10, tested="each row in its turn")
    loss = "the accuracy that a winner may lose (default: 1)"
    add.fits("--tolerance", type=points, default=0.01, metavar="POINTS", help=loss)
    add.fits(
        "--auc-tolerance", type=points, default=0.01, metavar="POINTS", help="the same for AUC"
    )
    add.fits("--all", action="store_true", help="fit every model to the end, however hopeless")
    add.data("--by", **COLUMNS, help="bar a model that clearly harms one of these groups")


def _compare(options: Namespace) -> "Output":
    from stability.asking.own_rules import uncopied_threshold
    from stability.cli import remedies
    from stability.cli.outputs import Output
    from stability.cli.refitting import Refitting

    # Up to nine models are each fitted three times.
    job = Refitting(options, fits_per_resample=27, by=options.by)
    if options.test and job.arguments["y_test"] is None:
        raise Refusal(f"{options.test} has no labels, and a comparison needs accuracy.")
    own = uncopied_threshold(job.model)
    if own and not (options.threshold or options.top):
        job.arguments |= {"threshold": own.value, "positive": own.label}
    rungs, notes = remedies.build(
        options.model,
        job.choice,
        job.arguments["X"],
        job.arguments["y"],
        threshold=job.arguments["threshold"],
        top=job.arguments["top"],
    )
    job.data.notes.extend(notes)
    models = {name: rung.model for name, rung in rungs.items()}
    result = job.ask(
        stability.compare,
        models,
        tolerance=options.tolerance,
        auc_tolerance=options.auc_tolerance,
        stop_early=not options.all,
        sensitive_features=job.sensitive_features,
    )

    best = rungs[result.winner] if result.winner else None
    code = {"code": best and best.code, "code_note": best and best.note}
    about = {"models": {name: rung.code for name, rung in rungs.items()}, "winner": result.winner}
    settings = result.settings | about | code
    result = replace(result, settings=settings)
    closing = f"\n\nTo build the winner:\n\n{best.code}\n\n{best.note}" if best else ""
    return Output(result, job.origin, for_page=code, closing=closing)


AUDIT = Command(
    "audit",
    "Measure how much a model's predictions flip on retraining, and for whom.",
    _audit_options,
    _audit,
)
DIAGNOSE = Command(
    "diagnose",
    "Find out why they flip, and what more seeds or more data would buy.",
    _diagnose_options,
    _diagnose,
)
COMPARE = Command(
    "compare",
    "Try the ladder's remedies, and recommend one if it clearly wins.",
    _compare_options,
    _compare,
)
