"""The MLP experiment's parameters: how they are read and checked, and what they decide."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from stability.checks.arguments import check_count
from stability.fitting.tasks import Task
from stability.models.mlp import ENGINES
from study.arms import ARMS, BASELINE, N_TRIALS, PROTOCOLS, paired_tasks
from study.datasets import DATASETS
from study.results import require_trials

DEFAULT_ARMS = {
    "early_stopping": tuple(ARMS),
    "fixed_budget": (BASELINE, "dropout=0.5", "wd=10", "DCT lam=5", "DCT lam=15", "seed-ens-5"),
}
TORCH_SLICE_ARMS = (BASELINE, "dropout=0.7", "wd=10", "DCT lam=5")


@dataclass(frozen=True)
class Settings:
    """Everything that decides the experiment's results. Build one with `checked_settings`."""

    trials: int
    datasets: tuple[str, ...]
    arms: tuple[str, ...]
    protocol: str
    engine: str
    seed: int

    @property
    def is_torch_slice(self) -> bool:
        """Whether this is the run on which the book compares the two engines."""
        return self == checked_settings(arms=TORCH_SLICE_ARMS, engine="torch")

    @property
    def is_official(self) -> bool:
        """Whether this is one of the full-size runs that the book reads."""
        return self == checked_settings(protocol=self.protocol) or self.is_torch_slice

    @property
    def name(self) -> str:
        """The folder that the results go in."""
        return "mlp_torch_slice" if self.is_torch_slice else f"mlp_{self.protocol}"

    @property
    def n_networks(self) -> int:
        """How many networks the run trains."""
        per_fit = sum(ARMS[arm].get("n_members", 1) for arm in self.arms)
        return per_fit * 3 * self.trials * len(self.datasets)

    def tasks(self) -> dict[tuple[str, str], Task]:
        """Return the fits to make, for each dataset and arm."""
        return paired_tasks(
            self.datasets, self.arms, self.trials, self.protocol, self.engine, self.seed
        )


def checked_settings(
    *,
    trials: int = N_TRIALS,
    datasets: str | Sequence[str] = "default",
    arms: str | Sequence[str] = "default",
    protocol: str = "early_stopping",
    engine: str = "fused",
    seed: int = 0,
) -> Settings:
    """Check the parameters and put them in one canonical form.

    Datasets and arms are lists, text separated by commas or semicolons, "all" or "default". The
    baseline arm is always run, since every change is measured from it.
    """
    require_trials(trials)
    check_count("seed", seed, 0)
    _require_known("protocol", protocol, tuple(PROTOCOLS))
    _require_known("engine", engine, tuple(ENGINES))
    chosen_datasets = _select("dataset", datasets, DATASETS, DATASETS)
    chosen_arms = {BASELINE, *_select("arm", arms, tuple(ARMS), DEFAULT_ARMS[protocol])}
    ordered_arms = tuple(arm for arm in ARMS if arm in chosen_arms)
    return Settings(trials, chosen_datasets, ordered_arms, protocol, engine, seed)


def _select(
    kind: str, selection: str | Sequence[str], known: tuple[str, ...], default: tuple[str, ...]
) -> tuple[str, ...]:
    if selection == "all":
        return known
    if selection == "default":
        return default
    if isinstance(selection, list | tuple):
        names = list(selection)
    else:
        # One arm's label holds a comma, so such labels are matched before the text is split.
        with_commas = "".join(f"{re.escape(name)}|" for name in known if "," in name)
        found = re.findall(rf"{with_commas}[^,;\s][^,;]*", str(selection))
        names = [name.strip() for name in found]
    if not names:
        raise ValueError(f"No {kind} was named. Choose from {list(known)}.")
    for name in names:
        _require_known(kind, name, known)
    return tuple(name for name in known if name in names)


def _require_known(kind: str, name: str, known: tuple[str, ...]) -> None:
    if name not in known:
        nearest = get_close_matches(str(name), known, 1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise ValueError(f"Unknown {kind} {name!r}.{hint} Choose from {list(known)}.")
