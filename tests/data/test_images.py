"""Prior data whose images do not fit the task."""

import numpy as np
import pytest

from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.data.loading import load_prior
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError


def test_data_with_other_images_is_refused(tmp_path):
    steps = {"actions": np.zeros((5, 2)), "timeouts": np.arange(5) == 4}
    np.savez(tmp_path / "big.npz", observations=np.zeros((5, 64, 64, 3), np.uint8), **steps)
    task = load_task(TaskSettings("maze/pixels-umaze", pixels=True))
    with pytest.raises(InputError, match=r"uint8 \(64, 64, 3\), and uint8 \(25, 25, 3\) is needed"):
        load_prior(PriorSettings(prior=str(tmp_path / "big.npz")), task, labeled=False)
