"""`firewall`: an nftables rule for the head, since Reverb has no authentication."""

import socket
from pathlib import Path

from acme_explore.config.cluster import read_cluster
from acme_explore.errors import InputError

_RULES = """\
table inet {table}
delete table inet {table}
table inet {table} {{
    chain input {{
        type filter hook input priority filter - 1
        iifname "lo" accept
        ip saddr {{ {addresses} }} accept
        tcp dport {{ {ports} }} reject with tcp reset
    }}
}}
"""


def firewall(cluster: str | Path) -> str:
    """Returns input for `nft -f` that lets only the cluster's hosts reach the run's ports."""
    hosts = read_cluster(cluster)
    addresses = {found for host in hosts.hosts for found in _addresses(hosts.address(host))}
    return _RULES.format(
        table=f"acme_explore_{hosts.ports[0]}",
        addresses=", ".join(sorted(addresses)),
        ports=", ".join(map(str, hosts.ports)),
    )


def _addresses(name: str) -> list[str]:
    try:
        return [str(entry[4][0]) for entry in socket.getaddrinfo(name, None, socket.AF_INET)]
    except OSError as error:
        raise InputError(
            f"'{name}' has no IPv4 address here. Set that host's `address`."
        ) from error
