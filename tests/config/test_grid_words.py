"""Settings and lists of values as words on the command line."""

import pytest
from helpers import HOSTILE
from hypothesis import given
from hypothesis import strategies as st

from acme_explore.config.sources import parse_grid, parse_overrides, to_words


@pytest.mark.parametrize(
    ("word", "values"),
    [
        ("seed=0,1, 2", [0, 1, 2]),
        ("goal=[7,1],[7,10]", [[7, 1], [7, 10]]),
        ("hidden_dims=[64,64]", [[64, 64]]),
        ("env_kwargs={a: 1, b: 2},{}", [{"a": 1, "b": 2}, {}]),
        ("prior=bob's.h5,'a,b.h5',null,[x,y]", ["bob's.h5", "a,b.h5", None, ["x", "y"]]),
        ("coeff=1e-2,1", [0.01, 1]),
    ],
)
def test_commas_separate_only_whole_values(word, values):
    assert parse_grid([word]) == {word.partition("=")[0]: values}


@given(
    st.text(st.characters(exclude_categories=("Cs", "Cc", "Cn", "Zl", "Zp")))
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.lists(st.integers() | st.booleans() | st.none())
)
def test_values_survive_the_command_line(value):
    settings = {"env_kwargs.x": value, "prior": HOSTILE}
    assert parse_overrides(to_words(settings)) == settings
