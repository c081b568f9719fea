"""Capacity that the team keeps free on purpose: placeholder pods, buffers and static NodePools."""

from collections.abc import Iterator

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Kind, Obj
from kubevet.discovery.inventory import NOT_OURS
from kubevet.scenario.priorities import EXPENDABLE
from kubevet.upgrades.blockers import Blocker

_BUFFERS = [
    Kind(f"autoscaling.x-k8s.io/{version}", "CapacityBuffer", "capacitybuffers", True, Obj)
    for version in ("v1beta1", "v1alpha1")
]


class SpareCapacity:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._priorities = {c.name: c.raw["value"] for c in client.each(kinds.PRIORITY_CLASS)}
        deployments = client.each(kinds.DEPLOYMENT, labels=NOT_OURS)
        self._placeholders = [each for each in deployments if self._is_placeholder(each)]
        pools = client.each(kinds.NODE_POOL, labels=NOT_OURS)
        self._static = [p for p in pools if p.spec.get("replicas") and not p.terminating]
        served = next(filter(client.serves, _BUFFERS), None)
        self._buffers = list(client.each(served)) if served else []

    @property
    def objects(self) -> list[Obj]:
        return [*self._placeholders, *self._static, *self._buffers]

    def _priority(self, deployment: Obj) -> int:
        name = pod_template(deployment).spec.get("priorityClassName", "")
        return int(self._priorities.get(name, 0))

    def _is_placeholder(self, deployment: Obj) -> bool:
        is_idle = all(map(_is_idle, pod_template(deployment).spec["containers"]))
        return is_idle and self._priority(deployment) < 0 and bool(deployment.spec["replicas"])

    def shortfalls(self) -> list[Blocker]:
        return [*self._unplaced(), *self._short_of_nodes(), *self._unprovided()]

    def _unplaced(self) -> Iterator[Blocker]:
        for each in self._placeholders:
            has, wanted = each.status.get("readyReplicas", 0), each.spec["replicas"]
            cure = "Read its pods' events for why no node takes them"
            if (priority := self._priority(each)) < EXPENDABLE:
                cure += f". By default, cluster-autoscaler ignores their priority of {priority}"
            if has < wanted:
                yield Blocker(each, f"holds {has} of its {wanted} places", cure)

    def _short_of_nodes(self) -> Iterator[Blocker]:
        cure = "Check its limits, its NodeClaims' events, and the feature gate StaticCapacity"
        for pool in self._static:
            node_claims = self._client.each(kinds.NODE_CLAIM, labels=f"{POOL}={pool.name}")
            if (has := sum(each.ready for each in node_claims)) < pool.spec["replicas"]:
                yield Blocker(pool, f"has {has} of its {pool.spec['replicas']} nodes", cure)

    def _unprovided(self) -> Iterator[Blocker]:
        """The conditions are those of Karpenter 1.14 and of cluster-autoscaler."""
        for each in self._buffers:
            resolved, provided = map(each.condition, ("ReadyForProvisioning", "Provisioning"))
            if not resolved.true:
                cure = "Mend what it refers to, or switch the autoscaler's buffers on"
                yield Blocker(each, f"has {resolved}", cure)
            elif provided.status == "False" and each.status.get("replicas"):
                yield Blocker(each, f"has {provided}", "Read the autoscaler's log")


def _is_idle(container: Json) -> bool:
    image, command = container["image"].rpartition("/")[2], container.get("command") or [""]
    return "pause" in image or command[0] == "sleep"
