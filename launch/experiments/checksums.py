"""Shows whether a change of code has changed any result, down to the last bit.

It makes the very short runs of checksums.yaml, and takes the SHA-256 of every array that they save
and of their chunk logs. Run it on the same machine before and after the change:

    python launch/experiments/checksums.py --out before.json
    python launch/experiments/checksums.py --out after.json --compare before.json

It calls only the public API, so another checkout's Python can run it to measure that checkout.
"""

import argparse
import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors.numpy
from ruamel.yaml import YAML

import acme_explore

Sums = dict[str, str]  # By file, and by array within a file.

CASES = Path(__file__).with_suffix(".yaml")
_TOYS = Path(acme_explore.__file__).parents[1] / "tests/support"
_SHOWN_DIFFERENCES = 4
# One thread, and little optimisation, since nearly all of the time goes to compiling.
_XLA_FLAGS = "--xla_cpu_multi_thread_eigen=false --xla_backend_optimization_level=0"


def read_cases(path: Path = CASES) -> dict[str, dict[str, Any]]:
    """Returns each case's settings. A case is named after its method, unless it states one."""
    file = YAML(typ="safe", pure=True).load(path)
    return {name: {"method": name} | settings for name, settings in file["cases"].items()}


def sums_of_run(run: Path) -> Sums:
    sums = {"experience.chunks": _sha256((run / "experience.chunks").read_bytes())}
    for path in sorted(run.rglob("*.safetensors")):
        for name, array in sorted(safetensors.numpy.load_file(path).items()):
            layout = f"{array.dtype}{array.shape}".encode()
            sums[f"{path.relative_to(run)}:{name}"] = _sha256(layout + array.tobytes())
    return sums


def train(settings: Mapping[str, Any], folder: Path) -> Sums:
    folder.mkdir()
    (config := folder / "case.yaml").write_text(json.dumps(settings))
    acme_explore.train(config, out=folder / "run", launch="single")
    return sums_of_run(folder / "run")


def differences(earlier: Sums, now: Sums) -> Iterator[str]:
    for name in sorted({*earlier, *now}):
        if name not in now:
            yield f"{name} is gone"
        elif name not in earlier:
            yield f"{name} is new"
        elif earlier[name] != now[name]:
            yield f"{name} differs"


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="CASE", help="by default all")
    parser.add_argument("--cases", type=Path, default=CASES, help="another file of cases")
    parser.add_argument("--out", type=Path, help="the JSON file for the sums")
    parser.add_argument("--compare", type=Path, help="an earlier --out; exits 1 if a sum differs")
    return parser.parse_args()


def main() -> int:
    arguments = _arguments()
    cases = read_cases(arguments.cases)
    if unknown := set(arguments.names) - set(cases):
        sys.exit(f"Unknown cases: {', '.join(sorted(unknown))}. They are {', '.join(cases)}.")
    earlier = json.loads(arguments.compare.read_text()) if arguments.compare else None
    sys.path.append(str(_TOYS))
    os.environ["XLA_FLAGS"] = _XLA_FLAGS
    sums: dict[str, Sums] = {}
    lines, failures = [], 0
    with tempfile.TemporaryDirectory() as scratch:
        # A cache would hand over the data and the pre-trained models that other code had made.
        os.environ["ACME_EXPLORE_CACHE"] = f"{scratch}/cache"
        for name in arguments.names or cases:
            try:
                sums[name] = train(cases[name], Path(scratch, name))
            except (acme_explore.InputError, acme_explore.RunFailed) as error:
                lines.append(f"{name:28} FAILED: {error}")
                failures += 1
                continue
            line = f"{name:28} {_sha256(json.dumps(sums[name]).encode())[:16]}"
            if earlier is None:
                lines.append(line)
            elif name not in earlier:
                lines.append(f"{line} new, so not compared")
            elif found := list(differences(earlier[name], sums[name])):
                lines.append(f"{line} DIFFERS in {len(found)} of {len(sums[name])} sums")
                lines += [f"    {each}" for each in found[:_SHOWN_DIFFERENCES]]
                failures += 1
            else:
                lines.append(f"{line} equal in all {len(sums[name])} sums")
    if arguments.out:
        arguments.out.write_text(json.dumps(sums, indent=1))
    print("\n".join(lines))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
