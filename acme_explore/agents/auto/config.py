"""The name `auto`. It has no keys or parts of its own: `settle` replaces it with its choice."""

import dataclasses
from typing import Any, NoReturn

from acme_explore.agents.core.method import Method
from acme_explore.config.settings import AUTO


@dataclasses.dataclass(frozen=True)
class AutoSettings:
    """Auto"""


def _build(settings: Any, task: Any) -> NoReturn:
    raise RuntimeError("auto has not chosen a method yet. Settle the config with its task first.")


METHODS = {AUTO: Method(AutoSettings, _build)}
