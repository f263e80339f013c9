"""Reads the examples out of the manual's pages."""

import re
import shlex

from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    typed = (line for line in lines if line.startswith("acme-explore") and "SOURCE" not in line)
    return [shlex.split(line, comments=True)[1:] for line in typed]
