"""The lab's VPC: a router with a cable to each machine, pods' addresses, and security groups.

The router is the network namespace that the whole lab runs in.
"""

import json
import socket
import threading
from dataclasses import dataclass
from pathlib import Path

from kubevet.cluster import kinds
from kubevet.cluster.objects import Pod
from kubevet.errors import KubevetError
from kubevet.lab import catalog
from kubevet.lab.standins import auto_groups, kubelet, vpc
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.world import World
from kubevet.platforms.eks.names import POD_ENI
from real_cluster import host

# All are in 198.18.0.0/15, the range for benchmarks, from which the lab's cloud takes addresses.
VPC_PREFIX = 15
ROUTER, POD_GATEWAY, GUARDED = "198.19.255.1", "198.19.255.2", "198.19.255.5"
DNS_SERVICE = "10.96.0.10"
_SECURITY_GROUPS = f"""
table ip groups {{
    set admitted {{ type ipv4_addr; }}
    chain between {{ type filter hook forward priority 0; ct state established,related accept; }}
    chain guarded {{
        type filter hook input priority 0;
        ip daddr {GUARDED} ip saddr != @admitted drop
    }}
}}"""


def start_router(programs: Path) -> None:
    """Set up the router. This thread must be in the lab's network namespace."""
    addresses = "".join(f"address add {each}/32 dev lo\n" for each in (ROUTER, GUARDED))
    host.run("ip", "-batch", "-", text=f"link set lo up\n{addresses}")
    settings = Path("/proc/sys/net/ipv4")
    (settings / "ip_forward").write_text("1")
    for links in ("all", "default"):
        (settings / "conf" / links / "send_redirects").write_text("0")
        (settings / "conf" / links / "rp_filter").write_text("0")
    try:
        host.run("ip", "-batch", "-", text="link add trial type veth\nlink delete trial\n")
        host.run(programs / "nft", "-f", "-", text=_SECURITY_GROUPS)
    except KubevetError as error:
        raise host.UnfitHost(f"Real nodes need a kernel with veth and nftables. {error}") from None


def _link_to(node_address: str) -> str:
    return f"to-{socket.inet_aton(node_address).hex()}"


def plug_in(node_address: str, process: int) -> None:
    """Add a veth pair to the machine. It and its routes vanish with the machine's namespace."""
    link = _link_to(node_address)
    commands = f"""
        link add {link} type veth peer name eth0 netns {process}
        link set {link} up
        route replace {node_address}/32 dev {link}
    """
    host.run("ip", "-batch", "-", text=commands)


def unplug(node_address: str) -> None:
    """Delete the link now, since a stopped machine may soon start again with that address."""
    host.run("ip", "link", "delete", _link_to(node_address))


@dataclass(frozen=True)
class Interface:
    address: str
    groups: set[str]
    own: bool
    """Whether this is a pod's branch interface, rather than one of its node's addresses."""


@decision
def rules_for(interface: Interface) -> list[str]:
    """What the router is told, in the words of nft, when a pod gets that interface."""
    rules = []
    if interface.groups & {*catalog.GUARDED.values()}:
        rules.append(f"add element ip groups admitted {{ {interface.address} }}")
    if interface.groups == {catalog.CLOSED_GROUP}:
        rules.append(f"add rule ip groups between ip daddr {interface.address} drop")
    return rules


class Vpc:
    def __init__(self, world: World, programs: Path) -> None:
        self._world, self._nft = world, programs / "nft"
        for target in catalog.GUARDED:
            listener = socket.create_server((GUARDED, int(target.rpartition(":")[2])))
            threading.Thread(target=_accept_all, args=[listener], daemon=True).start()

    def address_for(self, uid: str, node_address: str) -> str | None:
        """The answer to node/cni.sh. It is None while a pod waits for an interface of its own."""
        pods = self._world.all(kinds.POD)
        pod = next((each for each in pods if each.uid == uid), None) or self._find(uid)
        if not pod:
            return None
        neighbours = [each for each in pods if each.node == pod.node]
        if not (interface := self._interface_of(pod, neighbours)):
            return None
        via = ("via", node_address, "dev", _link_to(node_address), "onlink")
        host.run("ip", "route", "replace", f"{interface.address}/32", *via)
        if rules := rules_for(interface):
            host.run(self._nft, "-f", "-", text="\n".join(rules))
        strict = interface.own and not vpc.is_standard_mode(neighbours)
        return f"{interface.address} {'by-router' if strict else 'direct'}"

    def _find(self, uid: str) -> Pod | None:
        """The kubelet may have heard of a pod before the stand-ins' informer has."""
        pending = self._world.client.each(kinds.POD, fields="status.phase=Pending")
        return next((pod for pod in pending if pod.uid == uid), None)

    def _interface_of(self, pod: Pod, neighbours: list[Pod]) -> Interface | None:
        given = json.loads(pod.annotations.get(POD_ENI, "[{}]"))[0]
        if auto_groups.policy_of(pod):
            given = auto_groups.interface_of(self._world, pod)
        if not given and (POD_ENI in pod.requests or auto_groups.policy_of(pod)):
            return None
        address = kubelet.address_of(given, neighbours)
        own = address == given.get("privateIp")
        return Interface(address, vpc.groups_on(self._world, given if own else {}), own)


def _accept_all(listener: socket.socket) -> None:
    while True:
        listener.accept()[0].close()
