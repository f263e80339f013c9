"""`auto`, which takes none of its settings from another method's preset."""

import dataclasses

from acme_explore.agents.auto.settings import AutoSettings
from acme_explore.agents.method import Method, built_in

# A label that is some hundred steps old would send the agent back to where it has just been.
_OWN = dataclasses.asdict(AutoSettings()) | {"labelers": "learner"}

METHODS = {"auto": Method(AutoSettings, built_in("auto"), options=_OWN)}
