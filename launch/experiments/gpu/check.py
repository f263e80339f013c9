"""Runs the parts of the GPU check, and gives the verdict."""

import contextlib
import functools
import importlib.util
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from acme_explore.errors import InputError, suggest
from gpu import work
from gpu.families import FAMILIES, TOLERANCE, largest_difference
from gpu.worker import Worker, WorkFailed

PARTS = (*FAMILIES, "learning", "speed", "seeds")
SECONDS = 560  # With starting and cleaning up, that is under ten minutes.
LEARNED_RETURN = -400  # Random actions get about -1,200, and the best policy about -150.
# Unoptimised code compiles sooner, and rounds otherwise than a rehearsal's other side.
_REFERENCE_FLAGS = "--xla_backend_optimization_level=0"
_SPEED = "{steps_per_second:.1f} steps/s at the paper's size, {share_of_matmul:.1%} of a matmul's"
_SEEDS = "{steps_per_second:.1f} steps/s in eight seeds at once, {times_one_seed:.2f} times one's"

Result = dict[str, Any]  # `passed`, a line of `text`, and the part's figures.


def main(folder: Path, only: Sequence[str] | None, rehearse: bool, out: Path | None) -> int:
    """Prints each part's result. Returns 0 if all passed, 1 if not, and 2 if it was refused."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that the workers are ended.
    try:
        report = run_check(folder, only, rehearse, out)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    print(verdict(report))
    return 0 if report["passed"] else 1


def run_check(
    folder: Path, only: Sequence[str] | None, rehearse: bool, out: Path | None
) -> dict[str, Any]:
    names, began = _chosen_parts(only), time.monotonic()
    if not importlib.util.find_spec("jax"):
        raise InputError("This Python has no JAX. Install JAX for the GPU, or use another Python.")
    if out and (out.exists() or not os.access(out.parent, os.W_OK)):
        raise InputError(f"{out} exists, or cannot be written. Choose another --out.")
    variables = {"JAX_PLATFORMS": "cpu"} if rehearse else {}
    with contextlib.closing(Worker(folder / "device", variables, began + SECONDS)) as device:
        report: dict[str, Any] = {"format_version": 1, **_open(device, rehearse), "parts": {}}
        print("{device}, JAX {jax}, Python {python}".format(**report), flush=True)
        for name, result in _results(names, device, folder, rehearse, began + SECONDS):
            report["parts"][name] = result
            outcome = "ok" if result["passed"] else "FAILED"
            print(f"{name:12}{outcome:7}{result['text']}", flush=True)
    report["passed"] = all(result["passed"] for result in report["parts"].values())
    report["seconds"] = round(time.monotonic() - began)
    if out:
        out.write_text(json.dumps(report, indent=2) + "\n")
    return report


def verdict(report: dict[str, Any]) -> str:
    parts, took = report["parts"], f"in {report['seconds']} s"
    if failed := [name for name, result in parts.items() if not result["passed"]]:
        return f"FAILED {took}: {', '.join(failed)}."
    which = "Every part" if len(parts) == len(PARTS) else f"{len(parts)} of {len(PARTS)} parts"
    if report["platform"] == "cpu":
        return f"{which} passed {took}, in a rehearsal on the CPU. No GPU was checked."
    return f"{which} passed {took}, on {report['device']}."


def compared(reference: Callable[[], Any], other: Callable[[], Any]) -> Result:
    difference, part = largest_difference(reference(), other())
    return {
        "passed": difference <= TOLERANCE,
        "text": f"differs from the CPU by {difference:.1e} (at most {TOLERANCE:.0e}), in {part}",
        "difference": min(difference, sys.float_info.max),  # JSON has no infinity.
    }


def learned(run: Callable[[], dict[str, Any]]) -> Result:
    figures = run()
    text = "{env_steps:,} steps reach a return of {final_return:.0f}".format(**figures)
    passed = figures["final_return"] >= LEARNED_RETURN
    return {"passed": passed, "text": f"{text} (at least {LEARNED_RETURN})", **figures}


def measured(text: str, run: Callable[[], dict[str, float]]) -> Result:
    figures = run()
    return {"passed": True, "text": text.format(**figures), **figures}


def _chosen_parts(only: Sequence[str] | None) -> list[str]:
    for name in only or ():
        if name not in PARTS:
            listing = f"The parts are {', '.join(PARTS)}."
            raise InputError(f"Unknown part '{name}'. {suggest(name, PARTS, listing)}")
    return [name for name in PARTS if name in (only or PARTS)]


def _open(device: Worker, rehearse: bool) -> dict[str, str]:
    try:
        found = device.start(work.describe_device)()
    except WorkFailed as error:
        raise InputError(f"JAX does not start here. Mend its installation.\n{error}") from error
    if found["platform"] == "cpu" and not rehearse:
        raise InputError(
            "JAX finds no GPU. Check nvidia-smi, JAX's CUDA plugin and JAX_PLATFORMS. To rehearse "
            f"without a GPU, add --cpu.\n{device.last_output()}".rstrip()
        )
    return found


def _results(
    names: Sequence[str], device: Worker, folder: Path, rehearse: bool, deadline: float
) -> Iterator[tuple[str, Result]]:
    """Yields each part's result. Speed comes last, when nothing else is running."""
    flags = f"{os.environ.get('XLA_FLAGS', '')} {_REFERENCE_FLAGS}".strip()
    variables = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": flags}
    with contextlib.closing(Worker(folder / "reference", variables, deadline)) as cpu:
        waiting = {
            name: functools.partial(
                compared,
                cpu.start(work.updated_states, name, cpu.folder, False),
                device.start(work.updated_states, name, device.folder, rehearse),
            )
            for name in names
            if name in FAMILIES
        }
        for name, judge in waiting.items():
            yield name, _or_failure(judge)
    if "learning" in names:
        run = device.start(work.learned_return, device.folder, rehearse)
        yield "learning", _or_failure(functools.partial(learned, run))
    if "speed" in names:
        speed = device.start(work.paper_speed)
        yield "speed", _or_failure(functools.partial(measured, f"{_SPEED} FLOP/s", speed))
    if "seeds" in names:
        speed = device.start(work.seeds_speed, rehearse)
        yield "seeds", _or_failure(functools.partial(measured, _SEEDS, speed))


def _or_failure(judge: Callable[[], Result]) -> Result:
    try:
        return judge()
    except WorkFailed as error:
        return {"passed": False, "text": str(error)}
