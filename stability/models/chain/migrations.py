"""An `AnchoredClassifier` that release 0.1 or 0.2 pickled, brought up to today's layout.

Those kept ``_history``: their earlier versions, newest first, each an `AnchoredClassifier` with no
history of its own. The last might be an ordinary model.
"""

from dataclasses import replace
from typing import Any

from stability.asking.rules import stored_rule
from stability.models.chain.plain import PlainVersion
from stability.models.chain.version import Version


def add_versions(state: dict[str, Any], chain_type: type[Any]) -> None:
    """Put ``_versions`` in the place of ``_history``, whose own entries are already migrated."""
    history = state.pop("_history")
    versions: list[Any] = [
        Version(
            number=state.setdefault("version_", -1),
            models=state["estimators_"],
            seen=state.pop("_seen"),
            classes_=state["classes_"],
            columns=state.get("feature_names_in_"),
            rule=stored_rule(state.pop("_rule")),
            margin=state["margin_"],
            holds_scores=state.pop("_holds_scores", False),
        )
    ]
    for earlier in history:
        if isinstance(earlier, chain_type):
            earlier = earlier._versions[0]
        elif not isinstance(earlier, PlainVersion):  # release 0.1 read such a model's labels
            successor = versions[-1]
            earlier = PlainVersion(
                earlier, successor.classes_, successor.columns, positive=None, gives_scores=False
            )
        versions.append(earlier)

    if state["version_"] < 0:  # release 0.1 did not number them
        state["version_"] = len(history)
        versions = [
            replace(version, number=len(history) - k) if isinstance(version, Version) else version
            for k, version in enumerate(versions)
        ]
    state["_versions"] = versions
