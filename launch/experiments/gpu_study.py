"""Trains ExPLORe, `naive` and `oracle` at the paper's size, on one GPU and with no network.

Run again, it resumes its runs. Where there are none, it takes the next seeds that the file of
curves lacks. See docs/gpu.md. Like `gpu_check.py`, it starts before the package can be imported.
"""

import argparse
import itertools
import signal
import subprocess
import sys
import time
from pathlib import Path

import gpu_check

# For the ant and its data. OGBench's other requirements are for its other robots.
SIMULATOR = """
    glfw==2.11.1 google-crc32c==1.9.1 imageio==2.38.0 mujoco==3.2.7 ogbench==1.2.2
    protobuf==7.37.1 tqdm==4.70.2
"""
METHODS = "explore", "naive", "oracle"
FIRST_SEED = 11
PRESET = "antmaze-medium-play"
# As many generated transitions as D4RL has. Naming the task's own goal gives `oracle` their labels.
GENERATED = "prior=waypoints", "prior_steps=1000000", "goal=[6,6]"
NAME = "antmaze-medium-generated"
CURVES = Path(__file__).resolve().with_name("results") / "paper-antmaze.csv"
_POLL_SECONDS = 0.5
_CURVES_SECONDS = 30
_SAVE_SECONDS = 40
_STOPPED = 128 + signal.SIGTERM


def choose_seeds(runs: Path, curves: Path, count: int) -> list[int]:
    """Returns the seeds of the runs, or else the first `count` that have no curve yet."""
    from curves import read_curves

    if begun := {int(path.name.removeprefix("seed_")) for path in runs.glob("*/seed_*")}:
        return sorted(begun)
    taken = {key.seed for key in read_curves(curves)} if curves.exists() else set()
    unused = (seed for seed in itertools.count(FIRST_SEED) if seed not in taken)
    return list(itertools.islice(unused, count))


def save_curves(runs: Path, path: Path) -> None:
    """Adds the runs' evaluations so far to the file, which keeps the curves of other seeds."""
    from curves import curve_of, read_curves, write_curves

    from acme_explore.runtime.storage.run_folder import RunFolder

    curves = read_curves(path) if path.exists() else {}
    for config in runs.glob("*/seed_*/config.yaml"):
        key, points = curve_of(RunFolder(config.parent))
        if points:
            curves[key._replace(preset=NAME)] = points
    write_curves(path, curves)


def start(method: str, seeds: list[int], options: argparse.Namespace) -> subprocess.Popen:
    """Starts a method's seeds as one program. While it steps its ants, the others use the GPU."""
    settings = *GENERATED, f"method={method}", f"device={'cpu' if options.cpu else 'gpu'}"
    # Run from the folder of runs, so that Python does not take the package from a checkout.
    command = [sys.executable, "-m", "acme_explore", "train", PRESET, *settings, *options.settings]
    command += ["--launch", "single", "--seeds", ",".join(map(str, seeds))]
    command += ["--out", method, "--auto-resume"]
    with (options.runs / f"{method}.log").open("a") as log:
        return subprocess.Popen(
            command, cwd=options.runs, stdout=log, stderr=log, start_new_session=True
        )


def stop(programs: list[subprocess.Popen]) -> None:
    """Has the programs save and end, and kills those that do not."""
    deadline = time.monotonic() + _SAVE_SECONDS
    for program in programs:
        program.terminate()
    for program in programs:
        try:
            program.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            program.kill()
            program.wait()


def train(options: argparse.Namespace, deadline: float) -> dict[str, int]:
    """Trains until the deadline, a signal or a failure. Returns each method's exit code."""
    from acme_explore.runtime.system.interrupt import Interrupt

    seeds = choose_seeds(options.runs, options.curves, options.seeds)
    print(f"Training the seeds {', '.join(map(str, seeds))} in {options.runs}.", flush=True)
    programs, interrupt, saved_at = {}, Interrupt(), time.monotonic()
    with interrupt.catching():
        try:
            for method in METHODS:
                programs[method] = start(method, seeds, options)
            while time.monotonic() < deadline and not interrupt.signal_number:
                codes = [program.poll() for program in programs.values()]
                if any(codes) or None not in codes:
                    break
                if time.monotonic() - saved_at > _CURVES_SECONDS:  # A kill then loses little.
                    save_curves(options.runs, options.curves)
                    saved_at = time.monotonic()
                time.sleep(_POLL_SECONDS)
        finally:
            stop(list(programs.values()))
        save_curves(options.runs, options.curves)
    return {method: program.returncode for method, program in programs.items()}


def report(options: argparse.Namespace, codes: dict[str, int]) -> int:
    """Prints the curves' table, and how the runs ended. Returns 1 if a method failed."""
    from curves import read_curves, table

    print("\n".join(table(read_curves(options.curves))))
    # A signal ends a program at once until it has begun to train.
    failed = [name for name, code in codes.items() if code not in (0, _STOPPED, -signal.SIGTERM)]
    for method in failed:
        output = (options.runs / f"{method}.log").read_text(errors="replace")[-1000:]
        print(f"{method} FAILED with the code {codes[method]}:\n{output}", file=sys.stderr)
    if not failed:
        print("The runs have saved. Run again to go on." if any(codes.values()) else "Finished.")
    return int(bool(failed))


def main() -> int:
    began = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("settings", nargs="*", metavar="key=value", help="changes, for a rehearsal")
    add("--minutes", type=float, default=24, help="save and stop after so many; by default 24")
    add("--seeds", type=int, default=3, metavar="N", help="seeds of each method; by default 3")
    add("--runs", type=Path, default=Path("runs/gpu-study"), metavar="DIR", help="the runs' folder")
    add("--curves", type=Path, default=CURVES, metavar="FILE.csv", help="the file to add to")
    with gpu_check.started(parser, f"{gpu_check.REQUIREMENTS} {SIMULATOR}") as (options, _):
        from acme_explore.errors import InputError
        from acme_explore.runtime.system.checks import probe_devices

        if options.minutes <= 0 or options.seeds < 1:
            parser.error("--minutes and --seeds must be above 0.")
        if options.settings and options.curves.resolve() == CURVES:
            parser.error(f"{CURVES} is for the paper's settings. Name another file with --curves.")
        try:
            probe_devices("device", "cpu" if options.cpu else "gpu")  # Before the data is made.
            options.runs.mkdir(parents=True, exist_ok=True)
            save_curves(options.runs, options.curves)  # So that a bad path costs no training.
        except InputError as error:
            parser.error(f"{error}\nTo rehearse without a GPU, add --cpu.")
        except OSError as error:
            parser.error(f"Cannot write to --runs or --curves: {error}")
        except (KeyError, ValueError):
            parser.error(f"{options.curves} is not a file of curves. Name another.")
        return report(options, train(options, began + 60 * options.minutes))


if __name__ == "__main__":
    sys.exit(main())
