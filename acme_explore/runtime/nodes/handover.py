"""Carries a checkpoint to labelers on a host that cannot read the run folder."""

from collections.abc import Iterator

from acme_explore.replay.batch import Batch, concatenate
from acme_explore.runtime.bundle import Bundle
from acme_explore.runtime.nodes.online_replay import OnlineReplay, row_maker
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.storage.checkpoints import Checkpoint, read_checkpoint
from acme_explore.runtime.storage.chunk_log import read_chunks
from acme_explore.runtime.transport.interface import handover_table
from acme_explore.runtime.transport.link import Link

_BLOCK_BYTES = 8 * 2**20


def hand_over(plan: Plan, link: Link) -> None:
    """Sends each labeler the online rows, and then its state."""
    if not (plan.checkpoint and plan.placement.remote_labelers):
        return
    checkpoint, names = read_checkpoint(plan.checkpoint), [part.name for part in plan.labeler_nodes]
    for rows in _blocks(plan, checkpoint):
        link.keep_alive()
        for name in names:
            link.put(handover_table(name), Bundle({}, rows._asdict()))
    for name in names:
        link.put(handover_table(name), _state_of(name, checkpoint))


def restore_labeler(plan: Plan, name: str, replay: OnlineReplay, link: Link) -> Bundle | None:
    """Refills `replay`. Returns the labeler's state and `trained` steps, or None in a new run."""
    if plan.checkpoint:
        checkpoint = read_checkpoint(plan.checkpoint)
        replay.add(replay.logged(checkpoint, link.keep_alive))
        return _state_of(name, checkpoint)
    states = []

    def receive() -> bool:
        for bundle in link.transport.take(handover_table(name)):
            if bundle.info:
                states.append(bundle)
            else:
                replay.add_rows(Batch(**bundle.arrays))
        return bool(states)

    if plan.placement.head_resumes:
        link.wait_until(receive)
    return states[0] if states else None


def _state_of(name: str, checkpoint: Checkpoint) -> Bundle:
    return Bundle({"trained": checkpoint.trained_steps[name]}, {name: checkpoint.states[name]})


def _blocks(plan: Plan, checkpoint: Checkpoint) -> Iterator[Batch]:
    block, rows, rows_of = [], 0, row_maker(plan)
    for chunk in read_chunks(plan.folder, checkpoint.log_position):
        block.append(rows_of(chunk))
        rows += chunk.rows
        if rows * plan.layout.scattered_row_bytes > _BLOCK_BYTES:
            yield concatenate(block)
            block, rows = [], 0
    if block:
        yield concatenate(block)
