"""``stability diagnose``."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import stability
from stability.cli.options import Command, add_shared

if TYPE_CHECKING:
    from stability.cli.outputs import Output


def _add_options(parser: ArgumentParser) -> None:
    add_shared(parser, resamples=20)


def _run(options: Namespace) -> "Output":
    from stability.cli.outputs import Output
    from stability.cli.refitting import Refitting

    job = Refitting(options, fits_per_resample=18)  # at most
    return Output(job.ask(stability.diagnose, job.model), job.origin)


PURPOSE = "Find out why they flip, and what more seeds or more data would buy."
DIAGNOSE = Command("diagnose", PURPOSE, _add_options, _run)
