"""Removes stuck pods and detached PVCs from one namespace. All its state is in the cluster."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from functools import cached_property, partial

from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError
from kubevet.cluster.kinds import EVENT, NAMESPACE, POD, VOLUME, VOLUME_CLAIM
from kubevet.cluster.names import SANDBOX
from kubevet.cluster.objects import Obj, Pod, timestamp
from kubevet.errors import KubevetError
from kubevet.housekeeping.claims import (
    DETACHED,
    detached_since,
    due,
    mark,
    stuck_for,
    used_by,
    volume_of,
)
from kubevet.housekeeping.workloads import WORKLOADS, WantedClaims, unknown_owner
from kubevet.settings.values import format_duration

REMAKE_PAUSE = timedelta(minutes=5)
REMAKE_REASON = "StuckPodDeleted"
# Pods and workloads are listed again before a PVC is deleted. One listing covers one more deletion
# for every this many objects, which keeps a pass linear in a large namespace.
OBJECTS_PER_DELETION = 100


@dataclass(frozen=True)
class Action:
    """`verb` is delete, mark, unmark or keep; `done` says whether it was written."""

    verb: str
    kind: str
    name: str
    why: str
    done: bool = False
    error: str = ""

    def __str__(self) -> str:
        subject = f"{self.kind} {self.name}"
        if self.error:
            return f"could not {self.verb} {subject}: {self.error}"
        if self.verb == "keep":
            return f"kept {subject}: {self.why}"
        verb = f"{self.verb.removesuffix('e')}ed" if self.done else f"would {self.verb}"
        return f"{verb} {subject}: {self.why}"


@dataclass(frozen=True)
class Janitor:
    client: Client
    namespace: str
    claim_prefix: str
    delay: float
    _: KW_ONLY
    act: bool
    destroy_volumes: bool

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", self.namespace):
            raise KubevetError(f"{self.namespace!r} is not the name of a namespace.")
        if not self.claim_prefix.strip():
            raise KubevetError("The claim prefix is empty, and so would match every claim.")
        if not re.fullmatch(r"[a-z0-9][a-z0-9.-]*", self.claim_prefix):
            raise KubevetError(
                f"No claim's name can start with {self.claim_prefix!r}. "
                "The prefix is plain text, such as queue-, not a pattern."
            )
        if not 0 <= self.delay < math.inf:
            raise KubevetError(f"The delay must be 0s or longer, not {self.delay}.")

    def tidy(self, now: datetime | None = None) -> list[Action]:
        """Make one pass. An API error about one object becomes an action with an `error`."""
        return list(self.actions(now))

    def actions(self, now: datetime | None = None) -> Iterator[Action]:
        """Make one pass, and yield each action as it is taken. It is safe to stop at any point."""
        if not (namespace := self.client.find(NAMESPACE, self.namespace)):
            raise KubevetError(f"There is no namespace {self.namespace!r} on this cluster.")
        return filter(None, _Pass(self, now, SANDBOX in namespace.labels).run())


class _MissingRights(KubevetError):
    """Some kind of workload could not be listed, so no PVC is known to be detached."""


class _Pass:
    def __init__(self, janitor: Janitor, now: datetime | None, in_sandbox: bool) -> None:
        self.janitor = janitor
        self.in_sandbox = in_sandbox
        self.client = janitor.client
        self.now: Callable[[], datetime] = lambda: now or self.client.now()
        self.used: set[str] = set()
        self.deletions_covered = 0
        self._wanted: WantedClaims | None = None
        self._unreadable: list[str] = []

    def run(self) -> Iterator[Action | None]:
        for pod in self.client.each(POD, self.janitor.namespace):
            self.used |= used_by(pod)
            if missing := stuck_for(pod):
                yield _reporting_refusal(pod, partial(self.tend_pod, pod, missing))
        for volume_claim in self.client.each(VOLUME_CLAIM, self.janitor.namespace):
            matches = volume_claim.name.startswith(self.janitor.claim_prefix)
            if matches and not volume_claim.terminating:
                tend = partial(self.tend_volume_claim, volume_claim)
                yield _reporting_refusal(volume_claim, tend)

    def tend_pod(self, pod: Pod, missing: str) -> Action | None:
        why = f"its claim {missing} is missing"
        when, uid = self.remakes.get((pod.controller["uid"], pod.name), (None, None))
        # A record of this very pod means that its deletion did not go through.
        if when and uid != pod.uid and self.now() < when + REMAKE_PAUSE:
            again = timestamp(when + REMAKE_PAUSE)
            return _action("keep", pod, f"{why} even after a remake; next try at {again}")
        if self.janitor.act and uid != pod.uid:
            self.record_remake(pod, why)
        return self.delete(pod, why)

    @cached_property
    def remakes(self) -> dict[tuple[str, str], tuple[datetime, str]]:
        """For each StatefulSet and pod name: when we last deleted such a pod, and its uid."""
        events = self.client.each(EVENT, self.janitor.namespace, fields=f"reason={REMAKE_REASON}")
        return {
            (event.get("related", "uid"), event.subject.get("name", "")): (
                event.created,
                event.subject.get("uid", ""),
            )
            for event in sorted(events, key=lambda event: event.version)
        }

    def record_remake(self, pod: Pod, why: str) -> None:
        """Record the deletion in an Event, which outlives the pod and needs no workload rights."""
        place = {"namespace": pod.namespace}
        owner = {key: pod.controller[key] for key in ("apiVersion", "kind", "name", "uid")}
        self.client.create(
            {
                "apiVersion": "v1",
                "kind": "Event",
                "metadata": {"generateName": "kubevet-janitor-"} | place,
                "involvedObject": pod.reference | place,
                "related": owner | place,
                "type": "Normal",
                "reason": REMAKE_REASON,
                "message": f"Deleting the pod so that it is made anew: {why}",
                "source": {"component": "kubevet-janitor"},
                "firstTimestamp": timestamp(self.now()),
                "lastTimestamp": timestamp(self.now()),
            }
        )

    def tend_volume_claim(self, volume_claim: Obj) -> Action | None:
        janitor, now = self.janitor, self.now()
        if self.needed(volume_claim):
            return self.keep_needed(volume_claim)
        is_due = due(volume_claim, self.used, janitor.claim_prefix, janitor.delay, now)
        # Without --yes no PVC is marked, so report now what would later stop the deletion.
        if (is_due or not janitor.act) and (policy := self.destructive_policy(volume_claim)):
            volume = volume_of(volume_claim)
            risk = f"its volume {volume} would be destroyed (reclaim policy {policy})"
            return _action("keep", volume_claim, f"{risk}; that needs --destroy-volumes")
        since = detached_since(volume_claim, now)
        unused = "no pod uses it" if not since else f"no pod has used it since {timestamp(since)}"
        if is_due:
            if self.needed_after_relisting(volume_claim):
                return self.keep_needed(volume_claim)
            return self.delete(volume_claim, unused)
        why = f"{unused}; it goes after {format_duration(janitor.delay)} of that"
        if since:
            return _action("keep", volume_claim, why)
        return self.annotate("mark", volume_claim, mark(volume_claim, now), why)

    def destructive_policy(self, volume_claim: Obj) -> str | None:
        if self.janitor.destroy_volumes or not volume_of(volume_claim):
            return None
        volume = self.client.find(VOLUME, volume_of(volume_claim))
        policy: str = volume.spec["persistentVolumeReclaimPolicy"] if volume else "Retain"
        return None if policy == "Retain" else policy

    def needed(self, volume_claim: Obj) -> bool:
        return volume_claim.name in self.used or bool(self.wanted_by(volume_claim))

    def wanted_by(self, volume_claim: Obj) -> str | None:
        return unknown_owner(volume_claim) or self.wanted().by(volume_claim.name)

    def wanted(self) -> WantedClaims:
        """Read on first use, so that a pass with no detached PVC needs no right to workloads."""
        self._wanted = self._wanted or WantedClaims(self.workloads())
        if self._unreadable:
            raise _MissingRights(
                "a workload may still want it, and the janitor has no right to list "
                f"{', '.join(self._unreadable)}. The Role in deploy/janitor.yaml has those rights."
            )
        return self._wanted

    def workloads(self) -> Iterator[Obj]:
        for kind in (*WORKLOADS, VOLUME_CLAIM):
            try:
                yield from self.client.each(kind, self.janitor.namespace)
            except ApiError as error:
                if error.status != 403:
                    raise
                # A scenario can put in its sandbox only kinds that it may also list.
                if not self.in_sandbox:
                    self._unreadable.append(f"{kind.plural}.{kind.group}".rstrip("."))

    def needed_after_relisting(self, volume_claim: Obj) -> bool:
        """Whether a pod or workload has begun to use the PVC, which no precondition can detect."""
        if self.janitor.act and not self.deletions_covered:
            # What was wanted stays so for this pass, or its own deletions would free more claims.
            count = self.wanted().add_all(self.workloads())
            for pod in self.client.each(POD, self.janitor.namespace):
                self.used |= used_by(pod)
                count += 1
            self.deletions_covered = 1 + count // OBJECTS_PER_DELETION
        self.deletions_covered -= 1
        return self.needed(volume_claim)

    def keep_needed(self, volume_claim: Obj) -> Action | None:
        used = volume_claim.name in self.used
        why = "a pod uses it again" if used else f"{self.wanted_by(volume_claim)} still wants it"
        if DETACHED in volume_claim.annotations:
            return self.annotate("unmark", volume_claim, None, why)
        return None if used else _action("keep", volume_claim, why)

    def annotate(self, verb: str, volume_claim: Obj, value: str | None, why: str) -> Action | None:
        change = {"metadata": {"annotations": {DETACHED: value}}}
        try:
            if self.janitor.act:
                # Removing the mark is always safe, so only adding it depends on the PVC's version.
                self.client.patch(volume_claim, change, locked=value is not None)
        except ApiError as error:
            replaced = any(cause.get("field") == "metadata.uid" for cause in error.causes)
            if error.status in (404, 409) or replaced:
                return None
            return _action(verb, volume_claim, why, error=str(error))
        return _action(verb, volume_claim, why, done=self.janitor.act)

    def delete(self, obj: Obj, why: str) -> Action | None:
        if self.janitor.act and not self.client.delete(obj, grace=0, locked=True):
            return None  # changed or gone: the next pass judges what is there then
        return _action("delete", obj, why, done=self.janitor.act)


def _action(verb: str, obj: Obj, why: str, *, done: bool = False, error: str = "") -> Action:
    return Action(verb, obj.kind.name, obj.qualified, why, done, error)


def _reporting_refusal(obj: Obj, tend: Callable[[], Action | None]) -> Action | None:
    try:
        return tend()
    except (ApiError, _MissingRights) as error:
        return _action("delete", obj, "", error=str(error))
