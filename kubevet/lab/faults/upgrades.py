"""Faults in replacing nodes, and a team's objects that would block a replacement."""

import math
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Node, Obj, timestamp
from kubevet.lab.faults.fault import Fault, Wrapper, always, once
from kubevet.lab.standins import (
    cloud,
    drift,
    kubelet,
    node_claims,
    programs,
    seed,
    termination,
    volumes,
)
from kubevet.lab.standins.programs import Surroundings
from kubevet.lab.standins.provisioner import HASH
from kubevet.lab.standins.world import World

BAD_KERNEL = "6.18.0-lab"
_first_hash: dict[str, str] = {}


def _came_after_a_change(node_claim: Node) -> bool:
    hashed = node_claim.annotations[HASH]
    return _first_hash.setdefault(node_claim.labels[POOL], hashed) != hashed


def _bad_kernel_after_a_change(real: Wrapper, node_claim: Node, node_class: Obj) -> object:
    image = real(node_claim, node_class)
    return replace(image, kernel=BAD_KERNEL) if _came_after_a_change(node_claim) else image


def _not_ready_on_it(real: Wrapper, node: Node) -> object:
    broken = ("Ready", "False", "KubeletNotReady", "cni plugin not initialized")
    return broken if cloud.image_on(node).kernel == BAD_KERNEL else real(node)


def _no_cuda_on_it(real: Wrapper, given: Surroundings, index: int = 0) -> object:
    broken = cloud.image_on(given.node).kernel == BAD_KERNEL
    return (
        "system has unsupported display driver / cuda driver combination"
        if broken
        else real(given, index)
    )


def _no_driver_on_it(real: Wrapper, world: World, node: Node) -> object:
    return "" if cloud.image_on(node).kernel == BAD_KERNEL else real(world, node)


def _budget(name: str, **spec: object) -> Json:
    return {
        "apiVersion": kinds.BUDGET.api_version,
        "kind": kinds.BUDGET.name,
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"selector": {"matchLabels": {"app": "storefront"}}, **spec},
    }


def _gpu_pool_frozen(real: Wrapper, *arguments: object) -> list[Json]:
    found: list[Json] = deepcopy(real(*arguments))
    for each in found:
        if (each["kind"], each["metadata"]["name"]) == ("NodePool", "gpu"):
            budgets = [{"nodes": "0", "reasons": ["Drifted"]}, {"nodes": "100%"}]
            each["spec"].setdefault("disruption", {})["budgets"] = budgets
    return found


def forgotten_node_claim(world: World, name: str) -> Obj:
    """Create a NodeClaim in the NodePool `default`. No stand-in knows its NodeClass."""
    reference = {"group": "lab.kubevet.dev", "kind": "Forgotten", "name": "old"}
    return world.create(
        {
            "apiVersion": kinds.NODE_CLAIM.api_version,
            "kind": kinds.NODE_CLAIM.name,
            "metadata": {"name": name, "labels": {POOL: "default"}},
            "spec": {"nodeClassRef": reference, "requirements": []},
        }
    )


def _drifted_days_ago(world: World) -> None:
    node_claim = forgotten_node_claim(world, "default-4xk2p")
    since = timestamp(datetime.now(UTC) - timedelta(days=9))
    conditions = [
        {"type": type, "status": "True", "reason": why, "message": why, "lastTransitionTime": since}
        for type, why in (("Ready", "Ready"), ("Drifted", "AMIDrift"))
    ]
    world.set_status(node_claim, {"conditions": conditions})


FAULTS = [
    Fault(
        "candidate-never-ready",
        "Once a pool has changed, its new nodes join but never become Ready",
        {node_claims.image_for: _bad_kernel_after_a_change, kubelet.readiness: _not_ready_on_it},
    ),
    Fault(
        "candidate-cannot-compute",
        "Once a pool has changed, the driver on its new nodes does not suit CUDA",
        {node_claims.image_for: _bad_kernel_after_a_change, programs.cuda_error: _no_cuda_on_it},
    ),
    Fault(
        "candidate-cannot-mount",
        "Once a pool has changed, the storage driver does not register on its new nodes",
        {node_claims.image_for: _bad_kernel_after_a_change, volumes.driver_on: _no_driver_on_it},
    ),
    Fault(
        "drift-unnoticed",
        "Karpenter never marks a node as drifted",
        {drift.is_drifted: always(False)},
    ),
    Fault(
        "drift-never-ends",
        "A replacement is marked as drifted in its turn",
        {
            drift.is_drifted: lambda real, node_claim, *others: (
                _came_after_a_change(node_claim) or real(node_claim, *others)
            )
        },
    ),
    Fault(
        "drifted-nodes-stay",
        "Karpenter marks nodes as drifted, and never replaces them",
        {drift.allowed: always(0)},
    ),
    Fault(
        "drains-first",
        "A drifted node is drained before its replacement is ready",
        {drift.may_drain: always(True)},
    ),
    Fault(
        "drift-budget-ignored",
        "Karpenter replaces drifted nodes all at once, whatever the pool's budget",
        {drift.allowed: always(math.inf)},
    ),
    Fault(
        "freeze-ignored",
        "Karpenter takes no scheduled budget for active",
        {drift.is_active: lambda _, budget: "schedule" not in budget},
    ),
    Fault(
        "freeze-never-ends",
        "Karpenter applies a scheduled budget around the clock",
        {drift.is_active: always(True)},
    ),
    Fault(
        "machines-never-expire",
        "Karpenter ignores expireAfter",
        {node_claims.expired: always(False)},
    ),
    Fault(
        "grace-cut-short",
        "Pods are killed a second after SIGTERM",
        {kubelet.grace_given: always(1)},
    ),
    Fault(
        "drain-never-ends",
        "Karpenter ignores a pool's terminationGracePeriod",
        {termination.seconds_left: always(math.inf)},
    ),
    Fault(
        "drain-never-waits",
        "Karpenter deletes protected pods as soon as a drain begins",
        {termination.seconds_left: always(0)},
    ),
    Fault(
        "daemons-drained-first",
        "A drain evicts the DaemonSets' pods together with the others",
        {termination.is_drained: lambda real, pod: real(pod) or pod.namespace != "kube-system"},
    ),
    Fault(
        "repair-off",
        "Unhealthy nodes are not replaced",
        {node_claims.needs_repair: always(False)},
    ),
    Fault(
        "budget-allows-nothing",
        "A team's disruption budget demands all of its replicas",
        manifests=lambda: [_budget("storefront", minAvailable=2)],
        must_settle=True,
    ),
    Fault(
        "budgets-overlap",
        "Two disruption budgets select the same pods",
        manifests=lambda: [_budget(name, maxUnavailable=1) for name in ("front", "shop-wide")],
        must_settle=True,
    ),
    Fault(
        "pool-never-drifts",
        "The GPU pool has a budget of 0 for drift",
        {seed.objects: _gpu_pool_frozen},
    ),
    Fault(
        "rollout-forgotten",
        "A node has been drifted for nine days",
        extra_controller=once(_drifted_days_ago),
    ),
]
