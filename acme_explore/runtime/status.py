"""Reads the nodes' reports, records them, and decides when the run ends."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from acme_explore.errors import RunFailed
from acme_explore.files import append_log
from acme_explore.report.recorder import Recorder
from acme_explore.runtime.storage.restore import ResumePoint
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.runtime.transport.client import Command, NodeEvent
from acme_explore.runtime.transport.interface import REVERB

_NODE_NAME = re.compile(r"\w[\w.-]{0,200}")


def is_well_formed(report: Any) -> bool:
    """Returns whether a report is safe to handle.

    Anyone who reaches the port can send a report, and its `node` names a log file.
    """
    if not (isinstance(report, dict) and isinstance(report.get("node"), str)):
        return False
    return report.get("kind") in list(NodeEvent) and bool(_NODE_NAME.fullmatch(report["node"]))


class RunStatus:
    """The state of a run. Each launcher passes it the nodes' reports, and follows its `command`."""

    def __init__(self, folder: RunFolder, recorder: Recorder, interrupt: Interrupt) -> None:
        self.folder = folder
        self.interrupt = interrupt
        self.failure: RunFailed | None = None
        self._recorder = recorder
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
        if self.failure or self.finished:
            return Command.EXIT
        if not self.interrupt.signal_number:
            return None
        self._recorder.display.show_activity("saving; Ctrl-C again stops without saving")
        return Command.SAVE if self.started and NodeEvent.SAVED not in self._seen else Command.EXIT

    def handle(self, report: Mapping[str, Any]) -> None:
        details = dict(report)
        kind, node = NodeEvent(details.pop("kind")), details.pop("node")
        self._seen.add(kind)
        if kind is NodeEvent.METRICS:
            self._recorder.add_row(details["row"])
        elif kind in (NodeEvent.STARTED, NodeEvent.PROGRESS, NodeEvent.SAVED):
            self._recorder.update_counters(details)
        elif kind is NodeEvent.ACTIVITY:
            self._recorder.display.show_activity(**details)
        elif kind is NodeEvent.LOG:
            self.log(node, details["text"])
        elif kind is NodeEvent.READY and node != REVERB:
            self.log(node, "Started.")
        elif kind is NodeEvent.OUTPUT:
            append_log(self.folder.log(node), details["text"], dated=False)
        elif kind is NodeEvent.REFUSED:
            self.announce(details["text"])

    def record_restart(self, node: str, details: str) -> None:
        self.log(node, details)
        self._recorder.add_restart(node)
        self.announce(f"Restarting {node}. The cause is in logs/{node}.log.")

    def begin_again(self, lost: str, start: ResumePoint) -> None:
        """Rewinds the records to the checkpoint from which the run restarts after losing a node."""
        self._recorder.add_restart(lost)
        self._recorder.rewind(start.step)
        self._seen.clear()
        self.set_aside(start.damaged)
        self.announce(
            f"Lost {lost}, so the run goes on from step {start.step:,}. The cause is in "
            f"logs/{lost}.log."
        )

    def set_aside(self, damaged: Iterable[Path]) -> None:
        """Renames damaged checkpoints, so that they are kept but never read again."""
        for path in damaged:
            kept = path.replace(path.with_suffix(".damaged"))
            self.announce(f"The checkpoint {path.name} is damaged. It is now {kept.name}.")

    def announce(self, text: str) -> None:
        self._recorder.display.say(text)
        self.log("launcher", text)

    def log(self, node: str, text: str) -> None:
        append_log(self.folder.log(node), text)

    def fail(self, node: str, details: str) -> None:
        """Records a failure. The first is the cause; later ones usually follow from it."""
        self.failure = self.failure or RunFailed(node, details)
        self.log(node, details)
