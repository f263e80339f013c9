"""The robot's end of the relay, and its own copy of the steps that no checkpoint holds yet."""

import collections
import contextlib
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from acme_explore.errors import InputError, check_format_version
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.launchers.robot.relay import ROBOT, Exchange, Message
from acme_explore.runtime.storage.bundle import UNREADABLE, Bundle
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.transport import interface as tables
from acme_explore.runtime.transport.client import Command, NodeEvent
from acme_explore.utils.files import cache_folder, write_atomically

FORMAT_VERSION = 1  # Of the files of unsaved steps.

_PERIOD_SECONDS = 0.05
_REQUEST_BYTES = 8 * 2**20
_CLOSING_SECONDS = 10.0


class Uplink:
    """The robot's `Transport`, on which no call waits for the disk or the network.

    It holds a copy of the tables, which a thread of its own keeps up to date.

    Attributes:
      first_step: The number of the robot's first step in this launch, once the relay has answered.
      max_steps: The run's, as the relay gives it.
      generation: Changes whenever the learner starts again.
      status: How the run has ended, once it has.
      problem: Why the robot must stop after this episode, if the cause lies on this side.
      is_refused: Whether that problem is the user's input.
      is_working: False once the thread has given up, so that nothing more is sent.
    """

    def __init__(
        self, experiment: Experiment, exchange: Exchange, must_stop: Callable[[], bool]
    ) -> None:
        self.first_step: int | None = None
        self.max_steps, self.generation = 0, ""
        self.status: str | None = None
        self.problem: str | None = None
        self.is_refused, self.is_working = False, True
        self._folder, self._exchange = RunFolder(experiment.folder).robot, exchange
        self._patience, self._must_stop = experiment.config.run.node_timeout, must_stop
        self._new_chunks: collections.deque[Chunk] = collections.deque()
        self._outbox: collections.deque[tuple[str, Bundle]] = collections.deque()
        self._slots: dict[str, Bundle] = {}
        self._versions: dict[str, str] = {}
        self._unsaved: UnsavedSteps | None = None
        self._run_id, self._next_step, self._heard_at = "", 0, time.monotonic()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="uplink", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stores what is left, and tries once more to send it."""
        self._closed.set()
        self._thread.join(_CLOSING_SECONDS)

    def poll(self) -> None:
        pass

    def put(self, table: str, bundle: Bundle, on_wait: Callable[[], None]) -> None:
        self._slots[table] = bundle
        self._outbox.append((table, bundle))

    def latest(self, table: str) -> Bundle | None:
        if table == tables.CONTROL:
            return Bundle({"command": Command.SAVE}) if self._must_stop() else None
        return self._slots.get(table)

    def send(self, chunk: Chunk) -> None:
        """Queues a chunk for the disk, and then for the learner."""
        self._new_chunks.append(chunk)

    def _run(self) -> None:
        try:
            while not self._closed.wait(_PERIOD_SECONDS):
                self._take_turn()
            self._store_new_chunks()
            if self._unsaved and self._unsaved.lost:
                text = (
                    f"No disk could take {self._unsaved.lost:,} of the robot's steps. Unless the "
                    "learner has saved them, they are lost."
                )
                warning = {"kind": NodeEvent.WARNING, "node": ROBOT, "text": text}
                self._outbox.append((tables.REPORTS, Bundle(warning)))
            self._take_turn()
        except Exception as error:
            self.is_refused, self.is_working = isinstance(error, InputError), False
            self.problem = str(error) if self.is_refused else traceback.format_exc()
            self._closed.wait()
            self._store_new_chunks()

    def _take_turn(self) -> None:
        # Taken first, so that a report never overtakes the chunks that came before it.
        outgoing = [self._outbox[index] for index in range(len(self._outbox))]
        self._store_new_chunks()
        try:
            items = *self._unsent_chunks(), *outgoing
            reply = self._exchange(Message({"versions": self._versions}, items))
        except OSError as error:
            if time.monotonic() - self._heard_at > self._patience:
                self.problem = self.problem or (
                    f"The learner's host has not answered for {self._patience:.0f} s ({error}). "
                    "Check that the run is going there, and the firewall, or raise node_timeout."
                )
            return
        self._heard_at = time.monotonic()
        if "refusal" in reply.info:
            raise InputError(reply.info["refusal"])
        if reply.info:  # It is empty while the learner's host loads its data.
            for _ in outgoing:
                self._outbox.popleft()
            self._follow(reply)

    def _store_new_chunks(self) -> None:
        while self._unsaved and self._new_chunks:
            try:
                self._unsaved.add(self._new_chunks.popleft())
            except OSError as error:
                self.problem = f"Cannot write to {self._folder}: {error.strerror}. Make room there."

    def _unsent_chunks(self) -> list[tuple[str, Bundle]]:
        items, size = [], 0
        for step, chunk in self._unsaved.since(self._next_step) if self._unsaved else ():
            items.append((tables.INCOMING, Bundle({"step": step}, chunk.to_item())))
            if (size := size + chunk.observation.nbytes) > _REQUEST_BYTES:
                break
        return items

    def _follow(self, reply: Message) -> None:
        info = reply.info
        if not self._unsaved:
            # A folder for each run, so that no run gets the steps of another with the same name.
            self._run_id = info["run"]
            self._unsaved = UnsavedSteps(self._folder / f"{int(self._run_id, 16):032x}")
        elif info["run"] != self._run_id:
            raise InputError("The learner's host has started another run. Start this host again.")
        if info["generation"] != self.generation:
            self._unsaved.align(info["next_step"])
            for table in tables.EVALUATIONS, tables.EVALUATED:
                self._slots.pop(table, None)
            self.generation = info["generation"]  # Before the weights, which the loop reads first.
        self._slots.update(reply.items)
        self._unsaved.forget_before(info["saved_steps"])
        self._versions, self._next_step = info["versions"], info["next_step"]
        self.max_steps, self.status = info["max_steps"], info["status"]
        if self.first_step is None:
            self.first_step = self._unsaved.end


class UnsavedSteps:
    """Keeps chunks in memory and in a folder, by the number of each one's first step.

    What the folder's disk cannot take goes to the cache, which may be on another.

    Attributes:
      end: The number of the step after the newest chunk.
      lost: The number of steps that no disk has taken.
    """

    def __init__(self, folder: Path) -> None:
        """Reads what an earlier launch left in `folder`."""
        self._folder, self.end, self.lost = folder, 0, 0
        self._spare = cache_folder() / "robot" / folder.name
        self._chunks: dict[int, Chunk] = {}
        folder.mkdir(parents=True, exist_ok=True)
        paths = (path for each in (folder, self._spare) for path in each.glob("step_*.safetensors"))
        for path in sorted(paths, key=lambda path: path.name):
            try:
                info, item = Bundle.decode(path.read_bytes())
                version, first, chunk = info["format_version"], info["step"], Chunk.from_item(item)
            except UNREADABLE:  # `align` closes the gap.
                path.replace(path.with_suffix(".damaged"))
                continue
            check_format_version(version, FORMAT_VERSION, path)
            self._chunks[first], self.end = chunk, first + chunk.length

    def add(self, chunk: Chunk) -> None:
        """Appends a chunk. If the disk raises `OSError`, the chunk is still kept in memory."""
        first, self.end = self.end, self.end + chunk.length
        self._chunks[first] = chunk
        stored = Bundle({"format_version": FORMAT_VERSION, "step": first}, chunk.to_item())
        try:
            write_atomically(self._folder / _name(first), stored.encode())
        except OSError:
            try:
                self._spare.mkdir(parents=True, exist_ok=True)
                write_atomically(self._spare / _name(first), stored.encode())
            except OSError:
                self.lost += chunk.length
            raise

    def since(self, step: int) -> Iterator[tuple[int, Chunk]]:
        """Yields the unbroken run of chunks that starts at `step`, each with its first step."""
        while chunk := self._chunks.get(step):
            yield step, chunk
            step += chunk.length

    def align(self, step: int) -> None:
        """Numbers the chunks from `step` on without a gap, in case files were lost."""
        if step + sum(chunk.length for _, chunk in self.since(step)) != self.end:
            later = [chunk for first, chunk in self._chunks.items() if first >= step]
            self.forget_before(self.end)
            self.end = step
            for chunk in later:
                self.add(chunk)

    def forget_before(self, step: int) -> None:
        for first in [first for first, each in self._chunks.items() if first + each.length <= step]:
            del self._chunks[first]
            for folder in self._folder, self._spare:
                with contextlib.suppress(OSError):
                    (folder / _name(first)).unlink()


def _name(first: int) -> str:
    return f"step_{first:010d}.safetensors"
