"""Helpers for the tests of presets and studies."""

from acme_explore.config import sources
from acme_explore.runtime.configure import resolve


def preset_settings(name, **overrides):
    """Returns every setting of a preset with overrides, by key."""
    return resolve(sources.read_source(name), overrides).flat()
