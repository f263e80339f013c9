"""What the hosts of a Launchpad program must agree on, and what the head tells the others."""

import dataclasses
from typing import TYPE_CHECKING, Any

from acme_explore.config import sources
from acme_explore.config.cluster import Cluster
from acme_explore.runtime.identity import run_identity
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
    """Returns `run_identity`, with the libraries' versions, the placement and the task's spec."""
    placement = {name: sorted(host.nodes) for name, host in cluster.hosts.items() if host.nodes}
    task_spec = dataclasses.asdict(experiment.task.spec)
    return sources.plain(
        {
            **run_identity(experiment.config, experiment.folder.name),
            **{f"the {name} version": installed_version(name) for name in ("dm-reverb", "jax")},
            "the placement of nodes": placement,
            **{f"the environment's {key}": value for key, value in task_spec.items()},
        }
    )
