"""In the sandbox, a team's NetworkPolicies admit just what they would in their own namespaces."""

import pytest
import yaml

from kubevet.cluster import kinds
from kubevet.cluster.selectors import selects
from kubevet.errors import NotAllowed
from kubevet.manifests.network_policies import HOME, NAME, Homes
from kubevet.scenario import fence

HOMES = Homes({"shop": {NAME: "shop", "tier": "front"}, "data": {NAME: "data"}}, "sandbox")


def moved(spec, *, fenced=False):
    policy = {"spec": yaml.safe_load(spec)}
    HOMES.move_in(policy, "data", fenced=fenced)
    return policy["spec"]


def admits(peer, home):
    there = selects(peer.get("namespaceSelector", {}), {NAME: "sandbox"}) and "ipBlock" not in peer
    return there and selects(peer.get("podSelector", {}), {HOME: home, "app": "web"})


@pytest.mark.parametrize(
    ("peer", "homes"),
    [
        ("podSelector: {}", ["data"]),
        (f"namespaceSelector: {{matchLabels: {{{NAME}: data}}}}", ["data"]),
        ("namespaceSelector: {matchLabels: {tier: front}}", ["shop"]),
        ("namespaceSelector: {}", ["shop", "data"]),
        ("{namespaceSelector: {}, podSelector: {matchLabels: {app: other}}}", []),
        ("namespaceSelector: {matchExpressions: [{key: tier, operator: DoesNotExist}]}", ["data"]),
    ],
)
def test_a_peer_admits_the_pods_of_the_same_namespaces(peer, homes):
    spec = moved(f"ingress:\n- from:\n  - {peer}")
    peers = spec["ingress"][0]["from"]
    assert [home for home in HOMES.labels if any(admits(p, home) for p in peers)] == homes
    assert [home for home in HOMES.labels if selects(spec["podSelector"], {HOME: home})] == ["data"]


@pytest.mark.parametrize(
    ("rule", "inside", "dns"),
    [
        ("{}", True, True),
        ("{to: [{ipBlock: {cidr: 10.0.0.0/8}}], ports: [{port: 5432}]}", True, False),
        ("{to: [{namespaceSelector: {}}], ports: [{port: 5432}]}", True, False),
        ("{to: [{ipBlock: {cidr: 10.0.0.0/8}}], ports: [{port: 53, protocol: UDP}]}", False, True),
    ],
)
def test_the_teams_egress_rules_open_no_gap_in_the_fence(rule, inside, dns):
    spec = moved(f"egress: [{rule}]", fenced=True)
    to_dns = [r for r in spec["egress"] if all(p in fence.DNS_PORTS for p in r.get("ports", [0]))]
    peers = [peer for each in spec["egress"] if each not in to_dns for peer in each["to"]]
    assert all(peer.keys() == {"podSelector"} for peer in peers)
    assert (bool(peers), bool(to_dns), spec["policyTypes"]) == (inside, dns, ["Ingress", "Egress"])


SERVICES = [kinds.SERVICE({"metadata": {"name": "db", "labels": {HOME: "data"}}})]


@pytest.mark.parametrize(
    ("host", "home", "inside"),
    [
        ("db", "data", "db"),
        ("db", "", "db"),
        ("db-0.db", "data", "db-0.db"),
        ("db.data.svc.cluster.local", "shop", "db"),
        ("db.sandbox", "shop", "db"),
    ],
)
def test_a_services_name_means_what_it_would_at_home(host, home, inside):
    assert fence.name_inside(host, home, "sandbox", SERVICES) == inside


@pytest.mark.parametrize("host", ["db", "db.shop", "db.shop.svc", "10.0.0.1", "example.com"])
def test_a_connection_through_the_fence_is_not_judged(host):
    with pytest.raises(NotAllowed, match=r"workloads\.allow=egress"):
        fence.name_inside(host, "shop", "sandbox", SERVICES)
