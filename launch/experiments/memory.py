"""Measures a run's memory each time that the run has filled its replay buffer anew."""

import json
import sys
import tempfile
import time

import psutil
from footprint import total_pss

from acme_explore.report.metrics import read_rows
from acme_explore.runtime.storage.run_folder import RunFolder

_CAPACITY, _FILLS = 10_000, 6
_SETTINGS = f"replay_capacity={_CAPACITY}", f"max_steps={_CAPACITY * (_FILLS + 1)}", "utd_ratio=1"


def main() -> None:
    megabytes: list[int] = []
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "acme_explore", "train", "pendulum", *_SETTINGS]
        with psutil.Popen([*command, "--out", out], stdout=sys.stderr) as launcher:
            while launcher.poll() is None and len(megabytes) < _FILLS:
                time.sleep(0.5)
                steps = max((r["env_steps"] for r in read_rows(RunFolder(out).metrics)), default=0)
                if steps >= _CAPACITY * (len(megabytes) + 1):
                    megabytes.append(round(total_pss(launcher) / 1e6))
    print(json.dumps({"pss_mb_after_each_fill": megabytes}))


if __name__ == "__main__":
    main()
