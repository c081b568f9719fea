"""Karpenter's provisioning: from pods that cannot be scheduled to NodeClaims."""

import re
import secrets
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster import kinds, names
from kubevet.cluster.objects import Json, Node, Obj, Pod, dig
from kubevet.cluster.quantities import Amounts, amounts, largest, total
from kubevet.cluster.selectors import node_terms, satisfies, untolerated
from kubevet.cluster.taints import written
from kubevet.lab import catalog
from kubevet.lab.catalog import ZONE_LABEL, InstanceType
from kubevet.lab.standins import auto_groups, fitting, hashes, topology
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.fitting import Bin
from kubevet.lab.standins.providers import Provider, class_name, provider_of
from kubevet.lab.standins.world import Controller, World

FINALIZER = "karpenter.sh/termination"
REGISTERED = "karpenter.sh/registered"
HASH = "karpenter.sh/nodepool-hash"
BATCH_SECONDS = 0.15
_OF_THE_TYPE = re.compile(r"/(instance|sku)-")


@dataclass
class Launch:
    pool: Obj
    types: list[InstanceType]
    """The instance types that would do, the cheapest first."""
    pods: list[Pod]
    zone: str

    @property
    def as_bin(self) -> Bin:
        return replace(bin_for(self.pool, self.types[0], self.zone), pods=self.pods)


def zones_of(pool: Obj) -> list[str]:
    """The zones that the NodePool's requirements and labels allow."""
    template = pool.spec["template"]
    rules = [r for r in template["spec"].get("requirements", []) if r["key"] == ZONE_LABEL]
    fixed = dig(template, "metadata", "labels", ZONE_LABEL)
    zones = [fixed] if fixed else catalog.ZONES[provider_of(pool).cloud]
    return [zone for zone in zones if all(satisfies({ZONE_LABEL: zone}, r) for r in rules)]


def labels_for(pool: Obj, type: InstanceType) -> dict[str, str]:
    """The zone is left out, since a NodeClaim has its own."""
    template = pool.spec["template"]
    requirements = template["spec"].get("requirements", [])
    chosen = {r["key"]: r["values"][0] for r in requirements if r["operator"] == "In"}
    defaults = {names.OS: "linux", names.CAPACITY_TYPE: "on-demand"}
    own = {k: v for k, v in chosen.items() if not (_OF_THE_TYPE.search(k) or k == ZONE_LABEL)}
    return {
        **defaults,
        **own,
        **template.get("metadata", {}).get("labels", {}),
        names.POOL: pool.name,
        **type.labels,
    }


def bin_for(pool: Obj, type: InstanceType, zone: str, name: str = "") -> Bin:
    taints = pool.spec["template"]["spec"].get("taints", [])
    labels = labels_for(pool, type) | {ZONE_LABEL: zone}
    return Bin(name, labels, taints, fitting.expected_room(type))


@decision
def large_enough(empty: Bin, pods: list[Pod]) -> bool:
    return all(fitting.place(pod, [empty]) for pod in pods)


@decision
def within_limits(pool: Obj, used: Amounts, type: InstanceType) -> bool:
    after = total([used, _size(type)])
    return all(
        after.get(name, 0) <= limit for name, limit in amounts(pool.spec.get("limits")).items()
    )


@decision
def launches(
    pods: list[Pod], pools: list[Obj], used: dict[str, Amounts], existing: Sequence[Bin] = ()
) -> list[Launch]:
    """Pack the pods onto as few new nodes as possible. A pod that nothing suits is left out.

    A pod's preferences are given up only if no launch could meet them.
    """
    planned: list[Launch] = []
    taken = dict(used)
    for pod in pods:
        for preferences in (True, False) if topology.has_preferences(pod) else (True,):
            if _joins(pod, planned, existing, preferences):
                break
            around = [*existing, *(each.as_bin for each in planned)]
            options = (_first_launch(pod, pool, taken, around, preferences) for pool in pools)
            if launch := next(filter(None, options), None):
                planned.append(launch)
                # As Karpenter does, count the largest type, and no node until the next batch.
                most = largest(map(_size, launch.types)) | {"nodes": Decimal(0)}
                taken[launch.pool.name] = total([taken.get(launch.pool.name, {}), most])
                break
    return planned


def _joins(pod: Pod, planned: list[Launch], existing: Sequence[Bin], preferences: bool) -> bool:
    """Add the pod to the first of those launches that can take it."""
    for launch in planned:
        if types := _types_for(launch.pool, launch.types, [*launch.pods, pod], launch.zone):
            joined = replace(launch, types=types)
            around = [*existing, *(each.as_bin for each in planned if each is not launch)]
            if _spreads(pod, joined, around, preferences):
                launch.types, launch.pods = types, [*launch.pods, pod]
                return True
    return False


def _first_launch(
    pod: Pod, pool: Obj, taken: dict[str, Amounts], around: list[Bin], preferences: bool
) -> Launch | None:
    for zone in emptiest_first(pool, [each.labels for each in around]):
        suitable = _types_for(pool, provider_of(pool).types, [pod], zone)
        types = [each for each in suitable if within_limits(pool, taken.get(pool.name, {}), each)]
        if types and _spreads(pod, Launch(pool, types, [], zone), around, preferences):
            return Launch(pool, types, [pod], zone)
    return None


def emptiest_first(pool: Obj, nodes: list[dict[str, str]]) -> list[str]:
    """Order the NodePool's zones by how many of the nodes with those labels it has in each.

    A real cloud chooses by price and capacity, so nothing may count on two nodes sharing a zone.
    """
    counts = Counter(each.get(ZONE_LABEL) for each in nodes if each.get(names.POOL) == pool.name)
    return sorted(zones_of(pool), key=lambda zone: counts[zone])


def _spreads(pod: Pod, launch: Launch, around: list[Bin], preferences: bool) -> bool:
    """Each zone in which the NodePool could launch counts as a domain, though it has no node."""
    vacant = [bin_for(launch.pool, launch.types[0], zone) for zone in zones_of(launch.pool)]
    return topology.allows(pod, launch.as_bin, [*around, *vacant], preferences=preferences)


def any_launch(pool: Obj, zone: str) -> Launch | None:
    """A launch that no pod has asked for."""
    types = _types_for(pool, provider_of(pool).types, [], zone)
    return Launch(pool, types, [], zone) if types else None


def why_not(pool: Obj, pod: Pod) -> str:
    """One NodePool's part of the message for a pod that gets no node."""
    if taints := untolerated(pod.spec, pool.spec["template"]["spec"].get("taints", [])):
        return f"did not tolerate taint (taint={written(taints[0])})"
    wanted = [each for term in node_terms(pod.spec) for each in term.get("matchExpressions", [])]
    if not all(satisfies({names.POOL: pool.name}, r) for r in wanted if r["key"] == names.POOL):
        return f"incompatible requirements, key {names.POOL}"
    if _may_launch(pool, [pod]):
        return f"all available instance types exceed limits for nodepool (NodePool={pool.name})"
    asked = (f"{r['key']} {r['operator']} [{' '.join(r.get('values', []))}]" for r in wanted)
    return f"no instance type has enough resources, requirements={', '.join(asked)}"


def _size(type: InstanceType) -> Amounts:
    return type.room | amounts(type.capacity) | {"nodes": Decimal(1)}


def _may_launch(pool: Obj, pods: list[Pod]) -> bool:
    return any(_types_for(pool, provider_of(pool).types, pods, zone) for zone in zones_of(pool))


def _types_for(
    pool: Obj, types: list[InstanceType], pods: list[Pod], zone: str
) -> list[InstanceType]:
    if any(
        pod.spec.get("nodeSelector", {}).get(names.POOL, pool.name) != pool.name for pod in pods
    ):
        return []
    requirements = pool.spec["template"]["spec"].get("requirements", [])
    taints = pool.spec["template"]["spec"].get("taints", [])
    if any(untolerated(pod.spec, taints) for pod in pods):
        return []

    def would_do(type: InstanceType) -> bool:
        empty = bin_for(pool, type, zone)
        is_admitted = all(satisfies(empty.labels, each) for each in requirements)
        return is_admitted and all(map(empty.suits, pods)) and large_enough(empty, pods)

    return list(filter(would_do, types))


def chosen_type(node_claim: Node) -> InstanceType:
    """`node_claim_manifest` lists the instance types in the last requirement, cheapest first."""
    choice = node_claim.spec["requirements"][-1]
    assert choice["key"] == names.INSTANCE_TYPE
    return next(each for each in provider_of(node_claim).types if each.name == choice["values"][0])


def used_by(node_claims: list[Node], world: World) -> Amounts:
    """A node's GPUs count as it offers them, so a shared one counts several times."""
    nodes = world.by_name(kinds.NODE)

    def size(node_claim: Node) -> Amounts:
        node = nodes.get(node_claim.status.get("nodeName", ""))
        gpus = node and node.capacity.get(NVIDIA_GPU)
        return _size(chosen_type(node_claim)) | ({NVIDIA_GPU: gpus} if gpus else {})

    return total(size(each) for each in node_claims if not each.terminating)


def node_claim_manifest(launch: Launch) -> Json:
    pool = launch.pool
    spec = pool.spec["template"]["spec"]
    choice = {
        "key": names.INSTANCE_TYPE,
        "operator": "In",
        "values": [t.name for t in launch.types],
    }
    requests = total(pod.requests for pod in launch.pods)
    labels = pool.get("spec", "template", "metadata", "labels", default={})
    notes = pool.get("spec", "template", "metadata", "annotations", default={})
    return {
        "apiVersion": kinds.NODE_CLAIM.api_version,
        "kind": kinds.NODE_CLAIM.name,
        "metadata": {
            "name": f"{pool.name}-{secrets.token_hex(3)[:5]}",
            "labels": labels | {names.POOL: pool.name, ZONE_LABEL: launch.zone},
            "annotations": notes | hashes.annotations_for(pool),
            "ownerReferences": [pool.reference | {"blockOwnerDeletion": True}],
            "finalizers": [FINALIZER],
        },
        "spec": spec
        | {
            "requirements": [*spec.get("requirements", []), choice],
            "resources": {"requests": {name: f"{n:f}" for name, n in requests.items()}},
        },
    }


@decision
def preference(pool: Obj) -> tuple[int, str]:
    return pool.spec.get("weight", 0), pool.name


def is_static(pool: Obj) -> bool:
    """Such a NodePool keeps a number of nodes, whatever pods there are."""
    return "replicas" in pool.spec


def our_node_claims(world: World) -> list[Node]:
    return [node_claim for node_claim in world.all(kinds.NODE_CLAIM) if class_name(node_claim)]


class Provisioner(Controller):
    watches = (kinds.POD, kinds.NODE_POOL, kinds.NODE_CLAIM)
    period = 0.1

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._noticed: dict[str, float] = {}
        self._declined: tuple[object, ...] = ()
        self._admitting: dict[tuple[str, int], bool] = {}

    def _admits_any(self, pool: Obj) -> bool:
        key = pool.uid, pool.metadata["generation"]
        if key not in self._admitting:
            self._admitting[key] = _may_launch(pool, [])
        return self._admitting[key]

    def reconcile(self) -> None:
        world, now = self.world, time.monotonic()
        # Read NodeClaims before nodes: one that registers in between is counted twice, not missed.
        node_claims, placed = our_node_claims(world), topology.pods_by_node(world)
        needy = [
            pod
            for pod in fitting.in_need(world, placed)
            if not pod.spec.get("resourceClaims") or auto_groups.policy_of(pod)
        ]
        self._noticed = {pod.uid: self._noticed.get(pod.uid, now) for pod in needy}
        if not any(now - since >= BATCH_SECONDS for since in self._noticed.values()):
            return
        pools = {p.name: p for p in world.all(kinds.NODE_POOL) if p.ready and not p.terminating}
        starting = [c for c in node_claims if not (c.terminating or c.status.get("nodeName"))]
        unregistered = {c.labels[names.POOL] for c in starting}
        bins = [
            each
            for each in fitting.node_bins(world, placed)
            if each.labels.get(names.POOL) not in unregistered or REGISTERED in each.labels
        ]
        for node_claim in starting:
            if pool := pools.get(node_claim.labels[names.POOL]):
                zone = node_claim.labels.get(ZONE_LABEL, "")
                bins.append(bin_for(pool, chosen_type(node_claim), zone, node_claim.name))
        unplaced = [pod for pod in needy if not fitting.place(pod, bins)]
        situation = (
            *(obj.uid for obj in (*unplaced, *(c for c in node_claims if not c.terminating))),
            *(p.version for p in pools.values()),
        )
        if not unplaced or situation == self._declined:
            return
        used = {
            n: used_by([c for c in node_claims if c.labels[names.POOL] == n], world) for n in pools
        }
        by_weight = sorted(
            (each for each in pools.values() if class_name(each) and not is_static(each)),
            key=preference,
            reverse=True,
        )
        source = next((provider_of(each).source for each in by_weight), Provider.source)
        for pool in [each for each in by_weight if not self._admits_any(each)]:
            message = "NodePool requirements filtered out all compatible available instance types"
            world.say(source, pool, "NoCompatibleInstanceTypes", message, True, again_after=60)
            by_weight.remove(pool)
        planned = launches(unplaced, by_weight, used, bins)
        for launch in planned:
            made = world.create(node_claim_manifest(launch))
            for pod in launch.pods:
                message = f"Pod should schedule on: nodeclaim/{made.name}"
                world.say(source, pod, "Nominated", message)
        for pod in unplaced:
            if not any(pod in launch.pods for launch in planned):
                why = "; ".join(why_not(pool, pod) for pool in by_weight)
                message = f"Failed to schedule pod, {why}"
                world.say(source, pod, "FailedScheduling", message, True)
        self._declined = () if planned else situation
