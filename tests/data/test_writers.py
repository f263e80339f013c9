"""Arrays and tables as other programs write them give the steps that happened, and no others."""

import itertools

import gymnasium
import h5py
import numpy as np
import pytest
from data_helpers import all_rows, open_source
from helpers import write_hdf5
from pytest import approx
from stating import stating, task_of, valid

from acme_explore.data.episode import CUT_AT_GAP

FLAGS = {"prior_labels": "flags", "prior_success_rewards": (0, 1)}


def walk(number, steps=4, wins=False):
    """Returns an episode whose observation at step t is (10 number + t + 1) / 100."""
    states = np.float32(10 * number + np.arange(1, steps + 2)).repeat(2).reshape(-1, 2) / 100
    last = np.arange(steps) == steps - 1
    stored = {"obs": states[:-1], "next_obs": states[1:], "actions": states[:-1] / 2}
    outcome = {"rewards": np.float32(last & wins), "terminals": last & wins, "dones": last}
    return stored | outcome | {"timeouts": last & (not wins), "states": states}


WALKS = [walk(0, 4, wins=True), walk(1, 6), walk(2, 3)]
STEPS = [
    (t, t + 1) for first, count in ((1, 4), (11, 6), (21, 3)) for t in range(first, first + count)
]


def some(episode, *names, **renamed):
    return {name: episode[name] for name in names} | {n: episode[o] for n, o in renamed.items()}


def joined(episodes, *names, **renamed):
    episodes = [some(episode, *names, **renamed) for episode in episodes]
    return {name: np.concatenate([each[name] for each in episodes]) for name in episodes[0]}


def padded(arrays, rows):
    return {
        n: np.concatenate([a, np.zeros((rows, *a.shape[1:]), a.dtype)]) for n, a in arrays.items()
    }


def steps_of(source):
    states = (np.rint(100 * e.columns["observation"][:, 0]).tolist() for e in source.episodes())
    return [pair for each in states for pair in itertools.pairwise(each)]


def terminated(source):
    return [episode.terminated for episode in source.episodes()]


def as_table(path, columns, **settings):
    named = {
        f"{name}_{index}" if array.ndim > 1 else name: values
        for name, array in columns.items()
        for index, values in enumerate(array.reshape(len(array), -1).T)
    }
    rows = (",".join(map(str, row)) for row in zip(*named.values(), strict=True))
    (path / "a.csv").write_text("\n".join([",".join(named), *rows]))
    return open_source(path / "a.csv", **settings)


def test_tianshous_buffers_for_several_environments(tmp_path):
    names = {"act": "actions", "obs_next": "next_obs", "terminated": "terminals", "done": "dones"}
    unfilled, full = padded(joined(WALKS[:1], "obs", **names), 5), joined(WALKS[1:], "obs", **names)
    assert steps_of(stating(joined([unfilled, full], *full))) == STEPS

    wrapped = {name: np.roll(array, 3, axis=0) for name, array in full.items()}
    stored = {f"_meta/{name}": a for name, a in joined([unfilled, wrapped], *full).items()}
    rings = {"_offset": [0, 9], "_lengths": [4, 9], "last_index": [3, 11]}
    source = open_source(write_hdf5(tmp_path / "a.h5", **stored, **rings))
    assert (steps_of(source), terminated(source)) == (STEPS, [True, False, False])

    with h5py.File(tmp_path / "b.h5", "w") as file:
        file.update({f"_meta/{name}": array for name, array in unfilled.items()}, last_index=[3])
        file.attrs["_size"] = 4
    assert steps_of(open_source(tmp_path / "b.h5")) == STEPS[:4]


@pytest.mark.parametrize("more", [(), ("next_obs",), ("dones",)], ids=str)
def test_episodes_that_were_padded_to_one_length(more):
    episodes = [padded(some(e, "obs", "actions", *more), 6 - len(e["obs"])) for e in WALKS]
    stacked = {name: np.stack([each[name] for each in episodes]) for name in episodes[0]}
    if "dones" in more:
        stacked["dones"] = np.maximum.accumulate(stacked["dones"], axis=1)
    lost = () if "next_obs" in more else ((4, 5), (16, 17), (23, 24))
    assert steps_of(stating(stacked)) == [step for step in STEPS if step not in lost]


def test_stacked_episodes_of_one_step():
    episodes = [some(walk(number, 1), "actions", obs="states") for number in range(3)]
    stacked = {name: np.stack([each[name] for each in episodes]) for name in episodes[0]}
    assert steps_of(stating(stacked)) == [(1, 2), (11, 12), (21, 22)]


def test_episodes_too_short_to_show_their_resets_lose_the_step_that_may_be_one():
    log = joined([walk(n, 2) for n in range(8)], "obs", "actions", "timeouts")
    log |= {"next_obs": np.roll(log["obs"], -1, axis=0), "rewards": np.ones(16)}
    assert steps_of(stating(log)) == [(10 * n + 1, 10 * n + 2) for n in range(8)]


def test_ogbenchs_compact_form_keeps_each_last_transition():
    rows = [{"obs": e["states"], "valids": np.append(np.ones(len(e["obs"])), 0)} for e in WALKS]
    log = joined(rows, "obs", "valids")
    log["terminals"] = np.minimum(1, 2 - log["valids"] - np.roll(log["valids"], -1))
    assert steps_of(stating(log)) == STEPS


def test_a_time_limit_that_only_the_info_tells():
    log = joined(WALKS, "obs", "actions", "rewards", "dones", "timeouts")
    timeouts = log.pop("timeouts")
    isaac_lab = log | {"extras": {"time_outs": timeouts}}
    log["terminals"] = log.pop("dones")
    rlkit = log | {"env_infos": [{"TimeLimit.truncated": True} if t else {} for t in timeouts]}
    assert terminated(stating(isaac_lab)) == terminated(stating(rlkit)) == [True, False, False]


def test_torchrls_flags_outside_next_are_not_the_outcome(tmp_path):
    outcome = joined(WALKS, done="dones", terminated="terminals", success="terminals")
    before = joined(WALKS, "actions", observation="obs") | {n: 0 * a for n, a in outcome.items()}
    outcome |= joined(WALKS, observation="next_obs")
    table = as_table(tmp_path, before | {f"next.{name}": a for name, a in outcome.items()})
    for source in table, stating(before | {"next": outcome}):
        assert terminated(source) == [True, False, False]
        assert np.flatnonzero(all_rows(valid(task_of(), source, **FLAGS)).reward).tolist() == [3]


def test_a_table_with_gym_hils_columns(tmp_path):
    log = joined(WALKS, "obs", "next_obs", "dones", succeed="terminals", teleop_action="actions")
    taken = np.arange(13) % 2 == 0
    log |= {"action": np.full((13, 2), 0.5), "is_intervention": taken}
    log["next.success"] = np.arange(13) == 12
    batch = all_rows(valid(task_of(), as_table(tmp_path, log), **FLAGS))
    assert batch.action == approx(np.where(taken[:, None], log["teleop_action"], 0.5), abs=1e-6)
    assert np.flatnonzero(batch.reward).tolist() == [3, 12]


def test_a_demo_with_rows_removed_succeeds_only_at_its_end():
    rows = some(walk(0, 6), "obs", "next_obs", "actions")
    source = stating([{n: np.delete(a, 2, axis=0) for n, a in rows.items()} | {"success": True}])
    assert [episode.metadata[CUT_AT_GAP] for episode in source.episodes()] == [True, False]
    batch = all_rows(valid(task_of(), source, **FLAGS))
    assert (batch.reward.tolist(), batch.mask.tolist()) == ([0, 0, 0, 0, 1], [1, 1, 1, 1, 0])


def test_one_idle_start_is_not_exorls_dummy_action():
    episodes = [
        some(e, "obs", "actions", "rewards") | {"discount": 1.0 - e["terminals"]} for e in WALKS
    ]
    episodes[0]["actions"] = episodes[0]["actions"] * np.c_[[0, 1, 1, 1]]
    first = next(stating(episodes).episodes())
    assert (first.columns["action"] == episodes[0]["actions"]).all()


@pytest.mark.parametrize(
    ("stored", "kept", "is_unclear"),
    [
        ([[0, -1, 0], [0, -1, -1]], [[-1, 0], [-1, -1]], False),
        ([[0, 0, 1], [1, 1, 1]], [[0, 0], [1, 1]], False),
        ([[0, 1, 0], [0, 0, 0]], [[0, 1], [0, 0]], True),
    ],
)
def test_all_episodes_lose_the_same_spare_reward(stored, kept, is_unclear):
    rows = some(walk(0, 2), "actions", obs="states")
    source = stating([rows | {"rewards": np.float32(each)} for each in stored])
    assert [episode.columns["reward"][:2].tolist() for episode in source.episodes()] == kept
    assert any("a reward more" in line for line in source.warnings) == is_unclear


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_cleanrls_arrays_must_show_that_their_flags_are_on_time(mode):
    """Acrobot pays -1, so a reset's 0 looks like a success, and its resets make no clear jump."""
    if not hasattr(gymnasium.vector, "AutoresetMode"):
        pytest.skip("This Gymnasium has one mode.")
    make = [lambda: gymnasium.make("Acrobot-v1", max_episode_steps=20)] * 3
    envs = gymnasium.vector.SyncVectorEnv(make, autoreset_mode=mode)
    (seen, _), done, rows = envs.reset(seed=0), np.zeros(3, bool), []
    for actions in np.random.default_rng(0).integers(3, size=(100, 3)):
        following, rewards, *ends, _ = envs.step(actions)
        rows.append((seen, actions, rewards, rewards, rewards, done))
        seen, done = following, np.any(ends, axis=0)
    names = "obs", "actions", "rewards", "logprobs", "values", "dones"
    log = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
    assert "as `episode_starts`" in stating(log).damage[0]


TIMES = np.arange(60) / 30
LATE = TIMES + 0.028 * (np.arange(60) % 17 == 5)


def timed(times, name):
    rows = {"obs": np.c_[1.0:61], "actions": np.ones((60, 1)), "dones": np.arange(60) == 59}
    return rows | {name: times}


@pytest.mark.parametrize(
    ("name", "times", "rate_hz"),
    [
        ("time", TIMES, 30),
        ("timestamp", 1.7e9 + LATE, 30),
        ("timestamp", np.int64(1.7e12 + 1e3 * TIMES), 30),
        ("time_ns", np.int64(1e9 * TIMES), 30),
        ("timestamp", np.round(np.arange(60) / 80, 2), 80),
        ("time_s", np.round(np.arange(60) / 15, 1), 15),
        ("timestamp", 4 * np.arange(60), None),
    ],
)
def test_times_that_are_late_or_rounded_give_a_rate_and_cut_nothing(tmp_path, name, times, rate_hz):
    sources = [as_table(tmp_path, timed(times, name))]
    sources += [stating(timed(times, name))] * (name == "timestamp")
    for source in sources:
        assert source.rate_hz == (rate_hz and approx(rate_hz, rel=0.02))
        assert [episode.rows for episode in source.episodes()] == [60]


def test_rows_that_are_missing_at_even_intervals_still_cut(tmp_path):
    times = np.flatnonzero(np.arange(72) % 6 < 5) / 10
    source = as_table(tmp_path, timed(times, "time"))
    assert [episode.rows for episode in source.episodes()] == [5] * 12
    assert source.rate_hz == approx(10)
    assert as_table(tmp_path, timed(TIMES, "time"), prior_columns={"time": None}).rate_hz is None


def test_a_first_reward_of_zero_that_no_jump_explains_is_reported():
    log = {"obs": np.c_[1.0:31], "actions": np.ones((30, 1)), "dones": np.arange(30) % 10 == 9}
    source = stating(log | {"rewards": np.arange(30.0) % 10})
    assert "Only the first row" in source.warnings[0]
    assert [episode.rows for episode in source.episodes()] == [10] * 3
    assert not stating(log | {"rewards": np.ones(30)}).warnings


def test_zarr_gives_its_rate_and_no_success_as_an_observation(tmp_path):
    store = pytest.importorskip("zarr").open_group(str(tmp_path / "a"), mode="w")
    arrays = joined(WALKS, state="obs", action="actions", is_success="terminals")
    for name, array in (arrays | {"timestamp": 1.7e9 + np.arange(13) / 10}).items():
        store[f"data/{name}"] = array
    store["meta/episode_ends"] = np.array([4, 10, 13])
    source = open_source(tmp_path / "a")
    assert source.rate_hz == approx(10, rel=1e-3)
    assert np.flatnonzero(all_rows(valid(task_of(), source, **FLAGS)).reward).tolist() == [3]
