"""A NodeClaim's life, as in kubernetes-sigs/karpenter v1.14.1, pkg/controllers/nodeclaim/."""

import time
from datetime import UTC, datetime

from kubevet.accelerators.names import EFA
from kubevet.cluster import kinds, names
from kubevet.cluster.names import NOT_READY
from kubevet.cluster.objects import Node, Obj
from kubevet.cluster.taints import written
from kubevet.lab import catalog
from kubevet.lab.images import IMAGES, Image
from kubevet.lab.standins import cloud, hashes
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.node_pools import class_of
from kubevet.lab.standins.providers import provider_of
from kubevet.lab.standins.provisioner import (
    FINALIZER,
    REGISTERED,
    chosen_type,
    labels_for,
    our_node_claims,
)
from kubevet.lab.standins.world import Controller, Verdict, World, holds, with_conditions
from kubevet.platforms.eks.names import HARDWARE_READY, STORAGE_READY
from kubevet.settings import parse_duration

UNREGISTERED = {"key": names.UNREGISTERED, "effect": "NoExecute"}
OVERLAID = "karpenter.sh/capacity-overlay-applied"
RETRY_SECONDS = 2


@decision
def launch_problem(node_claim: Node, node_class: Obj, image: Image) -> tuple[str, str] | None:
    """The reason and message of a launch that fails, and is tried again and again."""
    several_interfaces = EFA in node_claim.spec["resources"]["requests"]
    if several_interfaces and node_class.spec.get("associatePublicIPAddress"):
        return "LaunchFailed", "an instance with several interfaces cannot have a public address"
    if chosen_type(node_claim).architecture not in image.architectures:
        return "LaunchFailed", "Error getting launch template configs: Instance launch failed"
    return None


@decision
def refusal(node_claim: Node) -> str | None:
    return cloud.refusal(chosen_type(node_claim))


@decision
def reckoned(type: catalog.InstanceType) -> dict[str, str]:
    """What Karpenter expects the node's allocatable resources to be."""
    return type.allocatable


@decision
def allocation_error(node_claim: Node) -> str | None:
    """The error with which a VM fails after its NodeClaim was marked as launched."""
    return None


@decision
def counted_devices(type: catalog.InstanceType) -> dict[str, int]:
    """The devices that Karpenter expects of the type, which a NodeOverlay can change."""
    return type.devices


@decision
def initialization(node_claim: Node, node: Node) -> Verdict:
    """Requested resources must be offered; their amounts are not compared."""
    if not node.ready:
        return "Initialized", "Unknown", "NodeNotReady", "Node status is NotReady"
    remaining = [t for t in node_claim.spec.get("startupTaints", []) if node.tainted(t["key"])]
    if remaining:
        taint = remaining[0]
        message = f'StartupTaint "{written(taint)}" still exists'
        return "Initialized", "Unknown", "StartupTaintsExist", message
    if node.tainted(NOT_READY):
        return "Initialized", "Unknown", "KnownEphemeralTaintsExist", "a taint still exists"
    for name in node_claim.spec["resources"]["requests"]:
        if not node.allocatable.get(name):
            message = f'Resource "{name}" was requested but not registered'
            return "Initialized", "Unknown", "ResourceNotRegistered", message
    return holds("Initialized")


@decision
def image_for(node_claim: Node, node_class: Obj) -> Image:
    return provider_of(node_claim).image_of(node_class) or IMAGES["al2023"]


@decision
def expired(node_claim: Node) -> bool:
    return _older_than(node_claim.created, node_claim.spec.get("expireAfter"))


@decision
def needs_repair(node: Node) -> bool:
    """Whether a repair policy of aws/karpenter-provider-aws applies, with NodeRepair enabled."""
    tolerated = {STORAGE_READY: "30m", HARDWARE_READY: "10m"}
    failed = (each for each in map(node.condition, tolerated) if each.status == "False")
    return any(each.since and _older_than(each.since, tolerated[each.type]) for each in failed)


def _older_than(since: datetime, duration: str | None) -> bool:
    elapsed = (datetime.now(UTC) - since).total_seconds()
    return duration not in (None, "Never") and elapsed > parse_duration(duration)


class Lifecycle(Controller):
    watches = (kinds.NODE_CLAIM, kinds.NODE)

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._boots_at: dict[str, float] = {}

    def reconcile(self) -> None:
        world = self.world
        nodes = {node.spec.get("providerID"): node for node in world.all(kinds.NODE)}
        for node_claim in our_node_claims(world):
            node = nodes.get(node_claim.status.get("providerID", ""))
            with world.tolerant():
                if node_claim.terminating:
                    continue
                if (node and (node.terminating or needs_repair(node))) or expired(node_claim):
                    world.client.delete(node_claim)
                elif not node_claim.status.get("providerID"):
                    self._launch(node_claim)
                elif not node:
                    self._boot(node_claim)
                elif not node_claim.condition("Registered").true:
                    self._register(node_claim, node)
                elif not node_claim.ready:
                    self._initialize(node_claim, node)

    def _report(self, node_claim: Node, *verdicts: Verdict, **status: object) -> None:
        if conditions := with_conditions(node_claim, *verdicts):
            self.world.set_status(node_claim, {"conditions": conditions, **status})

    def _launch(self, node_claim: Node) -> None:
        world, type = self.world, chosen_type(node_claim)
        node_class, provider = class_of(world, node_claim), provider_of(node_claim)
        pool = world.by_name(kinds.NODE_POOL).get(node_claim.labels[names.POOL])
        if not (pool and node_class and (image := provider.image_of(node_class))):
            return
        if problem := launch_problem(node_claim, node_class, image):
            self._report(node_claim, ("Launched", "Unknown", *problem))
        elif error := refusal(node_claim):
            reason = "InsufficientCapacityError"
            said = f"NodeClaim {node_claim.name} event: {provider.refusal(error)}"
            world.say(provider.source, node_claim, reason, said, True)
            if _older_than(node_claim.created, str(RETRY_SECONDS)):
                world.client.delete(node_claim)
        else:
            counted = counted_devices(type)
            notes = {} if counted == type.devices else {OVERLAID: "true"}
            notes |= hashes.annotations_for(node_class) | provider.network_of(node_class)
            metadata = {"labels": labels_for(pool, type), "annotations": notes}
            node_claim = world.patch(node_claim, {"metadata": metadata})
            devices = {name: str(count) for name, count in counted.items()}
            self._boots_at[node_claim.uid] = time.monotonic() + world.launch_delay
            self._report(
                node_claim,
                holds("Launched"),
                ("Registered", "Unknown", "NodeNotFound", "Node not registered with cluster"),
                providerID=f"{provider.cloud}:///{node_claim.labels.get(catalog.ZONE_LABEL)}/i-{node_claim.uid[:8]}",
                imageID=image.id,
                capacity=type.capacity | devices,
                allocatable=reckoned(type) | devices,
            )

    def _boot(self, node_claim: Node) -> None:
        if time.monotonic() < self._boots_at.get(node_claim.uid, float("inf")):
            return
        node_class, provider = class_of(self.world, node_claim), provider_of(node_claim)
        if not node_class:  # It went just as the NodeClaim was launched.
            return
        if provider.allocates_later and (error := allocation_error(node_claim)):
            said = f"Failed to register: {error}"
            self.world.say(provider.source, node_claim, "AsyncProvisioningError", said, True)
            self.world.client.delete(node_claim)
            del self._boots_at[node_claim.uid]
            return
        machine = cloud.Machine(
            chosen_type(node_claim),
            image_for(node_claim, node_class),
            node_claim.labels | provider.labels_at_boot(chosen_type(node_claim)),
            [
                *node_claim.spec.get("taints", []),
                *node_claim.spec.get("startupTaints", []),
                UNREGISTERED,
            ],
            provider.disk_of(node_class),
            node_claim.status["providerID"],
        )
        if booted := cloud.boot(machine):
            self.world.create(cloud.node_manifest(booted, self.world.client.version))
        del self._boots_at[node_claim.uid]

    def _register(self, node_claim: Node, node: Node) -> None:
        if REGISTERED not in node.labels:
            if not node.tainted(UNREGISTERED["key"]):
                message = f"Invariant violated, {UNREGISTERED['key']} taint must be present"
                self._report(
                    node_claim, ("Registered", "False", "UnregisteredTaintNotFound", message)
                )
                return
            metadata = {
                "labels": {REGISTERED: "true"},
                "finalizers": [FINALIZER],
                "ownerReferences": [node_claim.reference],
            }
            taints = [taint for taint in node.taints if taint["key"] != UNREGISTERED["key"]]
            self.world.patch(node, {"metadata": metadata, "spec": {"taints": taints}})
        self._report(node_claim, holds("Registered"), nodeName=node.name)

    def _initialize(self, node_claim: Node, node: Node) -> None:
        verdict = initialization(node_claim, node)
        if verdict[1] == "True":
            self.world.patch(
                node, {"metadata": {"labels": {names.INITIALIZED: "true"}}}, locked=False
            )
            self._report(node_claim, verdict, holds("Ready"))
        else:
            self._report(node_claim, verdict)
