"""What every result can do. A kind of result adds its tables, and its text, figure and page."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from stability.checks.privacy import parts_of
from stability.fitting.store import write_atomically
from stability.results import archive, page
from stability.results.prose import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """The parts that all results share."""

    #: A record for the user, which is shown and saved. No code decides anything by it.
    settings: dict[str, Any]
    warnings: tuple[str, ...]
    #: The facts that the text, figure and page need. ``settings`` repeats them, for saving.
    _run: Any
    #: The classes that enough people have for a page to name them.
    _shared: list[Any]
    #: The named tuple that ``_run`` is, which `load` rebuilds from ``settings``.
    _run_type: ClassVar[Any]
    #: The page's file in ``templates``.
    _template: ClassVar[str]

    def _view(self) -> View:
        """Return the text."""
        raise NotImplementedError

    def _draw(self) -> "Figure":
        """Return the figure."""
        raise NotImplementedError

    def _page(self) -> dict[str, Any]:
        """Return what the template needs beyond the text, including ``method``."""
        raise NotImplementedError

    def _html(self, origin: page.Origin | None = None, **extras: Any) -> bytes:
        """Return the page. ``extras`` go to `_page`."""
        text = page.render(
            self._template,
            self.settings,
            self._shared,
            view=self._view(),
            warnings=self._cautions,
            notes=[warning for warning in self.warnings if warning not in self._cautions],
            origin=origin,
            **self._page(**extras),
        )
        return text.encode(errors="backslashreplace")  # a file's name need not be Unicode

    @property
    def _cautions(self) -> tuple[str, ...]:
        """The warnings that bear on the finding. A page gives the others as notes."""
        return self.warnings

    @property
    def _tables(self) -> dict[str, pd.DataFrame]:
        return {k: part for k, part in vars(self).items() if isinstance(part, pd.DataFrame)}

    @property
    def summary(self) -> str:
        """The finding, what to do next and the details, in a few plain sentences."""
        return " ".join(self._view().paragraphs(warnings=()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result to one file, which `stability.load` reads. It holds no pickle.

        Parameters
        ----------
        path : path
            Used as given. An earlier file is replaced only once the new one is whole.
        """
        about = {
            "kind": type(self).__name__,
            "settings": self.settings,
            "warnings": [parts_of(warning) for warning in self.warnings],
            "shared_classes": self._shared,
        }
        archive.write(path, about, self._tables)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write a report: one page that needs no other file, no script and no network.

        Parameters
        ----------
        path : path
            An earlier file is replaced only once the new one is whole.
        """
        write_atomically(Path(path).expanduser(), self._html())

    def plot(self) -> "Figure":
        """Draw the result, with 95% intervals. This needs the ``plots`` extra.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return self._figure(self._draw)

    def _figure(self, draw: Callable[[], "Figure"]) -> "Figure":
        """Call ``draw``, and leave Matplotlib's settings as they were."""
        try:
            from stability.results.theme import plt
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError("plot() needs seaborn: pip install seaborn") from error
        with plt.rc_context({"text.parse_math": False}):  # a user's labels may hold dollar signs
            fig = draw()
            fig.draw_without_rendering()  # ticks are made lazily, and must be made in the theme
        return fig

    def __repr__(self) -> str:
        return self._view().as_text(self._cautions)

    def _repr_html_(self) -> str:
        view = self._view()
        words = "".join(
            f"<p>{page.with_code(text)}</p>" for text in view.paragraphs(self._cautions)
        )
        tables = "".join(table.to_html(border=0, escape=True) for table in view.tables)
        # Without these classes, a pair of dollar signs in a user's labels would be set as maths.
        return (
            '<div class="stability-result tex2jax_ignore mathjax_ignore">'
            f'{words}<div style="overflow-x: auto">{tables}</div><p>{escape(view.scope)}</p></div>'
        )
