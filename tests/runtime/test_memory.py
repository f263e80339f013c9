"""The estimate of an update's memory."""

import types

import psutil
import pytest
from workbench import experiment_of

import acme_explore
from acme_explore import InputError
from acme_explore.runtime.memory import update_bytes


@pytest.fixture
def cameras(tmp_path, monkeypatch):
    """A config of default settings, for two cameras of a given size."""
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "two_cameras.py").write_text(
        "import gymnasium, numpy as np\n"
        "class Cameras(gymnasium.Env):\n"
        "    action_space = gymnasium.spaces.Box(-1, 1, (2,))\n"
        "    def __init__(self, side):\n"
        "        image = gymnasium.spaces.Box(0, 255, (side, side, 3), np.uint8)\n"
        "        self.observation_space = gymnasium.spaces.Dict(top=image, wrist=image)\n"
        "    def reset(self, *, seed=None, options=None):\n"
        "        return self.observation_space.sample(), {}\n"
        "    def step(self, action):\n"
        "        return self.reset()[0], 0.0, False, False, {}\n"
    )
    (path := tmp_path / "cameras.yaml").write_text(
        "{env: 'two_cameras:Cameras', pixels: true, max_episode_steps: 5, prior: random}"
    )
    return path


@pytest.mark.parametrize(
    ("method", "megabytes"), [("explore", 5889), ("online", 3589), ("ppo", 4852)]
)
def test_the_estimate_is_near_the_memory_that_xla_reserves(cameras, method, megabytes):
    """The figures are `memory_analysis().temp_size_in_bytes` of the compiled updates."""
    experiment = experiment_of(cameras, method=method, env_kwargs={"side": 64})
    assert update_bytes(experiment) / 1e6 == pytest.approx(megabytes, rel=0.15)


def test_an_update_that_cannot_fit_is_refused_before_the_run_starts(cameras, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(total=16 * 10**9))
    settings = {"method": "explore", "env_kwargs.side": 224, "device": "cpu", "prior_steps": 20}
    settings |= {"replay_capacity": 2000, "labelers": "learner"}
    with pytest.raises(InputError, match=r"An update needs .* Lower utd_ratio or batch_size"):
        acme_explore.train(cameras, settings, out=tmp_path / "run", launch="single")
    assert not (tmp_path / "run").exists()
