"""Digests of the code and the classifier that a run was trained with."""

import functools
import hashlib
import os
import sys
from pathlib import Path

from acme_explore.config.neighbours import CODE_KEYS
from acme_explore.config.settings import Config
from acme_explore.utils.import_paths import find_user_module, source_digest

PACKAGE = __name__.partition(".")[0]


def code_digests(config: Config) -> dict[str, str]:
    """Returns a digest of this package, and of each module of the user's that the settings name."""
    values, digests = config.flat(), {PACKAGE: _package_digest()}
    for path in filter(None, map(values.get, CODE_KEYS)):
        name = path.partition(":")[0].partition(".")[0]
        if ":" in path and name not in digests and (file := find_user_module(name)):
            digests[name] = source_digest(file)
    return digests


def classifier_digest(config: Config) -> str | None:
    path = config.task.reward_classifier
    if not (path and os.path.isfile(path)):
        return None
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:16]


@functools.cache
def _package_digest() -> str:
    return source_digest(Path(str(sys.modules[PACKAGE].__file__)))
