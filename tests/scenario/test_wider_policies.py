"""Which policies of a network plugin's own kinds open the fence."""

import pytest
import yaml

from kubevet.discovery.policy_kinds import WIDER_POLICIES
from kubevet.scenario.wider_policies import lets_out

ANYWHERE = "egress: [{action: Allow}]"
OPEN = [
    "{endpointSelector: {matchLabels: {'k8s:app': web}}, egress: [{toCIDR: [192.0.2.0/24]}]}",
    "{endpointSelector: {}, egress: [{toPorts: [{ports: [{port: '53'}, {port: '5432'}]}]}]}",
    "{endpointSelector: {}, egress: [{toPorts: [{ports: [{port: '53', endPort: 6000}]}]}]}",
    "{endpointSelector: {matchLabels: {io.cilium.k8s.policy.serviceaccount: web}}, %s}",
    "{endpointSelector: {matchLabels: {io.cilium.k8s.namespace.labels.team: a}}, %s}",
    "{subject: {namespaces: {}}, %s}",
    "{tier: Admin, subject: {pods: {podSelector: {matchLabels: {app: web}}}}, "
    "egress: [{action: Accept}]}",
    "{egress: [{action: Allow, appliedTo: [{group: anything}]}]}",
    "{%s}",
    "{selector: \"app == 'web' && has(app)\", %s}",
    "{selector: \"app == 'db' || has(app)\", %s}",
    "{selector: \"!(has(tier) && app == 'db' && has(app))\", %s}",
    "{selector: \"projectcalico.org/orchestrator == 'k8s'\", %s}",
    "{selector: all(), egress: [{action: Allow, source: {ports: [53]}}]}",
]
SHUT = [
    "{endpointSelector: {matchLabels: {'reserved:health': ''}}, %s}",
    "{endpointSelector: {matchLabels: {'k8s:io.kubernetes.pod.namespace': shop}}, %s}",
    "{endpointSelector: {}, egress: [{toPorts: [{ports: [{port: '53', protocol: ANY}]}]}]}",
    "{endpointSelector: {}, egressDeny: [{toEntities: [world]}], ingress: [{}]}",
    "{nodeSelector: {}, %s}",
    "{subject: {namespaces: {matchLabels: {team: b}}}, %s}",
    "{subject: {namespaces: {}}, egress: [{action: Deny}, {action: Pass}]}",
    "{subject: {namespaces: {}}, egress: [{action: Allow, ports: [{portNumber: {port: 53}}]}]}",
    "{tier: Baseline, subject: {namespaces: {}}, egress: [{action: Accept}]}",
    "{appliedTo: [{podSelector: {matchLabels: {app: db}}}], %s}",
    "{selector: has(kubernetes-host), %s}",
    "{selector: \"has(app) && app == 'db'\", %s}",
    "{namespaceSelector: \"projectcalico.org/name == 'shop'\", %s}",
    "{selector: all(), egress: [{action: Allow, destination: {ports: [53]}}]}",
]


@pytest.mark.parametrize("spec", [*OPEN, *SHUT])
def test_a_policy_opens_the_fence_if_it_may_allow_the_pod_more_than_dns(spec):
    written = yaml.safe_load(spec.replace("%s", ANYWHERE))
    namespace = {"kubernetes.io/metadata.name": "kubevet-1", "team": "a"}
    for body in ({"spec": written}, {"specs": [{}, written]}):
        policy = WIDER_POLICIES[0](body)
        assert lets_out(policy, {"app": "web"}, namespace) == (spec in OPEN)
