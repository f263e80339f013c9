"""`ReverbTransport`, and the items that nodes send through it, on a real Reverb server."""

import contextlib
import dataclasses
import threading

import numpy as np
import pytest
import reverb
import rlds
import tensorflow as tf
from helpers import CORRIDOR, same_bits

from acme_explore.replay.chunks import rebuild_episodes
from acme_explore.runtime.buffers import OnlineReplay
from acme_explore.runtime.launchers.launchpad.reverb_transport import (
    ReverbTransport,
    make_reverb_tables,
)
from acme_explore.runtime.launchers.launchpad.server import temporary_server
from acme_explore.runtime.nodes.actor import ActorNode
from acme_explore.runtime.nodes.labeler import LabelerNode
from acme_explore.runtime.nodes.relabeler import RelabelerNode
from acme_explore.runtime.prepare import Request, prepare
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.transport.client import NodeClient
from acme_explore.runtime.transport.interface import ConnectionLost, Tables


@contextlib.contextmanager
def serving(tables):
    """Yields a function that connects to a new server."""
    with temporary_server(make_reverb_tables(tables)) as address:
        yield lambda **limits: ReverbTransport(reverb.Client(address), 1, **limits)


def prepared(tmp_path, **overrides):
    request = Request(str(CORRIDOR), overrides, RunFolder(tmp_path), "local_mp", resume=False)
    return prepare(request, on_progress=lambda *progress: None)


def test_slots_hold_their_newest_bundle_and_send_it_once():
    arrays = {
        "big": np.arange(5e6, dtype="f"),
        "mlp/~/x": {"0d": np.int32(3), "no": np.zeros(9, bool)},
    }
    with serving(Tables({}, ("first", "second"))) as connect:
        writer, reader = connect(), connect()
        reader.poll()
        assert reader.latest("first") is None
        for step in 1, 2:
            writer.put("first", Bundle({"step": step}, arrays), lambda: None)
            writer.put("second", Bundle({"step": -step}), lambda: None)
            reader.poll()
            bundle = reader.latest("first")
            assert (bundle.info, reader.latest("second").info) == ({"step": step}, {"step": -step})
            assert same_bits(bundle.arrays, arrays)
            reader.poll()
            assert reader.latest("first") is bundle


def test_a_full_queue_holds_the_writer_and_neither_loses_nor_repeats():
    with serving(Tables({"queue": 2}, ())) as connect:
        writer, reader, taken = connect(), connect(), []

        def drain():
            reader.poll()
            taken.extend(bundle.info["n"] for bundle in reader.take("queue"))

        for n in range(7):
            writer.put("queue", Bundle({"n": n}), on_wait=drain)
        assert len(taken) >= 5
        drain()
        assert taken == list(range(7))


def test_a_reader_notices_items_that_never_arrived():
    with serving(Tables({"queue": 9}, ())) as connect:
        writer, reader, logger = connect(), connect(), connect()
        for taker in reader, reader, logger:
            writer.put("queue", Bundle({}), lambda: None)
            taker.poll()
            assert len(taker.take("queue")) == 1
        with pytest.raises(ConnectionError, match="were lost"):
            reader.poll()


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_read_whose_item_never_comes_ends(is_cancelled):
    cancelled = threading.Event()
    with serving(Tables({"queue": 9}, ())) as connect:
        reader = connect(read_seconds=600 if is_cancelled else 0.5, cancelled=cancelled)
        thief = connect()
        thief.put("queue", Bundle({}), lambda: None)
        for transport in reader, thief:
            transport.poll()
        thief.take("queue")
        if is_cancelled:
            cancelled.set()
        with pytest.raises(ConnectionLost, match="Reading queue"):
            reader.take("queue")


def test_a_node_of_an_earlier_generation_cannot_write():
    with temporary_server(make_reverb_tables(Tables({"queue": 9}, ()), "new")) as address:
        stale = ReverbTransport(reverb.Client(address), 1, "old")
        for call in stale.poll, lambda: stale.put("queue", Bundle({}), lambda: None):
            with pytest.raises(ConnectionError):
                call()


def test_a_chunk_that_is_sent_again_counts_once(tmp_path):
    experiment = prepared(tmp_path, method="online", chunk_length=3).experiment
    tables = dataclasses.replace(experiment.tables(), queues={"incoming": 9, "reports": 9})
    with serving(tables) as connect:
        NodeClient("learner", connect()).publish_weights("policy", {}, step=0)
        ActorNode(experiment, None, NodeClient("actor", connect())).step()
        reader = connect()
        reader.poll()
        chunks = reader.take_chunks("incoming")
    replay = OnlineReplay(experiment)
    replay.add([*chunks, *chunks[-2:]])
    assert replay.env_steps == sum(chunk.length for chunk in chunks) > 3


def test_a_lost_server_is_named():
    with serving(Tables({"queue": 1}, ())) as connect:
        transport = connect()
    with pytest.raises(ConnectionError, match="Reverb server at unix:"):
        transport.poll()


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("explore", {"online", "fresh", "relabeled"}),
        ("naive", {"online", "relabeled"}),
        ("online_rnd", {"fresh"}),
        ("oracle", set()),
    ],
)
def test_only_the_tables_that_a_method_reads_exist(tmp_path, method, expected):
    queues = prepared(tmp_path, method=method).experiment.tables().queues
    assert queues.keys() - {"incoming", "reports"} == expected


def check_with_rlds(episodes):
    """Returns each episode's length and final step, as the rlds library reads them."""
    read = []
    for columns in episodes:
        episode = rlds.build_episode(tf.data.Dataset.from_tensor_slices(columns), {})
        assert rlds.rlds_types.is_valid_rlds_dataset(tf.data.Dataset.from_tensors(episode))
        steps = list(episode[rlds.STEPS].as_numpy_iterator())
        assert [step[rlds.IS_FIRST] for step in steps] == [True] + [False] * (len(steps) - 1)
        assert [step[rlds.IS_LAST] for step in steps] == [False] * (len(steps) - 1) + [True]
        assert not any(step[rlds.IS_TERMINAL] for step in steps[:-1])
        assert np.isfinite([(step[rlds.REWARD], step[rlds.DISCOUNT]) for step in steps[:-1]]).all()
        length = int(rlds.transformations.episode_length(episode[rlds.STEPS]))
        read.append((length, steps[-1]))
    return read


@pytest.mark.parametrize(("envs", "actor_steps"), [(1, 10), (3, 30)])
def test_the_online_table_holds_valid_rlds(tmp_path, envs, actor_steps):
    experiment = prepared(tmp_path, chunk_length=3, envs_per_actor=envs).experiment
    tables = experiment.tables()
    roomy = dataclasses.replace(tables, queues=dict.fromkeys(tables.queues, 1000))
    with serving(roomy) as connect:
        NodeClient("learner", connect()).publish_weights("policy", {}, step=0)
        for index in 0, 1:
            actor = ActorNode(experiment, index, NodeClient("actor", connect()))
            for _ in range(actor_steps):
                actor.step()
        reader = connect()
        reader.poll()
        chunks = reader.take_chunks("online")

    assert envs == 1 or sum(chunk.length for chunk in chunks) == 2 * envs * actor_steps * 3
    episodes = list(rebuild_episodes(chunks))[:20]  # Unfinished episodes come last.
    read = check_with_rlds(episodes)
    assert len({steps["observation"][0, 0] for steps in episodes}) == 20  # Every reset differs.
    assert {bool(last[rlds.IS_TERMINAL]) for _, last in read} == {True, False}
    for steps, (length, last) in zip(episodes, read, strict=True):
        assert last[rlds.IS_TERMINAL] == (last[rlds.OBSERVATION][0] > 0.8)
        assert last[rlds.IS_TERMINAL] or length == 21
        moved = np.clip(steps["observation"] + 0.25 * steps["action"], -1, 1)
        np.testing.assert_allclose(moved[:-1], steps["observation"][1:], atol=1e-6)


def test_the_relabeled_table_holds_valid_rlds(tmp_path):
    two_chunks_each = {"env": "toys:Awkward", "max_episode_steps": 300, "prior_steps": 900}
    run = prepared(tmp_path, prior_window=900, **two_chunks_each)
    with serving(run.experiment.tables()) as connect:
        weights = {}
        for labeler in run.experiment.labeler_nodes:
            client = NodeClient(labeler.name, connect())
            LabelerNode(run.experiment, labeler.name, client)
            weights[labeler.name] = client.get_variables([labeler.name])[0].arrays
        relabeler = RelabelerNode(run.experiment, run.prior, NodeClient("relabeler", connect()))
        while relabeler.step():
            pass
        reader = connect()
        reader.poll()
        chunks = reader.take_chunks("relabeled")

    episodes = list(rebuild_episodes(sorted(chunks, key=lambda chunk: chunk.offset)))
    assert [length for length, _ in check_with_rlds(episodes)] == [301] * 3
    stored = run.prior.shards[0].rlds_steps(0, 903)["observation"].reshape(3, -1)
    assert sorted(e["observation"].ravel().tolist() for e in episodes) == sorted(stored.tolist())
    expected = transitions = chunks[0].transitions()
    for labeler in run.experiment.labeler_nodes:
        expected = labeler.label(weights[labeler.name], expected)
    np.testing.assert_allclose(
        [transitions.reward, transitions.mask], [expected.reward, expected.mask], atol=1e-4
    )
