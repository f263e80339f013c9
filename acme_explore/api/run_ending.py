"""The end of a launch: its summary, and a way out if the thread that trains never returns."""

import signal
from typing import Any

from acme_explore.api.report import read_verdicts
from acme_explore.report.recorder import Recorder
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.status import RunStatus
from acme_explore.runtime.storage.restore import saved_step
from acme_explore.runtime.system import exiting


class RunEnding:
    """Ends a launch once, from whichever thread gets there first."""

    def __init__(self, experiment: Experiment, run_status: RunStatus, recorder: Recorder) -> None:
        self._experiment, self._run_status, self._recorder = experiment, run_status, recorder
        self._summary: dict[str, Any] = {}
        self._is_abandoned = False

    def write_summary(self) -> dict[str, Any]:
        """Writes the summary and closes the records, on the first call. Returns the summary."""
        if self._summary:
            return self._summary
        status = self._run_status
        self._summary = self._recorder.summary(status.status, str(status.failure or "") or None)
        self._summary |= {
            "saved_step": saved_step(self._experiment),
            "device_kind": status.device_kind,
            "verdicts": read_verdicts(status.folder) if status.status == "finished" else [],
        }
        for write in lambda: status.folder.write_summary(self._summary), self._recorder.close:
            try:
                write()
            except OSError as error:
                status.fail_launcher(error)
        return self._summary

    def abandon(self) -> None:
        """Ends the run while its own thread is stuck in native code, and the process if it may.

        A user's program or notebook is ended only by a signal that would have killed it anyway.
        """
        status, step = self._run_status, self.write_summary()["saved_step"]
        status.interrupt.poll()
        may_exit = exiting.is_command() or status.interrupt.ends_process
        if not self._is_abandoned:
            self._is_abandoned = True
            saved = "has no checkpoint" if step is None else f"is saved at step {step:,}"
            then = "the process ends here" if may_exit else "only SIGTERM can end this process"
            if status.failure:
                status.announce(f"error: {status.failure}")
            status.announce(
                f"The run {saved}, and its status is {status.status}. The call that hangs "
                f"cannot be interrupted, so {then}."
            )
        if may_exit:
            self._recorder.display.__exit__()  # It gives the terminal its cursor back.
            exiting.exit_now(self._exit_code())

    def _exit_code(self) -> int:
        status = self._run_status
        if status.failure:
            return 1
        if status.finished and exiting.is_command():
            return 0
        return 128 + (status.interrupt.signal_number or signal.SIGINT)
