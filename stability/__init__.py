"""When a classifier is retrained, how many of its predictions flip, why, and what stops it?

The public interface is the names in ``__all__`` and those in ``stability.metrics.__all__``.
The other modules serve the book and may change.
"""  # noqa: D400

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stability import metrics
    from stability.auditing.audit import audit
    from stability.auditing.comparison import compare
    from stability.auditing.diagnosis import diagnose
    from stability.auditing.given import audit_predictions
    from stability.auditing.results import load
    from stability.models.loss import dct_loss
    from stability.models.mlp import DropoutMLPClassifier
    from stability.models.stable import StableClassifier

__all__ = [
    "DropoutMLPClassifier",
    "StableClassifier",
    "audit",
    "audit_predictions",
    "compare",
    "dct_loss",
    "diagnose",
    "load",
    "metrics",
]

# Names load on first use, so that importing the package costs nothing.
_HOMES = {
    "DropoutMLPClassifier": "stability.models.mlp",
    "StableClassifier": "stability.models.stable",
    "audit": "stability.auditing.audit",
    "audit_predictions": "stability.auditing.given",
    "compare": "stability.auditing.comparison",
    "dct_loss": "stability.models.loss",
    "diagnose": "stability.auditing.diagnosis",
    "load": "stability.auditing.results",
}


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("stability.metrics")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'stability' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
