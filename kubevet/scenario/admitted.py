"""Each object is judged again as it is sent: as admission would store it, in today's cluster.

A plan's facts may be hours old, and admission may change whatever the guards have seen.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.dry_runs import unless_refused
from kubevet.cluster.errors import ApiError
from kubevet.cluster.names import RUN, SANDBOX, ZONE
from kubevet.cluster.objects import Json, Obj, Pod, dig
from kubevet.cluster.pod_templates import pod_parts, pod_sets, pods_of
from kubevet.errors import NotAllowed
from kubevet.planning.sizing import SPREAD, in_rollout
from kubevet.scenario import allowed, volumes
from kubevet.scenario.admission import Admission
from kubevet.scenario.changed_pools import require_affordable_as_admitted, require_still_affordable
from kubevet.scenario.lookalikes import Lookalikes
from kubevet.scenario.preemption import Preemption
from kubevet.scenario.session import Session

EXEMPT = "Exempt the namespaces kubevet-* and the label kubevet.dev/run from that rule."
INERT = (kinds.SERVICE, kinds.BUDGET, kinds.NETWORK_POLICY, kinds.VOLUME_CLAIM)
"""Making an object of these kinds, or a workload, lifts no refusal of a pod."""
_SIZE_FIELDS = ("containers", "initContainers", "overhead")
_KEPT: dict[str, Json] = {
    kinds.PRIORITY_CLASS.name: {
        "value": 0,
        "preemptionPolicy": "PreemptLowerPriority",
        "globalDefault": False,
    },
    kinds.STORAGE_CLASS.name: {"reclaimPolicy": "Delete", "provisioner": "", "parameters": {}},
}
"""The guards have relied on these fields of a class, which have these defaults."""


class Gate:
    def __init__(self, session: Session, admission: Admission) -> None:
        self._session, self._client = session, session.client
        self._admission, self._lookalikes = admission, Lookalikes(session)
        self.preemption = Preemption(session)
        self._with_disks: dict[str, Json] = {}
        self._refused: dict[str, tuple[Json, Obj]] = {}
        """The workloads whose pods a dry run could not show, each as sent and as admitted."""
        self.recount: Callable[[Obj, str], None] = lambda *_: None
        """Takes a grown workload and words for the cause, and raises if the budget is exceeded."""

    def require_harmless(self, manifest: Json, *, exists: bool) -> None:
        """Raise unless a dry run of the object, and of its pods and claims, is harmless."""
        if dig(manifest, "spec", "scaleTargetRef"):
            self._count_disks(self._client.kind_of(manifest)(manifest))
        if not (allowed.costs_money(manifest) or manifest["kind"] in _KEPT):
            return
        volumes.pin_default_class(self._client, manifest)
        send = self._client.apply if exists else self._client.create
        try:
            admitted = send(manifest, dry_run=True)
        except ApiError as error:
            if error.reason == "AlreadyExists":  # The real request finds out whose it is.
                return
            raise
        if not exists and admitted.kind is kinds.STATEFUL_SET and str(admitted) in self._with_disks:
            # The claims of a deleted namesake may have outlived it.
            self._with_disks[admitted.uid] = self._with_disks.pop(str(admitted))
        self._judge(manifest, admitted)
        if exists and (old := self._client.find(admitted.kind, admitted.name, admitted.namespace)):
            self._count_surge(old, admitted)

    def require_nothing_held_back(self, action: str, about: str = "") -> None:
        """Raise if admission still refuses a workload's pods, which `action` might let start.

        No dry run has shown those pods. The workload that `about` names is exempt, so that a
        refused workload can itself be changed or deleted.
        """
        for name, (sent, admitted) in list(self._refused.items()):
            if name == about:
                continue
            del self._refused[name]
            if self._client.find(admitted.kind, admitted.name, admitted.namespace):
                self._judge(sent, admitted)
            if name in self._refused:
                raise NotAllowed(
                    f"the cluster refuses the pods of its {admitted.kind.name} {admitted.name}, "
                    f"and {action} could let them start unjudged; do that before creating the "
                    f"{admitted.kind.name}"
                )

    def judge_change(self, old: Obj, change: Json, new: Obj) -> None:
        """`new` is what a dry run of the change has returned. Scaling down starts nothing."""
        if "scaleTargetRef" in new.spec:
            self._count_disks(new)
        meant = merged(old.raw, change)
        before, after = (sum(count for _, count in pod_sets(each)) for each in (old.raw, new.raw))
        is_workload = any(pod_parts(old.raw)) and old.kind is not kinds.POD
        if is_workload and (after >= before or [*pod_parts(meant)] != [*pod_parts(old.raw)]):
            self._judge(meant, new)
            self._count_surge(old, new)

    def _count_surge(self, old: Obj, new: Obj) -> None:
        if new.kind is kinds.DEPLOYMENT and old.spec["template"] != new.spec["template"]:
            surging = new.kind(in_rollout(new.raw))
            self._count_disks(surging)
            self.recount(surging, f"the further pods of a rollout of {new}")

    def _judge(self, sent: Json, admitted: Obj) -> None:
        if lost := next(_lost(sent, admitted), None):
            raise NotAllowed(f"admission changes {lost} of its {admitted.kind.name}. {EXEMPT}")
        self._refused.pop(str(admitted), None)
        volumes.require_new_volumes(self._session, sent, admitted)
        self._count_disks(admitted)
        grown = admitted.kind(deepcopy(admitted.raw))
        has_grown = False
        parts = zip(pod_sets(sent), pod_sets(grown.raw), self._pods(admitted), strict=False)
        for (template, count), (stored, stored_count), pod in parts:
            if not pod.uid:
                self._refused[str(admitted)] = sent, admitted
            chosen = kinds.POD({"spec": template["spec"]})
            self.preemption.require_harmless(chosen, pod, admitted.namespace or "")
            confines = self._session.confines
            if confines(chosen) and not confines(kinds.POD({"spec": pod.spec})):
                raise NotAllowed(f"admission moves its pods off the scenario's nodes. {EXEMPT}")
            if admitted.kind is not kinds.DAEMON_SET:
                require_still_affordable(self._session, kinds.POD({"spec": pod.spec}))
                require_affordable_as_admitted(self._session, chosen, pod)
            is_the_teams = self._admission.teams_own
            self._lookalikes.require_nobody_kept_away(
                admitted, pod.labels, on_own_nodes=confines(chosen), is_the_teams=is_the_teams
            )
            has_grown |= stored_count > count or _asks_for_more(pod, chosen)
            stored["spec"] |= {k: pod.spec[k] for k in _SIZE_FIELDS if k in pod.spec}
            if is_the_teams and (spread := self._spreading(admitted, chosen, pod)):
                has_grown = True
                stored["spec"] |= spread
        if has_grown:
            self.recount(grown, f"what the cluster adds to {grown}")

    def _spreading(self, workload: Obj, chosen: Pod, pod: Pod) -> Json:
        """Return the fields by which its pods may take more nodes than their template shows."""
        found = {
            key: pod.spec[key]
            for key in ("affinity", SPREAD)
            if pod.spec.get(key) and pod.spec[key] != chosen.spec.get(key)
        }
        if volumes.are_placed_first(self._client, workload):
            by_zone = {"topologyKey": ZONE, "labelSelector": {}}
            found[SPREAD] = [*(pod.spec.get(SPREAD) or []), by_zone]
        return found

    def _count_disks(self, admitted: Obj) -> None:
        """The bound on disks is for the whole scenario."""
        if any(allowed.volume_claims(admitted.raw)) or "scaleTargetRef" in admitted.spec:
            disks = self._with_disks | {str(admitted): admitted.raw}
            allowed.require_small_disks([*disks.values()], self._session.settings, "the scenario")
            self._with_disks = disks

    def _pods(self, workload: Obj) -> Iterator[Pod]:
        """Yield each pod as admission would store it, or as its template if it is refused."""
        if isinstance(workload, Pod):
            yield workload
            return
        for pod, _ in pods_of(workload.raw):
            yield _dry_run(self._client, pod) or kinds.POD(pod)


def merged(old: Any, change: Any) -> Any:
    """Apply a merge patch, as the server would without admission."""
    if not isinstance(change, dict):
        return change
    old = old if isinstance(old, dict) else {}
    both = old | {key: merged(old.get(key), value) for key, value in change.items()}
    return {key: value for key, value in both.items() if value is not None}


def _asks_for_more(pod: Pod, chosen: Pod) -> bool:
    return any(
        pod.requests.get(each, 0) > chosen.requests.get(each, 0) for each in ("cpu", "memory")
    )


def _dry_run(client: Client, pod: Json) -> Pod | None:
    """A pod may be refused only for now, as for a ServiceAccount that is yet to be made."""
    name = pod["spec"].get("priorityClassName")
    if name and not client.find(kinds.PRIORITY_CLASS, name):
        return None  # The client would take that refusal for a lag, and wait.
    admitted = unless_refused(client, pod)
    if not admitted and pod["spec"].get("serviceAccountName", "default") != "default":
        account = dict.fromkeys(("serviceAccountName", "serviceAccount"), "default")
        admitted = unless_refused(client, pod | {"spec": pod["spec"] | account})
    return kinds.POD(admitted.raw) if admitted else None


def _lost(sent: Json, admitted: Obj) -> Iterator[str]:
    """Yield what admission has changed, of the fields that keep an object small and mortal."""
    pairs = zip([sent, *pod_parts(sent)], [admitted.raw, *pod_parts(admitted.raw)], strict=False)
    for before, after in pairs:
        for key in (RUN, SANDBOX):
            if dig(before, "metadata", "labels", key) != dig(after, "metadata", "labels", key):
                yield f"the label {key}"
    owners = (dig(each, "metadata", "ownerReferences", default=[]) for each in (sent, admitted.raw))
    meant, stored = ({owner["uid"] for owner in each} for each in owners)
    if meant - stored:
        yield "the owner"
    for field, default in _KEPT.get(admitted.kind.name, {}).items():
        if (sent.get(field) or default) != (admitted.raw.get(field) or default):
            yield f"the {field}"
    if admitted.kind is kinds.SERVICE:
        added = {*allowed.ways_in(admitted.raw)} - {*allowed.ways_in(sent)}
        if added - {"clusterIP", "annotations"}:
            yield "the addresses"
