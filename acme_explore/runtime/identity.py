"""What the hosts of a run must agree on, and what the head tells the others."""

import base64
import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import acme_explore
from acme_explore.config import keys, sources
from acme_explore.config.cluster import Cluster
from acme_explore.config.settings import Choice, Config
from acme_explore.envs.task import Task
from acme_explore.networks.image_features import Reduction
from acme_explore.runtime.configure import following
from acme_explore.runtime.storage.run_folder import installed_version
from acme_explore.utils import privacy
from acme_explore.utils.files import digest_of

if TYPE_CHECKING:
    from acme_explore.runtime.experiment import Experiment

_FROM_HEAD = keys.keys_where(lambda key: key.from_head)


def run_identity(config: Config, name: str) -> dict[str, Any]:
    """Returns the values that must be equal on every host, keyed by their names in messages.

    It leaves out the prior, which only the head reads, and the settings that a resumed run may
    change. Of each entry of `env_kwargs` it holds only a digest.
    """
    may_differ = {*keys.RESUMABLE_KEYS, *vars(config.prior)}
    settings = {key: value for key, value in config.flat().items() if key not in may_differ}
    arguments = sources.plain(settings.pop("env_kwargs"))
    settings |= {f"env_kwargs.{name}": digest_of(value) for name, value in arguments.items()}
    if (base := config.base_policy) and (file := Path(base).expanduser()).is_file():
        settings["base_policy"] = hashlib.sha256(file.read_bytes()).hexdigest()[:12]
    return sources.plain({"the run's name": name, "the release": _release(), **settings})


def run_manifest(experiment: "Experiment", cluster: Cluster) -> dict[str, Any]:
    """Returns what the head tells the other hosts about the run."""
    config, reduction = experiment.config, experiment.task.reduction
    return {
        "reduction": reduction and base64.b64encode(reduction.to_bytes()).decode(),
        "identity": identity(experiment, cluster),
        "settings": {key: getattr(config.run, key) for key in _FROM_HEAD},
        "choice": config.choice,
        "resumes": experiment.checkpoint is not None,
        "relative": experiment.relative and sources.plain(experiment.relative),
    }


def config_from_head(resolve: Callable[[dict], Config], manifest: Mapping[str, Any]) -> Config:
    """Returns a host's config, with the head's numbers and the method that `auto` chose there.

    `resolve` applies overrides to the host's own settings. Nothing that names code is taken
    from the network.
    """
    config = resolve({key: manifest["settings"][key] for key in _FROM_HEAD})
    if choice := manifest["choice"] and Choice(*manifest["choice"]):
        own = keys.owners_of_keys().keys() - keys.keys_where(lambda key: key.kind == "code")
        choice = choice._replace(settings={k: v for k, v in choice.settings.items() if k in own})
    return following(config, manifest["identity"]["method"], choice)


def task_from_head(task: Task, manifest: Mapping[str, Any]) -> Task:
    """Adds the reduction of the cameras' features, since only the head has the data."""
    if not (content := manifest["reduction"]):
        return task
    reduction = Reduction.from_bytes(base64.b64decode(content), "The head's image features")
    return dataclasses.replace(task, reduction=reduction)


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


def differences(here: Mapping[str, Any], head: Mapping[str, Any]) -> list[str]:
    """Returns a phrase for each value in which this host's identity differs from the head's."""
    return [
        f"{key} differs"
        if privacy.is_argument(key)
        else f"{key} is {_shown(here.get(key))} here and {_shown(head.get(key))} there"
        for key in {**here, **head}
        if here.get(key) != head.get(key)
    ]


def _shown(value: Any) -> str:
    return f"{json.dumps(value):.80}"


@functools.cache
def _release() -> str:
    """Returns a digest of the package's code, since two checkouts can share a version number."""
    package, digest = Path(acme_explore.__file__).parent, hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        if path.parent != package / "configs":  # Only an installed wheel has that folder.
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
