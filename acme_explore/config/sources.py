"""Reads unchecked settings from presets, YAML files and `key=value` words.

A name that could mean two things, such as a preset and a file, is refused.
"""

import importlib.resources
import io
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from acme_explore.config import keys
from acme_explore.config.settings import GENERATED_SETS
from acme_explore.errors import InputError, suggest
from acme_explore.utils.import_paths import search_also

MAX_BYTES = 200_000  # The parser takes seconds for more.
MAX_DEPTH = 8
MAX_VALUES = 100_000
STUDY_KEY = "sweep"
PATH_KEYS = keys.keys_where(lambda key: key.kind == "path")
# In these, YAML would give a meaning to `#`, `[` or `: `.
_TEXT_KEYS = keys.keys_where(lambda key: key.kind != "value")
_MAX_RUNS_BYTES = 1_000_000  # A run writes its lists with a line for each value.
# YAML reads these words as text, and an environment would take any text for true.
_MEANT_BY = {"on": "true", "yes": "true", "off": "false", "no": "false"}
_MEANT_BY |= {form(w): meant for w, meant in _MEANT_BY.items() for form in (str.upper, str.title)}
_MEANT_BY |= {"None": "null"}


def presets() -> dict[str, str]:
    """Returns each preset's name and one-line description."""
    return descriptions(shipped_texts())


def descriptions(texts: Mapping[str, str]) -> dict[str, str]:
    """Returns the comment on the first line of each YAML text, by name."""
    return {name: text.splitlines()[0].removeprefix("# ") for name, text in texts.items()}


def read_source(
    source: str, overrides: Mapping[str, Any] = {}, also: Iterable[str] = ()
) -> dict[str, Any]:
    """Returns the settings in a preset or a YAML file. `also` are more names to suggest.

    A file's paths and modules are also looked for beside it, unless `overrides` replace them.
    """
    texts = shipped_texts()
    if source in texts:
        check_no_file(source, "preset")
        return parse(texts[source], source)
    path = os.path.expanduser(source)
    if os.path.isfile(path):
        values = read_file(Path(path))
        search_also(module_folder(path, values))
        return with_paths_beside(values, os.path.dirname(path), overrides)
    if source in shipped_texts("studies"):
        raise InputError(f"'{source}' is a study of many runs. Use `acme-explore sweep {source}`.")
    hint = suggest(source, [*texts, *also], otherwise="`acme-explore presets` lists them.")
    raise InputError(f"'{source}' is neither a preset nor a file. {hint}")


def check_no_file(name: str, kind: str) -> None:
    """Refuses the name of a preset or a study that a file has too."""
    if os.path.isfile(name):
        raise InputError(
            f"'{name}' could mean the {kind} or the file {os.path.abspath(name)}. Write ./{name} "
            f"for the file, or rename it to get the {kind}."
        )


def module_folder(path: str | Path, values: Mapping[str, Any]) -> str:
    """Returns a config file's folder. For a run's config, that of the file which began the run."""
    origin = values.get("origin")
    folder = origin.get("folder") if isinstance(origin, dict) else None
    return folder if isinstance(folder, str) else os.path.dirname(os.path.abspath(path))


def read_file(path: Path) -> dict[str, Any]:
    """Returns the settings in a YAML file."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_RUNS_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > (limit := _MAX_RUNS_BYTES if b"\norigin:" in content else MAX_BYTES):
        raise InputError(f"{path} is over {limit:,} bytes: too large for a config file.")
    values = parse(content, path)
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `key: value` lines, such as `env: Pendulum-v1`.")
    if b"env_kwargs" in content and "origin" not in values:  # A run has stored its values as text.
        _check_arguments(YAML(typ="safe", pure=True).compose(content), "", path)
    return values


def with_paths_beside(
    values: Mapping[str, Any], folder: str, overrides: Mapping[str, Any] = {}
) -> dict[str, Any]:
    """Returns settings in which each path that exists only in `folder` leads there.

    The values that `overrides` replace are left as they are.
    """
    changed = dict(values)
    groups = keys.groups_of(_texts(overrides.get("method", values.get("method"))))
    paths = keys.keys_where(lambda key: key.kind == "path", groups)
    for key in (values.keys() & paths) - overrides.keys():
        built_in = GENERATED_SETS if key == "prior" else ()
        changed[key] = paths_beside(key, values[key], folder, built_in=built_in)
    if isinstance(by_method := values.get("by_method"), dict):
        changed["by_method"] = {
            name: with_paths_beside(own, folder, {**overrides, "method": name})
            if isinstance(own, dict)
            else own
            for name, own in by_method.items()
        }
    return changed


def paths_beside(key: str, value: Any, folder: str, *, built_in: Collection[str] = ()) -> Any:
    """Does the same for one path, or a list of them. Other values are left to be refused.

    `built_in` names stand for a file that the package provides.
    """
    if isinstance(value, list):
        return [paths_beside(key, each, folder, built_in=built_in) for each in value]
    if not isinstance(value, str) or not value:
        return value
    if not os.path.exists(beside := os.path.join(folder, value)):
        return value
    if value in built_in:
        raise InputError(
            f"{key}={value} could mean the built-in '{value}' or {os.path.abspath(beside)}. Write "
            f"./{value} for the second, or rename it to get the first."
        )
    if not os.path.exists(value):
        return beside
    if not os.path.samefile(value, beside):
        raise InputError(
            f"{key}={value} could mean {os.path.abspath(value)}, in the working directory, or "
            f"{os.path.abspath(beside)}, beside the config file. Write the whole path of one."
        )
    return value


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return [each for each in values if isinstance(each, str) and each]


def parse_overrides(words: Iterable[str]) -> dict[str, Any]:
    """Returns the settings in `key=value` words. Values are YAML; the last of a key wins."""
    values: dict[str, Any] = {}
    for word in words:
        key, equals, text = word.partition("=")
        if not (key and equals and text):
            raise InputError(
                f"'{word}' is not key=value. Write it without spaces, as in seed=1 or goal=[7,1]."
            )
        if text.lower() in ("null", "none"):
            values[key] = None
        elif key in PATH_KEYS and text[0] + text[-1] == "[]" and not os.path.exists(text):
            values[key] = [name.strip().strip("'\"") for name in text[1:-1].split(",")]
        else:
            values[key] = text if key in _TEXT_KEYS else _typed_value(key, text)
    return values


def _typed_value(key: str, text: str) -> Any:
    """Returns the value of one word, which has no comments: a bare `#` is part of its text."""
    if text[0] not in "'\"[{" and re.search(r"(^|\s)#", text):
        return text
    is_argument = key.startswith("env_kwargs")  # Its text may hold a password.
    value = parse(text, where := f"The value of {key}" if is_argument else f"'{key}={text}'")
    if is_argument:
        _check_arguments(YAML(typ="safe", pure=True).compose(text), key, where)
    return value


def _check_arguments(node: Node | None, key: str, where: object) -> None:
    """Refuses a bare word such as `off` under `env_kwargs`, whose values have no declared type."""
    if isinstance(node, MappingNode):
        for name, value in node.value:
            _check_arguments(value, f"{key}.{name.value}".lstrip("."), where)
    elif isinstance(node, SequenceNode):
        for value in node.value:
            _check_arguments(value, key, where)
    elif isinstance(node, ScalarNode) and not node.style and node.value in _MEANT_BY:
        if "env_kwargs" not in key:
            return
        raise InputError(
            f"{where}: {key} is {node.value}, which would reach the environment as text. Write "
            f'{_MEANT_BY[node.value]}, or "{node.value}" with the quotes if you mean the text.'
        )


def parse_grid(words: Iterable[str]) -> dict[str, list[Any]]:
    """Returns the values in `key=a,b,c` words. Commas in brackets or quotes separate nothing."""
    grid = {}
    for word in words:
        key, equals, text = word.partition("=")
        is_text = key in _TEXT_KEYS
        items = [text] if is_text and os.path.exists(text) else _split_at_commas(text)
        if text and not all(items):
            raise InputError(f"'{word}' has an empty value. Write it without spaces, as in a=1,2.")
        unquoted = (re.sub(r"""^(["'])(.*)\1$""", r"\2", p) if is_text else p for p in items)
        grid[key] = [parse_overrides([key + equals + item])[key] for item in unquoted]
    return grid


def to_words(values: Mapping[str, Any]) -> list[str]:
    """Returns `key=value` words that `parse_overrides` reads back as `values`."""
    return [
        f"{key}={value}"
        if key in _TEXT_KEYS and isinstance(value, str)
        else f"{key}={json.dumps(value, ensure_ascii=False)}"
        for key, value in values.items()
    ]


def overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `values` with `overrides` applied; `a.b` sets one entry of the mapping `a`."""
    merged = dict(values)
    for key, value in overrides.items():
        outer, dot, inner = key.partition(".")
        if key.count(".") >= MAX_DEPTH:
            raise InputError(f"'{key}' is nested more than {MAX_DEPTH} deep.")
        if dot:
            before = merged.get(outer)
            value = overridden(before if isinstance(before, dict) else {}, {inner: value})
        merged[outer] = value
    return merged


def plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `values` as they would read back from a file: lists for tuples, text for paths."""

    def simplify(value: Any) -> Any:
        if isinstance(value, Path):
            return str(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        raise InputError(f"Settings hold numbers, text, lists and mappings, not {value!r}.")

    return json.loads(json.dumps(values, default=simplify))


def to_yaml(values: Mapping[str, Any]) -> str:
    """Returns `values` as YAML, in their order."""
    text = io.StringIO()
    YAML().dump(plain(values), text)
    return text.getvalue()


def _split_at_commas(text: str) -> list[str]:
    items, depth = [""], 0
    for token in re.findall(r"""(?<!\w)"[^"]*"|(?<!\w)'[^']*'|.""", text, re.DOTALL):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and depth <= 0:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items]


def shipped_texts(folder: str = ".") -> dict[str, str]:
    """Returns the text of each YAML file in a folder of `configs/`, by name."""
    files = importlib.resources.files("acme_explore.configs").joinpath(folder).iterdir()
    return {
        file.name.removesuffix(".yaml"): file.read_text(encoding="utf-8")
        for file in sorted(files, key=lambda file: file.name.removesuffix(".yaml"))
        if file.name.endswith(".yaml")
    }


def parse(text: str | bytes, where: object) -> Any:
    """Returns parsed YAML within the limits on depth and size. Refusals start with `where`."""
    too_deep = InputError(f"{where} is nested more than {MAX_DEPTH} deep.")
    try:
        parsed = YAML(typ="safe", pure=True).load(text)
    except RecursionError as error:
        raise too_deep from error
    except (YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        raise InputError(f"{where}{line}: not valid YAML: {problem}.") from error

    # Aliases let a small file expand without bound, so count the values as expanded.
    level, count = [parsed], 0
    for _ in range(MAX_DEPTH + 1):
        nested = [v.values() if isinstance(v, dict) else v for v in level if _is_nested(v)]
        count += sum(map(len, nested))
        if count > MAX_VALUES:
            raise InputError(f"{where} holds more than {MAX_VALUES:,} values.")
        level = [value for values in nested for value in values]
    if level:
        raise too_deep
    return parsed


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list | tuple)
