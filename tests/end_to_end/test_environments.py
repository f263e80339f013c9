"""Whole runs in environments that draw from the global generators, or whose spaces change."""

import random

import numpy as np
import pytest
import toys
from gymnasium import spaces, wrappers
from helpers import (
    CORRIDOR,
    SUPPORT,
    assert_resuming_changes_nothing,
    newest_checkpoint,
    same_bits,
    train_alone,
)

import acme_explore
from acme_explore import InputError


class Windy(toys.Corridor):
    def __init__(self):
        super().__init__()
        self.wind = random.uniform(0.1, 0.5)

    def step(self, action):
        return super().step(action + self.wind * np.random.normal())


def normalized():
    return wrappers.NormalizeObservation(toys.Corridor())


@pytest.mark.runs
def test_one_seed_gives_one_run_whatever_else_draws_from_the_global_generators(tmp_path):
    settings = {"method": "online", "env": f"{__name__}:Windy", "chunk_length": 2}
    settings |= {"max_episode_steps": 20}
    assert_resuming_changes_nothing(CORRIDOR, tmp_path / "evaluated", **settings)
    np.random.seed(5)
    alone = train_alone(CORRIDOR, tmp_path / "alone", **settings, eval_episodes=0)
    assert same_bits(
        newest_checkpoint(alone).policy, newest_checkpoint(tmp_path / "evaluated").policy
    )
    assert acme_explore.evaluate(alone, episodes=3) == acme_explore.evaluate(alone, episodes=3)
    assert np.random.random() == np.random.RandomState(5).random()


@pytest.mark.runs
def test_each_command_keeps_to_the_runs_bounds_or_refuses(tmp_path, monkeypatch):
    run = train_alone(CORRIDOR, tmp_path / "run", max_steps=210, eval_episodes=1)
    monkeypatch.setattr(toys.Corridor, "action_space", spaces.Box(-50, 50, (1,)))
    assert np.load(acme_explore.export(run, out=tmp_path / "p.npz"))["action_high"] == [1]
    for command in (
        lambda: train_alone(CORRIDOR, run, resume=True, max_steps=220),
        lambda: acme_explore.evaluate(run),
        lambda: train_alone(CORRIDOR, tmp_path / "tuned", from_run=str(run)),
        lambda: acme_explore.relabel_data(run, "random", out=tmp_path / "relabeled"),
    ):
        with pytest.raises(InputError, match=r"actions were \(-1.0,\), and are \(-50.0,\)"):
            command()


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (CORRIDOR, {"env": f"{__name__}:normalized"}, "NormalizeObservation"),
        (
            SUPPORT / "windows.yaml",
            {"method": "supe_counts", "skill_horizon": None},
            "max_episode_steps",
        ),
    ],
)
def test_a_new_run_is_refused_before_it_writes_anything(tmp_path, source, settings, message):
    with pytest.raises(InputError, match=message):
        train_alone(source, tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_no_data_is_generated_through_a_running_normaliser(tmp_path):
    with pytest.raises(InputError, match="running statistics"):
        acme_explore.generate_data(f"{__name__}:normalized", out=tmp_path / "made", steps=10)
