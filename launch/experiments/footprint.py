"""Measures the demo's start-up, duration and memory. Run this on an idle machine.

Further arguments are settings for the run, such as max_steps=5000.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time

import psutil

from acme_explore.runtime.storage.run_folder import RunFolder

_COMMAND = [sys.executable, "-m", "acme_explore"]
_SAMPLE_SECONDS = 3


def total_pss(launcher: psutil.Process) -> int:
    """Returns the proportional set size of a process and its descendants, in bytes."""
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [launcher, *launcher.children(recursive=True)]:
            total += process.memory_full_info().pss
    return total


def main() -> int:
    began = time.monotonic()
    subprocess.run([*_COMMAND, "--help"], check=True, capture_output=True)
    help_seconds = time.monotonic() - began

    with tempfile.TemporaryDirectory() as out:
        began, peak = time.monotonic(), 0
        command = [*_COMMAND, "train", "pointmaze-large", *sys.argv[1:], "--out", out]
        launcher = psutil.Popen(command, stdout=sys.stderr)
        while launcher.poll() is None:
            peak = max(peak, total_pss(launcher))
            with contextlib.suppress(psutil.TimeoutExpired):
                launcher.wait(_SAMPLE_SECONDS)
        figures = {
            "help_seconds": round(help_seconds, 2),
            "startup_seconds": RunFolder(out).read_summary().get("startup_seconds"),
            "total_seconds": round(time.monotonic() - began),
            "peak_pss_gb": round(peak / 1e9, 2),
        }
    print(json.dumps(figures))
    return launcher.returncode


if __name__ == "__main__":
    sys.exit(main())
