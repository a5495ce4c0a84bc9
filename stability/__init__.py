"""When a classifier is retrained, how many of its predictions flip, why, and what stops it?

The public interface is the names in ``__all__`` and those in ``stability.metrics.__all__``.
The other modules serve the book and may change.
"""  # noqa: D400

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi load on first use, so that importing the package costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
