"""Links from a ResourceClaim to its GPU inside a container, and to that GPU's deallocation."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubevet.accelerators import published
from kubevet.accelerators.counts import gpus_in_its_type
from kubevet.accelerators.probes import devices_seen
from kubevet.accelerators.published import PublishedDevice
from kubevet.cluster import kinds
from kubevet.cluster.objects import Node, Obj, Pod
from kubevet.diagnosis.links import ONE_MORE_LOOK, Findings, OperatorAdvice, broken, link, ok
from kubevet.diagnosis.snapshot import Snapshot

SELECTED = "kubevet.dev/selects"
"""This annotation has the id that a ResourceClaim asked for, before admission could change it."""


def _devices(snapshot: Snapshot) -> list[PublishedDevice]:
    return published.devices_in(snapshot.of(kinds.RESOURCE_SLICE))


@link(
    "claim-allocated",
    "Check that the DeviceClass exists and selects the driver's devices, and that the "
    "controller manager makes claims.",
    kinds.POD,
)
def claim_allocated(snapshot: Snapshot) -> Findings:
    resource_claims = snapshot.of(kinds.RESOURCE_CLAIM)
    for pod in (each for each in snapshot.pods if each.spec.get("resourceClaims")):
        own = published.claims_of(pod, resource_claims)
        if pod.node:
            yield ok(f"the claim of pod {pod.name} was allocated")
        elif not own:
            yield broken(f"no claim was made for pod {pod.name}", pod.summary, pods=[pod])
        elif "claim" in pod.summary or "class" in pod.summary:
            finding = broken(f"{own[0]} was not allocated", pod.summary, pods=[pod])
            has_no_class = re.search(r"device class \S+ does not exist", pod.summary)
            yield replace(finding, final_after=ONE_MORE_LOOK if has_no_class else None)


@link("claim-prepared", "Read the log of the driver's kubelet plugin on that node.", kinds.POD)
def claim_prepared(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        failures = snapshot.events(pod, "FailedPrepareDynamicResources")
        if failures and pod.phase == "Pending" and devices_seen(pod) is None:
            yield broken(
                f"node {pod.node} cannot prepare the GPU of pod {pod.name}",
                failures[-1],
                pods=[pod],
            )


@link("claim-selected", "Look for a webhook that changes claims, and read the scheduler's log.")
def claim_selected(snapshot: Snapshot) -> Findings:
    devices = _devices(snapshot)
    for each in snapshot.of(kinds.RESOURCE_CLAIM):
        given = [d.id for d in devices if d.address in published.given_to(each)]
        if (wanted := each.annotations.get(SELECTED)) and given and given != [wanted]:
            yield broken(f"{each} selects {wanted}, and was given {' '.join(given)}", final=True)


@link(
    "launch-needed",
    OperatorAdvice("Read what the autoscaler's log says of this pod's ResourceClaim."),
)
def launch_in_vain(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods_with_fate("waits"):
        for event in snapshot.events(pod, "Nominated", "TriggeredScaleUp"):
            yield broken("a node was launched for a claim that none can meet", event, final=True)


def other_than_allocated(
    pod: Pod, resource_claims: Sequence[Obj], devices: Sequence[PublishedDevice]
) -> str | None:
    """Ids can be compared only where both the driver and the probe give them."""
    given = {each.id for each in published.allocated_to(pod, resource_claims, devices)}
    seen = set(devices_seen(pod) or ())
    if seen == given or not (given and all(given) and seen) or min(seen).startswith("/"):
        return None
    return (
        f"pod {pod.name} was allocated {' '.join(sorted(given))} and sees {' '.join(sorted(seen))}"
    )


@link("device-identity", "Read the driver's log, and the CDI files that it wrote on that node.")
def device_identity(snapshot: Snapshot) -> Findings:
    resource_claims, devices = snapshot.of(kinds.RESOURCE_CLAIM), _devices(snapshot)
    for pod in snapshot.pods:
        if wrong := other_than_allocated(pod, resource_claims, devices):
            yield broken(wrong)


@link("claim-released", "Check that kube-controller-manager runs its resourceclaim-controller.")
def claim_released(snapshot: Snapshot) -> Findings:
    there = {pod.uid for pod in snapshot.of(kinds.POD) if not pod.finished}
    for each in filter(published.given_to, snapshot.of(kinds.RESOURCE_CLAIM)):
        users = each.status.get("reservedFor", [])
        if not any(user["uid"] in there for user in users):
            ended = (f"it is reserved for {user['name']}, which has ended" for user in users)
            yield broken(f"{each} still holds its GPU", *ended)


def served_twice(nodes: Sequence[Node], devices: Sequence[PublishedDevice]) -> Iterator[str]:
    """A node may split its GPUs between a plugin and a DRA driver, if its GPU count is known."""
    for node in nodes:
        offered = sum(published.by_plugin(node).values())
        listed = sum(each.node == node.name for each in devices)
        if offered and listed and offered + listed > (gpus_in_its_type(node) or 0):
            yield f"node {node.name} offers {offered} by a plugin, and {listed} by claim"


@link(
    "served-once",
    "Keep the device plugin and the driver for claims on different nodes: neither knows what "
    "the other has handed out.",
)
def served_once(snapshot: Snapshot) -> Findings:
    if found := list(served_twice(snapshot.of(kinds.NODE), _devices(snapshot))):
        yield broken(f"{len(found)} node(s) can hand out one GPU twice", *found)
