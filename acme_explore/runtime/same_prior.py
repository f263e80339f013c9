"""Decides whether a resumed run has the prior data that it was trained on."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from acme_explore.config.settings import Config
from acme_explore.data.cache import CONVERSION_VERSION
from acme_explore.data.formats.folders import files_under
from acme_explore.data.generate.generation import is_built_in
from acme_explore.data.prior import Prior, PriorShard
from acme_explore.data.validate.validator import Findings
from acme_explore.errors import InputError
from acme_explore.runtime.storage.run_folder import RunFolder, installed_version
from acme_explore.utils import given

# With another version of one of these, the same seed gives episodes that are rounded differently.
_SIMULATING = ("numpy", "gym", "gymnasium", "gymnasium-robotics", "mujoco")


def prior_origin(prior: Prior | None) -> dict[str, Any]:
    """Returns the entries of a run's `origin` that identify its prior data."""
    fingerprint = prior.fingerprint() if prior else None
    return {"prior_fingerprint": fingerprint, "prior_conversion": CONVERSION_VERSION}


def check_same_prior(
    prior: Prior | None, config: Config, stored: Mapping[str, Any], folder: RunFolder
) -> list[str]:
    """Refuses to resume with other data. Returns a warning if the same data is now read anew."""
    names, fingerprint = ", ".join(config.prior_names), prior and prior.fingerprint()
    is_read_anew = _has_other_conversion(stored) and prior
    if not is_same_prior(prior, config.prior.sources, stored, folder):
        as_copy = (
            " If it is a copy of the original, which this release reads differently, set "
            f"prior_fingerprint to '{fingerprint}' in {folder.config}."
        )
        raise InputError(
            f"{names} is not the data that this run was trained on. Point prior= at the original, "
            f"or start a new run with another --out.{as_copy if is_read_anew else ''}"
        )
    if is_read_anew and fingerprint != stored["origin"]["prior_fingerprint"]:
        return [
            f"This release reads {names} differently than the one that began the run, which goes "
            "on with the new reading."
        ]
    return []


def is_same_prior(
    prior: Prior | None, names: Sequence[str], stored: Mapping[str, Any], folder: RunFolder
) -> bool:
    """Compares the sources `names` with those of the run whose config.yaml holds `stored`.

    Sources are compared by their converted content, unless that may differ for the same source.
    """
    before = stored["origin"]["prior_fingerprint"]
    names_before = stored["prior"] if isinstance(stored["prior"], list) else [stored["prior"]]
    shards, fingerprints = prior.shards if prior else (), before.split("+") if before else ()
    if len(shards) != len(fingerprints):
        return False
    sources = itertools.zip_longest(shards, fingerprints, names, names_before[: len(names)])
    return all(
        shard.fingerprint == old
        or (name and name == earlier and _seems_unchanged(name, shard, stored, folder))
        for shard, old, name, earlier in sources
        if shard
    )


def _seems_unchanged(
    name: str, shard: PriorShard, stored: Mapping[str, Any], folder: RunFolder
) -> bool:
    """Returns whether a change in this program, and none in the source, explains other content."""
    if is_built_in(name):  # The libraries differ between the core and the Launchpad tier.
        versions = stored.get("versions") or {}
        has_moved = (
            versions.get(each) not in (None, installed_version(each)) for each in _SIMULATING
        )
        return any(has_moved) or _has_other_conversion(stored)
    if not _has_other_conversion(stored):
        return False
    if given.is_given(name):
        return bool((findings := Findings.from_json(shard.findings)) and findings.is_mended)
    # Each start writes config.yaml, just after it has checked the data. A TFDS name has no files.
    checked_at = folder.config.stat().st_mtime_ns
    return all(file.stat().st_mtime_ns <= checked_at for file in _files(Path(name)))


def _has_other_conversion(stored: Mapping[str, Any]) -> bool:
    return stored["origin"].get("prior_conversion") != CONVERSION_VERSION


def _files(path: Path) -> Iterator[Path]:
    """Yields a file, or a folder's files and the folders, whose times show a removed file."""
    if os.path.exists(path):
        yield path
    for name in files_under(path):
        yield from (path / name, (path / name).parent)
