"""Open a saved result of any kind."""

import os
from typing import Any

from stability.checks.privacy import Note
from stability.results import archive, migrations
from stability.results.audit_result import Audit
from stability.results.comparison.result import Comparison
from stability.results.diagnosis_result import Diagnosis
from stability.results.update.result import Update

KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Audit, Diagnosis, Comparison, Update)}


def load(path: str | os.PathLike[str]) -> Audit | Diagnosis | Comparison | Update:
    """Read a result that its ``save`` method wrote. No code in the file is run.

    Read more in :doc:`the notes on saved results </auditing>`.

    Parameters
    ----------
    path : path
        The saved file.

    Returns
    -------
    Audit, Diagnosis, Comparison or Update

    See Also
    --------
    audit, diagnose, compare, audit_update : Their results can be saved.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import stability
    >>> result = stability.audit_predictions(labels=[[0, 1, 1], [0, 1, 0]])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.save(pathlib.Path(folder, "audit.zip"))
    ...     load(pathlib.Path(folder, "audit.zip")).overall.equals(result.overall)
    True
    """
    about, tables = archive.read(path)
    try:
        name = about["kind"]
        if name not in KINDS:
            raise ValueError(f"{path} holds a {name}, which needs a newer stability-ladder.")
        kind = KINDS[name]
        settings = about["settings"]
        if "shared_classes" not in about:
            migrations.to_version_3(about, tables)
        # A fact that an earlier release did not record takes its default.
        facts = {key: settings[key] for key in kind._run_type._fields if key in settings}
        result = kind(
            **tables,
            settings=settings,
            warnings=tuple(Note(*parts) for parts in about["warnings"]),
            _run=kind._run_type(**facts),
            _shared=about["shared_classes"],
        )
        result._view()  # fails now if a part that it needs is missing
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is damaged: its manifest fails at {error}.") from error
    return result
