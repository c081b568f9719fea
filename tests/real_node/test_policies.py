"""The rules that the stand-in for a network policy enforcer gives a node."""

import pytest
import yaml

from kubevet.cluster import kinds
from real_cluster.policies import Policies


def pod(name, namespace, address):
    metadata = {"name": name, "uid": name, "namespace": namespace, "labels": {"app": name}}
    ports = [{"name": "sql", "containerPort": 5432, "protocol": "TCP"}]
    spec = {"nodeName": "n", "containers": [{"name": "main", "ports": ports}]}
    return kinds.POD({"metadata": metadata, "spec": spec, "status": {"podIP": address}})


PODS = [pod("db", "shop", "1.1.1.1"), pod("web", "shop", "2.2.2.2"), pod("job", "ops", "3.3.3.3")]
NAMESPACES = {
    name: kinds.NAMESPACE({"metadata": {"name": name, "labels": {"team": name}}})
    for name in ("shop", "ops")
}


def rules(spec, node="n"):
    spec = {"podSelector": {"matchLabels": {"app": "db"}}, "policyTypes": ["Ingress"]} | spec
    policy = kinds.NETWORK_POLICY({"metadata": {"name": "p", "namespace": "shop"}, "spec": spec})
    return Policies([policy], PODS, NAMESPACES).rules_on(node).splitlines()


@pytest.mark.parametrize(
    ("rule", "allowed"),
    [
        ("{from: [{podSelector: {matchLabels: {app: web}}}]}", ["ip saddr 2.2.2.2"]),
        ("{from: [{podSelector: {matchLabels: {app: job}}}]}", []),
        ("{from: [{namespaceSelector: {matchLabels: {team: ops}}}]}", ["ip saddr 3.3.3.3"]),
        (
            "{from: [{ipBlock: {cidr: 9.0.0.0/8, except: [9.9.0.0/16]}}]}",
            ["ip saddr 9.0.0.0/8 ip saddr != 9.9.0.0/16"],
        ),
        (
            "{from: [{ipBlock: {cidr: 9.0.0.0/8}}], ports: [{protocol: TCP, port: sql},"
            " {protocol: UDP, port: 1, endPort: 9}, {protocol: TCP, port: other}]}",
            ["ip saddr 9.0.0.0/8 tcp dport 5432", "ip saddr 9.0.0.0/8 udp dport 1-9"],
        ),
    ],
)
def test_only_what_a_rule_names_gets_in(rule, allowed):
    lines = rules({"ingress": [yaml.safe_load(rule)]})
    assert [each.removesuffix("return").strip() for each in lines if "return" in each] == allowed
    assert [each for each in lines if "jump" in each] == ["ip daddr 1.1.1.1 jump Ingress-db"]


def test_only_the_named_directions_of_selected_pods_are_closed():
    jumps = [each for each in rules({"policyTypes": ["Egress"]}) if "jump" in each]
    assert jumps == ["ip saddr 1.1.1.1 jump Egress-db"]
    assert rules({}, node="another") == []
