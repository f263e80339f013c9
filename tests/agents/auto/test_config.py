"""`auto`'s default settings."""

from acme_explore.config import sources
from acme_explore.runtime.configure import resolve


def test_auto_takes_nothing_from_another_methods_preset():
    presets = "pendulum", "carmaze", "pointmaze-large", "antmaze-umaze", "adroit-door"
    assert len({resolve(sources.read_source(p), {"method": "auto"}).agent for p in presets}) == 1
