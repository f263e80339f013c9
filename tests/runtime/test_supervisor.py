"""The check that the watchdog applies to every report from the network."""

from acme_explore.runtime.status import is_well_formed


def test_a_report_cannot_name_a_file_outside_the_logs():
    assert is_well_formed({"kind": "log", "node": "actor_gpu-1.lab_0"})
    for report in {"node": "../x"}, {"node": "/x"}, {"node": 1}, {"node": "a", "kind": "eval"}:
        assert not is_well_formed({"kind": "log"} | report)
