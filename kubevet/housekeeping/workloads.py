"""Which PVCs the workloads' templates refer to, whether or not they have a pod right now."""

import re
import sys
from collections.abc import Iterable

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Obj, dig

WORKLOADS = (
    kinds.STATEFUL_SET,
    kinds.DEPLOYMENT,
    kinds.DAEMON_SET,
    kinds.REPLICA_SET,
    kinds.REPLICATION_CONTROLLER,
    kinds.JOB,
    kinds.CRON_JOB,
)


def unknown_owner(obj: Obj) -> str | None:
    """Name an owner that has no pod template to show which PVCs it needs, such as a database."""
    known = {(kind.api_version, kind.name) for kind in (kinds.POD, *WORKLOADS)}
    for owner in obj.metadata.get("ownerReferences", []):
        if (owner["apiVersion"], owner["kind"]) not in known:
            return f"{owner['kind']} {owner['name']}"
    return None


class WantedClaims:
    def __init__(self, workloads: Iterable[Obj]) -> None:
        self._named: dict[str, str] = {}
        self._numbered: dict[str, dict[range, str]] = {}
        self.add_all(workloads)

    def add_all(self, workloads: Iterable[Obj]) -> int:
        """Return how many were read."""
        count = 0
        for workload in workloads:
            count += 1
            if workload.kind is kinds.VOLUME_CLAIM:
                self._add_source(workload.spec, workload)
            elif not _retired(workload):
                self._add(workload)
        return count

    def _add(self, workload: Obj) -> None:
        spec = workload.get("spec", "jobTemplate", "spec", default=workload.spec)
        for volume in dig(spec, "template", "spec", "volumes", default=[]):
            if name := dig(volume, "persistentVolumeClaim", "claimName"):
                self._named.setdefault(name, str(workload))
            self._add_source(dig(volume, "ephemeral", "volumeClaimTemplate", "spec"), workload)
        first = dig(spec, "ordinals", "start", default=0)
        ordinals = range(first, first + spec.get("replicas", 1))
        if unknown_owner(workload):  # An operator may scale it up again, as after hibernation.
            ordinals = range(sys.maxsize)
        for template in spec.get("volumeClaimTemplates") or []:
            stem = f"{dig(template, 'metadata', 'name')}-{workload.name}"
            self._numbered.setdefault(stem, {})[ordinals] = str(workload)
            self._add_source(template.get("spec"), workload)

    def _add_source(self, claim_spec: Json | None, holder: Obj) -> None:
        """A claim that is yet to get its volume needs the claim that it is cloned from."""
        for field in ("dataSource", "dataSourceRef"):
            is_clone = dig(claim_spec, field, "kind") == kinds.VOLUME_CLAIM.name
            if is_clone and not dig(claim_spec, "volumeName"):
                self._named.setdefault(dig(claim_spec, field, "name"), str(holder))

    def by(self, volume_claim: str) -> str | None:
        """A workload that refers to the PVC of that name."""
        if found := re.fullmatch(r"(.+)-(0|[1-9][0-9]*)", volume_claim):
            for ordinals, workload in self._numbered.get(found[1], {}).items():
                if int(found[2]) in ordinals:
                    return workload
        return self._named.get(volume_claim)


def _retired(workload: Obj) -> bool:
    """Whether it is a finished Job, or an old ReplicaSet that its Deployment keeps as history."""
    if workload.kind is kinds.JOB:
        return workload.condition("Complete").true or workload.condition("Failed").true
    is_revision = (
        workload.kind is kinds.REPLICA_SET and workload.controller.get("kind") == "Deployment"
    )
    return is_revision and workload.spec.get("replicas") == 0
