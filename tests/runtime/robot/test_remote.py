"""Which robots the learner's host admits, over loopback."""

import dataclasses
import http.client
import socket
import threading

import pytest
from helpers import CORRIDOR, STUDIO
from workbench import experiment_of

from acme_explore.runtime.robot.messages import Message
from acme_explore.runtime.robot.remote import RemoteRobot, connection_to


@pytest.fixture
def head():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with RemoteRobot(port, "run") as remote:
        yield remote


def robot(head, experiment, name="run"):
    return connection_to("127.0.0.1", head.port, experiment.config, experiment.task, name)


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
    assert dataclasses.asdict(task.spec) == dataclasses.asdict(experiment.task.spec)


def test_other_settings_a_second_robot_and_noise_are_turned_away(head):
    exchange, _ = join(head, experiment := experiment_of(CORRIDOR))
    other = dataclasses.replace(experiment, config=experiment_of(CORRIDOR, seed=5).config)
    assert "seed is 5 here and 0 there" in robot(head, other)(Message({})).info["refusal"]
    assert "the run's name" in robot(head, experiment, "other")(Message({})).info["refusal"]
    assert exchange(Message({})).info == {"heard": True}
    assert "Another robot" in robot(head, experiment)(Message({})).info["refusal"]
    for content in b"", b"noise", Message({}).encode(), Message({"robot": 3}).encode():
        connection = http.client.HTTPConnection("127.0.0.1", head.port, timeout=30)
        connection.request("POST", "/", content)
        assert connection.getresponse().status == 400
        connection.close()
    assert exchange(Message({})).info == {"heard": True}
