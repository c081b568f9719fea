"""A claim that has bound someone else's volume is never deleted, as the volume could go with it.

Kubernetes gives a waiting claim any free volume of its class, even one that came after our look.
"""

import re
from collections.abc import Iterator
from functools import partial

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import RUN
from kubevet.cluster.objects import Json, Obj
from kubevet.errors import KubevetError
from kubevet.scenario.waits import Waiter

FINALIZER = "kubevet.dev/foreign-volume"
_MATCHED = "pv.kubernetes.io/bound-by-controller"
"""Kubernetes sets this on a free volume that it gives to a claim. A new volume is born bound."""


def _is_foreign(volume: Obj, volume_claim: Obj) -> bool:
    if RUN in volume.labels or volume_claim.uid in volume.name:
        return False
    return _MATCHED in volume.annotations or volume.created < volume_claim.created


def keep_claims(client: Client, volume_claims: list[Obj]) -> Iterator[tuple[Obj, Obj]]:
    """Put a finalizer on each claim with a foreign volume, and yield the claim and the volume.

    The finalizer holds against all that deletes a claim: a scale-down, expiry and its namespace.
    """
    if not volume_claims:
        return
    by_uid = {each.uid: each for each in volume_claims}
    # A volume names its claim before the claim names the volume.
    for volume in client.each(kinds.VOLUME):
        volume_claim = by_uid.get(volume.get("spec", "claimRef", "uid"))
        if volume_claim and _is_foreign(volume, volume_claim):
            client.rewrite(volume_claim, _with_finalizer)
            yield volume_claim, volume


def _with_finalizer(volume_claim: Obj) -> Json:
    if FINALIZER in volume_claim.finalizers or volume_claim.terminating:
        return {}
    return {"metadata": {"finalizers": [*volume_claim.finalizers, FINALIZER]}}


def why_kept(volume_claim: Obj, volume: Obj) -> str:
    return (
        f"Kubernetes bound {volume}, which the run did not make, to {volume_claim}. That claim is "
        "kept, since the volume could be deleted with it. Set the volume's "
        f"persistentVolumeReclaimPolicy to Retain, remove the claim's finalizer {FINALIZER}, and "
        "then the volume's claimRef. A pod of the scenario may have written to the volume."
    )


def why_retained(volume: Obj) -> str:
    if volume.spec.get("persistentVolumeReclaimPolicy") != "Retain" or volume.terminating:
        return ""
    claim = "{namespace}/{name}".format_map(volume.spec["claimRef"])
    return (
        f"{volume} is still there, since its reclaim policy is Retain. It had the claim {claim}. "
        "No sweep removes it: if it is not needed, delete it and its disk."
    )


def retained_volumes(client: Client, run: str | None) -> list[str]:
    """Describe the volumes that have outlived a claim of that run, or of any."""
    of_run = re.compile(rf"kubevet-{re.escape(run) if run else '[0-9a-f]{8}'}-\d").match
    released = (v for v in client.each(kinds.VOLUME) if v.status.get("phase") == "Released")
    ours = (v for v in released if of_run(v.get("spec", "claimRef", "namespace", default="")))
    return list(filter(None, map(why_retained, ours)))


class VolumeWatch:
    """Ends a scenario as soon as one of its claims has a foreign volume."""

    def __init__(self, box: Waiter) -> None:
        self._box = box
        self._claims: dict[str, Informer[Obj]] = {}
        self._judged: set[str] = set()

    def watch(self, namespace: str) -> None:
        own = f"metadata.namespace={namespace}"  # A step's informer for them is not private.
        self._claims[namespace] = self._box.informer(
            kinds.VOLUME_CLAIM, namespace, fields=own, private=True
        )

    def keep_watch(self) -> None:
        self._judge(self.volume_claims(), bound=True)

    def volume_claims(self) -> list[Obj]:
        return [each for source in self._claims.values() for each in source()]

    def require_own(self) -> None:
        """Look now, before something that may delete a claim."""
        read = partial(self._box.client.each, kinds.VOLUME_CLAIM)
        self._judge([each for namespace in self._claims for each in read(namespace)], bound=False)

    def _judge(self, volume_claims: list[Obj], *, bound: bool) -> None:
        new = [each for each in volume_claims if each.uid not in self._judged]
        settled = [each for each in new if each.status.get("phase") == "Bound"]
        if kept := list(keep_claims(self._box.client, settled if bound else new)):
            raise KubevetError(why_kept(*kept[0]))
        self._judged.update(each.uid for each in settled)
