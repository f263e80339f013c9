import pytest


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """These tests share one run id, and steps that a disk refuses go to the cache under it."""
    monkeypatch.setenv("ACME_EXPLORE_CACHE", str(tmp_path / "cache"))
