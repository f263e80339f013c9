"""Helpers for the data tests: a writer for every format, and functions that load and compare."""

import itertools
import pickle
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from helpers import CORRIDOR, write_hdf5
from hypothesis import strategies as st

from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.config.sources import read_file
from acme_explore.data.loading import load_prior
from acme_explore.data.locating import locate
from acme_explore.envs.task import load_task

CORRIDOR_TASK = load_task(TaskSettings(env="toys:Corridor"))
ONE_VALUE_TASK = load_task(TaskSettings(env="toys:Awkward", observation_keys=("b",)))
UMAZE = TaskSettings(env="PointMaze_UMaze-v3", goal=(3, 1))
LARGE_MAZE = TaskSettings(env="PointMaze_Large-v3", goal=(7, 1))
TWO_ROWS = {"observations": [[0.0], [1.0]], "actions": [[0.0], [0.0]], "timeouts": [0, 1]}
# Each episode's number of actions, and whether the last one ended the task.
PLANS = st.lists(st.tuples(st.integers(1, 5), st.booleans()), max_size=4).map(
    lambda outcomes: [(2, False), *outcomes]
)


def open_source(source, task=None, **settings):
    chosen = PriorSettings(**settings)
    return locate(str(source), chosen, task).open(chosen.prior_split)


def read(source, **settings):
    return list(open_source(source, **settings).episodes())


def load(source, task=CORRIDOR_TASK, labeled=False, **settings):
    names = tuple(map(str, source)) if isinstance(source, list) else str(source)
    return load_prior(PriorSettings(prior=names, **settings), task, labeled=labeled)


def all_rows(prior):
    """Returns every transition of a prior that has one shard, as a batch."""
    (shard,) = prior.shards
    return shard.transitions_at(np.arange(shard.transitions))


def corridor_experiment(**overrides):
    # Imported late, so that a subprocess which only loads data does not import the runtime.
    from acme_explore.runtime.configure import resolve
    from acme_explore.runtime.experiment import Experiment

    config = resolve(read_file(CORRIDOR), overrides)
    return Experiment(config, load_task(config.task), Path())


def write_episodes(path, outcomes):
    """Writes `trajectories(outcomes)` in D4RL's format, with next observations."""
    FORMATS["d4rl-next"].write(path, trajectories(outcomes))
    return path


def read_csv(path):
    """A user's `prior_reader`, for lines of episode number, observation and action."""
    lines = np.loadtxt(path, delimiter=",")
    for _, episode in itertools.groupby(lines, key=lambda line: line[0]):
        _, observations, actions = np.array(list(episode)).T
        yield {"observations": observations[:, None], "actions": actions[:, None]}


def contents(episodes):
    """Returns everything in the episodes, types included, in a form that `==` compares."""

    def plain(arrays):
        return {
            path: (a.dtype, a.shape, a.tolist() if a.dtype == object else a.tobytes())
            for path, a in arrays.items()
        }

    return [(plain(e.columns), plain(e.metadata), e.ends_unobserved) for e in episodes]


def trajectories(outcomes):
    """Returns an episode for each pair of a length and whether the task ended.

    The observation at step t of episode e is 100 e + t. The action and reward are functions of it.
    """
    made = []
    for number, (length, ended) in enumerate(outcomes):
        states = 100.0 * number + np.arange(length + 1)[:, None]
        last = np.arange(length) == length - 1
        made.append(
            {
                "states": states,
                "observations": states[:-1],
                "next_observations": states[1:],
                "actions": states[:-1] / 1024,
                "rewards": states[:-1, 0] + 0.5,
                "terminals": last & ended,
                "timeouts": last & (not ended),
            }
        )
    return made


def joined(episodes, *names):
    return {name: np.concatenate([episode[name] for episode in episodes]) for name in names}


def objects(items):
    array = np.empty(len(items), object)
    for index, item in enumerate(items):
        array[index] = item
    return array


def _d4rl(path, episodes, *more):
    columns = joined(episodes, "observations", "actions", "rewards", "terminals", "timeouts", *more)
    columns["timeouts"][-1] = False  # The file's end has no flag.
    columns["rewards"] = columns["rewards"][:, None]
    columns["terminals"] = columns["terminals"].astype(np.float32)
    write_hdf5(path, **columns, **{"infos/qpos": columns["observations"], "metadata/a": "text"})


def _d3rlpy(path, episodes):
    columns = joined(episodes, "observations", "actions", "rewards", "terminals", "timeouts")
    ends = (columns.pop("timeouts") | columns["terminals"]).astype(np.float32)
    write_hdf5(path, **columns, episode_terminals=ends, version="1.0", discrete_action=False)


def _d3rlpy_2(path, episodes):
    with h5py.File(path, "w") as file:
        file["columns"], file["num_episodes"] = ["observations", "actions"], len(episodes)
        for index, episode in enumerate(episodes):
            file[f"observations_{index}"] = episode["observations"]
            file[f"actions_{index}"] = episode["actions"]
            file[f"rewards_{index}"] = episode["rewards"][:, None]
            file[f"terminated_{index}"] = episode["terminals"][-1]


def _minari(path, episodes):
    (path / "data").mkdir(parents=True)
    with h5py.File(path / "data/main_data.hdf5", "w") as file:
        for index, episode in enumerate(episodes):
            group = file.create_group(f"episode_{index + 8}")  # As text, 10 sorts before 8.
            group["observations/observation"] = episode["states"]
            group["actions"] = episode["actions"]
            group["observations/desired_goal"] = -episode["states"]
            group["rewards"] = episode["rewards"][:, None]
            group["terminations"], group["truncations"] = episode["terminals"], episode["timeouts"]
            group[f"infos/only_in_{index}"] = episode["states"]


def _savez(path, **arrays):
    with open(path, "wb") as file:  # With no suffix, so that only the content tells the format.
        np.savez_compressed(file, **arrays)


def _ogbench(path, episodes):
    padded = [
        {
            "observations": e["states"].astype(np.float32),
            "actions": np.append(e["actions"], [[0.9]], axis=0),
            "terminals": np.arange(len(e["states"])) == len(e["actions"]),
            "qpos": e["states"],
        }
        for e in episodes
    ]
    _savez(path, **joined(padded, *padded[0]))


def _npz(path, episodes):
    columns = joined(episodes, "observations", "actions", "rewards", "terminals", "timeouts")
    _savez(path, **columns, wide=np.asfortranarray(columns["observations"].repeat(2, axis=1)))


def _stable_baselines(path, episodes):
    columns = joined(episodes, "observations", "actions", "rewards")
    starts = columns["observations"][:, 0] % 100 == 0
    returns = [episode["rewards"].sum() for episode in episodes]
    _savez(
        path,
        obs=columns.pop("observations"),
        **columns,
        episode_starts=starts,
        episode_returns=returns,
    )


def _imitation(path, episodes):
    columns = joined(episodes, "states", "actions", "rewards")
    _savez(
        path,
        obs=columns["states"],
        acts=columns["actions"],
        rews=columns["rewards"],
        infos=objects([{} for _ in columns["actions"]]),
        terminal=[episode["terminals"][-1] for episode in episodes],
        indices=np.cumsum([len(episode["actions"]) for episode in episodes])[:-1],
    )


def _her(path, episodes):
    _savez(
        path,
        obs=objects(
            [[{"observation": s, "desired_goal": -s} for s in e["states"]] for e in episodes]
        ),
        acs=objects([list(e["actions"]) for e in episodes]),
        info=objects([[{"is_success": np.float32(t)} for t in e["terminals"]] for e in episodes]),
    )


def _dapg(path, episodes):
    kept = "observations", "actions", "rewards"
    demos = [
        {name: e[name] for name in kept} | {"init_state_dict": {"qpos": np.zeros(2)}}
        for e in episodes
    ]
    path.write_bytes(pickle.dumps(demos))


def save_npy(path, episodes):
    with open(path, "wb") as file:
        np.save(file, objects(episodes))


def _with_dicts(episodes, observe, spare_reward):
    return [
        {
            "observations": [observe(state) for state in e["observations"]],
            "next_observations": [observe(state) for state in e["next_observations"]],
            "actions": list(e["actions"]),
            "rewards": [*e["rewards"], *spare_reward],
            "terminals": e["terminals"].tolist(),
            "agent_infos": [{} for _ in e["actions"]],
        }
        for e in episodes
    ]


def _awac(path, episodes):
    save_npy(path, _with_dicts(episodes, lambda s: {"state_observation": s, "goal": -s}, [9.0]))


def _cog(path, episodes):
    def observe(state):
        return {"image": np.full((4, 4, 3), state[0] % 100, np.uint8), "state": state}

    save_npy(path, _with_dicts(episodes, observe, []))


class Format(NamedTuple):
    """How to write a format, its name, and what it records."""

    write: object
    name: str
    final_observations: bool
    rewards: bool = True
    terminals: bool = True


FORMATS = {
    "d4rl": Format(_d4rl, "d4rl", False),
    "d4rl-next": Format(lambda *given: _d4rl(*given, "next_observations"), "d4rl", True),
    "d3rlpy": Format(_d3rlpy, "d3rlpy", False),
    "d3rlpy-2": Format(_d3rlpy_2, "d3rlpy", False),
    "minari": Format(_minari, "minari", True),
    "npz": Format(_npz, "npz", False),
    "ogbench": Format(_ogbench, "ogbench", True, rewards=False),
    "stable-baselines": Format(_stable_baselines, "stable_baselines", False, terminals=False),
    "imitation": Format(_imitation, "imitation", True),
    "her": Format(_her, "her", True, rewards=False),
    "dapg": Format(_dapg, "dapg", False, terminals=False),
    "awac": Format(_awac, "awac", True),
    "cog": Format(_cog, "cog", True),
}
