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


def run_identity(config: Config, name: str) -> dict[str, Any]:
    """Returns the values that must be equal on every host, keyed by their names in messages.

    It leaves out the prior, which only the head reads, and the settings that a resumed run may
    change.
    """
    may_differ = {*RESUMABLE_KEYS, *vars(config.prior)}
    settings = {key: value for key, value in config.flat().items() if key not in may_differ}
    return sources.plain({"the run's name": name, "the release": _release(), **settings})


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
