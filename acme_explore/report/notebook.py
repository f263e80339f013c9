"""Draws in a Jupyter or Colab notebook. It uses plain HTML, so no widget extension is needed."""

import html
import sys
from pathlib import Path


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython) and hasattr(ipython.get_ipython(), "kernel")  # type: ignore[union-attr]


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
