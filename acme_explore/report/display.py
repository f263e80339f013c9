"""The progress display: a live bar on a terminal or in a notebook, and plain lines elsewhere.

A notebook gets plain HTML, so it needs no widget extension.
"""

import collections
import datetime
import html
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from acme_explore.report.streams import in_notebook

_PLAIN_LINE_SECONDS = 10.0
_UPDATE_SECONDS = 0.1
_RATE_SAMPLES = 40


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Goes quiet where Rich would exit, since a run must still save after its pipe closes."""
        self.quiet = True


class Display:
    """Shows progress on `terminal`. As a context manager, it starts and stops the live line."""

    def __init__(self, terminal: IO[str]) -> None:
        self._in_notebook = terminal is sys.stderr and in_notebook()
        self._console = _Console(
            file=sys.stdout if self._in_notebook else terminal,  # Notebooks show stderr in red.
            markup=False,
            highlight=False,
            emoji=False,
            force_jupyter=False,
        )
        self._bar: NotebookBar | None = None
        self._trained: tuple[int, int] | None = None  # The steps so far, and in all.
        self._live = Live(
            console=self._console,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._history: collections.deque[tuple[float, int, int]] = collections.deque(
            maxlen=_RATE_SAMPLES
        )
        # Quick work prints no plain line, so that an early error message stands alone.
        self._printed_at = self._updated_at = time.monotonic()
        self._activity = ""

    def __enter__(self) -> "Display":
        if self._in_notebook:
            self._bar = NotebookBar()
            self._bar.update("checking settings and data", 0, None)
        elif self._console.is_interactive:
            self._live.update(Text("checking settings and data"))
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._live.stop()
        if self._bar and self._trained:
            self._bar.update("{:,}/{:,} steps".format(*self._trained), *self._trained)
        elif self._bar:
            self._bar.clear()

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def show_activity(self, text: str, done: int = 0, total: int | None = None) -> None:
        """Shows work other than training."""
        is_new, self._activity = text != self._activity, text
        if is_new or done == total or time.monotonic() - self._updated_at > _UPDATE_SECONDS:
            self._updated_at = time.monotonic()
            headline = f"{text} {done:,}/{total:,}" if total else text
            self._show(headline, "", done, total, force=is_new and not total)

    def show_training(self, summary: Mapping[str, Any], max_steps: int) -> None:
        steps = summary["env_steps"]
        self._trained = steps, max_steps
        self._history.append((time.monotonic(), steps, summary["critic_updates"]))
        seconds, new_steps, new_updates = (
            last - first for first, last in zip(self._history[0], self._history[-1], strict=True)
        )
        headline, details = f"{steps:,}/{max_steps:,} steps", []
        if new_steps:
            left = datetime.timedelta(seconds=round((max_steps - steps) * seconds / new_steps))
            headline += f", {left} left"
            details += [
                f"{new_steps / seconds:,.0f} steps/s",
                f"{new_updates / seconds:,.0f} updates/s",
            ]
        for label, key, form in (
            ("success", "final_success", ".0%"),
            ("return", "final_return", ",.1f"),
            ("coverage", "coverage", ".0%"),
        ):
            if summary[key] is not None:
                details.append(f"{label} {summary[key]:{form}}")
        self._show(headline, ", ".join(details), steps, max_steps, force=False)

    def _show(self, headline: str, details: str, done: int, total: int | None, force: bool) -> None:
        text = ", ".join(filter(None, (headline, details)))
        if self._bar:
            self._bar.update(text, done, total)
        elif self._console.is_interactive:
            line = Table.grid(padding=(0, 1))
            line.add_row(ProgressBar(total, done, width=30), Text(headline))
            self._live.update(Group(line, Text(details)))
        elif force or time.monotonic() - self._printed_at > _PLAIN_LINE_SECONDS:
            self._printed_at = time.monotonic()
            self.say(text)


class NotebookBar:
    """One output of the running cell, which each update replaces."""

    def __init__(self) -> None:
        from IPython.display import display

        self._handle = display({"text/plain": ""}, raw=True, display_id=True)

    def update(self, text: str, done: int, total: int | None) -> None:
        amount = f' value="{done}" max="{total}"' if total else ""
        bar = f'<progress{amount} style="width: 16em; vertical-align: middle"></progress>'
        self._handle.update(
            {"text/html": f"{bar} {html.escape(text)}", "text/plain": text}, raw=True
        )

    def clear(self) -> None:
        self._handle.update({"text/plain": ""}, raw=True)


def show_page(page: Path) -> None:
    """Shows an HTML file in the cell. It is embedded, since the browser may be on another host."""
    from IPython.display import display

    frame = (
        f'<iframe srcdoc="{html.escape(page.read_text("utf-8"))}" title="Report" '
        'sandbox="allow-scripts allow-downloads" style="width: 100%; height: 40em; border: 0">'
        "</iframe>"
    )
    display({"text/html": frame, "text/plain": f"The report is in {page}"}, raw=True)
