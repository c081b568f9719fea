"""Links from a device that is on offer to one that works inside a container."""

import re
from dataclasses import replace
from itertools import combinations

from kubevet.accelerators.probes import (
    CALCULATION,
    PEERS,
    SHARER,
    TEAMS_JOB,
    devices_asked,
    devices_seen,
    driver_seen,
    leak,
    seen_by_both,
    wrong_view,
)
from kubevet.cluster import kinds
from kubevet.cluster.objects import Event, Pod, events_about
from kubevet.diagnosis.links import ONE_MORE_LOOK, Findings, OperatorAdvice, broken, link, ok
from kubevet.diagnosis.pods import CRASHES
from kubevet.diagnosis.snapshot import Snapshot


@link(
    "device-allocated",
    OperatorAdvice("A device on that node may be dead: read the plugin's log and dmesg."),
    kinds.NODE,
)
def device_allocated(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        if pod.status.get("reason") == "UnexpectedAdmissionError":
            yield broken(f"node {pod.node} could not hand over a device", pod.summary, final=True)


@link("device-computes", "Read the pod's log, and the driver's messages on that node.")
def device_computes(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        for each in pod.containers:
            sample = "cuda-sample" in each.get("image", "") and not each.get("command")
            teams = pod.labels.get("app") == TEAMS_JOB and each["name"] == "main"
            computes = sample or teams or each["name"].startswith(CALCULATION)
            ended = pod.ended(each["name"]) if computes else {}
            # A container that the kernel or the runtime killed is left to the `running` link.
            if ended.get("exitCode") and ended.get("reason", "Error") == "Error":
                yield broken(
                    f"the calculation on the GPU failed in pod {pod.name}",
                    f"exit code {ended['exitCode']}: {ended.get('message', '').strip()}",
                    (driver := driver_seen(pod)) and f"the driver is {driver}",
                    final=pod.finished or pod.restarts >= CRASHES,
                    node=next((n for n in snapshot.of(kinds.NODE) if n.name == pod.node), None),
                )


@link("gpu-reserved", "Taint the GPU nodes, and check webhooks that add tolerations.")
def gpu_reserved(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods_with_fate("waits"):
        if how := let_in(pod, snapshot.events(pod)):
            tolerated = ", ".join(each.get("key", "everything") for each in pod.spec["tolerations"])
            yield broken(how, f"it tolerates {tolerated}")


def let_in(pod: Pod, events: list[Event]) -> str | None:
    """Say how a pod that needs no GPU, yet asks for GPU nodes, was not kept off them."""
    if pod.node:
        return f"pod {pod.name}, which needs no GPU, was put on the GPU node {pod.node}"
    for event in events_about(events, pod, "Nominated", "TriggeredScaleUp"):
        return f"pod {pod.name}, which needs no GPU, was given a GPU node: {event.message}"
    if re.search("Insufficient|Too many pods", pod.summary):
        return f"only a lack of room keeps pod {pod.name} off the GPU nodes: {pod.summary}"
    return None


@link("device-visible", "Check the container runtime's device configuration on that node.")
def device_visible(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        if devices_seen(pod) is not None:
            wrong = wrong_view(pod) or leak(pod)
            nodes = (n for n in snapshot.of(kinds.NODE) if n.name == pod.node)
            # A platform's default can explain only what a container sees that asked for none.
            node = None if devices_asked(pod) and wrong_view(pod) else next(nodes, None)
            yield (
                broken(wrong, node=node) if wrong else ok(f"pod {pod.name} sees what it asked for")
            )


@link("device-exclusive", "Look at the device plugin's settings for time-slicing and MPS.")
def device_exclusive(snapshot: Snapshot) -> Findings:
    alone = (
        p for p in snapshot.of(kinds.POD) if devices_asked(p) and not p.name.startswith(SHARER)
    )
    for one, other in combinations(alone, 2):
        if shared := seen_by_both(one, other):
            yield broken(f"pods {one.name} and {other.name} see the same device", *shared)


@link(
    "device-kept", "A systemd reload can take devices from running containers; check the runtime."
)
def device_kept(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        if pod.running and devices_seen(pod) and not pod.ready:
            failures = snapshot.events(pod, "Unhealthy")[-1:]
            finding = broken(f"pod {pod.name} no longer sees its device", *failures)
            yield replace(finding, final_after=ONE_MORE_LOOK if failures else None)


@link(
    "peers-reached",
    "Check that the nodes' security groups or firewall admit all traffic between them, and any "
    "network policy. The pod's log is in the evidence.",
)
def peers_reached(snapshot: Snapshot) -> Findings:
    for pod in (each for each in snapshot.pods if each.labels.get("app") == PEERS):
        ended = pod.ended("main")
        if ended.get("exitCode") == 1:
            last_lines = ended.get("message", "").strip().splitlines()[-3:]
            text = f"pod {pod.name} on node {pod.node} got no right answer from its peers"
            yield broken(text, *last_lines, final=True, pods=[pod])
