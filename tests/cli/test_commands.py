"""The command line: help, presets, and how it refuses bad input."""

import re

import numpy as np
import pytest
from helpers import CORRIDOR, run_command, run_python, write_hdf5

import acme_explore


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pendulm"], "Did you mean 'pendulum'?"),
        (["missing.yaml"], "neither a preset nor a file"),
        (["pendulum", "--actors", "1", "max_step=5"], "Did you mean 'max_steps'?"),
        (["pendulum", "--actors", "0"], "actors=0 is not valid"),
        (["pendulum", "env=Nope-v0"], "Unknown environment 'Nope-v0'"),
        (["pendulum", "prior=missing.hdf5"], "missing.hdf5 does not exist"),
        (["pendulum", "prior=null"], "needs prior data"),
        (["pendulum", "method=min_reward", "min_reward=null"], "needs the lowest reward"),
        (["pointmaze-umaze", "prior={data}"], "does not fit the environment"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, arguments, message):
    columns = {"observations": np.zeros((2, 7)), "actions": np.zeros((2, 1)), "timeouts": [0, 1]}
    data = write_hdf5(tmp_path / "data.h5", **columns)
    words = [word.format(data=data) for word in arguments]
    result = run_command("train", *words, "--out", tmp_path / "run")
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ") and message in line
    assert not (tmp_path / "run").exists()


def test_an_out_that_cannot_be_a_folder_is_refused(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(acme_explore.InputError, match="another --out"):
        acme_explore.train(CORRIDOR, out=tmp_path / "file")
    assert (tmp_path / "file").read_text() == "mine"


def test_help_loads_no_heavy_library():
    result = run_python("-X", "importtime", "-m", "acme_explore", "--help")
    assert "train" in result.stdout
    assert not re.search(r"\| +(numpy|jax|tensorflow|pydantic)$", result.stderr, re.MULTILINE)


def test_presets_are_listed():
    listed = [line.split()[0] for line in run_command("presets").stdout.splitlines()]
    assert {"pendulum", "pointmaze-large", "pointmaze-umaze"} <= set(listed)
    assert "paper-antmaze " in run_command("presets", "--studies").stdout
