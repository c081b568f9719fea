"""Links from a workload's end to the end of its nodes and volumes."""

from collections.abc import Sequence
from dataclasses import replace

from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import SCALE_DOWN_DISABLED, SCALED_GROUP, TO_BE_DELETED, UNNEEDED
from kubevet.cluster.names import DO_NOT_DISRUPT, FATE, POOL, STORAGE_PROVISIONER
from kubevet.cluster.objects import Event, Node, Obj, Pod
from kubevet.cluster.quantities import total
from kubevet.diagnosis.links import (
    Finding,
    Findings,
    Link,
    OperatorAdvice,
    broken,
    final_if_refused,
    link,
    ok,
    pointing,
)
from kubevet.diagnosis.nodes import kubelet_version, version_numbers
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.errors import Inconclusive

MARK = "mark-volume"
_LEAVING = ("karpenter.sh/disrupted", TO_BE_DELETED)
_SHARED = {"ReadWriteMany", "ReadOnlyMany"}
_ASK_THE_DRIVER = "Check that the storage driver {driver} runs on node {node}, and read its log."


def leaving(node: Node) -> bool:
    return node.terminating or any(map(node.tainted, _LEAVING))


def _due(snapshot: Snapshot) -> list[Node]:
    """The nodes to remove: those that are not stopped, and run no pod that must stay."""
    kept = {pod.node for pod in snapshot.pods if pod.labels.get(FATE) == "stays"}
    return [node for node in snapshot.of(kinds.NODE) if not (node.name in kept or node.parked)]


def _failed_removal(snapshot: Snapshot, node: Node) -> list[Event]:
    """The warnings with which an autoscaler gave up a node that it had chosen.

    It takes its taint off again, so only the node's past shows the choice.
    """
    if leaving(node):
        return []
    was_chosen = any(map(leaving, snapshot.versions(node)))
    others = [each for each in snapshot.warnings(node) if was_chosen and each.source != "kubelet"]
    return snapshot.events(node, "ScaleDownFailed")[-1:] or others


def _holders(snapshot: Snapshot, node: Node) -> list[str]:
    return [
        f"{pod}, {pod.summary}"
        + ("" if pod.controller else ", which has no controller")
        + (f", marked {DO_NOT_DISRUPT}" if DO_NOT_DISRUPT in pod.annotations else "")
        for pod in snapshot.on(node)
        if not (pod.daemon or pod.finished)
    ]


@link(
    "node-empty",
    "Let those pods move: give them a PodDisruptionBudget, or keep them off this pool.",
    kinds.NODE,
)
def node_empty(snapshot: Snapshot) -> Findings:
    for node in _due(snapshot):
        holders = _holders(snapshot, node)
        if not holders:
            yield ok(f"node {node.name} is empty")
        elif not any(pod.node == node.name for pod in snapshot.pods):
            yield broken(f"node {node.name} is held by {len(holders)} pod(s)", *holders)


@link(
    "node-chosen",
    OperatorAdvice("Check the pool's disruption settings and budgets, and the autoscaler's log."),
    kinds.NODE_POOL,
    kinds.NODE_CLAIM,
    kinds.NODE,
)
def node_chosen(snapshot: Snapshot) -> Findings:
    due = _due(snapshot)
    if any(leaving(node) or _failed_removal(snapshot, node) for node in due):
        yield ok("the autoscaler chose a node to remove")
        return
    for node in due:
        reasons = ("DisruptionBlocked", "Unconsolidatable")
        daemons = ", ".join(pod.qualified for pod in snapshot.on(node) if pod.daemon)
        finding = broken(
            f"the autoscaler has not chosen node {node.name} for removal",
            *_holders(snapshot, node)
            or [f"it runs only DaemonSet and static pods: {daemons or 'none'}"],
            *snapshot.events(node, *reasons)[-2:],
            *(f"{pool}: {pool.spec.get('disruption')}" for pool in snapshot.of(kinds.NODE_POOL)),
            *(f"{group}: {group.status.get('health')}" for group in snapshot.of(SCALED_GROUP)),
        )
        if snapshot.of(SCALED_GROUP) and POOL not in node.labels:
            finding = pointing(finding, _where_scale_down_stops(snapshot, node))
        yield finding


def _where_scale_down_stops(snapshot: Snapshot, node: Node) -> str:
    """cluster-autoscaler's tests of a node, in its own order. It has no disruption settings."""
    if node.annotations.get(SCALE_DOWN_DISABLED) == "true":
        return f"The node is annotated {SCALE_DOWN_DISABLED}. Find what sets that annotation."
    if all(group.at_minimum for group in snapshot.of(SCALED_GROUP)):
        return "The node's group is at its minimum size. Check what has raised that minimum."
    if node.tainted(UNNEEDED):
        return (
            "cluster-autoscaler finds the node unneeded, and still waits. Compare its "
            "scale-down-unneeded-time and scale-down-delay-after-add with timeouts.scale_down."
        )
    used = total(pod.requests for pod in snapshot.on(node) if not pod.finished)
    measures = [name for name in ("cpu", "memory") if node.allocatable.get(name)]
    share = max((used.get(name, 0) / node.allocatable[name] for name in measures), default=0)
    return (
        "cluster-autoscaler has not marked the node as unneeded. Check that scale-down is enabled, "
        f"and that scale-down-utilization-threshold is above {share:.2f}, which is the share of "
        "the node that its pods request. Then read the autoscaler's log."
    )


def lost_instead(lost: Sequence[Node]) -> Link:
    """The link for Nodes or NodeClaims that are gone, with no sign that they were scaled down."""

    @link("node-chosen", "Look for what removed it, such as an expiry, a repair or the cloud.")
    def inspect(_: Snapshot) -> Findings:
        for node in lost:
            text = f"{node} is gone, but its autoscaler had not chosen it as empty or underused"
            yield replace(broken(text), excuse=Inconclusive(f"{text}; run it again"))

    return inspect


@link(
    "node-removed",
    OperatorAdvice("The instance may still cost money. Read the autoscaler's log."),
    kinds.NODE_CLAIM,
    kinds.NODE,
)
def node_removed(snapshot: Snapshot) -> Findings:
    for node in _due(snapshot):
        if warnings := _failed_removal(snapshot, node):
            text = f"the autoscaler tried to remove node {node.name}, and failed"
            yield final_if_refused(broken(text, *warnings))
    for node in filter(leaving, _due(snapshot)):
        finalizers = node.finalizers and f"finalizers: {', '.join(node.finalizers)}"
        text = f"node {node.name} is stuck on its way out"
        yield broken(text, finalizers, *_holders(snapshot, node), *snapshot.warnings(node))


@link(
    "claim-removed",
    OperatorAdvice("The instance may still cost money. Read Karpenter's log."),
    kinds.NODE_CLAIM,
)
def node_claim_removed(snapshot: Snapshot) -> Findings:
    names = {node.name for node in snapshot.of(kinds.NODE)}
    for node_claim in snapshot.of(kinds.NODE_CLAIM):
        if node_claim.status.get("nodeName") not in names:
            yield broken(
                f"{node_claim} outlives its node",
                node_claim.finalizers,
                *snapshot.warnings(node_claim),
            )


@link(
    "volume-provisioned",
    OperatorAdvice("Read the log of the storage class's provisioner."),
    kinds.VOLUME_CLAIM,
)
def volume_provisioned(snapshot: Snapshot) -> Findings:
    volume_claims = {each.name: each for each in snapshot.of(kinds.VOLUME_CLAIM)}
    for pod in snapshot.pending:
        for volume_claim in filter(None, map(volume_claims.get, pod.volume_claims)):
            chosen = "volume.kubernetes.io/selected-node" in volume_claim.annotations
            bound = volume_claim.status.get("phase") == "Bound"
            if not bound and (chosen or snapshot.warnings(volume_claim)):
                yield _without_volume(volume_claim, snapshot.events(volume_claim))


def _without_volume(volume_claim: Obj, events: list[Event]) -> Finding:
    """A provisioner writes a Provisioning event as soon as it takes a claim up."""
    provisioner = volume_claim.annotations.get(STORAGE_PROVISIONER)
    asked = [each for each in events if each.reason == "ExternalProvisioning"]
    answered = any(each.warning or each.reason.startswith("Provisioning") for each in events)
    if answered or not (provisioner and asked):
        return final_if_refused(broken(f"{volume_claim} has no volume", *events[-2:]))
    return pointing(
        broken(f"{volume_claim} has no volume, and {provisioner} has not answered", asked[-1]),
        f"Check that the provisioner {provisioner} is installed and runs, or use another "
        f"StorageClass than {volume_claim.spec.get('storageClassName')}.",
    )


def _attachments(snapshot: Snapshot, volume: str) -> list[Obj]:
    return [
        each
        for each in snapshot.of(kinds.ATTACHMENT)
        if each.get("spec", "source", "persistentVolumeName") == volume
    ]


def _still_attached(attachment: Obj) -> str:
    error = attachment.get("status", "detachError", "message")
    return f"it is still attached to {attachment.spec['nodeName']}" + (
        f": {error}" if error else ""
    )


def _awaiting_volumes(snapshot: Snapshot) -> list[Pod]:
    """The kubelet mounts every volume before it makes the pod's sandbox."""
    waiting = (pod for pod in snapshot.pods if pod.node and pod.phase == "Pending")
    return [pod for pod in waiting if not pod.condition("PodReadyToStartContainers").true]


@link("volume-attached", "Read the log of the storage driver's controller.", kinds.VOLUME)
def volume_attached(snapshot: Snapshot) -> Findings:
    """Reads VolumeAttachments too, since Kubernetes sends no event while a detach is under way."""
    exclusive = {
        volume_claim.name: volume_claim.spec["volumeName"]
        for volume_claim in snapshot.of(kinds.VOLUME_CLAIM)
        if "volumeName" in volume_claim.spec
        and not _SHARED.intersection(volume_claim.spec["accessModes"])
    }
    for pod in _awaiting_volumes(snapshot):
        latest = snapshot.events(pod, "FailedAttachVolume", "SuccessfulAttachVolume")[-1:]
        failures = [event for event in latest if event.warning]
        elsewhere = [
            _still_attached(each)
            for volume in filter(None, map(exclusive.get, pod.volume_claims))
            for each in _attachments(snapshot, volume)
            if each.spec["nodeName"] != pod.node
        ]
        finding = broken(f"pod {pod.name} cannot get its volume", *elsewhere, *failures)
        if elsewhere:
            advice = "Read the VolumeAttachment, and the log of the driver's attacher."
            yield replace(finding, advice=advice)
        elif failures:
            yield final_if_refused(finding)


@link(
    "volume-mounted",
    OperatorAdvice("Check that volume in the pod, and the kubelet's log on that node."),
)
def volume_mounted(snapshot: Snapshot) -> Findings:
    for pod in _awaiting_volumes(snapshot):
        if failures := snapshot.events(pod, "FailedMount", "FailedMapVolume"):
            event = failures[-1]
            finding = broken(f"the kubelet cannot mount a volume of pod {pod.name}", event)
            yield replace(finding, advice=_advice_on_mounting(snapshot, pod, event.message))


def _advice_on_mounting(snapshot: Snapshot, pod: Pod, said: str) -> str:
    """Advice for the type of volume that the kubelet's message names.

    For a PersistentVolumeClaim, the message has the name of the PersistentVolume.
    """
    for volume_claim in snapshot.of(kinds.VOLUME_CLAIM):
        driver = volume_claim.annotations.get(STORAGE_PROVISIONER)
        if driver and f'"{volume_claim.spec.get("volumeName")}"' in said:
            return _ASK_THE_DRIVER.format(driver=driver, node=pod.node)
    for each in (v for v in pod.spec.get("volumes", []) if f'"{v["name"]}"' in said):
        if "csi" in each:
            return _ASK_THE_DRIVER.format(driver=each["csi"]["driver"], node=pod.node)
        if each.keys() & {"secret", "configMap", "projected"}:
            return (
                f"The volume {each['name']} is filled from a Secret or a ConfigMap. Add what the "
                "kubelet names to the manifest, since only its objects are in the pod's namespace."
            )
    return ""


@link("data-kept", "Check the storage driver: the same PVC came back with other contents.")
def data_kept(snapshot: Snapshot) -> Findings:
    if any(map(snapshot.gone, snapshot.ever(kinds.VOLUME_CLAIM))):
        return
    marks: dict[str, str] = {}
    for pod in snapshot.ever(kinds.POD):
        mark = pod.ended(MARK).get("message")
        if mark and marks.setdefault(pod.name, mark) != mark:
            yield broken(f"pod {pod.name} found other data on its volume", marks[pod.name], mark)


@link(
    "volume-claim-removed",
    "Check the PersistentVolumeClaim's owners and finalizers, and what should remove it.",
    kinds.VOLUME_CLAIM,
)
def volume_claim_removed(snapshot: Snapshot) -> Findings:
    used = {name for pod in snapshot.pods for name in pod.volume_claims}
    for volume_claim in snapshot.of(kinds.VOLUME_CLAIM):
        if volume_claim.name not in used and volume_claim.labels.get(FATE) != "stays":
            state = (
                f"terminating: {volume_claim.finalizers}"
                if volume_claim.terminating
                else "not deleted"
            )
            yield broken(f"{volume_claim} is unused, but still there", state)


@link(
    "volume-removed",
    "The disk may still cost money. Read the storage driver's log.",
    kinds.VOLUME,
)
def volume_removed(snapshot: Snapshot) -> Findings:
    claim_uids = {each.uid for each in snapshot.of(kinds.VOLUME_CLAIM)}
    for volume in snapshot.of(kinds.VOLUME):
        if volume.get("spec", "claimRef", "uid") not in claim_uids:
            finding = broken(
                f"{volume} outlives its claim ({volume.status.get('phase')})",
                *snapshot.warnings(volume),
                *map(_still_attached, _attachments(snapshot, volume.name)),
            )
            yield final_if_refused(finding)


@link("pod-remade", "Read the log of the cluster's cleanup controller.")
def pod_remade(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods_with_fate("waits"):
        if pod.volume_claims and pod.unschedulable and not snapshot.gone(pod):
            yield broken(f"pod {pod.name} is still stuck", pod.summary)


def none_behind(intended: str) -> Link:
    """The link for a cluster in which no node has reached the intended version."""

    @link("node-replaced", "Upgrade the nodes, or name their version in cleanup.kubelet_version.")
    def inspect(snapshot: Snapshot) -> Findings:
        for node in snapshot.of(kinds.NODE):
            if version_numbers(runs := kubelet_version(node)) < version_numbers(intended):
                yield broken(f"node {node.name} runs {runs}, and {intended} is intended")

    return inspect
