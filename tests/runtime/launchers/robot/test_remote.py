"""Which robots the learner's host admits, over loopback."""

import dataclasses
import http.client
import socket
import ssl
import threading

import numpy as np
import pytest
import strangers
from helpers import CORRIDOR, STUDIO
from workbench import experiment_of

from acme_explore.errors import InputError
from acme_explore.networks.image_features import Reduction
from acme_explore.runtime.launchers.robot.relay import Message
from acme_explore.runtime.launchers.robot.remote import (
    RemoteRobot,
    connection_to,
    with_learners_reduction,
)
from acme_explore.runtime.network.keys import tls_context

KEY, OTHER_KEY = "01" * 32, "02" * 32


def learner(port=0, key=KEY):
    return RemoteRobot(socket.create_server(("127.0.0.1", port)), "run", key)


@pytest.fixture
def head():
    with learner() as remote:
        yield remote


def robot(head, experiment, name="run", key=KEY):
    """Returns the robot's end, once the head answers."""
    exchange = connection_to("127.0.0.1", head.port, experiment.config, experiment.task, name, key)
    ssl.get_server_certificate(("127.0.0.1", head.port))
    return exchange


def join(head, experiment):
    """Returns the robot's end, and the task that the head has made of its introduction."""
    exchange, tasks = robot(head, experiment), []
    waiting = threading.Thread(target=lambda: tasks.append(head.wait_for_task(experiment.config)))
    waiting.start()
    while waiting.is_alive():
        assert exchange(Message({})) == Message({})
    head.connect(lambda request: Message({"heard": True}))
    return exchange, tasks[0]


@pytest.mark.parametrize("source", [CORRIDOR, STUDIO, "pointmaze-large"])
def test_the_head_learns_the_task_from_the_robot(head, source):
    experiment = experiment_of(source)
    _, task = join(head, experiment)
    assert task == experiment.task and task.min_reward == experiment.task.min_reward
    assert task.declared == experiment.task.declared
    assert dataclasses.asdict(task.spec) == dataclasses.asdict(experiment.task.spec)


def test_other_settings_a_second_robot_and_noise_are_turned_away(head):
    exchange, _ = join(head, experiment := experiment_of(CORRIDOR))
    other = dataclasses.replace(experiment, config=experiment_of(CORRIDOR, seed=5).config)
    assert "seed is 5 here and 0 there" in robot(head, other)(Message({})).info["refusal"]
    assert "the run's name" in robot(head, experiment, "other")(Message({})).info["refusal"]
    assert exchange(Message({})).info == {"heard": True}
    assert "Another robot" in robot(head, experiment)(Message({})).info["refusal"]
    context = tls_context(KEY, is_head=False)
    for content in b"", b"noise", Message({}).encode(), Message({"robot": 3}).encode():
        connection = http.client.HTTPSConnection(
            "127.0.0.1", head.port, timeout=30, context=context
        )
        connection.request("POST", "/", content)
        assert connection.getresponse().status == 400
        connection.close()
    assert exchange(Message({})).info == {"heard": True}


def test_a_refusal_names_no_password_and_a_stranger_gets_none(head):
    experiment = experiment_of(CORRIDOR, env_kwargs={"trouble_file": "made-up-sesame"})
    exchange, _ = join(head, experiment)
    refusal = robot(head, experiment_of(CORRIDOR))(Message({})).info["refusal"]
    assert "env_kwargs.trouble_file differs" in refusal and "sesame" not in refusal
    assert strangers.answers(("127.0.0.1", head.port)) == b""
    with pytest.raises(InputError, match="has another key"):
        robot(head, experiment, key=OTHER_KEY)(Message({}))
    assert exchange(Message({})).info == {"heard": True}


def test_a_server_that_takes_the_learners_place_counts_as_silence():
    with learner() as head:
        exchange = robot(head, experiment := experiment_of(CORRIDOR))
        assert exchange(Message({})) == Message({})
    with learner(head.port, OTHER_KEY):
        robot(head, experiment)
        for cause in "no reply", "certificate verify failed":
            with pytest.raises(ConnectionError, match=cause):
                exchange(Message({}))
    with learner(head.port):
        robot(head, experiment)
        assert exchange(Message({})) == Message({})


def test_a_robot_with_cameras_gets_the_reduction_that_the_learner_has_fitted(head):
    exchange, task = join(head, experiment_of(CORRIDOR))
    reduction = Reduction(*np.arange(12, dtype=np.float32).reshape(3, 2, 2))
    threading.Timer(0.1, head.connect, [lambda request: Message({}), reduction]).start()
    assert with_learners_reduction(task, exchange, 10).reduction.digest == reduction.digest
