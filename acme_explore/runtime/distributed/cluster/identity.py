"""What hosts must agree on before they work together."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import acme_explore
from acme_explore.config import sources
from acme_explore.config.cluster import Cluster
from acme_explore.runtime.configure import RESUMABLE_KEYS
from acme_explore.runtime.storage.run_folder import installed_version

if TYPE_CHECKING:
    from acme_explore.runtime.experiment import Experiment

# The only settings that a host takes from the port. All are numbers, so none can name code.
FROM_THE_HEAD = (
    *("max_steps", "actors", "envs_per_actor", "chunk_length", "learner_devices", "log_every"),
    *("eval_episodes", "node_timeout", "stall_timeout"),
)


def introduction(experiment: "Experiment", cluster: Cluster) -> dict[str, Any]:
    """Returns what the head tells the other hosts about the run."""
    return {
        "identity": identity(experiment, cluster),
        "settings": {key: getattr(experiment.config.run, key) for key in FROM_THE_HEAD},
        "resumes": experiment.checkpoint is not None,
    }


def identity(experiment: "Experiment", cluster: Cluster) -> dict[str, Any]:
    """Leaves out the prior, which only the head reads, and the settings that may change."""
    own = {*RESUMABLE_KEYS, *vars(experiment.config.prior)}
    placement = {name: sorted(host.nodes) for name, host in cluster.hosts.items() if host.nodes}
    return sources.plain(
        {
            "the run's name": experiment.folder.name,
            "the release": _release(),
            **{f"the {name} version": installed_version(name) for name in ("dm-reverb", "jax")},
            "the placement of nodes": placement,
            **{
                f"the environment's {k}": v
                for k, v in dataclasses.asdict(experiment.task.spec).items()
            },
            **{key: value for key, value in experiment.config.flat().items() if key not in own},
        }
    )


def differences(here: Mapping[str, Any], head: Mapping[str, Any]) -> list[str]:
    return [
        f"{key} is {json.dumps(here.get(key)):.80} here and {json.dumps(head.get(key)):.80} there"
        for key in {**here, **head}
        if here.get(key) != head.get(key)
    ]


@functools.cache
def _release() -> str:
    """Two checkouts share a version number, so the code itself is compared."""
    package, digest = Path(acme_explore.__file__).parent, hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        if path.parent != package / "configs":  # It lies here only in an installed wheel.
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
