"""Renders the figures for papers, and names their files."""

import io
import re
from collections.abc import Callable
from typing import NamedTuple

from matplotlib.figure import Figure

_DOTS_PER_INCH = 150


class Picture(NamedTuple):
    """A rendered figure. `name` is that of its files, without a suffix."""

    name: str
    title: str
    caption: str
    png: bytes


class Pictures:
    """The figures of one report. `files` holds each one's PNG and PDF, by file name."""

    def __init__(self, on_picture: Callable[[], None]) -> None:
        self.files: dict[str, bytes] = {}
        self._on_picture = on_picture

    def add(
        self, name: str, figure: Figure | None, title: str = "", caption: str = ""
    ) -> list[Picture]:
        """Renders a figure, and returns a list of its picture, which is empty for None."""
        if figure is None:
            return []
        slug = "-".join(re.findall(r"[a-z0-9]+(?:[._][a-z0-9]+)*", name.lower()))[:100]
        name = f"{len(self.files) // 2 + 1:02d}-{slug}"
        # Without a date in the PDF, the same runs give the same bytes.
        for kind, metadata in ("png", None), ("pdf", {"CreationDate": None}):
            content = io.BytesIO()
            figure.savefig(content, format=kind, dpi=_DOTS_PER_INCH, metadata=metadata)
            figure.set_layout_engine(None)  # The second format reuses the first one's layout.
            self.files[f"{name}.{kind}"] = content.getvalue()
        self._on_picture()
        return [Picture(name, title, caption, self.files[f"{name}.png"])]
