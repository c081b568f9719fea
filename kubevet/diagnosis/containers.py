"""Why a pod's container is not running, and where there is more to read about it."""

from dataclasses import replace

from kubevet.cluster.objects import Json, Pod, dig
from kubevet.diagnosis.links import Finding, broken
from kubevet.diagnosis.snapshot import Snapshot

NEVER_RAN = (
    "The container never ran, so it has no log. The message above is the kubelet's or the "
    "container runtime's, and names what it lacks."
)
OUT_OF_MEMORY = (
    "The kernel killed the container for lack of memory. Compare its memory limit with what it "
    "needs, and look for a shortage on its node."
)
NOT_ALIVE = "The kubelet killed the container because its probe failed. Check that probe."
_COULD_NOT_START = ("StartError", "ContainerCannotRun")
LOG_LINES, LOG_CHARACTERS = 5, 500


def in_trouble(snapshot: Snapshot, pod: Pod, text: str, *, final: bool = False) -> Finding:
    """A broken link with the state of the pod's failed container, and the end of its log.

    Where the log cannot tell the cause, the finding has advice of its own.
    """
    status = pod.troubled or {}
    ended = pod.ended(status.get("name", ""))
    unhealthy = snapshot.events(pod, "Unhealthy") if ended else []
    killed_by = [e for e in unhealthy if e.message.startswith(("Liveness", "Startup"))][-1:]
    evidence = [pod.summary, _end_of_log(snapshot, pod, status), *killed_by]
    finding = broken(text, *evidence, final=final, pods=[pod])
    if ended.get("reason") == "OOMKilled":
        return replace(finding, advice=OUT_OF_MEMORY)
    refused = dig(status, "state", "waiting", "message") and not ended
    if refused or ended.get("reason") in _COULD_NOT_START:
        return replace(finding, advice=NEVER_RAN)
    return replace(finding, advice=NOT_ALIVE) if killed_by else finding


def _end_of_log(snapshot: Snapshot, pod: Pod, status: Json) -> str:
    lines = snapshot.last_logs.get((pod.uid, status.get("name", "")), "").strip().splitlines()
    if not lines or lines[-1].strip() in pod.summary:
        return ""
    return f"its log ends: {' | '.join(lines[-LOG_LINES:])[-LOG_CHARACTERS:]}"


def restarts_since_ready(versions: list[Pod]) -> int:
    """Restarts since the pod first became ready. `versions` has the oldest first."""
    first = next((each for each in versions if each.healthy), None)
    return versions[-1].restarts - (first.restarts if first else 0)
