"""The way of a robot's chunks to the learner: over a link that fails, and across restarts."""

import dataclasses
import itertools
import shutil
import time

import numpy as np
import pytest
from helpers import CORRIDOR
from workbench import experiment_of

from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.launchers.robot.relay import Message, Relay
from acme_explore.runtime.launchers.robot.uplink import UnsavedSteps, Uplink


def chunk(episode):
    """Returns a chunk of two steps."""
    flags, zeros = np.zeros(3, bool), np.zeros(3, np.float32)
    columns = zeros[:, None], zeros[:, None], zeros, zeros, flags, flags, flags, flags.view(np.int8)
    return Chunk(*columns, episode, 0, 0, intervened=flags, lateness=zeros)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def received(relay, count):
    """Returns the episodes of the next `count` chunks that the learner gets."""
    items = []
    wait_until(
        lambda: (
            items.extend(relay.answer_learner(Message({"versions": {}})).items)
            or len(items) >= count
        )
    )
    return [int(bundle.arrays["episode"]) for _, bundle in items]


def connected(experiment, exchange):
    uplink = Uplink(experiment, exchange, must_stop=lambda: False)
    wait_until(lambda: uplink.first_step is not None)
    return uplink


@pytest.fixture
def experiment(tmp_path):
    return dataclasses.replace(experiment_of(CORRIDOR), folder=tmp_path)


def at_checkpoint(experiment, steps):
    return dataclasses.replace(
        experiment, checkpoint=experiment.folder / f"step_{steps}.safetensors"
    )


def test_each_chunk_arrives_once_and_in_order_when_requests_and_replies_are_lost(experiment):
    relay, fates = Relay(experiment, "1"), itertools.cycle(["ok", "request", "reply", "reply"])

    def lossy(request):
        fate = next(fates)
        reply = fate != "request" and relay.answer_robot(Message.decode(request.encode()))
        if fate != "ok":
            raise ConnectionError
        return Message.decode(reply.encode())

    uplink = connected(experiment, lossy)
    for episode in range(12):
        uplink.send(chunk(episode))
        time.sleep(0.03)
    assert received(relay, 12) == list(range(12))
    relay.begin_generation(at_checkpoint(experiment, 16))
    assert received(relay, 4) == [8, 9, 10, 11]
    uplink.close()


def test_a_later_launch_of_the_same_run_alone_gets_the_unsaved_steps(experiment):
    relay = Relay(experiment, "1")
    uplink = connected(experiment, relay.answer_robot)
    for episode in range(4):
        uplink.send(chunk(episode))
    received(relay, 4)
    relay.saved_steps = 2
    uplink.close()
    assert len(list(experiment.folder.glob("robot/*/step_*"))) == 3

    relay = Relay(at_checkpoint(experiment, 4), "1")
    uplink = connected(experiment, relay.answer_robot)
    assert uplink.first_step == 8 and received(relay, 2) == [2, 3]
    uplink.close()
    uplink = connected(experiment, Relay(experiment, "2").answer_robot)
    assert uplink.first_step == 0
    uplink.close()


def test_a_disk_that_fails_stops_the_robot_and_loses_no_chunk(experiment):
    relay = Relay(experiment, "1")
    uplink = connected(experiment, relay.answer_robot)
    shutil.rmtree(experiment.folder / "robot")
    uplink.send(chunk(0))
    assert received(relay, 1) == [0] and "Cannot write" in uplink.problem
    uplink.close()


def test_a_damaged_file_costs_only_its_own_steps(tmp_path):
    unsaved = UnsavedSteps(tmp_path)
    for episode in range(3):
        unsaved.add(chunk(episode))
    sorted(tmp_path.iterdir())[1].write_bytes(b"\0" * 50)
    UnsavedSteps(tmp_path).align(0)
    assert [(step, each.episode) for step, each in UnsavedSteps(tmp_path).since(0)] == [
        (0, 0),
        (2, 2),
    ]


def test_steps_that_a_full_disk_cannot_take_go_to_the_cache_or_count_as_lost(tmp_path, monkeypatch):
    monkeypatch.setenv("ACME_EXPLORE_CACHE", str(tmp_path / "cache"))
    unsaved = UnsavedSteps(folder := tmp_path / "steps")
    folder.rmdir()
    with pytest.raises(OSError):
        unsaved.add(chunk(7))
    assert [each.episode for _, each in UnsavedSteps(folder).since(0)] == [7] and not unsaved.lost

    folder.rmdir()
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").touch()
    with pytest.raises(OSError):
        unsaved.add(chunk(8))
    assert unsaved.lost == 2
