"""The import rules, the wheel and the lock."""

import ast
import importlib.metadata
import shutil
import zipfile

import pytest
from helpers import ROOT, run_python
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import acme_explore

PACKAGE = ROOT / "acme_explore"
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path.name != "__main__.py"
}
# A folder imports only from those before it.
LAYERS = ["config", "envs", "networks", "replay", "agents"]
LAYERS += ["data", "report", "runtime", "api", "benchmarks", "cli"]
ALGORITHMS = ["explore"], ["sac"], ["goals"], ["sunrise"], ["imitation"], ["skills"]
ALGORITHMS += ["supe"], ["auto"]
UNLOCKED = "cuda", "tpu"  # These extras are gigabytes, and no test uses them.
ONLY_IN = {
    "acme": ("runtime/acme_compat.py", "benchmarks/"),
    "reverb": ("runtime/distributed/", "benchmarks/"),
    "launchpad": ("runtime/distributed/",),
    "tensorflow_datasets": ("data/rlds/",),
    "tensorflow": ("runtime/distributed/", "data/rlds/"),
    "pickle": ("data/formats/safe_pickle.py",),
}


def imports(path, *, in_functions=True):
    module = ast.parse(path.read_text())
    for node in ast.walk(module) if in_functions else module.body:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_one_way():
    for path in MODULES.values():
        name = path.relative_to(PACKAGE).as_posix()
        folder = name.partition("/")[0]
        for library, *inner in imports(path):
            assert name.startswith(ONLY_IN.get(library, "")), (path, library)
            assert (library, inner[:1]) != ("acme", ["jax"]), path
            if library == "acme_explore" and folder in LAYERS and inner and inner[0] in LAYERS:
                assert LAYERS.index(inner[0]) <= LAYERS.index(folder), (path, inner)
                assert folder != "runtime" or inner[1:2] not in ALGORITHMS, path


def test_the_distributed_runtime_is_imported_only_when_it_is_used():
    for module, path in MODULES.items():
        if not module.startswith(("acme_explore.runtime.distributed", "acme_explore.benchmarks")):
            is_runtime = module.startswith("acme_explore.runtime")
            for parts in imports(path, in_functions=is_runtime):
                assert parts[:3] != ["acme_explore", "runtime", "distributed"], path


def test_settings_are_checked_without_jax():
    code = "import sys; sys.modules['jax'] = None; import acme_explore.runtime.configure"
    result = run_python("-c", code)
    assert result.returncode == 0, result.stderr


def test_every_module_imports():
    result = run_python("-c", f"import {', '.join(MODULES)}")
    assert result.returncode == 0, result.stderr


def test_the_compiled_update_needs_only_jax_haiku_optax_and_numpy():
    absent = ["tensorflow", "reverb", "acme", "dm_env", "gymnasium", "gym", "pydantic", "tree"]
    modules = ["trainer", "explore.builder"]
    modules += ["goals.builder", "sunrise.builder", "imitation.builder", "skills.builder"]
    modules += ["supe.builder", "auto.builder"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
    code += "".join(f"import acme_explore.agents.{module}\n" for module in modules)
    result = run_python("-c", code)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", acme_explore.__all__)
def test_the_public_api_is_documented(name):
    assert getattr(acme_explore, name).__doc__
    assert f"`{name}" in (ROOT / "docs/python.md").read_text()


def test_the_wheel_holds_every_module_and_preset(tmp_path):
    for name in "acme_explore", "configs":
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in "setup.py", "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    assert run_python("-c", build, cwd=tmp_path).returncode == 0
    (wheel,) = tmp_path.glob("dist/*.whl")
    expected = {str(path.relative_to(ROOT)) for path in MODULES.values()}
    expected |= {f"acme_explore/configs/{name}.yaml" for name in acme_explore.presets()}
    expected |= {f"acme_explore/configs/studies/{name}.yaml" for name in acme_explore.studies()}
    expected.add("acme_explore/report/page/report.html")
    expected |= {f"acme_explore/data/controllers/{name}.npz" for name in ("ant", "door")}
    assert expected <= set(zipfile.ZipFile(wheel).namelist())


def test_the_lock_meets_setup_py():
    locked = dict(line.split("==") for line in (ROOT / "requirements.lock").read_text().split())
    for requirement in map(Requirement, importlib.metadata.requires("acme-explore")):
        if requirement.marker and any(requirement.marker.evaluate({"extra": e}) for e in UNLOCKED):
            continue
        assert locked[canonicalize_name(requirement.name)] in requirement.specifier
