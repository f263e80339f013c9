"""Checks this checkout on a GPU, with only JAX installed and no network. See docs/gpu.md.

This file runs before the package's requirements can be imported, so it needs only Python.
"""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
WHEELS = CHECKOUT / ".wheels"
# All that the check imports beyond JAX and JAX's own requirements. pip cannot work this list out,
# since it would add JAX, and would read the markers for the machine that downloads.
REQUIREMENTS = """
    absl-py==2.5.1 annotated-types==0.8.0 chex==0.1.92 cloudpickle==3.1.3 dm-env==2.0
    dm-haiku==0.0.17 farama-notifications==0.0.6 filelock==4.7.0 gymnasium==1.4.0 jmp==0.0.4
    loky==3.7.0 markdown-it-py==4.4.0 mdurl==0.1.2 optax==0.2.9 packaging==26.4 pillow==13.0.0
    psutil==7.2.2 pydantic-core==2.50.5 pydantic==2.14.4 pygments==2.21.1 pyyaml==6.0.5 rich==15.0.0
    ruamel-yaml==0.19.1 safetensors==0.8.0 tabulate==0.10.0 toolz==1.2.0 typing-extensions==4.16.0
    typing-inspection==0.4.5 wrapt==2.5.2
"""
_GLIBC_VERSIONS = range(17, 29)  # pip takes only the platforms that are named.


def download(requirements: str, python: str, machine: str) -> int:
    """Replaces the folder's wheels with those for Linux with this Python, and this processor."""
    platforms = [f"manylinux_2_{minor}" for minor in _GLIBC_VERSIONS] + ["manylinux2014"]
    with tempfile.TemporaryDirectory(prefix=".wheels-", dir=CHECKOUT) as fresh:
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", fresh]
        command += ["--only-binary=:all:", "--implementation=cp", f"--python-version={python}"]
        command += [f"--platform={platform}_{machine}" for platform in platforms]
        if subprocess.run([*command, *requirements.split()]).returncode:
            print(
                "No wheel was changed. --download needs pip and a package index.", file=sys.stderr
            )
            return 1
        WHEELS.mkdir(exist_ok=True)
        for old in WHEELS.glob("*.whl"):
            old.unlink()
        wheels = [new.rename(WHEELS / new.name) for new in Path(fresh).glob("*.whl")]
    size = sum(wheel.stat().st_size for wheel in wheels)
    print(f"Wrote {len(wheels)} wheels, {size / 2**20:.0f} MiB, to {WHEELS}.")
    return 0


def install(folder: Path, wheels: Iterable[Path]) -> None:
    """Puts the checkout's package and the wheels first on the path, for child processes too."""
    package = folder / "acme_explore"
    shutil.copytree(CHECKOUT / "acme_explore", package)
    shutil.copytree(CHECKOUT / "configs", package / "configs")  # As setup.py places them.
    for wheel in wheels:
        shutil.unpack_archive(wheel, folder, "zip")
    sys.path.insert(0, str(folder))
    paths = str(folder), os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


def wheels_refusal(requirements: str) -> str | None:
    """Returns why the folder's wheels cannot serve this Python, if they cannot."""
    major, minor = sys.version_info[:2]
    command = f"python {sys.argv[0]} --download --python {major}.{minor}"
    # A wheel's name is its package, version, Python, ABI and platform.
    tags = [wheel.stem.split("-") for wheel in WHEELS.glob("*.whl")]
    fitting = {
        f"{name.lower().replace('_', '-')}=={version}"
        for name, version, *_, abi, _ in tags
        if abi in ("none", "abi3", f"cp{major}{minor}")
    }
    if missing := sorted(set(requirements.split()) - fitting):
        return (
            f"{WHEELS} lacks {len(missing)} wheels for this Python, such as {missing[0]}. Run "
            f"`{command}` where there is a network. If acme-explore's requirements are installed, "
            "add --installed instead."
        )
    return None


@contextlib.contextmanager
def started(
    parser: argparse.ArgumentParser, requirements: str
) -> Iterator[tuple[argparse.Namespace, Path]]:
    """Yields a script's options and a scratch folder, once the package can be imported.

    It adds the options for wheels to `parser`. With --download it exits, and yields nothing.
    """
    add = parser.add_argument
    add("--cpu", action="store_true", help="rehearse, with the CPU in the place of the GPU")
    add("--installed", action="store_true", help="use the installed packages, and no wheels")
    add("--download", action="store_true", help=f"fill {WHEELS.name}/, and do nothing else")
    add("--python", default="3.12", metavar="VERSION", help="for --download; by default 3.12")
    add("--machine", default="x86_64", choices=["x86_64", "aarch64"], help="for --download")
    options = parser.parse_intermixed_args()
    if options.download:
        sys.exit(download(requirements, options.python, options.machine))
    if not options.installed and (refusal := wheels_refusal(requirements)):
        parser.error(refusal)
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as folder:
        install(Path(folder, "packages"), () if options.installed else WHEELS.glob("*.whl"))
        yield options, Path(folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--only", nargs="+", metavar="NAME", help="some families, `learning`, `speed` or `seeds`")
    add("--out", type=Path, metavar="FILE.json", help="also write the results to this file")
    with started(parser, REQUIREMENTS) as (options, folder):
        from gpu import check

        return check.main(folder, options.only, options.cpu, options.out)


if __name__ == "__main__":
    sys.exit(main())
