"""RLDS without TensorFlow. test_rlds.py compares the same code with TFDS."""

import functools
import hashlib
import http.server
import json
import shutil
import threading

import numpy as np
import pytest
from data_helpers import open_source
from helpers import shared_file
from rlds_helpers import EVERY_TYPE

from acme_explore import InputError
from acme_explore.data.episode import Episode
from acme_explore.data.rlds import catalog, features, opening, preparing, tfrecord, writing
from acme_explore.data.rlds.features import Feature
from acme_explore.data.rlds.reading import open_folder
from acme_explore.data.source import no_progress


def read(folder, split=None):
    return list(open_folder(folder, split).episodes())


@pytest.fixture
def counted(tmp_path):
    episodes = [Episode({"observation": np.full((2, 3), n, np.float32)}) for n in range(4)]
    writing.write_dataset(tmp_path, "counted", {"train": episodes}, {})
    return tmp_path


@pytest.fixture
def by_name(tmp_path, monkeypatch):
    """Finds a dataset by name as the core does, in whichever tier this runs."""
    monkeypatch.setattr(opening, "HAS_LAUNCHPAD", False)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    options = {"download": False, "other_names": [], "on_progress": no_progress}
    return functools.partial(opening.prepared_folder, **options)


def test_every_type_comes_back_as_it_was_written(tmp_path):
    writing.write_dataset(tmp_path, "types", {"train": [EVERY_TYPE]}, {})
    (found,) = read(tmp_path)
    for ours, given in (found.columns, EVERY_TYPE.columns), (found.metadata, EVERY_TYPE.metadata):
        assert {k: (a.dtype, a.shape, a.tolist()) for k, a in ours.items()} == {
            k: (a.dtype, a.shape, a.tolist()) for k, a in given.items()
        }


def write_as_others_do(folder, record, change=lambda description: None):
    """Writes records as they are given, without what marks a dataset as this package's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "_record", lambda record: record)
        writing.write_dataset(folder, "theirs", {"train": record}, {})
    description = json.loads((folder / "features.json").read_text())
    change(description["featuresDict"]["features"])
    (folder / "features.json").write_text(json.dumps(description))
    return read(folder)


@pytest.mark.parametrize(
    ("reward", "terminal", "rows", "discount"),
    [
        ([0, 0, 1], True, 3, [1, 1, 0]),  # Open X-Embodiment's template.
        ([0, 0, 1], False, 3, [1, 1, 1]),
        ([0, 1, 0], True, 2, [1, 0]),  # As RLDS defines it.
    ],
)
def test_a_last_step_that_holds_the_reward_counts(tmp_path, reward, terminal, rows, discount):
    last = np.arange(3) == 2
    steps = {"observation": np.c_[0.0:3], "action": np.ones((3, 1)), "reward": np.float32(reward)}
    steps |= {"is_last": last, "is_terminal": last & terminal}
    (episode,) = write_as_others_do(tmp_path, [{f"steps/{k}": c for k, c in steps.items()}])
    assert (episode.rows, episode.total_reward) == (rows, 1)
    assert episode.columns["discount"][:rows].tolist() == discount


@pytest.mark.parametrize(
    ("reward", "terminal", "rows"),
    [([3, 4, 4], True, 2), ([-1, -1, 5], False, 3), ([5, 7, 9], False, 2)],
)
def test_a_last_step_that_only_fills_the_record_does_not(tmp_path, reward, terminal, rows):
    last = np.arange(3) == 2
    steps = {"observation": np.c_[0.0:3], "action": np.ones((3, 1)), "reward": np.float32(reward)}
    steps |= {"is_last": last, "is_terminal": last & terminal}
    (episode,) = write_as_others_do(tmp_path, [{f"steps/{k}": c for k, c in steps.items()}])
    assert (episode.rows, episode.terminated) == (rows, terminal)


def test_optional_metadata_that_is_absent_is_nan(tmp_path):
    steps = {"steps/observation": np.zeros((2, 1))}
    episodes = write_as_others_do(
        tmp_path,
        [steps | {"success": np.array([True])}, steps],
        lambda described: described["success"]["tensor"].update(optional=True),
    )
    np.testing.assert_equal([episode.metadata["success"] for episode in episodes], [1, np.nan])


def test_a_share_may_have_a_fraction(counted):
    assert len(read(counted, "train[12.6%:87.4%]")) == 2


def test_floats_that_are_not_packed_are_read():
    floats = b"\x0d" + np.float32(1.5).tobytes() + b"\x0d" + np.float32(-2).tobytes()
    record = b"\x0a\x13\x0a\x11\x0a\x01x\x12\x0c\x12\x0a" + floats
    assert tfrecord.Example(record).values("x", "float_list").tolist() == [1.5, -2]


def test_an_open_x_dataset_has_its_images_and_text():
    (episode,) = read(shared_file("rlds/bridge_dataset/1.0.0"), "val[:1]")
    image = episode.columns["observation/image_0"]
    assert (image.shape, image.dtype) == ((10, 64, 64, 3), np.uint8)
    assert episode.columns["language_instruction"][0] == b"flip pot upright which is in sink"
    pytest.importorskip("simplejpeg")
    assert image.sum() == 15_165_608  # As TensorFlow decodes it.


def test_the_earlier_forms_of_features_json_are_read():
    def oldest(kind, content, **more):
        return {"type": f"tensorflow_datasets.core.features.x.{kind}", "content": content, **more}

    as_proto = json.dumps({"shape": {"dimensions": ["-1", "4", "3"]}, "dtype": "uint8"})
    step = {
        "state": oldest("Tensor", {"shape": [2], "dtype": "float64"}),
        "ragged": oldest("Tensor", {"shape": [None], "dtype": "int32"}),
        "camera": oldest("Image", as_proto, proto_cls="tensorflow_datasets.ImageFeature"),
    }
    steps = oldest("Dataset", {"feature": oldest("FeaturesDict", step), "length": None})
    assert features.from_json(oldest("FeaturesDict", {"steps": steps})) == (
        {
            "state": Feature(np.dtype("float64"), (2,)),
            "ragged": None,
            "camera": Feature(np.dtype("uint8"), (None, 4, 3), "image"),
        },
        {},
    )


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("*tfrecord*", lambda c: c[:40] + bytes([c[40] ^ 1]) + c[41:], "checksum is wrong"),
        ("*tfrecord*", lambda c: b"\xff" * 8 + c[8:], "checksum is wrong"),
        ("*tfrecord*", lambda c: c[: len(c) // 2], "truncated"),
        ("*tfrecord*", lambda c: c + c, "more than the 4 records"),
        ("features.json", lambda c: c.replace(b'"3"', b'"4"'), "`steps/observation` is not as"),
        ("features.json", lambda c: c.replace(b'"3"', b'"2"'), "has 3 steps"),
        ("features.json", lambda c: c.replace(b"float32", b"int32"), "no int64_list"),
        ("features.json", lambda c: c.replace(b'"steps"', b'"rows"'), "is not RLDS"),
        ("features.json", lambda c: b"[" * 100_000, "features.json is missing or damaged"),
        ("dataset_info.json", lambda c: c.replace(b'"tfrecord"', b'"riegeli"'), "as riegeli"),
    ],
)
def test_damage_is_refused(counted, name, damage, message):
    (path,) = counted.glob(name)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        read(counted)


@pytest.mark.parametrize(
    "split", ["test", "train[:5]", "train[2]", "train[]", "train[1%:2shard]", "train[a:]", "train+"]
)
def test_a_wrong_split_is_refused(counted, split):
    with pytest.raises(InputError, match="Set prior_split to one of train"):
        read(counted, split)


def test_the_built_in_names_work_without_tfds(by_name):
    folder = by_name("random_rollouts/steps=250,seed=1")
    assert [episode.transitions for episode in read(folder)] == [200, 50]
    written = (folder / "dataset_info.json").stat().st_mtime_ns
    assert by_name("random_rollouts/seed=1,steps=250:1.*.*") == folder
    assert (folder / "dataset_info.json").stat().st_mtime_ns == written
    for name, message in {
        "d4rl_antmaze_v2/large-play": "prior_download=true",
        "d4rl_antmaze_v2/huge": "has no 'huge', only umaze",
        "random_rollouts:2.0.0": "only version is 1.0.0",
        "ogbench_mazes": "Did you mean 'ogbench_maze'.*by its folder",
    }.items():
        with pytest.raises(InputError, match=message):
            by_name(name)


def test_a_folder_with_a_built_in_name_is_ambiguous(counted, monkeypatch):
    monkeypatch.chdir(counted)
    (counted / "random_rollouts").symlink_to(counted)
    with pytest.raises(InputError, match=r"Write \./random_rollouts for that"):
        open_source("random_rollouts")
    assert open_source("./random_rollouts").size == 4


def test_a_dataset_that_tfds_has_prepared_is_found_by_its_name(by_name, tmp_path):
    for version in "1.9.0", "1.10.0", "2.0.0.incompleteAB":
        (tmp_path / "robot/lab" / version).mkdir(parents=True)
        (tmp_path / "robot/lab" / version / "dataset_info.json").touch()
    assert (by_name("robot/lab").name, by_name("robot/lab:1.9.*").name) == ("1.10.0", "1.9.0")


def test_a_public_set_downloads_without_tfds_and_a_failure_leaves_nothing(tmp_path):
    np.savez(
        tmp_path / "maze.npz",
        observations=np.arange(3.0)[:, None],
        actions=np.zeros((3, 1)),
        terminals=np.array([0, 0, 1]),
    )
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        with pytest.raises(OSError, match="404"):
            preparing.prepare(catalog.OgbenchMaze(url=f"{url}/absent.npz"), tmp_path / "data")
        assert {path.name for path in tmp_path.glob("data/*/*/*")} <= {".lock"}
        folder = preparing.prepare(catalog.OgbenchMaze(url=f"{url}/maze.npz"), tmp_path / "data")
        assert read(folder)[0].columns["observation"].ravel().tolist() == [0, 1, 2]
        content = (tmp_path / "maze.npz").read_bytes()
        noted = json.loads((folder / "metadata.json").read_text())["acme_explore"]["downloads"]
        digest = hashlib.sha256(content).hexdigest()
        assert noted == {"train": {"bytes": len(content), "sha256": digest}}

        shutil.rmtree(folder)
        (tmp_path / "maze.npz").write_bytes(content + b" ")
        with pytest.raises(ValueError, match="not the file that was first downloaded"):
            preparing.prepare(catalog.OgbenchMaze(url=f"{url}/maze.npz"), tmp_path / "data")
        server.shutdown()


def test_a_download_that_ends_early_is_refused(tmp_path):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\nabc")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        dataset = catalog.OgbenchMaze(url=f"http://127.0.0.1:{server.server_port}/a.npz")
        with pytest.raises(OSError, match="ended after 3 of 9 bytes"):
            preparing.prepare(dataset, tmp_path)
