"""Three hosts on this machine, each with its own name and network stack. As on a cluster, the
launcher talks on one network and the ranks on another. Start pytest through `in-namespaces`."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from program import fedbench

NAMES = ["alpha", "beta", "gamma"]
NETWORKS = {"admin": "192.0.2", "data": "198.51.100"}


def shell(*words):
    subprocess.run([str(word) for word in words], check=True)


class Hosts:
    def __init__(self, folder):
        self.folder, self.holders = folder, {}
        names = [f"{NETWORKS['admin']}.{at + 1} {name}\n" for at, name in enumerate(NAMES)]
        (folder / "hosts").write_text("".join(["127.0.0.1 localhost\n", *names]))
        for network in NETWORKS:
            shell("ip", "link", "add", network, "up", "type", "bridge")
        for number, name in enumerate(NAMES, 1):
            self.add(name, number)
        agent = folder / "agent"
        cases = [f"{name}) pid={holder.pid};;" for name, holder in self.holders.items()]
        agent.write_text(
            f"#!/bin/sh\ncase $1 in {' '.join(cases)} esac\nshift\n"
            'exec nsenter --target "$pid" --net --mount --uts sh -c "$*"\n'
        )
        agent.chmod(0o755)

    def add(self, name, number):
        holder = subprocess.Popen(["unshare", "--net", "--mount", "--uts", "sleep", "infinity"])
        self.holders[name] = holder
        while Path(f"/proc/{holder.pid}/comm").read_text() != "sleep\n":
            time.sleep(0.01)
        shell(*self.on(name), "hostname", name)
        shell(*self.on(name), "mount", "--bind", self.folder / "hosts", "/etc/hosts")
        shell(*self.on(name), "ip", "link", "set", "lo", "up")
        for network, prefix in NETWORKS.items():
            port = ["ip", "link", "add", f"{network}-{name}", "up", "master", network]
            shell(*port, "type", "veth", "peer", network, "netns", holder.pid)
            shell(*self.on(name), "ip", "address", "add", f"{prefix}.{number}/24", "dev", network)
            shell(*self.on(name), "ip", "link", "set", network, "up")

    def on(self, name):
        return ["nsenter", "--target", self.holders[name].pid, "--net", "--mount", "--uts"]

    def start(self, *arguments, ranks_on_each=2):
        """The launcher is on the first host."""
        slots = ",".join(f"{name}:{ranks_on_each}" for name in NAMES)
        options = {"plm_rsh_agent": self.folder / "agent", "plm_rsh_no_tree_spawn": 1}
        options |= {"oob_tcp_if_include": "admin", "btl_tcp_if_include": "data"}
        options |= {"btl": "self,vader,tcp", "orte_tmpdir_base": self.folder}
        launcher = [*self.on(NAMES[0]), "mpirun", "--host", slots, "--bind-to", "none"]
        launcher += [word for key, value in options.items() for word in ("--mca", key, value)]
        return fedbench.start(*arguments, under=launcher)

    def ranks_on(self, name):
        """The process of each rank there."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            try:
                variables = (process / "environ").read_bytes().split(b"\0")
                if os.path.samefile(process / "ns/uts", f"/proc/{self.holders[name].pid}/ns/uts"):
                    ranks = [one for one in variables if one.startswith(b"OMPI_COMM_WORLD_RANK=")]
                    found |= {int(one.split(b"=")[1]): int(process.name) for one in ranks}
            except OSError:
                continue
        return found

    def set_link(self, name, state):
        shell("ip", "link", "set", f"data-{name}", state)

    def limit_link(self, name, rate):
        limit = ["tbf", "rate", rate, "burst", "64kb", "latency", "50ms"]
        shell("tc", "qdisc", "add", "dev", f"data-{name}", "root", *limit)

    def close(self):
        for name, holder in self.holders.items():
            for network in NETWORKS:
                shell("ip", "link", "delete", f"{network}-{name}")
            holder.kill()
            holder.wait()
        for network in NETWORKS:
            shell("ip", "link", "delete", network)


@pytest.fixture
def hosts(tmp_path_factory):
    if "PRIVATE_NETWORK" not in os.environ:
        pytest.skip("it changes the network, so it runs only under in-namespaces")
    made = Hosts(tmp_path_factory.mktemp("hosts"))
    yield made
    made.close()
