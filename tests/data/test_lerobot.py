"""LeRobot's versions 2 and 3, with cameras, and the export to version 3."""

import dataclasses
import io
import json
import os
import shutil
import subprocess

import imageio_ffmpeg
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data_helpers import all_rows, contents, load, open_source, read
from helpers import shared_file
from PIL import Image
from pytest import approx

import acme_explore
from acme_explore import InputError
from acme_explore.api.data import recorded
from acme_explore.data.episode import RECORDED_IN, Episode, pad_last_step, text
from acme_explore.data.formats import parquet
from acme_explore.data.formats.lerobot import cameras, writing

LENGTHS = 4, 7, 5
STARTS = 0, 4, 11
TOP = "observation.images.top"
FPS = 30


def write_video(path, rows):
    """Writes AV1 frames whose brightness is ten times their row's number."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = np.broadcast_to(np.uint8(10 * rows)[:, None, None, None], (len(rows), 16, 32, 3))
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-f", "rawvideo", "-s", "32x16"]
    command += ["-pix_fmt", "rgb24", "-r", str(FPS), "-i", "-", "-c:v", "libaom-av1", "-g", "3"]
    command += ["-cpu-used", "8", "-crf", "4", "-b:v", "0", "-pix_fmt", "yuv420p", str(path)]
    subprocess.run(command, input=frames.tobytes(), check=True)


def write_table(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(table), path, row_group_size=3)


def write_dataset(root, version, video=True, **more):
    """Writes three episodes. The state is the row's number."""
    row, episode = np.arange(sum(LENGTHS)), np.repeat(range(3), LENGTHS)
    frame = row - np.repeat(STARTS, LENGTHS)
    columns = {"observation.state": np.float32(row), "action": [[r / 16] for r in row]}
    columns |= {
        "episode_index": episode,
        "frame_index": frame,
        "timestamp": np.float32(frame / FPS),
    }
    table = pa.table({name: c for name, c in (columns | more).items() if c is not None})
    entries = [{"episode_index": i, "tasks": ["lift"], "length": n} for i, n in enumerate(LENGTHS)]
    features = {TOP: {"dtype": "video", "shape": [3, 16, 32]}} if video else {}
    info = {"codebase_version": f"v{version}.0", "fps": FPS, "features": features, "chunks_size": 2}
    (root / "meta").mkdir(parents=True)
    if version == 2:
        info["data_path"] = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
        info["video_path"] = "videos/chunk-{episode_chunk:03d}/{video_key}/{episode_index:06d}.mp4"
        for index in range(3):
            place = {"episode_chunk": index // 2, "episode_index": index, "video_key": TOP}
            write_table(root / info["data_path"].format(**place), table.filter(episode == index))
            if video:
                write_video(root / info["video_path"].format(**place), row[episode == index])
        (root / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, entries)))
    else:
        info["data_path"] = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
        info["video_path"] = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
        write_table(root / "data/chunk-000/file-000.parquet", table[:11])
        write_table(root / "data/chunk-000/file-001.parquet", table[11:])
        if video:  # Videos are divided into files apart from the rows.
            write_video(root / f"videos/{TOP}/chunk-000/file-000.mp4", row[:4])
            write_video(root / f"videos/{TOP}/chunk-000/file-001.mp4", row[4:])
        for index, (file, first) in enumerate([(0, 0), (1, 0), (1, 7)]):
            place = {"chunk_index": 0, "file_index": file, "from_timestamp": first / FPS + 1e-6}
            entry = entries[index] | {f"videos/{TOP}/{name}": v for name, v in place.items()}
            entry["data/file_index"] = 0  # Stale for the last episode, as LeRobot once wrote it.
            path = root / f"meta/episodes/chunk-000/file-{index:03d}.parquet"
            write_table(path, pa.Table.from_pylist([entry]))
    (root / "meta/info.json").write_text(json.dumps(info))
    return root


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    return {version: write_dataset(tmp_path_factory.mktemp("set"), version) for version in (2, 3)}


@pytest.fixture
def copy(datasets, tmp_path):
    return shutil.copytree(datasets[3], tmp_path / "copy")


def refused(source, message):
    with pytest.raises(InputError, match=message):
        read(source)


def change_info(root, **changes):
    file = root / "meta/info.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_the_real_sample_is_read_without_its_missing_videos():
    path = shared_file("lerobot_v2")
    source = open_source(path / "meta/info.json")
    assert "cam_high`, since its video files are missing" in source.warnings[0]
    assert (source.rate_hz, source.value_names["action"][3]) == (30, "kLeftElbow")
    first = next(source.episodes())
    assert set(first.columns) == {"observation/state", "action"}
    assert first.metadata["task"] == b"Pick up the yellow bottle on the table."
    file = path / "data/chunk-000/episode_000000.parquet"
    assert first.columns["action"].tolist() == pq.read_table(file)["action"].to_pylist()
    assert (read(file)[0].columns["observation"] == first.columns["observation/state"]).all()


@pytest.mark.parametrize("version", [2, 3])
def test_each_row_gets_its_own_frame(datasets, version, monkeypatch):
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 3)
    episodes = read(datasets[version])
    assert tuple(episode.rows for episode in episodes) == LENGTHS
    states = np.concatenate([episode.columns["observation/state"] for episode in episodes])
    frames = np.concatenate([episode.columns["observation/images/top"] for episode in episodes])
    assert states.tolist() == [[row] for row in range(16)] and frames.shape == (16, 16, 32, 3)
    assert frames.mean(axis=(1, 2, 3)) == approx(10 * states[:, 0], abs=3)


def test_videos_are_decoded_only_when_they_are_wanted(datasets, tmp_path, monkeypatch):
    monkeypatch.setattr(cameras, "video_frames", lambda *a, **k: pytest.fail("It was decoded."))
    assert load(datasets[3], prior_episodes=3).transitions == 13
    shapes = acme_explore.inspect_data(datasets[3])["shapes"]
    assert shapes["observation/images/top"] == "uint8 (16, 32, 3)"
    acme_explore.import_data(datasets[3], {"prior_observation_keys": ["state"]}, out=tmp_path)


def test_a_dataset_of_links_is_read_as_hugging_faces_cache_holds_it(datasets, tmp_path):
    shutil.copytree(datasets[3], tmp_path / "a", copy_function=os.symlink)
    assert contents(read(tmp_path / "a")) == contents(read(datasets[3]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data/*/file-001.parquet", None, "episode 2 has 5 rows according to meta/, and 0"),
        ("data/*/file-001.parquet", b"PAR1", "file-001.parquet is truncated"),
        ("data/*/file-001.parquet", b"version https://git-lfs", "git lfs pull"),
        ("videos/*/*/file-001.mp4", None, "file-001.mp4 is missing"),
        ("videos/*/*/file-001.mp4", b"ffconcat version 1.0\nfile file-000.mp4\n", "damaged"),
        ("videos/*/*/file-001.mp4", "file-000.mp4", "has 4 frames .* has 7 rows"),
        ("meta/info.json", b"{", "info.json is truncated"),
    ],
)
def test_a_missing_or_damaged_file_is_named(copy, name, content, message):
    (path,) = copy.glob(name)
    content = path.with_name(content).read_bytes() if isinstance(content, str) else content
    path.write_bytes(content) if content else path.unlink()
    refused(copy, message)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data_path": "../{file_index}.parquet"}, "is outside"),
        ({"video_path": "/videos/{file_index}.mp4"}, "is outside"),
        ({"codebase_version": "v1.6"}, "v1.6.*prior_reader"),
        ({"fps": 0}, "`fps`"),
        ({"features": {TOP: {"dtype": "video", "shape": [32, 16, 3]}}}, "frames of 16 by 32"),
    ],
)
def test_metadata_that_is_refused(copy, change, message):
    change_info(copy, **change)
    refused(copy, message)


def test_a_video_that_two_episodes_share_is_left_out(copy):
    file = copy / "meta/episodes/chunk-000/file-002.parquet"
    (entry,) = pq.read_table(file).to_pylist()
    write_table(file, pa.Table.from_pylist([entry | {f"videos/{TOP}/from_timestamp": 0.1}]))
    assert "to another episode too" in open_source(copy).warnings[0]


def test_rows_out_of_order_are_refused(tmp_path):
    write_dataset(tmp_path, 3, video=False, frame_index=np.arange(16)[::-1])
    refused(tmp_path, "frame 14 follows frame 15")


@pytest.mark.parametrize(
    ("flags", "terminated"),
    [
        ({}, [False, False, False]),
        ({"next.success": np.arange(16) == 10}, [False, True, False]),
        ({"next.truncated": np.arange(16) == 10}, [True, False, False]),
    ],
)
def test_done_is_terminal_only_if_it_can_be_told_from_a_time_limit(tmp_path, flags, terminated):
    outcomes = {"next.done": np.isin(range(16), [2, 3, 9, 10]), "next.reward": np.ones(16)}
    episodes = read(write_dataset(tmp_path, 3, video=False, **outcomes, **flags))
    assert [episode.terminated for episode in episodes] == terminated
    assert tuple(episode.total_reward for episode in episodes) == LENGTHS
    assert all(episode.columns["discount"][:-1].all() for episode in episodes)


def test_with_done_alone_an_episode_that_ends_on_its_reward_is_terminal(tmp_path):
    outcomes = {"next.done": np.isin(range(16), [3, 10, 15])}
    outcomes["next.reward"] = np.float32(np.isin(range(16), [3, 14, 15]))
    root = write_dataset(tmp_path, 3, video=False, **outcomes)
    assert [episode.terminated for episode in read(root)] == [True, False, False]
    assert all_rows(load(root, labeled=True)).reward[:4].tolist() == [0, 0, 0, 1]


def test_a_dense_reward_that_peaks_at_the_time_limit_is_no_success(tmp_path):
    outcomes = {"next.done": np.isin(range(16), [3, 10, 15]), "next.reward": np.arange(16.0)}
    episodes = read(write_dataset(tmp_path, 3, video=False, **outcomes))
    assert [episode.terminated for episode in episodes] == [n < max(LENGTHS) for n in LENGTHS]


@pytest.mark.parametrize("renumbered", [False, True])
def test_an_episode_is_cut_where_frames_were_removed(copy, renumbered):
    file = copy / "data/chunk-000/file-000.parquet"
    rows = pq.read_table(file).take(np.delete(np.arange(11), [6, 7])).to_pydict()
    write_table(file, rows | ({"frame_index": [*range(4), *range(5)]} if renumbered else {}))
    file = copy / "meta/episodes/chunk-000/file-001.parquet"
    write_table(file, pq.read_table(file).to_pydict() | {"length": [5]})
    source = open_source(copy)
    episodes = list(source.episodes())
    assert "Frames are missing in 1 places" in source.warnings[0] and not source.damage
    assert [(e.rows, e.metadata["cut_at_gap"]) for e in episodes[1:3]] == [(2, True), (3, False)]
    frames = episodes[2].columns["observation/images/top"]
    assert frames.mean(axis=(1, 2, 3)) == approx([80, 90, 100], abs=3)


def test_timestamps_that_contradict_the_rate_are_damage(tmp_path):
    change_info(write_dataset(tmp_path, 3, video=False), fps=10)
    assert "fps of 10, and the timestamps have 30 rows" in open_source(tmp_path).damage[0]


@pytest.mark.parametrize("names", [["hip"], [["hip"]], {"motors": ["hip"]}, {"hip": 0}])
def test_each_way_to_name_joints(tmp_path, names):
    features = {"action": {"dtype": "float32", "names": names}}
    change_info(write_dataset(tmp_path, 3, video=False), features=features)
    assert open_source(tmp_path).value_names == {"action": ("hip",)}


def test_images_in_rows_and_features_with_other_names(tmp_path):
    def png(level):
        content = io.BytesIO()
        Image.new("RGB", (3, 2), (level,) * 3).save(content, "PNG")
        return {"bytes": content.getvalue(), "path": "frame.png"}

    columns = {"observation.state": None, "action": None, "image": list(map(png, range(16)))}
    columns |= {"state": np.ones(16), "actions": np.ones(16), "note": ["a"] * 16}
    source = open_source(write_dataset(tmp_path / "a", 2, video=False, **columns))
    last = list(source.episodes())[-1].columns
    assert set(last) == {"observation/image", "observation/state", "action"}
    assert last["observation/image"][:, 1, 2, 0].tolist() == [11, 12, 13, 14, 15]
    assert source.warnings == ("Left out, as not numbers: note.",)

    outside = [{"bytes": None, "path": "../a.png"}] * 16
    refused(write_dataset(tmp_path / "b", 2, video=False, image=outside), "is outside")


def test_a_runs_export_reads_back_equal(finished_run, tmp_path):
    rlds = acme_explore.export_data(finished_run, out=tmp_path / "rlds")
    found = acme_explore.export_data(finished_run, out=tmp_path / "a", format="lerobot", fps=10)
    assert found["splits"] == rlds["splits"]
    assert contents(read(tmp_path / "a")) == contents(read(tmp_path / "rlds"))
    info = json.loads((tmp_path / "a/meta/info.json").read_text())
    assert (info["fps"], info["total_frames"]) == (10, rlds["splits"]["train"]["rows"])
    assert {"observation.state", "action", "next.reward", "next.done"} < set(info["features"])
    rows = pq.read_table(next(tmp_path.glob("a/data/*/*")))
    assert rows["observation.environment_state"] == rows["observation.state"]
    acme_explore.export_data(finished_run, out=tmp_path / "no rate", format="lerobot")
    assert [open_source(tmp_path / name).rate_hz for name in ("a", "no rate")] == [10, None]
    with pytest.raises(InputError, match="RLDS has no timestamps"):
        acme_explore.export_data(finished_run, out=tmp_path / "b", fps=10)


def test_an_export_with_cameras_in_several_files(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)

    def episode(length, discount):
        taken = {"action": np.arange(length), "reward": rng.random(length, np.float32)}
        taken["discount"] = np.float32([0.5] * (length - 1) + [discount])
        columns = {name: pad_last_step(values) for name, values in taken.items()}
        columns["observation/arm/joints"] = rng.random((length + 1, 2), np.float32)
        columns["observation/depth"] = rng.random((length + 1, 4, 4, 1), np.float32)
        columns["observation/wrist"] = rng.integers(256, size=(length + 1, 4, 4, 3), dtype=np.uint8)
        columns["observation/grey"] = columns["observation/wrist"][..., :1]
        columns["observation/state"] = rng.random((length + 1, 1), np.float32)
        return Episode(columns, metadata={RECORDED_IN: text("Arm-v0")})

    monkeypatch.setattr(writing, "_FILE_MB", 0)
    episodes = [episode(3, 0), episode(1, 1), episode(5, 1)]
    writing.write_lerobot(tmp_path, episodes, fps=10)
    assert len(list(tmp_path.glob("data/*/*"))) == 3
    assert contents(read(tmp_path)) == contents(episodes)

    joints = np.concatenate([e.columns["observation/arm/joints"][:-1] for e in episodes])
    stats = json.loads((tmp_path / "meta/stats.json").read_text())
    for name in "min", "max", "mean", "std":
        assert stats["observation.arm.joints"][name] == approx(getattr(joints, name)(axis=0))
    assert stats["observation.state"]["q99"][:2] == approx(np.quantile(joints, 0.99, axis=0))
    assert len(stats["observation.state"]["q01"]) == 3
    for camera in "wrist", "grey":
        assert np.shape(stats[f"observation.images.{camera}"]["mean"]) == (3, 1, 1)


def test_a_robots_export_has_its_rate(finished_run, tmp_path, monkeypatch):
    config, source = recorded.run_experience(finished_run)
    on_robot = dataclasses.replace(config.task, control_hz=20, action_repeat=2)
    opened = dataclasses.replace(config, task=on_robot), source
    monkeypatch.setattr(recorded, "run_experience", lambda run: opened)
    for format in "rlds", "lerobot":
        acme_explore.export_data(finished_run, out=tmp_path / format, format=format)
        assert open_source(tmp_path / format).rate_hz == 10


def test_quantiles_come_from_rows_all_over_a_large_dataset(monkeypatch):
    monkeypatch.setattr(writing, "_SAMPLE_VALUES", 300)
    feature = writing.FeatureStatistics(is_image=False)
    for episode in np.arange(9900.0).reshape(100, 99):
        feature.add(episode)
    assert feature.overall()["q90"] == approx([0.9 * 9900], rel=0.01)
