"""Put each figure in a box that knows how wide the figure must be for its labels to be read."""

import math
import os
from pathlib import Path

from docutils import nodes
from PIL import Image
from sphinx.application import Sphinx

READABLE_PIXELS = 10


def measure_in_kernels(_app: Sphinx) -> None:
    """Have IPython run the measuring script before each page's first cell."""
    os.environ["PYTHONSTARTUP"] = str(Path(__file__).with_name("measure_labels.py"))


def readable_width(path: Path) -> int:
    """Return the width, in pixels, at which an image's smallest label can be read."""
    with Image.open(path) as image:
        # A screenshot has no such note, and is readable at its own size.
        smallest = float(image.info.get("Smallest label", READABLE_PIXELS))
        return math.ceil(image.width * READABLE_PIXELS / smallest)


def box_figures(app: Sphinx, doctree: nodes.document, _docname: str) -> None:
    """Wrap each PNG in the box that book.js enlarges it in."""
    for image in list(doctree.findall(nodes.image)):
        path = Path(app.srcdir, image["uri"])
        if path.suffix != ".png":
            continue
        start = f'<span class="figure-box" style="--readable-width: {readable_width(path)}px">'
        place = image.parent.index(image)
        image.parent.insert(place + 1, nodes.raw("", "</span>", format="html"))
        image.parent.insert(place, nodes.raw("", start, format="html"))


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the hooks."""
    app.connect("builder-inited", measure_in_kernels)
    app.connect("doctree-resolved", box_figures)
    return {"parallel_read_safe": True}
