"""Which pods are stuck for a claim, which claims are in use, and since when one is detached."""

import json
import re
from datetime import datetime

from kubevet.cluster.objects import Obj, Pod

DETACHED = "kubevet.dev/detached"
"""On a claim: `{"since": TIME, "volume": NAME}`. Clusters keep it between releases."""

# Older schedulers say only this; newer ones wrap it in "0/3 nodes are available: ...".
_MISSING = re.compile(r'persistentvolumeclaim "([^"]+)" not found')


def stuck_for(pod: Pod) -> str | None:
    """The claim for want of which this StatefulSet pod cannot be scheduled."""
    owned = pod.controller.get("kind") == "StatefulSet"
    if owned and pod.phase == "Pending" and pod.unschedulable and not pod.terminating:
        found = _MISSING.search(pod.condition("PodScheduled").message)
        return found[1] if found else None
    return None


def used_by(pod: Pod) -> set[str]:
    """The claims that a pod holds, whatever its phase; a stuck pod still holds its others."""
    return set(pod.volume_claims) - {stuck_for(pod) or ""}


def volume_of(claim: Obj) -> str:
    return str(claim.spec.get("volumeName", ""))


def mark(claim: Obj, now: datetime) -> str:
    """The value of the annotation that starts the claim's clock."""
    return json.dumps({"since": now.isoformat(), "volume": volume_of(claim)})


def detached_since(claim: Obj, now: datetime) -> datetime | None:
    """When the claim's clock started; None if it has none that can be trusted.

    A time before the claim was made came with a copy or a restore, and is another claim's.
    """
    try:
        record = json.loads(claim.annotations.get(DETACHED, ""))
        since = datetime.fromisoformat(record["since"])
        ours = record == {"since": record["since"], "volume": volume_of(claim)}
        return since if ours and claim.created <= since <= now else None
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def due(claim: Obj, used: set[str], prefix: str, delay: float, now: datetime) -> bool:
    """Whether it has been detached for long enough. As the last guard, it checks the rest again."""
    if claim.name in used or claim.terminating or not claim.name.startswith(prefix):
        return False
    return (now - (detached_since(claim, now) or now)).total_seconds() >= delay
