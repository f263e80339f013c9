"""The parts of Acme that the runtime uses. No other module of the runtime imports Acme.

Acme 0.4.0 imports Launchpad and Reverb, which need libpython to be loaded first.
"""

from acme_explore.runtime.system.native import load_libpython

load_libpython()

from acme import Actor, EnvironmentLoop, Learner, Saveable, VariableSource  # noqa: E402
from acme.adders import Adder  # noqa: E402
from acme.utils.loggers import Logger, NoOpLogger  # noqa: E402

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
