"""Minari's three storages."""

import io
import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data_helpers import all_rows, contents, load, open_source, read
from helpers import write_hdf5
from PIL import Image

from acme_explore import InputError

# The first row of `infos` is the reset's.
EPISODE = {
    "observations/joints": np.arange(12.0).reshape(3, 2, 2),
    "actions": np.float32([[0.25], [0.5]]),
    "rewards": np.array([1.0, 2]),
    "terminations": np.array([False, True]),
    "truncations": np.array([False, False]),
    "infos/success": np.array([False, False, True]),
}


def write_tables(folder, kind, **cameras):
    def vectors(values):
        return pa.FixedSizeListArray.from_arrays(values.ravel(), values[0].size)

    def box(*shape):
        return {"type": "Box", "shape": shape}

    seen = {"joints": vectors(EPISODE["observations/joints"]), **cameras}
    columns = {name: np.append(EPISODE[name], EPISODE[name][:1]) for name in list(EPISODE)[1:5]}
    columns["actions"] = vectors(columns["actions"][:, None])
    columns["observations"] = pa.StructArray.from_arrays(list(seen.values()), list(seen))
    success = pa.field("success", pa.list_(pa.bool_(), 1), metadata={"shape": ""})
    columns["infos"] = pa.StructArray.from_arrays(
        [vectors(EPISODE["infos/success"])], fields=[success]
    )
    table = pa.table(columns)
    for index in range(2):
        file = folder / f"data/{index}/part-0.{kind}"
        file.parent.mkdir(parents=True)
        if kind == "parquet":
            pq.write_table(table, file)
        else:
            with pa.ipc.new_file(file, table.schema) as writer:
                writer.write_table(table)
    spaces = {"joints": box(2, 2)} | dict.fromkeys(cameras, box(6, 8, 3))
    metadata = {"total_episodes": 2, "action_space": json.dumps(box(1))}
    metadata["observation_space"] = json.dumps({"type": "Dict", "subspaces": spaces})
    (folder / "data/metadata.json").write_text(json.dumps(metadata))
    return folder


@pytest.mark.parametrize("kind", ["arrow", "parquet"])
def test_tables_read_like_hdf5(tmp_path, kind):
    groups = {f"episode_{i}/{path}": array for i in range(2) for path, array in EPISODE.items()}
    hdf5 = write_hdf5(tmp_path / "main_data.hdf5", **groups)
    source = open_source(write_tables(tmp_path / "set", kind))
    assert (source.format, source.warnings, source.damage) == ("minari", (), ())
    assert contents(source.episodes()) == contents(read(hdf5))


def test_a_success_belongs_to_the_action_that_led_to_it(tmp_path):
    arrays = EPISODE | {"observations/joints": np.c_[0.0:3]}
    path = write_hdf5(tmp_path / "a.hdf5", **{f"episode_0/{p}": a for p, a in arrays.items()})
    prior = load(path, prior_labels="flags", prior_success_rewards=(0, 1))
    assert all_rows(prior).reward.tolist() == [0, 1]


def test_jpeg_frames_and_lost_files(tmp_path):
    def jpeg(level):
        content = io.BytesIO()
        Image.new("RGB", (8, 6), (level,) * 3).save(content, "JPEG")
        return content.getvalue()

    write_tables(tmp_path, "arrow", top=pa.array(list(map(jpeg, (0, 100, 200)))))
    frames = read(tmp_path)[0].columns["observation/top"]
    assert frames.mean(axis=(1, 2, 3)) == pytest.approx([0, 100, 200], abs=2)
    shutil.rmtree(tmp_path / "data/0")
    assert "counts 2 episodes, and 1 have" in open_source(tmp_path).damage[0]
    (tmp_path / "data/1/part-0.arrow").write_bytes(b"ARROW1")
    with pytest.raises(InputError, match="truncated or damaged"):
        read(tmp_path)
