"""SUPE's default settings."""

import dataclasses

from acme_explore.config import sources
from acme_explore.runtime.configure import resolve


def test_supe_has_the_papers_settings_on_any_preset():
    agent = resolve(sources.read_source("antmaze-large-play"), {"method": "supe"}).agent
    paper = {"skill_horizon": 4, "skill_dim": 8, "kl_coef": 0.1, "vae_hidden_dims": (256, 256)}
    paper |= {"vae_steps": 10**6, "vae_batch_size": 256, "vae_learning_rate": 3e-4, "coeff": 8}
    paper |= {"start_training": 5000, "utd_ratio": 20, "discount": 0.99, "init_temperature": 0.05}
    paper |= {"use_rnd_online": True, "use_rnd_offline": True, "offline_relabel_type": "min"}
    assert paper.items() <= dataclasses.asdict(agent).items()
