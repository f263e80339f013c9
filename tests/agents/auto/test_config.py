"""`auto`'s default settings."""

from acme_explore.config import sources
from acme_explore.runtime.configure import resolve, resolve_resumed


def test_auto_takes_nothing_from_another_methods_preset():
    presets = "pendulum", "carmaze", "pointmaze-large", "antmaze-umaze", "adroit-door"
    assert len({resolve(sources.read_source(p), {"method": "auto"}).agent for p in presets}) == 1


def test_a_run_stored_without_the_newer_keys_goes_on_as_it_was_trained():
    own = {"env": "FetchReach-v4", "method": "auto"}
    stored = sources.plain(resolve(own, {}).flat()) | {"origin": {"source": "f", "overrides": {}}}
    assert (stored.pop("skills"), stored.pop("normalize_rewards")) == (None, True)
    for _ in range(2):  # The first resumption stores the keys, which the user's file still lacks.
        for source, values in ("f", own), ("config.yaml", stored):
            config = resolve_resumed(stored, source, values, {"max_steps": 5})
            assert (config.agent.skills, config.agent.normalize_rewards) == ("held", False)
        stored |= sources.plain(config.flat())
