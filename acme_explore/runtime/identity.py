"""What the hosts of any run must agree on: the run's name, the code and the settings."""

import functools
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import acme_explore
from acme_explore.config import sources
from acme_explore.config.settings import Config
from acme_explore.runtime.configure import RESUMABLE_KEYS
from acme_explore.utils import privacy
from acme_explore.utils.files import digest_of


def run_identity(config: Config, name: str) -> dict[str, Any]:
    """Returns the values that must be equal on every host, keyed by their names in messages.

    It leaves out the prior, which only the head reads, and the settings that a resumed run may
    change. Of each entry of `env_kwargs` it holds only a digest.
    """
    may_differ = {*RESUMABLE_KEYS, *vars(config.prior)}
    settings = {key: value for key, value in config.flat().items() if key not in may_differ}
    arguments = sources.plain(settings.pop("env_kwargs"))
    settings |= {f"env_kwargs.{name}": digest_of(value) for name, value in arguments.items()}
    return sources.plain({"the run's name": name, "the release": _release(), **settings})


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
