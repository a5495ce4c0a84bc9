"""What tests in several folders share."""

import contextlib
import io
import tempfile
from dataclasses import fields
from pathlib import Path

import pandas as pd
from sklearn.model_selection import GroupKFold

from stability.cli.main import main

DATA = Path(__file__).parent / "data"
BOOK = Path(__file__).parents[1] / "book"


def assert_whole(loaded, result):
    assert type(loaded) is type(result) and repr(loaded) == repr(result)
    for field in fields(result):
        found, expected = (getattr(side, field.name) for side in (loaded, result))
        if isinstance(expected, pd.DataFrame):
            pd.testing.assert_frame_equal(found, expected, check_exact=True, check_freq=False)
        else:
            assert found == expected


def assert_same(first, second):
    for name in ("overall", "by_group", "gaps", "error_analysis"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


class PersonFold(GroupKFold):
    """Expects the groups to be the people that the last feature numbers."""

    def split(self, X, y=None, groups=None):
        assert (
            len(set(zip(X[:, -1], groups, strict=True))) == len(set(groups)) == len(set(X[:, -1]))
        )
        return super().split(X, y, groups)


def run(frame, line):
    """Return the command's status, and all that it printed or wrote."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        pd.DataFrame(frame).to_csv("in.csv", index=False)
        printed = io.StringIO()
        with (
            contextlib.redirect_stdout(printed),
            contextlib.redirect_stderr(errors := io.StringIO()),
        ):
            try:
                status = main(f"update in.csv --old old --new new {line}".split())
            except SystemExit as stop:
                status = stop.code
        written = [path.read_text() for path in Path().glob("out.*")]
    return status, "\n".join([printed.getvalue() or errors.getvalue(), *written])
