"""The messages by which the robot and the learner keep their copies of the relay's tables."""

from collections.abc import Callable
from typing import Any, NamedTuple

from acme_explore.runtime.storage.bundle import Bundle

ROBOT, LEARNER = "robot", "learner"  # The names of the two nodes.


class Message(NamedTuple):
    """A request to the relay, or its reply. Each item is a table's name and a bundle for it."""

    info: dict[str, Any]
    items: tuple[tuple[str, Bundle], ...] = ()

    def encode(self) -> bytes:
        """Returns safetensors bytes, which hold no code."""
        headers = [[table, bundle.info] for table, bundle in self.items]
        arrays = {str(index): bundle.arrays for index, (_, bundle) in enumerate(self.items)}
        return Bundle({"info": self.info, "items": headers}, arrays).encode()

    @classmethod
    def decode(cls, content: bytes) -> "Message":
        fields, arrays = Bundle.decode(content)
        items = (
            (table, Bundle(info, arrays.get(str(index), {})))
            for index, (table, info) in enumerate(fields["items"])
        )
        return cls(fields["info"], tuple(items))


# Sends a request, and returns the reply. It raises `OSError` if the other side does not answer.
Exchange = Callable[[Message], Message]
