"""Reads the nodes' reports, records them, and decides when the run ends."""

import errno
import re
import traceback
from collections.abc import Iterable, Mapping
from typing import Any

from acme_explore.errors import RunFailed
from acme_explore.report.recorder import Recorder
from acme_explore.runtime.storage.restore import ResumePoint, Skipped
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.runtime.transport.client import Command, NodeEvent
from acme_explore.runtime.transport.interface import REVERB
from acme_explore.utils.files import append_log

_DISK_IS_FULL = errno.ENOSPC, errno.EDQUOT
_DISK_ERRORS = *_DISK_IS_FULL, errno.EROFS, errno.EACCES, errno.EIO, errno.ESTALE, errno.EFBIG
_NODE_NAME = re.compile(r"\w[\w.-]{0,200}")


def is_well_formed(report: Any) -> bool:
    """Returns whether a report is safe to handle.

    It may come from another host, and its `node` names a log file.
    """
    if not (isinstance(report, dict) and isinstance(report.get("node"), str)):
        return False
    return report.get("kind") in list(NodeEvent) and bool(_NODE_NAME.fullmatch(report["node"]))


def describe_disk_error(folder: RunFolder, error: BaseException) -> str | None:
    """Returns a message if the disk caused this error. A broken socket is an `OSError` too."""
    if not (isinstance(error, OSError) and error.errno in _DISK_ERRORS):
        return None
    fix = "Make room there" if error.errno in _DISK_IS_FULL else "Check that it can be written"
    return f"Cannot write to {folder.path}: {error.strerror}. {fix}, or move the folder."


class RunStatus:
    """The state of a run. The supervisor passes it the reports, and follows its `command`.

    Attributes:
      committed: The number of the learner's last checkpoint whose metrics are stored.
      device_kind: The learner's device as JAX names it, once the learner has started.
    """

    def __init__(self, folder: RunFolder, recorder: Recorder, interrupt: Interrupt) -> None:
        self.folder = folder
        self.interrupt = interrupt
        self.failure: RunFailed | None = None
        self.committed = 0
        self.device_kind: str | None = None
        self._recorder = recorder
        self._can_save = True
        self._seen: set[NodeEvent] = set()

    @property
    def started(self) -> bool:
        return NodeEvent.STARTED in self._seen

    @property
    def finished(self) -> bool:
        return NodeEvent.EVALUATED in self._seen

    @property
    def status(self) -> str:
        return "failed" if self.failure else "finished" if self.finished else "interrupted"

    def command(self) -> Command | None:
        """Returns the command that the nodes must follow, or None while the run goes on."""
        if not (self.finished or self.failure or self.interrupt.signal_number):
            return None
        if NodeEvent.SAVED in self._seen or self.finished or not (self.started and self._can_save):
            return Command.EXIT
        advice = "; Ctrl-C again stops without saving" if self.interrupt.was_signalled else ""
        self._recorder.display.show_activity(f"saving{advice}")
        return Command.SAVE

    def handle(self, report: Mapping[str, Any]) -> None:
        details = dict(report)
        kind, node = NodeEvent(details.pop("kind")), details.pop("node")
        self._seen.add(kind)
        if kind is NodeEvent.METRICS:
            self._recorder.add_row(details["row"])
        elif kind is NodeEvent.STARTED:
            self.device_kind = details.pop("device_kind")
            self.announce(f"The learner runs on {self.device_kind}.")
            self.log(node, f"Device: {self.device_kind}.")
            self._recorder.update_counters(details)
        elif kind in (NodeEvent.PROGRESS, NodeEvent.SAVED):
            self._recorder.update_counters(details)
        elif kind is NodeEvent.SAVING:
            self._recorder.commit()
            self.committed = details["number"]
        elif kind is NodeEvent.ACTIVITY:
            self._recorder.display.show_activity(**details)
        elif kind is NodeEvent.LOG:
            self.log(node, details["text"])
        elif kind is NodeEvent.WARNING:
            self.warn(node, details["text"])
        elif kind is NodeEvent.READY and node != REVERB:
            self.log(node, "Started.")
        elif kind is NodeEvent.OUTPUT:
            append_log(self.folder.log(node), details["text"], dated=False)
        elif kind is NodeEvent.REFUSED:
            self.announce(details["text"])

    def record_restart(self, node: str, details: str) -> None:
        self.log(node, details)
        self._recorder.add_restart(node)
        self.announce(f"Restarting {node}. {_gist(details)} The details are in logs/{node}.log.")

    def begin_again(self, lost: str, start: ResumePoint) -> None:
        """Rewinds the records to the checkpoint from which the run restarts after losing a node."""
        self._recorder.add_restart(lost)
        self._recorder.rewind(start.step)
        self._seen.clear()
        self.committed = 0
        self.set_aside(start.skipped)
        self.announce(
            f"Lost {lost}, so the run goes on from step {start.step:,}. The cause is in "
            f"logs/{lost}.log."
        )

    def set_aside(self, skipped: Iterable[Skipped]) -> None:
        """Renames unusable checkpoints, so that they are kept but never read again."""
        for path, problem in skipped:
            kept = path.replace(path.with_suffix(".damaged"))
            self.announce(f"{problem} That checkpoint is now {kept.name}.")

    def announce(self, text: str) -> None:
        self._recorder.display.say(text)
        self.log("launcher", text)

    def warn(self, node: str, text: str) -> None:
        self.announce(f"warning: {text}")
        if node != "launcher":
            self.log(node, text)

    def log(self, node: str, text: str) -> None:
        append_log(self.folder.log(node), text)

    def fail(self, node: str, details: str, *, can_save: bool = False) -> None:
        """Records a failure. The first is the cause; later ones usually follow from it.

        With `can_save` the learner and the labelers are unharmed, and save before the run ends.
        """
        self._can_save &= can_save
        self.failure = self.failure or RunFailed(node, details)
        self.log(node, details)

    def fail_launcher(self, error: Exception) -> None:
        trace = "".join(traceback.format_exception(error))
        advice = "`acme-explore doctor` checks the installation."
        self.fail("launcher", describe_disk_error(self.folder, error) or trace + advice)


def _gist(details: str) -> str:
    """Returns a traceback's exception, or else the first sentence of a failure's details."""
    lines = details.strip().splitlines() or [""]
    gist = lines[-1] if lines[0].startswith("Traceback") else lines[0].partition(". ")[0]
    return f"{gist[:200].rstrip('.')}."
