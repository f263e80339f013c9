"""What `dir` and editors show of the package, and what importing it costs."""

import ast
import inspect
from pathlib import Path

from helpers import run_python

import acme_explore


def test_editors_see_the_names_that_are_loaded_lazily():
    source = ast.parse(Path(acme_explore.__file__).read_text())
    imports = (node for node in ast.walk(source) if isinstance(node, ast.ImportFrom))
    shown = {alias.asname: node.module for node in imports for alias in node.names}
    assert shown == {name: getattr(acme_explore, name).__module__ for name in acme_explore.__all__}


def test_dir_shows_the_api_alone_and_nothing_heavy_is_imported():
    code = """
import sys, acme_explore
print(*(name for name in dir(acme_explore) if not name.startswith("_")))
assert "numpy" not in sys.modules
acme_explore.fit, acme_explore.load_run
assert not {"jax", "tensorflow", "IPython"} & sys.modules.keys()"""
    result = run_python("-c", code)
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == sorted(acme_explore.__all__)


def test_each_public_member_of_a_run_has_a_docstring():
    members = inspect.getmembers(acme_explore.Run)
    assert [name for name, member in members if name[0] != "_" and not member.__doc__] == []
