"""Reads the nodes' reports, records them, and decides when the run ends."""

import time
from collections.abc import Mapping
from typing import Any

from acme_explore.errors import RunFailed
from acme_explore.report.recorder import Recorder
from acme_explore.runtime.interrupt import Interrupt
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.transport.link import Order, Report


class Monitor:
    """Both launchers feed it reports and follow its `order`."""

    def __init__(self, folder: RunFolder, recorder: Recorder, interrupt: Interrupt) -> None:
        self.folder = folder
        self.interrupt = interrupt
        self.failure: RunFailed | None = None
        self._recorder = recorder
        self._seen: set[Report] = set()

    @property
    def started(self) -> bool:
        return Report.STARTED in self._seen

    @property
    def finished(self) -> bool:
        return Report.EVALUATED in self._seen

    def order(self) -> Order | None:
        if self.failure or self.finished:
            return Order.EXIT
        if not self.interrupt.signal_number:
            return None
        self._recorder.display.show_activity("saving; Ctrl-C again stops without saving")
        return Order.SAVE if self.started and Report.SAVED not in self._seen else Order.EXIT

    def handle(self, report: Mapping[str, Any]) -> None:
        details = dict(report)
        kind, node = Report(details.pop("kind")), details.pop("node")
        self._seen.add(kind)
        if kind is Report.METRICS:
            self._recorder.add_row(details["row"])
        elif kind in (Report.STARTED, Report.PROGRESS, Report.SAVED):
            self._recorder.update_counters(details)
        elif kind is Report.ACTIVITY:
            self._recorder.display.show_activity(**details)
        elif kind is Report.NOTE:
            self.log(node, details["text"])
        elif kind is Report.FAILED:
            self.fail(node, details["traceback"])

    def announce(self, text: str) -> None:
        self._recorder.display.say(text)
        self.log("launcher", text)

    def log(self, node: str, text: str) -> None:
        with self.folder.log(node).open("a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}\n")

    def fail(self, node: str, details: str) -> None:
        """Records a failure. The first is the cause; later ones usually follow from it."""
        self.failure = self.failure or RunFailed(node, details)
        self.log(node, details)
