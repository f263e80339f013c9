"""Reads the examples out of the manual's pages. No test parses them in any other way.

A page is named by its file in docs/, and one of its `##` sections by a link's anchor, as in
`environments.md#pixels`.
"""

import importlib
import re
import shlex
import sys

from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchor_of(heading):
    """Returns the anchor that GitHub gives a heading."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def text_of(page):
    name, _, anchor = str(page).partition("#")
    text = (ROOT / "docs" / name).read_text()
    if not anchor:
        return text
    sections = text.split("\n## ")[1:]
    (section,) = (part for part in sections if anchor_of(part.partition("\n")[0]) == anchor)
    return section


def blocks(page, language):
    """Returns the contents of the page's code blocks in that language."""
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def python_module(page, name, folder, monkeypatch):
    """Saves the page's Python blocks as one module that nodes can import too, and returns it."""
    (folder / f"{name}.py").write_text("\n\n".join(blocks(page, "python")))
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    sys.modules.pop(name, None)
    return importlib.import_module(name)


def commands(page):
    """Returns the arguments of each `acme-explore` command, leaving out usage patterns."""
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    typed = (line for line in lines if line.startswith("acme-explore") and "SOURCE" not in line)
    return [shlex.split(line, comments=True)[1:] for line in typed]
