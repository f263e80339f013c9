"""Decides whether a resumed run has the prior data that it was trained on."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from acme_explore.data.generation import is_built_in
from acme_explore.runtime.storage.run_folder import installed_version

# With another version of one of these, the same seed gives episodes that are rounded differently.
_SIMULATING = ("numpy", "gym", "gymnasium", "gymnasium-robotics", "mujoco")


def is_same_prior(fingerprint: str | None, names: Sequence[str], stored: Mapping[str, Any]) -> bool:
    """Compares the sources `names` with those of the run whose config.yaml holds `stored`.

    Sources are compared by their content. A generated set is compared by its name alone if the
    libraries that generate it have changed, as they do between the core and the Launchpad tier.
    """
    now, before = (
        (each or "").split("+") for each in (fingerprint, stored["origin"]["prior_fingerprint"])
    )
    versions = stored.get("versions") or {}
    has_moved = any(
        versions.get(package) not in (None, installed_version(package)) for package in _SIMULATING
    )
    names_before = stored["prior"] if isinstance(stored["prior"], list) else [stored["prior"]]
    sources = itertools.zip_longest(now, before, names, names_before)
    return all(
        new == old or (has_moved and new and old and name and name == earlier and is_built_in(name))
        for new, old, name, earlier in sources
    )
