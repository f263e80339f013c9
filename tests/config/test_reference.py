"""The generated reference of the settings."""

from helpers import ROOT

from acme_explore.agents.registry import METHODS
from acme_explore.config.reference import settings_reference


def test_the_docs_describe_todays_settings():
    reference = settings_reference({name: method.settings for name, method in METHODS.items()})
    assert reference in (ROOT / "docs/settings.md").read_text()
