"""What the hosts of one run must agree on: the code, the settings and the environment's specs."""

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

# The only settings that a host takes from the network. All are numbers, so none can name code.
SETTINGS_FROM_HEAD = (
    *("max_steps", "actors", "envs_per_actor", "chunk_length", "learner_devices", "log_every"),
    *("eval_episodes", "node_timeout", "stall_timeout"),
)


def run_manifest(experiment: "Experiment", cluster: Cluster) -> dict[str, Any]:
    """Returns what the head tells the other hosts about the run."""
    return {
        "identity": identity(experiment, cluster),
        "settings": {key: getattr(experiment.config.run, key) for key in SETTINGS_FROM_HEAD},
        "resumes": experiment.checkpoint is not None,
    }


def identity(experiment: "Experiment", cluster: Cluster) -> dict[str, Any]:
    """Returns the values that must be equal on every host, keyed by their names in messages.

    It leaves out the prior, which only the head reads, and the settings that a resumed run may
    change.
    """
    may_differ = {*RESUMABLE_KEYS, *vars(experiment.config.prior)}
    placement = {name: sorted(host.nodes) for name, host in cluster.hosts.items() if host.nodes}
    task_spec = dataclasses.asdict(experiment.task.spec)
    settings = experiment.config.flat()
    return sources.plain(
        {
            "the run's name": experiment.folder.name,
            "the release": _release(),
            **{f"the {name} version": installed_version(name) for name in ("dm-reverb", "jax")},
            "the placement of nodes": placement,
            **{f"the environment's {key}": value for key, value in task_spec.items()},
            **{key: value for key, value in settings.items() if key not in may_differ},
        }
    )


def differences(here: Mapping[str, Any], head: Mapping[str, Any]) -> list[str]:
    """Returns a phrase for each value in which this host's identity differs from the head's."""
    return [
        f"{key} is {json.dumps(here.get(key)):.80} here and {json.dumps(head.get(key)):.80} there"
        for key in {**here, **head}
        if here.get(key) != head.get(key)
    ]


@functools.cache
def _release() -> str:
    """Returns a digest of the package's code, since two checkouts can share a version number."""
    package, digest = Path(acme_explore.__file__).parent, hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        if path.parent != package / "configs":  # Only an installed wheel has that folder.
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
