"""Gives MkDocs the pages that are not Markdown files in docs/."""

import json
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
# A search for a setting should find its page before its history.
_LOW_IN_SEARCH = "---\nsearch: {boost: 0.3}\n---\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {
        "overview.md": _top_level_page("README.md"),
        "changelog.md": _LOW_IN_SEARCH + _top_level_page("CHANGELOG.md"),
        "tutorial.md": _notebook_page("tutorial.ipynb"),
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """Points links, which are written to work in the repository, at those pages."""
    for file, page in ("../CHANGELOG.md", "changelog.md"), ("tutorial.ipynb", "tutorial.md"):
        markdown = markdown.replace(f"]({file}", f"]({page}")
    return markdown


def _top_level_page(name: str) -> str:
    text = (ROOT / name).read_text(encoding="utf-8")
    return text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")


def _notebook_page(name: str) -> str:
    parts = []
    for cell in json.loads((ROOT / "docs" / name).read_text(encoding="utf-8"))["cells"]:
        source = "".join(cell["source"])
        parts.append(f"```python\n{source}\n```" if cell["cell_type"] == "code" else source)
    parts.append(f"[Download this page as a notebook](./{name}).")
    return "\n\n".join(parts)
