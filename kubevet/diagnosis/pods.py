"""Links from a manifest to a running container."""

import re
from dataclasses import replace

from kubevet.cluster import kinds
from kubevet.cluster.errors import admission_lags, is_rule, webhooks_down
from kubevet.cluster.names import FATE
from kubevet.cluster.objects import Obj, Pod, dig
from kubevet.diagnosis.containers import in_trouble, restarts_since_ready
from kubevet.diagnosis.links import (
    ONE_MORE_LOOK,
    Finding,
    Findings,
    OperatorAdvice,
    broken,
    link,
    ok,
)
from kubevet.diagnosis.snapshot import Snapshot

_REFUSED = re.compile(r"forbidden|denied|is invalid")
_TRANSIENT = re.compile(r"serviceaccount .* not found|being terminated")
_NO_SUCH_IMAGE = re.compile(r"not found|manifest unknown|access denied|InvalidImageName|NeverPull")
_NO_DISK = re.compile(r"low on resource: ephemeral-storage|no space left on device")
CRASHES = 3
SATISFY_THE_RULE = (
    "Satisfy it with the [workloads] or [images] settings, or exempt the namespaces kubevet-* "
    "and objects with the label kubevet.dev/run."
)


def pull_trouble(snapshot: Snapshot, pod: Pod) -> tuple[list[str], bool]:
    """Why the pod cannot pull its image, and whether the failure is permanent."""
    reasons = [dig(status, "state", "waiting", "reason", default="") for status in pod.statuses]
    if not any("Image" in reason for reason in reasons):
        return [], False
    evidence = [pod.summary, *map(str, snapshot.events(pod, "Failed")[:1])]
    return evidence, any(map(_NO_SUCH_IMAGE.search, evidence))


def refusal(what: str, words: str, *, final: bool) -> Finding:
    """Only a policy can be satisfied. To exempt kubevet from a fault would hide the fault."""
    if down := webhooks_down(words):
        text = f"the webhook {down[0]} is down, so the cluster refuses {what}"
        advice = "Restore that webhook. Until then it refuses other teams' objects too."
        is_gone = re.search(r'service "[^"]+" not found', words)
        finding = replace(broken(text, words, final=final), advice=advice)
        return replace(finding, final_after=ONE_MORE_LOOK if is_gone else None)
    finding = broken(f"the cluster refused {what}", words, final=final)
    return replace(finding, advice=SATISFY_THE_RULE) if is_rule(words) else finding


admission_link = link("admitted", "No policy made this refusal. Restore what it names.")


@admission_link
def admitted(snapshot: Snapshot) -> Findings:
    for event in (e for e in snapshot.of(kinds.EVENT) if e.namespace in snapshot.namespaces):
        transient = _TRANSIENT.search(event.message) or admission_lags(event.message)
        if event.reason == "FailedCreate" and not transient:
            is_final = bool(_REFUSED.search(event.message)) and not webhooks_down(event.message)
            if is_final or not snapshot.pods:
                yield refusal("to create a pod", str(event), final=is_final)


@link(
    "pod-created",
    "Read the log of kube-controller-manager.",
    kinds.DEPLOYMENT,
    kinds.STATEFUL_SET,
    kinds.JOB,
)
def pod_created(snapshot: Snapshot) -> Findings:
    made = {(pod.namespace, pod.app) for pod in snapshot.of(kinds.POD)}
    for kind in (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.JOB):
        for workload in snapshot.of(kind):
            wanted = workload.spec.get("replicas", workload.spec.get("parallelism"))
            app = kinds.POD(workload.spec.get("template") or {}).app
            idle = workload.terminating or workload.spec.get("suspend") or _ended(workload)
            # Only in the scenario's namespaces does the snapshot hold every pod.
            judged = wanted and app and not idle and workload.namespace in snapshot.namespaces
            if judged and (workload.namespace, app) not in made:
                yield broken(f"{workload} has no pod", *workload.conditions.values())
    for pod in snapshot.pods:
        yield ok(f"pod {pod.name} was admitted and created")


def _ended(job: Obj) -> bool:
    return job.condition("Complete").true or job.condition("Failed").true


@link(
    "scheduled",
    "Compare the pod's requests, selector and tolerations with the nodes.",
    kinds.POD,
    kinds.NODE,
    kinds.NODE_POOL,
)
def scheduled(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        node = next((each for each in snapshot.of(kinds.NODE) if each.name == pod.node), None)
        if node and not pod.status.get("extendedResourceClaimStatus"):
            for name in pod.requests:
                if not node.allocatable.get(name):
                    text = f"pod {pod.name} was put on {pod.node}, which offers no {name}"
                    yield broken(text, pods=[pod])
        if (reason := pod.status.get("reason", "")).startswith("OutOf"):
            yield broken(
                f"pod {pod.name} was put on a node without room", reason, final=True, pods=[pod]
            )
        elif pod.node:
            yield ok(f"pod {pod.name} was scheduled", pod.condition("PodScheduled").since)
        else:
            scheduler = f"its scheduler is {pod.spec.get('schedulerName')}"
            events = [*map(str, snapshot.warnings(pod))] or [pod.summary, scheduler]
            yield broken(f"pod {pod.name} was not scheduled", *events, pods=[pod])


@link("disk-space", "Give the nodes a larger disk; Karpenter's default is 20Gi.", kinds.NODE)
def disk_space(snapshot: Snapshot) -> Findings:
    filled = {pod.node for pod in snapshot.pods_with_fate("goes")}
    for pod in (each for each in snapshot.pods if each.node not in filled):
        if _NO_DISK.search(pod.summary):
            text = f"node {pod.node} ran out of disk for pod {pod.name}"
            finding = broken(text, pod.summary, final=pod.finished)
            yield replace(finding, final_after=ONE_MORE_LOOK)


@link(
    "image-pulled", "The error above is the registry's. Every image is a setting, under [images]."
)
def image_pulled(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        evidence, final = pull_trouble(snapshot, pod)
        if evidence:
            yield broken(f"pod {pod.name} cannot pull its image", *evidence, final=final)


@link(
    "running",
    "Read the pod's log and events, which are saved with the evidence.",
    kinds.POD,
    kinds.NODE,
)
def running(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        if pod.running and not pod.labels.get(FATE) and _has_crashed(snapshot, pod):
            final = not pod.ready and pod.restarts >= CRASHES
            how = "keeps crashing" if pod.restarts >= CRASHES else "has crashed"
            yield in_trouble(snapshot, pod, f"pod {pod.name} {how}", final=final)
        elif pod.running or pod.phase == "Succeeded":
            yield ok(f"pod {pod.name} started", pod.condition("Initialized").since)
        elif pod.node and not (pod.finished and pod.labels.get(FATE)) and not _starting(pod):
            # A controller replaces a pod that was disrupted, but would only repeat a rejection.
            replaced = pod.controller and pod.condition("DisruptionTarget").true
            final = (pod.finished and not replaced) or pod.restarts >= CRASHES
            yield in_trouble(snapshot, pod, f"pod {pod.name} is not running", final=bool(final))


def _has_crashed(snapshot: Snapshot, pod: Pod) -> bool:
    """Whether a container is down, or has restarted since the pod first became ready."""
    down = pod.troubled and not pod.ready and not dig(pod.troubled, "state", "running")
    return bool(down or restarts_since_ready(snapshot.versions(pod)))


def _starting(pod: Pod) -> bool:
    """Whether the pod is scheduled and Pending, with no container in trouble."""
    usual = (None, "ContainerCreating", "PodInitializing")
    return (
        bool(pod.node)
        and pod.phase == "Pending"
        and all(dig(status, "state", "waiting", "reason") in usual for status in pod.statuses)
        and not any(pod.ended(status["name"]).get("exitCode") for status in pod.statuses)
    )


@link(
    "running",
    OperatorAdvice("Read the pod's events, and the kubelet's log on that node."),
    kinds.POD,
    kinds.NODE,
)
def started(snapshot: Snapshot) -> Findings:
    """This link follows those that read a probe's report, since a probe reports while Pending."""
    for pod in snapshot.pods:
        if _starting(pod):
            yield broken(f"pod {pod.name} is not running", pod.summary, pods=[pod])


def failing_probes(snapshot: Snapshot, pods: list[Pod]) -> Findings:
    for pod in pods:
        # A pod whose own container has ended is kept running by a sidecar, and is not ready either.
        ended = any(
            dig(status, "state", "terminated") for status in pod.status.get("containerStatuses", [])
        )
        if pod.running and not (pod.ready or ended):
            failures = snapshot.events(pod, "Unhealthy")[-1:]
            yield broken(f"pod {pod.name} runs, but fails its readiness probe", *failures)


@link("probe-answered", "Read the pod's log, and check that the kubelet can reach the pod.")
def probe_answered(snapshot: Snapshot) -> Findings:
    return failing_probes(snapshot, snapshot.pods)
