"""Whatever starts pods is sized against the scenario's plan before it is sent."""

import math
from collections.abc import Iterable
from copy import deepcopy
from fractions import Fraction
from functools import partial

from kubevet.cluster import kinds
from kubevet.cluster.names import HOSTNAME
from kubevet.cluster.objects import Json, Obj, Pod, dig
from kubevet.cluster.pod_templates import pod_parts
from kubevet.cluster.selectors import narrow, node_terms
from kubevet.discovery.placement import placement_of
from kubevet.errors import NotAllowed
from kubevet.planning.affordable import require_affordable_place, require_small_pod
from kubevet.planning.defaults import SAMPLE, any_launch_is_possible, can_grow
from kubevet.planning.room import room_for
from kubevet.planning.sizing import (
    Replicas,
    choice_of_nodes,
    nodes_for,
    nodes_of,
    with_defaults,
)
from kubevet.scenario.crowding import pinned_to
from kubevet.scenario.node_set import NodeSet
from kubevet.scenario.session import Session

MALFORMED = (AttributeError, KeyError, TypeError, ValueError, ArithmeticError)
"""A field of a wrong type raises one of these. The server names the field, and makes nothing."""


_NOT_PLACED = (
    "a template's pod needs a new node outside the scenario's NodePool; put it on that NodePool "
    "with the variable `place`, or omit the step that chooses the nodes"
)
_Key = tuple[str, str | None, str]


def _key(manifest: Json) -> _Key:
    return manifest["kind"], manifest["metadata"].get("namespace"), manifest["metadata"]["name"]


def _demands(workload: Json) -> list[object]:
    """Two workloads fit the same nodes if these values are equal."""
    pods = [kinds.POD(each) for each in pod_parts(workload)]
    claims = dig(workload, "spec", "volumeClaimTemplates")
    return [claims, *((choice_of_nodes(pod), pod.requests) for pod in pods)]


def _names_its_hosts(pod: Pod) -> bool:
    """Say whether each term of the pod's node affinity lists host names."""
    terms = [term.get("matchExpressions") or [] for term in node_terms(pod.spec)]
    return bool(terms) and all(
        any((each["key"], each["operator"]) == (HOSTNAME, "In") for each in term) for term in terms
    )


def forbid_overlap(manifest: Json) -> None:
    """A CronJob is counted as one Job, so its runs must not pile up."""
    spec = manifest.get("spec")
    is_cron_job = manifest["kind"] == kinds.CRON_JOB.name and isinstance(spec, dict)
    if is_cron_job and manifest["spec"].get("concurrencyPolicy") in (None, "", "Allow"):
        manifest["spec"]["concurrencyPolicy"] = "Forbid"


class Budget:
    """A manifest is sized when its scenario is planned. A template is known only once rendered."""

    def __init__(self, session: Session, node_limit: int, namespace: str) -> None:
        self._session, self._limit, self._namespace = session, node_limit, namespace
        self._sent: dict[_Key, Json] = {}
        self._of_the_team: set[_Key] = set()
        """These are the keys of the team's workloads."""
        self._earlier: list[Json] = []
        """Deleted workloads whose name was used again. Their nodes may still be there."""
        self._has_ruled_out_a_launch = False
        self._room = partial(room_for, session.facts)

    def spend(
        self, manifests: list[Json], what: str, *, is_ours: bool = False, is_new: bool = True
    ) -> None:
        """Count the manifests, and raise NotAllowed if their pods could take too many nodes.

        With `is_ours`, one of kubevet's steps sends them, and their pods go on the scenario's
        nodes. Without `is_new`, they are changes to objects that exist.
        """
        facts, settings, sent = self._session.facts, self._session.settings, dict(self._sent)
        earlier = list(self._earlier)
        for manifest in manifests:
            pods, key = list(pod_parts(manifest)), _key(manifest)
            if not pods or any(map(self._may_cause_a_launch, pods)):
                if pods and key in sent and is_new and _demands(sent[key]) != _demands(manifest):
                    earlier.append(sent.pop(key))
                # A node outlasts the pod that it was launched for.
                if not (pods and key in sent and nodes_for([sent[key]]) > nodes_for([manifest])):
                    sent[key] = deepcopy(manifest)
                if pods and not is_ours and any_launch_is_possible(facts, settings):
                    self._of_the_team.add(key)
                    for pod in pods:
                        require_small_pod(facts, settings, with_defaults(pod, manifests), what)
        nodes = (
            self._in_all(sent, earlier)
            if is_ours
            else nodes_for([*sent.values(), *earlier], self._room)
        )
        if nodes > self._limit and (can_grow if is_ours else any_launch_is_possible)(
            facts, settings
        ):
            self._require_room(nodes, what)
        self._sent, self._earlier = sent, earlier

    def _in_all(self, sent: dict[_Key, Json], earlier: list[Json]) -> Fraction:
        """Count the nodes for the team's workloads and for those of kubevet's steps together.

        Beside the team's, kubevet's are rounded down: a plan reserves no node for a few small pods.
        """
        is_ours = {
            key: any(pod_parts(m)) and key not in self._of_the_team for key, m in sent.items()
        }
        ours = nodes_for([sent[key] for key in sent if is_ours[key]], on_one_kind=True)
        theirs = nodes_for([*(sent[k] for k in sent if not is_ours[k]), *earlier], self._room)
        return theirs + math.floor(ours) if theirs else ours

    def counts(self, obj: Obj) -> bool:
        is_scaler = "scaleTargetRef" in obj.spec
        return _key(obj.raw) in self._sent and (is_scaler or any(pod_parts(obj.raw)))

    def resize(self, changed: Obj, what: str = "") -> None:
        """Count an object again, as a change would leave it."""
        is_the_teams = _key(changed.raw) in self._of_the_team
        is_ours = any(pod_parts(changed.raw)) and not is_the_teams
        self.spend([changed.raw], what or f"the change to {changed}", is_ours=is_ours, is_new=False)

    def add_manifest(self, manifests: list[Json], what: str) -> None:
        """The plan has counted a manifest, but not what templates and autoscalers add to it."""
        for each in manifests:
            key = each["kind"], self._namespace, each["metadata"]["name"]
            self._sent[key] = deepcopy(each)
            if any(pod_parts(each)):
                self._of_the_team.add(key)
        if any_launch_is_possible(self._session.facts, self._session.settings):
            self._require_room(self._in_all(self._sent, self._earlier), what)

    def limit_launches(self, manifests: list[Json], node_set: NodeSet, has_own_pool: bool) -> None:
        """A template need not use `place`, so its pods may select any NodePool of the team's.

        A NodePool of the scenario's own may launch all that it has reserved, and leaves nothing
        for a launch elsewhere.
        """
        facts, settings = self._session.facts, self._session.settings
        as_placed = node_terms(node_set.place())
        workloads = (each for each in manifests if each["kind"] != kinds.DAEMON_SET.name)
        for template in (pod for each in workloads for pod in pod_parts(each)):
            spec = template["spec"]
            on_chosen_nodes = node_set.is_chosen and node_terms(spec) == as_placed
            if on_chosen_nodes or not self._may_cause_a_launch(template):
                continue
            if has_own_pool:
                self._keep_to_existing_nodes(template)
            else:
                require_affordable_place(facts, settings, kinds.POD(template))
                node_set.limit_launches(spec, is_tiny=False)

    def _keep_to_existing_nodes(self, template: Json) -> None:
        found = placement_of(self._session.facts, kinds.POD(template))
        if found.pools or found.likely_pools or found.in_growing_group or found.in_unseen_group:
            if not (hosts := [node.hostname for node in found.nodes if node.ready][:SAMPLE]):
                raise NotAllowed(_NOT_PLACED)
            narrow(template["spec"], [[{"key": HOSTNAME, "operator": "In", "values": hosts}]])
            self._has_ruled_out_a_launch = True

    def excuse(self, pods: Iterable[Pod]) -> NotAllowed | None:
        """Return the reason to skip, if a pod waits that could have had a node launched."""
        waits = any(pod.unschedulable and _names_its_hosts(pod) for pod in pods)
        return NotAllowed(_NOT_PLACED) if waits and self._has_ruled_out_a_launch else None

    def check_admitted(self, pods: list[tuple[Pod, int]], what: str) -> None:
        """Admission may add sidecars, overhead and requests that the plan has not seen."""
        facts, settings = self._session.facts, self._session.settings
        launching = [
            Replicas(pod, count) for pod, count in pods if self._may_cause_a_launch(pod.raw)
        ]
        if launching and any_launch_is_possible(facts, settings):
            for each in launching:
                require_small_pod(facts, settings, each.pod, f"a pod of {what}")
            self._require_room(nodes_of(launching, self._room), what)

    def _require_room(self, nodes: Fraction, what: str) -> None:
        if (count := math.ceil(nodes)) > self._limit:
            raise NotAllowed(
                f"with {what}, its pods may take {count} nodes, and it has reserved "
                f"{self._limit}; tag it @machines.{count}"
            )

    def _may_cause_a_launch(self, template: Json) -> bool:
        """Our own NodePools have limits, and nothing is launched for a pod that names its node."""
        pod = kinds.POD(template)
        return not (
            pod.node or pinned_to(pod) or _names_its_hosts(pod) or self._session.confines(pod)
        )
