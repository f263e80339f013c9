"""Values whose stored form is easy to misread: masks, and arrays in pickles."""

import io
import pickle

import jax.numpy as jnp
import numpy as np
import pytest
from env_helpers import make_task, prior_transitions

import acme_explore
from acme_explore.data.formats.safe_pickle import load_pickle


@pytest.mark.parametrize("end_flag", ["dones", "terminals"])
def test_masks_say_which_episodes_truly_ended(tmp_path, end_flag):
    row, path = np.arange(12), tmp_path / "logs.npz"
    observations = np.float32(row + 10 * (row // 4))[:, None]
    arrays = {"observations": observations, "next_observations": observations + 1}
    arrays |= {"actions": np.zeros((12, 1)), "rewards": row == 7, "masks": np.float32(row != 7)}
    np.savez(path, **arrays, **{end_flag: row % 4 == 3})
    report = acme_explore.inspect_data(path)
    assert (report["episodes"], report["terminals"]) == (3, 1)
    batch = prior_transitions(make_task("toys:Corridor"), path)
    assert batch.mask.tolist() == (row != 7).tolist()


class AsNumpy2:
    """Pickles an array with permuted axes as NumPy 2 does at protocol 5."""

    def __init__(self, array, axes):
        self.array, self.axes = array, axes

    def __reduce__(self):
        from_buffer, (_, dtype, shape, _) = self.array.__reduce_ex__(5)
        return from_buffer, (self.array.tobytes(), dtype, shape, "K", self.axes)


@pytest.mark.parametrize("axes", [(1, 0, 2), (1, 2, 0), (2, 0, 1)])
def test_a_transposed_array_keeps_its_axes(axes):
    array = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    for stored in AsNumpy2(array, axes), array.transpose(axes):
        loaded = load_pickle(io.BytesIO(pickle.dumps(stored, 5)), "a pickle")
        np.testing.assert_array_equal(loaded, array.transpose(axes))


def test_a_jax_array_is_read_as_numpys():
    loaded = load_pickle(io.BytesIO(pickle.dumps(jnp.asarray([[1.5, 2.0]]))), "a pickle")
    assert isinstance(loaded, np.ndarray) and loaded.tolist() == [[1.5, 2.0]]
