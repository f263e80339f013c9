"""The declarations of the keys, and the reference that is generated from them."""

import re

import pytest
from helpers import ROOT

from acme_explore.agents.registry import METHODS
from acme_explore.config import keys, sources, unused
from acme_explore.config.reference import settings_reference
from acme_explore.config.settings import Declaration
from acme_explore.runtime.configure import resolve

CONFIGS = {name: resolve({"method": name}, {}) for name in METHODS}
REFERENCE = settings_reference(CONFIGS)
TABLES = REFERENCE.partition("## Fixed values")[0]
ROWS = re.findall(r"^\| `(\w+)`[^|]*\| ([^|]*) \| (.*) \|$", TABLES, re.MULTILINE)


def test_the_docs_describe_todays_settings():
    assert REFERENCE in (ROOT / "docs/settings.md").read_text()


def test_each_key_that_can_be_set_has_one_row():
    free = {
        key for name, c in CONFIGS.items() for key in c.flat() if key not in METHODS[name].fixed
    }
    assert sorted(key for key, *_ in ROWS) == sorted(
        free - {"transition_to_dg"}
    )  # `her` cannot use it.


@pytest.mark.parametrize(
    ("key", "method", "value"),
    [
        ("coeff", "supe", "8.0"),
        ("init_temperature", "supe", "0.05"),
        ("use_rnd_offline", "supe", "true"),
        ("use_rnd_online", "supe", "true"),
        ("critic_layer_norm", "sunrise_explore", "true"),
        ("bc_coeff", "naive_bc", "0.01"),
        ("actors", "bc", "1"),
    ],
)
def test_the_reference_gives_the_default_that_a_run_gets(key, method, value):
    ((default, meaning),) = (rest for name, *rest in ROWS if name == key)
    stated = [each for each in default.split("; ") if f"`{method}`" in each] or [default]
    assert stated[0].startswith(f"`{value}`") and f"Not for `{method}`" not in meaning


@pytest.mark.parametrize(
    ("key", "method"),
    [("crop_padding", "supe"), ("infer_actions", "supe"), ("bc_coeff", "gail_sac")],
)
def test_a_key_is_not_offered_to_a_method_in_which_it_cannot_take_effect(key, method):
    (meaning,) = (meaning for name, _, meaning in ROWS if name == key)
    assert re.search(f"(Not|Fixed) for [^.]*`{method}`", meaning)


def test_no_preset_needs_an_advanced_key():
    advanced = set(keys.keys_where(lambda key: key.advanced))
    assert not {key for name in sources.presets() for key in sources.read_source(name)} & advanced


def test_conditions_read_only_what_exists():
    """A misspelled name would count as unknown, and so never warn."""
    facts = {"launch", "task", "agent_spec", "labeler_nodes", "is_maze", "makes_dataset"}
    for config in CONFIGS.values():
        situation = unused.Situation(config.task, config.prior, config.run, config.agent)
        for field in keys.fields_of(situation.groups):
            for condition in Declaration.of(field).conditions:
                first = condition.holds.__code__.co_names
                names = set(first) - facts - {"set", "GENERATED_SETS"}
                assert facts & set(first) or all(hasattr(situation, name) for name in names), field


def test_a_host_takes_only_numbers_from_the_head():
    taken = [f for f in keys.fields_of(keys.groups_of()) if Declaration.of(f).from_head]
    assert {field.type for field in taken} == {int, float, int | None}
