"""The parts of Acme that the runtime uses. No other module of the runtime imports Acme."""

from typing import TYPE_CHECKING

from acme_explore.runtime.system.native import load_libpython
from acme_explore.utils.installation import HAS_LAUNCHPAD

if TYPE_CHECKING or HAS_LAUNCHPAD:
    load_libpython()  # Acme imports Launchpad and Reverb, which need it.

    from acme import Actor, EnvironmentLoop, Learner, Saveable, VariableSource
    from acme.adders import Adder
    from acme.utils.loggers import Logger, NoOpLogger
else:
    from acme_explore.runtime.acme_core import (
        Actor,
        Adder,
        EnvironmentLoop,
        Learner,
        Logger,
        NoOpLogger,
        Saveable,
        VariableSource,
    )

__all__ = [
    "Actor",
    "Adder",
    "EnvironmentLoop",
    "Learner",
    "Logger",
    "NoOpLogger",
    "Saveable",
    "VariableSource",
]
