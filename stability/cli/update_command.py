"""``stability update``."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import stability
from stability.cli import options as shared
from stability.cli.options import COLUMNS, Command, WrongArguments, path, points

if TYPE_CHECKING:
    from stability.cli.outputs import Output

LIMITS = {"flips": "flips", "negative_flips": "negative flips", "accuracy_loss": "lost accuracy"}
GATE_FAILED = 3


def _add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("data").add_argument
    add("file", type=path, help=shared.FILE)
    side = "a column of the {} model's labels or scores, or a fitted model as module:name"
    add("--old", required=True, help=side.format("deployed"))
    add("--new", required=True, help=side.format("new"))
    add("--target", metavar="COLUMN", help="the true labels, if they are known")
    add("--by", **COLUMNS, help="compare these groups, and their intersections")
    add("--quarters", **COLUMNS, help="these --by columns are quantities, to cut into quarters")
    add("--drop", **COLUMNS, help="hide these from a model that does not name its columns")
    shared.add_reading(add)
    shared.add_rule(parser)
    own = "the new model's threshold, if it is not --threshold"
    add("--new-threshold", type=shared.share, metavar="P", help=own)

    add = parser.add_argument_group("gate", f"A failed gate exits with {GATE_FAILED}.").add_argument
    for prefix, where in {"--max": "on all rows", "--max-group": "in any --by group"}.items():
        for name, words in LIMITS.items():
            flag = f"{prefix}-{name.replace('_', '-')}"
            add(flag, type=points, metavar="POINTS", help=f"the most {words} {where}")
    for flag, where in {"--limit": "on all rows", "--group-limit": "in any --by group"}.items():
        about = f"how much worse a metric may get {where}, as in roc_auc_change=1; may be repeated"
        add(flag, type=_limit, action="append", default=[], metavar="NAME=POINTS", help=about)
    lost = "the share of its recall that a guard lets any class lose (default: 0.25)"
    add("--max-class-loss", type=shared.share, metavar="SHARE", help=lost)
    add("--strict", action="store_true", help="the whole 95%% interval must be within each limit")

    add = parser.add_argument_group("output").add_argument
    shared.add_outputs(add)
    add("--rows", type=path, metavar="OUT.csv", help="write each row's old and new decision")


def _limit(text: str) -> tuple[str, float]:
    name, equals, allowed = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"must be NAME=POINTS, as in roc_auc_change=1; got {text}")
    return name, points(allowed)


def _limits(options: Namespace) -> dict[str, Any]:
    """Return the keywords of the gate, having refused any that the other options rule out."""
    from stability.inference.update.checks import require_limitable

    limits = {k: v for k, v in vars(options).items() if k.startswith("max_") and v is not None}
    for name in limits:
        flag = f"--{name.replace('_', '-')}"
        if "group" in name and not options.by:
            raise WrongArguments(f"{flag} needs --by")
        if ("negative" in name or "accuracy" in name) and not options.target:
            raise WrongArguments(f"{flag} needs --target")
    if options.group_limit and not options.by:
        raise WrongArguments("--group-limit needs --by")
    for keyword, pairs in {"limits": options.limit, "group_limits": options.group_limit}.items():
        for metric, allowed in pairs:
            try:
                require_limitable(metric)
            except ValueError as error:
                raise WrongArguments(str(error)) from None
            if limits.setdefault(keyword, {}).setdefault(metric, allowed) != allowed:
                raise WrongArguments(f"{metric} is given two limits")
    if options.strict and not limits:
        raise WrongArguments("--strict needs a limit, such as --max-flips")
    return limits


def _run(options: Namespace) -> "Output":
    from stability.cli import outputs, update_file

    limits = _limits(options)
    threshold = options.threshold
    if options.new_threshold:
        if not threshold:
            raise WrongArguments("--new-threshold needs --threshold, for the old model")
        threshold = (threshold, options.new_threshold)
    outputs.check({"--report": options.report, "--rows": options.rows}, [options.file])

    limits_groups = any("group" in name for name in limits)
    arguments, known, origin, described = update_file.read(options, limits_groups)
    result = outputs.ask_quietly(
        origin.reading, stability.audit_update, **arguments, threshold=threshold, top=options.top
    )
    named = {"old": options.old, "new": options.new, "checksums": origin.checksums}
    result = replace(result, settings=result.settings | named | described)
    files = {options.rows: outputs.as_csv(known, result.by_row)} if options.rows else {}
    if not limits:
        return outputs.Output(result, origin, files=files)
    gate = result.gate(**limits, strict=options.strict)
    verdict = {name: getattr(gate, name) for name in ("passed", "conclusive", "summary")}
    return outputs.Output(
        gate._judged,
        origin,
        for_json={"gate": verdict | {"checks": gate.checks.to_dict("records")}},
        files=files,
        closing=f"\n\n{gate._as_text()}",
        status=0 if gate else GATE_FAILED,
    )


PURPOSE = "Compare a deployed model with its successor, and gate the release."
UPDATE = Command("update", PURPOSE, _add_options, _run)
