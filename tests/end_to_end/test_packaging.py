"""The import rules, the wheel and the lock."""

import ast
import importlib.metadata
import re
import shutil
import zipfile

import pytest
from helpers import CORRIDOR, ROOT, SUPPORT, run_python
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import acme_explore
from acme_explore.cli.main import main
from acme_explore.utils.installation import EXTRAS, HAS_LAUNCHPAD

PACKAGE = ROOT / "acme_explore"
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path.name != "__main__.py"
}
# A folder or a top-level module imports only from those before it. The two files of config that
# declare keys are a layer of their own below the methods. The rest of config looks methods up.
LAYERS = ["errors", "utils", "settings", "specs", "networks", "replay", "base_policy"]
LAYERS += ["exported_policy", "onnx_export", "envs", "agents", "config", "parts", "data", "report"]
LAYERS += ["runtime", "api", "benchmarks", "cli", "__init__"]
ALGORITHMS = ["explore"], ["sac"], ["goals"], ["sunrise"], ["imitation"], ["skills"]
ALGORITHMS += ["supe"], ["supe_counts"], ["scout"], ["planner"]
LOCKED_EXTRAS = "dev", "docs", "vertex", "wandb", *EXTRAS  # `cuda` and `tpu` are gigabytes.
WITH_LAUNCHPAD = {"python_version": "3.10", "sys_platform": "linux", "platform_machine": "x86_64"}
NOT_IN_CORE = ".launchpad", ".rlds.builders", ".rlds.offline", ".benchmarks."
NOT_IN_CORE += ".mujoco_mazes", ".tasks.manipulation"
LAUNCHPAD = "runtime/launchers/launchpad/"
ONLY_IN = {
    "acme": ("runtime/acme_compat.py", "benchmarks/"),
    "reverb": (LAUNCHPAD, "benchmarks/"),
    "launchpad": (LAUNCHPAD,),
    "tensorflow_datasets": ("data/rlds/",),
    "tensorflow": (LAUNCHPAD,),
    "onnx": ("onnx_export/", "runtime/storage/stored_base.py"),
    "onnxruntime": ("networks/image_features.py",),
    "fcntl": ("envs/driver.py", "runtime/system/exec_child.py", "runtime/network/tunnel.py"),
    "tree": (),
    "pickle": ("data/formats/safe_pickle.py",),
}


def imports(path, *, in_functions=True):
    module = ast.parse(path.read_text())
    for node in ast.walk(module) if in_functions else module.body:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def layer(parts):
    is_declaration = parts[:2] in (["config", "settings"], ["config", "declarations"])
    return "settings" if is_declaration else parts[0]


def test_imports_point_one_way():
    for path in MODULES.values():
        name = path.relative_to(PACKAGE).as_posix()
        folder = layer(name.removesuffix(".py").split("/"))
        for library, *inner in imports(path):
            assert name.startswith(ONLY_IN.get(library, "")), (path, library)
            assert (library, inner[:1]) != ("acme", ["jax"]), path
            if library == "acme_explore" and inner and inner[0] not in acme_explore.__all__:
                assert LAYERS.index(layer(inner)) <= LAYERS.index(folder), (path, inner)
                assert folder != "runtime" or inner[1:2] not in ALGORITHMS, path


def test_the_launchpad_runtime_is_imported_only_when_it_is_used():
    for module, path in MODULES.items():
        if not path.relative_to(PACKAGE).as_posix().startswith((LAUNCHPAD, "benchmarks/")):
            is_runtime = module.startswith("acme_explore.runtime")
            for parts in imports(path, in_functions=is_runtime):
                assert parts[1:4] != ["runtime", "launchers", "launchpad"], path


def test_settings_are_checked_without_jax():
    code = "import sys; sys.modules['jax'] = None; import acme_explore.runtime.configure"
    result = run_python("-c", code)
    assert result.returncode == 0, result.stderr


def test_every_module_imports():
    modules = [m for m in MODULES if HAS_LAUNCHPAD or not any(part in m for part in NOT_IN_CORE)]
    result = run_python("-c", f"import {', '.join(modules)}")
    assert result.returncode == 0, result.stderr


def test_no_module_imports_a_rare_extra_before_it_is_used():
    rare = {module for extra in ("zarr", "onnx", "tensorboard", "mep") for module in EXTRAS[extra]}
    for path in MODULES.values():
        for library, *inner in imports(path, in_functions=False):
            needs_extra = library in rare or inner[:1] == ["onnx_export"]
            assert not needs_extra or path.parent.name == "onnx_export", path


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ("zarr", ["data", "inspect", "store.zarr"]),
        ("onnx", ["export", ROOT / "tests/released/run", "--out", "out.onnx"]),
        ("tensorboard", ["train", CORRIDOR, "tensorboard=true", "--out", "out"]),
        ("mep", ["train", SUPPORT / "reach.yaml", "prioritized_mode=mep", "--out", "out"]),
    ],
)
def test_a_rare_option_names_its_missing_extra(tmp_path, monkeypatch, capfd, extra, words):
    monkeypatch.setitem(EXTRAS, extra, ("not_installed",))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "store.zarr/meta/episode_ends").mkdir(parents=True)
    (tmp_path / "store.zarr/meta/episode_ends/.zarray").write_text("{}")
    assert main(list(map(str, words))) == 2
    assert f'pip install ".[{extra}]"' in capfd.readouterr().err
    assert not list(tmp_path.glob("out*"))


def test_the_compiled_update_needs_only_jax_haiku_optax_and_numpy():
    absent = ["tensorflow", "reverb", "acme", "dm_env", "gymnasium", "gym", "pydantic", "tree"]
    modules = ["core.trainer", "explore.builder"]
    modules += ["goals.builder", "sunrise.builder", "imitation.builder", "skills.builder"]
    modules += ["supe.builder", "supe_counts.builder", "scout.builder", "planner.builder"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
    code += "".join(f"import acme_explore.agents.{module}\n" for module in modules)
    result = run_python("-c", code)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", acme_explore.__all__)
def test_the_public_api_is_documented(name):
    assert getattr(acme_explore, name).__doc__


@pytest.mark.launchpad  # For setuptools.
def test_the_wheel_holds_every_module_and_preset(tmp_path):
    for name in "acme_explore", "configs":
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in "setup.py", "pyproject.toml", "README.md", "NOTICE":
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    assert run_python("-c", build, cwd=tmp_path).returncode == 0
    (wheel,) = tmp_path.glob("dist/*.whl")
    expected = {str(path.relative_to(ROOT)) for path in MODULES.values()}
    expected |= {f"acme_explore/configs/{name}.yaml" for name in acme_explore.presets()}
    expected |= {f"acme_explore/configs/studies/{name}.yaml" for name in acme_explore.studies()}
    expected |= {f"acme_explore/report/page/report.{kind}" for kind in ("html", "css", "js")}
    weights = {str(path.relative_to(ROOT)) for path in PACKAGE.rglob("*.npz")}
    names = set(zipfile.ZipFile(wheel).namelist())
    assert weights and expected | weights <= names
    (notice,) = (name for name in names if name.endswith("/NOTICE"))
    text = zipfile.ZipFile(wheel).read(notice).decode()
    assert all(name.rpartition("/")[2] in text for name in weights)


def test_the_package_has_one_command_line():
    """Research scripts belong in launch/experiments."""
    for path in MODULES.values():
        takes_options = any(parts[0] == "argparse" for parts in imports(path))
        assert not takes_options or path.parent.name == "cli", path


def required(*extras, **platform):
    """Returns what pip would ask for, on this platform or on the one that is described."""
    return [
        requirement
        for requirement in map(Requirement, importlib.metadata.requires("acme-explore"))
        if not requirement.marker
        or any(requirement.marker.evaluate({"extra": e, **platform}) for e in ("", *extras))
    ]


def test_the_lock_meets_setup_py():
    locked = dict(line.split("==") for line in (ROOT / "requirements.lock").read_text().split())
    for requirement in required(*LOCKED_EXTRAS, **WITH_LAUNCHPAD):
        assert locked[canonicalize_name(requirement.name)] in requirement.specifier


@pytest.mark.parametrize(
    "other",
    [
        {"python_version": "3.11"},
        {"python_version": "3.15"},
        {"sys_platform": "darwin"},
        {"platform_machine": "aarch64"},
    ],
)
def test_only_one_platform_gets_launchpad_and_the_simulators(other):
    heavy = {"dm-launchpad", "dm-reverb", "dm-acme", "tensorflow", "tensorflow-datasets", "mujoco"}
    core = required(**WITH_LAUNCHPAD | other)
    assert not heavy & {requirement.name for requirement in core}
    assert not any("==" in str(requirement.specifier) for requirement in core)
    assert heavy <= {requirement.name for requirement in required(**WITH_LAUNCHPAD)}


def test_with_launchpad_only_the_rare_options_need_an_extra():
    plain, full = ({r.name for r in required(*e, **WITH_LAUNCHPAD)} for e in ((), EXTRAS))
    assert full - plain == {"scikit-learn", "tensorboardx", "zarr"}
    assert set(EXTRAS) < set(importlib.metadata.metadata("acme-explore").get_all("Provides-Extra"))


def test_the_locked_jax_gets_a_cudnn_that_runs_on_a_v100():
    (cudnn,) = (r for r in required("cuda", **WITH_LAUNCHPAD) if r.name == "nvidia-cudnn-cu12")
    assert "9.10.2.21" in cudnn.specifier and "9.11.0.98" not in cudnn.specifier


@pytest.mark.launchpad
@pytest.mark.runs
def test_tensorboard_starts():
    result = run_python("-m", "tensorboard.main", "--version")
    assert result.returncode == 0, result.stderr
    assert importlib.metadata.version("tensorboard") in result.stdout


def test_only_the_launchpad_runtime_needs_linux():
    calls = re.compile(r"sched_[gs]etaffinity|/proc/|prctl|os\.fork|pidfd")
    allowed = (LAUNCHPAD, "benchmarks/")
    allowed += ("runtime/system/exec_child.py",)
    for path in MODULES.values():
        if not path.relative_to(PACKAGE).as_posix().startswith(allowed):
            assert not calls.search(path.read_text()), path
