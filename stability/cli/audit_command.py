"""``stability audit``."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

import stability
from stability.cli.options import COLUMNS, Command, add_shared, path

if TYPE_CHECKING:
    from stability.cli.outputs import Output

#: The names of `fitting.schemes.SCHEMES`, which is too slow to import for ``--help``.
SCHEMES = ["bootstrap", "random_halves", "halves", "seeds", "order", "refresh"]


def _add_options(parser: ArgumentParser) -> None:
    add = add_shared(parser, resamples=50)
    add.data("--by", **COLUMNS, help="compare these groups, and their intersections")
    auto = "default: auto, the bootstrap, or random halves for a model that holds out its own rows"
    add.fits("--resampling", choices=["auto", *SCHEMES], default="auto", help=auto)
    add.output("--rows", type=path, metavar="OUT.csv", help="write each test row's results")


def _run(options: Namespace) -> "Output":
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


PURPOSE = "Measure how much a model's predictions flip on retraining, and for whom."
AUDIT = Command("audit", PURPOSE, _add_options, _run)
