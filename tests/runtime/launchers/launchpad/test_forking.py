"""Scripts that run as forks of one server, with real processes."""

import contextlib
import os
import sys
import time

import psutil
import pytest

from acme_explore.runtime.launchers.launchpad.forking import ForkServer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Launchpad needs Linux")
SLEEP = "import time; time.sleep(600)"


@pytest.fixture
def serve(tmp_path):
    """Returns a function from modules to a server, and to a function that runs code in a fork."""
    with contextlib.ExitStack() as cleanup:

        def serve(*modules):
            variables = {**os.environ, "PYTHONUNBUFFERED": "1"}
            server = ForkServer(modules, variables, tmp_path / "server.log")
            cleanup.callback(server.close)

            def run(name, code, *arguments, **variables):
                (script := tmp_path / f"{name}.py").write_text(code)
                return server.start([str(script), *arguments], variables, tmp_path / f"{name}.log")

            return server, run

        yield serve


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def test_a_script_gets_its_own_arguments_variables_log_and_random_numbers(serve, tmp_path):
    _, run = serve("numpy.random")
    code = """import os, sys
print("said", __name__, sys.argv[1], os.environ.get("ROLE"), sys.modules["numpy"].random.rand())
sys.exit(3)"""
    children = run("first", code, "a", ROLE="x"), run("second", code, "b")
    wait_for(lambda: not any(child.running for child in children))
    first, second = (child.describe_exit() for child in children)
    assert "exited with code 3" in first and f"Process {children[0].pid}." in first
    assert "said __main__ a x" in first and "said __main__ b None" in second
    assert first.split(" a x ")[1].split()[0] != second.split(" b None ")[1].split()[0]


def test_killing_a_child_ends_what_it_started_and_spares_the_others(serve, tmp_path):
    _, run = serve()
    code = f"import subprocess; print('pid', subprocess.Popen(['sleep', '600']).pid); {SLEEP}"
    parent, other, log = run("parent", code), run("other", SLEEP), tmp_path / "parent.log"
    wait_for(lambda: log.exists() and log.read_text().endswith("\n") and "pid" in log.read_text())
    grandchild = int(log.read_text().split("pid")[1].split()[0])
    parent.kill()
    assert "signal 9" in parent.describe_exit() and other.running
    wait_for(lambda: is_gone(grandchild))


def test_a_child_that_is_killed_before_its_fork_does_not_live_on(serve):
    _, run = serve("numpy")
    child = run("child", SLEEP)
    child.kill()
    wait_for(lambda: not child.running)
    assert "signal 9" in child.describe_exit()


def test_the_children_die_with_the_server(serve):
    server, run = serve()
    child = run("child", SLEEP)
    wait_for(lambda: child.running and child.pid)
    os.kill(server.process.pid, 9)
    wait_for(lambda: is_gone(child.pid) and not child.running)
    assert "The fork server that starts it is gone" in child.describe_exit()


def test_a_failed_import_is_shown_as_the_childs_exit(serve):
    _, run = serve("no_such_module")
    child = run("child", SLEEP)
    wait_for(lambda: not child.running)
    assert "No module named 'no_such_module'" in child.describe_exit()
    child.kill()
