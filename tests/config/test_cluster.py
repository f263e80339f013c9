"""Cluster files."""

import pytest
from helpers import HOSTILE, write_cluster

import acme_explore
from acme_explore.config.cluster import read_cluster

HEAD = {"nodes": ["learner"]}
HOSTS = {"head": HEAD, "b": {"actors": 2, "environment": {"NOTE": HOSTILE}}}


@pytest.mark.parametrize(
    ("hosts", "message"),
    [
        ({}, "places no learner"),
        ({"a": HEAD}, "0 actors"),
        ({"a": HEAD | {"actor": 1}}, "host 'a'.*Did you mean 'actors'"),
        ({"a": {"nodes": "learner"}}, "list in square brackets"),
        ({"a": {"nodes": ["lerner"]}}, "'learner'"),
        ({"a": None}, "must be a mapping"),
        (HOSTS | {"c": {}}, "would run nothing"),
        (HOSTS | {"c": {"nodes": ["reverb"]}}, "beside the learner"),
        (HOSTS | {name: {"nodes": ["labelers"]} for name in "cd"}, "c and d"),
        (HOSTS | {"-oProxyCommand=x": {"actors": 1}}, "no host name"),
        (HOSTS | {"c": {"actors": 1, "address": "me@c:22"}}, "A user goes under `ssh`"),
        (HOSTS | {"c": {"actors": 1, "environment": {"A B": 1}}}, "cannot name a variable"),
    ],
)
def test_a_bad_cluster_file_is_refused(tmp_path, hosts, message):
    with pytest.raises(acme_explore.InputError, match=message):
        read_cluster(write_cluster(tmp_path, hosts))
