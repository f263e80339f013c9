"""The settings that `dex_scaled` gives DEX."""

import pytest
from workbench import Workbench

TASK = {"env": "toys:Reach", "max_episode_steps": 10, "prior": "scripted", "prior_steps": 100}


@pytest.mark.runs
def test_dex_scaled_is_dex_with_settings_from_the_episodes_length(tmp_path):
    (tmp_path / "empty.yaml").write_text("seed: 0\n")

    def fingerprint(**overrides):
        return Workbench(tmp_path / "empty.yaml", **TASK, **overrides).act(1).fingerprint()

    scaled = fingerprint(method="dex_scaled", hidden_dims=[2], utd_ratio=3, start_training=7)
    own = {"hidden_dims": [4], "discount": 0.75, "update_epoch": 15, "n_seed_steps": 7}
    assert scaled == fingerprint(method="dex", workers=1, **own)
