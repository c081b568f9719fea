"""Links that break only on a full node."""

from dataclasses import replace

from kubevet.cluster import kinds
from kubevet.cluster.objects import Event
from kubevet.diagnosis.links import Findings, broken, link
from kubevet.diagnosis.snapshot import Snapshot

NO_FURTHER_ADDRESS_SECONDS = 45
"""A network plugin that is still adding addresses would have served some pod by then."""
_NO_ADDRESS = ("IP address", "no IP addresses available", "No available addresses")
NO_SANDBOX = "FailedCreatePodSandBox"


def is_for_an_address(event: Event) -> bool:
    return event.reason == NO_SANDBOX and any(words in event.message for words in _NO_ADDRESS)


@link(
    "size-reckoned",
    "Its autoscaler would launch such nodes for pods that do not fit. Put the kubelet's settings "
    "where the autoscaler sees them, or raise its allowance for memory overhead.",
)
def as_large_as_reckoned(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pending:
        if "Insufficient" in pod.summary or "Too many pods" in pod.summary:
            text = f"the node has no room for pod {pod.name}, though its autoscaler reckons so"
            yield broken(text, pod.summary)


@link("addresses-suffice", "Compare the node's maxPods with its addresses, and check the subnet.")
def addresses_suffice(snapshot: Snapshot) -> Findings:
    nodes = {node.name: node for node in snapshot.of(kinds.NODE)}
    waiting = [pod for pod in snapshot.pods if pod.node and not pod.status.get("podIP")]
    for pod in (each for each in waiting if each.phase == "Pending"):
        for event in snapshot.events(pod, NO_SANDBOX)[-1:]:
            if is_for_an_address(event):
                text = f"node {pod.node} has admitted {len(waiting)} pod(s) that get no address"
                finding = broken(text, event, node=nodes.get(pod.node))
                yield replace(finding, final_after=NO_FURTHER_ADDRESS_SECONDS)
