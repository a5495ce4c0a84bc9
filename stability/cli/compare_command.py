"""``stability compare``."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

import stability
from stability.cli.limits import Refusal
from stability.cli.options import COLUMNS, Command, add_shared, points

if TYPE_CHECKING:
    from stability.cli.outputs import Output


def _add_options(parser: ArgumentParser) -> None:
    add = add_shared(parser, resamples=10, tested="each row in its turn")
    loss = "the accuracy that a winner may lose (default: 1)"
    add.fits("--tolerance", type=points, default=0.01, metavar="POINTS", help=loss)
    add.fits(
        "--auc-tolerance", type=points, default=0.01, metavar="POINTS", help="the same for AUC"
    )
    add.fits("--all", action="store_true", help="fit every model to the end, however hopeless")
    add.data("--by", **COLUMNS, help="bar a model that clearly harms one of these groups")


def _run(options: Namespace) -> "Output":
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


PURPOSE = "Try the ladder's remedies, and recommend one if it clearly wins."
COMPARE = Command("compare", PURPOSE, _add_options, _run)
