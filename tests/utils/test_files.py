"""Scratch folders."""

from acme_explore.utils.files import scratch_folder


def test_a_scratch_folder_in_use_is_kept_and_an_abandoned_one_is_removed(tmp_path):
    (tmp_path / ".out.incomplete-killed/data").mkdir(parents=True)
    (tmp_path / ".out.incomplete-killed.lock").touch()
    with scratch_folder(tmp_path / "out") as first, scratch_folder(tmp_path / "out") as second:
        assert {path for path in tmp_path.iterdir() if path.is_dir()} == {first, second}
        first.rename(tmp_path / "out")
    assert list(tmp_path.rglob("*")) == [tmp_path / "out"]
