"""Logs of environments that reset themselves, and rows that their writers align in other ways."""

import pickle

import gymnasium
import numpy as np
import pytest
from data_helpers import contents, objects, open_source, read
from helpers import write_hdf5

from acme_explore import InputError
from acme_explore.data.episode import CUT_AT_GAP
from acme_explore.data.formats.objects import name_sources

STEPS = 41


class Walk(gymnasium.Env):
    """Moves by a tenth of its action. It ends after 6 steps or 9, and only the first terminates."""

    observation_space = gymnasium.spaces.Box(-99, 99, (2,))
    action_space = gymnasium.spaces.Box(-1, 1, (2,))

    def __init__(self, is_sparse, steps):
        self.is_sparse, self.steps, self.episodes = is_sparse, steps, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.float32(self.np_random.uniform(-9, 9, 2))
        self.left, self.episodes = 6 + 3 * (self.episodes % 2), self.episodes + 1
        return self.place, {}

    def step(self, action):
        before, self.place, self.left = self.place, self.place + action / 10, self.left - 1
        terminated = not self.left and self.episodes % 2 == 1
        reward = float(terminated) if self.is_sparse else 20 + float(before[0])
        self.steps.append((*before, *action, reward, terminated, *self.place))
        return self.place, reward, terminated, not (self.left or terminated), {}


def record(mode, count=1, is_sparse=False):
    """Returns a log's (steps, environments, ...) arrays, and the steps that really happened."""
    real, rows, rng = [], [], np.random.default_rng(0)
    envs = [Walk(is_sparse, real) for _ in range(count)]
    seen, ended = [env.reset(seed=i)[0] for i, env in enumerate(envs)], [False] * count
    for index, env in enumerate(envs):
        env.left += 2 * index  # They end at different steps.
    for _ in range(STEPS):
        for index, env in enumerate(envs):
            action, final = np.float32(rng.uniform(-1, 1, 2)), np.zeros(2, np.float32)
            if ended[index] and mode == "next":
                after, *outcome = env.reset()[0], 0.0, False, False
            else:
                after, *outcome, _ = env.step(action)
            ended[index] = outcome[1] or outcome[2]
            if ended[index] and mode == "same":
                final, after = after, env.reset()[0]
            rows.append((seen[index], action, *outcome, after, final))
            seen[index] = after
    names = "obs", "actions", "rewards", "terminated", "truncated", "next_obs", "final_obs"
    columns = map(np.array, zip(*rows, strict=True))
    log = {n: c.reshape(STEPS, count, *c.shape[1:]) for n, c in zip(names, columns, strict=True)}
    return log, set(real)


def without(log, *names):
    return {name: array for name, array in log.items() if name not in names}


def one(log):
    return {name: array[:, 0] for name, array in log.items()}


def in_memory(content):
    (source,) = name_sources(content)[1].values()
    return source


def steps_of(source, unused=()):
    found = set()
    for episode in source.episodes(unused=unused):
        seen, action, reward, discount = (
            episode.columns[name] for name in ("observation", "action", "reward", "discount")
        )
        for t in range(episode.transitions):
            found.add((*seen[t], *action[t], reward[t], discount[t] == 0, *seen[t + 1]))
    return found


def as_npz(log, path):
    np.savez(path / "a.npz", **log)
    return open_source(path / "a.npz")


def as_hdf5(log, path):
    return open_source(write_hdf5(path / "a.h5", **log))


def as_table(log, path):
    """One row for each step of each environment, in the order in which they were taken."""
    count = log["rewards"].shape[1]
    columns = {"env_id": np.tile(range(count), STEPS)}
    for name, array in log.items():
        values = array.reshape(STEPS * count, -1).T
        columns |= {f"{name}_{i}" if len(values) > 1 else name: v for i, v in enumerate(values)}
    rows = np.array(list(columns.values()), float).T
    np.savetxt(path / "a.csv", rows, delimiter=",", header=",".join(columns))
    return open_source(path / "a.csv")


def as_environments_first(log, path):
    return in_memory({name: array.swapaxes(0, 1) for name, array in log.items()})


@pytest.mark.parametrize("save", [as_npz, as_hdf5, as_table, as_environments_first])
@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("is_sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    ("mode", "absent", "keeps_ends"),
    [
        ("next", ["final_obs"], True),
        ("next", ["final_obs", "next_obs"], True),
        ("same", [], True),
        ("same", ["next_obs"], True),
        ("same", ["final_obs"], False),
        ("same", ["final_obs", "next_obs"], False),
    ],
)
def test_a_log_gives_the_steps_that_happened(
    tmp_path, save, count, is_sparse, mode, absent, keeps_ends
):
    log, real = record(mode, count, is_sparse)
    source = save(without(log, *absent), tmp_path)
    found = steps_of(source, unused=["final_observation"])
    assert found <= real and not source.damage
    ends = 0 if keeps_ends else (log["terminated"] | log["truncated"]).sum()
    assert len(real - found) <= ends + count * ("next_obs" in absent)
    episodes = list(source.episodes())
    assert sum(episode.terminated for episode in episodes) == log["terminated"].sum()
    assert sum(episode.total_reward for episode in episodes) == pytest.approx(log["rewards"].sum())


def test_next_step_logs_that_were_joined_end_to_end():
    log, real = record("next", count=3)
    log["truncated"][-1] = True
    log = without(log, "final_obs", "next_obs")
    found = steps_of(in_memory({name: np.concatenate(a.swapaxes(0, 1)) for name, a in log.items()}))
    assert found <= real and len(real - found) <= 3


def transitions_of(log):
    return [{name: array[t] for name, array in log.items()} for t in range(STEPS)]


def test_a_list_of_transitions_from_next_step_mode(tmp_path):
    log, real = record("next")
    steps = transitions_of(one(without(log, "final_obs")))
    (tmp_path / "a").write_bytes(pickle.dumps(steps))
    for source in in_memory(steps), open_source(tmp_path / "a"):
        assert steps_of(source) == real and "next-step mode" in source.warnings[0]


def test_final_observations_in_infos_that_other_steps_lack():
    log, real = record("same")
    steps = transitions_of(one(log))
    for step in steps:
        final = step.pop("final_obs")
        step["infos"] = {"final_observation": final} if final.any() else {}
    assert steps_of(in_memory(steps)) == real

    log, real = record("same", count=3)  # As Stable-Baselines3's vector environments report them.
    timeouts, finals = log.pop("truncated"), log.pop("final_obs")
    log["dones"] = log.pop("terminated") | timeouts
    log["infos"] = [
        [
            {"terminal_observation": final, "TimeLimit.truncated": cut} if final.any() else {}
            for final, cut in zip(*step, strict=True)
        ]
        for step in zip(finals, timeouts, strict=True)
    ]
    assert steps_of(in_memory(log)) == real

    del log["infos"]  # As Gymnasium's do.
    log["timeouts"] = timeouts
    log["infos"] = [
        {"final_obs": objects([f if f.any() else None for f in step])} if step.any() else {}
        for step in finals
    ]
    assert steps_of(in_memory(log)) == real


def test_a_success_in_final_info_belongs_to_the_episode_that_ended():
    infos = [{"success": False}, {"success": False, "final_info": {"success": True}}]
    (episode,) = in_memory({"obs": np.c_[1.0:3], "dones": [0, 1], "infos": infos}).episodes()
    assert episode.columns["infos/success"].tolist() == [False, True]


def test_torchrls_outcomes_are_under_next():
    log, real = record("same", count=2)
    log = {name: array.swapaxes(0, 1) for name, array in log.items()}
    done = (log["terminated"] | log["truncated"])[..., None]
    outcome = {"reward": log["rewards"][..., None], "done": done}
    outcome |= {"terminated": log["terminated"][..., None]}
    outcome["observation"] = np.where(done, log["final_obs"], log["next_obs"])
    rollout = {"observation": log["obs"], "action": log["actions"], "done": 0 * done}
    assert steps_of(in_memory(rollout | {"next": outcome})) == real


def test_tianshous_names_and_a_buffer_that_was_never_filled():
    log, real = record("next")
    names = {"actions": "act", "rewards": "rew", "next_obs": "obs_next"}
    log = {names.get(n, n): np.concatenate([a, 0 * a]) for n, a in one(log).items()}
    assert steps_of(in_memory(without(log, "final_obs"))) == real


def test_a_ring_buffer_is_cut_where_it_is_being_overwritten():
    ring = {"obs": np.c_[[7.0, 8, 9, 4, 5, 6]], "dones": np.zeros(6), "pos": 2, "full": True}
    episodes = in_memory(ring).episodes()
    assert [e.columns["observation"][:, 0].tolist() for e in episodes] == [[4, 5, 6], [7, 8]]


def test_cleanrls_late_flags_are_damage_until_they_are_named_as_starts():
    log, real = record("same", count=3)
    late = np.roll(log["terminated"] | log["truncated"], 1, axis=0)
    late[0] = False
    log = {name: log[name] for name in ("obs", "actions", "rewards")}
    assert "store them as `episode_starts`" in in_memory(log | {"dones": late}).damage[0]
    mended = in_memory(log | {"episode_starts": late})
    assert not mended.damage
    assert {step[:5] + step[6:] for step in steps_of(mended)} < {s[:5] + s[6:] for s in real}


def test_a_log_that_was_never_reset_keeps_every_step():
    states = np.c_[1.0:32]
    log = {"obs": states[:-1], "next_obs": states[1:], "timeouts": np.arange(30) % 10 == 9}
    source = in_memory(log | {"rewards": np.zeros(30)})
    assert [episode.transitions for episode in source.episodes()] == [10, 10, 10]
    assert "nothing was reset" in source.warnings[0]


@pytest.mark.parametrize(
    ("cells", "ends", "has_next"),
    [
        ([0, 1, 2, 0, 1, 0, 1, 2, 0, 1, 2, 0], [1, 6, 9], False),
        ([0, 1, 0, 1, 0, 1, 0, 1, 0], [1, 5, 7], True),
    ],
    ids=["next step", "same step"],
)
def test_a_fixed_start_shows_the_resets_of_one_hot_states(cells, ends, has_next):
    states = np.eye(3)[cells]
    log = {"obs": states[:-1], "terminals": np.isin(range(len(cells) - 1), ends)}
    episodes = in_memory(log | ({"next_obs": states[1:]} if has_next else {})).episodes()
    found = [episode.columns["observation"].argmax(axis=1).tolist() for episode in episodes]
    if has_next:
        assert found == [[0, 1], [0, 1, 0, 1], [0, 1]]
    else:
        assert found == [[0, 1, 2], [0, 1, 0, 1, 2], [0, 1, 2]]


def test_frames_without_actions_have_no_axis_of_environments():
    frames = np.random.default_rng(0).integers(256, size=(5, 4, 4, 3), dtype=np.uint8)
    (episode,) = in_memory({"obs": frames[:-1], "next_obs": frames[1:]}).episodes()
    assert (episode.columns["observation"] == frames).all()


def test_axes_that_nothing_tells_apart_are_refused():
    flags = np.zeros((12, 12), bool)
    flags[3, 4] = flags[8, 2] = True
    with pytest.raises(InputError, match="which axis counts steps"):
        in_memory({"obs": np.random.default_rng(0).random((12, 12, 3)), "dones": flags})
    log, _ = record("same", count=3)
    with pytest.raises(InputError, match="where episodes end"):
        in_memory({"obs": log["obs"][:6].repeat(4, axis=0), "actions": log["actions"][:24]})


@pytest.mark.parametrize(("dummy", "more"), [(0, {"discount": [1, 1, 1, 0]}), (np.nan, {})])
def test_a_first_row_that_is_the_reset_has_no_action(tmp_path, dummy, more):
    """DrQ-v2 and ExORL fill it with zeros, and TD-MPC2 with NaN."""
    stored = {"observation": np.c_[0.0:4], "action": np.c_[[dummy, 0.1, 0.2, 0.3]]}
    stored |= {"reward": np.array([dummy, 1.0, 2, 3]), **more}
    stacked = {name: np.stack([array] * 2) for name, array in stored.items()}
    flat = stored | {"timeouts": [0, 0, 0, 1]}
    for source in in_memory([stored]), as_npz(stacked, tmp_path), in_memory(flat):
        episode = next(source.episodes())
        assert episode.columns["action"][:3, 0].tolist() == [0.1, 0.2, 0.3]
        assert (episode.transitions, episode.total_reward) == (3, 6)
        assert episode.terminated == bool(more)


def test_a_first_action_of_zero_is_otherwise_real():
    stored = {"observation": np.c_[0.0:3], "action": np.c_[0.0:3], "reward": np.arange(3.0)}
    assert next(in_memory([stored]).episodes()).columns["action"][0] == 0


@pytest.mark.parametrize(
    ("rewards", "kept"), [([0, 1, 2], [1, 2]), ([np.nan, 1, 0], [1, 0]), ([1, 2, 0], [1, 2])]
)
def test_a_spare_reward_is_the_blank_one(rewards, kept):
    stored = {"obs": np.c_[0.0:3], "actions": np.ones((2, 1)), "rewards": np.float32(rewards)}
    assert next(in_memory([stored]).episodes()).columns["reward"][:2].tolist() == kept


def test_an_episode_may_have_one_flag_and_one_final_observation():
    stored = {"obs": np.c_[0.0:2], "acts": np.ones((2, 1)), "terminal": True, "final_obs": [2.0]}
    (episode,) = in_memory([stored]).episodes()
    assert (episode.transitions, episode.terminated) == (2, True)


def test_ends_that_a_flag_or_an_episodes_number_marks_inside_a_record(tmp_path):
    rows = {"obs": np.c_[1.0:6], "actions": np.ones((5, 1))}
    (tmp_path / "a").write_bytes(pickle.dumps([rows | {"timeouts": [0, 1, 0, 1, 1]}]))
    numbered = in_memory(rows | {"terminals": np.zeros(5), "episode_id": [4, 4, 7, 7, 7]})
    for episodes in read(tmp_path / "a"), numbered.episodes(unused=["episode_id"]):
        assert [episode.rows for episode in episodes] == [2, 3]


def test_an_operators_action_replaces_the_policys():
    rows = {"obs": np.c_[1.0:4], "actions": np.full((3, 1), 0.5), "dones": [0, 0, 1]}
    hil_serl = [{}, {"intervene_action": np.array([-1.0])}, {}]
    gym_hil = [{"is_intervention": t == 1, "teleop_action": np.array([-1.0])} for t in range(3)]
    for infos in hil_serl, gym_hil:
        for content in rows | {"infos": infos}, [rows | {"infos": infos}, rows]:
            episode = next(in_memory(content).episodes(unused=[f"infos/{k}" for k in infos[1]]))
            assert episode.columns["action"][:, 0].tolist() == [0.5, -1, 0.5]


def test_arrays_are_cut_where_their_timestamps_skip():
    rows = {"obs": np.c_[1.0:8], "actions": np.ones((7, 1)), "dones": np.arange(7) == 6}
    rows["timestamp"] = np.array([0, 1, 2, 3, 8, 9, 10]) / 30
    flat, listed = (list(in_memory(c).episodes(unused=["timestamp"])) for c in (rows, [rows]))
    assert [(e.rows, e.metadata[CUT_AT_GAP]) for e in flat] == [(4, True), (3, False)]
    assert contents(flat) == contents(listed)


def test_d3rlpys_files_without_a_version_hold_each_outcome_a_row_late(tmp_path):
    rows = {"observations": np.c_[1.0:4], "actions": np.ones((3, 1)), "rewards": [0.0, 5, 7]}
    rows |= {"terminals": [0, 0, 1], "episode_terminals": [0, 0, 1], "discrete_action": False}
    (episode,) = read(write_hdf5(tmp_path / "a.h5", **rows))
    assert episode.columns["reward"].tolist() == [5, 7, 0]
    assert (episode.rows, episode.transitions, episode.terminated) == (2, 2, True)
