"""A stand-in for a network policy enforcer: the rules of nft that a node's pods call for."""

from collections.abc import Iterator
from dataclasses import dataclass

from kubevet.cluster.objects import Json, Obj, Pod
from kubevet.cluster.selectors import selects


@dataclass(frozen=True)
class Direction:
    name: str
    peers: str
    """The field of a NetworkPolicy rule that lists the peers."""
    own_address: str
    peer_address: str


DIRECTIONS = (
    Direction("Ingress", "from", "ip daddr", "ip saddr"),
    Direction("Egress", "to", "ip saddr", "ip daddr"),
)


@dataclass
class Policies:
    policies: list[Obj]
    pods: list[Pod]
    """The pods that have an address of their own."""
    namespaces: dict[str, Obj]

    def rules_on(self, node: str) -> str:
        """The node's whole nft table. The node's own traffic is not forwarded, and so passes."""
        chains, jumps = [], []
        for pod in (each for each in self.pods if each.node == node):
            for direction in DIRECTIONS:
                if isolating := self._isolating(pod, direction):
                    name = f"{direction.name}-{pod.uid}"
                    allowed = (r for each in isolating for r in self._allowed(each, pod, direction))
                    chains += [f"chain {name} {{", *(f"{r} return" for r in allowed), "drop", "}"]
                    jumps.append(f"{direction.own_address} {pod.status['podIP']} jump {name}")
        if not jumps:
            return ""
        hook = "type filter hook forward priority 10; ct state established,related accept"
        return "\n".join(
            ["table ip policies {", *chains, "chain forwarded {", hook, *jumps, "}", "}"]
        )

    def _isolating(self, pod: Pod, direction: Direction) -> list[Obj]:
        return [
            each
            for each in self.policies
            if each.namespace == pod.namespace
            and direction.name in each.spec["policyTypes"]
            and selects(each.spec.get("podSelector", {}), pod.labels)
        ]

    def _allowed(self, policy: Obj, pod: Pod, direction: Direction) -> Iterator[str]:
        for rule in policy.spec.get(direction.name.lower(), []):
            for address, peer in self._peers(policy, rule.get(direction.peers), direction):
                destination = pod if direction.name == "Ingress" else peer
                ports = _ports(rule["ports"], destination) if rule.get("ports") else [""]
                for port in ports:
                    yield f"{address} {port}"

    def _peers(
        self, policy: Obj, peers: list[Json] | None, direction: Direction
    ) -> Iterator[tuple[str, Pod | None]]:
        field = direction.peer_address
        if not peers:
            yield "", None
            yield from ((f"{field} {each.status['podIP']}", each) for each in self.pods)
        for peer in peers or []:
            if block := peer.get("ipBlock"):
                excepted = "".join(f" {field} != {each}" for each in block.get("except", []))
                if ":" not in block["cidr"]:
                    yield f"{field} {block['cidr']}{excepted}", None
            else:
                chosen = (each for each in self.pods if self._is_chosen(each, peer, policy))
                yield from ((f"{field} {each.status['podIP']}", each) for each in chosen)

    def _is_chosen(self, pod: Pod, peer: Json, policy: Obj) -> bool:
        if "namespaceSelector" in peer:
            namespace = self.namespaces.get(pod.namespace or "")
            there = bool(namespace and selects(peer["namespaceSelector"], namespace.labels))
        else:
            there = pod.namespace == policy.namespace
        return there and selects(peer.get("podSelector", {}), pod.labels)


def _ports(ports: list[Json], destination: Pod | None) -> Iterator[str]:
    declared = [
        port
        for container in (destination.containers if destination else [])
        for port in container.get("ports", [])
    ]
    for each in ports:
        protocol, port = each["protocol"].lower(), each.get("port")
        if port is None:
            yield f"meta l4proto {protocol}"
        elif isinstance(port, int):
            yield f"{protocol} dport {port}" + (f"-{each['endPort']}" if "endPort" in each else "")
        else:
            named = (
                p for p in declared if (p.get("name"), p["protocol"]) == (port, each["protocol"])
            )
            yield from (f"{protocol} dport {p['containerPort']}" for p in named)
