"""An episode with a column of every type that RLDS stores."""

import numpy as np

from acme_explore.data.episode import Episode, text

_NUMBERS = np.arange(6).reshape(3, 2)
EVERY_TYPE = Episode(
    {
        **{f"observation/{t}": _NUMBERS.astype(t) for t in ("bool", "uint8", "uint32", "float16")},
        "observation/signed/small": (_NUMBERS - 3).astype(np.int8),
        "observation/signed/large": np.array([-(2**63), 0, 2**63 - 1]),
        "observation/image": np.arange(3 * 8 * 8 * 3).astype(np.uint8).reshape(3, 8, 8, 3),
        "observation/words": np.array(["é".encode(), b"", b"a\0"], object),
        "action": _NUMBERS / 7,
        "speed": np.float32([np.inf, -0.0, 1e-30]),
    },
    metadata={"robot/name": text("arm"), "mass": np.array([0.1, 0.2])},
)
