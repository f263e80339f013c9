"""Hosts for the tests: network namespaces on a switch of their own, with real sshd and SLURM."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from helpers import SUPPORT, require_root_and

_ENTER = 'hostname "$1" && { [ -z "$2" ] || mount -t tmpfs none "$2"; } && shift 2 && exec "$@"'


def sh(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, (command, result.stderr)
    return result.stdout


class Network(contextlib.ExitStack):
    """Hosts on a virtual switch, which can reach no other network.

    Only the host `head` sees the contents of the folder `private`.
    """

    def __init__(self, folder):
        super().__init__()
        require_root_and("ip", "unshare")
        self.folder, self.private, self.addresses = folder, folder / "private", {}
        self.private.mkdir()

    def __enter__(self):
        self._switch = ["ip", "-n", self._add_namespace("switch")]
        sh(*self._switch, "link", "add", "bridge", "up", "type", "bridge")
        return self

    def address(self, host):
        """Returns a host's IP address, and creates the host on first use."""
        if host not in self.addresses:
            self.addresses[host] = f"10.77.0.{len(self.addresses) + 1}"
            own = ["ip", "-n", self._add_namespace(host)]
            cable = "type", "veth", "peer", "name", "eth0", "netns", own[-1]
            sh(*self._switch, "link", "add", f"to-{host}", "up", "master", "bridge", *cable)
            sh(*own, "address", "add", f"{self.addresses[host]}/24", "dev", "eth0")
            for interface in "lo", "eth0":
                sh(*own, "link", "set", interface, "up")
        return self.addresses[host]

    def on(self, host):
        """Returns the prefix that runs a command on a host, whose hostname is its address."""
        hidden = "" if host == "head" else self.private
        enter = "unshare", "--uts", "sh", "-c", _ENTER, "sh", self.address(host), hidden
        return ["ip", "netns", "exec", self._namespace(host), *map(str, enter)]

    def placed(self, **hosts):
        """Returns the hosts' entries for a cluster file, each with its address."""
        return {name: entry | {"address": self.address(name)} for name, entry in hosts.items()}

    def set_cable(self, host, state):
        """Plugs a host in (`up`) or out (`down`). Lost packets are reported to neither end."""
        port = ["master", "bridge"] if state == "up" else ["nomaster"]
        sh(*self._switch, "link", "set", f"to-{host}", *port)

    def can_connect(self, host, address, port):
        dial = "timeout", "5", "bash", "-c", f"exec 3<>/dev/tcp/{address}/{port}"
        return subprocess.run([*self.on(host), *dial], capture_output=True).returncode == 0

    def ports(self, host):
        """Returns the addresses on which anything listens on a host."""
        lines = sh(*self.on(host), "ss", "--listening", "--tcp", "--udp", "--numeric", "-H")
        return [line.split()[4] for line in lines.splitlines()]

    def stranger_at(self, port):
        """Has a peer without the key try the head's port, and keep silent connections open there.

        Returns the representation of the bytes that it got.
        """
        script = [sys.executable, str(SUPPORT / "strangers.py"), self.address("head"), str(port)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        peer = self.enter_context(subprocess.Popen([*self.on("stranger"), *script], **pipes))
        return peer.stdout.readline().strip()

    def serve(self, host, *command, port=None):
        """Starts a daemon on a host, and waits until it listens on `port`."""
        with (self.folder / "daemons.log").open("ab") as log:
            words = [*self.on(host), *map(str, command)]
            daemon = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.callback(daemon.wait)
        self.callback(daemon.kill)
        while port and not self.can_connect(host, "127.0.0.1", port):
            assert daemon.poll() is None, (self.folder / "daemons.log").read_text()[-1000:]
            time.sleep(0.1)

    def processes(self, host):
        return sh("ip", "netns", "pids", self._namespace(host)).split()

    def _namespace(self, name):
        return f"acme-{os.getpid()}-{name}"

    def _add_namespace(self, name):
        sh("ip", "netns", "add", self._namespace(name))
        self.callback(sh, "ip", "netns", "delete", self._namespace(name))
        self.callback(self._kill_processes, name)
        return self._namespace(name)

    def _kill_processes(self, host):
        for pid in self.processes(host):
            with contextlib.suppress(psutil.NoSuchProcess):
                psutil.Process(int(pid)).kill()


def start_sshd(network, hosts):
    """Starts sshd on each host, and returns the `ssh_options` that log in."""
    require_root_and("ssh", "sshd")
    key, config = network.folder / "key", network.folder / "sshd_config"
    sh("ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", key)
    passed = " ".join(f'"{n}={os.environ[n]}"' for n in ("ACME_EXPLORE_CACHE", "XLA_FLAGS"))
    config.write_text(
        f"HostKey {key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\nPidFile none\nUsePAM yes\n"
        f"SetEnv {passed}\n"
    )
    Path("/run/sshd").mkdir(exist_ok=True)
    for host in hosts:
        network.serve(host, "/usr/sbin/sshd", "-D", "-e", "-f", config, port=22)
    known = network.folder / "known_hosts"
    known.write_text(f"* {key.with_suffix('.pub').read_text()}")
    return ["-F", "none", "-i", str(key), "-o", f"UserKnownHostsFile={known}"]


def start_slurm(network, monkeypatch, nodes):
    """Runs SLURM on `head`, with a daemon for each of `nodes`. The first claims to have a GPU."""
    require_root_and("sbatch", "slurmctld", "slurmd", "munged")
    folder = network.folder / "slurm"
    folder.mkdir()
    # A Unix socket's path has at most 107 characters, and the spool folders hold sockets too.
    sockets = Path(network.enter_context(tempfile.TemporaryDirectory(dir="/run")))
    sockets.chmod(0o755)
    socket = sockets / "munge"
    sh("mungekey", "--create", f"--keyfile={folder}/key")
    files = [f"--{kind}-file={folder}/{kind}" for kind in ("key", "log", "pid", "seed")]
    network.serve("head", "munged", "--foreground", "--force", f"--socket={socket}", *files)
    name = network.address("head")
    machines = "".join(
        f"NodeName={node} NodeAddr={name} Port={7000 + index} CPUs=16 RealMemory=64000 "
        f"Gres=gpu:{int(index == 0)}\n"
        for index, node in enumerate(nodes)
    )
    (folder / "slurm.conf").write_text(
        f"""ClusterName=test
SlurmctldHost=localhost({name})
SlurmUser=root
AuthInfo=socket={socket},cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={sockets}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=bf_interval=1,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
{machines}PartitionName=cpu Nodes=ALL Default=YES
PartitionName=gpu Nodes=ALL
PartitionName=urgent Nodes=ALL PriorityTier=9
"""
    )
    (folder / "gres.conf").write_text(f"NodeName={nodes[0]} Name=gpu File=/dev/null\n")
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # Unused, and needs no mount.
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    network.serve("head", "slurmctld", "-D", port=6817)
    for index, node in enumerate(nodes):
        (sockets / f"spool-{node}").mkdir()
        network.serve("head", "slurmd", "-D", "-N", node, port=7000 + index)
