"""An admission rule that refuses a deletion stops teardown, expiry and `sweep` alike.

Kubernetes can be asked about a deletion only once the object exists. For a PersistentVolumeClaim
that is too late, so a probe that can get no volume is deleted first.
"""

import hashlib
import json
from collections.abc import Callable

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.dry_runs import unless_refused
from kubevet.cluster.errors import ApiError, is_rule
from kubevet.cluster.names import PROBE, RUN, SANDBOX
from kubevet.cluster.objects import Json, Kind, Obj, dig
from kubevet.errors import NotAllowed
from kubevet.scenario import allowed
from kubevet.scenario.admitted import EXEMPT
from kubevet.scenario.matchers import matcher
from kubevet.scenario.ownership import OURS, create_own
from kubevet.scenario.waits import Waiter

HOLDERS = (kinds.NAMESPACE, kinds.NODE_POOL)
"""These hold what costs money, and are still empty when their deletion is tried."""
KEPT = "kept"
"""This value of the probe's label marks one of them that may not be deleted."""
_STUCK = "NamespaceDeletionContentFailure"
_PROBED_FIELDS = ("storageClassName", "accessModes", "resources", "volumeMode")


def require_deletable(client: Client, workload: Obj) -> None:
    """Teardown ends an undeletable workload's pods with its namespace, but expiry could not."""
    if refusal := _refusal_to_delete(client, workload, dry_run=True):
        what = f"{workload.kind.name} {workload.name}"
        raise NotAllowed(f"its {what} could never expire: {refusal}. {EXEMPT}")


def require_none_kept(client: Client, kind: Kind[Obj]) -> None:
    """An object that a rule has kept answers for later scenarios, so that they leave no more."""
    kept = client.each(kind, labels=f"{OURS},{PROBE}={KEPT}")
    if found := next((each for each in kept if not each.terminating), None):
        require_not_kept(client, found)


def require_not_kept(client: Client, obj: Obj) -> None:
    if refusal := _refusal_to_delete(client, obj, dry_run=True):
        client.patch(obj, {"metadata": {"labels": {PROBE: KEPT}}})
        raise NotAllowed(f"its {obj.kind.name} could never be deleted: {refusal}. {EXEMPT}")


class ClaimProbes:
    """`new_namespace` takes a suffix and labels. No step sees what is in that namespace."""

    def __init__(self, box: Waiter, new_namespace: Callable[[str, Json], Obj]) -> None:
        self._box, self._client, self._new_namespace = box, box.client, new_namespace
        self._deletable: set[str] = set()

    def require_deletable(self, manifest: Json) -> None:
        for claim in allowed.volume_claims(manifest):
            if (digest := _digest(claim)) in self._deletable:
                continue
            if refusal := self._earlier_refusal(digest) or self._probe(claim, digest):
                why = f"no volume was made, since its claim could never be deleted: {refusal}"
                raise NotAllowed(f"{why}. {EXEMPT}")
            self._deletable.add(digest)

    def _earlier_refusal(self, digest: str) -> str:
        """A refused probe stays until the rule changes, so it answers for later runs too.

        So does a scenario's claim that a rule has kept, such as one that protects only bound ones.
        """
        for namespace in self._client.each(kinds.NAMESPACE, labels=OURS):
            if (why := _why_stuck(namespace)) and namespace.labels.get(PROBE, digest) == digest:
                claims = self._client.each(kinds.VOLUME_CLAIM, namespace.name)
                if not all(each.terminating for each in claims):
                    return why
        return ""

    def _probe(self, claim: Json, digest: str) -> str:
        box, client = self._box, self._client
        namespace = self._new_namespace(f"probe-{digest}", {PROBE: digest})
        probe, refusal = _without_a_volume(claim, namespace), ""
        admitted = unless_refused(client, probe)
        if admitted and admitted.spec.get("volumeName") == probe["spec"]["volumeName"]:
            refusal = _refusal_to_delete(client, create_own(client, probe, {PROBE: digest}))
        if _refusal_to_delete(client, namespace) or not refusal:
            return refusal
        # The rule may exempt the controllers, and it is they that delete a scenario's claims.
        source = box.named(kinds.NAMESPACE, namespace.name)
        stuck = box.eventually(source, _gone_or_stuck(), within="reaction", patient=True)
        return refusal if stuck else ""


def why_probe_stays(namespace: Obj) -> str:
    return _why_stuck(namespace) if PROBE in namespace.labels else ""


def _why_stuck(namespace: Obj) -> str:
    stuck = namespace.condition(_STUCK)
    is_refused = stuck.true and is_rule(stuck.message)
    return stuck.message.split(" remaining: ", 1)[-1].rstrip(".") if is_refused else ""


def _digest(claim: Json) -> str:
    """A rule may protect only the claims that have a certain label or class."""
    labels = dig(claim, "metadata", "labels", default={})
    shared = {key: value for key, value in labels.items() if key not in (RUN, SANDBOX)}
    traits = json.dumps([shared, claim["spec"].get("storageClassName")], sort_keys=True)
    return hashlib.sha256(traits.encode()).hexdigest()[:8]


def _without_a_volume(claim: Json, namespace: Obj) -> Json:
    """Return a copy that waits for a volume which does not exist, so that none is provisioned."""
    labels = dig(claim, "metadata", "labels", default={}) | {PROBE: namespace.labels[PROBE]}
    metadata = {"name": "probe", "namespace": namespace.name, "labels": labels}
    metadata["annotations"] = dig(claim, "metadata", "annotations")
    spec = {key: claim["spec"].get(key) for key in _PROBED_FIELDS} | {"volumeName": namespace.name}
    return {"apiVersion": "v1", "kind": kinds.VOLUME_CLAIM.name, "metadata": metadata, "spec": spec}


@matcher("the probe's namespace to go")
def _gone_or_stuck(found: list[Obj]) -> str | None:
    return None if all(each.condition(_STUCK).true for each in found) else "it is still there"


def _refusal_to_delete(client: Client, obj: Obj, *, dry_run: bool = False) -> str:
    try:
        client.delete(obj, dry_run=dry_run)
    except ApiError as error:
        if is_rule(error.message):
            return error.message.rstrip(".")
        if not error.for_lack_of_rights:
            raise
    return ""
