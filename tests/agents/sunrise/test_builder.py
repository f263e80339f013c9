"""SUNRISE's builder: prior data, the effect of every setting, and refusals."""

import dataclasses
import functools

import pytest
from helpers import ENSEMBLE
from workbench import Workbench, experiment_of

from acme_explore.agents.sunrise.config import SunriseSettings
from acme_explore.errors import InputError

OPTIONS = {
    "start_training": 1,
    "utd_ratio": 2,
    "batch_size": 8,
    "hidden_dims": (5,),
    "discount": 0.5,
    "tau": 0.1,
    "learning_rate": 0.1,
    "init_temperature": 2,
    "target_entropy": 0,
    "backup_entropy": False,
    "num_ensemble": 2,
    "ber_mean": 0.9,
    "temperature": 5,
    "temperature_act": 5,
    "inference_type": 500,
    "critic_layer_norm": True,
    "feedback_type": 3,
    "qf_lr": 0.1,
    "reward_scale": 2,
    "target_update_period": 3,
    "use_automatic_entropy_tuning": False,
}


def test_prior_transitions_are_relabeled_and_are_for_all_members():
    bench = Workbench(ENSEMBLE, method="sunrise_explore").act(2)
    assert [each.name for each in bench.agent_spec.prior.labelers] == ["reward_model", "rnd"]
    assert not bench.agent_spec.reads_prior_labels
    assert bench.sample("prior").members.tolist() == [[1, 1, 1]] * 32
    assert 0.3 < bench.sample().members.mean() < 0.8


@functools.cache
def fingerprint(**settings):
    return Workbench(ENSEMBLE, **settings).act(2).fingerprint()


def test_the_options_are_all_listed_and_a_fingerprint_repeats():
    assert OPTIONS.keys() == {field.name for field in dataclasses.fields(SunriseSettings)}
    assert fingerprint() == fingerprint(seed=0)


@pytest.mark.slow
@pytest.mark.parametrize(("key", "value"), [*OPTIONS.items(), ("noise_flag", 1)])
def test_every_option_changes_what_a_run_does(key, value):
    assert fingerprint() != fingerprint(**{key: value})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"feedback_type": 4}, "0, 1, 2 or 3"),
        ({"expl_gamma": 1}, "Unknown setting"),
        ({"num_ensemble": 1}, "inference_type=0"),
        ({"method": "sac", "num_ensemble": 2}, "contradicts method=sac"),
        ({"env": "CartPole-v1"}, "discrete actions.*must be continuous"),
        ({"env": "toys:Studio", "pixels": True}, "no encoder"),
        ({"method": "sunrise_explore", "use_icvf": True}, "no setting use_icvf"),
        ({"method": "sunrise_explore", "her": "future_4"}, "which is for her, mega"),
    ],
)
def test_invalid_settings_are_refused_with_the_reason(settings, message):
    with pytest.raises(InputError, match=message):
        experiment_of(ENSEMBLE, **settings).agent_spec  # noqa: B018
