"""A run's experience, as a source of data."""

from collections.abc import Collection, Iterator

from acme_explore.data.episode import RECORDED_IN, Episode, pad_last_step, text, under
from acme_explore.data.source import Source
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.chunks import rebuild_episodes
from acme_explore.runtime.storage.checkpoints import Checkpoint
from acme_explore.runtime.storage.chunk_log import read_chunks
from acme_explore.runtime.storage.run_folder import RunFolder


def experience(folder: RunFolder, checkpoint: Checkpoint, task: Task) -> Source:
    """Returns the episodes up to the checkpoint, as the environment gives and takes them."""
    folder.check_experience(checkpoint)
    if not checkpoint.env_steps:
        raise InputError(f"{folder.path} has no experience yet. Let it train further.")
    spec, metadata = task.spec, {RECORDED_IN: text(task.settings.env)}

    def read(unused: Collection[str]) -> Iterator[Episode]:
        for steps in rebuild_episodes(read_chunks(folder.path, checkpoint.log_position)):
            # The final step's entries are the next chunk's, if the run stopped in mid-episode.
            taken = {
                "action": spec.to_env_action(steps["action"][:-1]).astype(spec.stored_action_type),
                "reward": steps["reward"][:-1],
                "discount": steps["discount"][:-1],
                "success": steps["success"][:-1] > 0,
            }
            columns = {name: pad_last_step(column) for name, column in taken.items()}
            observation = steps["observation"]
            seen = spec.pixels.decode(observation) if spec.pixels else {"": observation}
            yield Episode(under("observation", seen) | columns, metadata=metadata)

    return Source(str(folder.path), "run", read, checkpoint.env_steps, "rows")
