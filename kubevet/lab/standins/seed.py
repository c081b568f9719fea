"""Filling a new lab, so that it starts out like a small production cluster."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path

from kubevet.cluster import kinds
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import NOT_READY
from kubevet.cluster.objects import Json
from kubevet.cluster.selectors import reaches
from kubevet.lab.certificates import WEBHOOK_HOST
from kubevet.lab.components import ABOUT, COMPONENTS, CONTROL_PLANE, LAUNCH_KEY, UNNEEDED_KEY
from kubevet.lab.platforms import LabPlatform
from kubevet.lab.standins import cloud
from kubevet.lab.standins.cloud import Machine
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.node_groups import Group
from kubevet.lab.standins.node_pools import node_classes
from kubevet.lab.standins.scale_down import EMPTY_SECONDS, TAINTED_SECONDS
from kubevet.lab.standins.world import World

SERVICE, NAMESPACE, _ = WEBHOOK_HOST.split(".")


def webhook(name: str, group: str, resource: str, *operations: str) -> Json:
    """A webhook that the stand-ins serve. Like the real VPC webhook, it fails open."""
    rule = {"apiGroups": [group], "apiVersions": ["v1"], "resources": [resource]}
    authority = base64.b64encode(Path("ca.pem").read_bytes()).decode()
    hook = {
        "name": f"{resource}.{name}.lab.invalid",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 30,
        "rules": [rule | {"operations": list(operations)}],
        "clientConfig": {
            "service": {"name": SERVICE, "namespace": NAMESPACE},
            "caBundle": authority,
        },
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": [hook],
    }


def manifests(
    platform: LabPlatform,
    components: Sequence[str],
    faults: Sequence[str],
    version: str,
    cloud: str,
    launch_delay: float,
) -> list[Json]:
    about = {
        "cloud": cloud,
        "real": json.dumps([CONTROL_PLANE]),
        "simulated": json.dumps([COMPONENTS[name] for name in components]),
        "faults": json.dumps(faults),
    }
    if {"provisioner", "cluster-autoscaler"} & {*components}:
        about[LAUNCH_KEY] = str(launch_delay)
    if "cluster-autoscaler" in components:
        about[UNNEEDED_KEY] = str(EMPTY_SECONDS + TAINTED_SECONDS)
    found = [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": dict(zip(("name", "namespace"), ABOUT, strict=True)),
            "data": about,
        },
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": SERVICE, "namespace": NAMESPACE},
            "spec": {"ports": [{"port": 443}]},
        },
    ]
    if {"vpc-resource-controller", "auto-groups"} & {*components}:
        found.append(webhook("vpc-resource-mutating-webhook", "", "pods", "CREATE"))
    return found + objects(platform, components, version)


@decision
def objects(platform: LabPlatform, components: Sequence[str], version: str) -> list[Json]:
    """The platform's nodes, and what its vendor and its team have put there."""
    machines = {name: cloud.boot(Machine.described(m)) for name, m in platform.nodes.items()}
    nodes = [cloud.node_manifest(m, version, name) for name, m in machines.items() if m]
    nodes += [n for each in platform.groups for n in Group.described(each).first_nodes(version)]
    by_component = platform.objects | {"kubelet": nodes}
    return [each for name in ("always", *components) for each in by_component.get(name, [])]


def seeded(world: World) -> bool:
    """Whether a run's guards would find all that they look for."""
    looked_at = [*world.all(kinds.NODE), *node_classes(world), *world.all(kinds.NODE_POOL)]
    return all("Ready" in obj.conditions for obj in looked_at)


def _namespaces_ready(world: World) -> bool:
    """Whether the real controllers have given every namespace what it starts with."""
    client = world.client
    return all(
        client.find(kinds.SERVICE_ACCOUNT, "default", each.name)
        and client.find(kinds.CONFIG_MAP, "kube-root-ca.crt", each.name)
        for each in client.each(kinds.NAMESPACE)
    )


@decision
def settled(world: World) -> bool:
    """Whether the lab's own workloads have their pods, and each pod has been dealt with."""
    pods, nodes = world.all(kinds.POD), world.all(kinds.NODE)
    workloads = [*world.client.each(kinds.DEPLOYMENT), *world.all(kinds.DAEMON_SET)]
    if any(node.ready and node.tainted(NOT_READY) for node in nodes):
        return False
    if any(not each.ready for each in world.all(kinds.NODE_CLAIM)) or not _namespaces_ready(world):
        return False
    templates = [pod_template(each).spec for each in world.all(kinds.DAEMON_SET)]
    running = [node for node in nodes if not node.parked]
    wanted = sum(each.spec.get("replicas", 0) for each in workloads) + sum(
        reaches(spec, node.labels, node.taints) for spec in templates for node in running
    )
    dealt_with = [pod for pod in pods if pod.statuses or (pod.unschedulable and not nodes)]
    counted = sum(
        int(w.status.get(key, 0)) for w in workloads for key in ("readyReplicas", "numberReady")
    )
    return len(dealt_with) == wanted and counted == sum(pod.healthy for pod in pods)
