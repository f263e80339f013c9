"""Notices when a node hangs under `--launch single`, where no supervisor is outside it."""

import contextlib
import threading
from collections.abc import Iterator

from acme_explore.config.settings import RunSettings
from acme_explore.runtime.nodes.specs import NodeSpec
from acme_explore.runtime.status import SAVE_SECONDS, RunStatus
from acme_explore.utils.deadlines import TICK_SECONDS, Hung, Where

_SIGNAL_SECONDS = 5.0  # After a signal, how long one call of an environment may still take.


class StallWatch:
    """Knows which node is running, and decides when to give it up.

    Only actors and the evaluator, which run environments, are timed while the run goes on. The
    other nodes may compile for as long as they need, and so may a user's logger.

    Attributes:
      can_save: Whether the node that was given up has left the learner's state whole.
    """

    def __init__(self, run: RunSettings, run_status: RunStatus) -> None:
        self.can_save = False
        self._run, self._run_status = run, run_status
        self._lock = threading.Lock()
        self._node: NodeSpec | None = None
        self._silence = 0.0
        self._warned: set[str] = set()
        self._given_up = False
        self._successor: int | None = None  # The only thread that may run nodes from then on.

    @contextlib.contextmanager
    def running(self, node: NodeSpec | None) -> Iterator[None]:
        """Marks the block as a node's work, or with None as the launcher's own."""
        outer = self._switch_to(node)
        try:
            yield
        finally:
            self._switch_to(outer)

    def take_over(self) -> None:
        """Lets this thread run the nodes in place of the one that was given up."""
        self._successor = threading.get_ident()

    def is_hung(self, where: Where) -> bool:
        """Counts one tick of silence, and tells the user about a long one. See `call_watched`."""
        self._run_status.interrupt.poll()
        with self._lock:
            self._silence += TICK_SECONDS
            name = self._node.name if self._node else "launcher"
            self.can_save = bool(self._node and self._node.role.is_replaceable)
            if self._run_status.interrupt.signal_number:
                self._given_up = self._blocks_stopping(name, where)
            elif self.can_save:
                self._given_up = self._has_stalled(name, where)
            return self._given_up

    def _blocks_stopping(self, name: str, where: Where) -> bool:
        waited = min(self._silence, self._run_status.interrupt.seconds_ago)
        if self._silence > _SIGNAL_SECONDS if self.can_save else waited > SAVE_SECONDS:
            self._run_status.warn(name, f"The run stops without {name}, which is here:\n{where()}")
            return True
        return False

    def _has_stalled(self, name: str, where: Where) -> bool:
        stall, patience = self._run.stall_timeout, self._run.node_timeout
        if self._silence > stall + patience:
            details = (
                f"It has been silent for {stall + patience:.0f} s, so it counts as hung. If it is "
                f"only slow, raise stall_timeout. It was here:\n{where()}"
            )
            self._run_status.fail(name, details, can_save=True)
            return True
        if self._silence > stall and name not in self._warned:
            self._warned.add(name)
            self._run_status.warn(
                name,
                f"{name} has been silent for {stall:.0f} s, and may have hung. Ctrl-C saves and "
                f"stops, as the run does by itself in {patience:.0f} s. If it is only slow, raise "
                f"stall_timeout. It is here:\n{where()}",
            )
        return False

    def _switch_to(self, node: NodeSpec | None) -> NodeSpec | None:
        with self._lock:
            # A call that returns after all must not touch the nodes, which may be saving.
            if self._given_up and threading.get_ident() != self._successor:
                raise Hung
            outer, self._node, self._silence = self._node, node, 0.0
            return outer
