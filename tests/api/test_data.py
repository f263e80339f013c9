"""The five `data` commands, as users run them."""

import json
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from data_helpers import FORMATS, TWO_ROWS, all_rows, contents, load, read, trajectories
from helpers import CORRIDOR, SUPPORT, rows, run_command, run_python, shared_file, write_hdf5
from PIL import Image
from pytest import approx

import acme_explore
from acme_explore import InputError
from acme_explore.cli.main import main
from acme_explore.runtime.storage.chunk_log import read_chunks


def warnings_for(path, env=None, **columns):
    return "\n".join(acme_explore.inspect_data(write_hdf5(path, **columns), env=env)["warnings"])


def test_inspect_names_the_episode_and_row_of_each_fault(tmp_path):
    row = np.arange(300)
    clean = {
        "observations": np.stack([row % 100 / 100, np.sin(row % 100 / 10)], axis=1),
        "actions": np.zeros((300, 1)),
        "rewards": np.zeros(300),
        "terminals": row < 0,
        "timeouts": row % 100 == 99,
    }
    assert warnings_for(tmp_path / "a.h5", **clean) == ""
    for change, expected in [
        ({"timeouts": row % 200 == 99}, r"jumps .*: episode 1, step 99 \(row 199\)\.$"),
        ({"timeouts": (row == 99) | (row == 199)}, r"end flag is missing.*2, step 99 \(row 299\)"),
        ({"rewards": np.where(row == 150, np.nan, 0)}, r"`reward` is NaN.*1, step 50 \(row 150\)"),
        ({"actions": (row[:, None] > 294) * 1.5}, r"out of range.*\(row 297\); and 2 more"),
        ({"terminals": (row > 97) & (row < 100)}, r"(?s)one step.*in a run.*1, step 0 \(row 99\)"),
        ({"terminals": row == 7, "episode_terminals": row < 0}, r"inside an episode.*\(row 7\)"),
    ]:
        assert re.search(expected, warnings_for(tmp_path / "a.h5", **clean | change)), expected


@pytest.mark.parametrize(
    ("name", "env", "expected"),
    [
        ("d4rl/antmaze-large-play-v0.hdf5", None, [r"jumps.*\(row 1000\)\.$"]),
        ("d4rl/antmaze-medium-diverse-v0.hdf5", None, [r"in a run.*\(row 65\); .*\(row 66\)\.$"]),
        ("d4rl/maze2d-large-dense-v1-waypoint.hdf5", None, []),
        ("d4rl/hopper_medium-v2.hdf5", None, []),
        ("minari/D4RL", "AdroitHandDoor-v1", []),
        ("dapg/door-v0_demos.pickle", "AdroitHandDoor-v1", ["out of range"]),
        ("rlds/bridge_dataset", None, ["end flag is missing.*and 22 more"]),
        ("classic_control/expert_pendulum.npz", "pendulum", []),
    ],
)
def test_inspect_on_real_files(name, env, expected):
    report = acme_explore.inspect_data(shared_file(name), env=env)
    assert report.get("fits") is (True if env else None)
    for pattern, warning in zip(expected, report["warnings"], strict=True):
        assert re.search(pattern, warning)


def test_inspect_finds_rewards_that_are_a_step_late(tmp_path):
    with np.load(shared_file("classic_control/expert_pendulum.npz")) as file:
        columns = {name: file[name][:2000] for name in ("obs", "actions", "episode_starts")}
        late = np.roll(file["rewards"][:2000], 1)
    assert "one step late" in warnings_for(
        tmp_path / "a.h5", "Pendulum-v1", **columns, rewards=late
    )


@pytest.mark.parametrize("key", ["d4rl", "cog"])
def test_inspect_prints_json_draws_and_says_whether_data_fits(tmp_path, capfd, key):
    path, picture = tmp_path / "$\\a$", tmp_path / "new/picture.png"
    FORMATS[key].write(path, trajectories([(3, True), (2, False)]))
    assert main(["data", "inspect", str(path), "--json", "--plot", str(picture)]) == 0
    report = json.loads(capfd.readouterr().out)
    assert (report["format"], report["episodes"], report["terminals"]) == (key, 2, 1)
    assert (report["transitions"], report["reward_sum"]) == (3 if key == "d4rl" else 5, 206.5)
    assert len(Image.open(picture).getcolors(10**6)) > 10

    assert main(["data", "inspect", str(path), "--env", "Pendulum-v1"]) == 2
    printed = capfd.readouterr()
    assert "Pendulum-v1: no" in printed.out and "needs (3,) and (1,)" in printed.err


def test_a_refusal_is_one_line_and_leaves_nothing(tmp_path):
    (tmp_path / "cut.h5").write_bytes(write_hdf5(tmp_path / "a.h5", **TWO_ROWS).read_bytes()[:999])
    result = run_command("data", "import", tmp_path / "cut.h5", "--out", tmp_path / "out")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2 and "cut.h5 is truncated" in line
    assert {path.name for path in tmp_path.iterdir()} == {"a.h5", "cut.h5"}


def test_import_repeats_but_never_overwrites(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", **TWO_ROWS)
    first = acme_explore.import_data(path, out=tmp_path / "out")
    assert acme_explore.import_data(path, out=tmp_path / "out") == first
    before = contents(read(tmp_path / "out"))
    write_hdf5(path, **TWO_ROWS, rewards=[1, 2])
    for out in tmp_path / "out", tmp_path, path:
        with pytest.raises(InputError, match="already holds something else"):
            acme_explore.import_data(path, out=out)
    with pytest.raises(InputError, match="Cannot write"):
        acme_explore.import_data(path, out=path / "inside")
    assert contents(read(tmp_path / "out")) == before


@pytest.mark.runs
def test_a_killed_import_leaves_nothing_to_trust_and_two_at_once_both_succeed(tmp_path):
    ends = np.arange(40_000) % 4 == 3
    path = write_hdf5(
        tmp_path / "a.h5", obs=ends[:, None] * 1.0, acts=ends[:, None] * 0.0, timeouts=ends
    )
    out = tmp_path / "data/out"
    command = [sys.executable, "-m", "acme_explore", "data", "import", path, "--out", out]
    with subprocess.Popen(command) as process:
        while not any(tmp_path.glob("data/.out*/*tfrecord*")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    for source in out, out.parent:
        with pytest.raises(InputError, match=r"does not exist|holds no dataset"):
            load(source)

    code = f"""import acme_explore, data_helpers
print(data_helpers.load({str(path)!r}).transitions)
result = acme_explore.import_data({str(path)!r}, out={str(out)!r})
print(result["splits"]["train"]["transitions"])"""
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: run_python("-c", code, cwd=SUPPORT), range(2)))
    assert [result.stdout.split() for result in results] == [["30000"] * 2] * 2, results
    assert list(out.parent.iterdir()) == [out]


def test_generate_gives_the_same_data_with_any_number_of_workers(tmp_path, monkeypatch):
    monkeypatch.chdir(SUPPORT)

    def generate(name, **arguments):
        acme_explore.generate_data(CORRIDOR, out=tmp_path / name, steps=333, **arguments)
        return read(tmp_path / name)

    episodes = generate("one", workers=1)
    assert contents(episodes) == contents(generate("three", workers=3))
    assert contents(episodes) != contents(generate("other", workers=1, seed=1))
    assert sum(episode.transitions for episode in episodes) == 333
    assert {episode.terminated for episode in episodes} == {True, False}
    for arguments, message in [
        ({"policy": "toys:walk_sideways", "workers": 2}, "needs 1 finite values"),
        ({"policy": "toys:nothing", "workers": 1}, "no function 'nothing'"),
        ({"policy": "waypoint"}, "Did you mean 'waypoints'"),
        ({"policy": "waypoints", "workers": 1}, "needs a point maze"),
        ({"workers": 0}, "--workers 0 is not valid"),
    ]:
        with pytest.raises(InputError, match=message):
            generate("bad", **arguments)
    assert not list(tmp_path.glob("*bad*"))


def test_no_worker_outlives_a_killed_generate(tmp_path):
    words = ["data", "generate", "toys:Corridor", "--steps", "1e9", "--workers", "2", "--out"]
    with psutil.Popen(
        [sys.executable, "-m", "acme_explore", *words, tmp_path / "a"], cwd=SUPPORT
    ) as run:
        while not any(tmp_path.glob(".a*/*tfrecord*")):
            assert run.poll() is None
            time.sleep(0.05)
        workers = run.children(recursive=True)
        run.kill()
    _, left = psutil.wait_procs(workers, timeout=10)
    assert len(workers) >= 2 and all(worker.status() == psutil.STATUS_ZOMBIE for worker in left)


def test_generate_records_scripted_and_trained_policies(finished_run, tmp_path):
    exported = acme_explore.export(finished_run, out=tmp_path / "policy.npz")
    for name, env, policy in (
        ("a", CORRIDOR, "toys:walk_right"),
        ("b", finished_run, None),
        ("c", CORRIDOR, exported),
    ):
        acme_explore.generate_data(env, policy=policy, out=tmp_path / name, steps=50, workers=1)
        assert all(e.terminated and e.transitions <= 5 for e in read(tmp_path / name)[:-1])
    noisy = {"policy": "toys:walk_right", "noise": 0.1, "steps": 400, "workers": 1}
    acme_explore.generate_data("toys:Awkward", out=tmp_path / "d", **noisy)
    columns = read(tmp_path / "d")[0].columns
    assert (columns["action"][:-1].mean(), columns["action"][:-1].std()) == approx(
        (1, 0.2), abs=0.03
    )
    assert (columns["observation/b"][1:] == columns["action"][:-1]).all()
    with pytest.raises(InputError, match="maps 1 values to 1"):
        acme_explore.generate_data("Pendulum-v1", policy=finished_run, out=tmp_path / "e")


@pytest.mark.runs
def test_an_export_is_the_runs_experience_and_another_runs_prior(finished_run, train, tmp_path):
    counts = acme_explore.export_data(finished_run, out=tmp_path / "data")["splits"]["train"]
    finished = rows(finished_run, "episode")
    assert counts["transitions"] == 600
    assert counts["terminals"] == sum(episode["success"] for episode in finished)
    log = finished_run / "experience.chunks"
    stored = [chunk.transitions() for chunk in read_chunks(finished_run, log.stat().st_size)]
    exported = all_rows(load(tmp_path / "data", labeled=True))
    for ours, *theirs in zip(exported, *stored, strict=True):
        np.testing.assert_allclose(ours, np.concatenate(theirs), atol=2e-5)
    assert rows(train(prior=tmp_path / "data"), "evaluation")[-1]["success"] == 1
    with pytest.raises(InputError, match="data export"):
        load(finished_run)


def test_an_export_has_the_environments_own_actions_and_rewards(train, tmp_path):
    run = train(
        env="toys:Awkward", method="online", max_steps=10, max_episode_steps=20, reward_shift=-3
    )
    acme_explore.export_data(run, out=tmp_path / "data")
    (episode,) = read(tmp_path / "data")
    assert episode.columns["action"][:-1, 0] == approx(episode.columns["observation"][1:, 3])
    assert (episode.total_reward, episode.terminated) == (10, False)
    with pytest.raises(InputError, match="no reward model"):
        acme_explore.relabel_data(run, "random", out=tmp_path / "labels")


def test_relabel_gives_the_learned_reward_mask_and_bonus(train, tmp_path):
    run = train(reward_shift=2, coeff=10, max_steps=1500)
    # Far from the goal, about to reach it, and where the agent has never been.
    states, row = np.array([[0.0], [0.75], [-9.0], *[[0.0]] * 200]), np.arange(203)
    columns = {"observations": states, "actions": states * 0 + 1, "timeouts": row == 202}
    source = write_hdf5(tmp_path / "a.h5", **columns, rewards=row * np.nan, extra=row)
    assert main(["data", "relabel", str(run), str(source), "--out", str(tmp_path / "out")]) == 0
    labeled = read(tmp_path / "out")[0].columns
    assert (labeled["observation"] == states).all() and (labeled["extra"] == row).all()
    assert labeled["reward"][:2] == approx([-1, 0], abs=0.35)
    assert labeled["discount"][:2] == approx([1, 0], abs=0.35)
    assert labeled["bonus"][2] > 10 * labeled["bonus"][0] > 0
