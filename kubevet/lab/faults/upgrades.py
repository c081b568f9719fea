"""Faults in replacing nodes, and a team's objects that would block a replacement."""

import math
from dataclasses import replace

from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.lab.faults.fault import NETWORK_NOT_READY, Fault, Wrapper, always, once
from kubevet.lab.faults.seeding import backdated, budget, editing, forgotten_node_claim, is_gpu_pool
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


def _has_bad_kernel(node: Node) -> bool:
    return cloud.image_on(node).kernel == BAD_KERNEL


def _never_ready(real: Wrapper, node: Node) -> object:
    return NETWORK_NOT_READY if _has_bad_kernel(node) else real(node)


def _cuda_fails(real: Wrapper, given: Surroundings, index: int = 0) -> object:
    error = "system has unsupported display driver / cuda driver combination"
    return error if _has_bad_kernel(given.node) else real(given, index)


def _no_storage_driver(real: Wrapper, world: World, node: Node) -> object:
    return "" if _has_bad_kernel(node) else real(world, node)


def _storefront_budget(name: str, **spec: object) -> Json:
    return budget({"name": name}, {"app": "storefront"}, **spec)


def _forbid_drift(pool: Json) -> None:
    budgets = [{"nodes": "0", "reasons": ["Drifted"]}, {"nodes": "100%"}]
    pool["spec"].setdefault("disruption", {})["budgets"] = budgets


def _drifted_days_ago(world: World) -> None:
    node_claim = forgotten_node_claim(world, "default-4xk2p")
    ready = "Ready", "True", "Ready", "Ready"
    drifted = "Drifted", "True", "AMIDrift", "AMIDrift"
    world.set_status(node_claim, {"conditions": backdated(9, ready, drifted)})


FAULTS = [
    Fault(
        "candidate-never-ready",
        "Once a pool has changed, its new nodes join but never become Ready",
        {node_claims.image_for: _bad_kernel_after_a_change, kubelet.readiness: _never_ready},
    ),
    Fault(
        "candidate-cannot-compute",
        "Once a pool has changed, the driver on its new nodes does not suit CUDA",
        {node_claims.image_for: _bad_kernel_after_a_change, programs.cuda_error: _cuda_fails},
    ),
    Fault(
        "candidate-cannot-mount",
        "Once a pool has changed, the storage driver does not register on its new nodes",
        {node_claims.image_for: _bad_kernel_after_a_change, volumes.driver_on: _no_storage_driver},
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
        {drift.is_active: lambda _, written: "schedule" not in written},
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
        manifests=lambda: [_storefront_budget("storefront", minAvailable=2)],
        must_settle=True,
    ),
    Fault(
        "budgets-overlap",
        "Two disruption budgets select the same pods",
        manifests=lambda: [
            _storefront_budget(name, maxUnavailable=1) for name in ("front", "shop-wide")
        ],
        must_settle=True,
    ),
    Fault(
        "pool-never-drifts",
        "The GPU pool has a budget of 0 for drift",
        {seed.objects: editing(is_gpu_pool, _forbid_drift)},
    ),
    Fault(
        "rollout-forgotten",
        "A node has been drifted for nine days",
        extra_controller=once(_drifted_days_ago),
    ),
]
