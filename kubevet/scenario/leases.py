"""Cluster-wide Leases for shared things, and the record of what must be put back.

A Lease's `kubevet.dev/restore` annotation is a stored format: later releases must read it.
"""

import json

from kubevet.cluster import cordons, kinds
from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import CORDONED, EXPIRES, MANAGED_BY, RESTORE, RUN, SANDBOX
from kubevet.cluster.objects import Json, Node, Obj, timestamp
from kubevet.cluster.taints import MAINTENANCE
from kubevet.diagnosis.cleanup import leaving
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.permissions import LEASE_NAMESPACE
from kubevet.errors import KubevetError
from kubevet.scenario.admission import under_rules
from kubevet.scenario.matchers import Check
from kubevet.scenario.ownership import create_own, expired, stamp
from kubevet.scenario.sandbox import Sandbox

VARIABLE_FORMAT, NODE_FORMAT = 1, 2


def find_lease(client: Client | Inventory, thing: str) -> Obj | None:
    return client.find(kinds.LEASE, f"kubevet-{thing}", LEASE_NAMESPACE)


def _manifest(box: Sandbox, thing: str, for_the_run: bool) -> Json:
    holder = box.session.id if for_the_run else box.name
    labels = {k: v for k, v in box.labels.items() if k != SANDBOX or not for_the_run}
    manifest = {
        "apiVersion": kinds.LEASE.api_version,
        "kind": "Lease",
        "metadata": {"name": f"kubevet-{thing}", "namespace": LEASE_NAMESPACE},
        "spec": {
            "holderIdentity": holder,
            "leaseDurationSeconds": box.seconds_left,
            "renewTime": box.client.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        },
    }
    stamp(manifest, labels, timestamp(box.expires), box.settings.workloads)
    return manifest


def write_for_the_run(box: Sandbox, thing: str, annotations: dict[str, str]) -> None:
    """Add annotations to a Lease that only this run uses, and that ends with it."""
    manifest = _manifest(box, thing, for_the_run=True)
    lease = create_own(box.client, manifest, {RUN: box.session.id})
    renewed = annotations | {EXPIRES: timestamp(box.expires)}
    box.client.patch(lease, {"metadata": {"annotations": renewed}})


def take_lease(box: Sandbox, thing: str, *, for_the_run: bool = False) -> Obj:
    """Wait for the Lease on `thing`, and keep it until the scenario, or the run, ends."""
    manifest = _manifest(box, thing, for_the_run)
    holder = manifest["spec"]["holderIdentity"]
    if not for_the_run:
        box.leases.append(thing)

    def attempt() -> Obj | None:
        lease = find_lease(box.client, thing)
        if lease and lease.labels.get(MANAGED_BY) == "kubevet" and expired(lease, box.client.now()):
            release_lease(box.client, lease)
        elif lease:
            return lease
        try:
            return box.client.create(manifest)
        except ApiError as error:
            if error.status != 409:
                raise
            return None

    def objection(lease: Obj | None) -> str | None:
        if lease is None:
            return "another run has just taken it"
        if lease.spec.get("holderIdentity") == holder:
            return None
        run, until = lease.labels.get(RUN), lease.annotations.get(EXPIRES)
        return f"run {run} holds it until {until}; if that run is dead, `kubevet sweep --run {run}`"

    ours = Check(f"the Lease on {thing}", objection)
    with under_rules():
        lease = box.eventually(attempt, ours, within="lease", chain=(), every=0.5)
    assert lease
    renewal = {"metadata": {"annotations": {EXPIRES: timestamp(box.expires)}}}
    return box.client.patch(lease, renewal | {"spec": manifest["spec"]}) if for_the_run else lease


def set_variable(client: Client, lease: Obj, target: Obj, container: str, new: Json) -> None:
    """Set an environment variable of a shared workload, having stored its old entry."""
    record = {
        "format": VARIABLE_FORMAT,
        **target.reference,
        "namespace": target.namespace,
        "container": container,
        "old": _entry(target, container, new["name"]),
        "new": new,
    }
    client.patch(lease, {"metadata": {"annotations": {RESTORE: json.dumps(record)}}})
    _swap(client, lease, record, record["old"], new)


def borrow_node(box: Sandbox, node: Node) -> None:
    """Let the scenario cordon the node and taint it for maintenance. Both end with the Lease."""
    if (thing := f"node-{node.uid}") not in box.leases:
        lease = take_lease(box, thing)
        record = {"format": NODE_FORMAT, **node.reference}
        box.client.patch(lease, {"metadata": {"annotations": {RESTORE: json.dumps(record)}}})


def reopen(client: Client, node: Node) -> None:
    """Undo our cordon and our maintenance taint."""

    def change(node: Node) -> Json:
        kept = [taint for taint in node.taints if taint["key"] != MAINTENANCE]
        spec: Json = {"taints": kept} if kept != node.taints else {}
        if CORDONED not in node.annotations:
            return spec and {"spec": spec}
        # An autoscaler that is removing the node wants it cordoned too.
        spec |= {} if leaving(node) or cordons.is_someone_elses(node) else {"unschedulable": None}
        return {"metadata": {"annotations": {CORDONED: None}}, "spec": spec}

    client.rewrite(node, change)


def release_lease(client: Client, lease: Obj) -> None:
    """Restore what was changed under the Lease, if it still has our value; delete the Lease."""
    if not (latest := _latest(client, lease)):
        return
    if text := latest.annotations.get(RESTORE):
        try:
            record = json.loads(text)
            if record["format"] == VARIABLE_FORMAT:
                _swap(client, lease, record, record["new"], record["old"])
            elif record["format"] == NODE_FORMAT:
                node = client.find(kinds.NODE, record["name"])
                if node and node.uid == record["uid"]:
                    reopen(client, node)
            else:
                raise ValueError(f"format {record['format']} is from a later kubevet")
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise KubevetError(f"Cannot read the restore record on {lease}: {error}") from None
    client.delete(lease)


def _latest(client: Client, lease: Obj) -> Obj | None:
    found = client.find(lease.kind, lease.name, lease.namespace)
    return found if found and found.uid == lease.uid else None


def _entry(workload: Obj, container: str, variable: str) -> Json | None:
    for each in pod_template(workload).containers:
        if each["name"] == container:
            return next((e for e in each.get("env", []) if e["name"] == variable), None)
    return None


def _swap(
    client: Client, lease: Obj, record: Json, present: Json | None, wanted: Json | None
) -> None:
    variable, container = record["new"]["name"], record["container"]

    def change(target: Obj) -> Json:
        # The patch holds only for this version of the target. If the Lease is still there
        # after that was read, no later holder's change can be undone.
        if _entry(target, container, variable) != present or not _latest(client, lease):
            return {}
        spec = target.spec["template"]["spec"]
        lists = {key: spec[key] for key in ("initContainers", "containers") if key in spec}
        for each in (each for listed in lists.values() for each in listed):
            if each["name"] == container:
                entries = {entry["name"]: entry for entry in each.get("env", [])}
                each["env"] = list(filter(None, (entries | {variable: wanted}).values()))
        return {"spec": {"template": {"spec": lists}}}

    target = client.find(client.kind_of(record), record["name"], record["namespace"])
    if target and target.uid == record["uid"]:
        client.rewrite(target, change)
