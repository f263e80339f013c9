"""Runs docs/tutorial.ipynb in a real kernel, and interrupts that kernel in a further run."""

import re

import nbformat
import pytest
from helpers import ROOT, newest_checkpoint, summary
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

TUTORIAL = ROOT / "docs/tutorial.ipynb"
INTERRUPTED = """
import os, signal
descriptors = [os.fstat(number).st_ino for number in (1, 2)]

def interrupt_the_kernel(evaluation):
    print("same descriptors:", descriptors == [os.fstat(number).st_ino for number in (1, 2)])
    os.kill(os.getpid(), signal.SIGINT)

acme_explore.fit(
    Room(), out="second", callbacks=interrupt_the_kernel, eval_every=100, max_episode_steps=20
)"""


def test_the_tutorial_is_stored_without_outputs():
    notebook = nbformat.read(TUTORIAL, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


class Client(NotebookClient):
    """Keeps every version of a display, where a notebook keeps only the last."""

    drawn = ""

    def process_message(self, msg, cell, cell_index):
        if msg["msg_type"] == "update_display_data":
            self.drawn += msg["content"]["data"].get("text/html", "") + "\n"
        return super().process_message(msg, cell, cell_index)


@pytest.mark.runs
def test_the_tutorial_learns_with_a_bar_and_an_interrupt_saves(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # Or the kernel would leave the descriptors alone.
    notebook = nbformat.read(TUTORIAL, as_version=4)
    interrupted = nbformat.v4.new_code_cell(INTERRUPTED, metadata={"tags": ["raises-exception"]})
    afterwards = nbformat.v4.new_code_cell("print(run.evaluate(episodes=20, seed=1) == result)")
    notebook.cells += [interrupted, afterwards]
    manager = AsyncKernelManager(ip="127.0.0.1")
    client = Client(notebook, km=manager, timeout=300, resources={"metadata": {"path": tmp_path}})
    client.execute(cleanup_kc=True)
    nbformat.write(notebook, tmp_path / "executed.ipynb")  # To look at, if a check fails.

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    assert "A callback stopped the run" in printed and "has no effect" not in printed
    assert int(re.search(r"Success on 20 new episodes: (\d+)%", printed)[1]) >= 80
    assert len(set(re.findall(r'<progress value="(\d+)" max="20000"', client.drawn))) >= 3
    assert any("<iframe" in output.get("data", {}).get("text/html", "") for output in outputs)

    assert interrupted.outputs[-1].ename == "RunInterrupted"
    assert "same descriptors: True" in printed
    assert summary(tmp_path / "second")["status"] == "interrupted"
    assert newest_checkpoint(tmp_path / "second").env_steps >= 100
    assert afterwards.outputs[-1].text == "True\n"
