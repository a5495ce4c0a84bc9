"""What the audit functions return."""

import os
from dataclasses import dataclass, fields
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from stability.auditing import archive, recommendation, report, summaries
from stability.store import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Result:
    settings: dict[str, Any]
    warnings: tuple[str, ...]

    def _view(self) -> summaries.View:
        raise NotImplementedError

    @property
    def summary(self) -> str:
        """The finding, in a few plain sentences."""
        return self._view().summary

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result to one file, which `stability.load` reads. It holds no pickle.

        Parameters
        ----------
        path : path
            Used as given. An earlier file is replaced only once the new one is whole.
        """
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        about = {"kind": type(self).__name__} | {k: parts.pop(k) for k in ("settings", "warnings")}
        archive.write(path, about, parts)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write a report: one page that needs no other file, no script and no network.

        Parameters
        ----------
        path : path
            An earlier file is replaced only once the new one is whole.
        """
        write_atomically(Path(path).expanduser(), report.render(self).encode())

    def plot(self) -> "Figure":
        """Draw the result, with 95% intervals. This needs the ``plots`` extra.

        Returns
        -------
        matplotlib.figure.Figure
        """
        try:
            from stability.auditing import figures
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError("plot() needs seaborn: pip install seaborn") from error
        return figures.draw(self)

    def __repr__(self) -> str:
        return self._view().as_text(self.warnings)

    def _repr_html_(self) -> str:
        view = self._view()
        notes = "".join(f"<p><b>Warning:</b> {escape(text)}</p>" for text in self.warnings)
        tables = "".join(table.to_html(border=0, escape=True) for table in view.tables)
        # Without these classes, a pair of dollar signs in a user's labels would be set as maths.
        return (
            '<div class="stability-result tex2jax_ignore mathjax_ignore">'
            f"<p>{escape(view.summary)}</p>{notes}"
            f'<div style="overflow-x: auto">{tables}</div><p>{escape(view.scope)}</p></div>'
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(_Result):
    """What `audit` and `audit_predictions` return.

    Rates are fractions. ``low`` and ``high`` bound a 95% interval. A ratio of nothing to nothing,
    such as ``tpr`` in a group with no positives, is NaN.

    Attributes
    ----------
    overall : DataFrame
        Indexed by ``metric``, with ``value``, ``low`` and ``high``.
    by_group : DataFrame
        ``attribute``, ``group``, ``n``, ``metric``, ``value``, ``low`` and ``high``. An
        intersection reads ``sex & race`` and ``F & Black``.
    gaps : DataFrame
        Each group against everyone else: ``attribute``, ``group``, ``metric``, ``difference``,
        ``low``, ``high``, ``ratio`` and ``significant``. Only ``significant`` allows for the
        number of groups, at 5% for each metric.
    error_analysis : DataFrame
        As ``by_group``, with each group split by whether the ensemble is ``correct``.
    by_row : DataFrame
        One row for each test row, under your own index.
    settings : dict
        What was run. ``n_redrawn`` counts the samples that held one class and were drawn again.
    warnings : tuple of str
        Anything that changes how the result should be read.
    """

    overall: pd.DataFrame
    by_group: pd.DataFrame
    gaps: pd.DataFrame
    error_analysis: pd.DataFrame
    by_row: pd.DataFrame

    def _view(self) -> summaries.View:
        return summaries.of_audit(self.overall, self.by_group, self.gaps, self.settings)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Diagnosis(_Result):
    """What `diagnose` returns.

    Every table has ``value``, ``low`` and ``high``, as fractions of the test rows.

    Attributes
    ----------
    overall : DataFrame
        Indexed by ``metric``. ``disagreement`` is the estimate for independent samples of the full
        training size. The rest are measured. Between disjoint halves: ``halves`` (new sample and
        seed), ``sample_only`` and ``seed_only``. Between disjoint eighths: ``eighths``.
    parts : DataFrame
        ``sample``, ``seed`` and ``interaction``, which add up to ``halves``. Noise can make a
        small part negative.
    forecasts : DataFrame
        Full-size disagreement after ``averaged_seeds``, ``unlimited_seeds`` and ``doubled_data``,
        and the fall that each brings: ``gain``, ``gain_low`` and ``gain_high``. Unlimited seeds
        are left out if there are more than two classes and the seed matters.
    settings : dict
        What was run.
    warnings : tuple of str
        Anything that changes how the result should be read.
    """

    overall: pd.DataFrame
    parts: pd.DataFrame
    forecasts: pd.DataFrame

    def _view(self) -> summaries.View:
        return summaries.of_diagnosis(self.overall, self.parts, self.forecasts, self.settings)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(_Result):
    """What `compare` returns.

    Rates are fractions. A ``change`` is the model's value minus the baseline's.

    Attributes
    ----------
    overall : DataFrame
        ``model``, ``metric``, ``value``, ``low``, ``high``, ``change``, ``change_low`` and
        ``change_high``, on all test rows. The metrics are ``disagreement``, ``kappa``,
        ``accuracy``, ``balanced_accuracy`` and ``minority``, the share of predictions outside the
        commonest class. ``kappa`` is NaN for a model that predicts one class.
    confirmation : DataFrame
        The same for the picked model, indexed by ``metric``, on the rows that it was not picked
        on. Quote these for a winner. It is empty if no model was picked.
    costs : DataFrame
        ``model``, ``step`` (``fit`` or ``predict``), the median ``seconds``, and its ``ratio`` to
        the baseline's with ``low`` and ``high``. Times vary from run to run.
    settings : dict
        What was run. ``picked`` names the model that was put to the test, ``failed`` the test that
        it failed, and ``collapsed`` lists those ruled out for retreating to the majority class.
    warnings : tuple of str
        Anything that changes how the result should be read.
    """

    overall: pd.DataFrame
    confirmation: pd.DataFrame
    costs: pd.DataFrame

    @property
    def winner(self) -> str | None:
        """The name of the recommended model, or None if nothing clearly beats the baseline."""
        return None if self.settings["failed"] else self.settings["picked"]

    def _view(self) -> summaries.View:
        return recommendation.view(self)


def load(path: str | os.PathLike[str]) -> Audit | Diagnosis | Comparison:
    """Read a result that its ``save`` method wrote. No code in the file is run.

    Parameters
    ----------
    path : path
        The saved file.

    Returns
    -------
    Audit, Diagnosis or Comparison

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
    kinds: dict[str, Any] = {kind.__name__: kind for kind in (Audit, Diagnosis, Comparison)}
    if about["kind"] not in kinds:
        raise ValueError(f"{path} holds a {about['kind']}, which needs a newer stability-ladder.")
    return kinds[about["kind"]](
        **tables, settings=about["settings"], warnings=tuple(about["warnings"])
    )
