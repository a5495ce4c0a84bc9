"""Run in each page's kernel: note in every PNG that Matplotlib saves its smallest label's size."""


def _measure_labels() -> None:
    # This file runs in the page's own namespace, so it must leave no names behind.
    import functools
    import re
    from typing import Any

    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.text import Text

    print_png = FigureCanvasAgg.print_png

    def points(label: Text) -> float:
        size = label.get_fontproperties().get_size_in_points()
        has_index = re.search(r"\$.*[_^].*\$", label.get_text())
        return (
            0.7 * size if has_index else size
        )  # Matplotlib shrinks an index or a power so

    @functools.wraps(print_png)
    def with_size(
        canvas: Any, file: Any, *, metadata: Any = None, **options: Any
    ) -> None:
        figure = canvas.figure
        labels = [
            text
            for text in figure.findobj(Text)
            if text.get_visible() and text.get_text()
        ]
        smallest = min(map(points, labels), default=float("inf"))
        noted = {
            "Smallest label": str(smallest * figure.dpi / 72)
        }  # in the image's pixels
        print_png(canvas, file, metadata=(metadata or {}) | noted, **options)

    FigureCanvasAgg.print_png = with_size  # type: ignore[assignment, method-assign]


_measure_labels()
del _measure_labels
