"""A team's NodePools and budgets that stop a rollout, and budgets that only seem to."""

import uuid
from functools import partial

from kubevet.cluster import kinds
from kubevet.cluster.names import DO_NOT_DISRUPT, POOL
from kubevet.cluster.objects import Json
from kubevet.lab.faults.fault import Fault, Wrapper, once
from kubevet.lab.faults.seeding import TEAM, budget, editing, is_gpu_pool, new
from kubevet.lab.platforms import CONFIG_POOL
from kubevet.lab.standins import seed
from kubevet.lab.standins.world import World, with_conditions

_DATABASE = {
    "apiVersion": "postgresql.cnpg.io/v1",
    "kind": "Cluster",
    "name": "orders",
    "uid": "7c1f3a52-9d04-4be6-8a17-52e0c6d4b9f3",
    "controller": True,
}

_VIRTUAL_MACHINE = {
    "apiVersion": "kubevirt.io/v1",
    "kind": "VirtualMachineInstance",
    "name": "ledger",
    "uid": "3e9b6d10-52a7-4c1f-b8e4-0d7a91c25f68",
    "controller": True,
}

_INSTANCE_MANAGER = {
    "apiVersion": "longhorn.io/v1beta2",
    "kind": "InstanceManager",
    "controller": True,
}


def _mark_its_nodes(pool: Json) -> None:
    pool["spec"]["template"].setdefault("metadata", {})["annotations"] = {DO_NOT_DISRUPT: "true"}


def _make_static_and_full(pool: Json) -> None:
    pool["spec"].pop("weight", None)
    pool["spec"] |= {"replicas": 1, "limits": {"nodes": 1}}


def _with_marked_pod(restarts: str, real: Wrapper, *arguments: object) -> list[Json]:
    """The pod runs in a NodePool, and no NodePool of the lab has a terminationGracePeriod."""
    home: Json = {"name": "ledger", "namespace": TEAM}
    spec = {
        "serviceAccountName": "ledger",
        "restartPolicy": restarts,
        "nodeSelector": {POOL: "default"},
        "containers": [{"name": "ledger", "image": "registry.lab.invalid/ledger:1"}],
    }
    pod = new(kinds.POD, home | {"annotations": {DO_NOT_DISRUPT: "true"}}, spec=spec)
    return [*real(*arguments), new(kinds.SERVICE_ACCOUNT, home), pod]


def _with_database(instances: int, real: Wrapper, *arguments: object) -> list[Json]:
    """CloudNativePG owns the pods and a budget for the primary (pkg/specs/poddisruptionbudget.go).

    The instances are on separate nodes.
    """
    found: list[Json] = real(*arguments)
    nodes = [each["metadata"]["name"] for each in found if each["kind"] == "Node"]

    def owned(name: str, **more: object) -> Json:
        return {"name": name, "namespace": TEAM, "ownerReferences": [_DATABASE], **more}

    def labels(role: str) -> Json:
        return {"cnpg.io/cluster": "orders", "cnpg.io/instanceRole": role}

    containers = [{"name": "postgres", "image": "registry.lab.invalid/postgresql:17"}]
    pods = [
        new(
            kinds.POD,
            owned(f"orders-{n + 1}", labels=labels("replica" if n else "primary")),
            spec={"nodeName": node, "serviceAccountName": "orders", "containers": containers},
        )
        for n, node in enumerate(nodes[:instances])
    ]
    strict = budget(owned("orders-primary"), labels("primary"), minAvailable=1)
    return [*found, new(kinds.SERVICE_ACCOUNT, owned("orders")), *pods, strict]


def _with_virtual_machine(real: Wrapper, *arguments: object) -> list[Json]:
    """KubeVirt's budget refuses each eviction, while its webhook starts a live migration."""
    owned: Json = {"namespace": TEAM, "ownerReferences": [_VIRTUAL_MACHINE]}
    labels = {"kubevirt.io/created-by": _VIRTUAL_MACHINE["uid"]}
    containers = [{"name": "compute", "image": "registry.lab.invalid/virt-launcher:v1.4.0"}]
    account = new(kinds.SERVICE_ACCOUNT, owned | {"name": "ledger"})
    spec = {"serviceAccountName": "ledger", "containers": containers}
    pod = new(kinds.POD, owned | {"name": "virt-launcher-ledger", "labels": labels}, spec=spec)
    strict = budget(owned | {"name": "kubevirt-disruption-budget-65cct"}, labels, minAvailable=1)
    validator = seed.webhook("virt-api-validator", "", "pods/eviction", "*")
    validator["kind"] = kinds.VALIDATING_WEBHOOKS.name
    validator["webhooks"][0]["name"] = "virt-launcher-eviction-interceptor.kubevirt.io"
    return [*real(*arguments), account, pod, strict, validator]


def _with_storage_agents(most: int, real: Wrapper, *arguments: object) -> list[Json]:
    """Longhorn keeps an instance manager on each node, under a budget that has no owner."""
    found: list[Json] = real(*arguments)
    nodes = [each["metadata"]["name"] for each in found if each["kind"] == "Node"]
    containers = [{"name": "manager", "image": "registry.lab.invalid/instance-manager:1"}]
    added = [new(kinds.SERVICE_ACCOUNT, {"name": "longhorn", "namespace": TEAM})]
    for number, node in enumerate(nodes[:most]):
        metadata: Json = {"name": f"instance-manager-{number}", "namespace": TEAM}
        labels = {"longhorn.io/component": "instance-manager", "longhorn.io/node": node}
        owner = _INSTANCE_MANAGER | {"name": metadata["name"], "uid": str(uuid.uuid4())}
        spec = {"nodeName": node, "serviceAccountName": "longhorn", "containers": containers}
        pod = new(kinds.POD, metadata | {"labels": labels, "ownerReferences": [owner]}, spec=spec)
        added += [pod, budget(metadata, labels, minAvailable=1)]
    return [*found, *added]


def _paused_pool(world: World) -> None:
    """Create the workers' MachineConfigPool, as it is after a change that came during a pause."""
    spec = {"paused": True, "configuration": {"name": "rendered-worker-2"}}
    pool = world.create(new(CONFIG_POOL, {"name": "worker"}, spec=spec))
    states = [(type, "False", "", "") for type in ("Updated", "Updating", "Degraded")]
    status = {
        "configuration": {"name": "rendered-worker-1"},
        "machineCount": 3,
        "updatedMachineCount": 0,
        "conditions": with_conditions(pool, *states),
    }
    world.set_status(pool, status)


def _shop_runs(_: Wrapper, world: World) -> bool:
    """This replaces `seed.settled`, which expects only the pods of Deployments and DaemonSets."""
    return all(pod.healthy for pod in world.all(kinds.POD) if pod.namespace == TEAM)


FAULTS = [
    Fault(
        "pool-marks-its-nodes",
        "The GPU pool's template marks every node do-not-disrupt",
        {seed.objects: editing(is_gpu_pool, _mark_its_nodes)},
    ),
    Fault(
        "static-pool-has-no-room",
        "A static pool's node limit equals its replicas, so that it can launch no replacement",
        {seed.objects: editing(is_gpu_pool, _make_static_and_full)},
    ),
    Fault(
        "server-keeps-its-node",
        "A server is marked do-not-disrupt, in a NodePool with no terminationGracePeriod",
        {seed.objects: partial(_with_marked_pod, "Always"), seed.settled: _shop_runs},
        must_settle=True,
    ),
    Fault(
        "batch-pod-keeps-its-node",
        "A pod that runs to completion is marked do-not-disrupt",
        {seed.objects: partial(_with_marked_pod, "Never"), seed.settled: _shop_runs},
        must_settle=True,
    ),
    Fault(
        "config-pool-paused",
        "OpenShift's pool of workers was left paused, and its nodes get no update",
        seen_in="okd-project/okd#1261",
        extra_controller=once(_paused_pool),
    ),
    Fault(
        "primary-has-a-replica",
        "A database's operator keeps a budget on the primary, and has a replica to promote",
        {seed.objects: partial(_with_database, 2), seed.settled: _shop_runs},
        must_settle=True,
    ),
    Fault(
        "primary-is-alone",
        "A database's operator keeps a budget on the primary, which is the only instance",
        {seed.objects: partial(_with_database, 1), seed.settled: _shop_runs},
        must_settle=True,
    ),
    Fault(
        "agents-guard-their-nodes",
        "A storage operator keeps a budget on its agent on each node, until that node is cordoned",
        {seed.objects: partial(_with_storage_agents, 3), seed.settled: _shop_runs},
        must_settle=True,
    ),
    Fault(
        "agent-is-alone",
        "A storage operator keeps a budget on its only agent, which has the last copy of the data",
        {seed.objects: partial(_with_storage_agents, 1), seed.settled: _shop_runs},
        must_settle=True,
    ),
    Fault(
        "machine-migrates",
        "KubeVirt keeps a budget on a virtual machine, and migrates it when it is to be evicted",
        {seed.objects: _with_virtual_machine, seed.settled: _shop_runs},
        "kubevirt/kubevirt#6982",
        must_settle=True,
    ),
]
