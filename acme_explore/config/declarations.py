"""How a setting is declared. Every list of keys and every warning about one follows from this."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, NamedTuple


class Condition(NamedTuple):
    """What must hold for a setting to be used.

    Attributes:
      holds: Takes an `unused.Situation`, which has every setting as an attribute.
      otherwise: The end of "KEY has no effect ...". It is formatted with the situation as `s`.
    """

    holds: Callable[[Any], object]
    otherwise: str


@dataclasses.dataclass(frozen=True)
class Declaration:
    """All that is true of a key, besides its type, its default and its limits.

    Attributes:
      kind: Only a `value` is read as YAML on the command line. A `path` and a `code`'s module are
        also looked for beside the config file.
      resumable: A resumed run may change it, since the saved state keeps its meaning.
      trained_in: Trained networks depend on it, though their shapes may not. A run that goes on
        from another cannot change it.
      affects: Whether it changes what a run learns, only how that is measured, or neither.
      inherited: Whether a method takes it from a preset or file that names another method.
      from_head: The hosts of a cluster take it from the head. It must be a number.
      reads_source: It says how a source is read, so a `data` command takes it from a config.
      synonym_of: The key by which other methods mean the same.
      advanced: It comes from a paper's program, and no preset needs it.
      added_later: It enters a digest only if it differs from its default, so that datasets which
        were stored before the key existed keep their names.
    """

    description: str = "no description"
    kind: Literal["value", "text", "path", "code"] = "value"
    resumable: bool = False
    trained_in: bool = False
    affects: Literal["learning", "evaluation", "nothing"] = "learning"
    used_if: Condition | list[Condition] = dataclasses.field(default_factory=list)
    inherited: bool = True
    from_head: bool = False
    reads_source: bool = False
    synonym_of: str | None = None
    advanced: bool = False
    added_later: bool = False

    @classmethod
    def of(cls, field: dataclasses.Field) -> "Declaration":
        return cls(**{k: v for k, v in field.metadata.items() if k in cls.__annotations__})

    @property
    def conditions(self) -> list[Condition]:
        return self.used_if if isinstance(self.used_if, list) else [self.used_if]


def setting(default: Any, description: str, **facts: Any) -> Any:
    """Declares a setting, as a field of a frozen dataclass.

    `facts` are pydantic's limits (ge, gt, le, lt, min_length, max_length), and the fields of
    `Declaration`.
    """
    metadata = {"description": description, **facts}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def redeclared(group: type, key: str, default: Any = ..., **facts: Any) -> Any:
    """Returns the setting `key` of `group`, with another default or other facts."""
    (field,) = (field for field in dataclasses.fields(group) if field.name == key)
    return setting(field.default if default is ... else default, **{**field.metadata, **facts})
