"""Which pods lack a PersistentVolumeClaim (PVC), which PVCs are used, and since when not."""

import json
import re
from datetime import datetime

from kubevet.cluster.objects import Obj, Pod

DETACHED = "kubevet.dev/detached"
"""An annotation on a PVC: `{"since": TIME, "volume": NAME}`. It outlasts kubevet upgrades."""

# Older schedulers say only this; newer ones wrap it in "0/3 nodes are available: ...".
_MISSING = re.compile(r'persistentvolumeclaim "([^"]+)" not found')


def stuck_for(pod: Pod) -> str | None:
    """The name of the missing PVC that keeps this StatefulSet pod from being scheduled."""
    owned = pod.controller.get("kind") == "StatefulSet"
    if owned and pod.phase == "Pending" and pod.unschedulable and not pod.terminating:
        found = _MISSING.search(pod.condition("PodScheduled").message)
        return found[1] if found else None
    return None


def used_by(pod: Pod) -> set[str]:
    """The PVCs that a pod uses, whatever its phase. A stuck pod still uses its other PVCs."""
    return set(pod.volume_claims) - {stuck_for(pod) or ""}


def volume_of(volume_claim: Obj) -> str:
    return str(volume_claim.spec.get("volumeName", ""))


def mark(volume_claim: Obj, now: datetime) -> str:
    """The value of the annotation that records since when the PVC is detached."""
    return json.dumps({"since": now.isoformat(), "volume": volume_of(volume_claim)})


def detached_since(volume_claim: Obj, now: datetime) -> datetime | None:
    """Since when the PVC is marked as detached; None if it has no mark that can be trusted.

    A mark that is older than the PVC came with a copy or a restore, and belongs to another PVC.
    """
    try:
        record = json.loads(volume_claim.annotations.get(DETACHED, ""))
        since = datetime.fromisoformat(record["since"])
        ours = record == {"since": record["since"], "volume": volume_of(volume_claim)}
        return since if ours and volume_claim.created <= since <= now else None
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def due(volume_claim: Obj, used: set[str], prefix: str, delay: float, now: datetime) -> bool:
    """Whether the PVC may be deleted now. As a last guard, this rechecks its use and prefix."""
    name = volume_claim.name
    if name in used or volume_claim.terminating or not name.startswith(prefix):
        return False
    return (now - (detached_since(volume_claim, now) or now)).total_seconds() >= delay
