"""Where a scenario's pods run, and which nodes count as its own."""

import time
from collections.abc import Callable, Collection
from itertools import islice, product

from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import SAFE_TO_EVICT, scale_ups
from kubevet.cluster.names import DO_NOT_DISRUPT, FATE, HOSTNAME
from kubevet.cluster.objects import Event, Json, Node, Obj, Pod, events_about
from kubevet.cluster.selectors import REQUIRED, narrow
from kubevet.diagnosis.cleanup import leaving
from kubevet.diagnosis.launches import REFUSAL
from kubevet.discovery.accelerator import Accelerator
from kubevet.discovery.groups import reserving
from kubevet.discovery.platform import implementing
from kubevet.discovery.provider import KarpenterProvider
from kubevet.discovery.shapes import MOST_CPUS, Device
from kubevet.errors import Absent, Inconclusive, NeedsSetting
from kubevet.planning.affordable import expensive_place, launch_limits, may_lack_memory
from kubevet.planning.defaults import SAMPLE, linux_nodes
from kubevet.scenario import crowding
from kubevet.scenario.waits import Waiter
from kubevet.settings.values import parse_selector

LOOK_SECONDS = 3
WATCHES = "watches"
"""A pod with this fate looks on from a node that is not among the scenario's."""
_FITS_ANY = {"cpu": 1, "memory": 4 * 2**30}
"""Any instance with an accelerator has room for these requests."""


def tolerations_for(taints: list[Json], startup_keys: Collection[str] = ()) -> list[Json]:
    """Tolerate the taints that reserve a node, and never those that report its state."""
    keys = {taint["key"] for taint in reserving(taints, startup_keys)}
    return [{"key": key, "operator": "Exists"} for key in sorted(keys)]


class NodeSet:
    """Any Linux node that `machines.selector` admits. Each source of nodes has a subclass."""

    deadline = "provisioning"
    """A pod must run within this deadline, a launch included."""
    removal_deadline = "scale_down"
    exclusive = False
    """The nodes belong to a NodePool of the scenario's own."""
    inherited = False
    """That NodePool came with a node that an earlier scenario had used."""
    is_opted_in = False
    """The user has opted in to disturbing these nodes, and the pods on them."""
    by_resource_claim = False
    """Pods must ask these nodes for a GPU through a ResourceClaim, whatever the settings say."""

    def __init__(self, box: Waiter) -> None:
        self.box = box
        self.selector = linux_nodes(box.settings)
        self.tolerations: list[Json] = []
        self.pools: list[Obj] = []
        self.repelled: list[Json] = []
        """These anti-affinity terms keep other teams' pods off, whatever those tolerate."""
        self.apart: list[Json] = []
        """A step gives later pods these further anti-affinity terms."""
        self._ruled_out = ""
        """A launch there would have suited a pod of ours, but needs `allow=expensive`."""
        self.avoided: list[str] = []
        self.protected = not self.exclusive
        """On shared nodes, the team's own consolidation must not pass for a broken promise."""
        self._stranded_since: dict[str, float] = {}
        self._next_look = 0.0
        self._late_failures: list[Callable[[], list[Event]]] = []

    def expressions(self) -> list[Json]:
        """Return the requirements that a node must meet to be in this set."""
        return parse_selector(self.selector)

    def place(self, node: str | None = None) -> Json:
        """Return a pod's affinity and tolerations for these nodes, or for one of them."""
        term: Json = {"matchExpressions": self.expressions()}
        # Some admission rules read only a node selector, and add tolerations by it.
        single = [
            e for e in term["matchExpressions"] if e["operator"] == "In" and not e["values"][1:]
        ]
        node_selector = {e["key"]: e["values"][0] for e in single if e["key"] != HOSTNAME}
        if self.avoided:
            avoid = {"key": HOSTNAME, "operator": "NotIn", "values": self.avoided}
            term["matchExpressions"].append(avoid)
        if node:
            # Not nodeName, which skips the scheduler. Autoscalers launch nothing for a field.
            term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        affinity: Json = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}
        if not (node or self.is_chosen):
            self.limit_launches({"affinity": affinity}, is_tiny=True)
        # On a named node, the pod that is there already keeps other teams' pods off.
        if terms := [*([] if node else self.repelled), *self.apart]:
            affinity["podAntiAffinity"] = {REQUIRED: terms}
        annotations = self.marks() if self.protected else {}
        where = {"affinity": affinity, "tolerations": self.tolerations}
        return where | {"annotations": annotations, "node_selector": node_selector}

    @property
    def is_chosen(self) -> bool:
        """A step has chosen these nodes, and their source sees to their size."""
        return type(self) is not NodeSet

    @property
    def is_scarce(self) -> bool:
        """Other teams' pods may need this room, and no further node may come for them."""
        return not self.is_chosen

    def limit_launches(self, pod_spec: Json, *, is_tiny: bool) -> None:
        """Narrow the pod's node affinity, so that it causes no large or lasting launch."""
        facts, settings = self.box.facts, self.box.settings
        if (limits := launch_limits(facts, settings, pod_spec, is_tiny=is_tiny)) == [[]]:
            return
        pod = kinds.POD({"spec": pod_spec})
        self._ruled_out = self._ruled_out or expensive_place(facts, settings, pod)
        if not self._ruled_out and may_lack_memory(pod, MOST_CPUS):
            self._ruled_out = f"no instance of at most {MOST_CPUS} vCPUs has its memory"
        narrow(pod_spec, limits)

    def allow_for_drivers(self, accelerator: Accelerator) -> None:
        """A pod waits longer for a new node whose driver an operator builds once it has joined."""
        seconds = self.box.settings.timeouts.seconds
        if accelerator.has_operator(self.box.facts.inventory, "driver"):
            self.deadline = max(self.deadline, "driver_install", key=seconds)

    def why_unfit(self, pod: Pod) -> str:
        """Say why none of these nodes could hold the pod, if that is known beforehand."""
        return ""

    def marks(self) -> dict[str, str]:
        """Return the annotations by which a pod asks the autoscalers not to remove its node."""
        harmless = all(each.may_protect_pods for each in self.box.facts.present)
        return {DO_NOT_DISRUPT: "true"} | ({SAFE_TO_EVICT: "false"} if harmless else {})

    def gave(self, node: Node) -> bool:
        """Say whether the scenario may disturb that node."""
        return False

    def close(self, node: Node) -> None:
        """Keep new pods off a node that it gave. The door calls this before any disturbance."""

    def keep_for_removal(self) -> None:
        """A step calls this before it deletes the workload."""

    def inherited_or_launched(self) -> list[Node]:
        """List a node group's nodes that were launched for the run, and for our pods."""
        return []

    def on_their_way(self) -> int:
        """Count the nodes that a node group is adding for our pods, and that have yet to join."""
        return 0

    def postponements(self) -> set[str]:
        """Return an id for each act of another scenario that has put a scale-down off."""
        return set()

    def keep_up(self) -> None:
        """End the wait as inconclusive if other teams' pods hold the capacity."""
        now = time.monotonic()
        if (self.exclusive and not self.inherited) or now < self._next_look:
            return
        pod = next(iter(self._stranded()), None)
        if pod and now - self._stranded_since.setdefault(pod.uid, now) >= self._patience(pod):
            self._next_look = now + LOOK_SECONDS
            if excuse := self._why_stranded(pod):
                raise excuse

    def _stranded(self) -> list[Pod]:
        waiting = [pod for pod in self.box.all_pods() if pod.unschedulable]
        events = self._events() if waiting else []
        return [pod for pod in waiting[:SAMPLE] if crowding.is_stranded(pod, events)]

    def _patience(self, pod: Pod) -> float:
        """Return the seconds that an autoscaler has to say something about the pod."""
        facts, settings = self.box.facts, self.box.settings
        if crowding.last_verdict(pod, self._events()):
            return 0
        expected = (facts.pools or facts.inventory.autoscaler_status()) and not crowding.pinned_to(
            pod
        )
        reaction = settings.timeouts.seconds("reaction")
        return reaction if expected else min(reaction, settings.hold.quiet)

    def _why_stranded(self, pod: Pod) -> Absent | None:
        """Return None if the pod's waiting is for the scenario to judge."""
        client = self.box.client
        named = [client.find(kinds.NODE, name) for name in crowding.pinned_to(pod)]
        nodes = filter(None, named) if named else client.each(kinds.NODE, labels=self.selector)
        facts = self.box.facts
        wanted = {each.name for each in facts.accelerators_requested_by(pod)}
        if not (named or self.is_chosen):
            nodes = (node for node in nodes if wanted <= facts.accelerators_on(node))
        sample = list(islice(nodes, SAMPLE))
        finders = (crowding.held_by_others, *(each.held_by_others for each in self.box.extensions))
        verdict = crowding.last_verdict(pod, self._events())
        said = f" ({verdict})" if verdict else ""
        held = next(filter(None, (find(client, pod, sample) for find in finders)), "")
        if verdict and self._ruled_out:
            why = f"its pod needs a new node, and {self._ruled_out}{said}"
            return NeedsSetting(f"{why}; opt in with -D allow=expensive")
        if not held and self.box.gave_way_before:
            held = "the team still has the node that its first try gave up"
        if not held:
            return None
        return Inconclusive(
            f"{held}, and no further one is launched{said}; run it when there is room"
        )

    def nodes(self) -> list[Node]:
        """List the nodes that have had one of the scenario's pods."""
        pods = (pod for pod in self.box.all_pods(ever=True) if pod.labels.get(FATE) != WATCHES)
        names = {pod.node for pod in pods if pod.node}
        return [node for name in sorted(names) for node in self.box.named(kinds.NODE, name)()]

    def suspects(self) -> list[Node]:
        """List the nodes that a diagnosis should look at."""
        return self.nodes()

    def excuse(self, broken_link: str) -> Absent | None:
        """Say why a failure at that link is no verdict on the cluster, if there is a reason."""
        if node := self._closing():
            why = f"the cluster is removing node {node.name}, which takes no more pods"
            return Inconclusive(why)
        if broken_link == "claim-made" and (hidden := self._why_no_type_suits()):
            return hidden
        stranded = [] if self.exclusive else self._stranded()[:1]
        return next(filter(None, map(self._why_stranded, stranded)), None)

    def _why_no_type_suits(self) -> Absent | None:
        """A NodePool keeps its ordinary types when the provider hides those with an accelerator.

        Karpenter then blames the pod's request, although any such instance would hold the pod.
        """
        facts = self.box.facts
        for pool, pod in product(self.pools, self.box.all_pods()):
            provider = facts.provider_of(pool)
            asked = [each for each in facts.accelerators if pod.requests.get(each.resource) == 1]
            is_small = all(pod.requests.get(name, 0) <= most for name, most in _FITS_ANY.items())
            if pod.node or not (provider and provider.hides_types and asked and is_small):
                continue
            said = (each.message for each in events_about(self._events(), pod, "FailedScheduling"))
            parts = (part for message in said for part in message.split("; "))
            none = any("no instance type" in p and f"In [{pool.name}]" in p for p in parts)
            if none and provider.may_launch(pool, Device.whole(asked[0]).shape):
                why = f"{pool} has no available instance type with {asked[0].resource}"
                return Inconclusive(f"{why}. {provider.hides_types}")
        return None

    def _closing(self) -> Node | None:
        """Find a healthy shared node that is being removed while a pod of ours waits for it.

        A pod can land between an autoscaler's decision and its taint; the next one cannot.
        """
        wanted = {
            name
            for pod in self.box.ever(kinds.POD)
            if pod.namespace in self.box.namespaces and not (pod.node or pod.daemon)
            for name in crowding.pinned_to(pod)
        }
        nodes = self.nodes() if wanted and not self.exclusive else []
        return next((n for n in nodes if n.name in wanted and n.ready and leaving(n)), None)

    def node_claims(self, *, ever: bool = False) -> list[Node]:
        return []

    def node_claim_of(self, node: Node) -> Node | None:
        return next((c for c in self.node_claims() if c.status.get("nodeName") == node.name), None)

    def launched(self) -> int:
        """Count the nodes that were launched for the scenario's pods."""
        launched = list(filter(self.got_instance, self.node_claims(ever=True)))
        if launched or not (added := scale_ups(self._events(), self._joined())):
            return len(launched)
        # cluster-autoscaler tells each pod of a batch about the whole batch's nodes.
        told = {event.message for event in self._events()}
        batch = self.box.client.each(kinds.EVENT, fields="reason=TriggeredScaleUp")
        since = min(event.created for event in self._events())
        others = {
            event.subject["uid"]
            for event in batch
            if event.message in told
            and event.namespace not in self.box.namespaces
            and event.created >= since
        }
        return max(1, added - len(others))

    def got_instance(self, node_claim: Node) -> bool:
        """A provider id is no proof where the provider sets it before the cloud has answered."""
        failed = any(events_about(source(), node_claim) for source in self._late_failures)
        return bool(node_claim.status.get("providerID")) and not failed

    def _joined(self) -> int:
        return len(self.nodes())

    def _events(self) -> list[Event]:
        return [e for e in self.box.ever(kinds.EVENT) if e.namespace in self.box.namespaces]

    def watch_refusals(self) -> None:
        # Karpenter deletes a refused NodeClaim at once; only this event tells why.
        self.box.informer(kinds.EVENT, "default", fields=f"reason={REFUSAL}")
        providers = implementing(KarpenterProvider, self.box.facts.present)
        self._late_failures = [
            self.box.informer(kinds.EVENT, "default", fields=f"reason={each.failed_after_launch}")
            for each in providers
            if each.failed_after_launch
        ]

    def events_of_pools(self) -> list[Event]:
        return self.box.informer(kinds.EVENT, "default", fields="involvedObject.kind=NodePool")()
