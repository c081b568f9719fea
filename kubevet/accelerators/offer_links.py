"""Links from a node's hardware to the devices that it offers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from kubevet.accelerators.components import is_claim_driver, is_plugin
from kubevet.accelerators.counts import declared_shares, gpus_in_its_type, miscount, resource_on
from kubevet.accelerators.known import accelerator_of
from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.accelerators.probes import NON_DEVICES, claims_gpus, devices_asked
from kubevet.accelerators.published import devices_in, with_published
from kubevet.accelerators.vendors.nvidia import OPERATOR_APPS
from kubevet.cluster import kinds
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import POOL, SANDBOX
from kubevet.cluster.objects import Json, Node, Pod
from kubevet.cluster.selectors import node_terms, untolerated, wants_node
from kubevet.cluster.taints import written
from kubevet.diagnosis.containers import in_trouble
from kubevet.diagnosis.links import Finding, Findings, Link, OperatorAdvice, broken, link, ok
from kubevet.diagnosis.pods import pull_trouble
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.discovery.accelerator import Accelerator
from kubevet.discovery.groups import reserving
from kubevet.platforms.known import ACCELERATOR_PLATFORMS

_SOME_MISSING = OperatorAdvice(
    "Read the device plugin's log: the driver works, but some devices are missing."
)
_MARKED_UNHEALTHY = (
    "The kubelet knows these devices, but their plugin has marked them unhealthy, or has stopped. "
    "Its log names the error of each."
)
_NOT_PULLED = "Check that pod's image, and the nodes' access to its registry."
_SHARES_DIFFER = "Compare the device plugin's sharing with the node's labels and with gpu.shares."


def _needs(snapshot: Snapshot) -> Iterator[tuple[Node, str]]:
    asked = (name for pod in snapshot.pods for name in (*pod.requests, *devices_asked(pod)))
    resources = {name for name in asked if "/" in name}
    used = {pod.node for pod in snapshot.pods}
    # A replacement is launched for a pod that still runs on the old node.
    used |= {c.status.get("nodeName", "") for c in snapshot.of(kinds.NODE_CLAIM) if not c.ready}
    devices = devices_in(snapshot.of(kinds.RESOURCE_SLICE))
    for node in snapshot.of(kinds.NODE):
        if snapshot.pending or node.name in used:
            node = with_published(node, devices)
            by_claim = any(map(claims_gpus, snapshot.pods))
            yield from ((node, r) for r in ([resource_on(node)] if by_claim else sorted(resources)))


_size_link = link(
    "machine-size", "Give the GPU pool a size that has a GPU, or correct its selector."
)


def _without_gpu(nodes: Iterable[Node]) -> Findings:
    for node in nodes:
        if gpus_in_its_type(node) == 0:
            yield broken(f"node {node.name} is a {node.instance_type}, which has no GPU")


@_size_link
def node_size(snapshot: Snapshot) -> Findings:
    return _without_gpu(node for node, resource in _needs(snapshot) if resource == NVIDIA_GPU)


@_size_link
def pool_size(snapshot: Snapshot) -> Findings:
    """This link is for a step that judges the nodes, perhaps before any pod has been made."""
    return _without_gpu(snapshot.of(kinds.NODE))


@link(
    "plugin-running",
    OperatorAdvice("Check the device plugin's image, tolerations and log, and the driver."),
    kinds.DAEMON_SET,
    kinds.NODE,
)
def plugin_running(snapshot: Snapshot) -> Findings:
    serves = is_claim_driver if any(map(claims_gpus, snapshot.pods)) else is_plugin
    for node, resource in _needs(snapshot):
        accelerator, there = accelerator_of(resource), snapshot.on(node)
        plugins = [pod for pod in there if serves(pod.name, pod, accelerator)]
        helpers = [pod for pod in there if pod.labels.get("app") in OPERATOR_APPS]
        offered = node.allocatable.get(resource) or resource in NON_DEVICES
        if serves is is_claim_driver:  # a driver's ResourceSlices outlast its pod
            offered = not plugins and offered
        for pod in [*helpers, *plugins]:
            if pod in plugins and pod.healthy:
                yield ok(f"device plugin {pod.name} runs", pod.condition("Ready").since)
            elif not (offered or pod.healthy or pod.phase == "Succeeded"):
                evidence, final = pull_trouble(snapshot, pod)
                what = "device plugin" if pod in plugins else "the GPU operator's pod"
                text = f"{what} {pod.qualified} is not running"
                unpulled = replace(broken(text, *evidence, final=final), advice=_NOT_PULLED)
                yield unpulled if evidence else in_trouble(snapshot, pod, text)
        name = accelerator.name if accelerator else ""
        in_image = any(each.runs_plugin_on(node, name) for each in ACCELERATOR_PLATFORMS)
        if not (plugins or offered or in_image):
            yield _no_plugin(snapshot, node, resource, serves)


def _no_plugin(
    snapshot: Snapshot,
    node: Node,
    resource: str,
    serves: Callable[[str, Pod, Accelerator | None], bool],
) -> Finding:
    text, accelerator = f"no device plugin has reached node {node.name}", accelerator_of(resource)
    found = [
        d for d in snapshot.of(kinds.DAEMON_SET) if serves(d.name, pod_template(d), accelerator)
    ]
    if not found:
        absent = broken(text, f"the cluster has no DaemonSet with a device plugin for {resource}")
        return replace(absent, advice="Install the device plugin.")
    reasons = {each: _kept_off(pod_template(each).spec, node) for each in found}
    evidence = [
        f"{each} {why}" for each, why in reasons.items() if why and SANDBOX not in each.labels
    ]
    if all(reasons.values()) and evidence:
        advice = "Label the nodes as the plugin expects, or change what it selects and tolerates."
        final = all(_is_barred(pod_template(each).spec, node, snapshot.pods) for each in found)
        return replace(broken(text, *evidence, final=final), advice=advice)
    return broken(text, *(f"{each} should reach it" for each, why in reasons.items() if not why))


def _kept_off(spec: Json, node: Node) -> str:
    """Say why the pod stays off the node. Our own taint is no reason, as a copy tolerates it."""
    if not wants_node(spec, node.labels, node.name):
        selected = [f"{key}={value}" for key, value in (spec.get("nodeSelector") or {}).items()]
        terms = [
            " and ".join(
                " ".join([each["key"], each["operator"], *each.get("values", [])])
                for each in term.get("matchExpressions") or []
            )
            for term in node_terms(spec)
        ]
        wanted = ", and ".join(filter(None, [*selected, "; or ".join(terms)]))
        return f"selects node labels that the node lacks: {wanted}"
    taints = untolerated(spec, _teams_taints(node))
    return f"does not tolerate {', '.join(map(written, taints))}" if taints else ""


def _teams_taints(node: Node) -> list[Json]:
    is_ours = SANDBOX in node.labels
    return [t for t in node.taints if not (is_ours and t.get("value") == node.labels.get(POOL, ""))]


def _is_barred(spec: Json, node: Node, pods: Iterable[Pod]) -> bool:
    """A label may yet come, and a start-up taint go. A taint that our pods tolerate is for good."""
    named = {each.get("key") for pod in pods for each in pod.spec.get("tolerations") or []}
    return any(taint["key"] in named for taint in reserving(untolerated(spec, _teams_taints(node))))


def resource_offered(promised_shares: int | None = None) -> Link:
    @link(
        "resource-offered",
        OperatorAdvice("Read the device plugin's log, and the driver's messages on that node."),
        kinds.NODE_CLAIM,
        kinds.NODE,
    )
    def inspect(snapshot: Snapshot) -> Findings:
        for node, resource in _needs(snapshot):
            offered, node_claim = node.allocatable.get(resource, 0), snapshot.node_claim_of(node)
            wrong = miscount(node, node_claim, resource, promised_shares)
            if offered and (resource in NON_DEVICES or not wrong):
                yield ok(f"node {node.name} offers {offered} {resource}")
            elif resource not in NON_DEVICES:
                finding = broken(
                    f"node {node.name} offers {offered} {resource}",
                    f"it {wrong}",
                    f"it runs {node.system or 'an unknown image'}",
                    *snapshot.warnings(node),
                )
                shared = declared_shares(node, resource, promised_shares)
                advice = _SHARES_DIFFER if shared else _SOME_MISSING
                if unhealthy := node.capacity.get(resource, 0) - offered > 0:
                    advice = _MARKED_UNHEALTHY
                yield replace(finding, advice=advice if offered or unhealthy else "")

    return inspect
