"""Generated prior data, for the ant, the hand and scripted tasks."""

import dataclasses
import shutil

import numpy as np
import pytest
from data_helpers import CORRIDOR_TASK, TWO_ROWS, all_rows, load
from helpers import write_hdf5

import acme_explore
from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.data.generate import generation
from acme_explore.data.loading import load_valid_prior
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError


def generated(env, policy, steps, **task):
    return list(generation.generate(generation.Job(TaskSettings(env, **task), policy, steps)))


@pytest.mark.parametrize("env", ["d4rl/antmaze-medium", "ogbench/antmaze-medium"])
def test_the_ant_walks_through_the_maze_and_knows_nothing_of_the_goal(env):
    one, other = (generated(env, "waypoints", 600, goal=goal)[0] for goal in [(6, 6), (2, 2)])
    assert one.columns.keys() == {"observation", "action"}
    assert np.array_equal(one.columns["observation"], other.columns["observation"])
    maze = load_task(TaskSettings(env)).maze
    assert len({maze.cell_at(place) for place in one.columns["observation"][:, :2]}) >= 6


def test_the_ants_data_is_generated_once_for_all_goals_and_labeled_for_each(monkeypatch):
    def rewards(goal):
        task = load_task(TaskSettings("d4rl/antmaze-umaze", goal=goal))
        return all_rows(load("waypoints", task, labeled=True, prior_steps=1500)).reward

    first = rewards((3, 1))
    monkeypatch.setattr(generation, "generate", None)
    assert len(first) == 1500 and not np.array_equal(first, rewards((1, 3)))


@pytest.mark.parametrize(("task", "steps"), [("door", 200), ("pen", 100), ("relocate", 200)])
def test_scripted_hands_always_succeed_and_mixed_ones_a_third_of_the_time(task, steps):
    def successes(policy):
        episodes = generated(f"adroit/{task}", policy, 3 * steps)
        return [bool(episode.columns["success"].any()) for episode in episodes]

    assert successes("scripted") == [True, True, True]
    assert successes("mixed") == [True, False, False]


def test_the_hands_data_is_generated_once(monkeypatch):
    task = load_task(TaskSettings("adroit/pen"))
    unlabeled = all_rows(load("mixed", task, prior_steps=200))
    monkeypatch.setattr(generation, "generate", None)
    labeled = all_rows(load("mixed", task, labeled=True, prior_steps=200))
    assert np.array_equal(labeled.observation, unlabeled.observation)
    assert np.isnan(unlabeled.reward).all() and set(labeled.reward) == {-1, 0}


@pytest.mark.parametrize("name", ["scripted", "random"])
def test_a_name_that_is_both_a_generated_set_and_data_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    settings = PriorSettings(name, prior_steps=40)
    (tmp_path / name / "checkpoints").mkdir(parents=True)  # A run of that name is no dataset.
    assert load_valid_prior(settings, CORRIDOR_TASK, labeled=False).transitions == 40
    shutil.rmtree(name)
    write_hdf5(tmp_path / name, **TWO_ROWS)
    with pytest.raises(InputError, match=f"both a generated set and {tmp_path / name}"):
        load_valid_prior(settings, CORRIDOR_TASK, labeled=False)
    with pytest.raises(InputError, match=f"Write ./{name}"):
        acme_explore.inspect_data(name)
    assert acme_explore.inspect_data(f"./{name}")["transitions"] == 1
    assert load_valid_prior(settings, CORRIDOR_TASK, labeled=False, resumed=True).transitions == 40


@pytest.mark.parametrize("key", [field.name for field in dataclasses.fields(PriorSettings)])
def test_recording_refuses_every_setting_of_prior_data(tmp_path, key):
    with pytest.raises(InputError, match=f"{key}= does not apply here"):
        acme_explore.generate_data("toys:Corridor", {key: 0.5}, out=tmp_path / "out")


def test_mixed_refuses_a_script_that_never_fails(monkeypatch):
    monkeypatch.setattr(generation, "_MIXED_NOISE", (0.0, 0.0, 0.0))
    with pytest.raises(InputError, match="needs failures"):
        generated("toys:Corridor", "mixed", 1000)


def test_a_large_set_is_generated_on_all_cores(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 6)
    assert [generation.workers_for(steps) for steps in (1000, 40_000, 200_000)] == [1, 2, 6]
