"""Which prior data a run may resume with."""

import numpy as np
import pytest

from acme_explore.runtime.same_prior import is_same_prior


@pytest.mark.parametrize(
    ("fingerprint", "names", "numpy", "expected"),
    [
        ("a+b+c", ["random", "/moved"], np.__version__, True),
        ("x+b+c", ["random", "/data"], np.__version__, False),
        ("x+b+c", ["random", "/data"], "1.0", True),
        ("x+b+c", ["waypoints", "/data"], "1.0", False),
        ("a+x+c", ["random", "/data"], "1.0", False),
        ("a+b+x", ["random", "/data"], "1.0", False),
        ("a+b", ["random", "/data"], "1.0", False),
        (None, [], "1.0", False),
    ],
)
def test_only_a_generated_set_may_differ_and_only_with_other_libraries(
    fingerprint, names, numpy, expected
):
    stored = {
        "prior": ["random", "/data"],
        "versions": {"numpy": numpy},
        "origin": {"prior_fingerprint": "a+b+c"},  # The third is an earlier run's experience.
    }
    assert is_same_prior(fingerprint, names, stored) == expected
